//! Covers points with a few convex cells, which span the usual gaps between them and leave out the holes.
//!
//! The points are cut in two again and again, and a cut is kept only if it frees much more room than chance would.

use rayon::prelude::*;

use super::hull::{Hull, Setting};
use super::neighbours::{Neighbours, squared_distance};

/// A cut must free room for so many points, and this share of the least room that any cuts leave.
const WORTH: (f64, f64) = (12.0, 0.004);
/// A gap that is this share of a cell's length is cut before its middle.
const WIDE_GAP: f64 = 0.1;
const DEEPEST: usize = 24;

struct Node {
    hull: Hull,
    /// Of the part of its hull that is on its own side of all cuts, so that overlaps count once.
    volume: f64,
    /// The share of its room that chance may leave empty.
    chance: f64,
    /// Whether a wide gap parts its halves. That cut has no price, however small a part of all they are.
    is_parted: bool,
    members: Vec<usize>,
    halves: Option<Box<[Node; 2]>>,
}

pub(super) struct Cover<'a> {
    points: &'a Neighbours,
    /// For each point, those across the usual gaps around it. A cell holds them too, so that no such gap falls between cells.
    links: Vec<Vec<usize>>,
    /// The widest gap that links may span.
    spanned: f64,
}

impl<'a> Cover<'a> {
    /// Gaps up to twice each of these lengths are spanned.
    pub fn new(points: &'a Neighbours, spans: &[f64]) -> Self {
        let links = (0..points.len()).into_par_iter().map(|point| links(points, spans, point)).collect();
        Self { points, links, spanned: 2.0 * spans.iter().copied().fold(0.0, f64::max) }
    }

    /// Each cell, with its points, the largest first. There are none if the points fill their box.
    pub fn cells(&self, setting: &Setting) -> Vec<(Hull, Vec<usize>)> {
        let root = self.grow((0..self.points.len()).collect(), &setting.bounds, setting, 0);
        let least = pruned(&root, 0.0).1.iter().map(|node| node.volume).sum::<f64>();
        let trimmed = |node: &&Node| {
            let mut hull = node.hull.clone();
            hull.trim(&self.spanned(&node.members), setting);
            (node.volume * hull.volume / node.hull.volume, (hull, node.members.clone()))
        };
        let (volumes, mut cells): (Vec<f64>, Vec<(Hull, _)>) =
            pruned(&root, WORTH.1 * least).1.par_iter().map(trimmed).unzip();
        cells.sort_by(|a, b| b.0.volume.total_cmp(&a.0.volume));
        let cost = volumes.iter().sum::<f64>() * (1.0 + root.chance + WORTH.1);
        if cost < Hull::of_box(&setting.bounds).volume { cells } else { Vec::new() }
    }

    /// Some points, and those that they are linked to.
    fn spanned(&self, members: &[usize]) -> Vec<&[f64]> {
        let mut all: Vec<usize> =
            members.iter().flat_map(|&member| &self.links[member]).chain(members).copied().collect();
        all.sort_unstable();
        all.dedup();
        all.into_iter().map(|point| self.points.point(point)).collect()
    }

    fn grow(&self, members: Vec<usize>, bounds: &[(f64, f64)], setting: &Setting, depth: usize) -> Node {
        let all = self.spanned(&members);
        let hull = Hull::new(&all, setting);
        // A cell that is mostly its links cannot shrink.
        let may_cut = depth < DEEPEST && 4 * members.len() > all.len() && members.len() as f64 * setting.weight > 4.0;
        let cut = may_cut.then(|| self.cut(&members)).flatten();
        let halves = cut.map(|(input, at, _)| {
            let (lower, upper) = members.iter().partition(|&&member| self.points.point(member)[input] < at);
            let (mut below, mut above) = (bounds.to_vec(), bounds.to_vec());
            (below[input].1, above[input].0) = (at, at);
            Box::new(
                rayon::join(
                    || self.grow(lower, &below, setting, depth + 1),
                    || self.grow(upper, &above, setting, depth + 1),
                )
                .into(),
            )
        });
        Node {
            volume: hull.volume_within(bounds),
            hull,
            chance: WORTH.0 / (members.len() as f64 * setting.weight),
            is_parted: cut.is_some_and(|cut| cut.2),
            members,
            halves,
        }
    }

    /// An input, where the upper side starts, and whether that is at a wide gap or else in the middle of the longest side.
    fn cut(&self, members: &[usize]) -> Option<(usize, f64, bool)> {
        let along = |input: usize| {
            let mut values: Vec<f64> = members.iter().map(|&member| self.points.point(member)[input]).collect();
            values.sort_unstable_by(f64::total_cmp);
            values.dedup();
            let gaps = values.windows(2).map(|pair| (pair[1] - pair[0], pair[1]));
            let (gap, length) = (gaps.max_by(|a, b| a.0.total_cmp(&b.0))?, values[values.len() - 1] - values[0]);
            Some((input, gap, (length, values[values.len() / 2])))
        };
        let sides: Vec<_> = (0..self.points.inputs).filter_map(along).collect();
        let &(longest, _, (length, middle)) = sides.iter().max_by(|a, b| a.2.0.total_cmp(&b.2.0))?;
        let &(input, (gap, at), _) = sides.iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        if gap > self.spanned && gap > WIDE_GAP * length {
            Some((input, at, true))
        } else {
            (members.len() >= 6 * (self.points.inputs + 1)).then_some((longest, middle, false))
        }
    }
}

/// The leaves whose volume is least when each cut has a price, and that cost.
fn pruned(node: &Node, price: f64) -> (f64, Vec<&Node>) {
    let cut = node.halves.as_deref().map(|halves| {
        let [lower, upper] = halves.each_ref().map(|half| pruned(half, price));
        let leaves = [lower.1, upper.1].concat();
        let usual = leaves.iter().map(|leaf| leaf.volume).sum::<f64>() * node.chance;
        (lower.0 + upper.0 + if node.is_parted { usual } else { price.max(usual) }, leaves)
    });
    cut.filter(|cut| cut.0 < node.volume).unwrap_or((node.volume, vec![node]))
}

fn links(points: &Neighbours, spans: &[f64], point: usize) -> Vec<usize> {
    let (mut links, from) = (Vec::new(), points.point(point));
    for (input, &span) in (0..from.len()).flat_map(|input| spans.iter().map(move |span| (input, span))) {
        for step in [span, -span] {
            let mut place = from.to_vec();
            place[input] += step;
            let other = points.nearest(&place, |_| true).0;
            let is_near = squared_distance(from, points.point(other)) <= 4.0 * span * span;
            links.extend((is_near && other != point).then_some(other));
        }
    }
    links
}
