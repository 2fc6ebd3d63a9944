//! Takes rows in the user's layout and units through the net.

use rayon::prelude::*;

use super::{Input, Model};
use crate::error::{Result, require};
use crate::kernels::{BLOCK, Block, Column, vectorised};
use crate::net::{Blockwise, Quantity, Strided};
use crate::threads;

/// Below this many rows, a block would be mostly padding.
const FEWEST_FOR_A_BLOCK: usize = 16;
/// Rows that one thread takes at a time.
const TASK: usize = 32 * BLOCK;
const MOST_SORTED: usize = 1 << 17;

impl Model {
    /// The outputs at each row of `x`.
    pub fn eval(&self, x: &[f64]) -> Result<Vec<f64>> {
        self.evaluate(Quantity::Value, x, None)
    }

    /// For each row and output, the derivative in each input.
    pub fn gradient(&self, x: &[f64]) -> Result<Vec<f64>> {
        self.evaluate(Quantity::Gradient, x, None)
    }

    /// For each row and output, the matrix of second derivatives.
    pub fn hessian(&self, x: &[f64]) -> Result<Vec<f64>> {
        self.evaluate(Quantity::Hessian, x, None)
    }

    /// For each row, the weight of each cell.
    pub fn partition(&self, x: &[f64]) -> Result<Vec<f64>> {
        self.evaluate(Quantity::Partition, x, None)
    }

    /// For each row, whether the model has data there, so that its report holds.
    pub fn inside(&self, x: &[f64]) -> Result<Vec<bool>> {
        self.count_rows(x)?;
        Ok(x.chunks_exact(self.n_inputs()).map(|point| self.holds(point)).collect())
    }

    /// Writes the outputs at one point. Inside the domain, this allocates nothing.
    pub fn eval_point(&self, x: &[f64], y: &mut [f64]) -> Result<()> {
        self.checked_point(Quantity::Value, x, y)
    }

    /// Writes any quantity at one point. Derivatives are compiled by the first call that needs them.
    pub fn evaluate_point(&self, quantity: Quantity, x: &[f64], out: &mut [f64]) -> Result<()> {
        self.checked_point(quantity, x, out)
    }

    #[inline(always)]
    fn checked_point(&self, quantity: Quantity, x: &[f64], out: &mut [f64]) -> Result<()> {
        require!(
            x.len() == self.n_inputs(),
            "a point has {} values, but the model has {} inputs",
            x.len(),
            self.n_inputs()
        );
        require!(
            out.len() == self.width(quantity),
            "the result has {} values, not {}",
            self.width(quantity),
            out.len()
        );
        if !self.point_at_nearest(quantity, x, out) {
            self.continue_outside(quantity, x, out, 0)?;
        }
        if self.bounded { self.keep_within_bounds(quantity, x, out) } else { Ok(()) }
    }

    /// How many numbers one row gives.
    #[inline]
    pub fn width(&self, quantity: Quantity) -> usize {
        match quantity {
            Quantity::Value => self.n_outputs(),
            Quantity::Gradient => self.n_outputs() * self.n_inputs(),
            Quantity::Hessian => self.n_outputs() * self.n_inputs() * self.n_inputs(),
            Quantity::Partition => self.cells(),
        }
    }

    /// Any quantity at each row of `x`, on so many threads; `None` uses every core.
    pub fn evaluate(&self, quantity: Quantity, x: &[f64], threads: Option<usize>) -> Result<Vec<f64>> {
        let mut out = vec![0.0; self.count_rows(x)? * self.width(quantity)];
        self.evaluate_into(quantity, x, &mut out, threads)?;
        Ok(out)
    }

    /// As [`Model::evaluate`], into a slice of [`Model::width`] numbers a row.
    pub fn evaluate_into(&self, quantity: Quantity, x: &[f64], out: &mut [f64], threads: Option<usize>) -> Result<()> {
        threads::check(threads)?;
        let (rows, width) = (self.count_rows(x)?, self.width(quantity));
        require!(out.len() == rows * width, "the result has {} values, not {}", rows * width, out.len());
        // Patches sort each task's rows, and need many for each to fill its blocks.
        let most = (self.body.patches() * 2 * BLOCK).min(rows.div_ceil(threads.unwrap_or(8))).clamp(TASK, MOST_SORTED);
        let task = |(index, (x, out)): (usize, (&[f64], &mut [f64]))| {
            if !self.at_nearest(quantity, x, out) {
                self.continue_outside(quantity, x, out, index * most)?;
            }
            if self.bounded { self.keep_within_bounds(quantity, x, out) } else { Ok(()) }
        };
        let (x_chunk, out_chunk) = (most * self.n_inputs(), most * width);
        if rows <= most || threads == Some(1) {
            return x.chunks(x_chunk).zip(out.chunks_mut(out_chunk)).enumerate().try_for_each(task);
        }
        let first_error = || {
            x.par_chunks(x_chunk).zip(out.par_chunks_mut(out_chunk)).enumerate().map(task).find_first(Result::is_err)
        };
        threads::install(threads, first_error)?.unwrap_or(Ok(()))
    }

