//! The options of a fit, in the net's units.

use std::sync::Arc;

use super::coordinates::{Axis, Coordinates};
use super::table::Table;
use crate::error::{Result, require};
use crate::fit::assess::Goal;
use crate::limits::{MAX_DEGREE, MAX_UNKNOWNS};
use crate::net::Map;
use crate::partition::Metric;
use crate::train::{Row, Rows};

/// Parameters that may bear on one output, unless `max_params` is given.
const DEFAULT_UNKNOWNS: usize = 2000;

/// What a method must reach, and what it may use.
#[derive(Clone)]
pub(crate) struct Plan {
    pub goal: Goal,
    pub cells: Option<usize>,
    pub degree: Option<usize>,
    pub metric: Metric,
    /// For each of the net's inputs, the highest degree that its distinct values can determine.
    pub caps: Vec<u8>,
    /// For each, its domain.
    pub domain: Vec<(f64, f64)>,
    /// For each, the range that fresh points are likely to come from. There are none if they lie on a circle.
    pub edges: Vec<(f64, f64)>,
    /// For each that comes in a few levels, the midpoints between them.
    pub dividers: Vec<Vec<f64>>,
    /// If the rows are uneven, points far from them, each with the share of the region that it stands for as its weight.
    pub remote: Option<Arc<Rows>>,
    pub seed: u64,
    pub max_params: usize,
    pub max_unknowns: usize,
}

impl Plan {
    pub fn new(table: &Table<'_>, Coordinates { axes, outputs, .. }: &Coordinates, goal: Goal) -> Self {
        let (options, levels) = (table.options, |axis: &Axis| &table.levels[axis.input]);
        let cap = |axis: &Axis| {
            let count = levels(axis).count;
            (count * if table.data.gradients.is_some() && count > 1 { 2 } else { 1 } - 1).min(MAX_DEGREE) as u8
        };
        // The domain, and this share of the margin.
        let range = |Axis { scaled, .. }: &Axis, share: f64| {
            let end = |domain: f64, reach: f64| scaled.scaled(domain + share * (reach - domain));
            (end(scaled.domain.0, scaled.reach.0), end(scaled.domain.1, scaled.reach.1))
        };
        let fills_box = axes.iter().all(|axis| axis.map != Map::Cos);
        let dividers = |axis: &Axis| {
            let own = levels(axis).dividers.iter().filter(|_| fills_box);
            own.map(|&x| axis.scaled.scaled(axis.mapped(x))).collect()
        };
        let remote = if options.validate { &table.layout().remote[..] } else { &[] };
        let probe = |index: usize, Row { u, weight, .. }: Row<'_>| {
            u.iter_mut().zip(axes).for_each(|(u, axis)| *u = axis.at(&remote[index].0));
            *weight = remote[index].1;
        };
        let caps: Vec<u8> = axes.iter().map(cap).collect();
        Self {
            goal,
            cells: options.cells,
            degree: options.degree,
            metric: options
                .metric
                .unwrap_or_else(|| default_metric(caps.iter().filter(|&&cap| cap > 0).count(), table.groups.len())),
            caps,
            domain: axes.iter().map(|axis| range(axis, 0.0)).collect(),
            edges: axes.iter().filter(|_| fills_box).map(|axis| range(axis, 0.5)).collect(),
            dividers: axes.iter().map(dividers).collect(),
            remote: (!remote.is_empty()).then(|| Arc::new(Rows::build(axes.len(), outputs.len(), remote.len(), probe))),
            seed: options.seed,
            max_params: options.max_params.unwrap_or(usize::MAX),
            max_unknowns: if options.max_params.is_some() { MAX_UNKNOWNS } else { DEFAULT_UNKNOWNS },
        }
    }

    pub fn outputs(&self) -> usize {
        self.goal.tolerance.len()
    }

    /// For each of the net's inputs, whether it takes more than one value.
    pub fn varies(&self) -> Vec<bool> {
        self.caps.iter().map(|&cap| cap > 0).collect()
    }

    /// The parameters of an RBF partition with the cells that were asked for.
    pub fn gate_params(&self) -> usize {
        let varying = self.caps.iter().filter(|&&cap| cap > 0).count();
        self.cells.filter(|&cells| cells > 1).map_or(0, |cells| cells * self.metric.params_per_cell(varying))
    }

    /// Refuses a given size that is past the limits: so many terms, the partition's parameters, and those of them
    /// that are solved for with the terms. Returns all parameters.
    pub fn check_size(&self, terms: usize, partition: usize, solved: usize) -> Result<usize> {
        let (unknowns, most) = (terms.saturating_add(solved), self.max_params);
        let params = terms.saturating_mul(self.outputs()).saturating_add(partition);
        require!(
            unknowns <= MAX_UNKNOWNS,
            Option("cells"): "the given size needs {unknowns} parameters an output, and the limit is {MAX_UNKNOWNS}"
        );
        require!(params <= most, Conflict("max_params"): "the given size needs {params} parameters, but max_params is {most}");
        Ok(params)
    }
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
