//! A very long table is first fitted on far fewer rows, which is enough if it is densely sampled.

use crate::fit::assess::{Assessment, Errors, Standing, errors_on};
use crate::fit::prepare::{Plan, Prepared};
use crate::net::SplineEvaluator;
use crate::report::Norm;
use crate::train::{Row, Rows};

const FEWEST_ROWS: usize = 25_000;
/// Each attempt has this many times the rows of the one before.
const GROWTH: usize = 6;

/// For each attempt short of the whole table, how many rows make one.
pub(super) fn strides(plan: &Plan, rows: usize) -> Vec<usize> {
    let first =
        (plan.goal.validate && plan.goal.norm == Norm::Rms && plan.cells.is_none()).then_some(rows / FEWEST_ROWS);
    std::iter::successors(first, |stride| Some(stride / GROWTH)).take_while(|&stride| stride >= GROWTH).collect()
}

/// One row for each run of sorted rows: their mean, which averages noise away, or else the middle one, which is exact.
pub(super) fn condensed(rows: &Rows, stride: usize, is_noisy: bool) -> Rows {
    let count = rows.len().div_ceil(stride);
    Rows::build(1, rows.outputs(), count, |index, Row { u, y, weight }| {
        let run = index * rows.len() / count..(index + 1) * rows.len() / count;
        *weight = run.clone().map(|row| rows.weight(row)).sum::<f64>() / stride as f64;
        let summary = |value: &dyn Fn(usize) -> f64| {
            if is_noisy {
                run.clone().map(|row| rows.weight(row) * value(row)).sum::<f64>() / (*weight * stride as f64)
            } else {
                value(run.start + run.len() / 2)
            }
        };
        u[0] = summary(&|row| rows.u(row, 0));
        y.iter_mut().enumerate().for_each(|(output, y)| *y = summary(&|row| rows.y(row, output)));
    })
}

/// Whether the rows that were left out have nothing to add.
pub(super) fn suffices(prepared: &Prepared<'_>, spline: &SplineEvaluator, assessment: &Assessment) -> bool {
    let (all, tolerances) = (prepared.folds().all(), &prepared.plan.goal.tolerance);
    if assessment.standing() == Standing::Short {
        all.residuals(spline).iter().all(|residuals| {
            Errors::agreement(residuals, |_| true) < Errors::STRUCTURED
                && !Errors::new(residuals, all.weights()).is_concentrated(all.len())
        })
    } else {
        errors_on(all, spline).iter().zip(tolerances).all(|(errors, tolerance)| errors.rms_bound() <= *tolerance)
    }
}
