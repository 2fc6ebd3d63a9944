//! Where an experiment runs its jobs and leaves its results.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use crate::figure;
use pounet::plot::Panel;

pub struct Study {
    pub epochs: usize,
    pub seeds: u64,
    folder: PathBuf,
    /// Every table so far, as Markdown.
    summary: String,
}

impl Study {
    pub fn new(folder: PathBuf, epochs: usize, seeds: u64) -> Self {
        Self { epochs, seeds, folder, summary: String::new() }
    }

    /// Runs jobs side by side, under a progress bar, and keeps their order.
    pub fn each<J: Sync, R: Send>(
        &self,
        what: &str,
        jobs: &[J],
        run: impl Fn(&J) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        eprintln!("{what}: {} runs", jobs.len());
        let bar = ProgressBar::new(jobs.len() as u64)
            .with_style(ProgressStyle::with_template("{bar:24} {pos}/{len}, {eta} left")?);
        let results = jobs.par_iter().with_max_len(1).map(|job| run(job).inspect(|_| bar.inc(1))).collect();
        bar.finish_and_clear();
        results
    }

    /// Writes a table as CSV, and adds it to the summary.
    pub fn table(&mut self, name: &str, caption: &str, header: &[&str], rows: &[Vec<String>]) -> Result<()> {
        self.summary += &format!("{caption}\n\n| {} |\n|{}\n", header.join(" | "), "---|".repeat(header.len()));
        self.summary.extend(rows.iter().map(|row| format!("| {} |\n", row.join(" | "))));
        self.summary.push('\n');
        self.data(name, header, rows)
    }

    /// Writes a table as CSV alone.
    pub fn data(&self, name: &str, header: &[&str], rows: &[Vec<String>]) -> Result<()> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(header)?;
        rows.iter().try_for_each(|row| writer.write_record(row))?;
        self.write(&format!("{name}.csv"), &writer.into_inner()?)
    }

    pub fn figure(&self, name: &str, panels: Vec<Panel>, columns: usize) -> Result<()> {
        self.write(&format!("{name}.svg"), figure::svg(&panels, columns).as_bytes())
    }

    /// Writes the summary, and returns it.
    pub fn finish(self) -> Result<String> {
        self.write("results.md", self.summary.as_bytes())?;
        eprintln!("tables and figures are in {}", self.folder.display());
        Ok(self.summary)
    }

    fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        Ok(pounet::plumbing::write_atomically(&self.folder.join(name), |file| file.write_all(content))?)
    }
}

pub fn number(value: f64) -> String {
    format!("{value:.1e}")
}

/// The order `r` of the power law `error ∝ size⁻ʳ` that fits best.
pub fn rate(points: &[(f64, f64)]) -> f64 {
    let mean = |of: fn(&(f64, f64)) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
    let (x, y) = (mean(|point| point.0.ln()), mean(|point| point.1.ln()));
    (x * y - mean(|point| point.0.ln() * point.1.ln())) / (mean(|point| point.0.ln().powi(2)) - x * x)
}
