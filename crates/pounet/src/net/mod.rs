//! A partition with one polynomial for each cell, in scaled inputs and outputs.

mod body;
mod evaluator;
mod experts;
mod gated;
mod jet;
mod kernel_sum;
mod mean;
mod patched;
mod region;
mod spline;
mod stack;
mod strided;
mod tamed;
#[cfg(test)]
pub(crate) mod tests;
mod warped;

use std::ops::Range;

use crate::kernels::{BLOCK, Block, Column};
use crate::partition::Partition;
use crate::polynomial::Polynomial;

pub(crate) use body::Body;
pub use evaluator::Quantity;
pub(crate) use evaluator::{Blockwise, Evaluator};
pub(crate) use experts::Experts;
pub(crate) use gated::{GatedEvaluator, Logits};
pub(crate) use kernel_sum::{Centers, Kernel, KernelSum, KernelTerms, Radial};
pub(crate) use mean::Mean;
pub(crate) use patched::{PatchNet, Patched};
pub(crate) use region::{Convex, Form, Limit, Region, distance_from, is_within};
pub(crate) use spline::{SplineEvaluator, SplineForm};
pub(crate) use stack::Stack;
pub(crate) use strided::Strided;
pub(crate) use tamed::{Band, Handover, Tamed};
pub(crate) use warped::{Exponential, Feature, Map, Warped};

/// `y(u) = Σ_a φ_a(u) · p_a(u)`.
#[derive(Clone, Debug)]
pub(crate) struct Net<P> {
    pub partition: P,
    pub polynomials: Vec<Polynomial>,
}

impl<P: Partition> Net<P> {
    pub fn cells(&self) -> usize {
        self.polynomials.len()
    }

    pub fn inputs(&self) -> usize {
        self.polynomials[0].terms.inputs()
    }

    pub fn outputs(&self) -> usize {
        self.polynomials[0].coefficients.len()
    }

    /// Basis functions of all cells together.
    pub fn n_terms(&self) -> usize {
        self.polynomials.iter().map(|polynomial| polynomial.terms.len()).sum()
    }

    /// The highest total degree of any cell.
    pub fn degree(&self) -> usize {
        self.polynomials.iter().map(|polynomial| polynomial.terms.degree()).max().unwrap_or_default()
    }

    /// The parameters that bear on one output.
    pub fn unknowns(&self) -> usize {
        self.n_terms() + self.partition.n_params()
    }

    /// Every trained number.
    pub fn n_params(&self) -> usize {
        self.n_terms() * self.outputs() + self.partition.n_params()
    }

    /// Every trained number, the cells, and the highest degree.
    pub fn size(&self) -> (usize, usize, usize) {
        (self.n_params(), self.cells(), self.degree())
    }

    pub fn is_finite(&self) -> bool {
        self.polynomials.iter().flat_map(|polynomial| polynomial.coefficients.iter().flatten()).all(|c| c.is_finite())
    }

    /// Each output at a block of rows, straight from the definition.
    pub fn values(&self, u: &[Column]) -> Vec<Column> {
        let (mut weights, mut local) = (Block::zeros(self.cells()), Block::zeros(u.len()));
        self.partition.weights(u, &mut weights);
        let mut values = vec![[0.0; BLOCK]; self.outputs()];
        for (polynomial, weight) in
            self.polynomials.iter().zip(weights.iter()).filter(|(_, weight)| weight.iter().any(|&weight| weight != 0.0))
        {
            let mut basis = vec![*weight; polynomial.terms.len()];
            polynomial.frame.localise(u, &mut local);
            polynomial.terms.fill(&local, &mut basis);
            for (values, coefficients) in values.iter_mut().zip(&polynomial.coefficients) {
                for (column, coefficient) in basis.iter().zip(coefficients) {
                    values.iter_mut().zip(column).for_each(|(value, term)| *value += coefficient * term);
                }
            }
        }
        values
    }

    /// The net of some of its outputs.
    pub fn select(&self, outputs: &[usize]) -> Self {
        let polynomials = self.polynomials.iter().map(|polynomial| polynomial.select(outputs)).collect();
        Self { partition: self.partition.clone(), polynomials }
    }

    /// Where each cell's terms stand among all terms.
    pub fn spans(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let span = |polynomial: &Polynomial| {
            end += polynomial.terms.len();
            end - polynomial.terms.len()..end
        };
        self.polynomials.iter().map(span).collect()
    }

    /// One output's coefficients, cell after cell.
    pub fn coefficients(&self, output: usize) -> Vec<f64> {
        self.polynomials.iter().flat_map(|polynomial| &polynomial.coefficients[output]).copied().collect()
    }

    pub fn set_coefficients(&mut self, output: usize, values: impl IntoIterator<Item = f64>) {
        let slots = self.polynomials.iter_mut().flat_map(|polynomial| &mut polynomial.coefficients[output]);
        slots.zip(values).for_each(|(slot, value)| *slot = value);
    }
}
