//! What either method ends with, and how that becomes a model.

use std::time::Instant;

use super::options::SolveOptions;
use super::setting::{Setting, add_knot, grid_points, measure};
use crate::calculus::gauss;
use crate::error::Result;
use crate::model::{Input, Model, Output};
use crate::net::Body;
use crate::piecewise::places;
use crate::report::{History, Norm, Report, Solution, StopReason, Validation};

/// Points that are compared at once.
const BATCH: usize = 1 << 18;

pub(super) struct Answer {
    pub inputs: Vec<Input>,
    pub output: Output,
    pub body: Body,
    /// The estimated RMS and largest error, in the solution's units.
    pub errors: (f64, f64),
    pub mean: f64,
    /// Why it could do no better, in case it did not converge.
    pub reason: StopReason,
    pub solution: Solution,
    pub history: Option<History>,
}

impl Answer {
    pub fn into_model(self, setting: &Setting<'_>, options: &SolveOptions, started: Instant) -> Model {
        let (scale, tol) = (self.output.scale, options.relative_tol());
        let (output, converged) = (
            self.output.report(self.errors.0 / scale, self.errors.1 / scale, tol.is_some()),
            self.errors.0 <= options.allowed(scale),
        );
        let report = Report {
            converged,
            stop_reason: if converged { StopReason::Tolerance } else { self.reason },
            error: output.error,
            max_error: output.max_error,
            outputs: vec![output],
            tol,
            atol: options.atol.map(|atol| vec![atol]),
            norm: Norm::Rms,
            validation: Validation::FinerSolution,
            rows: 0,
            dropped_rows: 0,
            calls: None,
            n_params: 0,
            cells: 0,
            degree: 0,
            breaks: Vec::new(),
            log_inputs: Vec::new(),
            outliers: Vec::new(),
            empty_part: None,
            history: self.history,
            solution: Some(self.solution),
            seconds: started.elapsed().as_secs_f64(),
        };
        let model = Model::new(self.inputs, vec![self.output], false, options.outside, self.body, report);
        if setting.solids == [setting.geometry.domain()] { model } else { model.with_solids(setting.solids.clone()) }
    }
}

/// The RMS and the largest difference between the first model and a function, by Gauss's rule between the
/// knots of all the models.
pub(super) fn distance(
    setting: &Setting<'_>,
    models: &[&Model],
    other: impl Fn(&[f64]) -> Result<Vec<f64>>,
) -> Result<(f64, f64)> {
    let mut knots = setting.geometry.knots.clone();
    for (input, places) in
        models.iter().filter_map(|model| model.knots()).flat_map(|knots| knots.into_iter().enumerate())
    {
        places.into_iter().for_each(|x| _ = add_knot(&mut knots[input], x));
    }
    let degree = models.iter().map(|model| model.report().degree).max().unwrap_or_default();
    let (nodes, weights): (Vec<f64>, Vec<f64>) = gauss(degree + 4).into_iter().unzip();
    let shares: Vec<f64> = places(vec![nodes.len(); knots.len()])
        .map(|node| node.iter().map(|&node| 0.5 * weights[node]).product())
        .collect();
    let bounds = |place: Vec<usize>| {
        knots.iter().zip(place).map(|(knots, piece)| (knots[piece], knots[piece + 1])).collect::<Vec<_>>()
    };
    let boxes: Vec<_> = places(knots.iter().map(|knots| knots.len() - 1).collect())
        .map(bounds)
        .filter(|bounds| setting.geometry.holds(bounds))
        .collect();
    let (mut squares, mut max) = (0.0, 0.0f64);
    for boxes in boxes.chunks(BATCH.div_ceil(shares.len())) {
        let mut x = Vec::new();
        boxes.iter().for_each(|bounds| grid_points(bounds, &vec![&nodes[..]; knots.len()], &mut x));
        let misses = models[0].eval(&x)?.into_iter().zip(other(&x)?).map(|(own, other)| own - other);
        for (miss, weight) in
            misses.zip(boxes.iter().flat_map(|bounds| shares.iter().map(|share| share * measure(bounds))))
        {
            (squares, max) = (squares + weight * miss * miss, max.max(miss.abs()));
        }
    }
    Ok(((squares / boxes.iter().map(|bounds| measure(bounds)).sum::<f64>()).sqrt(), max))
}
