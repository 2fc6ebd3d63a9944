//! Finds gross errors, by fitting without the rows that are far off until those stay the same.

use std::sync::Arc;

use super::options::FitOptions;
use super::policy::{Effort, Method};
use super::prepare::{Prepared, Summary, Table};
use crate::data::Data;
use crate::error::Result;
use crate::model::{Model, Outside};
use crate::train::Watch;

/// Rounds with the quick fit.
const ROUNDS: usize = 6;
/// An outlier is off by this many standard deviations of the rows around it, and by this many tolerances.
const FAR: f64 = 5.0;
const TOLERANCES: f64 = 30.0;
/// Rows on each side, in the table's order, that show the usual error near one.
const NEIGHBOURS: usize = 10;
/// A normal variable's standard deviation over the median of its size.
const PER_MEDIAN: f64 = 1.4826;

/// The model of a table without its outliers, which its report lists.
pub(super) fn without(
    data: &Data<'_>,
    options: &FitOptions,
    watch: &Watch<'_>,
    fit: impl Fn(&Data<'_>, Effort) -> Result<Model>,
) -> Result<Model> {
    let order = rows_in_space(data, options)?;
    let fit_without = |outliers: &[usize], effort: Effort| {
        let weights = weights_without(data, outliers);
        let mut model = fit(&Data { weights: Some(&weights), outliers, ..data.clone() }, effort)?;
        model.report.outliers.extend(outliers);
        model.report.outliers.sort_unstable();
        Result::Ok(model)
    };
    let mut model = fit_without(&spikes(data, &order), Effort::Quick)?;
    for (effort, rounds) in [(Effort::Quick, ROUNDS - 1), (Effort::Full, 2)] {
        for round in 0..rounds {
            let found = if watch.check().is_ok() { far_rows(data, &order, &model)? } else { return Ok(model) };
            let is_final = model.report.converged || effort == Effort::Quick || round > 0;
            if found == model.report.outliers && is_final {
                break;
            }
            let next = fit_without(&found, effort)?;
            match watch.check() {
                // A fit that was cut short may be far worse than the one before.
                Err(halt) if !next.report.converged && next.report.error > model.report.error => {
                    model.report.stop_reason = halt
                }
                _ => model = next,
            }
        }
    }
    Ok(model)
}

pub(super) fn weights_without(data: &Data<'_>, outliers: &[usize]) -> Vec<f64> {
    let mut weights: Vec<f64> = (0..data.rows()).map(|row| data.weight(row)).collect();
    outliers.iter().for_each(|&row| weights[row] = 0.0);
    weights
}

/// A long table's summary, with the outputs' moments from those rows of its sample that are no spikes.
pub(super) fn summary_without(sample: &Data<'_>, options: &FitOptions, summary: Summary) -> Result<Summary> {
    let (spikes, mut rows) = (spikes(sample, &rows_in_space(sample, options)?), sample.usable());
    rows.retain(|&row| spikes.binary_search(&(row as usize)).is_err());
    let Summary { moments, log_moments, .. } = Summary::of(sample, &rows, options.knowledge.rtol.is_some());
    Ok(Summary { moments, log_moments, ..summary })
}

/// The usable rows, with neighbours in space next to each other.
fn rows_in_space(data: &Data<'_>, options: &FitOptions) -> Result<Vec<usize>> {
    let table = Arc::new(Table::new(data, options, usize::MAX)?);
    let prepared = Prepared::new(&table, Method::Net.view(&table, Vec::new()))?;
    Ok(prepared.chosen(&|_| true).concat().into_iter().map(|row| row as usize).collect())
}

fn median(values: &[f64]) -> f64 {
    *values.to_vec().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

/// The rows that stand far from their neighbours, which a first fit would bend to reach.
fn spikes(data: &Data<'_>, order: &[usize]) -> Vec<usize> {
    let mut far = Vec::new();
    for output in 0..data.outputs() {
        let y: Vec<f64> = order.iter().map(|&row| data.y(row)[output]).collect();
        let window = |at: usize| {
            &y[at.saturating_sub(NEIGHBOURS / 2).min(y.len().saturating_sub(NEIGHBOURS + 1))..]
                [..y.len().min(NEIGHBOURS + 1)]
        };
        let (steps, middle): (Vec<f64>, _) =
            ((0..y.len()).map(|at| (y[at] - median(window(at))).abs()).collect(), median(&y));
        let least = (FAR * PER_MEDIAN * median(&steps))
            .max(PER_MEDIAN * median(&y.iter().map(|y| (y - middle).abs()).collect::<Vec<_>>()));
        far.extend(steps.iter().zip(order).filter(|&(&step, _)| step > least).map(|(_, &row)| row));
    }
    far.sort_unstable();
    far.dedup();
    if 4 * far.len() < order.len() { far } else { Vec::new() }
}

fn far_rows(data: &Data<'_>, order: &[usize], model: &Model) -> Result<Vec<usize>> {
    let x: Vec<f64> = order.iter().flat_map(|&row| data.x(row)).copied().collect();
    let (values, report, mut far) = (model.clone().with_outside(Outside::Linear).eval(&x)?, model.report(), Vec::new());
    for (index, (output, own)) in model.outputs.iter().zip(&report.outputs).enumerate() {
        let size = |(&row, values): (&usize, &[f64])| {
            (values[index] - data.y(row)[index]).abs()
                / if output.relative { values[index].abs() } else { output.scale }
        };
        let sizes: Vec<f64> = order.iter().zip(values.chunks(data.outputs())).map(size).collect();
        let tolerance = report
            .tol
            .into_iter()
            .chain(report.atol.iter().map(|atol| atol[index] / output.scale))
            .fold(f64::MAX, f64::min);
        // A flexible net's residuals are smaller than the errors at rows that it has not seen, as outliers are.
        let rms = (sizes
            .iter()
            .zip(order)
            .filter(|(_, row)| report.outliers.binary_search(row).is_err())
            .map(|(size, _)| size * size)
            .sum::<f64>()
            / sizes.len() as f64)
            .sqrt();
        let optimism = (own.abs_error / output.scale / rms).clamp(1.0, 3.0);
        let least = (FAR * PER_MEDIAN * optimism * median(&sizes)).max(TOLERANCES * tolerance.min(1e-4));
        let around = |at: usize| &sizes[at.saturating_sub(NEIGHBOURS)..sizes.len().min(at + NEIGHBOURS + 1)];
        far.extend(
            (0..sizes.len())
                .filter(|&at| sizes[at] > least && sizes[at] > FAR * PER_MEDIAN * median(around(at)))
                .map(|at| order[at]),
        );
    }
    far.sort_unstable();
    far.dedup();
    Ok(far)
}
