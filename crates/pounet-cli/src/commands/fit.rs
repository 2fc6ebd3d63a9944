//! `pounet fit`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use pounet::tiles::Tiling;
use pounet::{Data, FitOptions};

use super::flags::Inputs;
use super::making::Making;
use super::progress::Bar;
use super::tiled::{Columns, Describe, OVERHEAD, Spill};
use super::{Outcome, listed};
use crate::table::Table;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(after_help = "\
Examples:
  pounet fit engine.csv --target thrust --target sfc --tol 1e-3 -o engine.json
  pounet fit dump.parquet --memory 500M --checkpoint progress -o dump.pounet")]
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
    /// The column that names each row's run or track; the rows of a group are held out together
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    group: Option<String>,
    /// A column of derivatives: for each target, one for each input, in order
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    gradient: Vec<String>,
    /// Measure the errors on this table, and train on every row of the other
    #[arg(long, value_name = "TABLE", help_heading = "Accuracy")]
    validation: Option<PathBuf>,
    /// The memory to stay within, such as 500M or 8G; a longer table goes through files beside the output
    #[arg(long, value_name = "SIZE", default_value = "4G", value_parser = size, help_heading = "Running")]
    memory: u64,
    /// Fit by tiles and keep each in this folder, so that the same command resumes after a kill
    #[arg(long, value_name = "FOLDER", help_heading = "Running")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    making: Making<FitOptions>,
}

fn size(text: &str) -> Result<u64> {
    let bytes = text.parse::<bytesize::ByteSize>().map_err(|cause| anyhow!(cause))?.as_u64();
    ensure!(bytes >= 4 * OVERHEAD / 3, "a fit needs at least {} MiB", (4 * OVERHEAD / 3) >> 20);
    Ok(bytes)
}

