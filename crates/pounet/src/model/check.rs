//! Measures a model against a table.

use serde::Serialize;

use super::Model;
use crate::data::Data;
use crate::error::{Error, Result, require};
use crate::net::Quantity;
use crate::report::OutputReport;

/// A model's errors on a table.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// Rows that were measured.
    pub rows: usize,
    /// Rows that were left out because a value was missing.
    pub dropped_rows: usize,
    /// Measured rows that are not [inside](Model::inside).
    pub outside_rows: usize,
    /// The scaled RMS error of the worst output.
    pub error: f64,
    /// The largest scaled error of any output.
    pub max_error: f64,
    /// The errors of each output, scaled as in the model's report.
    pub outputs: Vec<OutputReport>,
    /// The largest errors, the worst first.
    pub worst: Vec<WorstRow>,
}

/// One of the largest errors on a table.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WorstRow {
    /// The row, counted from zero.
    pub row: usize,
    /// The output that is furthest off in this row.
    pub output: String,
    /// The table's value.
    pub actual: f64,
    /// The model's value.
    pub predicted: f64,
}

impl Model {
    /// Measures the model on a table, and lists its `worst` rows.
    pub fn check(&self, data: &Data<'_>, worst: usize, drop_missing: bool, threads: Option<usize>) -> Result<Check> {
        let (expected, found) = ((self.n_inputs(), self.n_outputs()), (data.inputs(), data.outputs()));
        require!(found == expected, "the model's inputs and outputs number {expected:?}, but the table's {found:?}");
        let usable = data.usable_rows(drop_missing)?;
        data.check_any(&usable)?;
        let (rows, dropped_rows): (Vec<usize>, _) = (usable.0.iter().map(|&row| row as usize).collect(), usable.1);
        let predicted = self.evaluate(Quantity::Value, data.x, threads)?;
        let at = |row: usize, output: usize| predicted[row * self.n_outputs() + output];
        let miss = |row: usize, output: usize| {
            ((at(row, output) - data.y(row)[output])
                / if self.outputs[output].relative { data.y(row)[output] } else { self.outputs[output].scale })
            .abs()
        };
        let worst_output =
            |row| (0..self.n_outputs()).max_by(|&a, &b| miss(row, a).total_cmp(&miss(row, b))).unwrap_or_default();

        let mut ranked: Vec<_> = rows.iter().map(|&row| (miss(row, worst_output(row)), row)).collect();
        if let Some(&(_, row)) = ranked.iter().find(|(miss, _)| !miss.is_finite()) {
            let input = self.inputs.iter().zip(data.x(row)).find(|&(input, &x)| !input.holds(x));
            let column = input.map_or(&self.outputs[0].name, |(input, _)| &input.name).clone();
            return Err(Error::Value { row, column, problem: "the model has no finite value here".into() });
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

        let total_weight: f64 = rows.iter().map(|&row| data.weight(row)).sum();
        let measure = |(index, output): (usize, &super::Output)| {
            let squares: f64 = rows.iter().map(|&row| data.weight(row) / total_weight * miss(row, index).powi(2)).sum();
            let largest = rows.iter().map(|&row| miss(row, index)).fold(0.0, f64::max);
            output.report(squares.sqrt(), largest, self.report.tol.is_some())
        };
        let outputs: Vec<_> = self.outputs.iter().enumerate().map(measure).collect();
        let describe = |&(_, row): &(f64, usize)| {
            let output = worst_output(row);
            WorstRow {
                row,
                output: self.outputs[output].name.clone(),
                actual: data.y(row)[output],
                predicted: at(row, output),
            }
        };
        let (error, max_error) = OutputReport::worst(&outputs);
        Ok(Check {
            rows: rows.len(),
            dropped_rows,
            outside_rows: rows.iter().filter(|&&row| !self.holds(data.x(row))).count(),
            error,
            max_error,
            outputs,
            worst: ranked.iter().take(worst).map(describe).collect(),
        })
    }
}
