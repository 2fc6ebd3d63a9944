//! From one table to one model: the route that the options choose, and what else is tried if it falls short.

use std::time::Instant;

use super::options::{FitOptions, Route};
use super::patches::{self, Rival, Tiling};
use super::penalised::Penalised;
use super::plan::Plan;
use super::polish::polish;
use super::rbf::GivesWay;
use super::recipe::{self, Blueprint};
use super::splines::SplinePlan;
use super::table::{Scaling, Table};
use super::verdict::{Fitted, Listener, Standing, Verdict};
use super::warp::{fit_warped, skewed_inputs};
use super::{anchors, committee, pieces, rbf};
use crate::data::Data;
use crate::error::{Error, Result, require};
use crate::model::{Model, Outside};
use crate::net::Body;
use crate::partition::PartitionKind;
use crate::report::StopReason;
use crate::train::Watch;

/// The most by which a log scale may raise the log of a single net's error, and still be kept for a committee.
const LOG_LEEWAY: f64 = 0.3;

/// Unless it is `careful`, no committee is tried.
pub(super) fn fit(
    data: &Data<'_>,
    options: &FitOptions,
    careful: bool,
    watch: &Watch<'_>,
    started: Instant,
) -> Result<Model> {
    let (route, knowledge) = (options.route(data)?, &options.knowledge);
    let suits_patches = data.validation.is_none() && data.gradients.is_none() && data.outliers.is_empty();
    if options.partition == Some(PartitionKind::Patches) {
        require!(suits_patches, "validation rows and gradients do not go with patches");
        return patches::fit(data, options, false, watch, started);
    }
    let may_patch = route == Route::Rbf
        && suits_patches
        && Tiling::allows(options, data.inputs()).is_ok()
        && !patches::has_coarse_axis(data);
    if may_patch && data.rows() >= patches::LONG {
        return patches::fit(data, options, true, watch, started);
    }
    let patches = (may_patch && options.max_params.is_none()).then(|| Rival::new(data, options, watch, started));
    let gives_way =
        |work: u64, verdict: &Verdict| patches.as_ref().is_some_and(|patches| patches.outruns(work, verdict));
    let scaling = |inputs: usize| {
        if matches!(route, Route::Pieces | Route::SplineNet) && inputs == 1 { Scaling::Exact } else { Scaling::Data }
    };
    let mut table = Table::new(data, options, if knowledge.warps() { Scaling::Data } else { scaling(data.inputs()) })?;
    let is_free = route == Route::Rbf && options.cells.or(options.degree).is_none() && data.gradients.is_none();
    let given = knowledge.log.clone().unwrap_or_default();
    let (mut fitted, mut inputs) = fit_warped(&table, options, &given, scaling, |table, options| {
        by_route(table, route, options, watch, &gives_way)
    })?;
    let is_open = |fitted: &Fitted| {
        is_free
            && fitted.verdict.standing == Standing::Short
            && !matches!(fitted.reason, StopReason::Stopped | StopReason::TimeLimit)
    };
    let (skewed, mut log) =
        (if knowledge.log.is_none() && is_open(&fitted) { skewed_inputs(&table, options) } else { Vec::new() }, given);
    let mut unlogged = None;
    if !skewed.is_empty() {
        let logged = fit_warped(&table, options, &skewed, scaling, |table, options| {
            by_route(table, route, options, watch, &gives_way)
        })?;
        if logged.0.verdict.beats(&fitted.verdict, -LOG_LEEWAY) {
            let plain = (std::mem::replace(&mut fitted, logged.0), std::mem::replace(&mut inputs, logged.1));
            (log, unlogged) = (skewed, Some(plain));
        }
    }
    if careful && is_open(&fitted) {
        (fitted, inputs) = fit_warped(&table, options, &log, scaling, |own, options| {
            let single = unwrapped(fitted, own);
            Ok(committee::improve(own, &Plan::new(own, options)?, single, &|| watch.check()))
        })?;
    }
    let log_error = |fitted: &Fitted| fitted.verdict.errors.iter().map(|errors| errors.0.ln()).sum::<f64>();
    if let Some(plain) = unlogged
        .filter(|(plain, _)| fitted.verdict.standing == Standing::Short && log_error(plain) < log_error(&fitted))
    {
        (fitted, inputs) = plain;
    }
    table.inputs = inputs;
    let model = anchors::into_model(&table, fitted, table.origin(), options, started)?;
    if let Some(patches) = &patches {
        return Ok(patches.or(model));
    }
    // Along a face of the box, a tangent may fall where the model rises.
    let is_held = knowledge.is_monotone() && data.inputs() > 1 && options.outside == Outside::Linear;
    Ok(if is_held { model.with_outside(Outside::Clamp) } else { model })
}

/// A result as it was in the coordinates that it was fitted in.
fn unwrapped(mut fitted: Fitted, table: &Table<'_>) -> Fitted {
    if let Body::Warped(warped) = fitted.body {
        for (errors, output) in
            fitted.verdict.errors.iter_mut().zip(&table.outputs).filter(|_| !warped.exponentials.is_empty())
        {
            *errors = (errors.0 / output.scale, errors.1.ln_1p() / output.scale);
        }
        fitted.body = warped.inner;
    }
    fitted
}

fn by_route(
    table: &Table<'_>,
    route: Route,
    options: &FitOptions,
    watch: &Watch<'_>,
    gives_way: GivesWay<'_>,
) -> Result<Fitted> {
    let mut plan = Plan::new(table, options)?;
    let listener = Listener::new(watch, &plan, &table.outputs, options);
    let fitted = match route {
        Route::Monotone => Penalised::new(table, &plan, options)?.fit(table, &listener),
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
            pieces::fit(table, &plan, &listener).map(|fitted| polish(table, &plan, options, fitted, &|| watch.check()))
        }
        Route::Rbf | Route::Pieces => {
            plan.allow_fixed_size(plan.gate_params())?;
            rbf::fit(table, &plan, &listener, gives_way)
        }
    };
    fitted.map_err(|_| Error::Invalid("the fit was stopped before it had a model".into()))
}
