//! Kriging of a long table on tracks, box by box. Each box's process also sees rows far around it, so it spans the
//! gaps, and is then copied into a polynomial.

use rayon::prelude::*;

use super::tuning::blocks;
use super::{KnownNoise, Prior, Process, Tuned, chebyshev};
use crate::fit::assess::{Assessment, Errors, Score, errors_on};
use crate::fit::candidate::Candidate;
use crate::fit::prepare::{Neighbours, Prepared};
use crate::kernels::tensor::places;
use crate::net::{Body, Kernel, PatchNet, Patched};
use crate::partition::{Cut, Support};
use crate::train::{GoOn, Row, Rows, Watched};

/// By the number of inputs: the most rows in a box, and the places along each input at which rows around it are found.
const SIZES: [(usize, usize); 4] = [(0, 0), (0, 0), (200, 9), (400, 5)];
/// Those places fill boxes that are so many times as wide as its own.
const SURROUNDINGS: [f64; 3] = [1.3, 2.0, 4.0];
/// A ramp reaches over this share of its box.
const RAMP: f64 = 0.06;
/// The nuggets of a rough process, over its variance between neighbouring rows.
const ROUGH_NUGGETS: [f64; 2] = [0.5, 4.0];
/// The error of a copy, over that of its process at rows that are left out.
const FIDELITY: f64 = 0.15;

/// Rows that stand for all those near them, in order in space.
pub(super) struct Condensed {
    pub rows: Rows,
    tree: Neighbours,
    radius: f64,
}

impl Condensed {
    /// The means of rows within about a radius. Each counts the same, since close rows of one track share their errors.
    pub fn new(rows: &Rows, radius: f64) -> Self {
        let points = |rows: &Rows| {
            let points = (0..rows.len()).flat_map(|row| (0..rows.inputs()).map(move |input| rows.u(row, input)));
            Neighbours::new(rows.inputs(), points.collect())
        };
        let all = points(rows);
        let centers = all.select(&all.thinned(radius));
        let owners: Vec<usize> =
            (0..rows.len()).into_par_iter().map(|row| centers.nearest(all.point(row), |_| true).0).collect();
        let mut members = vec![Vec::new(); centers.len()];
        owners.into_iter().enumerate().for_each(|(row, owner)| members[owner].push(row));
        let rows = Rows::build(rows.inputs(), rows.outputs(), members.len(), |index, Row { u, y, weight }| {
            let sum =
                |of: &dyn Fn(usize) -> f64| members[index].iter().map(|&row| rows.weight(row) * of(row)).sum::<f64>();
            u.iter_mut().enumerate().for_each(|(input, u)| *u = sum(&|row| rows.u(row, input)) / sum(&|_| 1.0));
            y.iter_mut().enumerate().for_each(|(output, y)| *y = sum(&|row| rows.y(row, output)) / sum(&|_| 1.0));
            *weight = sum(&|_| 1.0) / members[index].len() as f64;
        });
        Self { tree: points(&rows), rows, radius }
    }

    fn body(&self, prepared: &Prepared<'_>, prior: &Prior, go_on: GoOn<'_>) -> Watched<Body> {
        let extent: Vec<_> = prepared.source.coordinates.axes.iter().map(|axis| axis.reach()).collect();
        let (mut open, mut cuts, mut leaves) =
            (vec![(Vec::from_iter(0..self.rows.len()), Support::new(extent.clone()))], Vec::new(), Vec::new());
        while let Some((members, support)) = open.pop() {
            cuts.push(self.cut(members.len(), &support));
            let Some(&Some(cut)) = cuts.last() else {
                leaves.push((members, support));
                continue;
            };
            let side = |upper: usize| {
                members.iter().copied().filter(|&row| cut.sides(self.rows.u(row, cut.input))[upper]).collect()
            };
            open.extend([0, 1].map(side).into_iter().zip(support.halves(cut)).rev());
        }
        let nets = leaves.into_par_iter().map(|(members, support)| self.patch(members, &support, prior, go_on));
        let patched = Patched::of(&cuts, extent, nets.collect::<Watched<_>>()?).expect("each cut has two sides");
        Ok(Body::Patched(Box::new(patched)))
    }

