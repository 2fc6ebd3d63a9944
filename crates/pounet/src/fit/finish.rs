//! Turns the chosen candidates into a model, with its report and its uncertainty.

use std::time::Instant;

use super::assess::{Estimate, Standing, uncertainty};
use super::candidate::Candidate;
use super::empty;
use super::options::FitOptions;
use super::prepare::{Coordinates, Source, Target};
use super::tame::tame;
use crate::error::{Result, require};
use crate::model::{Input, Model, Output, Outside};
use crate::net::{Body, Map};
use crate::report::{History, OutputReport, Report, StopReason, Validation};

/// Groups of rows that the uncertainty is worked out on.
const SAMPLE: usize = 8192;

/// An error that is so many times that near the rows lies mostly between them.
const BETWEEN: f64 = 1.5;

/// The candidate that gives some of a model's outputs.
pub(super) struct Part<'a> {
    pub candidate: Candidate<'a>,
    /// Where those stand among the candidate's own.
    pub places: Vec<usize>,
    pub history: Option<History>,
}

impl<'a> Part<'a> {
    pub fn whole(candidate: Candidate<'a>) -> Self {
        Self { places: (0..candidate.diagnoses().len()).collect(), candidate, history: None }
    }
}

/// A model but for its uncertainty. Errors are over the outputs' scales.
pub(crate) struct Outcome {
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub output_axis: bool,
    pub body: Body,
    pub estimates: Vec<Estimate>,
    /// Why it could do no better, in case it did not converge.
    pub reason: StopReason,
    pub validation: Validation,
    pub rows: usize,
}

/// `halt` is what cut the fit short, if anything did.
pub(super) fn finish(mut parts: Vec<Part<'_>>, halt: Option<StopReason>, started: Instant) -> Result<Model> {
    parts.sort_by_key(|part| part.candidate.prepared().view.outputs[part.places[0]]);
    // A log needs the inputs that were made for it, and any other net can take those.
    let logs = |part: &&Part<'_>| {
        part.candidate.prepared().source.coordinates.axes.iter().filter(|axis| axis.map == Map::Log).count()
    };
    let prepared = parts.iter().max_by_key(logs).unwrap_or(&parts[0]).candidate.prepared();
    let (table, inputs) = (&prepared.table, &prepared.source.coordinates.inputs);
    let (mut columns, mut bodies) = (Vec::new(), Vec::new());
    for Part { candidate, places, .. } in &parts {
        let (coordinates, diagnoses) = (&candidate.prepared().source.coordinates, candidate.diagnoses());
        let body =
            if places.len() == diagnoses.len() { candidate.body().clone() } else { candidate.body().select(places) };
        let (targets, estimates) = (&coordinates.outputs, candidate.reported().0);
        let outputs = places.iter().map(|&place| targets[place].column).collect();
        bodies.push((outputs, coordinates.wrap(body, places, inputs)));
        columns.extend(places.iter().map(|&place| (&targets[place], estimates[place], diagnoses[place])));
    }
    columns.sort_by_key(|(target, ..)| target.column);
    let (_, estimate, mut diagnosis) =
        *columns.iter().max_by(|a, b| a.1.share.total_cmp(&b.1.share)).unwrap_or(&columns[0]);
    diagnosis.limit = halt.or(diagnosis.limit);
    // The errors of a log are relative to each value.
    let in_units = |(target, own, _): &(&Target, Estimate, _)| match target.unit() {
        unit if target.output.relative => {
            Estimate { rms: unit * own.rms, max: (unit * own.max).min(100.0).exp_m1(), ..*own }
        }
        _ => *own,
    };
    let is_by_patches = parts.iter().all(|part| part.candidate.body().patches() > 0)
        && prepared.view.validation == Validation::Holdout
        && !prepared.is_uneven();
    let outcome = Outcome {
        inputs: inputs.clone(),
        outputs: columns.iter().map(|(target, ..)| target.output.clone()).collect(),
        output_axis: table.data.output_axis,
        body: Body::stack(bodies),
        estimates: columns.iter().map(in_units).collect(),
        reason: match diagnosis.stop_reason(estimate.standing) {
            // The rows may be at their noise, and the region between them far from it.
            StopReason::NoiseFloor if estimate.rms < BETWEEN * estimate.on_rows => StopReason::NoiseFloor,
            StopReason::TooFewRows | StopReason::NoiseFloor if prepared.plan.goal.is_on_sheet => StopReason::ThinRows,
            StopReason::NoiseFloor => StopReason::TooFewRows,
            reason => reason,
        },
        // Patches leave out each row in turn.
        validation: if is_by_patches { Validation::CrossValidation } else { prepared.view.validation },
        rows: table.summary.rows,
    };
    let mut model = outcome.into_model(table.options, started)?;
    for ((report, (target, estimate, diagnosis)), output) in
        model.report.outputs.iter_mut().zip(&columns).zip(&model.outputs)
    {
        report.noise = diagnosis.noise * target.unit() * output.scale;
        report.error_near_rows =
            (estimate.rms > BETWEEN * estimate.on_rows).then(|| report.error * estimate.on_rows / estimate.rms);
    }
    (model.report.dropped_rows, model.report.history) = (table.summary.dropped, parts[0].history.clone());
    let source =
        Source { coordinates: Coordinates::of_model(&model.inputs, &model.outputs), ..prepared.source.clone() };
    let step = prepared.len().div_ceil(SAMPLE);
    let rows = source.rows(&prepared.chosen(&|group| group % step == 0).concat());
    if table.options.validate {
        // A given domain is all inside.
        model.region = table.layout().region(&model.inputs).filter(|_| table.options.domain.is_none());
        tame(&mut model, table, &rows);
    }
    model.uncertainty = uncertainty(&model, &rows);
    if table.options.validate && table.options.domain.is_some() {
        empty::cover(&mut model, table)?;
    }
    // Along a face of the box, a tangent may fall where the model rises.
    let is_held = table.options.knowledge.is_monotone() && inputs.len() > 1 && table.options.outside == Outside::Linear;
    Ok(if is_held { model.with_outside(Outside::Clamp) } else { model })
}

