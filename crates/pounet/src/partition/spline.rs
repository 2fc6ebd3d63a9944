//! The spline partition of Actor, Huang and Trask (2022): `φ_a = Σ_γ W_γa B_γ`, for tensor-product
//! B-splines `B_γ` with free knots and a matrix `W` whose rows are non-negative and sum to one.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Partition;
use super::bsplines::{KnotVector, Values};
use crate::kernels::tensor::places;
use crate::kernels::{BLOCK, Column};
use crate::limits::{MAX_SPLINE_DEGREE, MAX_SPLINE_INPUTS};

/// The share of a B-spline that starts in the cell around it.
const OWN_SHARE: f64 = 0.95;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spline {
    pub degree: usize,
    /// For each input.
    pub knots: Vec<KnotVector>,
    /// Whether training moves the knots.
    pub free_knots: bool,
    /// `W`, with a row for each B-spline, the last input fastest. Without it, each B-spline is a cell.
    pub mixing: Option<Vec<Vec<f64>>>,
}

enum Moved {
    /// The log of an entry of `W`, counted row after row.
    Share(usize),
    /// An input, and an inner knot along it.
    Knot(usize, usize),
}

/// For each input, the first B-spline that is not zero at a point, and the values from there on.
type Factors = [(usize, Values); MAX_SPLINE_INPUTS];

impl Spline {
    /// A partition whose cells, if they are counted, each start with an equal block of the B-splines. Also
    /// returns, for each cell, where its own stand along each input.
    pub fn evenly_merged(
        degree: usize,
        knots: Vec<KnotVector>,
        free_knots: bool,
        cells: Option<usize>,
    ) -> (Self, Vec<Vec<Vec<usize>>>) {
        let (splines, mut members): (Vec<Vec<usize>>, _) =
            (places(knots.iter().map(|knots| knots.splines(degree)).collect()).collect(), Vec::new());
        share_out(&mut (0..splines.len()).collect::<Vec<_>>(), &splines, cells.unwrap_or(splines.len()), &mut members);
        members.sort();
        let mixing = cells.map(|cells| {
            let mut rows = vec![vec![(1.0 - OWN_SHARE) / cells as f64; cells]; splines.len()];
            members
                .iter()
                .enumerate()
                .for_each(|(cell, own)| own.iter().for_each(|&spline| rows[spline][cell] += OWN_SHARE));
            rows
        });
        let own_places =
            members.iter().map(|own| own.iter().map(|&spline| splines[spline].clone()).collect()).collect();
        (Self { degree, knots, free_knots, mixing }, own_places)
    }

    pub fn splines(&self) -> usize {
        self.knots.iter().fold(1, |count, knots| count.saturating_mul(knots.splines(self.degree)))
    }

    /// Names the first way in which a partition from a file is not one.
    pub fn check(&self, inputs: usize) -> Result<(), String> {
        if self.knots.len() != inputs || inputs > MAX_SPLINE_INPUTS || self.degree > MAX_SPLINE_DEGREE {
            return Err(format!(
                "it has knots for {} of {inputs} inputs, and spline degree {}",
                self.knots.len(),
                self.degree
            ));
        }
        let ordered = |KnotVector(knots): &KnotVector| {
            knots.len() > 1
                && knots.is_sorted()
                && knots[0] < knots[1]
                && knots[knots.len() - 2] < knots[knots.len() - 1]
        };
        if !self.knots.iter().all(ordered) {
            return Err("its knots are out of order".into());
        }
        let convex = |row: &Vec<f64>, cells: usize| {
            row.len() == cells && row.iter().all(|&w| w >= 0.0) && (row.iter().sum::<f64>() - 1.0).abs() < 1e-9
        };
        if self
            .mixing
            .as_ref()
            .is_some_and(|rows| rows.len() != self.splines() || !rows.iter().all(|row| convex(row, rows[0].len())))
        {
            return Err("its mixing matrix does not have one convex row for each B-spline".into());
        }
        Ok(())
    }

