//! What a search aims at, and how it steers by its own estimates on the way.

use super::stage::Stage;
use crate::fit::assess::{Errors, Goal};
use crate::report::Norm;

pub(super) struct Target {
    norm: Norm,
    validate: bool,
    /// The share of the tolerance that is aimed at.
    pub aim: f64,
    /// For each output, the error at which the search ends.
    pub errors: Vec<f64>,
    rows: usize,
}

impl Target {
    pub fn new(goal: &Goal, aim: f64, rows: usize) -> Self {
        Self { norm: goal.norm, validate: goal.validate, aim, errors: goal.targets(aim), rows }
    }

    /// For each output, the target over the error, with an allowance for the error's own uncertainty.
    pub fn slack(&self, stage: &Stage) -> impl Iterator<Item = f64> {
        let bound = |errors: &Errors| {
            if self.norm == Norm::Rms && self.validate { errors.rms_bound() } else { errors.measure(self.norm) }
        };
        self.errors.iter().zip(&stage.errors).map(move |(target, errors)| target / bound(errors).max(1e-100))
    }

    pub fn is_met_by(&self, stage: &Stage) -> bool {
        self.slack(stage).all(|slack| slack >= 1.0)
    }

    /// What a search lowers: the mean log of the errors, with little credit for passing the target, plus
    /// what a net of this size could gain by chance. A fault in a corner counts at once, while it is
    /// still small beside the error, since later nets would inherit it.
    pub fn objective(&self, stage: &Stage) -> f64 {
        let unknowns = stage.net.unknowns();
        let log_error = |((errors, at_rows), target): ((&Errors, &f64), &f64)| {
            // The worst row, and the guess between a grid's levels, are too erratic to steer by alone.
            let measure = errors.measure(self.norm).max(1e-100);
            let steadier = (at_rows.max(0.1 * errors.rms()).max(1e-100) / measure).powf(0.7);
            (steadier * measure.hypot(0.5 * target)).ln()
        };
        let mean = stage.errors.iter().zip(&stage.at_rows).zip(&self.errors).map(log_error).sum::<f64>()
            / self.errors.len() as f64;
        let luck =
            stage.errors.iter().map(|errors| Errors::luck(errors.effective_rows(), unknowns)).fold(0.0, f64::max);
        if self.validate {
            mean + luck + f64::from(u8::from(stage.resurfaces)) + 0.5 * unknowns as f64 / self.rows as f64
        } else {
            mean
        }
    }

    /// How much better `to` is than `from`, in natural logs of the error.
    pub fn gain(&self, from: &Stage, to: &Stage) -> f64 {
        self.objective(from) - self.objective(to)
    }

    /// The gain for each rise in log size: the order of convergence that a move showed.
    pub fn rate(&self, from: &Stage, to: &Stage) -> f64 {
        // A partition's parameters cost more than coefficients, to train and to evaluate.
        let size = |stage: &Stage| 1.5 * stage.net.unknowns() as f64 - 0.5 * stage.net.n_terms() as f64 + 10.0;
        // Overlapping cells of high degree are ill-conditioned, and slow at a single point.
        let steep = to.net.cells() > 1 && to.net.degree() > from.net.degree().max(11);
        (if steep { 0.6 } else { 1.0 }) * self.gain(from, to) / (size(to) / size(from)).ln().max(0.15)
    }
}
