//! `pounet fit`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use pounet::{Data, FitOptions, Metric, Norm, Outside};

use super::progress::Bar;
use super::{Outcome, check_output, listed};
use crate::table::Table;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// A CSV file, or - for standard input
    table: PathBuf,
    /// Where to write the model
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,

    /// A column to predict; repeat it for several [default: the last]
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    target: Vec<String>,
    /// A column to predict from; repeat it for several [default: all others]
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    input: Vec<String>,
    /// A column to leave out; repeat it for several
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    ignore: Vec<String>,
    /// The column that holds each row's weight
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    weights: Option<String>,
    /// Leave out and count rows with an empty cell, NaN or an infinity
    #[arg(long, help_heading = "Columns")]
    drop_missing: bool,

    /// The error to reach, over each output's standard deviation [default: 1e-6]
    #[arg(long, allow_hyphen_values = true, help_heading = "Accuracy")]
    tol: Option<f64>,
    /// The error to reach in the outputs' units: give it once, or once for each target
    #[arg(long, allow_hyphen_values = true, help_heading = "Accuracy")]
    atol: Vec<f64>,
    /// The error that the tolerance bounds: rms or max
    #[arg(long, default_value = "rms", help_heading = "Accuracy")]
    norm: Norm,
    /// Compress: apply the tolerance to the given rows, and hold none out
    #[arg(long, help_heading = "Accuracy")]
    no_validate: bool,

    /// The most parameters that the model may have
    #[arg(long, value_name = "N", help_heading = "Model")]
    max_params: Option<usize>,
    /// Fix the number of cells
    #[arg(long, value_name = "N", help_heading = "Model")]
    cells: Option<usize>,
    /// Fix the total degree of the polynomials
    #[arg(long, value_name = "N", help_heading = "Model")]
    degree: Option<usize>,
    /// Fix how cells measure distance: scalar, axis or full
    #[arg(long, help_heading = "Model")]
    metric: Option<Metric>,
    /// The range of an input; give it for every input [default: that of the data]
    #[arg(long, value_name = "NAME=LOW:HIGH", value_parser = named_range, help_heading = "Model")]
    domain: Vec<(String, (f64, f64))>,
    /// What to give outside the domain: linear, clamp, nan or error
    #[arg(long, default_value = "linear", help_heading = "Model")]
    outside: Outside,

    /// Return the best model so far after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Running")]
    time_limit: Option<Duration>,
    /// Decides which rows are held out and sampled
    #[arg(long, default_value_t = 0, help_heading = "Running")]
    seed: u64,
    /// Threads to use [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Running")]
    threads: Option<usize>,
}

fn named_range(text: &str) -> Result<(String, (f64, f64))> {
    let parse = || {
        let (name, range) = text.rsplit_once('=')?;
        let (low, high) = range.split_once(':')?;
        Some((name.to_owned(), (low.trim().parse().ok()?, high.trim().parse().ok()?)))
    };
    parse().ok_or_else(|| anyhow!("write it as NAME=LOW:HIGH, such as x=0:1"))
}

