//! Checks a table's rows, and sorts them or, if it is long, a sample of them.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::coordinates::has_log;
use super::layout::Layout;
use super::levels::Levels;
use super::rounding::Rounding;
use super::runs::Runs;
use super::source::{groups_of, scramble};
use super::summary::Summary;
use crate::data::{Data, in_validation};
use crate::error::{Error, Result};
use crate::fit::options::FitOptions;

/// Rows that show a net's error well enough to rank it.
const JUDGED: usize = 125_000;
/// An input may do better on a log scale if its values span this ratio, and crowd toward the low end.
const LOG_SPAN: f64 = 10.0;

/// Nothing in it depends on the order in which the rows came, but for the rounding of a long table's moments.
pub(crate) struct Table<'a> {
    pub data: &'a Data<'a>,
    pub options: &'a FitOptions,
    /// Of every row.
    pub summary: Summary,
    pub rows: Vec<u32>,
    /// The rows that every net is measured on: all, or a larger sample of a very long table.
    pub judged: Vec<u32>,
    /// The ranges of `rows` that share their inputs.
    pub groups: Vec<Range<usize>>,
    /// For each input.
    pub levels: Vec<Levels>,
    /// The usable rows of the validation set, if there is one.
    pub given: Vec<u32>,
    pub runs: Option<Runs>,
    /// If its one output is to be read as a rounded signal.
    pub rounding: Option<Rounding>,
    layout: OnceLock<Layout>,
}

impl<'a> Table<'a> {
    /// Holds about `most` rows, or all if that is not many more.
    pub fn new(data: &'a Data<'a>, options: &'a FitOptions, most: usize) -> Result<Self> {
        let (usable, dropped) = Self::some_rows(data, options)?;
        let rows = sorted_sample(data, &usable, most);
        let summary = Summary::of(
            data,
            if rows.len() == usable.len() { &rows } else { &usable },
            options.knowledge.rtol.is_some(),
        );
        Self::of_rows(data, options, Summary { dropped, ..summary }, &usable, rows)
    }

    /// The table of some data whose summary, or that of the longer table that it is a sample of, is known.
    pub fn with_summary(data: &'a Data<'a>, options: &'a FitOptions, summary: Summary, most: usize) -> Result<Self> {
        let usable = data.usable();
        Self::of_rows(data, options, summary, &usable, sorted_sample(data, &usable, most))
    }

    fn of_rows(
        data: &'a Data<'a>,
        options: &'a FitOptions,
        summary: Summary,
        usable: &[u32],
        rows: Vec<u32>,
    ) -> Result<Self> {
        let given = data.validation_data().map(|given| Self::some_rows(&given, options).map_err(in_validation));
        let ((given, dropped), groups) = (given.transpose()?.unwrap_or_default(), groups_of(data, &rows));
        let summary = Summary { dropped: summary.dropped + dropped, ..summary };
        let of_input = |input| Levels::new(rows.iter().map(|&row| data.x(row as usize)[input]).collect(), groups.len());
        let mut levels: Vec<Levels> = (0..data.inputs()).into_par_iter().map(of_input).collect();
        let runs = Runs::new(data, &rows, groups.len(), &levels)?;
        for &input in runs.iter().flat_map(|runs| &runs.parameters) {
            levels[input] = Levels { dividers: Vec::new(), are_of_a_design: false, ..levels[input] };
        }
        let judged =
            if rows.len() < summary.rows { sample(data, usable, JUDGED.max(2 * rows.len())) } else { rows.clone() };
        Ok(Self {
            data,
            options,
            summary,
            rows,
            judged,
            groups,
            levels,
            given,
            runs,
            rounding: None,
            layout: OnceLock::new(),
        })
    }

    /// The same, for points that were put where a function needs them. Those stand for their whole box.
    pub fn of_chosen_points(self) -> Self {
        Self { layout: Layout::even(&self).into(), runs: None, ..self }
    }

    pub fn layout(&self) -> &Layout {
        // It is made outside the cell, since its parallel work may steal a task that asks for it too.
        self.layout.get().unwrap_or_else(|| {
            let layout = Layout::new(self);
            self.layout.get_or_init(|| layout)
        })
    }

    /// A number that the rows of one run, track or named group share, if the table has those.
    pub fn run_of(&self, row: u32) -> Option<u64> {
        let on_track = || self.layout().track_at(self.data.x(row as usize)).map(|track| track as u64);
        self.runs.as_ref().map(|runs| runs.of(self.data, row as usize)).or_else(on_track)
    }

