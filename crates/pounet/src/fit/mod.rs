//! Fits a table to a tolerance.

mod bump;
mod corners;
mod enrich;
mod errors;
mod estimate;
mod finish;
mod goal;
mod levels;
mod moves;
mod options;
mod plan;
mod sample;
mod search;
mod split;
mod stage;
mod survey;
mod table;
mod trainer;
mod validation;

use std::time::Instant;

use crate::data::Data;
use crate::error::{Error, Result, require};
use crate::model::Model;
use crate::report::{Norm, OutputReport, Report, StopReason};
use crate::threads;
use crate::train::{Callback, Control, Progress, Watch, Watched};
use plan::Plan;
use table::Table;
use validation::{Candidate, Contest, Standing};

pub use options::FitOptions;

/// Fits a model to a table, growing it until it meets the tolerance or can do no better.
///
/// Missing the tolerance is not an error: see [`Report::converged`].
pub fn fit(data: &Data<'_>, options: &FitOptions) -> Result<Model> {
    run(data, options, None)
}

/// As [`fit`], with a callback that hears of progress every few hundredths of a second, on one of
/// the fit's threads, and may stop it.
pub fn fit_with_progress(
    data: &Data<'_>,
    options: &FitOptions,
    mut callback: impl FnMut(&Progress) -> Control + Send,
) -> Result<Model> {
    run(data, options, Some(&mut callback))
}

fn run(data: &Data<'_>, options: &FitOptions, callback: Option<Callback<'_>>) -> Result<Model> {
    let started = Instant::now();
    options.check(data)?;
    let watch = Watch::new(options.time_limit.and_then(|limit| started.checked_add(limit)), callback);
    threads::install(options.threads, || {
        let table = Table::new(data, options)?;
        let plan = Plan::new(&table, options)?;
        // The first net is a constant unless the degree is fixed, and then only the callback may stop it.
        let until_stopped = || {
            watch.check().or_else(|reason| {
                if reason == StopReason::Stopped && plan.degree.is_some() { Err(reason) } else { Ok(()) }
            })
        };
        watch.publish(Progress { error: 1.0, tolerance: plan.tolerance[0], n_params: 0, cells: 1, start: 1.0 });
        let mut contest = Contest::new(&plan, &table, &until_stopped)
            .map_err(|_| Error::Invalid("the fit was stopped before it had a model".into()))?;
        let (Ok(reason) | Err(reason)) = grow(&mut contest, &table, &plan, options, &watch);

        let Candidate { net, errors, standing, .. } = contest.best.clone();
        let converged = standing > Standing::Short;
        let finite = net
            .polynomials
            .iter()
            .flat_map(|polynomial| polynomial.coefficients.iter().flatten())
            .all(|c| c.is_finite());
        let outputs = output_reports(&table, &errors, options);
        require!(
            finite && outputs.iter().all(|output| output.abs_max_error.is_finite()),
            "no finite model fits these rows; rescale the outputs or the weights"
        );
        let (error, max_error) = OutputReport::worst(&outputs);
        let report = Report {
            converged,
            stop_reason: if converged { StopReason::Tolerance } else { reason },
            error,
            max_error,
            outputs,
            tol: options.relative_tol(),
            atol: options.absolute_tols(data.outputs()),
            norm: options.norm,
            validation: contest.validation,
            rows: table.n_rows(),
            dropped_rows: table.dropped_rows,
            n_params: net.n_params(),
            cells: net.cells(),
            degree: net.degree(),
            seconds: started.elapsed().as_secs_f64(),
        };
        Ok(Model::new(table.inputs, table.outputs, data.output_axis, options.outside, net, report))
    })?
}

fn grow(
    contest: &mut Contest<'_>,
    table: &Table<'_>,
    plan: &Plan,
    options: &FitOptions,
    watch: &Watch<'_>,
) -> Watched<StopReason> {
    let go_on = || watch.check();
    loop {
        watch.publish(progress(&contest.best, table, plan, options));
        if let Some(reason) = contest.round(&go_on)? {
            if plan.validate {
                finish::use_every_row(&mut contest.best, &table.merged(|_| true), &go_on)?;
            }
            return Ok(reason);
        }
    }
}

fn output_reports(table: &Table<'_>, errors: &[(f64, f64)], options: &FitOptions) -> Vec<OutputReport> {
    table
        .outputs
        .iter()
        .zip(errors)
        .map(|(output, &(rms, max))| output.report(rms, max, options.relative_tol().is_some()))
        .collect()
}

fn progress(best: &Candidate, table: &Table<'_>, plan: &Plan, options: &FitOptions) -> Progress {
    let each = best.errors.iter().zip(&plan.tolerance).zip(&table.outputs).map(|((&(rms, max), tolerance), output)| {
        let unit = if options.relative_tol().is_some() { 1.0 } else { output.scale };
        (unit * if plan.norm == Norm::Max { max } else { rms }, unit * tolerance, unit)
    });
    let (error, tolerance, start) = each.max_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1))).unwrap_or_default();
    Progress { error, tolerance, n_params: best.net.n_params(), cells: best.net.cells(), start }
}
