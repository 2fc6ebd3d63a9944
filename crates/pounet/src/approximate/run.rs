//! What approximating in one input and in several have in common.

use std::sync::Arc;

use super::samples::Caller;
use crate::data::Data;
use crate::error::Result;
use crate::fit::assess::{Assessment, Errors, errors_on};
use crate::fit::methods::publish;
use crate::fit::prepare::{Coordinates, Plan, Prepared, Scaling, Source, Table, View};
use crate::fit::{FitOptions, Outcome};
use crate::net::Body;
use crate::report::{StopReason, Validation};
use crate::train::{Rows, Watch};

pub(super) struct Run<'a> {
    pub caller: Caller<'a>,
    pub domain: &'a [(f64, f64)],
    pub options: &'a FitOptions,
    pub output_names: Option<&'a [String]>,
    pub watch: &'a Watch<'a>,
}

/// Points, one after another, each with the share of the domain that it stands for.
#[derive(Default)]
pub(super) struct Points {
    pub x: Vec<f64>,
    pub weights: Vec<f64>,
}

/// A net that has not been checked on fresh points.
pub(super) struct Draft {
    pub body: Body,
    /// Its own estimate, for each output.
    pub errors: Vec<Errors>,
    pub plan: Plan,
    pub coordinates: Coordinates,
    pub rows: usize,
}

impl Run<'_> {
    /// Evaluates the function where it is not known, and lets `fit` make a net of the table.
    pub fn draft<T>(
        &mut self,
        points: &Points,
        scaling: Scaling,
        fit: impl FnOnce(Arc<Rows>, &Prepared<'_>) -> (Body, Vec<Errors>, T),
    ) -> Result<(Draft, T)> {
        let watch = self.watch;
        self.with_prepared(points, scaling, |prepared| {
            let (body, errors, rest) = fit(Arc::clone(&prepared.folds().training[0]), prepared);
            let ((n_params, cells, _), Prepared { plan, source, table, .. }) = (body.size(), prepared);
            publish(watch, prepared, errors.iter().map(|errors| errors.measure(plan.goal.norm)), (n_params, cells));
            (
                Draft {
                    body,
                    errors,
                    plan: plan.clone(),
                    coordinates: source.coordinates.clone(),
                    rows: table.summary.rows,
                },
                rest,
            )
        })
    }

    /// As [`Self::with_data`], with the table in a net's coordinates.
    pub fn with_prepared<T>(
        &mut self,
        points: &Points,
        scaling: Scaling,
        visit: impl FnOnce(&Prepared<'_>) -> T,
    ) -> Result<T> {
        self.with_data(points, |data, options| {
            let (outputs, validation) = ((0..data.outputs()).collect(), Validation::FreshPoints);
            let table = Arc::new(Table::new(data, options, usize::MAX)?.of_chosen_points());
            Ok(visit(&*Prepared::new(&table, View { outputs, log: Vec::new(), scaling, validation })?))
        })
    }

    /// Evaluates the function where it is not known, and calls `visit` with the table.
    pub fn with_data<T>(
        &mut self,
        points: &Points,
        visit: impl FnOnce(&Data<'_>, &FitOptions) -> Result<T>,
    ) -> Result<T> {
        let y = self.caller.values(&points.x)?;
        let outputs = y.len() / points.weights.len();
        let default_names =
            || (0..outputs).map(|output| if outputs == 1 { "f".to_owned() } else { format!("f{output}") }).collect();
        let data = Data::new(&points.x, self.domain.len(), &y, outputs)?
            .with_weights(&points.weights)?
            .with_input_names(self.caller.names)?;
        let data = data.with_output_names(self.output_names.map_or_else(default_names, <[_]>::to_vec))?;
        self.options.check(&data)?;
        visit(&data, self.options)
    }

    /// Judges a draft on points that it has not seen.
    pub fn check(&mut self, draft: &Draft, points: &Points) -> Result<Assessment> {
        self.with_data(points, |data, _| {
            let weight_unit = points.weights.iter().sum::<f64>() / points.weights.len() as f64;
            let source = Source { data, coordinates: draft.coordinates.clone(), weight_unit };
            let fresh = errors_on(&source.rows(&Vec::from_iter(0..data.rows() as u32)), &draft.body);
            Ok(Assessment::new(&draft.plan.goal, Some(&draft.errors), Some(&fresh)))
        })
    }
}

impl Draft {
    pub fn finish(self, assessment: Assessment, reason: StopReason) -> Outcome {
        let Self { body, coordinates: Coordinates { inputs, outputs, .. }, rows, .. } = self;
        let outputs = outputs.into_iter().map(|target| target.output).collect();
        let (estimates, validation) = (assessment.0, Validation::FreshPoints);
        Outcome { inputs, outputs, output_axis: false, body, estimates, reason, validation, rows }
    }
}
