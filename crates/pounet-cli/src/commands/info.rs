//! `pounet info`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use pounet::Model;
use serde_json::{Value, json};

use super::{Outcome, listed};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  pounet info engine.json --json")]
pub struct Arguments {
    /// A model file
    model: PathBuf,
    /// Print the description as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<Outcome> {
    let model = Model::load(&arguments.model)?;
    if arguments.json {
        writeln!(stdout, "{:#}", as_json(&model))?;
        return Ok(Outcome::Done);
    }
    writeln!(stdout, "inputs:")?;
    for (name, (low, high)) in model.input_names().into_iter().zip(model.domain()) {
        writeln!(stdout, "  {}: {low:?} to {high:?}", name.escape_debug())?;
    }
    writeln!(stdout, "outputs: {}", listed(model.output_names()))?;
    let metric = model.metric().map(|metric| format!(", {metric} metric")).unwrap_or_default();
    writeln!(stdout, "partition: {}{metric}\noutside: {}\n{}", model.kind(), model.outside(), model.report())?;
    Ok(Outcome::Done)
}

/// The report, with the model's columns and rules beside its fields.
pub(super) fn as_json(model: &Model) -> Value {
    let mut description = model.report().to_json();
    description["input_names"] = json!(model.input_names());
    description["output_names"] = json!(model.output_names());
    description["domain"] = json!(model.domain());
    description["partition"] = json!(model.kind());
    description["metric"] = json!(model.metric());
    description["outside"] = json!(model.outside());
    for (name, value) in json!(model.report().solution).as_object().into_iter().flatten() {
        description[name] = value.clone();
    }
    description
}
