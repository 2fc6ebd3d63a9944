//! A net with its assessment. It never changes, so whatever is done to a net after that is judged anew.

use std::sync::Arc;

use rayon::prelude::*;

use super::assess::{Assessment, Diagnosis, Errors, Estimate, Score, Standing, errors_on, pooled};
use super::prepare::{Prepared, Scaling, spread};
use crate::net::{Body, Evaluator, Mean, Net, SplineForm};
use crate::partition::Rbf;
use crate::piecewise::Chain;
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::report::StopReason;
use crate::train::{Row, Rows};

/// Rows of a long table that are judged at once.
const CHUNK: usize = 1 << 13;

#[derive(Clone)]
pub(crate) struct Candidate<'a> {
    prepared: Arc<Prepared<'a>>,
    body: Arc<Body>,
    assessment: Assessment,
    diagnoses: Vec<Diagnosis>,
    /// Of all outputs, the largest RMS residual.
    pub misfit: f64,
    /// Whether it passes through rows that are known or shown to be exact.
    pub interpolates: bool,
}

impl<'a> Candidate<'a> {
    /// `assessment` is a method's, from its validation. The net is also measured as the model will give it, within
    /// its bounds, on the table's rows and on the validation rows, and the worse figures stand. No net converges before
    /// it has met every row. `limit` is what ended the method, if not its own lack of progress.
    pub fn new(prepared: &Arc<Prepared<'a>>, body: Body, assessment: Assessment, limit: Option<StopReason>) -> Self {
        let (Prepared { source, plan, table, .. }, outputs) = (&**prepared, prepared.plan.outputs());
        let ranges: Vec<_> = source.coordinates.outputs.iter().map(|output| output.range()).collect();
        let clamped = |rows: &Rows| {
            let of_output = |(output, values): (usize, Vec<f64>)| {
                let miss =
                    |(row, value): (usize, f64)| rows.y(row, output) - value.clamp(ranges[output].0, ranges[output].1);
                Errors::new(&values.into_iter().enumerate().map(miss).collect::<Vec<_>>(), rows.weights())
            };
            rows.values(&body, outputs).into_iter().enumerate().map(of_output).collect::<Vec<_>>()
        };
        let given = prepared.given_rows().as_ref().map(clamped);
        let measured = |rows: &[u32]| {
            let chunks: Vec<_> = rows.par_chunks(CHUNK).map(|chunk| clamped(&source.rows(chunk))).collect();
            let measured = [chunks.into_iter().reduce(pooled), given.clone()];
            let worse = |(output, &estimate): (usize, &Estimate)| {
                let each =
                    measured.iter().flatten().map(|own| Estimate::new(&plan.goal, output, None, Some(own[output])));
                let worse = each.clone().fold(estimate, Estimate::or_worse);
                // Most rows of a long table are fresh to a net of its sample, and all methods share them.
                let fresh = each.take(1).find(|_| table.is_sample() && body.patches() == 0 && !prepared.is_uneven());
                fresh.map_or(worse, |Estimate { likely, effective_rows, .. }| Estimate {
                    likely,
                    effective_rows,
                    ..worse
                })
            };
            Assessment(assessment.0.iter().enumerate().map(worse).collect())
        };
        let mut judged = measured(&table.judged);
        // Patches have measured every row already, but not within bounds.
        let is_unproven = body.patches() == 0 || !table.options.knowledge.bounds.is_empty();
        if table.judged.len() < table.summary.rows && is_unproven && judged.standing() > Standing::Short {
            judged = measured(&table.data.usable());
        }

        let rows = source.means(&prepared.chosen(&|_| true));
        let residuals = rows.residuals(&body);
        let mut diagnoses = Diagnosis::of_each(&rows, &residuals, &assessment.0, &plan.goal);
        let misfit = residuals.iter().map(|own| Errors::new(own, rows.weights()).rms()).fold(0.0, f64::max);
        for (output, diagnosis) in diagnoses.iter_mut().enumerate() {
            let beyond =
                |row: usize| rows.y(row, output) - rows.y(row, output).clamp(ranges[output].0, ranges[output].1);
            let beyond = Errors::new(&(0..rows.len()).map(beyond).collect::<Vec<_>>(), rows.weights()).rms();
            diagnosis.is_clamped = beyond > assessment.0[output].rms;
            diagnosis.limit = limit;
        }
        Self {
            prepared: Arc::clone(prepared),
            body: Arc::new(body),
            assessment: judged,
            diagnoses,
            misfit,
            interpolates: false,
        }
    }

    /// The same, from a method that has weighed the evidence for noise itself. `noise` is for each output.
    pub fn with_noise(mut self, noise: &[f64]) -> Self {
        for ((diagnosis, estimate), &noise) in self.diagnoses.iter_mut().zip(&self.assessment.0).zip(noise) {
            *diagnosis = diagnosis.with_noise(noise, estimate.rms);
        }
        Self { interpolates: noise.iter().all(|&noise| noise == 0.0), ..self }
    }

