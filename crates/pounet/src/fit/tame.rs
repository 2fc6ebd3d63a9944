//! Keeps a model near the data's range in all of its box, where it has no rows too.

use super::methods::kriging::{Prior, Process};
use super::prepare::Table;
use crate::model::Model;
use crate::net::{Band, Body, Feature, Handover, Kernel, Tamed, Warped};
use crate::train::{Row, Rows, UNINTERRUPTED, finished};

/// Operations that looking for wild values may take, and the fewest and the most points that are looked at.
const LOOKING: (usize, usize, usize) = (20_000_000, 1024, 4096);
/// In ranges of the data beyond that range: where a value is wild, where levelling starts, and where it ends.
const WILD: f64 = 0.6;
const LEVELLED: (f64, f64) = (0.35, 0.7);
/// A model with less error may be right to go far beyond its rows' values where it has data, as at a peak in a corner.
const TRUSTED: (f64, f64) = (0.15, 4.0);
/// Widths of the handover, in a box whose sides are 2 long.
const RAMPS: [f64; 6] = [0.6, 0.35, 0.2, 0.1, 0.05, 0.025];
/// An output of one sign keeps it if it spans this ratio.
const DECADES: f64 = 30.0;
/// Rows of the background.
const BACKGROUND_ROWS: usize = 96;

/// Points in the user's units, in the coordinates of a model's net.
fn scaled(model: &Model, points: &[Vec<f64>]) -> Rows {
    Rows::build(model.n_inputs(), 0, points.len(), |index, Row { u, .. }| {
        u.iter_mut().zip(&points[index]).zip(&model.inputs).for_each(|((u, &x), input)| *u = input.scaled(x));
    })
}

/// `rows` are some of the table's, in the coordinates of the model's net and in order in space.
pub(super) fn tame(model: &mut Model, table: &Table<'_>, rows: &Rows) {
    // A spline would lose its exact calculus here. In one input it is bridged as it is made, and can take bounds.
    let is_spline = model.body.parts(model.n_outputs()).iter().all(|(_, part)| matches!(part, Body::Spline(_)));
    if is_spline && (model.n_inputs() > 1 || table.summary.moments.iter().all(|own| sign_to_keep(own.range).is_none()))
    {
        return;
    }
    let (layout, half) = (table.layout(), (LOOKING.0 / model.operations().max(1)).clamp(LOOKING.1, LOOKING.2) / 2);
    // Half of the points are pushed to the sides of the box, where nets do worst.
    let probes = [0.0, 0.25].map(|push| layout.all_over(&model.inputs, half, push)).concat();
    let values_at = |points: &[Vec<f64>]| scaled(model, points).values(&model.body, model.n_outputs());
    let (values, region, within) = (
        values_at(&probes),
        layout.region(&model.inputs),
        std::cell::LazyCell::new(|| values_at(&layout.probes(table, LOOKING.1))),
    );
    let (mut bands, mut nearest) = (Vec::new(), f64::MAX);
    for (index, values) in values.iter().enumerate() {
        let (output, (low, high)) = (&model.outputs[index], table.summary.moments[index].range);
        let bounded = |value: f64| (output.clamp(output.offset + output.scale * value) - output.offset) / output.scale;
        let ([mut low, mut high], range) =
            ([low, high].map(|end| (end - output.offset) / output.scale), (high - low) / output.scale);
        let wild = |(low, high): (f64, f64)| {
            let tame = low - WILD * (high - low)..=high + WILD * (high - low);
            (0..probes.len()).filter(move |&probe| range > 0.0 && !tame.contains(&bounded(values[probe])))
        };
        // Tracks in few inputs pass close to any peak.
        let may_peak = layout.gaps.is_none() || model.n_inputs() > 3;
        let is_trusted = may_peak && model.report.outputs[index].abs_error < TRUSTED.0 * output.scale;
        // With even rows all over its box, an accurate model is wild only where a stray cell comes up.
        if is_trusted
            && layout.sparseness.is_none()
            && model.body.core().size().1 == 1
            && table.options.domain.is_none()
        {
            bands.push(None);
            continue;
        }
        if is_trusted && wild((low, high)).next().is_some() {
            // Without holes, all points but those that were pushed to the sides are where it has data.
            let within = within[index].iter().chain(&values[..if region.is_some() { 0 } else { half }]);
            let (least, most) = (low - TRUSTED.1 * range, high + TRUSTED.1 * range);
            (low, high) = within
                .map(|value| value.max(least).min(most))
                .fold((low, high), |(low, high), own| (own.min(low), own.max(high)));
        }
        let distances = wild((low, high)).map(|probe| {
            let is_mild = (values[probe] - 0.5 * (low + high)).abs() < 2.0 * TRUSTED.1 * (high - low);
            if is_mild { f64::MAX } else { layout.distance(&probes[probe]) }
        });
        let (distance, range) = (distances.reduce(f64::min), high - low);
        nearest = nearest.min(distance.unwrap_or(f64::MAX));
        bands.push(distance.map(|_| Band {
            low: low - LEVELLED.0 * range,
            high: high + LEVELLED.0 * range,
            room: (LEVELLED.1 - LEVELLED.0) * range,
        }));
    }
    if bands.iter().any(Option::is_some) && !is_spline {
        // The handover is well under way where the net blows up. Short of that, it is likely to be better than the background.
        let ramp = RAMPS.into_iter().find(|&ramp| ramp < 1.3 * nearest).unwrap_or(RAMPS[RAMPS.len() - 1]);
        let handover = region.map(|region| Handover { background: background(rows, &region.features), region, ramp });
        model.body = Body::Tamed(Box::new(Tamed { inner: model.body.clone(), bands, handover }));
    }
    keep_signs(model, table, &values);
}

