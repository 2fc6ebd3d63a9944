//! What the commands that make a model share: their options, and how they end.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use pounet::{Model, Norm, Outside, StopReason};

use super::{Outcome, check_output};

#[derive(clap::Args)]
pub struct Making {
    /// Where to write the model: JSON, or binary if it ends in .pounet
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,

    /// The error to reach, over each output's standard deviation [default: 1e-6, or 1e-10 to approximate]
    #[arg(long, allow_hyphen_values = true, help_heading = "Accuracy")]
    pub tol: Option<f64>,
    /// The error to reach in the outputs' units: give it once, or once for each output
    #[arg(long, allow_hyphen_values = true, help_heading = "Accuracy")]
    atol: Vec<f64>,
    /// The error that the tolerance bounds: rms or max
    #[arg(long, default_value = "rms", help_heading = "Accuracy")]
    pub norm: Norm,

    /// The most parameters that the model may have
    #[arg(long, value_name = "N", help_heading = "Model")]
    pub max_params: Option<usize>,
    /// What to give outside the domain: linear, clamp, nan or error
    #[arg(long, default_value = "linear", help_heading = "Model")]
    pub outside: Outside,

    /// Return the best model so far after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Running")]
    pub time_limit: Option<Duration>,
    /// Decides which points are held out and sampled
    #[arg(long, default_value_t = 0, help_heading = "Running")]
    pub seed: u64,
    /// Threads to use [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Running")]
    pub threads: Option<usize>,
}

fn seconds(text: &str) -> Result<Duration> {
    Duration::try_from_secs_f64(text.parse()?).map_err(|_| anyhow!("it must be a positive number of seconds"))
}

impl Making {
    pub fn atol(&self) -> Option<Vec<f64>> {
        (!self.atol.is_empty()).then(|| self.atol.clone())
    }

    pub fn check_output(&self, inputs: &[&Path]) -> Result<()> {
        self.output.as_ref().map_or(Ok(()), |output| check_output(output, inputs))
    }

    /// Where large files may go. The system's temporary folder may be in memory.
    pub fn folder(&self) -> &Path {
        self.output
            .as_ref()
            .and_then(|output| output.parent())
            .filter(|folder| folder.is_dir() && !folder.starts_with("/dev"))
            .unwrap_or(Path::new("."))
    }

    /// Saves the model and prints its report.
    pub fn deliver(&self, model: &Model, has_rtol: bool, stdout: &mut dyn Write) -> Result<Outcome> {
        match &self.output {
            Some(output) => model.save(output)?,
            None => eprintln!("note: the model is not saved; give -o MODEL to keep it"),
        }
        let report = model.report();
        if self.json {
            writeln!(stdout, "{:#}", super::info::as_json(model))?;
        } else {
            writeln!(stdout, "{report}")?;
        }
        if report.stop_reason == StopReason::Diverged {
            eprintln!("warning: {}", report.stop_reason);
        }
        // A table may not support the default tolerance, but a PDE that misses it has run into something.
        let given = has_rtol || self.tol.is_some() || !self.atol.is_empty();
        if !report.converged && (given || report.solution.is_some() && report.history.is_none()) {
            eprintln!("warning: the tolerance was missed: {}", report.stop_reason);
        }
        Ok(if report.converged || !given { Outcome::Done } else { Outcome::MissedTolerance })
    }
}
