//! What a caller may ask of a fit.

use std::time::Duration;

use super::knowledge::Knowledge;
use super::recipe::Recipe;
use crate::data::Data;
use crate::error::{Result, require};
use crate::limits::{MAX_CELLS, MAX_DEGREE, MAX_SPLINE_DEGREE, MAX_SPLINE_INPUTS};
use crate::model::Outside;
use crate::partition::{Metric, PartitionKind};
use crate::report::Norm;

const DEFAULT_TOL: f64 = 1e-6;

/// The inner knots of a spline partition.
#[derive(Clone, Debug, PartialEq)]
pub enum Knots {
    /// So many along each input, at places that are trained.
    Count(usize),
    /// For each input, their places, which stay. Each repeat lowers the continuity there by one order.
    At(Vec<Vec<f64>>),
}

/// How a table is fitted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    Rbf,
    Pieces,
    SplineNet,
    Monotone,
    /// A net of a given size.
    Recipe(PartitionKind),
}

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
    /// The kind of partition. By default it is a spline in one input, or if `knots` or `spline_degree` is
    /// given, and otherwise RBF.
    pub partition: Option<PartitionKind>,
    /// The degree of a spline partition's B-splines. By default 1 for hats, except that one input with no
    /// `knots` gets pieces whose breaks and continuity come from the rows, which 0 asks for too.
    pub spline_degree: Option<usize>,
    /// Fixes the knots of a spline partition.
    pub knots: Option<Knots>,
    /// Fixes the number of cells.
    pub cells: Option<usize>,
    /// Fixes the total degree of every cell.
    pub degree: Option<usize>,
    /// Fixes the kind of metric, which otherwise follows from the numbers of inputs and rows.
    pub metric: Option<Metric>,
    /// The trainer and the other knobs of the papers.
    pub recipe: Recipe,
    /// Outliers, constraints, periods and scales.
    pub knowledge: Knowledge,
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
            partition: None,
            spline_degree: None,
            knots: None,
            cells: None,
            degree: None,
            metric: None,
            recipe: Recipe::default(),
            knowledge: Knowledge::default(),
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

    /// Refuses what is impossible for any table.
    pub(crate) fn check_alone(&self) -> Result<()> {
        let atols = self.atol.iter().flatten().map(|&atol| ("atol", atol));
        for (name, value) in self.tol.map(|tol| ("tol", tol)).into_iter().chain(atols) {
            require!(value > 0.0 && value.is_finite(), "{name} must be a positive number, not {value}");
        }
        require!(self.max_params != Some(0), "max_params must be at least 1");
        require!(self.time_limit != Some(Duration::ZERO), "time_limit must be positive");
        let (cells, degree, spline_degree) =
            (self.cells.unwrap_or(1), self.degree.unwrap_or(0), self.spline_degree.unwrap_or(0));
        require!((1..=MAX_CELLS).contains(&cells), "cells must be from 1 to {MAX_CELLS}, not {cells}");
        require!(degree <= MAX_DEGREE, "degree must be from 0 to {MAX_DEGREE}, not {degree}");
        require!(
            spline_degree <= MAX_SPLINE_DEGREE,
            "spline_degree must be from 0 to {MAX_SPLINE_DEGREE}, not {spline_degree}"
        );
        Ok(())
    }

    /// Refuses what is impossible for a table of this shape.
    pub(crate) fn check(&self, data: &Data<'_>) -> Result<()> {
        self.check_alone()?;
        self.knowledge.check(data)?;
        require!(
            self.knowledge.rtol.is_none() || self.tol.is_none() && self.atol.is_none(),
            "rtol takes the place of tol and atol"
        );
        let outputs = data.outputs();
        require!(self.validate || data.validation.is_none(), "validation rows are given, but validation is turned off");
        if let Some(atol) = &self.atol {
            require!([1, outputs].contains(&atol.len()), "atol has {} values for {outputs} outputs", atol.len());
        }
        if let Some(max_params) = self.max_params {
            require!(
                max_params >= outputs,
                "max_params must be at least {outputs}, one for each output, not {max_params}"
            );
        }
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

    /// Refuses options that the chosen partition would have to ignore.
    pub(super) fn route(&self, data: &Data<'_>) -> Result<Route> {
        let (inputs, needs_rbf) = (data.inputs(), data.gradients.is_some() || !self.knowledge.periodic.is_empty());
        let of_splines = self.knots.is_some() || self.spline_degree.is_some();
        let fixed = self.recipe.fixes_size(self.partition);
        let smooth = inputs > 1 && !self.knowledge.is_monotone()
            || needs_rbf
            || self.metric.is_some()
            || self.recipe.gate.is_some()
            || fixed;
        let kind =
            self.partition.unwrap_or(if of_splines || !smooth { PartitionKind::Spline } else { PartitionKind::Rbf });
        self.recipe.check(kind)?;
        let spline = kind == PartitionKind::Spline;
        require!(!spline || self.knowledge.periodic.is_empty(), "periodic inputs do not go with the spline partition");
        require!(
            data.gradients.is_none() || kind == PartitionKind::Rbf && !fixed,
            "gradients go with the rbf partition and the default trainer alone"
        );
        require!(
            !matches!(self.knots, Some(Knots::At(_))) || self.knowledge.log.as_ref().is_none_or(Vec::is_empty),
            "given knots do not go with log scales"
        );
        if self.knowledge.is_monotone() {
            require!(
                spline && !fixed && inputs <= MAX_SPLINE_INPUTS,
                "increasing and decreasing can be proved only for the spline partition, in at most {MAX_SPLINE_INPUTS} inputs, with the default trainer"
            );
            require!(self.metric.is_none(), "metric applies to the rbf partition, not to spline");
            return Ok(Route::Monotone);
        }
        require!(spline || !of_splines, "knots and spline_degree apply to the spline partition, not to {kind}");
        require!(
            kind == PartitionKind::Rbf || self.metric.is_none(),
            "metric applies to the rbf partition, not to {kind}"
        );
        require!(
            kind != PartitionKind::Baseline || self.cells.or(self.degree).is_none(),
            "cells and degree do not apply to the baseline, which has no partition"
        );
        require!(
            !spline || inputs <= MAX_SPLINE_INPUTS,
            "a spline partition takes at most {MAX_SPLINE_INPUTS} inputs, not {inputs}"
        );
        Ok(if fixed {
            Route::Recipe(kind)
        } else if !spline {
            Route::Rbf
        } else if inputs == 1 && self.knots.is_none() && self.spline_degree.unwrap_or(0) == 0 {
            Route::Pieces
        } else {
            Route::SplineNet
        })
    }

    /// The relative tolerance in force.
    pub(crate) fn relative_tol(&self) -> Option<f64> {
        self.tol.or(self.knowledge.rtol).or(self.atol.is_none().then_some(DEFAULT_TOL))
    }

    /// The absolute tolerance in force, for each output.
    pub(super) fn absolute_tols(&self, outputs: usize) -> Option<Vec<f64>> {
        self.atol.as_ref().map(|atol| atol.iter().copied().cycle().take(outputs).collect())
    }
}
