//! `pounet eval`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use pounet::{Model, Outside, Quantity};
use serde_json::json;

use super::{Outcome, check_output};
use crate::table::{Results, Table, write_header, write_rows};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  pounet eval engine.json points.csv --gradient --with-inputs -o results.csv")]
pub struct Arguments {
    /// A model file
    model: PathBuf,
    /// A table with a column for each input, or - for standard input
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
    /// Add the standard deviation of the function about the model
    #[arg(long)]
    std: bool,
    /// Add the ends of the range that holds a new measurement with this chance
    #[arg(long, value_name = "LEVEL", num_args = 0..=1, default_missing_value = "0.95")]
    interval: Option<f64>,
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
    let (columns, mut counts, mut failure) = (table.columns_for(&model, false)?, (0, 0), None);
    let mut write = |out: &mut dyn Write| -> Result<()> {
        let mut started = false;
        let mut add = |first_row: usize, [x]: [Vec<f64>; 1]| {
            let (groups, inside) =
                (arguments.results(&model, &x).map_err(|error| table.locate(first_row, error))?, model.inside(&x)?);
            match (std::mem::replace(&mut started, true), arguments.json) {
                (false, true) => write!(
                    out,
                    "{{\"columns\":{},\"rows\":[",
                    json!(groups.iter().flat_map(|group| &group.names).collect::<Vec<_>>())
                )?,
                (false, false) => write_header(&groups, out)?,
                _ => {}
            }
            if arguments.json {
                write_json(&groups, first_row..first_row + inside.len(), out)?
            } else {
                write_rows(&groups, out)?
            }
            counts = (counts.0 + inside.len(), counts.1 + inside.iter().filter(|&&inside| !inside).count());
            Ok(())
        };
        table.stream([&columns], false, &mut add)?;
        // A table with no rows still gets its header.
        add(0, [Vec::new()])?;
        if arguments.json {
            writeln!(out, "],\"outside_rows\":{}}}", counts.1)?;
        }
        Ok(out.flush()?)
    };
    match &arguments.output {
        Some(output) => {
            let written = pounet::plumbing::write_atomically(output, |out| {
                write(out).map_err(|error| io::Error::other(failure.insert(error).to_string()))
            });
            failure.filter(|error| !error.is::<io::Error>()).map_or_else(|| Ok(written?), Err)?;
        }
        None => write(&mut io::BufWriter::new(stdout))?,
    }
    if counts.1 > 0 {
        eprintln!("note: {} of {} rows are outside the model's domain (rule: {outside})", counts.1, counts.0);
    }
    Ok(Outcome::Done)
}

impl Arguments {
    fn results(&self, model: &Model, x: &[f64]) -> pounet::Result<Vec<Results>> {
        let mut groups = Vec::new();
        if self.with_inputs {
            groups.push(Results {
                names: model.input_names().into_iter().map(str::to_owned).collect(),
                values: x.to_vec(),
            });
        }
        let asked = [
            (Quantity::Value, true),
            (Quantity::Gradient, self.gradient),
            (Quantity::Hessian, self.hessian),
            (Quantity::Partition, self.partition),
        ];
        for (quantity, _) in asked.into_iter().filter(|&(_, asked)| asked) {
            groups.push(Results { names: names(model, quantity), values: model.evaluate(quantity, x, self.threads)? });
        }
        let suffixed = |suffix: &str, values| Results {
            names: model.output_names().iter().map(|name| format!("{name}_{suffix}")).collect(),
            values,
        };
        if self.std {
            groups.push(suffixed("std", model.std(x, self.threads)?));
        }
        if let Some(level) = self.interval {
            let (low, high) = model.interval(x, level, self.threads)?;
            groups.extend([suffixed("low", low), suffixed("high", high)]);
        }
        Ok(groups)
    }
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

fn write_json(groups: &[Results], rows: std::ops::Range<usize>, out: &mut dyn Write) -> io::Result<()> {
    for (index, row) in rows.enumerate() {
        write!(
            out,
            "{}{}",
            if row > 0 { "," } else { "" },
            json!(groups.iter().flat_map(|group| group.row(index)).collect::<Vec<_>>())
        )?;
    }
    Ok(())
}