impl Outcome {
    pub fn into_model(self, options: &FitOptions, started: Instant) -> Result<Model> {
        let report =
            |(output, own): (&Output, &Estimate)| output.report(own.rms, own.max, options.relative_tol().is_some());
        let outputs: Vec<_> = self.outputs.iter().zip(&self.estimates).map(report).collect();
        let is_finite = outputs.iter().all(|output| output.abs_max_error.is_finite() && output.abs_error.is_finite());
        require!(is_finite && self.body.is_finite(), Data: "no finite model fits these rows; rescale the outputs or the weights");
        let ((error, max_error), (n_params, cells, degree)) = (OutputReport::worst(&outputs), self.body.size());
        let converged = self.estimates.iter().all(|estimate| estimate.standing > Standing::Short);
        let report = Report {
            converged,
            stop_reason: if converged && self.reason != StopReason::Diverged {
                StopReason::Tolerance
            } else {
                self.reason
            },
            error,
            max_error,
            tol: options.relative_tol(),
            atol: (0..outputs.len()).map(|output| options.absolute_tol(output)).collect(),
            outputs,
            norm: options.norm,
            validation: self.validation,
            rows: self.rows,
            dropped_rows: 0,
            calls: None,
            n_params,
            cells,
            degree,
            breaks: Vec::new(),
            log_inputs: Vec::new(),
            outliers: Vec::new(),
            empty_part: None,
            history: None,
            solution: None,
            seconds: started.elapsed().as_secs_f64(),
        };
        Ok(Model::new(self.inputs, self.outputs, self.output_axis, options.outside, self.body, report))
    }
}
