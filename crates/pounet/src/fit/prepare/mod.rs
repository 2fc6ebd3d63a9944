//! Turns a table into what every method works on: scaled and transformed rows, their folds, and the goal.

mod coordinates;
mod grid;
mod layout;
mod levels;
mod plan;
pub(crate) mod reading;
mod rounding;
mod runs;
mod source;
mod summary;
mod table;

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::assess::{Division, Folds, Goal};
use crate::error::{Result, require};
use crate::report::Validation;
use crate::train::{Row, Rows};

pub(crate) use coordinates::{Axis, Coordinates, Scaling, Target};
pub use grid::GridRows;
pub(crate) use layout::Neighbours;
pub(crate) use levels::inner_levels;
pub(crate) use plan::Plan;
pub(crate) use rounding::Rounding;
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
    /// The numbers of the table's groups, with neighbours in space next to each other.
    groups: Vec<usize>,
    /// The run of each, if the table has runs, and its fold.
    runs: Option<Vec<u64>>,
    pub division: Division,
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
        let (source, mut groups) = (Source { data: table.data, coordinates, weight_unit }, Vec::from_iter(0..count));
        let first = |&group: &usize| table.rows[table.groups[group].start];
        source.order_in_space(&mut groups, &first);
        let has_runs = options.validate && table.run_of(table.rows[0]).is_some();
        let runs =
            has_runs.then(|| groups.par_iter().filter_map(|group| table.run_of(first(group))).collect::<Vec<_>>());
        let division = Division::new(view.validation, count, runs.as_deref(), options.seed);
        let goal = Goal {
            tolerance: source.coordinates.tolerances(options),
            scatter: source.scatter(groups.iter().map(|&group| &table.rows[table.groups[group].clone()])),
            noise: source.coordinates.noise(options),
            is_on_sheet: options.validate && table.layout().sheet.is_some(),
            gaps: has_runs.then(|| table.layout().gaps.unwrap_or_default()),
            norm: options.norm,
            validate: options.validate,
            inputs: source.coordinates.axes.len(),
        };
        let plan = Plan::new(table, &source.coordinates, goal);
        Ok(Arc::new(Self {
            table: Arc::clone(table),
            view,
            source,
            plan,
            groups,
            runs,
            division,
            folds: OnceLock::new(),
        }))
    }

    /// How many distinct rows of inputs it holds.
    pub fn len(&self) -> usize {
        self.groups.len()
    }

    pub fn folds(&self) -> &Folds {
        self.folds.get_or_init(|| {
            let rows = |chosen: &dyn Fn(usize) -> bool, is_training: bool| {
                let (groups, each) = (self.chosen(chosen), (0..self.len()).filter(|&group| chosen(group)));
                if is_training {
                    let runs = self.runs.as_ref().map(|runs| each.map(|group| runs[group]).collect());
                    return self.source.with_slopes(&groups, self.len()).with_runs(runs);
                }
                let factors = each.zip(&groups).flat_map(|(group, rows)| vec![self.emphasis(group); rows.len()]);
                self.source.rows(&groups.concat()).select(&factors.enumerate().collect::<Vec<_>>())
            };
            Folds::new(&self.division, self.given_rows(), self.plan.goal.gaps, rows)
        })
    }

    /// What a group counts for when it is held out.
    pub fn emphasis(&self, group: usize) -> f64 {
        self.table.layout().emphasis.as_ref().map_or(1.0, |emphasis| emphasis[self.groups[group]])
    }

    /// Whether rows that are left out singly would flatter a net, since they lie in runs or leave parts sparse.
    pub fn is_uneven(&self) -> bool {
        self.division.count > 0 && (self.runs.is_some() || self.table.layout().sparseness.is_some())
    }

    /// For each row of the caller's, its weight, or none if the first fold holds it out, or its run.
    pub fn training_weights(&self) -> Vec<f64> {
        let (data, is_held_out) = (self.table.data, |group: usize| self.division.fold_of.get(group) == Some(&0));
        let runs = self.runs.iter().flatten().enumerate().filter(|&(group, _)| is_held_out(group));
        let runs: std::collections::HashSet<u64> = runs.map(|(_, &run)| run).collect();
        let is_left_out = |row: usize| {
            !runs.is_empty()
                && data.is_usable(row)
                && self.table.run_of(row as u32).is_some_and(|run| runs.contains(&run))
        };
        let weight = |row: usize| if is_left_out(row) { 0.0 } else { data.weight(row) };
        let mut weights: Vec<f64> = (0..data.rows()).into_par_iter().map(weight).collect();
        self.chosen(&is_held_out).concat().into_iter().for_each(|row| weights[row as usize] = 0.0);
        weights
    }

    /// About so many points that are equally likely anywhere that the table has data.
    pub fn probes(&self, count: usize) -> Rows {
        let (points, axes) = (self.table.layout().probes(&self.table, count), &self.source.coordinates.axes);
        Rows::build(axes.len(), 0, points.len(), |index, Row { u, weight, .. }| {
            u.iter_mut().zip(axes).for_each(|(u, axis)| *u = axis.at(&points[index]));
            *weight = 1.0;
        })
    }

    /// The rows of each chosen group.
    pub fn chosen(&self, is_chosen: &dyn Fn(usize) -> bool) -> Vec<&[u32]> {
        (0..self.len())
            .filter(|&group| is_chosen(group))
            .map(|group| &self.table.rows[self.table.groups[self.groups[group]].clone()])
            .collect()
    }

    /// The rows that the caller gave for validation.
    pub fn given_rows(&self) -> Option<Rows> {
        let data = &self.table.data.validation_data()?;
        Some(Source { data, coordinates: self.source.coordinates.clone(), weight_unit: 1.0 }.rows(&self.table.given))
    }
}
