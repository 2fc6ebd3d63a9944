//! `pounet export`.

use std::path::PathBuf;

use anyhow::Result;
use pounet::{Model, Outside};

use super::{Outcome, check_output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pounet export engine.json -o thrust.c --header
  pounet export engine.json -o engine.f90 --name thrust --outside clamp")]
pub struct Arguments {
    /// A model file
    model: PathBuf,
    /// The source file: .c, .cpp, .h, .f90 or .py
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The function's name [default: the file's]
    #[arg(long)]
    name: Option<String>,
    /// Write a .h file beside the C file
    #[arg(long)]
    header: bool,
    /// What to give outside the domain: linear, clamp or nan [default: the model's rule]
    #[arg(long)]
    outside: Option<Outside>,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    check_output(&arguments.output, &[&arguments.model])?;
    let model = Model::load(&arguments.model)?;
    let outside = arguments.outside.unwrap_or(model.outside());
    let name = model.with_outside(outside).export(&arguments.output, arguments.name.as_deref(), arguments.header)?;
    eprintln!("wrote {}, which defines {name} and {name}_gradient", arguments.output.display());
    Ok(Outcome::Done)
}
