//! Fits a table to a tolerance.

mod anchors;
mod bump;
mod committee;
mod contest;
mod corners;
mod cover;
mod enrich;
mod errors;
mod estimate;
mod finish;
mod folds;
mod goal;
mod grid;
mod knowledge;
mod levels;
mod moves;
mod options;
mod patches;
mod penalised;
mod pieces;
mod plan;
mod polish;
mod rbf;
mod recipe;
mod robust;
mod routes;
mod sample;
mod search;
mod splines;
mod split;
mod stage;
mod survey;
mod table;
mod trainer;
mod verdict;
mod warp;

use std::time::Instant;

use crate::data::Data;
use crate::error::Result;
use crate::model::Model;
use crate::threads;
use crate::train::{Control, Progress, Watch, watched};

pub use grid::{GridRows, fit_grid};
pub use knowledge::Knowledge;
pub use options::FitOptions;
pub use patches::{Survey, Tile, Tiling};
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
    options.route(data)?;
    let work = |watch: &Watch<'_>| {
        let fit = |data: &Data<'_>, careful| routes::fit(data, options, careful, watch, started);
        if options.knowledge.robust { robust::fit(data, options, fit) } else { fit(data, true) }
    };
    threads::install(options.threads, || watched(started, options.time_limit, callback, work))?
}
