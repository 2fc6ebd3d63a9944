//! Fits a table in other coordinates, and wraps the net so that it takes the table's own.

use std::f64::consts::TAU;

use super::options::FitOptions;
use super::table::{Scaling, Table};
use super::verdict::Fitted;
use crate::data::Data;
use crate::error::{Error, Result, require};
use crate::model::Input;
use crate::net::{Body, Exponential, Feature, Map, Warped};

/// An input is tried on a log scale if its values span this ratio, and crowd toward the low end.
const SPAN: f64 = 10.0;

/// Whether the log has finite derivatives over a range.
fn has_log((low, high): (f64, f64)) -> bool {
    low > 1e-100 * high.max(1.0)
}

/// The inputs that may do better on a log scale.
pub(super) fn skewed_inputs(table: &Table<'_>, options: &FitOptions) -> Vec<usize> {
    let is_skewed = |&input: &usize| {
        let (low, high) = table.inputs[input].domain;
        let lower = table
            .rows()
            .iter()
            .filter(|&&row| table.data.x(row)[input] < 0.5 * (0.5 * (low + high) + (low * high).sqrt()))
            .count();
        has_log((low, high))
            && high > SPAN * low
            && table.levels[input] > 2
            && options.knowledge.period(input).is_none()
            && 2 * lower > table.rows().len()
    };
    (0..table.inputs.len()).filter(is_skewed).collect()
}

/// Runs `fit` with these inputs on a log scale, periodic ones on circles and, under `rtol`, the outputs' logs.
/// Returns its result in the table's coordinates, and the table's inputs as the net can take them.
pub(super) fn fit_warped(
    table: &Table<'_>,
    options: &FitOptions,
    log: &[usize],
    scaling: impl Fn(usize) -> Scaling,
    fit: impl FnOnce(&Table<'_>, &FitOptions) -> Result<Fitted>,
) -> Result<(Fitted, Vec<Input>)> {
    let (data, knowledge) = (table.data, &options.knowledge);
    if log.is_empty() && !knowledge.warps() {
        return Ok((fit(table, options)?, table.inputs.clone()));
    }
    let mut features = Vec::new();
    for (input, Input { name, domain, .. }) in table.inputs.iter().enumerate() {
        let feature = |map, rate| Feature { input, before: (rate, 0.0), map, after: (1.0, 0.0) };
        require!(
            has_log(*domain) || !log.contains(&input),
            "{name:?} cannot be on a log scale, since it reaches {:?}",
            domain.0
        );
        match knowledge.period(input) {
            Some(period) => features.extend([Map::Cos, Map::Sin].map(|map| feature(map, TAU / period))),
            None => features.push(feature(if log.contains(&input) { Map::Log } else { Map::Plain }, 1.0)),
        }
    }
    // A row of no weight may hold anything finite.
    let finite = |before: f64, after: f64| if before.is_finite() && !after.is_finite() { 0.0 } else { after };
    let of_inputs = |x: &[f64]| -> Vec<f64> {
        x.chunks(data.inputs())
            .flat_map(|x| features.iter().map(|feature| finite(x[feature.input], feature.at(x[feature.input])[0])))
            .collect()
    };
    let signs = knowledge.rtol.map(|_| signs(table)).transpose()?;
    let of_outputs = |y: &[f64]| -> Vec<f64> {
        y.iter().map(|&y| if signs.is_some() { finite(y, y.abs().ln()) } else { y }).collect()
    };
    let (x, y, judges) =
        (of_inputs(data.x), of_outputs(data.y), data.validation.map(|(x, y)| (of_inputs(x), of_outputs(y))));
    let mut inner = Data { x: &x, y: &y, validation: judges.as_ref().map(|(x, y)| (&x[..], &y[..])), ..data.clone() };
    inner.input_names = features.iter().map(|feature| data.input_names[feature.input].clone()).collect();

    let range = |feature: &Feature| match (feature.map, table.inputs[feature.input].domain) {
        (Map::Cos | Map::Sin, _) => (-1.0, 1.0),
        (_, (low, high)) => (feature.at(low)[0], feature.at(high)[0]),
    };
    let mut own =
        FitOptions { domain: options.domain.as_ref().map(|_| features.iter().map(range).collect()), ..options.clone() };
    (own.knowledge.periodic, own.knowledge.rtol) = (Vec::new(), None);
    if let Some(rtol) = knowledge.rtol {
        (own.tol, own.atol) = (None, Some(vec![rtol]));
        // The log of a negative output falls where it rises.
        let negative = signs.iter().flatten().filter(|&&sign| sign < 0.0).count();
        require!(
            !knowledge.is_monotone() || negative == 0,
            "increasing and decreasing go with rtol only for positive outputs"
        );
    }
    let mut warped = Table::new(&inner, &own, scaling(features.len()))?;
    warped.fills_box = knowledge.periodic.is_empty();
    let mut fitted = fit(&warped, &own)?;

    let mut inputs = table.inputs.clone();
    for (feature, inner) in features.iter_mut().zip(&warped.inputs) {
        let outer = &mut inputs[feature.input];
        if feature.map == Map::Log {
            // A shift would round away the smallest values.
            outer.center = 0.0;
            outer.reach =
                (inner.reach.0.exp().min(outer.domain.0), inner.reach.1.exp().min(outer.reach.1).max(outer.domain.1));
        }
        feature.before = (feature.before.0 * outer.radius, feature.before.0 * outer.center);
        feature.after = (inner.radius.recip(), -inner.center / inner.radius);
    }
    let mut exponentials = Vec::new();
    for (((&sign, inner), outer), errors) in
        signs.iter().flatten().zip(&warped.outputs).zip(&table.outputs).zip(&mut fitted.verdict.errors)
    {
        exponentials.push(Exponential { sign, scale: inner.scale, shift: inner.offset - outer.scale.ln() });
        *errors = (errors.0 * inner.scale, (errors.1 * inner.scale).min(100.0).exp_m1());
    }
    fitted.body = Body::Warped(Box::new(Warped { features, exponentials, inner: fitted.body }));
    Ok((fitted, inputs))
}

/// The sign of each output, which must have only one.
fn signs(table: &Table<'_>) -> Result<Vec<f64>> {
    let (data, rows) = (table.data, table.rows());
    let sign = |(output, name): (usize, &String)| {
        let sign = data.y(rows.iter().copied().min().unwrap_or_default())[output].signum();
        let stray = rows.iter().copied().filter(|&row| data.y(row)[output] * sign <= 0.0).min();
        let problem = "with rtol an output must keep one sign and never be zero; use tol or atol".into();
        stray.map_or(Ok(sign), |row| Err(Error::Value { row, column: name.clone(), problem }))
    };
    data.output_names.iter().enumerate().map(sign).collect()
}
