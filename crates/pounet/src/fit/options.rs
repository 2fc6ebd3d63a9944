//! What a caller may ask of a fit.

use std::time::Duration;

use crate::data::Data;
use crate::error::{Result, require};
use crate::limits::{MAX_CELLS, MAX_DEGREE};
use crate::model::Outside;
use crate::partition::Metric;
use crate::report::Norm;

const DEFAULT_TOL: f64 = 1e-6;

/// The options of [`fit`](crate::fit). Write the ones you need, then `..Default::default()`.
#[derive(Clone, Debug, PartialEq)]
pub struct FitOptions {
    /// The error to reach, over each output's standard deviation. 1e-6 unless this or `atol` is given.
    pub tol: Option<f64>,
    /// The error to reach in the outputs' units: one for all, or one for each. With `tol`, both must hold.
    pub atol: Option<Vec<f64>>,
    /// The measure of error that the tolerances bound.
    pub norm: Norm,
    /// The most parameters that the model may have. By default, 2,000 bear on any one output.
    pub max_params: Option<usize>,
    /// When this has passed, the best model so far is returned.
    pub time_limit: Option<Duration>,
    /// Fixes the number of cells.
    pub cells: Option<usize>,
    /// Fixes the total degree of every cell.
    pub degree: Option<usize>,
    /// Fixes the kind of metric, which otherwise follows from the numbers of inputs and rows.
    pub metric: Option<Metric>,
    /// With `false`, the tolerance applies to the given rows, and nothing is known of other points.
    pub validate: bool,
    /// The range of each input, if it is not that of the data.
    pub domain: Option<Vec<(f64, f64)>>,
    /// What the model does outside its domain.
    pub outside: Outside,
    /// Leaves out and counts rows that hold NaN or an infinity, which are otherwise an error.
    pub drop_missing: bool,
    /// Decides which rows are held out and sampled.
    pub seed: u64,
    /// Threads to use, by default one for each core. The model does not depend on it.
    pub threads: Option<usize>,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self {
            tol: None,
            atol: None,
            norm: Norm::Rms,
            max_params: None,
            time_limit: None,
            cells: None,
            degree: None,
            metric: None,
            validate: true,
            domain: None,
            outside: Outside::Linear,
            drop_missing: false,
            seed: 0,
            threads: None,
        }
    }
}

impl FitOptions {
    /// The default options, with a relative tolerance.
    pub fn tol(tol: f64) -> Self {
        Self { tol: Some(tol), ..Self::default() }
    }

    /// Refuses what is impossible whatever the table's values are.
    pub(super) fn check(&self, data: &Data<'_>) -> Result<()> {
        let atols = self.atol.iter().flatten().map(|&atol| ("atol", atol));
        for (name, value) in self.tol.map(|tol| ("tol", tol)).into_iter().chain(atols) {
            require!(value > 0.0 && value.is_finite(), "{name} must be a positive number, not {value}");
        }
        if let Some(atol) = &self.atol {
            require!(
                [1, data.outputs()].contains(&atol.len()),
                "atol has {} values for {} outputs",
                atol.len(),
                data.outputs()
            );
        }
        if let Some(max_params) = self.max_params {
            require!(
                max_params >= data.outputs(),
                "max_params must be at least {}, one for each output, not {max_params}",
                data.outputs()
            );
        }
        require!(self.time_limit != Some(Duration::ZERO), "time_limit must be positive");
        let (cells, degree) = (self.cells.unwrap_or(1), self.degree.unwrap_or(0));
        require!((1..=MAX_CELLS).contains(&cells), "cells must be from 1 to {MAX_CELLS}, not {cells}");
        require!(degree <= MAX_DEGREE, "degree must be from 0 to {MAX_DEGREE}, not {degree}");
        if let Some(domain) = &self.domain {
            require!(domain.len() == data.inputs(), "domain has {} ranges for {} inputs", domain.len(), data.inputs());
            for (name, (low, high)) in data.input_names.iter().zip(domain) {
                require!(
                    (high - low).is_finite(),
                    "the domain of {name:?} must have finite bounds, not [{low}, {high}]"
                );
                require!(low <= high, "the domain of {name:?} is reversed: [{low}, {high}]");
            }
        }
        Ok(())
    }

    /// The relative tolerance in force.
    pub(super) fn relative_tol(&self) -> Option<f64> {
        self.tol.or(self.atol.is_none().then_some(DEFAULT_TOL))
    }

    /// The absolute tolerance in force, for each output.
    pub(super) fn absolute_tols(&self, outputs: usize) -> Option<Vec<f64>> {
        self.atol.as_ref().map(|atol| atol.iter().copied().cycle().take(outputs).collect())
    }
}
