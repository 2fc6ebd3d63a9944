//! Weighted rows in the net's units, stored in blocks.

use rayon::prelude::*;

use crate::kernels::{BLOCK, Block, Column};
use crate::net::{Evaluator, Quantity};

/// Each block holds a column for each input, one for each output, and the roots of the weights.
/// Padding repeats the last row with no weight.
pub(crate) struct Rows {
    inputs: usize,
    outputs: usize,
    len: usize,
    columns: Block,
}

/// One block of [`Rows`].
#[derive(Clone, Copy)]
pub(crate) struct RowBlock<'a> {
    pub u: &'a [Column],
    pub y: &'a [Column],
    pub root_weight: &'a Column,
}

/// One row, to be filled in.
pub(crate) struct Row<'a> {
    pub u: &'a mut [f64],
    pub y: &'a mut [f64],
    pub weight: &'a mut f64,
}

impl Rows {
    /// `len` rows, each set by `fill`.
    pub fn build(inputs: usize, outputs: usize, len: usize, fill: impl Fn(usize, Row<'_>) + Sync) -> Self {
        let width = inputs + outputs + 1;
        let mut columns = Block::zeros(len.div_ceil(BLOCK) * width);
        columns.par_chunks_mut(width).with_min_len(16).enumerate().for_each(|(block, columns)| {
            let mut values = vec![0.0; width];
            for row in 0..BLOCK {
                let (u, rest) = values.split_at_mut(inputs);
                let (y, weight) = rest.split_at_mut(outputs);
                weight[0] = 0.0;
                if block * BLOCK + row < len {
                    fill(block * BLOCK + row, Row { u, y, weight: &mut weight[0] });
                }
                weight[0] = weight[0].sqrt();
                columns.iter_mut().zip(&values).for_each(|(column, &value)| column[row] = value);
            }
        });
        Self { inputs, outputs, len, columns }
    }

    /// Some of the rows, each with a factor on its weight.
    pub fn select(&self, picks: &[(usize, f64)]) -> Self {
        Self::build(self.inputs, self.outputs, picks.len(), |index, row| {
            let (source, factor) = picks[index];
            let (block, at) = (self.block(source / BLOCK), source % BLOCK);
            row.u.iter_mut().zip(block.u).for_each(|(u, column)| *u = column[at]);
            row.y.iter_mut().zip(block.y).for_each(|(y, column)| *y = column[at]);
            *row.weight = block.root_weight[at].powi(2) * factor;
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    pub fn blocks(&self) -> usize {
        self.len.div_ceil(BLOCK)
    }

    pub fn block(&self, index: usize) -> RowBlock<'_> {
        let columns = &self.columns[index * (self.inputs + self.outputs + 1)..];
        let (u, rest) = columns.split_at(self.inputs);
        RowBlock { u, y: &rest[..self.outputs], root_weight: &rest[self.outputs] }
    }

    pub fn u(&self, row: usize, input: usize) -> f64 {
        self.block(row / BLOCK).u[input][row % BLOCK]
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.block(row / BLOCK).root_weight[row % BLOCK].powi(2)
    }

    pub fn weights(&self) -> impl Iterator<Item = f64> {
        (0..self.blocks()).flat_map(|block| self.block(block).root_weight).take(self.len).map(|root| root * root)
    }

    /// For each output, the data less the net at each row.
    pub fn residuals(&self, evaluator: &Evaluator) -> Vec<Vec<f64>> {
        let mut blocks = Block::zeros(self.blocks() * self.outputs);
        blocks.par_chunks_mut(16 * self.outputs).enumerate().for_each(|(task, blocks)| {
            let mut blocks = (16 * task..)
                .map(|index| self.block(index.min(self.blocks() - 1)))
                .zip(blocks.chunks_mut(self.outputs));
            let mut pending: (&[Column], &mut [Column]) = (&[], &mut []);
            evaluator.blocks(
                Quantity::Value,
                &mut Block::zeros(self.inputs),
                &mut Block::zeros(self.outputs),
                &mut |u, values| {
                    for ((y, residual), value) in pending.0.iter().zip(&mut *pending.1).zip(values) {
                        *residual = std::array::from_fn(|row| y[row] - value[row]);
                    }
                    let Some((block, residuals)) = blocks.next() else { return false };
                    u.copy_from_slice(block.u);
                    pending = (block.y, residuals);
                    true
                },
            );
        });
        (0..self.outputs)
            .map(|output| blocks[output..].iter().step_by(self.outputs).flatten().copied().take(self.len).collect())
            .collect()
    }
}
