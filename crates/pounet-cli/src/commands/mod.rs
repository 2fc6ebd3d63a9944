//! One module for each subcommand, and what they share.

pub mod approximate;
pub mod check;
pub mod eval;
pub mod export;
pub mod fit;
mod flags;
pub mod info;
pub mod integrate;
mod making;
pub mod plot;
mod progress;
pub mod solve;
mod tiled;

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use pounet::Formula;

/// How a command that had good input ended.
pub enum Outcome {
    Done,
    MissedTolerance,
}

/// Refuses, before any work is done, an output that cannot be written or would replace an input.
fn check_output(output: &Path, inputs: &[&Path]) -> Result<()> {
    let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "cannot write {}: there is no folder {}", output.display(), folder.display());
    ensure!(!output.is_dir(), "cannot write {}: it is a folder", output.display());
    for input in inputs.iter().filter(|input| input.is_file() && output.is_file()) {
        ensure!(
            !same_file::is_same_file(output, input)?,
            "the output {} would replace an input file",
            output.display()
        );
    }
    Ok(())
}

type NamedRange = (String, (f64, f64));

fn named_range(text: &str) -> Result<NamedRange> {
    let parts = text.rsplit_once('=').and_then(|(name, range)| Some((name, range.split_once(':')?)));
    let (name, (low, high)) = parts.ok_or_else(|| anyhow!("write it as NAME=LOW:HIGH, such as x=0:2*pi"))?;
    Ok((name.trim().to_owned(), (constant(low)?, constant(high)?)))
}

/// A number, or a formula with no variables.
fn constant(text: &str) -> Result<f64> {
    text.trim().parse().or_else(|_| Ok(Formula::new(text, &[])?.eval(&[])?[0]))
}

/// Names for a terminal, with any control characters spelt out.
fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| name.as_ref().escape_debug().to_string()).collect::<Vec<_>>().join(", ")
}
