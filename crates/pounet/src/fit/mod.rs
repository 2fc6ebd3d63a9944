//! Fits a table to a tolerance. Each module imports only from those above it here.
//!
//! | module | job |
//! |---|---|
//! | `options` | What the caller asks. |
//! | `assess` | Folds, errors, the score and the diagnosis. |
//! | `prepare` | Rows in the net's coordinates. |
//! | `candidate` | A net with its assessment. |
//! | `methods` | The ways to make a candidate. |
//! | `policy` | Which of them run. |
//! | `run`, `tame`, `empty`, `finish`, `outputs`, `outliers`, `tiles` | The steps of a fit. |

pub(crate) mod assess;
mod candidate;
mod empty;
mod finish;
pub(crate) mod methods;
mod options;
mod outliers;
mod outputs;
mod policy;
pub(crate) mod prepare;
mod run;
mod tame;
pub mod tiles;

use std::sync::Arc;
use std::time::Instant;

use crate::data::Data;
use crate::error::Result;
use crate::model::Model;
use crate::threads;
use crate::train::{Control, Progress, Watch, watched};
use policy::Method;
use prepare::{GridRows, Rounding, Table, reading};

pub(crate) use finish::Outcome;
pub use options::{FitOptions, Knowledge, Recipe, Trainer};

/// Fits a model to a table, growing it until it meets the tolerance or can do no better.
///
/// Missing the tolerance is not an error: see [`Report::converged`](crate::Report::converged).
///
/// ```
/// use pounet::{Data, Error, FitOptions};
///
/// let x: Vec<f64> = (1..=200).map(f64::from).collect();
/// let y: Vec<f64> = x.iter().map(|x| (-0.1 * x).exp()).collect();
/// let (data, mut options) = (Data::new(&x, 1, &y, 1)?, FitOptions::default());
/// options.knowledge.rtol = Some(1e-8);
/// assert!((pounet::fit(&data, &options)?.eval(&[150.5])?[0] / (-15.05f64).exp() - 1.0).abs() < 1e-8);
///
/// options.cells = Some(0);
/// assert!(matches!(pounet::fit(&data, &options), Err(Error::Option { option: "cells", .. })));
/// # Ok::<(), pounet::Error>(())
/// ```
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
    let first = policy::first_method(data, options)?;
    let work = |watch: &Watch<'_>| {
        let fit = |data: &Data<'_>, effort| {
            with_table(data, options, first, |table, first| {
                let table = Arc::new(table);
                let parts = outputs::fit(&table, first, effort, watch)?;
                finish::finish(parts, watch.check().err(), started)
            })
        };
        if options.knowledge.robust {
            outliers::without(data, options, watch, fit)
        } else {
            fit(data, policy::Effort::Full)
        }
    };
    threads::install(options.threads, || watched(started, options.time_limit, callback, work))?
}

/// Calls `fit` with the rows as they were meant, and the method that suits them.
fn with_table(
    data: &Data<'_>,
    options: &FitOptions,
    first: Method,
    fit: impl Fn(Table<'_>, Method) -> Result<Model>,
) -> Result<Model> {
    let table = Table::new(data, options, first.first_sample())?;
    let (apart, strays) =
        ((first == Method::Pieces).then(|| reading::with_jumps_apart(&table)).flatten(), reading::strays(&table));
    let weights = (!strays.is_empty()).then(|| outliers::weights_without(data, &strays));
    let meant =
        Data { x: apart.as_deref().unwrap_or(data.x), weights: weights.as_deref().or(data.weights), ..data.clone() };
    let mut table =
        if apart.is_some() || weights.is_some() { Table::new(&meant, options, first.first_sample())? } else { table };
    reading::check_exact(&table)?;
    if first.may_unround(&table) {
        let row = |&row: &u32| (data.x[row as usize], data.y[row as usize]);
        table.rounding = Rounding::find(&table.rows.iter().map(row).collect::<Vec<_>>());
    }
    let first = if table.rounding.is_some() { Method::Kriging } else { first };
    let mut model = fit(table, first)?;
    model.report.outliers = strays;
    Ok(model)
}

/// Fits a lookup table. `values` holds the outputs at each point of the grid, the last axis fastest. Between the
/// levels of an axis that has two to four, the model follows the line or the polynomial through them.
///
/// ```
/// let model = pounet::fit_grid(&[&[0.0, 1.0], &[0.0, 1.0]], &[0.0, 1.0, 2.0, 5.0], 1, &Default::default())?;
/// assert!((model.eval(&[0.5, 0.5])?[0] - 2.0).abs() < 1e-5);
/// # Ok::<(), pounet::Error>(())
/// ```
pub fn fit_grid(axes: &[&[f64]], values: &[f64], outputs: usize, options: &FitOptions) -> Result<Model> {
    let GridRows { x, y } = GridRows::new(axes, values, outputs)?;
    fit(&Data::new(&x, axes.len(), &y, outputs)?, options)
}
