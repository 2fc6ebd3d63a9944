//! Tables of numbers, from files of several formats. Rows come in batches, so a table need not fit in memory.

mod arrays;
mod layout;
mod number;
mod parquet;
mod sheet;
mod text;
mod time;
mod write;

use std::cell::RefCell;
use std::fmt;
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Cursor;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use pounet::Model;

pub use write::{Results, write_header, write_rows};

const EXTENSIONS: &str = ".npy, .parquet, .xlsx or .wav";
const TIME_NOTICE: &str = "holds dates or times, which are read as seconds since 1970 in UTC, or since midnight";
/// Numbers in one batch of a binary file.
const BATCH_VALUES: usize = 1 << 18;
const MAX_COLUMNS: usize = 1 << 16;

/// What a file's start says of its columns.
struct Columns {
    names: Vec<String>,
    has_header: bool,
    /// For each, whether it holds no numbers.
    text: Vec<bool>,
    /// What was passed over or assumed.
    notices: Vec<String>,
}

impl Columns {
    fn named(names: Vec<String>) -> Self {
        Self { text: vec![false; names.len()], names, has_header: true, notices: Vec::new() }
    }

    fn numbered(count: usize) -> Self {
        let notices = vec![format!("there is no header, so the columns are called column1 to column{count}")];
        Self {
            has_header: false,
            notices,
            ..Self::named((1..=count).map(|column| format!("column{column}")).collect())
        }
    }
}

/// Some rows of some columns.
#[derive(Default)]
struct Batch {
    first_row: usize,
    values: Vec<f64>,
    /// In text, each row's line, counted from one.
    lines: Vec<usize>,
}

trait Source {
    /// Adds the next rows to an empty batch, and says whether there may be more.
    fn next(&mut self, columns: &[usize], missing_as_nan: bool, batch: &mut Batch) -> Result<bool>;

    /// From now on, text in this column gives its [`label`].
    fn take_labels(&mut self, _column: usize) {}
}

/// A number that stands for a text.
fn label(text: &[u8]) -> f64 {
    (BuildHasherDefault::<DefaultHasher>::default().hash_one(text) >> 11) as f64
}

/// A table whose columns are known. Its rows can be read once.
pub struct Table {
    name: String,
    columns: Columns,
    source: RefCell<Box<dyn Source>>,
    /// Each row that does not stand on the line after the one before it, with its line.
    lines: RefCell<Vec<(usize, usize)>>,
}

impl Table {
    /// Opens a file, or standard input for `-`. `wanted` names help to tell the header from a title.
    pub fn open(path: &Path, wanted: &[impl AsRef<str>]) -> Result<Self> {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        let wanted: Vec<&str> = wanted.iter().map(AsRef::as_ref).collect();
        let open = || match path
            .extension()
            .and_then(|extension| extension.to_str())
            .unwrap_or_default()
            .to_lowercase()
            .as_str()
        {
            _ if path == Path::new("-") => text::open(Box::new(std::io::stdin()), &wanted),
            "npy" => arrays::open_npy(path),
            "wav" => arrays::open_wav(path),
            "parquet" | "pq" => parquet::open(path),
            "xlsx" | "xlsm" => {
                let (text, notice) = sheet::as_text(path)?;
                let (mut columns, source) = text::open(Box::new(Cursor::new(text)), &wanted)?;
                columns.notices.extend(notice);
                Ok((columns, source))
            }
            _ => text::open(Box::new(File::open(path)?), &wanted),
        };
        let (columns, source) = open().map_err(|cause| anyhow!("{name}: {cause:#}"))?;
        for notice in &columns.notices {
            eprintln!("note: {name}: {notice}");
        }
        Ok(Self { name, columns, source: source.into(), lines: RefCell::default() })
    }

    pub fn name(&self, column: usize) -> &str {
        &self.columns.names[column]
    }

