//! `pounet approximate`.

use std::io::Write;

use anyhow::Result;
use pounet::{ApproximateOptions, Samples};

use super::flags::Inputs;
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
    #[command(flatten)]
    making: Making<ApproximateOptions>,
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<Outcome> {
    let making = &arguments.making;
    making.check_output(&[])?;
    let (names, domain): (Vec<_>, Vec<_>) = arguments.domain.iter().cloned().unzip();
    let options = ApproximateOptions {
        input_names: Some(names),
        output_names: Some(vec![arguments.name.clone()]),
        ..making.flags.options(&Inputs::NONE)?
    };
    let bar = Bar::new();
    let model =
        pounet::approximate_formulas(&[&arguments.formula], &domain, &options, &mut Samples::new(), |progress| {
            bar.show(progress)
        })?;
    drop(bar);
    making.deliver(&model, stdout)
}
