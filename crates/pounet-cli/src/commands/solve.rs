//! `pounet solve`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use pounet::{Norm, Problem, Recipe, SolveOptions, Trainer};

use super::Outcome;
use super::making::Making;
use super::progress::Bar;

const SLIDES: &str = "The method of Actor, Huang and Trask";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true, mut_arg("norm", |option| option.hide(true)))]
#[command(mut_arg("max_params", |option| option.long("max-unknowns").help("The most unknowns of the model's linear system")))]
#[command(after_help = "\
Example:
  pounet solve slit.toml --tol 1e-6 -o u.json")]
pub struct Arguments {
    /// A problem file, in TOML
    problem: PathBuf,
    #[command(flatten)]
    making: Making,
    /// β in the energy's term β∫(u − g)²
    #[arg(long, value_name = "BETA", help_heading = SLIDES)]
    penalty: Option<f64>,
    /// The cells that the hats are merged into [default: each is one]
    #[arg(long, value_name = "N", help_heading = SLIDES)]
    cells: Option<usize>,
    /// The total degree of each cell's polynomial [default: 1]
    #[arg(long, value_name = "N", help_heading = SLIDES)]
    degree: Option<usize>,
    /// The trained inner knots along each input [default: 7]
    #[arg(long, value_name = "N", help_heading = SLIDES)]
    knots: Option<usize>,
    /// How to train: varpro, lsgd or adam [default: lsgd]
    #[arg(long, help_heading = SLIDES)]
    trainer: Option<Trainer>,
    /// The most epochs to train for [default: 1000]
    #[arg(long, value_name = "N", help_heading = SLIDES)]
    epochs: Option<usize>,
    /// Adam's step size, in LSGD too [default: 0.01]
    #[arg(long, value_name = "X", help_heading = SLIDES)]
    learning_rate: Option<f64>,
    /// Anneal the learning rate
    #[arg(long, help_heading = SLIDES)]
    steady: bool,
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<Outcome> {
    let Arguments { ref making, penalty, cells, degree, knots, trainer, epochs, learning_rate, steady, .. } =
        *arguments;
    making.check_output(&[&arguments.problem])?;
    ensure!(making.norm == Norm::Rms, "solve bounds the RMS error, so --norm does not apply");
    ensure!(making.atol().is_none_or(|atol| atol.len() == 1), "a solution is one output, so give --atol once");
    let options = SolveOptions {
        tol: making.tol,
        atol: making.atol().map(|atol| atol[0]),
        max_unknowns: making.max_params,
        time_limit: making.time_limit,
        outside: making.outside,
        penalty,
        cells,
        degree,
        knots,
        recipe: Recipe { trainer, epochs, learning_rate, steady, ..Recipe::default() },
        seed: making.seed,
        threads: making.threads,
    };
    let (problem, bar) = (Problem::load(&arguments.problem)?, Bar::new());
    let model = pounet::solve_with_progress(&problem, &options, |progress| bar.show(progress))?;
    drop(bar);
    making.deliver(&model, false, stdout)
}