    pub fn is_skewed(&self, input: usize) -> bool {
        let (low, high) = self.domain(input);
        let middle = 0.5 * (0.5 * (low + high) + (low * high).sqrt());
        let lower = || self.rows.iter().filter(|&&row| self.data.x(row as usize)[input] < middle).count();
        let spans_decades = has_log((low, high)) && high > LOG_SPAN * low && self.levels[input].count > 2;
        spans_decades && self.options.knowledge.period(input).is_none() && 2 * lower() > self.rows.len()
    }

    /// Whether the table has rows that this does not hold.
    pub fn is_sample(&self) -> bool {
        self.rows.len() < self.summary.rows
    }

    /// An input's given range, or else that of the rows and of those that are only judged or left out.
    pub fn domain(&self, input: usize) -> (f64, f64) {
        let (data, inputs) = (self.data, self.data.inputs());
        let given = data
            .validation
            .iter()
            .flat_map(|(x, _)| self.given.iter().map(move |&row| x[row as usize * inputs + input]));
        let range = self.options.domain.as_ref().map_or(self.summary.range(input), |domain| domain[input]);
        given
            .chain(data.outliers.iter().map(|&row| data.x(row)[input]))
            .fold(range, |(low, high), x| (low.min(x), high.max(x)))
    }

    fn some_rows(data: &Data<'_>, options: &FitOptions) -> Result<(Vec<u32>, usize)> {
        Self::checked_rows(data, options).and_then(|rows| data.check_any(&rows).map(|()| rows))
    }

    /// The usable rows, and how many others were dropped. Refuses the first that the options rule out.
    pub fn checked_rows(data: &Data<'_>, options: &FitOptions) -> Result<(Vec<u32>, usize)> {
        let (rows, dropped) = data.usable_rows(options.drop_missing)?;
        let refuse =
            |row: usize, column: &String, problem: String| Err(Error::Value { row, column: column.clone(), problem });
        let (knowledge, each) = (&options.knowledge, || rows.iter().map(|&row| row as usize));
        for (input, &(low, high)) in options.domain.iter().flatten().enumerate() {
            let x = |row: usize| data.x(row)[input];
            if let Some(row) = each().find(|&row| knowledge.period(input).is_none() && !(low..=high).contains(&x(row)))
            {
                let problem = format!("{:?} is outside the given domain [{low:?}, {high:?}]", x(row));
                return refuse(row, &data.input_names[input], problem);
            }
        }
        for (output, name) in data.output_names.iter().enumerate().filter(|_| knowledge.rtol.is_some()) {
            let sign = each().next().map_or(1.0, |row| data.y(row)[output].signum());
            if let Some(row) = each().find(|&row| data.y(row)[output] * sign <= 0.0) {
                return refuse(
                    row,
                    name,
                    "with rtol an output must keep one sign and never be zero; use tol or atol".into(),
                );
            }
        }
        Ok((rows, dropped))
    }

    /// A number that stands for a row, whatever its place in the table.
    pub fn hash(data: &Data<'_>, row: usize) -> u64 {
        data.x(row).iter().chain(&data.y(row)[..1]).fold(0, |hash, value| scramble(hash ^ value.to_bits()))
    }
}

/// About `most` of the rows, or all if that is not many more. A larger sample holds each smaller one.
fn sample(data: &Data<'_>, usable: &[u32], most: usize) -> Vec<u32> {
    let threshold = (most as f64 / usable.len() as f64 * u64::MAX as f64) as u64;
    let is_whole = usable.len() / 2 <= most;
    let rows: Vec<u32> =
        usable.par_iter().copied().filter(|&row| is_whole || Table::hash(data, row as usize) < threshold).collect();
    // Copies of a few rows share their hashes, and may all miss the sample.
    if rows.len() < most / 2 && !is_whole { usable.to_vec() } else { rows }
}

fn sorted_sample(data: &Data<'_>, usable: &[u32], most: usize) -> Vec<u32> {
    let mut rows = sample(data, usable, most);
    let values = |row: u32| (data.x(row as usize), data.y(row as usize));
    rows.par_sort_by(|&a, &b| values(a).partial_cmp(&values(b)).unwrap_or(std::cmp::Ordering::Equal));
    rows
}
