//! What approximating in one input and in several have in common.

use super::samples::Caller;
use crate::data::Data;
use crate::error::Result;
use crate::fit::{Errors, FitOptions, Fitted, Listener, Origin, Plan, Scaling, Table, Verdict};
use crate::net::Body;
use crate::report::{StopReason, Validation};
use crate::train::{Row, Rows, Watch};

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
    pub origin: Origin,
}

impl Run<'_> {
    /// Evaluates the function where it is not known, and lets `fit` make a net of the table.
    pub fn draft<T>(
        &mut self,
        points: &Points,
        scaling: Scaling,
        fit: impl FnOnce(Rows, &Plan) -> (Body, Vec<Errors>, T),
    ) -> Result<(Draft, T)> {
        let watch = self.watch;
        self.with_data(points, |data, options| {
            let table = Table::new(data, options, scaling)?;
            let plan = Plan::new(&table, options)?;
            let (body, errors, rest) = fit(table.merged(|_| true), &plan);
            let (n_params, cells, _) = body.size();
            Listener::new(watch, &plan, &table.outputs, options).publish_errors(
                errors.iter().map(|errors| plan.measure(errors)),
                n_params,
                cells,
            );
            Ok((Draft { body, errors, plan, origin: table.origin() }, rest))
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
    pub fn check(&mut self, draft: &Draft, points: &Points) -> Result<Verdict> {
        let (y, Origin { inputs, outputs, .. }) = (self.caller.values(&points.x)?, &draft.origin);
        let mean_weight = points.weights.iter().sum::<f64>() / points.weights.len() as f64;
        let rows =
            Rows::build(inputs.len(), outputs.len(), points.weights.len(), |index, Row { u, y: scaled, weight }| {
                u.iter_mut()
                    .zip(inputs)
                    .zip(&points.x[index * inputs.len()..])
                    .for_each(|((u, input), &x)| *u = input.scaled(x));
                scaled
                    .iter_mut()
                    .zip(outputs)
                    .zip(&y[index * outputs.len()..])
                    .for_each(|((scaled, output), y)| *scaled = (y - output.offset) / output.scale);
                *weight = points.weights[index] / mean_weight;
            });
        Ok(Verdict::new(&draft.plan, std::iter::once((&rows, &draft.body)), &draft.errors, draft.body.size().0))
    }
}

impl Draft {
    pub fn finish(self, verdict: Verdict, reason: StopReason) -> (Fitted, Origin) {
        (Fitted { body: self.body, verdict, reason, validation: Validation::FreshPoints, history: None }, self.origin)
    }
}
