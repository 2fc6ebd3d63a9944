//! Scales a table, and groups and orders its rows for training.

use std::cmp::Ordering;
use std::ops::Range;

use rayon::prelude::*;

use super::knowledge::Knowledge;
use super::levels;
use super::options::FitOptions;
use crate::data::{Data, in_validation};
use crate::error::{Error, Result, require};
use crate::limits::MAX_VALUE;
use crate::model::{Input, Output};
use crate::train::{Row, Rows};

/// Sample gaps in the margin. A fresh point from the same source lies beyond it about e⁻¹⁰ times as
/// often as it lies beyond the data.
pub(super) const MARGIN_GAPS: f64 = 10.0;
/// The largest margin, as a share of the range.
pub(super) const WIDEST_MARGIN: f64 = 0.1;

/// How inputs become the net's coordinates.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scaling {
    /// The data's box becomes [−1, 1].
    Data,
    /// The domain does, so that tables on one domain share their coordinates.
    Domain,
    /// By a power of two alone, which keeps every digit of a break.
    Exact,
}

/// What a model needs to know of the table that it came from.
#[derive(Clone)]
pub(crate) struct Origin {
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub output_axis: bool,
    pub rows: usize,
    pub dropped_rows: usize,
    pub calls: Option<usize>,
}

/// The usable rows of a table. Rows with the same inputs form a group, and groups that are close in
/// order are close in space. Neither depends on the order in which the rows came.
pub(crate) struct Table<'a> {
    pub data: &'a Data<'a>,
    /// Whether fresh points may lie anywhere in the box, and not only on a circle in it.
    pub fills_box: bool,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    /// How many distinct values each input takes.
    pub levels: Vec<usize>,
    /// For each input that comes in a few levels, the net's coordinates of the midpoints between them.
    pub dividers: Vec<Vec<f64>>,
    /// For each output, the RMS distance of rows from their group's mean, which no model can remove.
    pub scatter: Vec<f64>,
    dropped_rows: usize,
    rows: Vec<usize>,
    /// The usable rows of the validation set, if there is one.
    judges: Vec<usize>,
    /// Ranges of `rows`.
    groups: Vec<Range<usize>>,
    /// Divides the weights, so that a group's is one on average.
    weight_unit: f64,
}

impl<'a> Table<'a> {
    pub fn new(data: &'a Data<'a>, options: &FitOptions, scaling: Scaling) -> Result<Self> {
        let (mut rows, mut dropped_rows) = data.usable_rows(options.drop_missing)?;
        let mut judges = Vec::new();
        if let Some(validation) = data.validation_data() {
            let dropped;
            (judges, dropped) = validation.usable_rows(options.drop_missing).map_err(in_validation)?;
            dropped_rows += dropped;
        }
        let order = |a: &[f64], b: &[f64]| a.partial_cmp(b).unwrap_or(Ordering::Equal);
        rows.par_sort_by(|&a, &b| order(data.x(a), data.x(b)).then_with(|| order(data.y(a), data.y(b))));
        let mut end = 0;
        let span = |group: &[usize]| {
            end += group.len();
            end - group.len()..end
        };
        let groups: Vec<_> = rows.chunk_by(|&a, &b| data.x(a) == data.x(b)).map(span).collect();
        let described = (0..data.inputs())
            .into_par_iter()
            .map(|input| describe_input(data, (&rows, groups.len(), &judges), input, options, scaling));
        let (inputs, levels, dividers) = described.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
        let heaviest = rows.iter().map(|&row| data.weight(row)).fold(0.0, f64::max);
        let weight_unit =
            heaviest * (rows.iter().map(|&row| data.weight(row) / heaviest).sum::<f64>() / groups.len() as f64);

        let mut table = Self {
            data,
            fills_box: true,
            inputs,
            outputs: Vec::new(),
            levels,
            dividers,
            scatter: Vec::new(),
            dropped_rows,
            rows,
            judges,
            groups,
            weight_unit,
        };
        table.outputs = (0..data.outputs()).map(|output| table.describe_output(output, &options.knowledge)).collect();
        table.scatter = (0..data.outputs()).map(|output| table.scatter_of(output)).collect();
        let mut groups = std::mem::take(&mut table.groups);
        table.order_in_space(&mut groups);
        table.groups = groups;
        Ok(table)
    }

    pub fn origin(&self) -> Origin {
        let (inputs, outputs) = (self.inputs.clone(), self.outputs.clone());
        Origin {
            inputs,
            outputs,
            output_axis: self.data.output_axis,
            rows: self.rows.len(),
            dropped_rows: self.dropped_rows,
            calls: None,
        }
    }

    /// The usable rows.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// The same, with neighbours in space next to each other.
    pub fn rows_in_space(&self) -> Vec<usize> {
        self.groups.iter().flat_map(|group| &self.rows[group.clone()]).copied().collect()
    }

    pub fn n_groups(&self) -> usize {
        self.groups.len()
    }

