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
mod rbf;
mod recipe;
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
use crate::threads;
use crate::train::{Control, Progress, Watch, watched};
use options::Route;
use recipe::Blueprint;
use splines::SplinePlan;

pub use options::{FitOptions, Knots};
pub use recipe::{Recipe, Trainer};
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
            if matches!(route, Route::Pieces | Route::SplineNet) && data.inputs() == 1 {
                Scaling::Exact
            } else {
                Scaling::Data
            },
        )?;
        by_route(&table, route, options, watch)?.into_model(table.origin(), options, started)
    };
    threads::install(options.threads, || watched(started, options.time_limit, callback, work))?
}

fn by_route(table: &Table<'_>, route: Route, options: &FitOptions, watch: &Watch<'_>) -> Result<Fitted> {
    let mut plan = Plan::new(table, options)?;
    let listener = Listener::new(watch, &plan, &table.outputs, options);
    let fitted = match route {
        Route::Recipe(kind) => {
            Blueprint::complete(&mut plan, table, options, kind);
            Ok(recipe::fit(table, &plan, &Blueprint::new(&plan, table, options, kind)?, &listener))
        }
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
            rbf::fit(table, &plan, &listener)
        }
    };
    fitted.map_err(|_| Error::Invalid("the fit was stopped before it had a model".into()))
}
