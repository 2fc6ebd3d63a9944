//! Finds gross errors, by fitting without the rows that are far off until those stay the same.

use super::options::FitOptions;
use super::table::{Scaling, Table};
use crate::data::Data;
use crate::error::Result;
use crate::model::{Model, Outside};

/// Rounds with the quick fit, and with the full one.
const ROUNDS: [usize; 2] = [6, 2];
/// An outlier is off by this many standard deviations of the rows around it, and by this many tolerances.
const FAR: f64 = 5.0;
const TOLERANCES: f64 = 30.0;
/// Rows on each side, in the table's order, that show the usual error near one.
const NEIGHBOURS: usize = 10;
/// A normal variable's standard deviation over the median of its size.
const PER_MEDIAN: f64 = 1.4826;

/// `fit` takes a table, and whether to take every care.
pub(super) fn fit(
    data: &Data<'_>,
    options: &FitOptions,
    fit: impl Fn(&Data<'_>, bool) -> Result<Model>,
) -> Result<Model> {
    let order = Table::new(data, options, Scaling::Data)?.rows_in_space();
    let mut outliers = spikes(data, &order);
    let without = |outliers: &[usize], careful: bool| {
        let mut weights: Vec<f64> = (0..data.rows()).map(|row| data.weight(row)).collect();
        outliers.iter().for_each(|&row| weights[row] = 0.0);
        let mut model = fit(&Data { weights: Some(&weights), outliers, ..data.clone() }, careful)?;
        model.report.outliers = outliers.to_vec();
        Result::Ok(model)
    };
    for _ in 0..ROUNDS[0] {
        let found = far_rows(data, &order, &without(&outliers, false)?)?;
        if std::mem::replace(&mut outliers, found) == outliers {
            break;
        }
    }
    let mut model = without(&outliers, true)?;
    for _ in 1..ROUNDS[1] {
        let found = far_rows(data, &order, &model)?;
        if found != outliers {
            (model, outliers) = (without(&found, true)?, found);
        }
    }
    Ok(model)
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
