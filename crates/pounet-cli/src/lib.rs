//! The `pounet` command. It is a library too, so that the Python wheel can bring it.

mod commands;
mod figure;
mod reproduce;
mod table;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser, Subcommand};

use commands::{Outcome, approximate, check, eval, export, fit, info, integrate, plot, solve};

const BAD_INPUT: u8 = 2;
const MISSED_TOLERANCE: u8 = 3;

/// Fit a small, fast, differentiable model to a table, a formula or a PDE.
#[derive(Parser)]
#[command(
    name = "pounet",
    version,
    after_help = "\
Exit status: 0 done; 2 bad input; 3 a given tolerance was missed (the model is still written).

Example:
  pounet fit engine.csv --target thrust --tol 1e-3 -o engine.json
  pounet eval engine.json points.csv --gradient
  pounet export engine.json -o thrust.c
  pounet approximate 'abs(sin(3*pi*x^2))' --domain x=0:1 -o wave.json
  pounet integrate wave.json --over x=0:0.5"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Fit a model to a table, to a tolerance
    Fit(Box<fit::Arguments>),
    /// Approximate a formula on a box, to a tolerance
    Approximate(Box<approximate::Arguments>),
    /// Solve a PDE from a problem file, to a tolerance
    Solve(Box<solve::Arguments>),
    /// Evaluate a model at the rows of a table, as CSV
    Eval(eval::Arguments),
    /// Measure a model's errors on a table, and list the worst rows
    Check(check::Arguments),
    /// Integrate a model over its domain or a box
    Integrate(integrate::Arguments),
    /// Describe a model
    Info(info::Arguments),
    /// Draw a model, and its errors on a table, as SVG or PNG
    Plot(plot::Arguments),
    /// Write a model as C, Fortran or Python
    Export(export::Arguments),
    /// Run the papers' experiments, and write their tables and figures
    Reproduce(reproduce::Arguments),
    /// Print a script that completes this command in a shell
    #[command(after_help = "Example:\n  source <(pounet completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// Runs a command line, whose first word is the program's name, and returns the exit status.
pub fn run(words: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(words) {
        Ok(arguments) => arguments,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { BAD_INPUT } else { 0 };
        }
    };
    let mut stdout = io::stdout().lock();
    let outcome = match arguments.command {
        Command::Fit(arguments) => fit::run(&arguments, &mut stdout),
        Command::Approximate(arguments) => approximate::run(&arguments, &mut stdout),
        Command::Integrate(arguments) => integrate::run(&arguments, &mut stdout),
        Command::Eval(arguments) => eval::run(&arguments, &mut stdout),
        Command::Check(arguments) => check::run(&arguments, &mut stdout),
        Command::Reproduce(arguments) => reproduce::run(&arguments, &mut stdout).map(|()| Outcome::Done),
        Command::Solve(arguments) => solve::run(&arguments, &mut stdout),
        Command::Plot(arguments) => plot::run(&arguments),
        Command::Export(arguments) => export::run(&arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "pounet", &mut script);
            stdout.write_all(&script).map(|()| Outcome::Done).map_err(Into::into)
        }
        Command::Info(arguments) => info::run(&arguments, &mut stdout),
    };
    match outcome.and_then(|outcome| Ok(stdout.flush().map(|()| outcome)?)) {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::MissedTolerance) => MISSED_TOLERANCE,
        // The reader, such as `head`, has all that it wants.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            0
        }
        Err(error) => {
            eprintln!("error: {error}");
            BAD_INPUT
        }
    }
}