    fn knot_params(&self) -> usize {
        if self.free_knots { self.knots.iter().map(KnotVector::intervals).sum() } else { 0 }
    }

    /// Calls `visit` with each parameter that moves an inner knot, and the rate at which it does.
    pub fn stretch(&self, input: usize, knot: usize, mut visit: impl FnMut(usize, f64)) {
        let first: usize = self.knots[..input].iter().map(KnotVector::intervals).sum();
        (0..self.knots[input].intervals())
            .for_each(|interval| visit(first + interval, self.knots[input].knot_slope(knot, interval)));
    }

    /// Adds the sums over the first rows of what [`Partition::jacobian`] writes.
    pub fn add_gradient(&self, u: &[Column], weights: &[Column], pulls: &[Column], rows: usize, gradient: &mut [f64]) {
        let mut on_knots: Vec<Vec<f64>> = self.knots.iter().map(|knots| vec![0.0; knots.intervals()]).collect();
        let on_shares = &mut gradient[self.knot_params()..];
        self.each_derivative(u, weights, (pulls, &vec![true; self.cells()]), rows, |_, moved, slope| match moved {
            Moved::Share(index) => on_shares[index] += slope,
            Moved::Knot(input, knot) => on_knots[input][knot] += slope,
        });
        for (input, slopes) in on_knots.iter().enumerate() {
            for (knot, slope) in slopes.iter().enumerate().filter(|&(_, &slope)| slope != 0.0) {
                self.stretch(input, knot, |parameter, rate| gradient[parameter] += slope * rate);
            }
        }
    }

    /// Calls `visit` with each row, each thing that moves `Σ_a pulls[a] · ln φ_a` there, and the derivative.
    fn each_derivative(
        &self,
        u: &[Column],
        weights: &[Column],
        (pulls, active): (&[Column], &[bool]),
        rows: usize,
        mut visit: impl FnMut(usize, Moved, f64),
    ) {
        let mut excesses = vec![0.0; self.mixing.as_ref().map_or(0, |_| self.cells())];
        for row in 0..rows {
            let factors = self.factors(u, row);
            // `p_a − y` for a cell, and its mean over the cells that share a B-spline.
            let excess = |cell: usize| {
                if active[cell] && weights[cell][row] != 0.0 { pulls[cell][row] / weights[cell][row] } else { 0.0 }
            };
            excesses.iter_mut().enumerate().for_each(|(cell, slot)| *slot = excess(cell));
            let mean_excess = |spline: usize| {
                self.mixing.as_ref().map_or_else(
                    || excess(spline),
                    |mixing| mixing[spline].iter().zip(&excesses).map(|(share, excess)| share * excess).sum(),
                )
            };
            if let Some(mixing) = &self.mixing {
                self.each_product(&factors, (0, 1.0), &mut |spline, value| {
                    let mean = mean_excess(spline);
                    for (cell, (share, excess)) in mixing[spline].iter().zip(&excesses).enumerate() {
                        visit(row, Moved::Share(spline * excesses.len() + cell), value * share * (excess - mean));
                    }
                });
            }
            for (input, knots) in self.knots.iter().enumerate().filter(|_| self.free_knots) {
                let interval = factors[input].0;
                for knot in (interval + 1).saturating_sub(self.degree).max(1)
                    ..(interval + self.degree + 1).min(knots.intervals())
                {
                    let (mut moved, mut slope) = (factors, 0.0);
                    moved[input].1 = knots.splines_at(self.degree, interval, u[input][row], Some(knot)).1;
                    self.each_product(&moved, (0, 1.0), &mut |spline, value| slope += value * mean_excess(spline));
                    visit(row, Moved::Knot(input, knot), slope);
                }
            }
        }
    }

    fn factors(&self, u: &[Column], row: usize) -> Factors {
        let mut factors = Factors::default();
        for ((factor, knots), u) in factors.iter_mut().zip(&self.knots).zip(u) {
            let interval = knots.interval(u[row]);
            *factor = (interval, knots.splines_at(self.degree, interval, u[row], None).0);
        }
        factors
    }

