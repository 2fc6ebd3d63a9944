//! What every step in the growth of patches knows: the rows, the goals, and how to judge errors.

use super::grown::{Grown, Leaf};
use super::members::Scaled;
use crate::fit::errors::Errors;
use crate::partition::{Cut, Support};
use crate::report::Norm;
use crate::train::GoOn;

/// Rows for each term in a first look at a box.
pub(super) const FIRST_ROWS: usize = 7;

#[derive(Clone)]
pub(super) struct Grower<'a> {
    pub table: Scaled<'a>,
    /// For each output, the error to reach in every patch.
    pub goals: &'a [f64],
    pub norm: Norm,
    pub validate: bool,
    /// The squared error that a term must remove, if the parameters are limited.
    pub price: f64,
    /// For each output, its standard deviation.
    pub noise: Vec<f64>,
    /// Whether a Gaussian process beats a polynomial nearly everywhere.
    pub suits_kriging: bool,
    pub seed: u64,
    pub go_on: GoOn<'a>,
    /// Hears of the rows of each patch that is done.
    pub done: &'a (dyn Fn(usize) + Sync),
}

impl Grower<'_> {
    /// Makes the two sides of a cut at once. `make` is told which side it is.
    pub fn in_halves(
        &self,
        members: Vec<u32>,
        support: &Support,
        cut: Cut,
        make: impl Fn(usize, Vec<u32>, &Support) -> Grown + Sync,
    ) -> Grown {
        let ([lower, upper], [below, above]) = (self.table.split(members, cut), support.halves(cut));
        Grown::Split(cut, Box::new(rayon::join(|| make(0, lower, &below), || make(1, upper, &above)).into()))
    }

    /// The least error that is worth reaching in any output.
    pub fn floor(&self) -> f64 {
        self.goals.iter().zip(&self.noise).map(|(goal, noise)| goal.max(*noise)).fold(f64::MAX, f64::min)
    }

    pub fn demerit(&self, errors: &[Errors]) -> f64 {
        errors.iter().zip(self.goals).map(|(errors, goal)| errors.measure(self.norm).max(*goal).ln()).sum()
    }

    pub fn is_short(&self, errors: &[Errors]) -> bool {
        errors.iter().zip(self.goals).any(|(errors, goal)| errors.measure(self.norm) > *goal)
    }

    /// Whether a patch's errors are within so many times what the noise alone would leave.
    pub fn is_noise(&self, leaf: &Leaf, leeway: f64) -> bool {
        let (rows, terms) = (leaf.rows as f64, (leaf.net.n_params() / self.goals.len()) as f64);
        let allowance = leeway + (3.0 / rows).sqrt() + 0.7 * (terms / rows).max(0.02);
        leaf.errors
            .iter()
            .zip(&self.noise)
            .zip(self.goals)
            .all(|((errors, noise), goal)| errors.rms() < noise * allowance || errors.measure(self.norm) <= *goal)
    }
}
