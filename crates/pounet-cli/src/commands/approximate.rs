//! `pounet approximate`.

use std::io::Write;

use anyhow::Result;
use pounet::{ApproximateOptions, Samples};

use super::making::Making;
use super::progress::Bar;
use super::{NamedRange, Outcome, named_range};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(after_help = "\
Example:
  pounet approximate 'sin(x*y)' --domain x=0:1 --domain y=0:3 --tol 1e-10 -o wave.json")]
pub struct Arguments {
    /// A formula in the inputs' names, such as "abs(sin(3*pi*x^2))"
    #[arg(allow_hyphen_values = true)]
    formula: String,
    /// An input with its range; repeat it for several
    #[arg(long, required = true, value_name = "NAME=LOW:HIGH", value_parser = named_range)]
    domain: Vec<NamedRange>,
    /// The name of the output
    #[arg(long, default_value = "f")]
    name: String,
    /// The most points at which to evaluate the formula
    #[arg(long, value_name = "N", default_value_t = ApproximateOptions::default().max_calls)]
    max_calls: usize,
    #[command(flatten)]
    making: Making,
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<Outcome> {
    let making = &arguments.making;
    making.check_output(&[])?;
    let (names, domain): (Vec<_>, Vec<_>) = arguments.domain.iter().cloned().unzip();
    let options = ApproximateOptions {
        tol: making.tol,
        atol: making.atol(),
        norm: making.norm,
        max_calls: arguments.max_calls,
        max_params: making.max_params,
        time_limit: making.time_limit,
        outside: making.outside,
        input_names: Some(names),
        output_names: Some(vec![arguments.name.clone()]),
        seed: making.seed,
        threads: making.threads,
    };
    let bar = Bar::new();
    let model =
        pounet::approximate_formulas(&[&arguments.formula], &domain, &options, &mut Samples::new(), |progress| {
            bar.show(progress)
        })?;
    drop(bar);
    making.deliver(&model, false, stdout)
}
