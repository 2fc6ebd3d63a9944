//! `pounet reproduce`: the experiments of the two papers.

mod bench;
mod splines;
mod study;
mod variational;
mod waveforms;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use study::Study;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Experiment {
    /// Fan's Table 1, and her studies of batch sizes and degrees
    Waveforms,
    /// The regression problems of Actor, Huang and Trask, with their rates
    Splines,
    /// Their variational problems, beside the default solver
    Variational,
}

#[derive(clap::Args)]
pub struct Arguments {
    experiment: Experiment,
    /// The folder to write tables and figures to [default: pounet-EXPERIMENT]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Train for the papers' 50,000 epochs
    #[arg(long, conflicts_with = "epochs")]
    full: bool,
    /// Train for so many epochs [default: as many as take a minute or two]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    epochs: Option<u32>,
    /// Seeds for each entry of Fan's table
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=1000))]
    seeds: u64,
    /// Threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<()> {
    let (name, epochs, experiment): (_, _, fn(&mut Study) -> Result<()>) = match arguments.experiment {
        Experiment::Waveforms => ("waveforms", 2000, waveforms::run),
        Experiment::Variational => ("variational", 2000, variational::run),
        Experiment::Splines => ("splines", 1000, splines::run),
    };
    let folder = arguments.output.clone().unwrap_or_else(|| format!("pounet-{name}").into());
    std::fs::create_dir_all(&folder)
        .map_err(|cause| anyhow::anyhow!("cannot make the folder {}: {cause}", folder.display()))?;
    let epochs = arguments.epochs.map_or(if arguments.full { 50_000 } else { epochs }, |epochs| epochs as usize);
    let mut study = Study::new(folder, epochs, arguments.seeds);
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(arguments.threads.map_or(0, usize::from)).stack_size(8 << 20);
    pool.build().context("cannot start the threads")?.install(|| experiment(&mut study))?;
    Ok(write!(stdout, "{}", study.finish()?)?)
}