    /// The columns that have a name. Those without are row labels or padding.
    pub fn named_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.names.len()).filter(|&column| !self.name(column).is_empty())
    }

    pub fn holds_text(&self, column: usize) -> bool {
        self.columns.text[column]
    }

    /// Lets a column of text be read, with the same number for the same text.
    pub fn take_labels(&self, column: usize) {
        self.source.borrow_mut().take_labels(column);
    }

    pub fn listing(&self) -> String {
        self.named_columns().map(|column| format!("{:?}", self.name(column))).collect::<Vec<_>>().join(", ")
    }

    /// The column of each name: the one spelt so, or else the one that differs only in case and spacing.
    pub fn find_all(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        let find = |name: &str| {
            let matching = |same: &dyn Fn(&str) -> bool| {
                self.named_columns().filter(|&column| same(self.name(column))).collect::<Vec<_>>()
            };
            let exact = matching(&|known| known == name.trim());
            match if exact.is_empty() { matching(&|known| layout::same_name(known, name)) } else { exact }[..] {
                [column] => Ok(column),
                [] => bail!("{self}: there is no column {name:?}; the columns are: {}", self.listing()),
                [first, second, ..] => {
                    bail!("{self}: columns {} and {} are both called {name:?}", first + 1, second + 1)
                }
            }
        };
        names.iter().map(|name| find(name.as_ref())).collect()
    }

    /// The columns of a model's inputs, and then of its outputs if asked. A table with no header
    /// must have those columns in order.
    pub fn columns_for(&self, model: &Model, outputs: bool) -> Result<Vec<usize>> {
        let names = [model.input_names(), if outputs { model.output_names() } else { Vec::new() }].concat();
        if self.columns.has_header {
            return self.find_all(&names);
        }
        let width = self.columns.names.len();
        self.find_all(&names).or_else(|_| {
            let fits = width == names.len() || width == model.n_inputs() + model.n_outputs();
            ensure!(fits, "{self}: it has no header and {width} columns, but the model needs these: {names:?}");
            Ok((0..names.len()).collect())
        })
    }

    /// Calls `visit` with each batch's first row, and its groups of columns, each stored row after row. A missing
    /// value in text is an error, unless it may stand as NaN.
    pub fn stream<const GROUPS: usize>(
        &self,
        groups: [&[usize]; GROUPS],
        missing_as_nan: bool,
        mut visit: impl FnMut(usize, [Vec<f64>; GROUPS]) -> Result<()>,
    ) -> Result<()> {
        let (columns, mut first_row) = (groups.concat(), 0);
        loop {
            let mut batch = Batch { first_row, ..Batch::default() };
            if !self
                .source
                .borrow_mut()
                .next(&columns, missing_as_nan, &mut batch)
                .map_err(|cause| anyhow!("{self}, {cause:#}"))?
            {
                return Ok(());
            }
            for (row, &line) in (first_row..).zip(&batch.lines) {
                let mut lines = self.lines.borrow_mut();
                if lines.last().is_none_or(|&(known, its_line)| line - its_line != row - known) {
                    lines.push((row, line));
                }
            }
            let mut start = 0;
            visit(
                first_row,
                groups.map(|group| {
                    start += group.len();
                    batch
                        .values
                        .chunks_exact(columns.len())
                        .flat_map(|row| &row[start - group.len()..start])
                        .copied()
                        .collect()
                }),
            )?;
            first_row += batch.values.len() / columns.len();
        }
    }

    /// As [`Self::stream`], all at once.
    pub fn read<const GROUPS: usize>(
        &self,
        groups: [&[usize]; GROUPS],
        missing_as_nan: bool,
    ) -> Result<[Vec<f64>; GROUPS]> {
        let mut all = [const { Vec::new() }; GROUPS];
        self.stream(groups, missing_as_nan, |_, batch| {
            for (all, values) in all.iter_mut().zip(batch) {
                all.try_reserve(values.len()).map_err(|_| anyhow!("{self}: it does not fit in memory"))?;
                all.extend(values);
            }
            Ok(())
        })?;
        Ok(all)
    }

    /// For a row that has been read, its line in the text, or else its number. Both count from one.
    pub fn line(&self, row: usize) -> usize {
        let lines = self.lines.borrow();
        lines[..lines.partition_point(|&(known, _)| known <= row)]
            .last()
            .map_or(row + 1, |&(known, line)| line + row - known)
    }

    /// Puts the file and line in an error that names a row, which is counted from `first_row`.
    pub fn locate(&self, first_row: usize, error: pounet::Error) -> anyhow::Error {
        let pounet::Error::Value { row, column, problem } = error else { return error.into() };
        let (row, is_text) = (first_row + row, !self.lines.borrow().is_empty());
        let place =
            if is_text { format!("line {} (row {})", self.line(row), row + 1) } else { format!("row {}", row + 1) };
        anyhow!("{self}, {place}, column {column:?}: {problem}")
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}
