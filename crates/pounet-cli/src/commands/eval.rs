//! `pounet eval`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use pounet::{Model, Outside, Quantity};
use serde_json::json;

use super::{Outcome, check_output};
use crate::table::{Columns, Table, write_csv};

#[derive(clap::Args)]
pub struct Arguments {
    /// A model file
    model: PathBuf,
    /// A CSV file with a column for each input, or - for standard input
    table: PathBuf,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add the first derivatives
    #[arg(long)]
    gradient: bool,
    /// Add the second derivatives
    #[arg(long)]
    hessian: bool,
    /// Add the weight of each cell
    #[arg(long)]
    partition: bool,
    /// Repeat the inputs before the results
    #[arg(long)]
    with_inputs: bool,
    /// What to give outside the domain: linear, clamp, nan or error [default: the model's rule]
    #[arg(long)]
    outside: Option<Outside>,
    /// Write JSON, not CSV
    #[arg(long)]
    json: bool,
    /// Threads to evaluate on [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<Outcome> {
    if let Some(output) = &arguments.output {
        check_output(output, &[&arguments.model, &arguments.table])?;
    }
    let model = Model::load(&arguments.model)?;
    let outside = arguments.outside.unwrap_or(model.outside());
    let model = model.with_outside(outside);
    let table = Table::open(&arguments.table, &model.input_names())?;
    let rows = table.read([&table.columns_for(&model, false)?], false)?;
    let [x] = &rows.values;

    let mut groups = Vec::new();
    if arguments.with_inputs {
        groups.push(Columns { names: model.input_names().into_iter().map(str::to_owned).collect(), values: x.clone() });
    }
    let asked = [
        (Quantity::Value, true),
        (Quantity::Gradient, arguments.gradient),
        (Quantity::Hessian, arguments.hessian),
        (Quantity::Partition, arguments.partition),
    ];
    for (quantity, _) in asked.into_iter().filter(|&(_, asked)| asked) {
        let values = model.evaluate(quantity, x, arguments.threads).map_err(|error| rows.locate(error))?;
        groups.push(Columns { names: names(&model, quantity), values });
    }
    let outside_rows = model.inside(x)?.into_iter().filter(|&inside| !inside).count();
    let write = |out: &mut dyn Write| {
        if arguments.json { write_json(&groups, rows.len(), outside_rows, out) } else { write_csv(&groups, out) }
    };
    match &arguments.output {
        Some(output) => pounet::write_atomically(output, write)?,
        None => write(stdout)?,
    }
    if outside_rows > 0 {
        eprintln!("note: {outside_rows} of {} rows are outside the model's domain (rule: {outside})", rows.len());
    }
    Ok(Outcome::Done)
}

fn names(model: &Model, quantity: Quantity) -> Vec<String> {
    let (inputs, outputs) = (&model.input_names(), model.output_names().into_iter());
    match quantity {
        Quantity::Value => outputs.map(str::to_owned).collect(),
        Quantity::Gradient => outputs.flat_map(|y| inputs.iter().map(move |x| format!("d{y}/d{x}"))).collect(),
        Quantity::Hessian => outputs
            .flat_map(|y| inputs.iter().flat_map(move |a| inputs.iter().map(move |b| format!("d2{y}/d{a}/d{b}"))))
            .collect(),
        Quantity::Partition => (0..model.cells()).map(|cell| format!("cell{cell}")).collect(),
    }
}

fn write_json(groups: &[Columns], rows: usize, outside_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    let columns: Vec<_> = groups.iter().flat_map(|group| &group.names).collect();
    let rows: Vec<Vec<f64>> =
        (0..rows).map(|row| groups.iter().flat_map(|group| group.row(row)).copied().collect()).collect();
    writeln!(out, "{}", json!({ "columns": columns, "rows": rows, "outside_rows": outside_rows }))
}