fn seconds(text: &str) -> Result<Duration> {
    Duration::try_from_secs_f64(text.parse()?).map_err(|_| anyhow!("it must be a positive number of seconds"))
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<Outcome> {
    if let Some(output) = &arguments.output {
        check_output(output, &[&arguments.table])?;
    }
    let table = Table::open(&arguments.table, &[arguments.target.as_slice(), &arguments.input].concat())?;
    let Roles { inputs, targets, weights } = Roles::new(&table, arguments)?;
    let options = arguments.options(&table, &inputs)?;
    let names = |columns: &[usize]| columns.iter().map(|&column| table.name(column)).collect::<Vec<_>>();
    eprintln!("inputs: {}\ntargets: {}", listed(names(&inputs)), listed(names(&targets)));

    let rows = table.read([&inputs, &targets, weights.as_slice()], arguments.drop_missing)?;
    let [x, y, w] = &rows.values;
    let data = Data::new(x, inputs.len(), y, targets.len())?
        .with_input_names(names(&inputs))?
        .with_output_names(names(&targets))?;
    let data = match weights {
        Some(column) => data.with_weights(w)?.with_weight_name(table.name(column)),
        None => data,
    };
    let bar = Bar::new();
    let model = pounet::fit_with_progress(&data, &options, |progress| bar.show(progress))
        .map_err(|error| rows.locate(error))?;
    drop(bar);

    match &arguments.output {
        Some(output) => model.save(output)?,
        None => eprintln!("note: the model is not saved; give -o MODEL to keep it"),
    }
    let report = model.report();
    if arguments.json {
        writeln!(stdout, "{:#}", super::info::as_json(&model))?;
    } else {
        writeln!(stdout, "{report}")?;
    }
    if report.converged || (options.tol.is_none() && options.atol.is_none()) {
        return Ok(Outcome::Done);
    }
    eprintln!("warning: the tolerance was missed: {}", report.stop_reason);
    Ok(Outcome::MissedTolerance)
}

/// What each column is for.
struct Roles {
    inputs: Vec<usize>,
    targets: Vec<usize>,
    weights: Option<usize>,
}

impl Roles {
    fn new(table: &Table, arguments: &Arguments) -> Result<Self> {
        let (mut inputs, mut targets) = (table.find_all(&arguments.input)?, table.find_all(&arguments.target)?);
        let weights = table.find_all(arguments.weights.as_slice())?.pop();
        let named = [inputs.as_slice(), &targets, weights.as_slice(), &table.find_all(&arguments.ignore)?].concat();
        if let Some(index) = (0..named.len()).find(|&index| named[..index].contains(&named[index])) {
            bail!(
                "column {:?} is given twice among --input, --target, --weights and --ignore",
                table.name(named[index])
            );
        }
        let mut others: Vec<usize> = table.named_columns().filter(|column| !named.contains(column)).collect();
        if targets.is_empty() {
            targets.extend(others.pop());
        }
        if inputs.is_empty() {
            inputs = others;
        }
        ensure!(
            !inputs.is_empty() && !targets.is_empty(),
            "{table}: a fit needs an input and a target, and the columns are: {}",
            table.listing()
        );
        // Two columns of one name could not be told apart later.
        table.find_all(&inputs.iter().chain(&targets).map(|&column| table.name(column)).collect::<Vec<_>>())?;
        Ok(Self { inputs, targets, weights })
    }
}

impl Arguments {
    fn options(&self, table: &Table, inputs: &[usize]) -> Result<FitOptions> {
        let columns = table.find_all(&self.domain.iter().map(|(name, _)| name).collect::<Vec<_>>())?;
        if let Some(&stray) = columns.iter().find(|column| !inputs.contains(column)) {
            bail!("--domain names {:?}, which is not an input", table.name(stray));
        }
        let range = |input: &usize| match columns
            .iter()
            .zip(&self.domain)
            .filter(|(column, _)| *column == input)
            .collect::<Vec<_>>()[..]
        {
            [(_, (_, range))] => Ok(*range),
            _ => Err(anyhow!("--domain must give one range for each input, so one for {:?}", table.name(*input))),
        };
        Ok(FitOptions {
            tol: self.tol,
            atol: (!self.atol.is_empty()).then(|| self.atol.clone()),
            norm: self.norm,
            max_params: self.max_params,
            time_limit: self.time_limit,
            cells: self.cells,
            degree: self.degree,
            metric: self.metric,
            validate: !self.no_validate,
            domain: (!columns.is_empty()).then(|| inputs.iter().map(range).collect()).transpose()?,
            outside: self.outside,
            drop_missing: self.drop_missing,
            seed: self.seed,
            threads: self.threads,
        })
    }
}
