//! Covers points with a few convex cells, which span the usual gaps between them and leave out the holes.
//!
//! The points are cut in two again and again, and a cut is kept only if it frees much more room than chance would.

use rayon::prelude::*;

use super::hull::{Hull, Setting};
use super::neighbours::{Neighbours, squared_distance};

/// A cut must free room for so many points, and this share of the least room that any cuts leave.
const WORTH: (f64, f64) = (12.0, 0.006);
/// A gap that is this share of a cell's length is cut before its middle.
const WIDE_GAP: f64 = 0.1;
const DEEPEST: usize = 24;

struct Node {
    hull: Hull,
    /// Of the part of its hull that is on its own side of all cuts, so that overlaps count once.
    volume: f64,
    members: Vec<usize>,
    halves: Option<Box<[Node; 2]>>,
}

pub(super) struct Cover<'a> {
    pub points: &'a Neighbours,
    pub setting: Setting,
    /// Gaps up to twice each of these lengths are spanned.
    pub spans: Vec<f64>,
}

impl Cover<'_> {
    /// Each cell, with its points. There are none if the points fill their box.
    pub fn cells(&self) -> Vec<(Hull, Vec<usize>)> {
        let links: Vec<Vec<usize>> = (0..self.points.len()).map(|point| self.links(point)).collect();
        let root = self.grow((0..self.points.len()).collect(), &self.setting.bounds, &links, 0);
        let least = self.pruned(&root, 0.0).1.iter().map(|node| node.volume).sum::<f64>();
        let trimmed = |node: &&Node| {
            let mut hull = node.hull.clone();
            hull.trim(&self.spanned(&node.members, &links), &self.setting);
            (node.volume * hull.volume / node.hull.volume, (hull, node.members.clone()))
        };
        let (volumes, cells): (Vec<f64>, _) = self.pruned(&root, WORTH.1 * least).1.par_iter().map(trimmed).unzip();
        let cost = volumes.iter().sum::<f64>() * (1.0 + self.chance(&root) + WORTH.1);
        if cost < Hull::of_box(&self.setting.bounds).volume { cells } else { Vec::new() }
    }

    /// The points across the usual gaps around one. A cell holds those too, so that no such gap falls between cells.
    fn links(&self, point: usize) -> Vec<usize> {
        let (mut links, from) = (Vec::new(), self.points.point(point));
        for (input, &span) in (0..from.len()).flat_map(|input| self.spans.iter().map(move |span| (input, span))) {
            for step in [span, -span] {
                let mut place = from.to_vec();
                place[input] += step;
                let other = self.points.nearest(&place, |_| true).0;
                let is_near = squared_distance(from, self.points.point(other)) <= 4.0 * span * span;
                links.extend((is_near && other != point).then_some(other));
            }
        }
        links
    }

    /// Some points, and those that they are linked to.
    fn spanned(&self, members: &[usize], links: &[Vec<usize>]) -> Vec<&[f64]> {
        let mut all: Vec<usize> = members.iter().flat_map(|&member| &links[member]).chain(members).copied().collect();
        all.sort_unstable();
        all.dedup();
        all.into_iter().map(|point| self.points.point(point)).collect()
    }

    fn grow(&self, members: Vec<usize>, bounds: &[(f64, f64)], links: &[Vec<usize>], depth: usize) -> Node {
        let all = self.spanned(&members, links);
        let hull = Hull::new(&all, &self.setting);
        // A cell that is mostly its links cannot shrink.
        let may_cut = depth < DEEPEST && 4 * members.len() > all.len() && members.len() as f64 * self.setting.weight > 4.0;
        let halves = may_cut.then(|| self.cut(&members)).flatten().map(|(input, at)| {
            let (lower, upper) = members.iter().partition(|&&member| self.points.point(member)[input] < at);
            let (mut below, mut above) = (bounds.to_vec(), bounds.to_vec());
            (below[input].1, above[input].0) = (at, at);
            Box::new(rayon::join(|| self.grow(lower, &below, links, depth + 1), || self.grow(upper, &above, links, depth + 1)).into())
        });
        Node { volume: hull.volume_within(bounds), hull, members, halves }
    }

    /// An input, and where the upper side starts: at a wide gap, or else in the middle of the longest side.
    fn cut(&self, members: &[usize]) -> Option<(usize, f64)> {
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
        let spanned = 2.0 * self.spans.iter().copied().fold(0.0, f64::max);
        if gap > spanned && (gap > WIDE_GAP * length || self.points.inputs == 1) {
            Some((input, at))
        } else {
            (members.len() >= 6 * (self.points.inputs + 1) && self.points.inputs > 1).then_some((longest, middle))
        }
    }

    /// The share of a node's room that chance may leave empty.
    fn chance(&self, node: &Node) -> f64 {
        WORTH.0 / (node.members.len() as f64 * self.setting.weight)
    }

    /// The leaves whose volume is least when each cut has a price, and that cost.
    fn pruned<'n>(&self, node: &'n Node, price: f64) -> (f64, Vec<&'n Node>) {
        let cut = node.halves.as_deref().map(|halves| {
            let [lower, upper] = halves.each_ref().map(|half| self.pruned(half, price));
            let leaves = [lower.1, upper.1].concat();
            let usual = leaves.iter().map(|leaf| leaf.volume).sum::<f64>() * self.chance(node);
            (lower.0 + upper.0 + price.max(usual), leaves)
        });
        cut.filter(|cut| cut.0 < node.volume).unwrap_or((node.volume, vec![node]))
    }
}
