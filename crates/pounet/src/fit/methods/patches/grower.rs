//! What every step in the growth of patches knows: the rows, the targets, and how to judge errors.

use super::cuts::Cutter;
use super::grown::{Grown, Leaf};
use crate::fit::assess::Errors;
use crate::fit::prepare::{Plan, spread};
use crate::partition::{Cut, Support};
use crate::train::GoOn;

/// Rows for each term in a first look at a box.
pub(super) const FIRST_ROWS: usize = 7;

#[derive(Clone)]
pub(super) struct Grower<'a> {
    pub cutter: Cutter<'a>,
    pub plan: &'a Plan,
    pub distinct_rows: usize,
    /// For each output, the error to reach in every patch.
    pub targets: Vec<f64>,
    /// The squared error that a term must remove, if the parameters are limited.
    pub price: f64,
    /// For each output, its standard deviation.
    pub noise: Vec<f64>,
    /// If not, it may be detail that smaller boxes would resolve.
    pub is_noise_sure: bool,
    /// Whether a Gaussian process beats a polynomial nearly everywhere.
    pub suits_kriging: bool,
    pub go_on: GoOn<'a>,
    /// Hears of each patch that is done.
    pub done: &'a (dyn Fn(&Leaf) + Sync),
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
        let ([lower, upper], [below, above]) = (self.cutter.split(members, cut), support.halves(cut));
        Grown::Split(cut, Box::new(rayon::join(|| make(0, lower, &below), || make(1, upper, &above)).into()))
    }

    /// As [`spread`], with more rows where they repeat their inputs, until about so many are distinct.
    pub fn picks(&self, members: &[u32], wanted: usize) -> (Vec<u32>, Vec<usize>) {
        let each = std::iter::successors(Some(wanted), |count| Some(2 * count))
            .map(|count| spread(members, count, self.plan.seed));
        let is_enough = |picks: &[u32]| {
            picks.len() == members.len() || 10 * self.cutter.source.grouped(picks, |groups| groups.len()) > 9 * wanted
        };
        { each }.find(|(picks, _)| is_enough(picks)).unwrap_or_default()
    }

    /// The least error that is worth reaching in any output.
    pub fn floor(&self) -> f64 {
        self.targets.iter().zip(&self.noise).map(|(target, noise)| target.max(*noise)).fold(f64::MAX, f64::min)
    }

    pub fn log_error(&self, errors: &[Errors]) -> f64 {
        errors
            .iter()
            .zip(&self.targets)
            .map(|(errors, target)| errors.measure(self.plan.goal.norm).max(*target).ln())
            .sum()
    }

    pub fn is_short(&self, errors: &[Errors]) -> bool {
        errors.iter().zip(&self.targets).any(|(errors, target)| errors.measure(self.plan.goal.norm) > *target)
    }

    /// Whether a patch's errors are within what the noise alone would leave.
    pub fn is_noise(&self, leaf: &Leaf) -> bool {
        let (rows, terms) = (leaf.rows as f64, (leaf.net.n_params() / self.targets.len()) as f64);
        let allowance = 1.0 + (3.0 / rows).sqrt() + 0.7 * (terms / rows).max(0.02);
        leaf.errors.iter().zip(&self.noise).zip(&self.targets).all(|((errors, noise), target)| {
            errors.rms() < noise * allowance || errors.measure(self.plan.goal.norm) <= *target
        })
    }
}
