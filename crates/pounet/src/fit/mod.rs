//! Fits a table to a tolerance.

mod bump;
mod contest;
mod corners;
mod enrich;
mod errors;
mod estimate;
mod finish;
mod folds;
mod goal;
mod levels;
mod moves;
mod options;
mod pieces;
mod plan;
mod sample;
mod search;
mod splines;
mod split;
mod stage;
mod survey;
mod table;
mod trainer;
mod verdict;

use std::time::Instant;

use crate::data::Data;
use crate::error::{Error, Result, require};
use crate::model::Model;
use crate::net::{Body, Evaluator};
use crate::report::{StopReason, Validation};
use crate::threads;
use crate::train::{Control, Progress, Watch, Watched, watched};
use contest::{Candidate, Contest};
use options::Route;
use splines::SplinePlan;

pub use options::{FitOptions, Knots};
pub(crate) use search::{Memory, Search};
pub(crate) use table::{Origin, Scaling, Table};
pub(crate) use verdict::{Fitted, Listener, Standing, Verdict};
pub(crate) use {errors::Errors, goal::Goal, moves::Move, pieces::Attempt, plan::Plan};

/// Fits a model to a table, growing it until it meets the tolerance or can do no better.
///
/// Missing the tolerance is not an error: see [`Report::converged`](crate::Report::converged).
pub fn fit(data: &Data<'_>, options: &FitOptions) -> Result<Model> {
    fit_with_progress(data, options, |_| Control::Continue)
}

/// As [`fit`], with a callback that hears of progress every few hundredths of a second, on one of
/// the fit's threads, and may stop it.
pub fn fit_with_progress(
    data: &Data<'_>,
    options: &FitOptions,
    callback: impl FnMut(&Progress) -> Control + Send,
) -> Result<Model> {
    let started = Instant::now();
    options.check(data)?;
    let route = options.route(data.inputs())?;
    let work = |watch: &Watch<'_>| {
        let table = Table::new(
            data,
            options,
            if route != Route::Rbf && data.inputs() == 1 { Scaling::Exact } else { Scaling::Data },
        )?;
        by_route(&table, route, options, watch)?.into_model(table.origin(), options, started)
    };
    threads::install(options.threads, || watched(started, options.time_limit, callback, work))?
}

fn by_route(table: &Table<'_>, route: Route, options: &FitOptions, watch: &Watch<'_>) -> Result<Fitted> {
    let mut plan = Plan::new(table, options)?;
    let listener = Listener::new(watch, &plan, &table.outputs, options);
    let fitted = match route {
        Route::SplineNet => SplinePlan::new(table, &plan, options)?.fit(table, &listener, &|| watch.unless_stopped()),
        Route::Pieces if table.n_groups() > 1 => {
            let (cells, order) = (plan.cells.unwrap_or(1), plan.degree.unwrap_or(0) + 1);
            require!(
                plan.degree.is_none() || cells * order <= table.n_groups(),
                "the given cells and degree need {} distinct rows, but the table has {}",
                cells * order,
                table.n_groups()
            );
            plan.allow_fixed_size(cells - 1)?;
            pieces::fit(table, &plan, &listener)
        }
        Route::Rbf | Route::Pieces => {
            plan.allow_fixed_size(plan.gate_params())?;
            grow_rbf(table, &plan, &listener)
        }
    };
    fitted.map_err(|_| Error::Invalid("the fit was stopped before it had a model".into()))
}

fn grow_rbf(table: &Table<'_>, plan: &Plan, listener: &Listener<'_>) -> Watched<Fitted> {
    /// At a jump, a search can end with a stray cell, by the luck of a few rows. A cheap one is repeated.
    const REPEATS: u64 = 2;
    let (mut best, reason, validation, cheap) = run_contest(table, plan, listener)?;
    if cheap && reason == StopReason::TooFewRows && validation == Validation::Holdout {
        let rows = table.merged(|_| true);
        for repeat in 1..=REPEATS {
            if !finish::fails_in_few_rows(&best, &rows) {
                break;
            }
            let plan = Plan { seed: plan.seed.wrapping_add(repeat), ..plan.clone() };
            match run_contest(table, &plan, listener) {
                Ok((rival, StopReason::TooFewRows, ..)) => finish::keep_closer(&mut best, rival, &rows),
                _ => break,
            }
        }
    }
    Ok(Fitted { body: Body::Rbf(Evaluator::new(best.net)), verdict: best.verdict, reason, validation })
}

/// The best net of one contest, why that ended, how it was judged, and whether it took little work.
fn run_contest(
    table: &Table<'_>,
    plan: &Plan,
    listener: &Listener<'_>,
) -> Watched<(Candidate, StopReason, Validation, bool)> {
    // The first net is a constant, which takes no time, unless the degree is fixed.
    let mut contest =
        Contest::new(plan, table, &|| if plan.degree.is_some() { listener.watch.unless_stopped() } else { Ok(()) })?;
    let go_on = || listener.watch.check();
    let mut grow = || loop {
        listener.publish(&contest.best.verdict, contest.best.net.n_params(), contest.best.net.cells());
        if let Some(reason) = contest.round(&go_on)? {
            if plan.validate {
                finish::use_every_row(&mut contest.best, &table.merged(|_| true), &go_on)?;
            }
            return Ok(reason);
        }
    };
    let (Ok(reason) | Err(reason)) = grow();
    let cheap = contest.was_cheap();
    Ok((contest.best, reason, contest.validation, cheap))
}
