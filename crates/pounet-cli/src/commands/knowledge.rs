//! What is known of a table beside its rows, as options of a command.

use anyhow::{Result, anyhow};
use pounet::Knowledge;

use super::constant;

#[derive(clap::Args)]
#[command(next_help_heading = "What you know")]
pub struct Known {
    /// Leave out and list rows that are gross errors
    #[arg(long)]
    robust: bool,
    /// An input in which the targets never fall; repeat it for several
    #[arg(long, value_name = "COLUMN")]
    increasing: Vec<String>,
    /// An input in which the targets never rise; repeat it for several
    #[arg(long, value_name = "COLUMN")]
    decreasing: Vec<String>,
    /// The range of the targets, such as 0:1 or 0:; give it once, or once for each
    #[arg(long, value_name = "LOW:HIGH", value_parser = open_range, allow_hyphen_values = true)]
    bounds: Vec<(f64, f64)>,
    /// An input that wraps around, such as angle=2*pi; repeat it for several
    #[arg(long, value_name = "COLUMN=PERIOD", value_parser = named_period)]
    periodic: Vec<(String, f64)>,
    /// An input to put on a log scale; repeat it for several [default: those that it helps]
    #[arg(long, value_name = "COLUMN")]
    log: Vec<String>,
    /// Put no input on a log scale
    #[arg(long, conflicts_with = "log")]
    no_log: bool,
    /// The error to reach relative to each value, in the place of --tol
    #[arg(long, allow_hyphen_values = true)]
    pub rtol: Option<f64>,
    /// A column of derivatives: for each target, one for each input, in order
    #[arg(long, value_name = "COLUMN")]
    pub gradient: Vec<String>,
}

fn open_range(text: &str) -> Result<(f64, f64)> {
    let (low, high) =
        text.split_once(':').ok_or_else(|| anyhow!("write it as LOW:HIGH, and leave out a side that is open"))?;
    let end = |text: &str, open: f64| if text.trim().is_empty() { Ok(open) } else { constant(text) };
    Ok((end(low, f64::NEG_INFINITY)?, end(high, f64::INFINITY)?))
}

fn named_period(text: &str) -> Result<(String, f64)> {
    let (name, period) =
        text.rsplit_once('=').ok_or_else(|| anyhow!("write it as COLUMN=PERIOD, such as angle=360"))?;
    Ok((name.to_owned(), constant(period)?))
}

impl Known {
    /// `input` finds an input's number by its name.
    pub fn knowledge(&self, input: impl Fn(&String) -> Result<usize>) -> Result<Knowledge> {
        let inputs = |names: &[String]| names.iter().map(&input).collect::<Result<Vec<_>>>();
        Ok(Knowledge {
            robust: self.robust,
            increasing: inputs(&self.increasing)?,
            decreasing: inputs(&self.decreasing)?,
            bounds: self.bounds.clone(),
            periodic: self.periodic.iter().map(|(name, period)| Ok((input(name)?, *period))).collect::<Result<_>>()?,
            log: (self.no_log || !self.log.is_empty()).then(|| inputs(&self.log)).transpose()?,
            rtol: self.rtol,
        })
    }
}