    /// Whether it is to be kept in the place of another. Of exact rows, a net that misses them by a good part of what
    /// is in doubt between them has to converge to be kept.
    pub fn replaces(&self, other: &Self) -> bool {
        let misses = |own: &Self, exact: &Self| {
            exact.interpolates
                && !own.converged()
                && own.misfit > 0.05 * exact.assessment.0[0].rms + 10.0 * exact.misfit
        };
        misses(other, self) || self.score() >= other.score() && !misses(self, other)
    }

    /// The mean of the rows, for a method that was cut short before it had a net.
    pub fn constant(prepared: &Arc<Prepared<'a>>, limit: StopReason) -> Self {
        let (plan, inputs) = (&prepared.plan, prepared.plan.caps.len());
        let body = if prepared.view.scaling == Scaling::Exact {
            let ends = vec![plan.domain[0].0, plan.domain[0].1.max(plan.domain[0].0.next_up())];
            Body::spline(SplineForm::Chain(Chain::new(ends, Vec::new(), &[vec![vec![0.0]; plan.outputs()]])))
        } else {
            let polynomials = vec![Polynomial::zero(Frame::unit(inputs), Terms::constant(inputs), plan.outputs())];
            Body::Rbf(Evaluator::new(Net { partition: Rbf::single(plan.metric, &plan.varies()), polynomials }))
        };
        let errors = errors_on(&prepared.source.rows(&spread(&prepared.table.rows, 1000, 0).0), &body);
        Self::new(prepared, body, Assessment::new(&plan.goal, None, Some(&errors)), Some(limit))
    }

    /// The same net, once larger ones have been tried and did no better.
    pub fn unlimited(mut self) -> Self {
        self.diagnoses.iter_mut().for_each(|own| own.limit = own.limit.filter(|&limit| limit != StopReason::MaxParams));
        self
    }

    /// The mean of two nets in the same coordinates.
    pub fn mean(&self, other: &Self) -> Self {
        let body = Body::Mean(Box::new(Mean { members: [self, other].map(|own| (0.5, own.body().clone())).into() }));
        let mean = |((own, other), difference): ((&Estimate, &Estimate), f64)| own.mean(other, difference);
        let estimates = self
            .assessment
            .0
            .iter()
            .zip(&other.assessment.0)
            .zip(self.differences(other, &Vec::from_iter(0..self.diagnoses.len())));
        Self::new(&self.prepared, body, Assessment(estimates.map(mean).collect()), self.diagnoses[0].limit)
    }

    /// For each of its outputs, the RMS difference from an output of another net in the same coordinates. It is taken
    /// midway between neighbouring rows, where neither has been fitted to the noise.
    pub fn differences(&self, other: &Self, theirs: &[usize]) -> Vec<f64> {
        let groups = self.prepared.chosen(&|_| true);
        let step = groups.len().div_ceil(4096);
        let values = |Self { prepared, body, .. }: &Self| {
            let (source, last) = (&prepared.source, groups.len() - 1);
            let middles =
                Rows::build(prepared.plan.caps.len(), 0, last.div_ceil(step).max(1), |index, Row { u, .. }| {
                    let [a, b] = [index * step, last.min(index * step + 1)]
                        .map(|group| source.data.x(groups[group][0] as usize));
                    let middle: Vec<f64> = a.iter().zip(b).map(|(a, b)| 0.5 * (a + b)).collect();
                    u.iter_mut().zip(&source.coordinates.axes).for_each(|(u, axis)| *u = axis.at(&middle));
                });
            middles.values(&**body, prepared.plan.outputs())
        };
        let (own, others) = (values(self), values(other));
        let rms = |(own, &output): (&Vec<f64>, &usize)| {
            (own.iter().zip(&others[output]).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / own.len() as f64).sqrt()
        };
        own.iter().zip(theirs).map(rms).collect()
    }

    /// Its estimates, with the error beside a sheet of rows that no choice of net can remove.
    pub fn reported(&self) -> Assessment {
        let (goal, own) = (&self.prepared.plan.goal, self.assessment.clone());
        let Some(sheet) = self.prepared.table.layout().sheet.filter(|_| goal.is_on_sheet) else { return own };
        own.with_region(goal, &vec![Errors::even(sheet.error_beside(self.misfit)); self.diagnoses.len()])
    }

    pub fn prepared(&self) -> &Arc<Prepared<'a>> {
        &self.prepared
    }

    pub fn body(&self) -> &Body {
        &self.body
    }

    pub fn assessment(&self) -> &Assessment {
        &self.assessment
    }

    /// For each output.
    pub fn diagnoses(&self) -> &[Diagnosis] {
        &self.diagnoses
    }

    /// Parameters for each output.
    pub fn size(&self) -> usize {
        self.body.size().0 / self.diagnoses.len()
    }

    pub fn score(&self) -> Score {
        // Only a net that was searched for can have been lucky, and among converged ones every number counts.
        let copied = if self.converged() { 0 } else { self.body.row_params() / self.diagnoses.len() };
        Score::new(&self.assessment.0, self.size() - copied)
    }

    pub fn converged(&self) -> bool {
        self.assessment.standing() > Standing::Short
    }
}
