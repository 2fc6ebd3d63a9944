//! `pounet integrate`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use pounet::Model;
use serde_json::json;

use super::{NamedRange, Outcome, listed, named_range};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  pounet integrate wave.json --over x=0:0.5")]
pub struct Arguments {
    /// A model file
    model: PathBuf,
    /// The range of one input; repeat it for several [default: the domain]
    #[arg(long, visible_alias = "domain", value_name = "NAME=FROM:TO", value_parser = named_range)]
    over: Vec<NamedRange>,
    /// Take a moment: multiply the model by an input to this power; repeat it for several
    #[arg(long, value_name = "NAME=N", value_parser = named_power)]
    power: Vec<(String, usize)>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn named_power(text: &str) -> Result<(String, usize)> {
    let parsed = text.rsplit_once('=').and_then(|(name, power)| Some((name.to_owned(), power.parse().ok()?)));
    parsed.ok_or_else(|| anyhow!("write it as NAME=N, such as x=2"))
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<Outcome> {
    let model = Model::load(&arguments.model)?;
    let bounds = overridden(&model, model.domain(), &arguments.over)?;
    let integral = model.moment(&overridden(&model, vec![0; model.n_inputs()], &arguments.power)?, Some(&bounds))?;
    if arguments.json {
        writeln!(
            stdout,
            "{:#}",
            json!({ "output_names": model.output_names(), "bounds": bounds, "values": integral.values, "errors": integral.errors })
        )?;
        return Ok(Outcome::Done);
    }
    for ((name, value), error) in model.output_names().into_iter().zip(&integral.values).zip(&integral.errors) {
        let label = if model.n_outputs() > 1 { format!("{}: ", name.escape_debug()) } else { String::new() };
        writeln!(stdout, "{label}{value:?}")?;
        if *error > 0.0 {
            eprintln!("note: {label}the quadrature's error is about {error:.1e}, apart from the model's own");
        }
    }
    Ok(Outcome::Done)
}

/// One value for each input, with some replaced by name.
fn overridden<T: Copy>(model: &Model, mut values: Vec<T>, given: &[(String, T)]) -> Result<Vec<T>> {
    let names = model.input_names();
    for (index, (name, value)) in given.iter().enumerate() {
        let input = names
            .iter()
            .position(|known| known == name)
            .ok_or_else(|| anyhow!("there is no input {name:?}; the inputs are: {}", listed(&names)))?;
        ensure!(given[..index].iter().all(|(earlier, _)| earlier != name), "{name:?} is given twice");
        values[input] = *value;
    }
    Ok(values)
}
