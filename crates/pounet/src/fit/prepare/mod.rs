//! Turns a table into what every method works on: scaled and transformed rows, their folds, and the goal.

mod coordinates;
mod grid;
mod levels;
mod plan;
mod source;
mod summary;
mod table;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::assess::{Folds, Goal};
use crate::error::{Result, require};
use crate::report::Validation;
use crate::train::Rows;

pub(crate) use coordinates::{Axis, Coordinates, Scaling, Target, has_log};
pub use grid::GridRows;
pub(crate) use levels::inner_levels;
pub(crate) use plan::Plan;
pub(crate) use source::{Source, spread};
pub(crate) use summary::Summary;
pub(crate) use table::Table;

/// How a table is to be seen.
#[derive(Clone, PartialEq)]
pub(crate) struct View {
    /// The outputs to fit, in order.
    pub outputs: Vec<usize>,
    /// The inputs on a log scale.
    pub log: Vec<usize>,
    pub scaling: Scaling,
    pub validation: Validation,
}

pub(crate) struct Prepared<'a> {
    pub table: Arc<Table<'a>>,
    pub view: View,
    /// Every row of the table, in the net's coordinates.
    pub source: Source<'a>,
    pub plan: Plan,
    /// The table's groups, with neighbours in space next to each other.
    groups: Vec<Range<usize>>,
    folds: OnceLock<Folds>,
}

impl<'a> Prepared<'a> {
    pub fn new(table: &Arc<Table<'a>>, view: View) -> Result<Arc<Self>> {
        let (options, count) = (table.options, table.groups.len());
        require!(
            count > 1 || matches!(view.validation, Validation::TrainingRows | Validation::GivenRows),
            Data: "one distinct row of inputs is too few to measure an error; give more rows, or turn validation off"
        );
        let cells = options.cells.unwrap_or(1);
        require!(cells <= count, Option("cells"): "cells is {cells}, but the table has only {count} distinct rows of inputs");
        let coordinates = Coordinates::new(table, &view.outputs, &view.log, view.scaling)?;
        // A group's weight is one on average.
        let weight_unit = table.summary.mean_weight * (table.rows.len() as f64 / count as f64);
        let (source, mut groups) = (Source { data: table.data, coordinates, weight_unit }, table.groups.clone());
        source.order_in_space(&mut groups, &|group| table.rows[group.start]);
        let goal = Goal {
            tolerance: source.coordinates.tolerances(options),
            scatter: source.scatter(groups.iter().map(|group| &table.rows[group.clone()])),
            norm: options.norm,
            validate: options.validate,
            inputs: source.coordinates.axes.len(),
        };
        let plan = Plan::new(table, &source.coordinates, goal);
        Ok(Arc::new(Self { table: Arc::clone(table), view, source, plan, groups, folds: OnceLock::new() }))
    }

    /// How many distinct rows of inputs it holds.
    pub fn len(&self) -> usize {
        self.groups.len()
    }

    pub fn folds(&self) -> &Folds {
        self.folds.get_or_init(|| {
            let rows = |chosen: &dyn Fn(usize) -> bool, is_training: bool| {
                let groups = self.chosen(chosen);
                if is_training {
                    self.source.with_slopes(&groups, self.len())
                } else {
                    self.source.rows(&groups.concat())
                }
            };
            Folds::new(self.view.validation, self.len(), self.plan.seed, self.given_rows(), rows)
        })
    }

    /// The rows of each chosen group.
    pub fn chosen(&self, is_chosen: &dyn Fn(usize) -> bool) -> Vec<&[u32]> {
        (0..self.len())
            .filter(|&group| is_chosen(group))
            .map(|group| &self.table.rows[self.groups[group].clone()])
            .collect()
    }

    /// The rows that the caller gave for validation.
    pub fn given_rows(&self) -> Option<Rows> {
        let data = &self.table.data.validation_data()?;
        Some(Source { data, coordinates: self.source.coordinates.clone(), weight_unit: 1.0 }.rows(&self.table.given))
    }
}
