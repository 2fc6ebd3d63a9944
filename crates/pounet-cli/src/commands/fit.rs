//! `pounet fit`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use pounet::{Data, FitOptions, Knots, Metric, PartitionKind};

use super::knowledge::Known;
use super::making::Making;
use super::progress::Bar;
use super::recipe::Knobs;
use super::{NamedRange, Outcome, constant, listed, named_range};
use crate::table::Table;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// A table in delimited text, NPY, Parquet, XLSX or WAV, or - for standard input
    table: PathBuf,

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

    /// Compress: apply the tolerance to the given rows, and hold none out
    #[arg(long, help_heading = "Accuracy")]
    no_validate: bool,

    /// Measure the errors on this table, and train on every row of the other
    #[arg(long, value_name = "TABLE", conflicts_with = "no_validate", help_heading = "Accuracy")]
    validation: Option<PathBuf>,
    /// The partition: rbf, spline, resnet or baseline [default: spline in one input, rbf in several]
    #[arg(long, help_heading = "Model")]
    partition: Option<PartitionKind>,
    /// The degree of a spline partition's B-splines
    #[arg(long, value_name = "N", help_heading = "Model")]
    spline_degree: Option<usize>,
    /// Fix the number of a spline partition's inner knots along each input
    #[arg(long, value_name = "N", help_heading = "Model")]
    knots: Option<usize>,
    /// Fix the inner knots themselves; give it once for each input, in order
    #[arg(long, value_name = "A,B,…", value_parser = numbers, allow_hyphen_values = true, conflicts_with = "knots", help_heading = "Model")]
    knots_at: Vec<Vec<f64>>,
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
    domain: Vec<NamedRange>,
    #[command(flatten)]
    making: Making,
    #[command(flatten)]
    known: Known,
    #[command(flatten)]
    knobs: Knobs,
}

fn numbers(text: &str) -> Result<Vec<f64>> {
    text.split(',').filter(|number| !number.trim().is_empty()).map(constant).collect()
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<Outcome> {
    arguments.making.check_output(&[&arguments.table, arguments.validation.as_ref().unwrap_or(&arguments.table)])?;
    let table = Table::open(&arguments.table, &[arguments.target.as_slice(), &arguments.input].concat())?;
    let Roles { inputs, targets, weights, slopes } = Roles::new(&table, arguments)?;
    let options = arguments.options(&table, &inputs)?;
    let names = |columns: &[usize]| columns.iter().map(|&column| table.name(column)).collect::<Vec<_>>();
    eprintln!("inputs: {}\ntargets: {}", listed(names(&inputs)), listed(names(&targets)));

    let [x, y, w, gradients] = &table.read([&inputs, &targets, weights.as_slice(), &slopes], arguments.drop_missing)?;
    let data = Data::new(x, inputs.len(), y, targets.len())?
        .with_input_names(names(&inputs))?
        .with_output_names(names(&targets))?;
    let data = match weights {
        Some(column) => data.with_weights(w)?.with_weight_name(table.name(column)),
        None => data,
    };
    let data = if slopes.is_empty() {
        data
    } else {
        data.with_gradients(gradients).map_err(|error| table.locate(0, error))?
    };
    let read_judges = |path: &PathBuf| -> Result<_> {
        let (inputs, targets) = (names(&inputs), names(&targets));
        let table = Table::open(path, &inputs)?;
        table.read([&table.find_all(&inputs)?, &table.find_all(&targets)?], arguments.drop_missing)
    };
    let judges = arguments.validation.as_ref().map(read_judges).transpose()?;
    let data = match &judges {
        Some([x, y]) => data.with_validation(x, y)?,
        None => data,
    };
    let bar = Bar::new();
    let model = pounet::fit_with_progress(&data, &options, |progress| bar.show(progress))
        .map_err(|error| table.locate(0, error))?;
    drop(bar);
    if let outliers @ [_, ..] = &model.report().outliers[..] {
        eprintln!("outliers, on lines: {}", listed(outliers.iter().map(|&row| table.line(row).to_string())));
    }
    arguments.making.deliver(&model, arguments.known.rtol.is_some(), stdout)
}

/// What each column is for.
struct Roles {
    inputs: Vec<usize>,
    targets: Vec<usize>,
    weights: Option<usize>,
    slopes: Vec<usize>,
}

impl Roles {
    fn new(table: &Table, arguments: &Arguments) -> Result<Self> {
        let (mut inputs, mut targets) = (table.find_all(&arguments.input)?, table.find_all(&arguments.target)?);
        let weights = table.find_all(arguments.weights.as_slice())?.pop();
        let slopes = table.find_all(&arguments.known.gradient)?;
        let named =
            [inputs.as_slice(), &targets, &slopes, weights.as_slice(), &table.find_all(&arguments.ignore)?].concat();
        if let Some(index) = (0..named.len()).find(|&index| named[..index].contains(&named[index])) {
            bail!(
                "column {:?} is given twice among --input, --target, --weights, --gradient and --ignore",
                table.name(named[index])
            );
        }
        let mut others: Vec<usize> = table.named_columns().filter(|column| !named.contains(column)).collect();
        for column in others.extract_if(.., |&mut column| table.holds_text(column)) {
            if inputs.is_empty() || targets.is_empty() {
                eprintln!("note: {table}: column {:?} holds text, and is left out", table.name(column));
            }
        }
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
        Ok(Self { inputs, targets, weights, slopes })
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
            tol: self.making.tol,
            atol: self.making.atol(),
            norm: self.making.norm,
            max_params: self.making.max_params,
            time_limit: self.making.time_limit,
            partition: self.partition,
            spline_degree: self.spline_degree,
            knots: self
                .knots
                .map(Knots::Count)
                .or((!self.knots_at.is_empty()).then(|| Knots::At(self.knots_at.clone()))),
            cells: self.cells,
            degree: self.degree,
            metric: self.metric,
            recipe: self.knobs.recipe(),
            knowledge: self.known.knowledge(|name| {
                let column = table.find_all(&[name])?[0];
                inputs.iter().position(|&input| input == column).ok_or_else(|| anyhow!("{name:?} is not an input"))
            })?,
            validate: !self.no_validate,
            domain: (!columns.is_empty()).then(|| inputs.iter().map(range).collect()).transpose()?,
            outside: self.making.outside,
            drop_missing: self.drop_missing,
            seed: self.making.seed,
            threads: self.making.threads,
        })
    }
}
