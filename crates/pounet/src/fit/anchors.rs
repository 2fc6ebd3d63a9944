//! Works out a model's uncertainty from its residuals, and from where its rows lie.

use std::time::Instant;

use super::cover::{anchor, leaves};
use super::options::FitOptions;
use super::table::{Origin, Table};
use super::verdict::{Fitted, Standing};
use crate::error::Result;
use crate::model::{Anchor, Model, Uncertainty};
use crate::train::{Row, Rows};

/// Rows that are looked at, and those whose slopes are.
const SAMPLE: usize = 8192;
const SLOPES: usize = 192;
/// The step over which slopes are taken, in the net's coordinates.
const STEP: f64 = 0.02;

/// The model, with its uncertainty and its estimate of the noise.
pub(super) fn into_model(
    table: &Table<'_>,
    fitted: Fitted,
    origin: Origin,
    options: &FitOptions,
    started: Instant,
) -> Result<Model> {
    let (uncertainty, noise) = uncertainty(table, &fitted);
    let mut model = fitted.into_model(origin, options, started)?;
    for ((report, output), noise) in model.report.outputs.iter_mut().zip(&table.outputs).zip(noise) {
        report.noise = noise * output.scale;
    }
    model.uncertainty = uncertainty.fits(table.inputs.len(), table.outputs.len()).then_some(uncertainty);
    Ok(model)
}

/// The uncertainty, and for each output the standard deviation of the noise, in the net's units.
fn uncertainty(table: &Table<'_>, fitted: &Fitted) -> (Uncertainty, Vec<f64>) {
    let step = table.n_groups().div_ceil(SAMPLE);
    let (rows, outputs) = (table.unmerged(|group| group % step == 0), table.outputs.len());
    let mut residuals = rows.residuals(&fitted.body);
    for (output, residuals) in residuals.iter_mut().enumerate().filter(|&(output, _)| table.outputs[output].relative) {
        residuals.iter_mut().enumerate().for_each(|(row, residual)| *residual /= rows.y(row, output).abs());
    }
    let leaves = leaves(&rows);
    let mut anchors: Vec<Anchor> = leaves.iter().map(|leaf| anchor(&rows, leaf)).collect();
    let (mut shares, mut noise) = (Vec::new(), Vec::new());
    for (residuals, &(error, _)) in residuals.iter().zip(&fitted.verdict.errors) {
        anchors
            .iter_mut()
            .zip(local_variances(&leaves, residuals))
            .for_each(|(anchor, variance)| anchor.variances.push(variance as f32));
        let squares = residuals.iter().map(|residual| residual * residual).sum::<f64>().max(f64::MIN_POSITIVE);
        let alike = residuals.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / squares;
        // Training shrinks residuals by as much as it inflates fresh errors, and what neighbours share is not noise.
        let variance = error * (squares / rows.len() as f64).sqrt().min(error) * (1.0 - alike.max(0.0));
        let least = (fitted.body.size().0 as f64 / (outputs * table.n_groups()) as f64).min(0.2);
        let share = (1.0 - variance / (error * error).max(f64::MIN_POSITIVE)).max(least);
        shares.push(if fitted.verdict.standing > Standing::Short && error < 1e-3 { 1.0 } else { share as f32 });
        noise.push(variance.sqrt());
    }
    (Uncertainty { anchors, rates: rates(table, &rows, fitted), shares }, noise)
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
fn rates(table: &Table<'_>, rows: &Rows, fitted: &Fitted) -> Vec<Vec<f32>> {
    let (inputs, count) = (rows.inputs(), rows.len().min(SLOPES).min(4 * SLOPES / rows.inputs()).max(1));
    let probes = Rows::build(inputs, 0, (inputs + 1) * count, |index, Row { u, .. }| {
        let row = index % count * rows.len() / count;
        u.iter_mut().enumerate().for_each(|(input, u)| *u = rows.u(row, input));
        // Toward the middle, which keeps the probe in the domain.
        if let Some((u, input)) = u.get_mut(index / count).zip(table.inputs.get(index / count)) {
            let middle = input.scaled(0.5 * (input.domain.0 + input.domain.1));
            *u = input.scaled(input.unscaled(*u + STEP.copysign(middle - *u)));
        }
    });
    let median = |mut values: Vec<f64>| *values.select_nth_unstable_by(count / 2, f64::total_cmp).1;
    let of_output = |(values, output): (Vec<f64>, &crate::model::Output)| {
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
    probes.values(&fitted.body, table.outputs.len()).into_iter().zip(&table.outputs).map(of_output).collect()
}