    fn count_rows(&self, x: &[f64]) -> Result<usize> {
        require!(
            x.len().is_multiple_of(self.n_inputs()),
            "x has {} values, which do not make rows of {} inputs",
            x.len(),
            self.n_inputs()
        );
        Ok(x.len() / self.n_inputs())
    }

    /// Evaluates each row at the nearest point within reach, and says whether all were within it.
    pub(super) fn at_nearest(&self, quantity: Quantity, x: &[f64], out: &mut [f64]) -> bool {
        let (inputs, width) = (self.n_inputs(), self.width(quantity));
        let mut all_inside = true;
        if x.len() < FEWEST_FOR_A_BLOCK * inputs {
            for (x, out) in x.chunks_exact(inputs).zip(out.chunks_exact_mut(width)) {
                all_inside &= self.point_at_nearest(quantity, x, out);
            }
            return all_inside;
        }
        let units: Vec<_> = (0..width).map(|index| self.unit(quantity, index)).collect();
        let are_plain = || {
            self.solids.is_empty() && !self.refuses_holes() || x.chunks_exact(inputs).all(|point| self.is_plain(point))
        };
        if self.body.patches() > 0 {
            let mut u = x.to_vec();
            for (index, input) in self.inputs.iter().enumerate() {
                for u in u[index..].iter_mut().step_by(inputs) {
                    (all_inside, *u) = (all_inside & input.holds(*u), input.scaled(*u));
                }
            }
            Strided::evaluate_rows(&self.body, quantity, inputs, &u, out);
            out.iter_mut()
                .zip(units.iter().cycle())
                .for_each(|(value, (scale, offset))| *value = *value * scale + offset);
            return all_inside && are_plain();
        }
        let mut blocks = x.chunks(BLOCK * inputs).zip(out.chunks_mut(BLOCK * width));
        let mut pending: &mut [f64] = &mut [];
        self.body.blocks(quantity, &mut Block::zeros(inputs), &mut Block::zeros(width), &mut |u, results| {
            unload(results, &units, pending);
            let Some((x, out)) = blocks.next() else { return false };
            all_inside &= load(&self.inputs, x, u);
            pending = out;
            true
        });
        all_inside && are_plain()
    }

    #[inline(always)]
    fn point_at_nearest(&self, quantity: Quantity, x: &[f64], out: &mut [f64]) -> bool {
        self.body.point(quantity, self.inputs.iter().zip(x).map(|(input, &x)| input.scaled(x)), out);
        for (index, value) in out.iter_mut().enumerate() {
            let (scale, offset) = self.unit(quantity, index);
            *value = *value * scale + offset;
        }
        self.is_plain(x)
    }

    /// The scale and offset that take one of a row's results to the user's units.
    #[inline]
    pub(super) fn unit(&self, quantity: Quantity, index: usize) -> (f64, f64) {
        let inputs = self.n_inputs();
        let radius = |index: usize| self.inputs[index % inputs].radius;
        match quantity {
            Quantity::Value => (self.outputs[index].scale, self.outputs[index].offset),
            Quantity::Gradient => (self.outputs[index / inputs].scale / radius(index), 0.0),
            Quantity::Hessian => {
                let (a, b) = (radius(index), radius(index / inputs));
                (self.outputs[index / inputs / inputs].scale / a.max(b) / a.min(b), 0.0)
            }
            Quantity::Partition => (1.0, 0.0),
        }
    }
}

/// Turns rows into scaled columns, and says whether all were within reach.
fn load(inputs: &[Input], x: &[f64], u: &mut [Column]) -> bool {
    #[inline(always)]
    fn transpose(x: &[f64], width: usize, u: &mut [Column]) {
        for (input, column) in u[..width].iter_mut().enumerate() {
            for (u, point) in column.iter_mut().zip(x.chunks_exact(width)) {
                *u = point[input];
            }
        }
    }
    vectorised!(_ => {
        // With a width that the compiler knows, it shuffles whole vectors.
        match inputs.len() {
            1 => transpose(x, 1, u),
            2 => transpose(x, 2, u),
            3 => transpose(x, 3, u),
            width => transpose(x, width, u),
        }
        let mut all_inside = true;
        for (input, column) in inputs.iter().zip(u) {
            for u in &mut column[..x.len() / inputs.len()] {
                all_inside &= input.holds(*u);
                *u = input.scaled(*u);
            }
        }
        all_inside
    })
}

/// Turns columns of results into rows in the user's units.
fn unload(results: &[Column], units: &[(f64, f64)], out: &mut [f64]) {
    #[inline(always)]
    fn transpose(results: &[Column], units: &[(f64, f64)], width: usize, out: &mut [f64]) {
        for (index, (column, &(scale, offset))) in results[..width].iter().zip(units).enumerate() {
            for (value, row) in column.iter().zip(out.chunks_exact_mut(width)) {
                row[index] = value * scale + offset;
            }
        }
    }
    vectorised!(_ => match units.len() {
        1 => transpose(results, units, 1, out),
        width => transpose(results, units, width, out),
    });
}
