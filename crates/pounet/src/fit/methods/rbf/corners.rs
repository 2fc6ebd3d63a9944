//! The corners of the domain, which random samples leave empty and fresh points still reach.
//!
//! No held-out row can show what a net does there, and that is where it does worst: polynomials
//! extrapolate, and a quadratic logit may come up again just beyond the last row.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::kernels::{BLOCK, Block};
use crate::net::{Evaluator, Net};
use crate::partition::{Partition, Rbf};
use crate::train::{Row, Rows};

/// In more inputs, so many rows are near some corner that they speak for the rest.
const MOST_INPUTS: usize = 6;
/// Rows beside each corner that its probes are compared with.
const NEIGHBOURS: usize = 8;
/// A corner that would hold more rows than this at the mean density is one that the data avoids.
const MOST_MISSING_ROWS: f64 = 10.0;
/// A cell with less weight than this at a row is not held in check by it.
const UNSEEN: f64 = 1e-3;

/// Points in the empty simplex at each corner, or far from the rows of an uneven table.
pub(super) struct Corners {
    /// The same number for each corner.
    pub probes: Rows,
    corners: Vec<Corner>,
    is_of_box: bool,
}

struct Corner {
    /// How many rows the simplex would hold at the mean density.
    missing_rows: f64,
    /// The nearest first.
    neighbours: Vec<usize>,
}

impl Corners {
    /// `edges` holds each input's range in the net's coordinates.
    pub fn new(rows: &Rows, edges: &[(f64, f64)]) -> Option<Self> {
        let varying: Vec<usize> = (0..edges.len()).filter(|&input| edges[input].0 < edges[input].1).collect();
        if varying.is_empty() || varying.len() > MOST_INPUTS {
            return None;
        }
        // A corner's number has one bit for each input, which says at which end it lies.
        let ends = |corner: usize, bit: usize| {
            let (low, high) = edges[varying[bit]];
            if corner >> bit & 1 == 0 { (low, high) } else { (high, low) }
        };
        let mut found = Vec::new();
        for corner in 0..1 << varying.len() {
            let mut nearest: Vec<(f64, usize)> = Vec::new();
            for block in 0..rows.blocks() {
                let mut distances = [0.0; BLOCK];
                for (bit, &input) in varying.iter().enumerate() {
                    let (own, other) = ends(corner, bit);
                    let scale = 1.0 / (other - own);
                    distances
                        .iter_mut()
                        .zip(&rows.block(block).u[input])
                        .for_each(|(distance, u)| *distance += (u - own) * scale);
                }
                let furthest = nearest.get(NEIGHBOURS - 1).map_or(f64::MAX, |&(distance, _)| distance);
                nearest.extend(
                    distances.into_iter().zip(block * BLOCK..rows.len()).filter(|&(distance, _)| distance < furthest),
                );
                nearest.sort_by(|a, b| a.0.total_cmp(&b.0));
                nearest.truncate(NEIGHBOURS);
            }
            let size = nearest[0].0.min(1.0);
            let missing_rows =
                (1..=varying.len()).fold(rows.len() as f64, |count, dimension| count * size / dimension as f64);
            if size > 1e-12 && missing_rows < MOST_MISSING_ROWS {
                found.push((
                    corner,
                    size,
                    Corner { missing_rows, neighbours: nearest.into_iter().map(|(_, row)| row).collect() },
                ));
            }
        }
        let each = BLOCK.checked_div(found.len())?;
        let probes = Rows::build(edges.len(), rows.outputs(), each * found.len(), |index, Row { u, weight, .. }| {
            let (corner, size, _) = found[index / each];
            // Normalised exponential draws are uniform in a simplex. The first probe is the corner itself.
            let mut random = Xoshiro256PlusPlus::seed_from_u64(index as u64);
            let draws: Vec<f64> = (0..=varying.len()).map(|_| -(1.0 - random.random::<f64>()).ln()).collect();
            let scale = if index % each == 0 { 0.0 } else { size / draws.iter().sum::<f64>() };
            for (bit, &input) in varying.iter().enumerate() {
                let (own, other) = ends(corner, bit);
                u[input] = own + (other - own) * scale * draws[bit];
            }
            *weight = 1.0;
        });
        Some(Self { probes, corners: found.into_iter().map(|(_, _, corner)| corner).collect(), is_of_box: true })
    }

