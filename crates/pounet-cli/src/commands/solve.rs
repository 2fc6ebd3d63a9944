//! `pounet solve`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use pounet::{Problem, SolveOptions};

use super::Outcome;
use super::flags::Inputs;
use super::making::Making;
use super::progress::Bar;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(after_help = "\
Example:
  pounet solve slit.toml --tol 1e-6 -o u.json")]
pub struct Arguments {
    /// A problem file, in TOML
    problem: PathBuf,
    #[command(flatten)]
    making: Making<SolveOptions>,
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<Outcome> {
    let making = &arguments.making;
    making.check_output(&[&arguments.problem])?;
    let options = making.flags.options(&Inputs::NONE)?;
    let (problem, bar) = (Problem::load(&arguments.problem)?, Bar::new());
    let model = pounet::solve_with_progress(&problem, &options, |progress| bar.show(progress))?;
    drop(bar);
    making.deliver(&model, stdout)
}
