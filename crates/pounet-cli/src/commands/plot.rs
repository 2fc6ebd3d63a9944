//! `pounet plot`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use pounet::plot::View;
use pounet::{Data, Model};

use super::{Outcome, check_output, constant};
use crate::figure;
use crate::table::Table;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pounet plot wave.json -o wave.svg
  pounet plot engine.json engine.csv --input mach --input altitude --at throttle=0.8 -o engine.png")]
pub struct Arguments {
    /// A model file
    model: PathBuf,
    /// A table to compare the model with
    table: Option<PathBuf>,
    /// The picture: a .svg or .png file [default: the model's name, with .svg]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// An input that varies; two give maps, and any other number a curve each [default: all]
    #[arg(long, value_name = "NAME")]
    input: Vec<String>,
    /// An output to show [default: the first four]
    #[arg(long, value_name = "NAME")]
    target: Vec<String>,
    /// Where another input is held [default: the middle of its range]
    #[arg(long, value_name = "NAME=VALUE", value_parser = held)]
    at: Vec<(String, f64)>,
}

fn held(text: &str) -> Result<(String, f64)> {
    let (name, value) = text.rsplit_once('=').ok_or_else(|| anyhow!("write it as NAME=VALUE, such as z=0.5"))?;
    Ok((name.trim().into(), constant(value)?))
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let output = arguments.output.clone().unwrap_or_else(|| arguments.model.with_extension("svg"));
    check_output(&output, &[&arguments.model, arguments.table.as_ref().unwrap_or(&arguments.model)])?;
    let is_png = match output.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "png" => true,
        "svg" => false,
        _ => bail!("cannot draw {}: the name must end in .svg or .png", output.display()),
    };
    let model = Model::load(&arguments.model)?;
    let read = |path: &PathBuf| {
        let table = Table::open(path, &model.input_names())?;
        table.read(table.columns_for(&model, true)?.split_at(model.n_inputs()).into(), true)
    };
    let rows = arguments.table.as_ref().map(read).transpose()?;
    let data = rows.as_ref().map(|[x, y]| Data::new(x, model.n_inputs(), y, model.n_outputs())).transpose()?;
    let view = View { inputs: arguments.input.clone(), outputs: arguments.target.clone(), at: arguments.at.clone() };
    let panels = model.panels(&view, data.as_ref())?;
    let columns = pounet::plot::columns(&panels);
    let picture = if is_png { figure::png(&panels, columns)? } else { figure::svg(&panels, columns).into_bytes() };
    pounet::plumbing::write_atomically(&output, |file| file.write_all(&picture))?;
    eprintln!("wrote {}", output.display());
    Ok(Outcome::Done)
}