    /// Calls `visit` with the number and value of each product of the factors.
    fn each_product(
        &self,
        factors: &[(usize, Values)],
        (index, value): (usize, f64),
        visit: &mut impl FnMut(usize, f64),
    ) {
        let Some(knots) = self.knots.get(MAX_SPLINE_INPUTS - factors.len()) else { return visit(index, value) };
        let (first, values) = factors[0];
        for (offset, factor) in values[..=self.degree].iter().enumerate() {
            self.each_product(
                &factors[1..],
                (index * knots.splines(self.degree) + first + offset, value * factor),
                visit,
            );
        }
    }
}

impl Partition for Spline {
    fn sharpens(&self) -> bool {
        false
    }

    fn cells(&self) -> usize {
        self.mixing.as_ref().map_or(self.splines(), |rows| rows[0].len())
    }

    fn n_params(&self) -> usize {
        self.knot_params() + self.mixing.as_ref().map_or(0, |rows| rows.len() * rows[0].len())
    }

    fn weights(&self, u: &[Column], weights: &mut [Column]) {
        weights.fill([0.0; BLOCK]);
        for row in 0..BLOCK {
            self.each_product(&self.factors(u, row), (0, 1.0), &mut |spline, value| match &self.mixing {
                Some(mixing) => {
                    weights.iter_mut().zip(&mixing[spline]).for_each(|(column, share)| column[row] += share * value)
                }
                None => weights[spline][row] = value,
            });
        }
    }

    fn jacobian(
        &self,
        u: &[Column],
        weights: &[Column],
        pulls: &[Column],
        active: &[bool],
        columns: &mut [Column],
    ) -> Vec<Range<usize>> {
        columns.fill([0.0; BLOCK]);
        let mut touched = vec![false; self.splines()];
        self.each_derivative(u, weights, (pulls, active), BLOCK, |row, moved, slope| match moved {
            Moved::Share(index) => {
                (touched[index / self.cells()], columns[self.knot_params() + index][row]) = (true, slope)
            }
            Moved::Knot(input, knot) => {
                self.stretch(input, knot, |parameter, rate| columns[parameter][row] += slope * rate)
            }
        });
        let of_spline = |spline: usize| {
            self.knot_params() + spline * self.cells()..self.knot_params() + (spline + 1) * self.cells()
        };
        let mixed = (0..touched.len()).filter(|&spline| touched[spline]).map(of_spline);
        std::iter::once(0..self.knot_params()).chain(mixed).filter(|columns| !columns.is_empty()).collect()
    }

    fn stepped(&self, mut step: &[f64]) -> Self {
        let mut stepped = self.clone();
        for knots in stepped.knots.iter_mut().filter(|_| self.free_knots) {
            *knots = knots.stepped(step.split_off(..knots.intervals()).unwrap_or_default());
        }
        for (row, step) in stepped.mixing.iter_mut().flatten().zip(step.chunks(self.cells())) {
            row.iter_mut()
                .zip(step)
                .for_each(|(share, step)| *share = (*share * step.clamp(-30.0, 30.0).exp()).max(1e-30));
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|share| *share /= total);
        }
        stepped
    }
}

/// Shares B-splines among so many cells, by halving along the input where they spread most.
fn share_out(chosen: &mut [usize], places: &[Vec<usize>], cells: usize, members: &mut Vec<Vec<usize>>) {
    if cells == 1 {
        return members.push(chosen.to_vec());
    }
    let along = |input: usize| chosen.iter().map(move |&spline| places[spline][input]);
    let widest = (0..places[0].len())
        .max_by_key(|&input| along(input).max().unwrap_or(0) - along(input).min().unwrap_or(0))
        .unwrap_or(0);
    chosen.sort_by_key(|&spline| places[spline][widest]);
    let (left, right) = chosen.split_at_mut(chosen.len() * (cells / 2) / cells);
    share_out(left, places, cells / 2, members);
    share_out(right, places, cells - cells / 2, members);
}
