//! The RBF partition, held as a softmax of quadratic logits.
//!
//! A softmax ignores a quadratic that is common to all cells, so any logits stand for Gaussians with
//! positive metrics, and training needs no constraint.

use std::ops::Range;

use serde::Deserialize;

use super::Partition;
use crate::choice::choice;
use crate::kernels::series::scratch_len;
use crate::kernels::{AcrossRows, BLOCK, Block, Column, Lanes, vectorised};
use crate::polynomial::{Bank, Frame, Polynomial, Terms, terms};

/// The logit of a lane that holds no cell.
const NO_CELL: f64 = -1e300;

choice! {
    /// How each cell of an RBF partition measures distance.
    #[derive(Deserialize)]
    Metric, "metric" {
        /// One width: round cells, in inputs scaled to their ranges.
        Scalar = "scalar",
        /// One width for each input.
        Axis = "axis",
        /// A symmetric matrix, so that cells can follow oblique and curved features.
        Full = "full",
    }
}

impl Metric {
    /// Parameters of one cell, when so many inputs vary.
    pub(crate) fn params_per_cell(self, inputs: usize) -> usize {
        match self {
            Self::Scalar => inputs + 2,
            Self::Axis => 2 * inputs + 1,
            Self::Full => (inputs + 1) * (inputs + 2) / 2,
        }
    }

    /// The terms of a logit in the inputs that vary.
    pub(crate) fn terms(self, varies: &[bool]) -> Terms {
        let caps: Vec<u8> = varies.iter().map(|&varies| 2 * u8::from(varies)).collect();
        if self == Self::Full {
            return Terms::total_degree(2, &caps);
        }
        Terms::covering((0..caps.len()).map(|input| terms::with_exponent(&vec![0; caps.len()], input, caps[input])))
    }
}

/// Weights in proportion to the exponential of one logit for each cell.
#[derive(Clone, Debug)]
pub(crate) struct Rbf {
    metric: Metric,
    logits: Vec<Polynomial>,
    bank: Bank,
}

impl Rbf {
    /// One cell that covers everything.
    pub fn single(metric: Metric, varies: &[bool]) -> Self {
        Self::new(metric, vec![Polynomial::zero(Frame::unit(varies.len()), metric.terms(varies), 1)])
    }

    /// The logits must all have the same terms.
    pub fn new(metric: Metric, logits: Vec<Polynomial>) -> Self {
        let bank = Bank::new(logits.clone(), NO_CELL);
        Self { metric, logits, bank }
    }

    pub fn metric(&self) -> Metric {
        self.metric
    }

    pub fn logits(&self) -> &[Polynomial] {
        &self.logits
    }

    #[inline]
    pub fn bank(&self) -> &Bank {
        &self.bank
    }

    pub fn params_per_cell(&self) -> usize {
        self.logits[0].terms.len() + usize::from(self.metric == Metric::Scalar)
            - self.tied_squares(&self.logits[0]).len()
    }

    /// Under a scalar metric, the squares that move as one parameter, each with its share of it.
    fn tied_squares(&self, logit: &Polynomial) -> Vec<(usize, f64)> {
        if self.metric != Metric::Scalar {
            return Vec::new();
        }
        let radius = &logit.frame.radius;
        let squares = logit.terms.list().iter().enumerate();
        let squares: Vec<_> = squares
            .filter_map(|(index, term)| Some((index, radius[term.iter().position(|&e| e == 2)?].powi(2))))
            .collect();
        let largest = squares.iter().map(|&(_, share)| share).fold(0.0, f64::max);
        squares.into_iter().map(|(index, share)| (index, share / largest)).collect()
    }

    /// For each term of a logit, the cell's parameter that moves it, and by how much.
    fn movers(&self, logit: &Polynomial) -> Vec<(usize, f64)> {
        let (tied, last) = (self.tied_squares(logit), self.params_per_cell() - 1);
        let mut free = 0..;
        (0..logit.terms.len())
            .map(|index| match tied.iter().find(|&&(square, _)| square == index) {
                Some(&(_, share)) => (last, share),
                None => (free.next().unwrap_or_default(), 1.0),
            })
            .collect()
    }

    /// Writes each cell's logit at the rows `u`.
    pub fn logits_at(&self, u: &[Column], logits: &mut [Column]) {
        vectorised!(simd => self.weights_in::<AcrossRows<_>>(simd, u, logits, false));
    }

