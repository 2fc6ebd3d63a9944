//! Fits long tables by patches.

mod gates;
mod grow;
mod grower;
mod grown;
mod holes;
mod kriging;
mod leaf;
mod members;
mod noise;
mod process;
mod rival;
mod rough;
mod survey;
mod tiling;
mod wild;

use std::time::Instant;

use rayon::prelude::*;

use super::options::FitOptions;
use super::plan::Plan;
use super::verdict::{Fitted, Listener, Standing, Verdict};
use super::{errors::Errors, rbf};
use crate::data::Data;
use crate::error::Result;
use crate::model::Model;
use crate::report::StopReason;
use crate::train::Watch;
pub(super) use rival::Rival;
pub use survey::Survey;
pub use tiling::{Tile, Tiling};

/// From so many rows on, patches are the default.
pub(super) const LONG: usize = 60_000;
/// In two inputs, the multiplications and the unknowns that one net may take on the sample, before patches take over.
/// Patches suit more inputs less, so these grow with them.
const DENSE_BUDGET: (u64, usize) = (10_000_000_000, 500);
/// It gets less of them while its error is so many times its tolerance.
const HOPELESS: f64 = 3e3;
const FEWEST_LEVELS: usize = 30;

/// Whether an input takes so few values that what lies between them needs the care that one net gives it.
pub(super) fn has_coarse_axis(data: &Data<'_>) -> bool {
    (0..data.inputs()).any(|input| {
        let mut levels = std::collections::BTreeSet::new();
        (0..data.rows()).all(|row| !levels.insert(data.x(row)[input].to_bits()) || levels.len() < FEWEST_LEVELS)
            && levels.len() > 1
    })
}

/// Fits a table that is in memory. With `try_one_net`, one net is first grown on a sample, since it would be far smaller.
pub(super) fn fit(
    data: &Data<'_>,
    options: &FitOptions,
    try_one_net: bool,
    watch: &Watch<'_>,
    started: Instant,
) -> Result<Model> {
    let tiling = Tiling::new(Survey::of(data, options.drop_missing)?, options, usize::MAX)?;
    tiling.with_table(|table, plan| {
        let (listener, harder) = (Listener::new(watch, plan, &table.outputs, options), data.inputs().clamp(2, 4) - 2);
        let limited = &Plan { may_repeat: false, max_unknowns: DENSE_BUDGET.1 << harder, ..plan.clone() };
        let is_spent = |work: u64, verdict: &Verdict| {
            work > (DENSE_BUDGET.0 << (2 * harder)) / if verdict.share > HOPELESS { 10 } else { 1 }
        };
        let mut one_net =
            try_one_net.then(|| rbf::fit(table, limited, &listener, &is_spent).ok()).flatten().map(|mut fitted| {
                // Every row judges it, and the sample's own verdict stands if that is worse.
                let scaled = tiling.scaled(data);
                let part = |start: usize| {
                    let picks: Vec<u32> = (start..data.rows().min(start + (1 << 14)))
                        .filter(|&row| data.is_usable(row))
                        .map(|row| row as u32)
                        .collect();
                    super::errors::errors_on(&scaled.rows(&picks), &fitted.body)
                };
                let parts: Vec<Vec<Errors>> = (0..data.rows()).into_par_iter().step_by(1 << 14).map(part).collect();
                let errors: Vec<Errors> = (0..data.outputs())
                    .map(|output| parts.iter().map(|part| part[output]).fold(Errors::default(), Errors::pooled))
                    .collect();
                let on_all = Verdict::of_own(plan, &errors, fitted.body.size().0);
                let demerit = errors.iter().map(|errors| plan.measure(errors).ln()).sum::<f64>();
                fitted.verdict = if on_all.share > fitted.verdict.share { on_all } else { fitted.verdict };
                fitted.reason =
                    if fitted.reason == StopReason::Tolerance { StopReason::TooFewRows } else { fitted.reason };
                (fitted, demerit)
            });
        if let Some((fitted, _)) = one_net.take_if(|(fitted, _)| fitted.verdict.standing > Standing::Short) {
            return tiling.finish(table, fitted, started);
        }
        let grown = tiling.grow(0, data, Some(plan), watch)?;
        let demerit = grown.errors().iter().map(|errors| plan.measure(errors).ln()).sum::<f64>();
        let (patches, halted) = (tiling.fitted(grown, plan)?, watch.check().err());
        let better = one_net.filter(|(_, own)| *own <= demerit && patches.verdict.standing == Standing::Short);
        let reason = halted.unwrap_or(patches.reason);
        let fitted = better.map_or(patches, |(fitted, _)| Fitted { reason, ..fitted });
        tiling.finish(table, fitted, started)
    })
}
