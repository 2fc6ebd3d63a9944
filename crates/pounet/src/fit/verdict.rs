//! What may be claimed of a net, and how that becomes a model with a report.

use std::time::Instant;

use super::errors::{Errors, errors_on};
use super::options::FitOptions;
use super::plan::Plan;
use super::table::Origin;
use crate::error::{Result, require};
use crate::model::{Model, Output};
use crate::net::{Blockwise, Body};
use crate::report::{History, Norm, OutputReport, Report, StopReason, Validation};
use crate::train::{Progress, Rows, Watch};

/// The share of the tolerance that leaves no reason to go on.
const SAFE: f64 = 0.8;

/// How a net stands to the tolerance.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Standing {
    Short,
    Converged,
    /// Converged with room to spare.
    Safe,
}

#[derive(Clone)]
pub(crate) struct Verdict {
    /// For each output, the RMS and the largest error.
    pub errors: Vec<(f64, f64)>,
    pub standing: Standing,
    /// The most of its tolerance that any output may be using.
    pub share: f64,
    demerit: f64,
}

impl Verdict {
    /// The worse of a net's own estimate and the errors of some nets on the rows that judge them.
    pub fn new<'a, B: Blockwise + 'a>(
        plan: &Plan,
        judged: impl Iterator<Item = (&'a Rows, &'a B)>,
        own: &[Errors],
        unknowns: usize,
    ) -> Self {
        let mut pooled = vec![Errors::default(); own.len()];
        for (rows, net) in judged {
            pooled.iter_mut().zip(errors_on(rows, net)).for_each(|(pooled, errors)| *pooled = pooled.pooled(errors));
        }
        let (mut errors, mut share, mut demerit) = (Vec::new(), 0.0f64, 0.0);
        for (output, (judged, own)) in pooled.iter().zip(own).enumerate() {
            let (scatter, tolerance) = (plan.scatter[output], plan.tolerance[output]);
            let (rms, max) = (judged.rms_within(own).max(own.rms().hypot(scatter)), judged.max.max(own.max));
            let bound = match plan.norm {
                // In one input, a row or two that hold most of the error stand beside a cusp, which is worse.
                Norm::Rms if plan.validate && plan.caps.len() == 1 && own.effective_rows() < 6.0 => {
                    rms.max(judged.pooled(*own).rms_bound()).max(2.5 * own.rms())
                }
                Norm::Rms if plan.validate => rms.max(judged.pooled(*own).rms_bound()),
                Norm::Rms => rms,
                Norm::Max => max,
            };
            errors.push((rms, max));
            share = share.max(bound / (plan.claimable() * tolerance));
            let log = |errors: &Errors| plan.measure(errors).hypot(0.5 * tolerance).ln();
            demerit += 0.75 * log(judged) + 0.25 * log(own) + own.size_penalty(unknowns);
        }
        let standing = match share {
            ..=SAFE => Standing::Safe,
            ..=1.0 if !plan.validate => Standing::Safe,
            ..=1.0 => Standing::Converged,
            _ => Standing::Short,
        };
        Self { errors, standing, share, demerit }
    }

    /// From errors at rows that a net has not seen.
    pub fn of_own(plan: &Plan, own: &[Errors], unknowns: usize) -> Self {
        Self::new(plan, std::iter::empty::<(&Rows, &Body)>(), own, unknowns)
    }

    /// What is sure of a mean that gives this net `share`, and another the rest.
    pub fn mixed(mut self, other: &Self, share: f64) -> Self {
        for (own, other) in self.errors.iter_mut().zip(&other.errors) {
            *own = (share * own.0 + (1.0 - share) * other.0, own.1.max(other.1));
        }
        Self { standing: Standing::Short, ..self }
    }

    /// Whether this stands better, or has a log error that is lower by more than `margin`.
    pub fn beats(&self, other: &Self, margin: f64) -> bool {
        (self.standing, -self.demerit - margin) > (other.standing, -other.demerit)
    }
}

/// Tells the watch of the best net so far, in the user's terms.
pub(crate) struct Listener<'a> {
    pub watch: &'a Watch<'a>,
    norm: Norm,
    /// For each output, its tolerance and what turns the net's units into the user's.
    scales: Vec<(f64, f64)>,
}

impl<'a> Listener<'a> {
    pub fn new(watch: &'a Watch<'a>, plan: &Plan, outputs: &[Output], options: &FitOptions) -> Self {
        let unit = |output: &Output| if options.relative_tol().is_some() { 1.0 } else { output.scale };
        Self { watch, norm: plan.norm, scales: plan.tolerance.iter().copied().zip(outputs.iter().map(unit)).collect() }
    }

    pub fn publish(&self, verdict: &Verdict, n_params: usize, cells: usize) {
        self.publish_errors(
            verdict.errors.iter().map(|&(rms, max)| if self.norm == Norm::Max { max } else { rms }),
            n_params,
            cells,
        );
    }

    /// `errors` holds each output's, in the tolerance's norm.
    pub fn publish_errors(&self, errors: impl Iterator<Item = f64>, n_params: usize, cells: usize) {
        let each = errors.zip(&self.scales).map(|(error, &(tolerance, unit))| (error, tolerance, unit));
        let (error, tolerance, unit) = each.max_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1))).unwrap_or_default();
        self.watch.publish(Progress {
            error: unit * error,
            tolerance: unit * tolerance,
            n_params,
            cells,
            start: unit,
            left: None,
        });
    }
}

/// The end of a fit.
pub(crate) struct Fitted {
    pub body: Body,
    pub verdict: Verdict,
    /// Why it could do no better, in case it did not converge.
    pub reason: StopReason,
    pub validation: Validation,
    pub history: Option<History>,
}

impl Fitted {
    pub fn into_model(self, origin: Origin, options: &FitOptions, started: Instant) -> Result<Model> {
        let Self { body, verdict, reason, validation, history } = self;
        let report =
            |(output, &(rms, max)): (&Output, &(f64, f64))| output.report(rms, max, options.relative_tol().is_some());
        let outputs: Vec<_> = origin.outputs.iter().zip(&verdict.errors).map(report).collect();
        let finite = outputs.iter().all(|output| output.abs_max_error.is_finite() && output.abs_error.is_finite());
        require!(finite && body.is_finite(), "no finite model fits these rows; rescale the outputs or the weights");
        let ((error, max_error), (n_params, cells, degree)) = (OutputReport::worst(&outputs), body.size());
        let converged = verdict.standing > Standing::Short;
        let report = Report {
            converged,
            stop_reason: if converged && reason != StopReason::Diverged { StopReason::Tolerance } else { reason },
            error,
            max_error,
            tol: options.relative_tol(),
            atol: options.absolute_tols(outputs.len()),
            outputs,
            norm: options.norm,
            validation,
            rows: origin.rows,
            dropped_rows: origin.dropped_rows,
            calls: origin.calls,
            n_params,
            cells,
            degree,
            breaks: Vec::new(),
            log_inputs: Vec::new(),
            outliers: Vec::new(),
            history,
            solution: None,
            seconds: started.elapsed().as_secs_f64(),
        };
        Ok(Model::new(origin.inputs, origin.outputs, origin.output_axis, options.outside, body, report))
    }
}
