//! What a caller may ask of a fit.

mod knowledge;
mod recipe;

use std::time::Duration;

use crate::data::Data;
use crate::error::{Result, require};
use crate::limits::{MAX_CELLS, MAX_DEGREE, MAX_SPLINE_DEGREE};
use crate::model::Outside;
use crate::options::{Knots, options};
use crate::partition::{Metric, PartitionKind};
use crate::report::Norm;

pub use knowledge::Knowledge;
pub use recipe::{Recipe, Trainer};

const DEFAULT_TOL: f64 = 1e-6;

options! {
    /// The options of [`fit`](crate::fit). Write the ones you need, then `..Default::default()`.
    pub struct FitOptions {
        "Accuracy" {
            /// The error to reach on points that were not trained on, over each output's standard deviation.
            /// 1e-6 unless this, `atol` or `rtol` is given.
            tol: Option<f64>,
            /// The error to reach in the outputs' units: one for all, or one for each. With `tol`, both must hold.
            atol: Option<Vec<f64>>,
            /// The measure of error that the tolerances bound: rms unless given.
            norm: Norm,
            /// Turn validation off to compress: the tolerance then applies to the given rows, and none are held out.
            validate: bool = true,
            /// Leaves out and counts rows with a missing value, NaN or an infinity, which are otherwise an error.
            drop_missing: bool,
        }
        "Model" {
            /// The kind of partition. By default a spline in one input, or with `knots` or `spline_degree`, and
            /// otherwise rbf or patches, whichever does better.
            partition: Option<PartitionKind>,
            /// The degree of a spline partition's B-splines: 1 for hats, unless given. One input with no `knots`
            /// defaults to 0, for pieces whose breaks and continuity come from the rows.
            spline_degree: Option<usize>,
            /// The number of a spline partition's trained inner knots along each input, or their fixed places.
            knots: Option<Knots>,
            /// Fixes the number of cells.
            cells: Option<usize>,
            /// Fixes the total degree of every cell's polynomial.
            degree: Option<usize>,
            /// Fixes how the cells of an RBF partition measure distance.
            metric: Option<Metric>,
            /// The most parameters that the model may have. By default, 2,000 of one net bear on any one output.
            max_params: Option<usize>,
            /// The range of each input, if it is not that of the data.
            domain: Option<Vec<(f64, f64)>>,
            /// What the model does outside its domain: linear unless given.
            outside: Outside,
            /// Outliers, constraints, periods and scales.
            knowledge: Knowledge,
            /// The trainer and the other knobs of the papers.
            recipe: Recipe,
        }
        "Running" {
            /// When this has passed, the best model so far is returned.
            time_limit: Option<Duration>,
            /// Decides which rows are held out and sampled.
            seed: u64,
            /// Threads to use, by default one for each core. The model does not depend on it.
            threads: Option<usize>,
        }
    }
}

impl FitOptions {
    /// The default options, with a relative tolerance.
    pub fn tol(tol: f64) -> Self {
        Self { tol: Some(tol), ..Self::default() }
    }

    /// Refuses what is impossible for any table.
    pub(crate) fn check_alone(&self) -> Result<()> {
        let atols = self.atol.iter().flatten().map(|&atol| ("atol", atol));
        for (name, value) in self.tol.map(|tol| ("tol", tol)).into_iter().chain(atols) {
            require!(value > 0.0 && value.is_finite(), Option(name): "{name} must be a positive number, not {value}");
        }
        require!(self.max_params != Some(0), Option("max_params"): "max_params must be at least 1");
        require!(self.time_limit != Some(Duration::ZERO), Option("time_limit"): "time_limit must be positive");
        let (cells, degree, spline_degree) =
            (self.cells.unwrap_or(1), self.degree.unwrap_or(0), self.spline_degree.unwrap_or(0));
        require!((1..=MAX_CELLS).contains(&cells), Option("cells"): "cells must be from 1 to {MAX_CELLS}, not {cells}");
        require!(degree <= MAX_DEGREE, Option("degree"): "degree must be from 0 to {MAX_DEGREE}, not {degree}");
        require!(
            spline_degree <= MAX_SPLINE_DEGREE,
            Option("spline_degree"): "spline_degree must be from 0 to {MAX_SPLINE_DEGREE}, not {spline_degree}"
        );
        Ok(())
    }

    /// Refuses what is impossible for a table of this shape.
    pub(crate) fn check(&self, data: &Data<'_>) -> Result<()> {
        self.check_alone()?;
        self.knowledge.check(data)?;
        require!(
            self.knowledge.rtol.is_none() || self.tol.is_none() && self.atol.is_none(),
            Conflict("rtol"): "rtol takes the place of tol and atol"
        );
        let outputs = data.outputs();
        require!(self.validate || data.validation.is_none(), Conflict("validation"): "validation rows are given, but validation is turned off");
        if let Some(atol) = &self.atol {
            require!([1, outputs].contains(&atol.len()), Option("atol"): "atol has {} values for {outputs} outputs", atol.len());
        }
        if let Some(max_params) = self.max_params {
            require!(
                max_params >= outputs,
                Option("max_params"): "max_params must be at least {outputs}, one for each output, not {max_params}"
            );
        }
        if let Some(domain) = &self.domain {
            require!(domain.len() == data.inputs(), Option("domain"): "domain has {} ranges for {} inputs", domain.len(), data.inputs());
            for (name, (low, high)) in data.input_names.iter().zip(domain) {
                require!(
                    (high - low).is_finite(),
                    Option("domain"): "the domain of {name:?} must have finite bounds, not [{low}, {high}]"
                );
                require!(low <= high, Option("domain"): "the domain of {name:?} is reversed: [{low}, {high}]");
            }
        }
        Ok(())
    }

    /// The relative tolerance in force.
    pub(crate) fn relative_tol(&self) -> Option<f64> {
        self.tol.or(self.knowledge.rtol).or(self.atol.is_none().then_some(DEFAULT_TOL))
    }

    /// The absolute tolerance in force for an output.
    pub(crate) fn absolute_tol(&self, output: usize) -> Option<f64> {
        self.atol.as_ref().map(|atol| atol[output % atol.len()])
    }
}