pub fn run(arguments: &Arguments, stdout: &mut dyn Write) -> Result<Outcome> {
    arguments.making.check_output(&[&arguments.table, arguments.validation.as_ref().unwrap_or(&arguments.table)])?;
    let table = Table::open(&arguments.table, &[arguments.target.as_slice(), &arguments.input].concat())?;
    let Roles { inputs, targets, weights, group, slopes } = Roles::new(&table, arguments)?;
    group.into_iter().for_each(|column| table.take_labels(column));
    let names = |columns: &[usize]| columns.iter().map(|&column| table.name(column)).collect::<Vec<_>>();
    let find = |name: &str| {
        let column = table.find_all(&[name])?[0];
        inputs.iter().position(|&input| input == column).ok_or_else(|| anyhow!("{name:?} is not an input"))
    };
    let options = arguments.making.flags.options(&Inputs { names: &names(&inputs), find: &find })?;
    eprintln!("inputs: {}\ntargets: {}", listed(names(&inputs)), listed(names(&targets)));

    let describe: Describe<'_> = &|[x, y, w, gradients, _]| {
        let data = Data::new(x, inputs.len(), y, targets.len())?;
        let mut data = data.with_input_names(names(&inputs))?.with_output_names(names(&targets))?;
        if let Some(column) = weights {
            data = data.with_weights(w)?.with_weight_name(table.name(column));
        }
        if slopes.is_empty() { Ok(data) } else { data.with_gradients(gradients) }
    };
    let read_validation = |path: &PathBuf| {
        let (inputs, targets) = (names(&inputs), names(&targets));
        let table = Table::open(path, &inputs)?;
        table.read([&table.find_all(&inputs)?, &table.find_all(&targets)?], options.drop_missing)
    };
    let (validation, started) = (arguments.validation.as_ref().map(read_validation).transpose()?, Instant::now());
    let validation = validation.as_ref().map(|[x, y]| (&x[..], &y[..]));
    let widths = [inputs.len(), targets.len(), weights.iter().len(), slopes.len(), options.knowledge.robust.into()];
    let (one_row, mut groups) = (widths.map(|width| vec![1.0; width]), Vec::new());
    let tiles =
        Tiling::allows(&group.iter().try_fold(describe(&one_row)?, |data, _| data.with_groups(&[0]))?, &options);
    // One net holds several copies of its rows, as a search for outliers does, and patches only their numbers.
    let row_bytes = 8 * widths.iter().sum::<usize>() as u64;
    let is_lean = tiles.is_ok() && inputs.len() > 1 && !options.knowledge.robust;
    let row_cost = if is_lean { 3 * row_bytes } else { 12 * row_bytes + 200 };
    let (mut rows, mut spill, mut count) = (Columns::default(), None::<Spill<'_>>, 0);
    if let Some(folder) = &arguments.checkpoint {
        tiles.as_ref().map_err(|cause| anyhow!("--checkpoint fits by patches, and {cause}"))?;
        std::fs::create_dir_all(folder)
            .map_err(|cause| anyhow!("cannot make the folder {}: {cause}", folder.display()))?;
    }
    table.stream(
        [&inputs, &targets, weights.as_slice(), &slopes, group.as_slice()],
        options.drop_missing,
        |first_row, [x, y, w, own, labels]| {
            count = first_row + x.len() / inputs.len();
            let is_too_long = OVERHEAD + count as u64 * row_cost > arguments.memory;
            if is_too_long && tiles.is_err() {
                // The rest is only counted, so that the refusal can say what it would take.
                return Ok(());
            }
            if let Some(row) = labels.iter().position(|label| label.is_nan()) {
                bail!("{table}, line {}: the row has no group", table.line(first_row + row));
            }
            groups.extend(labels.iter().map(|label| label.to_bits()));
            let numbers = (first_row..count).filter(|_| options.knowledge.robust).map(|row| row as f64).collect();
            rows.iter_mut().zip([x, y, w, own, numbers]).for_each(|(all, batch)| all.extend(batch));
            if is_too_long || arguments.checkpoint.is_some() {
                let spill = match &mut spill {
                    Some(spill) => spill,
                    None => spill.insert(Spill::new(
                        arguments.checkpoint.as_deref().unwrap_or(arguments.making.folder()),
                        widths,
                        describe,
                    )?),
                };
                spill
                    .survey(&rows, &options)
                    .map_err(|error| table.locate(count - rows[0].len() / inputs.len(), error))?;
                spill.write(&std::mem::take(&mut rows))?;
            }
            Ok(())
        },
    )?;
    let model = if let Some(spill) = spill {
        spill.fit(&options, validation, arguments.memory, arguments.checkpoint.as_deref(), started)?
    } else {
        let needed = OVERHEAD + count as u64 * row_cost;
        if let (Err(cause), true) = (tiles, needed > arguments.memory) {
            let size = needed.div_ceil(1_000_000);
            bail!(
                "{table}: its {count} rows need about {size} MB with these options; raise --memory, or change them, since {cause}"
            );
        }
        let data = describe(&rows).map_err(|error| table.locate(0, error))?;
        let data = validation.iter().try_fold(data, |data, (x, y)| data.with_validation(x, y))?;
        let data = group.iter().try_fold(data, |data, _| data.with_groups(&groups))?;
        let bar = Bar::new();
        pounet::fit_with_progress(&data, &options, |progress| bar.show(progress))
            .map_err(|error| table.locate(0, error))?
    };
    if let outliers @ [_, ..] = &model.report().outliers[..] {
        eprintln!("outliers, on lines: {}", listed(outliers.iter().map(|&row| table.line(row).to_string())));
    }
    arguments.making.deliver(&model, stdout)
}

/// What each column is for.
struct Roles {
    inputs: Vec<usize>,
    targets: Vec<usize>,
    weights: Option<usize>,
    group: Option<usize>,
    slopes: Vec<usize>,
}

impl Roles {
    fn new(table: &Table, arguments: &Arguments) -> Result<Self> {
        let (mut inputs, mut targets) = (table.find_all(&arguments.input)?, table.find_all(&arguments.target)?);
        let weights = table.find_all(arguments.weights.as_slice())?.pop();
        let (slopes, group) = (table.find_all(&arguments.gradient)?, table.find_all(arguments.group.as_slice())?.pop());
        let named = [
            inputs.as_slice(),
            &targets,
            &slopes,
            weights.as_slice(),
            group.as_slice(),
            &table.find_all(&arguments.ignore)?,
        ]
        .concat();
        if let Some(index) = (0..named.len()).find(|&index| named[..index].contains(&named[index])) {
            bail!(
                "column {:?} is given twice among --input, --target, --weights, --group, --gradient and --ignore",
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
        Ok(Self { inputs, targets, weights, group, slopes })
    }
}
