//! The options of a fit, checked against its table and put in the net's units.

use super::errors::Errors;
use super::options::FitOptions;
use super::table::Table;
use crate::error::{Result, require};
use crate::limits::{MAX_CELLS, MAX_DEGREE, MAX_UNKNOWNS};
use crate::model::Output;
use crate::net::Net;
use crate::partition::{Metric, Partition, Rbf};
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::report::Norm;

/// Parameters that may bear on one output, unless `max_params` is given.
const DEFAULT_UNKNOWNS: usize = 2000;

/// What a search must reach, and what it may use.
#[derive(Clone)]
pub(crate) struct Plan {
    /// For each output.
    pub tolerance: Vec<f64>,
    pub norm: Norm,
    pub validate: bool,
    pub cells: Option<usize>,
    pub degree: Option<usize>,
    pub metric: Metric,
    /// For each input, the highest degree that its distinct values can determine.
    pub caps: Vec<u8>,
    /// For each input, in the net's coordinates, the range that fresh points are likely to come from.
    /// There are none if they do not fill a box.
    pub edges: Vec<(f64, f64)>,
    pub dividers: Vec<Vec<f64>>,
    pub scatter: Vec<f64>,
    pub seed: u64,
    /// For each input, in the net's coordinates.
    pub domain: Vec<(f64, f64)>,
    /// For each output, the size of the net's unit in the user's.
    pub scales: Vec<f64>,
    pub max_params: usize,
    pub max_unknowns: usize,
    /// Whether an unlucky search may start again.
    pub may_repeat: bool,
}

impl Plan {
    pub fn new(table: &Table<'_>, options: &FitOptions) -> Result<Self> {
        let rows = table.n_groups();
        require!(
            rows > 1 || !options.validate || table.has_judges(),
            "one distinct row of inputs is too few to measure an error; give more rows, or turn validation off"
        );
        let varying = table.levels.iter().filter(|&&levels| levels > 1).count();
        let plan = Self {
            tolerance: tolerances(&table.outputs, options),
            may_repeat: true,
            norm: options.norm,
            validate: options.validate,
            cells: options.cells,
            degree: options.degree,
            metric: options.metric.unwrap_or_else(|| default_metric(varying, rows)),
            caps: table
                .levels
                .iter()
                .map(|levels| {
                    (levels * (1 + usize::from(table.data.gradients.is_some() && *levels > 1)) - 1).min(MAX_DEGREE)
                        as u8
                })
                .collect(),
            edges: table
                .inputs
                .iter()
                .filter(|_| table.fills_box)
                .map(|input| {
                    (
                        input.scaled(0.5 * (input.domain.0 + input.reach.0)),
                        input.scaled(0.5 * (input.domain.1 + input.reach.1)),
                    )
                })
                .collect(),
            dividers: if table.fills_box { table.dividers.clone() } else { vec![Vec::new(); table.inputs.len()] },
            scatter: table.scatter.clone(),
            seed: options.seed,
            max_params: options.max_params.unwrap_or(usize::MAX),
            max_unknowns: if options.max_params.is_some() { MAX_UNKNOWNS } else { DEFAULT_UNKNOWNS },
            domain: table
                .inputs
                .iter()
                .map(|input| (input.scaled(input.domain.0), input.scaled(input.domain.1)))
                .collect(),
            scales: table.outputs.iter().map(|output| output.scale).collect(),
        };

        let cells = options.cells.unwrap_or(1);
        require!(cells <= rows, "cells is {cells}, but the table has only {rows} distinct rows of inputs");
        Ok(plan)
    }

    /// Refuses cells and a degree that the budget cannot hold, given the partition's parameters, and makes
    /// room for those that it can.
    pub fn allow_fixed_size(&mut self, partition_params: usize) -> Result<()> {
        let terms =
            Terms::count_total_degree(self.degree.unwrap_or(0), &self.caps).saturating_mul(self.cells.unwrap_or(1));
        let (unknowns, params) = (
            terms.saturating_add(partition_params),
            terms.saturating_mul(self.tolerance.len()).saturating_add(partition_params),
        );
        require!(
            unknowns <= MAX_UNKNOWNS,
            "the given cells and degree need {unknowns} parameters an output, and the limit is {MAX_UNKNOWNS}"
        );
        require!(
            params <= self.max_params,
            "the given cells and degree need {params} parameters, but max_params is {}",
            self.max_params
        );
        self.max_unknowns =
            self.max_unknowns.max(if self.degree.is_some() { unknowns } else { 2 * unknowns }).min(MAX_UNKNOWNS);
        Ok(())
    }

