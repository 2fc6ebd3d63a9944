//! What the commands that make a model share: their options, and how they end.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pounet::options::Options;
use pounet::{Model, StopReason};

use super::flags::Flags;
use super::{Outcome, check_output};

#[derive(clap::Args)]
pub struct Making<O: Options> {
    /// Where to write the model: JSON, or binary if it ends in .pounet
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub flags: Flags<O>,
}

impl<O: Options> Making<O> {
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
    pub fn deliver(&self, model: &Model, stdout: &mut dyn Write) -> Result<Outcome> {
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
        let given = self.flags.has_tolerance();
        if !report.converged && (given || report.solution.is_some() && report.history.is_none()) {
            eprintln!("warning: the tolerance was missed: {}", report.stop_reason);
        }
        Ok(if report.converged || !given { Outcome::Done } else { Outcome::MissedTolerance })
    }
}
