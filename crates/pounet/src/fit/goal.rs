//! What a search aims at, and how it ranks nets on the way.

use super::plan::Plan;
use super::stage::Stage;
use crate::report::Norm;

/// Below this relative error there is only rounding.
pub(super) const ROUNDING: f64 = 2e-15;

pub(crate) struct Goal<'a> {
    plan: &'a Plan,
    /// The share of the tolerance that is aimed at.
    pub aim: f64,
    /// For each output, the error at which the search ends.
    pub errors: Vec<f64>,
    rows: usize,
}

impl<'a> Goal<'a> {
    pub fn new(plan: &'a Plan, aim: f64, rows: usize) -> Self {
        // Scatter among repeated rows takes its part of the tolerance. If it takes all, stop well below it.
        let left = |(tolerance, scatter): (&f64, &f64)| {
            (tolerance.powi(2) - scatter.powi(2)).max((0.03 * scatter).powi(2)).sqrt()
        };
        let errors =
            plan.tolerance.iter().zip(&plan.scatter).map(left).map(|error| (aim * error).max(ROUNDING)).collect();
        Self { plan, aim, errors, rows }
    }

    /// For each output, the goal over the error, with an allowance for the error's own uncertainty.
    pub fn slack(&self, stage: &Stage) -> impl Iterator<Item = f64> {
        let cautious = self.plan.norm == Norm::Rms && self.plan.validate;
        let errors = stage
            .errors
            .iter()
            .map(move |errors| if cautious { errors.rms_bound() } else { self.plan.measure(errors) });
        self.errors.iter().zip(errors).map(|(goal, error)| goal / error.max(1e-100))
    }

    pub fn is_met_by(&self, stage: &Stage) -> bool {
        self.slack(stage).all(|slack| slack >= 1.0)
    }

    /// Lower is better: the mean log of the errors, with little credit for passing the goal, plus
    /// what a net of this size could gain by chance. A fault in a corner counts at once, while it is
    /// still small beside the error, since later nets would inherit it.
    pub fn demerit(&self, stage: &Stage) -> f64 {
        let unknowns = stage.net.unknowns();
        let log_error = |((errors, at_rows), goal): ((&super::errors::Errors, &f64), &f64)| {
            // The worst row, and the guess between a grid's levels, are too erratic to steer by alone.
            let measure = self.plan.measure(errors).max(1e-100);
            let steadier = (at_rows.max(0.1 * errors.rms()).max(1e-100) / measure).powf(0.7);
            (steadier * measure.hypot(0.5 * goal)).ln()
        };
        let mean = stage.errors.iter().zip(&stage.at_rows).zip(&self.errors).map(log_error).sum::<f64>()
            / self.errors.len() as f64;
        let luck = stage.errors.iter().map(|errors| errors.size_penalty(unknowns)).fold(0.0, f64::max);
        if self.plan.validate {
            mean + luck + f64::from(u8::from(stage.resurfaces)) + 0.5 * unknowns as f64 / self.rows as f64
        } else {
            mean
        }
    }

    /// How much better `to` is than `from`, in natural logs of the error.
    pub fn gain(&self, from: &Stage, to: &Stage) -> f64 {
        self.demerit(from) - self.demerit(to)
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