    /// The parameters of an RBF partition with the cells that were asked for.
    pub fn gate_params(&self) -> usize {
        let varying = self.caps.iter().filter(|&&cap| cap > 0).count();
        self.cells.filter(|&cells| cells > 1).map_or(0, |cells| cells * self.metric.params_per_cell(varying))
    }

    /// The share of the tolerance that a search aims at.
    pub fn aim(&self) -> f64 {
        aim(self.validate, self.norm)
    }

    /// One cell, with zero coefficients.
    pub fn first_net(&self) -> Net<Rbf> {
        let varies: Vec<bool> = self.caps.iter().map(|&cap| cap > 0).collect();
        let terms = Terms::total_degree(self.degree.unwrap_or(0), &self.caps);
        Net {
            partition: Rbf::single(self.metric, &varies),
            polynomials: vec![Polynomial::zero(Frame::unit(varies.len()), terms, self.tolerance.len())],
        }
    }

    /// The most terms that the budget allows beside so many cells.
    pub fn affordable_terms(&self, net: &Net<Rbf>, cells: usize) -> usize {
        let gates = if cells > 1 { cells * net.partition.params_per_cell() } else { 0 };
        (self.max_params.saturating_sub(gates) / net.outputs()).min(self.max_unknowns.saturating_sub(gates))
    }

    /// The most terms that so many rows can determine beside the net's partition.
    pub fn determinable_terms(&self, net: &Net<Rbf>, rows: usize) -> usize {
        if self.validate {
            (rows * 4 / 5).max(rows.min(net.inputs() + 1)).saturating_sub(net.partition.n_params())
        } else {
            rows
        }
    }

    /// The most cells that the net may be split into.
    pub fn max_cells(&self, net: &Net<Rbf>, rows: usize) -> usize {
        let terms_each = if self.degree.is_some() { net.n_terms() / net.cells() } else { 1 };
        let fits = |&cells: &usize| {
            cells * terms_each <= self.affordable_terms(net, cells)
                && cells * (terms_each + net.partition.params_per_cell()) <= rows
        };
        self.cells.unwrap_or_else(|| (2..=MAX_CELLS).take_while(fits).last().unwrap_or(1))
    }

    /// Whether a net has the cells that were asked for.
    pub fn is_complete(&self, net: &Net<Rbf>) -> bool {
        self.cells.is_none_or(|cells| net.cells() >= cells)
    }

    /// The share of the tolerance that measured errors must be within. The worst of many fresh points
    /// is worse than the worst of the rows at hand.
    pub fn claimable(&self) -> f64 {
        claimable(self.validate, self.norm)
    }

    /// The error that the tolerance bounds.
    pub fn measure(&self, errors: &Errors) -> f64 {
        errors.measure(self.norm)
    }
}

/// For each output, in the net's units.
pub(super) fn tolerances(outputs: &[Output], options: &FitOptions) -> Vec<f64> {
    let atols = options.absolute_tols(outputs.len());
    let tolerance = |(index, output): (usize, &Output)| {
        let absolute = atols.as_ref().map(|atols| atols[index] / output.scale);
        absolute.into_iter().chain(options.relative_tol()).fold(1e100, f64::min).max(1e-100)
    };
    outputs.iter().enumerate().map(tolerance).collect()
}

pub(super) fn aim(validate: bool, norm: Norm) -> f64 {
    if validate { 0.7 * claimable(validate, norm) } else { 0.999 }
}

fn claimable(validate: bool, norm: Norm) -> f64 {
    if validate && norm == Norm::Max { 0.4 } else { 1.0 }
}

/// The richest metric that leaves rows enough for several cells. In many inputs, a full one costs
/// more than the polynomial that it serves.
fn default_metric(inputs: usize, rows: usize) -> Metric {
    let affordable = |metric: Metric| rows >= 20 * metric.params_per_cell(inputs);
    if inputs <= 6 && affordable(Metric::Full) {
        Metric::Full
    } else if affordable(Metric::Axis) {
        Metric::Axis
    } else {
        Metric::Scalar
    }
}
