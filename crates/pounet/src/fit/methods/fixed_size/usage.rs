//! How crisp a net's cells are, and which of them it uses.

use crate::kernels::{Block, dot, product};
use crate::net::Experts;
use crate::partition::{Learned, Partition};
use crate::train::{Form, Rows};

/// A cell with less than this share of the rows is unused.
const UNUSED: f64 = 1e-4;

pub(super) struct Usage<'a> {
    partition: &'a Learned,
    experts: &'a Experts,
    /// For each cell, the mean of its weight.
    shares: Vec<f64>,
    /// The mean of the sum of the weights' squares, which is one if no row is shared.
    purity: f64,
}

impl<'a> Usage<'a> {
    pub fn of(form: &'a Form, rows: &Rows) -> Option<Self> {
        let Form::Blend(partition, experts) = form else { return None };
        let (mut weights, total) = (Block::zeros(partition.cells()), rows.weights().sum::<f64>());
        let mut usage = Self { partition, experts, shares: vec![0.0; partition.cells()], purity: 0.0 };
        for block in (0..rows.blocks()).map(|block| rows.block(block)) {
            partition.weights(block.u, &mut weights);
            for (share, weight) in usage.shares.iter_mut().zip(weights.iter()) {
                let scaled = product(weight, block.root_weight);
                *share += dot(&scaled, block.root_weight) / total;
                usage.purity += dot(&scaled, &scaled) / total;
            }
        }
        Some(usage)
    }

    /// What `crispness` multiplies.
    pub fn penalty(&self) -> f64 {
        1.0 - self.purity + self.shares.iter().map(|share| share.sqrt()).sum::<f64>()
    }

    pub fn without_unused_cells(&self) -> Option<Form> {
        let (kept, cells): (Vec<usize>, _) =
            ((0..self.shares.len()).filter(|&cell| self.shares[cell] > UNUSED).collect(), self.experts.polynomials());
        Some(Form::Blend(
            self.partition.with_cells(&kept)?,
            Experts::new(&kept.iter().map(|&cell| cells[cell].clone()).collect::<Vec<_>>()),
        ))
    }
}