    /// One row for each chosen group, with its mean output and its total weight. With gradients, a row for each
    /// slope follows it.
    pub fn merged(&self, chosen: impl Fn(usize) -> bool) -> Rows {
        let groups: Vec<_> = (0..self.n_groups())
            .filter(|&group| chosen(group))
            .map(|group| &self.rows[self.groups[group].clone()])
            .collect();
        let (values, inputs) = (self.to_rows(&groups), self.inputs.len());
        let Some(gradients) = self.data.gradients else { return values };
        // Over about half the way to the next row, a slope's error counts as a value's does.
        values.with_slopes(0.5 * (self.n_groups() as f64).powf(-1.0 / inputs as f64), |group, output, input| {
            let slope = self.mean(groups[group], |row| gradients[(row * self.outputs.len() + output) * inputs + input]);
            slope * self.inputs[input].radius / self.outputs[output].scale
        })
    }

    /// Every row of the chosen groups.
    pub fn unmerged(&self, chosen: impl Fn(usize) -> bool) -> Rows {
        self.to_rows(
            &(0..self.n_groups())
                .filter(|&group| chosen(group))
                .flat_map(|group| self.rows[self.groups[group].clone()].chunks(1))
                .collect::<Vec<_>>(),
        )
    }

    pub fn has_judges(&self) -> bool {
        !self.judges.is_empty()
    }

    /// The rows that the caller gave for validation.
    pub fn judges(&self) -> Option<Rows> {
        let given = self.data.validation_data()?;
        Some(Rows::build(self.inputs.len(), self.outputs.len(), self.judges.len(), |index, Row { u, y, weight }| {
            let row = self.judges[index];
            u.iter_mut().zip(&self.inputs).zip(given.x(row)).for_each(|((u, input), &x)| *u = input.scaled(x));
            y.iter_mut()
                .zip(&self.outputs)
                .zip(given.y(row))
                .for_each(|((y, output), value)| *y = (value - output.offset) / output.scale);
            *weight = 1.0;
        }))
    }

    fn to_rows(&self, groups: &[&[usize]]) -> Rows {
        Rows::build(self.inputs.len(), self.outputs.len(), groups.len(), |index, Row { u, y, weight }| {
            let members = groups[index];
            for ((u, input), &x) in u.iter_mut().zip(&self.inputs).zip(self.data.x(members[0])) {
                *u = input.scaled(x);
            }
            for (output, y) in y.iter_mut().enumerate() {
                *y = self.mean(members, |row| self.scaled_y(row, output));
            }
            *weight = members.iter().map(|&row| self.weight(row)).sum();
        })
    }

    fn weight(&self, row: usize) -> f64 {
        (self.data.weight(row) / self.weight_unit).max(1e-200)
    }

    fn scaled_y(&self, row: usize, output: usize) -> f64 {
        (self.data.y(row)[output] - self.outputs[output].offset) / self.outputs[output].scale
    }

    /// A weighted mean that is exact when all values are the same.
    fn mean(&self, rows: &[usize], value: impl Fn(usize) -> f64) -> f64 {
        let total: f64 = rows.iter().map(|&row| self.weight(row)).sum();
        let about =
            |guess: f64| guess + rows.iter().map(|&row| self.weight(row) / total * (value(row) - guess)).sum::<f64>();
        let first = value(rows[0]);
        if rows.iter().all(|&row| value(row) == first) { first } else { about(about(0.0)) }
    }

    fn describe_output(&self, output: usize, knowledge: &Knowledge) -> Output {
        let value = |row: usize| self.data.y(row)[output];
        let offset = self.mean(&self.rows, value);
        let reach = self.rows.iter().map(|&row| (value(row) - offset).abs()).fold(f64::MIN_POSITIVE, f64::max);
        let deviation = reach * self.mean(&self.rows, |row| ((value(row) - offset) / reach).powi(2)).sqrt();
        self::output(self.data.output_names[output].clone(), offset, deviation, output, knowledge)
    }

    fn scatter_of(&self, output: usize) -> f64 {
        let squares = self.groups.iter().filter(|group| group.len() > 1).map(|group| {
            let members = &self.rows[group.clone()];
            let mean = self.mean(members, |row| self.scaled_y(row, output));
            members.iter().map(|&row| self.weight(row) * (self.scaled_y(row, output) - mean).powi(2)).sum::<f64>()
        });
        (squares.sum::<f64>() / self.n_groups() as f64).abs().sqrt()
    }

    /// Sorts groups as the leaves of a k-d tree.
    fn order_in_space(&self, groups: &mut [Range<usize>]) {
        // In one input they are sorted already.
        if groups.len() <= 2 || self.inputs.len() == 1 {
            return;
        }
        let x = |group: &Range<usize>, input: usize| self.data.x(self.rows[group.start])[input];
        let extent = |input: usize| {
            let some = groups.iter().step_by(groups.len().div_ceil(32)).map(|group| x(group, input));
            let (low, high) = some.fold((f64::MAX, f64::MIN), |(low, high), x| (x.min(low), x.max(high)));
            (input, (high - low) / self.inputs[input].radius)
        };
        let (widest, _) = (0..self.inputs.len()).map(extent).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let middle = groups.len() / 2;
        groups.select_nth_unstable_by(middle, |a, b| x(a, widest).total_cmp(&x(b, widest)));
        let (left, right) = groups.split_at_mut(middle);
        if middle > 1000 {
            rayon::join(|| self.order_in_space(left), || self.order_in_space(right));
        } else {
            self.order_in_space(left);
            self.order_in_space(right);
        }
    }
}