    /// In an uneven table, each of its remote points is a corner. Together they count as much as the rows.
    pub fn remote(rows: &Rows, remote: &Rows) -> Self {
        let corner = |probe: usize| {
            let square = |row: usize| {
                (0..rows.inputs()).map(|input| (rows.u(row, input) - remote.u(probe, input)).powi(2)).sum()
            };
            let mut nearest: Vec<(f64, usize)> =
                (0..rows.len()).step_by(rows.len().div_ceil(4096)).map(|row| (square(row), row)).collect();
            let count = NEIGHBOURS.min(nearest.len());
            nearest.select_nth_unstable_by(count - 1, |a, b| a.0.total_cmp(&b.0));
            Corner {
                missing_rows: remote.weight(probe) * rows.len() as f64,
                neighbours: nearest[..count].iter().map(|own| own.1).collect(),
            }
        };
        let unweighted: Vec<_> = remote.weights().map(f64::recip).enumerate().collect();
        Self { probes: remote.select(&unweighted), corners: (0..remote.len()).map(corner).collect(), is_of_box: false }
    }

    fn of_each_probe(&self) -> impl Iterator<Item = &Corner> {
        self.corners.iter().flat_map(|corner| std::iter::repeat_n(corner, self.probes.len() / self.corners.len()))
    }

    /// How many rows each probe stands for.
    pub fn weights(&self) -> impl Iterator<Item = f64> {
        self.of_each_probe().map(|corner| corner.missing_rows * self.corners.len() as f64 / self.probes.len() as f64)
    }

    /// The standard error at each probe, given its leverage and the variance at each row.
    /// Leverage counts extra, because misfit grows faster beyond the rows than noise would.
    /// `shared` is how many rows share one error, which averaging then does not remove.
    pub fn uncertainties(&self, leverages: &[f64], shared: f64, variance: impl Fn(usize) -> f64) -> Vec<f64> {
        let growth = 2.5 + if self.is_of_box { 0.0 } else { shared };
        let nearby = |corner: &Corner| {
            corner.neighbours.iter().map(|&row| variance(row)).sum::<f64>() / corner.neighbours.len() as f64
        };
        self.of_each_probe()
            .zip(leverages)
            .map(|(corner, leverage)| (nearby(corner) * (1.0 + growth * leverage)).sqrt())
            .collect()
    }

    /// For each output and probe: zero, unless cells rule there that no row nearby sees. Then it is
    /// how much further the net has moved from the nearest row than the other rows have.
    pub fn surprises(&self, evaluator: &Evaluator, rows: &Rows) -> Vec<Vec<f64>> {
        if !self.is_of_box {
            return vec![vec![0.0; self.probes.len()]; rows.outputs()];
        }
        let weights_at = |net: &Net<Rbf>, rows: &Rows| {
            let mut weights = Block::zeros(net.cells());
            net.partition.weights(rows.block(0).u, &mut weights);
            weights
        };
        let at_probes = weights_at(evaluator.net(), &self.probes);
        let mut surprises = self.probes.values(evaluator, rows.outputs());
        let each = self.probes.len() / self.corners.len();
        for (index, corner) in self.corners.iter().enumerate() {
            let neighbours = rows.subset(corner.neighbours.iter().copied());
            let at_rows = weights_at(evaluator.net(), &neighbours);
            for probe in index * each..(index + 1) * each {
                let unseen = |rows: &[f64; BLOCK]| rows[..neighbours.len()].iter().all(|&weight| weight < UNSEEN);
                let new_cells = at_probes.iter().zip(at_rows.iter()).filter(|(_, rows)| unseen(rows));
                let novel = new_cells.map(|(probes, _)| probes[probe]).sum::<f64>() > 0.5;
                for (surprises, y) in surprises.iter_mut().zip(neighbours.block(0).y) {
                    let usual = y[..neighbours.len()].iter().fold(0.0, |most, other| (other - y[0]).abs().max(most));
                    surprises[probe] =
                        if novel { ((y[0] - surprises[probe]).abs() - 1.5 * usual).max(0.0) } else { 0.0 };
                }
            }
        }
        surprises
    }
}
