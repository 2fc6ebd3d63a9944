//! One module for each subcommand, and what they share.

pub mod check;
pub mod eval;
pub mod fit;
pub mod info;
mod progress;

use std::path::Path;

use anyhow::{Result, ensure};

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

/// Names for a terminal, with any control characters spelt out.
fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| name.as_ref().escape_debug().to_string()).collect::<Vec<_>>().join(", ")
}
