//! Weighted rows in the net's units, stored in blocks.

use rayon::prelude::*;

use crate::kernels::{BLOCK, Block, Column};
use crate::net::{Blockwise, Quantity};
use crate::polynomial::Frame;

/// Each block holds a column for each input, one for each output, and the roots of the weights.
/// Padding repeats the last row with no weight.
pub(crate) struct Rows {
    inputs: usize,
    outputs: usize,
    len: usize,
    columns: Block,
    /// If some rows are slopes, each row is the net at the first of these less the net at the second, each
    /// times the root of its own weight over the row's.
    pub(super) halves: Option<Box<[Rows; 2]>>,
    /// For each row, a number that it shares with the others of its run, if they come in runs.
    pub runs: Option<Vec<u64>>,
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
        Self { inputs, outputs, len, columns, halves: None, runs: None }
    }

    /// `runs` has a number for each row that is no slope.
    pub fn with_runs(self, runs: Option<Vec<u64>>) -> Self {
        let runs = runs.map(|runs| (0..self.len).map(|row| runs[row * runs.len() / self.len]).collect());
        Self { runs, ..self }
    }

    /// Each row, followed by one for its slope in each of so many directions, times `reach`. `tangent` takes a row, a
    /// direction and an input, and `slope` a row, an output and a direction.
    pub fn with_slopes(
        &self,
        directions: usize,
        reach: f64,
        tangent: impl Fn(usize, usize, usize) -> f64 + Sync,
        slope: impl Fn(usize, usize, usize) -> f64 + Sync,
    ) -> Self {
        // Small enough for a central difference to be good to about 1e-10, and no smaller.
        const STEP: f64 = 4e-6;
        let each = directions + 1;
        let [rows, ahead, behind] = [0.0, STEP, -STEP].map(|step| {
            Self::build(self.inputs, self.outputs, self.len * each, |index, Row { u, y, weight }| {
                let (row, moved) = (index / each, (index % each).checked_sub(1));
                for (input, u) in u.iter_mut().enumerate() {
                    *u = self.u(row, input) + moved.map_or(0.0, |direction| step * tangent(row, direction, input));
                }
                y.iter_mut().enumerate().for_each(|(output, y)| {
                    *y = moved.map_or(self.y(row, output), |input| reach * slope(row, output, input))
                });
                *weight = self.weight(row)
                    * match moved {
                        Some(_) if step != 0.0 => (0.5 * reach / STEP).powi(2),
                        _ => f64::from(u8::from(step >= 0.0)),
                    };
            })
        });
        Self { halves: Some(Box::new([ahead, behind])), ..rows }
    }

    /// Some of the rows, as they are.
    pub fn subset(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        self.select(&rows.into_iter().map(|row| (row, 1.0)).collect::<Vec<_>>())
    }

    /// Some of the rows, each with a factor on its weight.
    pub fn select(&self, picks: &[(usize, f64)]) -> Self {
        let halves = self.halves.as_ref().map(|halves| Box::new(halves.each_ref().map(|half| half.select(picks))));
        let rows = Self::build(self.inputs, self.outputs, picks.len(), |index, row| {
            let (source, factor) = picks[index];
            let (block, at) = (self.block(source / BLOCK), source % BLOCK);
            row.u.iter_mut().zip(block.u).for_each(|(u, column)| *u = column[at]);
            row.y.iter_mut().zip(block.y).for_each(|(y, column)| *y = column[at]);
            *row.weight = block.root_weight[at].powi(2) * factor;
        });
        Self { halves, runs: self.runs.as_ref().map(|runs| picks.iter().map(|&(row, _)| runs[row]).collect()), ..rows }
    }

    /// The coordinates in which the rows just fill the unit box.
    pub fn frame(&self) -> Frame {
        let range = |input: usize| {
            let values = (0..self.len).map(|row| self.u(row, input));
            let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), u| (u.min(low), u.max(high)));
            (0.5 * (low + high), if high - low > 1e-200 { 0.5 * (high - low) } else { 1.0 })
        };
        let (center, radius) = (0..self.inputs).map(range).unzip();
        Frame { center, radius }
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

    /// Writes some rows' inputs, outputs and roots of weights, at most a block of them.
    pub(super) fn gather<'a>(&self, picks: &[usize], columns: impl Iterator<Item = &'a mut Column>) {
        let (values, width) = (self.columns.as_flattened(), self.inputs + self.outputs + 1);
        let mut places = [0; BLOCK];
        places.iter_mut().zip(picks).for_each(|(place, row)| *place = row / BLOCK * BLOCK * width + row % BLOCK);
        for (index, column) in columns.enumerate() {
            column
                .iter_mut()
                .zip(&places[..picks.len()])
                .for_each(|(slot, place)| *slot = values[place + index * BLOCK]);
        }
    }

    pub fn u(&self, row: usize, input: usize) -> f64 {
        self.block(row / BLOCK).u[input][row % BLOCK]
    }

    pub fn y(&self, row: usize, output: usize) -> f64 {
        self.block(row / BLOCK).y[output][row % BLOCK]
    }

    /// The least and the greatest value of an output.
    pub fn range(&self, output: usize) -> (f64, f64) {
        (0..self.len)
            .map(|row| self.y(row, output))
            .fold((f64::MAX, f64::MIN), |(low, high), y| (y.min(low), y.max(high)))
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.block(row / BLOCK).root_weight[row % BLOCK].powi(2)
    }

    pub fn weights(&self) -> impl Iterator<Item = f64> {
        (0..self.blocks()).flat_map(|block| self.block(block).root_weight).take(self.len).map(|root| root * root)
    }

    /// For each output, the data less the net at each row.
    pub fn residuals(&self, net: &impl Blockwise) -> Vec<Vec<f64>> {
        let mut residuals = self.values(net, self.outputs);
        for (output, residuals) in residuals.iter_mut().enumerate() {
            for (block, residuals) in residuals.chunks_mut(BLOCK).enumerate() {
                residuals.iter_mut().zip(&self.block(block).y[output]).for_each(|(value, y)| *value = y - *value);
            }
        }
        residuals
    }

    /// For each of a net's outputs, its value at each row.
    pub fn values(&self, net: &impl Blockwise, outputs: usize) -> Vec<Vec<f64>> {
        const TASK: usize = 16;
        if let Some([ahead, behind]) = self.halves.as_deref() {
            let difference = |(first, second): (Vec<f64>, Vec<f64>)| {
                (0..self.len)
                    .map(|row| {
                        (ahead.weight(row).sqrt() * first[row] - behind.weight(row).sqrt() * second[row])
                            / self.weight(row).sqrt()
                    })
                    .collect()
            };
            return ahead.values(net, outputs).into_iter().zip(behind.values(net, outputs)).map(difference).collect();
        }
        let mut blocks = Block::zeros(self.blocks() * outputs);
        blocks.par_chunks_mut(TASK * outputs).enumerate().for_each(|(task, blocks)| {
            let (mut blocks, mut pending): (_, &mut [Column]) =
                (blocks.chunks_mut(outputs).zip(TASK * task..), &mut []);
            net.blocks(
                Quantity::Value,
                &mut Block::zeros(self.inputs),
                &mut Block::zeros(outputs),
                &mut |u, values| {
                    pending.iter_mut().zip(values).for_each(|(slot, values)| *slot = *values);
                    let Some((slots, block)) = blocks.next() else { return false };
                    u.copy_from_slice(self.block(block).u);
                    pending = slots;
                    true
                },
            );
        });
        let of_output = |output: usize| {
            let mut values = blocks.iter().skip(output).step_by(outputs).copied().collect::<Vec<_>>().into_flattened();
            values.truncate(self.len);
            values
        };
        (0..outputs).map(of_output).collect()
    }
}
