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
/// The most rows on each side of a boundary that its sharpness is measured on.
const MOST_ANCHORS: usize = 8;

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
pub(super) fn sharp_boundaries(partition: &impl Partition, rows: &Rows) -> Vec<Boundary> {
    let sides = nearest_rows(partition, rows);
    let mut boundaries = Vec::new();
    for (&(a, b), near) in sides.iter().filter(|((a, b), _)| a < b) {
        let Some(far) = sides.get(&(b, a)) else { continue };
        let mean = |side: &[(f64, usize)]| side.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / side.len() as f64;
        let excess = 0.5 * (mean(near) + mean(far)) - SHARPEST;
        if excess > -0.7 * SHARPEST {
            boundaries.push(Boundary { excess, slope: sharpness_slope(partition, rows, [(a, b, near), (b, a, far)]) });
        }
    }
    boundaries
}

/// Ratios of two weights, each with its row, the least first.
type Side = Vec<(f64, usize)>;

/// For each cell and runner-up, the rows where the two weights are closest.
fn nearest_rows(partition: &impl Partition, rows: &Rows) -> BTreeMap<(usize, usize), Side> {
    // As many as it takes to place a curved boundary.
    let keep = (partition.n_params() / partition.cells()).min(MOST_ANCHORS);
    let mut sides: BTreeMap<_, Side> = BTreeMap::new();
    let mut weights = Block::zeros(partition.cells());
    for block in 0..rows.blocks() {
        partition.weights(rows.block(block).u, &mut weights);
        let (mut first, mut second) = ([(0.0, 0); BLOCK], [(0.0, 0); BLOCK]);
        for (cell, column) in weights.iter().enumerate() {
            for (row, &weight) in column.iter().enumerate() {
                if weight > first[row].0 {
                    (first[row], second[row]) = ((weight, cell), first[row]);
                } else if weight > second[row].0 {
                    second[row] = (weight, cell);
                }
            }
        }
        for row in (0..BLOCK.min(rows.len() - block * BLOCK)).filter(|&row| second[row].0 > 0.0) {
            let (side, ratio) = (sides.entry((first[row].1, second[row].1)).or_default(), first[row].0 / second[row].0);
            if side.len() < keep || ratio < side[keep - 1].0 {
                side.insert(side.partition_point(|&(other, _)| other <= ratio), (ratio, block * BLOCK + row));
                side.truncate(keep);
            }
        }
    }
    sides
}

fn sharpness_slope(partition: &impl Partition, rows: &Rows, sides: [(usize, usize, &Side); 2]) -> Col<f64> {
    let (mut u, mut pulls) = (Block::zeros(rows.inputs()), Block::zeros(partition.cells()));
    let mut active = vec![false; partition.cells()];
    let anchors = sides
        .into_iter()
        .flat_map(|(own, other, side)| side.iter().map(move |&(_, row)| (own, other, row, 0.5 / side.len() as f64)));
    for (slot, (own, other, row, share)) in anchors.enumerate() {
        u.iter_mut().enumerate().for_each(|(input, column)| column[slot] = rows.u(row, input));
        (pulls[own][slot], pulls[other][slot], active[own]) = (share, -share, true);
    }
    let (mut columns, mut slope) = (Block::zeros(partition.n_params()), Col::zeros(partition.n_params()));
    for parameter in partition.jacobian(&u, &pulls, &active, &mut columns).into_iter().flatten() {
        slope[parameter] = columns[parameter].iter().sum();
    }
    slope
}
