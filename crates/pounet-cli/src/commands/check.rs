//! `pounet check`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use pounet::{Data, Model};
use serde_json::json;

use super::Outcome;
use crate::table::Table;

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  pounet check engine.json test.csv --worst 10")]
pub struct Arguments {
    /// A model file
    model: PathBuf,
    /// A table with a column for each input and output, or - for standard input
    table: PathBuf,
    /// How many of the worst rows to list
    #[arg(long, value_name = "N", default_value_t = 5)]
    worst: usize,
    /// Leave out and count rows with an empty cell, NaN or an infinity
    #[arg(long)]
    drop_missing: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Threads to evaluate on [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<Outcome> {
    let model = Model::load(&arguments.model)?;
    let table = Table::open(&arguments.table, &model.input_names())?;
    let columns = table.columns_for(&model, true)?;
    let [x, y] = &table.read(columns.split_at(model.n_inputs()).into(), arguments.drop_missing)?;
    let data = Data::new(x, model.n_inputs(), y, model.n_outputs())?
        .with_input_names(model.input_names())?
        .with_output_names(model.output_names())?;
    let check = model
        .check(&data, arguments.worst, arguments.drop_missing, arguments.threads)
        .map_err(|error| table.locate(0, error))?;

    if arguments.json {
        let mut result = json!(check);
        for (index, worst) in check.worst.iter().enumerate() {
            result["worst"][index]["line"] = json!(table.line(worst.row));
        }
        writeln!(stdout, "{result:#}")?;
        return Ok(Outcome::Done);
    }
    writeln!(
        stdout,
        "errors on {} rows ({} outside the domain, {} dropped):",
        check.rows, check.outside_rows, check.dropped_rows
    )?;
    for output in &check.outputs {
        writeln!(stdout, "  {output}")?;
    }
    if !check.worst.is_empty() {
        writeln!(stdout, "worst rows:")?;
    }
    for worst in &check.worst {
        let (line, output) = (table.line(worst.row), worst.output.escape_debug());
        writeln!(stdout, "  line {line}: {output} is {:?}, and the model gives {:?}", worst.actual, worst.predicted)?;
    }
    Ok(Outcome::Done)
}