/// An input, how many distinct values it takes, and its dividers.
fn describe_input(
    data: &Data<'_>,
    (rows, groups, judges): (&[usize], usize, &[usize]),
    input: usize,
    options: &FitOptions,
    scaling: Scaling,
) -> Result<(Input, usize, Vec<f64>)> {
    let name = data.input_names[input].clone();
    let mut values: Vec<f64> = rows.iter().map(|&row| data.x(row)[input]).collect();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    let (low, high) = (values[0], values[values.len() - 1]);
    require!(low == high || (high - low) > 1e-300, "the values of {name:?} differ by less than 1e-300; rescale them");
    let dividers = levels::dividers(&values, groups);
    let judged: Vec<(usize, f64)> = data
        .validation_data()
        .map_or(Vec::new(), |given| judges.iter().map(|&row| (row, given.x(row)[input])).collect());
    if let Some(period) = options.knowledge.period(input) {
        let start = options
            .domain
            .as_ref()
            .map_or(if low >= 0.0 && high <= period { 0.0 } else { low }, |domain| domain[input].0);
        let (domain, reach) = ((start, start + period), (-MAX_VALUE, MAX_VALUE));
        return Ok((
            Input { name, domain, reach, center: start + 0.5 * period, radius: 0.5 * period, periodic: true },
            values.len(),
            Vec::new(),
        ));
    }
    let (mut domain, mut reach) = match &options.domain {
        Some(domain) => {
            let (first, last) = domain[input];
            let stray = |values: &mut dyn Iterator<Item = (usize, f64)>| {
                let (row, x) = values.filter(|(_, x)| !(first..=last).contains(x)).min_by_key(|&(row, _)| row)?;
                Some(Error::Value {
                    row,
                    column: name.clone(),
                    problem: format!("{x:?} is outside the given domain [{first:?}, {last:?}]"),
                })
            };
            let in_rows = stray(&mut rows.iter().map(|&row| (row, data.x(row)[input])));
            in_rows.or_else(|| stray(&mut judged.iter().copied()).map(in_validation)).map_or(Ok(()), Err)?;
            (domain[input], domain[input])
        }
        // Values that repeat are the levels of a design, and its ends are meant to be the ends.
        None if !dividers.is_empty() || 2 * values.len() <= rows.len() && values.len() <= 16 => {
            ((low, high), (low, high))
        }
        None => {
            ((low, high), (low - margin(values.iter(), high - low), high + margin(values.iter().rev(), high - low)))
        }
    };
    for x in judged.into_iter().map(|(_, x)| x).chain(data.outliers.iter().map(|&row| data.x(row)[input])) {
        (domain, reach) = ((domain.0.min(x), domain.1.max(x)), (reach.0.min(x), reach.1.max(x)));
    }
    let (low, high) = if scaling == Scaling::Data { (low, high) } else { domain };
    let (center, radius) = (0.5 * (low + high), if low < high { 0.5 * (high - low) } else { 1.0 });
    let input = if scaling == Scaling::Exact {
        Input { reach, ..Input::exact(name, domain) }
    } else {
        Input { name, domain, reach, center, radius, periodic: false }
    };
    let dividers = dividers.into_iter().map(|x| input.scaled(x)).collect();
    Ok((input, values.len(), dividers))
}

/// The margin beyond the first of some sorted values. Values in even steps get none, since they
/// were chosen to end where they do.
fn margin<'a>(values: impl Iterator<Item = &'a f64>, range: f64) -> f64 {
    let outermost: Vec<f64> = values.take(17).copied().collect();
    let gaps: Vec<f64> = outermost.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    if gaps.windows(2).all(|pair| (pair[1] - pair[0]).abs() <= 0.01 * pair[0]) {
        return 0.0;
    }
    (MARGIN_GAPS * gaps.iter().sum::<f64>() / gaps.len() as f64).min(WIDEST_MARGIN * range)
}

/// An output with this mean and standard deviation.
pub(super) fn output(name: String, offset: f64, deviation: f64, index: usize, knowledge: &Knowledge) -> Output {
    let scale = [deviation, offset.abs()].into_iter().find(|scale| scale.is_normal()).unwrap_or(1.0);
    let range = knowledge.bounds.iter().cycle().nth(index).copied();
    let mut output = Output::new(name, offset, scale);
    if knowledge.rtol.is_some() {
        output = Output {
            relative: true,
            offset: 0.0,
            scale: if deviation.hypot(offset).is_normal() { deviation.hypot(offset) } else { 1.0 },
            ..output
        };
    }
    // An output of one sign keeps it outside the domain too.
    let signed = knowledge.rtol.map(|_| if offset > 0.0 { (0.0, f64::INFINITY) } else { (f64::NEG_INFINITY, 0.0) });
    output.bounds = range.or(signed).map(|(low, high)| [low, high].map(|end| end.is_finite().then_some(end)).into());
    output
}
