//! Keeps each boundary between cells wide enough for some rows to lie in it.
//!
//! A boundary that sharpens between two rows can sit anywhere between them. The residuals vanish,
//! the true error does not, and no validation can tell. So the rows nearest to a boundary, on each
//! side, must keep some weight in the cell on the other.

use std::collections::BTreeMap;

use faer::Col;

use super::rows::Rows;
use crate::kernels::{BLOCK, Block};
use crate::partition::Partition;

const SHARPEST: f64 = 2.0;
/// A cell nearly shares a row if its weight there is this much of the largest.
const SHARING: f64 = 0.25;
/// The most rows on each side of a boundary that its sharpness is measured on.
const MOST_NEAREST: usize = 8;

/// A boundary's sharpness: over the rows nearest to it, the mean log ratio of the two weights.
pub(super) struct Boundary {
    /// How far the sharpness is above what is allowed.
    excess: f64,
    /// Its derivative in the partition's parameters.
    pub slope: Col<f64>,
}

impl Boundary {
    /// Where this is positive, its square is added to the joint loss.
    pub fn excess_after(&self, step: &Col<f64>) -> f64 {
        self.excess + self.slope.transpose() * step
    }
}

/// The boundaries that are at or near their limit.
pub(super) fn sharp_boundaries<P: Partition>(partition: &P, rows: &Rows) -> Vec<Boundary> {
    if !partition.sharpens() {
        return Vec::new();
    }
    let sides = nearest_rows(partition, rows);
    let softest = |cell: usize| {
        sides
            .range((cell, 0)..(cell + 1, 0))
            .min_by(|a, b| a.1.sharpness().total_cmp(&b.1.sharpness()))
            .map(|(&(_, other), _)| other)
    };
    let mut boundaries = Vec::new();
    for (&(a, b), near) in sides.iter().filter(|((a, b), _)| a < b) {
        let Some(far) = sides.get(&(b, a)) else { continue };
        // Other pairs have a third cell between them, and need no overlap of their own.
        if !(near.runner_up && far.runner_up) && softest(a) != Some(b) && softest(b) != Some(a) {
            continue;
        }
        let excess = 0.5 * (near.sharpness() + far.sharpness()) - SHARPEST;
        if excess > -0.7 * SHARPEST {
            boundaries.push(Boundary { excess, slope: sharpness_slope(partition, rows, [(a, b, near), (b, a, far)]) });
        }
    }
    boundaries
}

/// The rows on one side of a boundary that are nearest to it.
#[derive(Default)]
struct Side {
    /// Ratios of the two weights, each with its row, the least first.
    nearest: Vec<(f64, usize)>,
    /// Whether the cell on the other side is the second heaviest at any row.
    runner_up: bool,
}

impl Side {
    fn sharpness(&self) -> f64 {
        self.nearest.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / self.nearest.len() as f64
    }
}

/// For each pair of cells, the rows that the first rules where the two weights are closest. A row counts
/// for the cells that nearly share it, and for the heaviest of those that do not.
fn nearest_rows(partition: &impl Partition, rows: &Rows) -> BTreeMap<(usize, usize), Side> {
    // As many as it takes to place a curved boundary.
    let keep = (partition.n_params() / partition.cells()).min(MOST_NEAREST);
    let mut sides: BTreeMap<_, Side> = BTreeMap::new();
    let mut weights = Block::zeros(partition.cells());
    for block in 0..rows.blocks() {
        partition.weights(rows.block(block).u, &mut weights);
        for row in 0..BLOCK.min(rows.len() - block * BLOCK) {
            let cells = || weights.iter().map(|column| column[row]).zip(0..);
            let heavier = |a: (f64, usize), b: (f64, usize)| if b.0 > a.0 { b } else { a };
            let (most, ruler) = cells().fold((0.0, 0), heavier);
            let (_, second) = cells().filter(|&(_, cell)| cell != ruler).fold((0.0, 0), heavier);
            let (least, _) =
                cells().filter(|&(weight, _)| weight < SHARING * most).fold((f64::MIN_POSITIVE, 0), heavier);
            for (weight, other) in cells().filter(|&(weight, cell)| weight >= least && cell != ruler) {
                let (side, ratio) = (sides.entry((ruler, other)).or_default(), most / weight);
                side.runner_up |= other == second;
                let side = &mut side.nearest;
                if side.len() < keep || ratio < side[keep - 1].0 {
                    side.insert(side.partition_point(|&(other, _)| other <= ratio), (ratio, block * BLOCK + row));
                    side.truncate(keep);
                }
            }
        }
    }
    sides
}

fn sharpness_slope(partition: &impl Partition, rows: &Rows, sides: [(usize, usize, &Side); 2]) -> Col<f64> {
    let (mut u, mut pulls) = (Block::zeros(rows.inputs()), Block::zeros(partition.cells()));
    let mut active = vec![false; partition.cells()];
    let nearest = sides.into_iter().flat_map(|(own, other, Side { nearest: side, .. })| {
        side.iter().map(move |&(_, row)| (own, other, row, 0.5 / side.len() as f64))
    });
    for (slot, (own, other, row, share)) in nearest.enumerate() {
        u.iter_mut().enumerate().for_each(|(input, column)| column[slot] = rows.u(row, input));
        (pulls[own][slot], pulls[other][slot], active[own]) = (share, -share, true);
    }
    let (mut columns, mut slope) = (Block::zeros(partition.n_params()), Col::zeros(partition.n_params()));
    let mut weights = Block::zeros(partition.cells());
    partition.weights(&u, &mut weights);
    for parameter in partition.jacobian(&u, &weights, &pulls, &active, &mut columns).into_iter().flatten() {
        slope[parameter] = columns[parameter].iter().sum();
    }
    slope
}
