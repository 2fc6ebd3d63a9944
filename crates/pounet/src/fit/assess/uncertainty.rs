//! Works out a model's uncertainty from its residuals, and from where its rows lie.

use super::cover::{leaves, row_box};
use crate::model::{Model, Output, RowBox, Uncertainty};
use crate::train::{Row, Rows};

/// Rows whose slopes are looked at.
const SLOPES: usize = 192;
/// The step over which slopes are taken, in the net's coordinates.
const STEP: f64 = 0.02;

/// From a model's report, and some of its rows in the coordinates of its body.
pub(crate) fn uncertainty(model: &Model, rows: &Rows) -> Option<Uncertainty> {
    let (report, leaves, mut shares) = (model.report(), leaves(rows), Vec::new());
    let mut boxes: Vec<RowBox> = leaves.iter().map(|leaf| row_box(rows, leaf)).collect();
    for (index, mut residuals) in rows.residuals(&model.body).into_iter().enumerate() {
        if model.outputs[index].relative {
            residuals.iter_mut().enumerate().for_each(|(row, residual)| *residual /= rows.y(row, index).abs());
        }
        // Residuals that are far below the error do not say where that is.
        let fresh = report.outputs[index].abs_error / model.outputs[index].scale;
        let told =
            (4.0 * residuals.iter().map(|own| own * own).sum::<f64>() / rows.len() as f64 / (fresh * fresh)).min(1.0);
        boxes
            .iter_mut()
            .zip(local_variances(&leaves, &residuals))
            .for_each(|(own, variance)| own.variances.push((1.0 + told * (variance - 1.0)) as f32));
        // Least squares errs by at least the noise times the root of the parameters over the rows.
        let least = (report.n_params as f64 / (model.n_outputs() * report.rows) as f64).min(0.2);
        let (noise, error) = (report.outputs[index].noise, report.outputs[index].abs_error);
        let is_exact = report.converged && error < 1e-3 * model.outputs[index].scale;
        shares.push(if is_exact { 1.0 } else { (1.0 - (noise / error).powi(2)).max(least) as f32 });
    }
    Some(Uncertainty { boxes, rates: rates(model, rows), shares })
        .filter(|own| own.fits(model.n_inputs(), model.n_outputs()))
}

/// Each leaf's mean square over that of all rows, drawn toward one by as much as chance can explain.
fn local_variances(leaves: &[Vec<usize>], residuals: &[f64]) -> Vec<f64> {
    let mean_square = |rows: &[usize]| rows.iter().map(|&row| residuals[row].powi(2)).sum::<f64>() / rows.len() as f64;
    let mean = |values: &mut dyn Iterator<Item = f64>| {
        values.zip(leaves).map(|(value, leaf)| value * leaf.len() as f64).sum::<f64>() / residuals.len() as f64
    };
    let overall = mean(&mut leaves.iter().map(|leaf| mean_square(leaf))).max(f64::MIN_POSITIVE);
    let logs: Vec<f64> = leaves.iter().map(|leaf| (mean_square(leaf) / overall).max(1e-6).ln()).collect();
    let (center, chance) = (mean(&mut logs.iter().copied()), |leaf: &Vec<usize>| 4.0 / leaf.len() as f64);
    let real =
        (mean(&mut logs.iter().map(|log| (log - center).powi(2))) - mean(&mut leaves.iter().map(chance))).max(0.0);
    let shrunk: Vec<f64> =
        logs.iter().zip(leaves).map(|(log, leaf)| ((log - center) * real / (real + chance(leaf))).exp()).collect();
    let total = mean(&mut shrunk.iter().copied());
    shrunk.iter().map(|variance| variance / total).collect()
}

/// For each output and input, the usual distance of the slope from its median.
fn rates(model: &Model, rows: &Rows) -> Vec<Vec<f32>> {
    let (inputs, count) = (rows.inputs(), rows.len().min(SLOPES).min(4 * SLOPES / rows.inputs()).max(1));
    let probes = Rows::build(inputs, 0, (inputs + 1) * count, |index, Row { u, .. }| {
        let row = index % count * rows.len() / count;
        u.iter_mut().enumerate().for_each(|(input, u)| *u = rows.u(row, input));
        // Toward the middle, which keeps the probe in the domain.
        if let Some((u, input)) = u.get_mut(index / count).zip(model.inputs.get(index / count)) {
            let middle = input.scaled(0.5 * (input.domain.0 + input.domain.1));
            *u = input.scaled(input.unscaled(*u + STEP.copysign(middle - *u)));
        }
    });
    let median = |mut values: Vec<f64>| *values.select_nth_unstable_by(count / 2, f64::total_cmp).1;
    let of_output = |(values, output): (Vec<f64>, &Output)| {
        let rate = |input: usize| {
            let slope = |probe: usize| {
                let (moved, base) = (input * count + probe, inputs * count + probe);
                let slope = (values[moved] - values[base]) / (probes.u(moved, input) - probes.u(base, input));
                Some(slope / if output.relative { values[base].abs() } else { 1.0 })
                    .filter(|slope| slope.is_finite())
                    .unwrap_or(0.0)
            };
            let middle = median((0..count).map(slope).collect());
            (0.15 + 1.5 * (0..count).map(|probe| (slope(probe) - middle).abs().min(1e3)).sum::<f64>() / count as f64)
                as f32
        };
        (0..inputs).map(rate).collect()
    };
    probes.values(&model.body, model.outputs.len()).into_iter().zip(&model.outputs).map(of_output).collect()
}