/// Of an output with this range, if it has one sign and spans decades.
fn sign_to_keep((low, high): (f64, f64)) -> Option<f64> {
    (low > 0.0 && high > DECADES * low || high < 0.0 && low < DECADES * high).then_some(high.signum())
}

/// Such an output gets zero as a bound, if it comes within its errors of crossing it.
fn keep_signs(model: &mut Model, table: &Table<'_>, values: &[Vec<f64>]) {
    for (index, output) in model.outputs.iter_mut().enumerate().filter(|(_, output)| output.bounds.is_none()) {
        let Some(sign) = sign_to_keep(table.summary.moments[index].range) else { continue };
        let least =
            values[index].iter().map(|value| sign * (output.offset + output.scale * value)).fold(f64::MAX, f64::min);
        if least < model.report.outputs[index].abs_max_error {
            output.bounds = Some(if sign > 0.0 { (Some(0.0), None) } else { (None, Some(0.0)) });
            model.bounded = true;
        }
    }
}

/// A process through a few rows that are far apart, with a kernel too rough to overshoot them much.
fn background(rows: &Rows, features: &[Feature]) -> Body {
    let place = |row: usize| features.iter().map(move |feature| feature.at(rows.u(row, feature.input))[0]);
    let (places, mut picks): (Vec<Vec<f64>>, _) =
        ((0..rows.len()).map(|row| place(row).collect()).collect(), Vec::new());
    let mut distances = vec![f64::MAX; rows.len()];
    while picks.len() < BACKGROUND_ROWS.min(rows.len()) {
        let furthest = (0..rows.len()).max_by(|&a, &b| distances[a].total_cmp(&distances[b])).unwrap_or_default();
        let square = |other: &Vec<f64>| other.iter().zip(&places[furthest]).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        distances.iter_mut().zip(&places).for_each(|(distance, other)| *distance = distance.min(square(other)));
        picks.push(furthest);
    }
    let few = Rows::build(features.len(), rows.outputs(), picks.len(), |index, Row { u, y, weight }| {
        u.copy_from_slice(&places[picks[index]]);
        y.iter_mut().enumerate().for_each(|(output, y)| *y = rows.y(picks[index], output));
        *weight = 1.0;
    });
    let kernel = Kernel {
        rates: vec![1.5 / (features.len() as f64).sqrt(); features.len()],
        softness: 0.1,
        factors: [1.0, 0.0, 0.0],
    };
    let inner =
        Body::Kernels(Box::new(finished(Process::new(&few, &Prior { kernel, nugget: 1e-3 }, UNINTERRUPTED)).mean()));
    Body::Warped(Box::new(Warped { features: features.to_vec(), exponentials: Vec::new(), inner }))
}
