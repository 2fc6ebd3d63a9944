//! One block of a batch, on its way through a net and back.

use super::rows::Rows;
use crate::kernels::dense::{padded, total};
use crate::kernels::{BLOCK, Block, Column, vectorised};
use crate::net::Experts;

/// The columns that a pass needs.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub inputs: usize,
    pub outputs: usize,
    pub cells: usize,
    pub tape: usize,
    pub basis: usize,
}

pub(super) struct Pass {
    /// Rows that it holds.
    pub len: usize,
    /// The same, with padding that has no weight.
    pub rows: usize,
    pub u: Block,
    y: Block,
    /// Each row's weight in the loss.
    weight: Block,
    pub tape: Block,
    /// A network's outputs, and then the cells' weights.
    pub weights: Block,
    /// The derivatives of the loss in the logs of the weights, and then in a network's outputs.
    pub pulls: Block,
    basis: Block,
    values: Block,
}

impl Pass {
    pub fn new(Shape { inputs, outputs, cells, tape, basis }: Shape) -> Self {
        let [u, y, weight, tape, weights, pulls, basis, values] =
            [inputs, outputs, 1, tape, cells, cells, basis, cells].map(Block::zeros);
        Self { len: 0, rows: 0, u, y, weight, tape, weights, pulls, basis, values }
    }

    /// Takes at most a block of rows, with a factor on their weights.
    pub fn load(&mut self, rows: &Rows, picks: &[usize], factor: f64) {
        (self.len, self.rows) = (picks.len(), padded(picks.len()));
        rows.gather(picks, self.u.iter_mut().chain(self.y.iter_mut()).chain(self.weight.iter_mut()));
        let weight = &mut self.weight[0];
        weight[..self.len].iter_mut().for_each(|root| *root = factor * root.powi(2));
        weight[self.len..].fill(0.0);
    }

    /// The loss of a network whose outputs are the model's. Sets the pulls.
    pub fn compare(&mut self) -> f64 {
        let (rows, weight) = (self.rows, &self.weight[0]);
        let each = self.weights.iter().zip(self.y.iter()).zip(self.pulls.iter_mut());
        each.map(|((value, y), pull)| vectorised!(_ => misfit(value, y, weight, pull, rows))).sum()
    }

    /// The loss of the blend. Sets the pulls, and adds the gradient in the coefficients if there is room for it.
    pub fn blend(&mut self, experts: &Experts, gradient: &mut [f64]) -> f64 {
        let (rows, mut loss) = (self.rows.min(BLOCK), 0.0);
        experts.fill(&self.u, &mut self.basis, rows);
        for (output, y) in self.y.iter().enumerate() {
            experts.values(output, &self.basis, &mut self.values, rows);
            vectorised!(_ => {
                let (mut blend, mut slope) = ([0.0; BLOCK], [0.0; BLOCK]);
                for (weight, value) in self.weights.iter().zip(self.values.iter()) {
                    for row in 0..rows {
                        blend[row] += weight[row] * value[row];
                    }
                }
                loss += misfit(&blend, y, &self.weight[0], &mut slope, rows);
                for ((weight, value), pull) in self.weights.iter().zip(self.values.iter_mut()).zip(self.pulls.iter_mut()) {
                    for row in 0..rows {
                        let share = weight[row] * slope[row];
                        pull[row] = share * (value[row] - blend[row]) + if output > 0 { pull[row] } else { 0.0 };
                        value[row] = share;
                    }
                }
            });
            if !gradient.is_empty() {
                experts.add_gradient(output, &self.basis, &self.values, rows, gradient);
            }
        }
        loss
    }

    /// Adds the pulls of the penalty `Σ_a φ_a (prices[a] − sharing · φ_a)`, and each cell's weight to `usage`.
    pub fn penalise(&mut self, prices: &[f64], sharing: f64, usage: &mut [f64]) {
        let (rows, row_weight) = (self.rows.min(BLOCK), &self.weight[0]);
        vectorised!(_ => {
            let mut mean = [0.0; BLOCK];
            for (weight, price) in self.weights.iter().zip(prices) {
                for row in 0..rows {
                    mean[row] += weight[row] * (price - 2.0 * sharing * weight[row]);
                }
            }
            for (((weight, pull), price), usage) in self.weights.iter().zip(self.pulls.iter_mut()).zip(prices).zip(usage) {
                let mut used = [0.0; BLOCK];
                for row in 0..rows {
                    used[row] = row_weight[row] * weight[row];
                    pull[row] += used[row] * (price - 2.0 * sharing * weight[row] - mean[row]);
                }
                *usage += total(&used, rows);
            }
        });
    }
}

/// The weighted squared error. Sets its derivative in each value.
#[inline(always)]
fn misfit(value: &Column, y: &Column, weight: &Column, slope: &mut Column, rows: usize) -> f64 {
    let mut squares = [0.0; BLOCK];
    for row in 0..rows.min(BLOCK) {
        slope[row] = 2.0 * weight[row] * (value[row] - y[row]);
        squares[row] = 0.5 * slope[row] * (value[row] - y[row]);
    }
    total(&squares, rows)
}