    #[inline(always)]
    fn weights_in<L: Lanes>(&self, simd: L::Simd, u: &[Column], weights: &mut [Column], gated: bool) {
        let mut scratch = vec![L::splat(simd, 0.0); u.len() + self.cells() + scratch_len(u.len())];
        let (lanes, rest) = scratch.split_at_mut(u.len());
        let (numerators, rest) = rest.split_at_mut(self.cells());
        for start in (0..BLOCK).step_by(L::LEN) {
            for (lanes, column) in lanes.iter_mut().zip(u) {
                *lanes = L::load(simd, &column[start..]);
            }
            let mut normaliser = L::splat(simd, 1.0);
            if gated {
                normaliser = normaliser / softmax_numerators(simd, &self.bank, lanes, numerators, rest);
            } else {
                for (logit, program) in numerators.iter_mut().zip(self.bank.programs::<L>()) {
                    program.at(simd, lanes, rest, logit);
                }
            }
            for (column, &numerator) in weights.iter_mut().zip(&*numerators) {
                (numerator * normaliser).store(&mut column[start..]);
            }
        }
    }
}

/// Writes the exponentials of the logits, less the largest so that their sum is at least one, and
/// returns that sum.
#[inline(always)]
pub(crate) fn softmax_numerators<L: Lanes>(
    simd: L::Simd,
    logits: &Bank,
    u: &[L],
    numerators: &mut [L],
    scratch: &mut [L],
) -> L {
    if logits.cells() == 1 && !L::ACROSS_CELLS {
        numerators[0] = L::splat(simd, 1.0);
        return numerators[0];
    }
    let mut largest = L::splat(simd, NO_CELL);
    for (logit, program) in numerators.iter_mut().zip(logits.programs::<L>()) {
        program.at(simd, u, scratch, logit);
        largest = largest.max(*logit);
    }
    let largest = largest.max_of_cells();
    let mut total = L::splat(simd, 0.0);
    for numerator in numerators {
        *numerator = (*numerator - largest).exp();
        total = numerator.add_cells_to(total);
    }
    total
}

impl Partition for Rbf {
    fn sharpens(&self) -> bool {
        true
    }

    fn cells(&self) -> usize {
        self.logits.len()
    }

    fn n_params(&self) -> usize {
        if self.cells() == 1 { 0 } else { self.cells() * self.params_per_cell() }
    }

    fn weights(&self, u: &[Column], weights: &mut [Column]) {
        vectorised!(simd => self.weights_in::<AcrossRows<_>>(simd, u, weights, true));
    }

    fn jacobian(
        &self,
        u: &[Column],
        _: &[Column],
        pulls: &[Column],
        active: &[bool],
        columns: &mut [Column],
    ) -> Vec<Range<usize>> {
        let width = self.params_per_cell();
        let mut local = Block::zeros(u.len());
        let mut untied = Block::zeros(if self.metric == Metric::Scalar { self.logits[0].terms.len() } else { 0 });
        let mut written = Vec::new();
        for (cell, columns) in columns.chunks_exact_mut(width).enumerate().filter(|&(cell, _)| active[cell]) {
            let logit = &self.logits[cell];
            logit.frame.localise(u, &mut local);
            let by_term = if untied.is_empty() { &mut *columns } else { &mut untied };
            by_term[0] = pulls[cell];
            logit.terms.fill(&local, by_term);
            if !untied.is_empty() {
                columns.fill([0.0; BLOCK]);
                for (column, (parameter, share)) in untied.iter().zip(self.movers(logit)) {
                    columns[parameter].iter_mut().zip(column).for_each(|(sum, value)| *sum += share * value);
                }
            }
            written.push(cell * width..(cell + 1) * width);
        }
        written
    }

    fn stepped(&self, step: &[f64]) -> Self {
        let mut logits = self.logits.clone();
        for (logit, step) in logits.iter_mut().zip(step.chunks_exact(self.params_per_cell())) {
            let movers = self.movers(logit);
            for (coefficient, (parameter, share)) in logit.coefficients[0].iter_mut().zip(movers) {
                *coefficient += share * step[parameter];
            }
        }
        Self::new(self.metric, logits)
    }
}