    /// Halves a box that has too many rows, or is too long for its polynomial to follow them.
    fn cut(&self, count: usize, support: &Support) -> Option<Cut> {
        let (input, &(low, high)) =
            support.extent.iter().enumerate().max_by(|a, b| (a.1.1 - a.1.0).total_cmp(&(b.1.1 - b.1.0)))?;
        let most = SIZES[support.extent.len()].0;
        let is_long =
            8 * count > most && high - low > 2.5 * self.radius * (most as f64).powf(1.0 / support.extent.len() as f64);
        ((count > most || is_long) && support.may_deepen()).then_some(Cut {
            input,
            at: 0.5 * (low + high),
            reach: RAMP * (high - low),
        })
    }

    fn patch(&self, mut members: Vec<usize>, support: &Support, prior: &Prior, go_on: GoOn<'_>) -> Watched<PatchNet> {
        let (frame, (most, side)) = (support.frame(), SIZES[support.extent.len()]);
        for (width, steps) in SURROUNDINGS
            .into_iter()
            .flat_map(|width| places(vec![side; frame.center.len()]).map(move |steps| (width, steps)))
        {
            let at = |input: usize| {
                frame.center[input]
                    + width * frame.radius[input] * (2.0 * steps[input] as f64 / (side - 1) as f64 - 1.0)
            };
            members.push(self.tree.nearest(&(0..steps.len()).map(at).collect::<Vec<_>>(), |_| true).0);
        }
        members.sort_unstable();
        members.dedup();
        let rows = self.rows.subset(members);
        let process = Process::new(&rows, prior, go_on)?;
        let misses = process.left_out(go_on)?.misses;
        let usual = |misses: &Vec<f64>| misses.iter().map(|miss| miss.abs()).sum::<f64>() / misses.len() as f64;
        let allowed: Vec<f64> = misses.iter().map(|misses| FIDELITY * usual(misses)).collect();
        let copy = chebyshev::copy(&Body::Kernels(Box::new(process.mean())), most, support, &allowed);
        Ok(PatchNet { logits: Vec::new(), polynomials: vec![copy] })
    }
}

/// `all` is every row of the table, condensed. A rehearsal without some tracks shows the error between them.
pub(super) fn fit<'a>(
    prepared: &std::sync::Arc<Prepared<'a>>,
    all: &Condensed,
    go_on: GoOn<'_>,
) -> Watched<Candidate<'a>> {
    let (source, goal, weights) = (&prepared.source, &prepared.plan.goal, prepared.training_weights());
    let tuned = Tuned::new(&blocks(&all.rows), &KnownNoise::default(), go_on)?.prior;
    // Tracks that disagree where they cross make a smooth process swing, which rows along one track do not show.
    let rough = |share: f64| {
        let step = tuned.kernel.rates.iter().sum::<f64>() / tuned.kernel.rates.len() as f64 * all.radius;
        Prior {
            kernel: Kernel { softness: 0.1 * step, factors: [1.0, 0.0, 0.0], ..tuned.kernel.clone() },
            nugget: share * step,
        }
    };
    let training: Vec<u32> = source.data.usable().into_iter().filter(|&row| weights[row as usize] > 0.0).collect();
    let rehearsal = Condensed::new(&source.rows(&training), all.radius);
    let mut best: Option<(Score, Prior, Vec<Errors>)> = None;
    for prior in [tuned.clone(), rough(ROUGH_NUGGETS[0]), rough(ROUGH_NUGGETS[1])] {
        let held_out = prepared.folds().errors([&rehearsal.body(prepared, &prior, go_on)?]).unwrap_or_default();
        match Score::new(&Assessment::new(goal, None, Some(&held_out)).0, 1) {
            score if best.as_ref().is_none_or(|best| score > best.0) => best = Some((score, prior, held_out)),
            _ => break,
        }
    }
    let (_, prior, held_out) = best.expect("the first prior is always kept");
    let body = all.body(prepared, &prior, go_on)?;
    let own = errors_on(prepared.folds().all(), &body);
    Ok(Candidate::new(prepared, body, Assessment::new(goal, Some(&own), None).with_region(goal, &held_out), None))
}
