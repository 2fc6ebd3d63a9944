//! Tables of numbers in delimited text.

mod layout;
mod number;
mod write;

use std::fmt;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use pounet::Model;

use layout::{Layout, Records};
use number::{Cell, Numbers};
pub use write::{Columns, write_csv};

/// The largest table that is read.
const MAX_BYTES: u64 = 4 << 30;
/// Bytes that the encoding is told from.
const SNIFFED_BYTES: usize = 1 << 16;

/// A table whose columns are known, and whose rows are yet to be read.
pub struct Table {
    source: String,
    text: String,
    layout: Layout,
}

/// Some groups of columns, each stored row after row.
pub struct Rows<'a, const GROUPS: usize> {
    table: &'a Table,
    pub values: [Vec<f64>; GROUPS],
    /// Where each row starts in the text.
    offsets: Vec<usize>,
}

impl Table {
    /// Reads a file, or standard input for `-`. `wanted` names help to tell the header from a title.
    pub fn open(path: &Path, wanted: &[impl AsRef<str>]) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let source = if is_stdin { "standard input".into() } else { path.display().to_string() };
        let mut bytes = Vec::new();
        let read = if is_stdin {
            std::io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes).map(|size| size as u64)
        } else {
            std::fs::File::open(path).and_then(|file| match file.metadata()?.len() {
                size if size > MAX_BYTES => Ok(size),
                _ => file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map(|size| size as u64),
            })
        };
        ensure!(
            read.map_err(|cause| anyhow!("{source}: {cause}"))? <= MAX_BYTES,
            "{source}: a table may have at most {MAX_BYTES} bytes"
        );

        let mut detector = chardetng::EncodingDetector::new();
        detector.feed(&bytes[..bytes.len().min(SNIFFED_BYTES)], bytes.len() <= SNIFFED_BYTES);
        let text = detector.guess(None, true).decode(&bytes).0.into_owned();
        ensure!(!text.contains('\0'), "{source}: this is not a text table; save it as CSV");
        let layout = Layout::find(&text, &wanted.iter().map(AsRef::as_ref).collect::<Vec<_>>())
            .map_err(|cause| anyhow!("{source}: {cause}"))?;
        for notice in &layout.notices {
            eprintln!("note: {source}: {notice}");
        }
        Ok(Self { source, text, layout })
    }

    pub fn name(&self, column: usize) -> &str {
        &self.layout.names[column]
    }

    /// The columns that have a name. Those without are row labels or padding.
    pub fn named_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.layout.names.len()).filter(|&column| !self.name(column).is_empty())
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
        if self.layout.has_header {
            return self.find_all(&names);
        }
        let width = self.layout.names.len();
        self.find_all(&names).or_else(|_| {
            let fits = width == names.len() || width == model.n_inputs() + model.n_outputs();
            ensure!(fits, "{self}: it has no header and {width} columns, but the model needs these: {names:?}");
            Ok((0..names.len()).collect())
        })
    }

    /// Reads groups of columns. A missing value is an error, unless it may stand as NaN.
    pub fn read<const GROUPS: usize>(
        &self,
        groups: [&[usize]; GROUPS],
        missing_as_nan: bool,
    ) -> Result<Rows<'_, GROUPS>> {
        let mut rows = Rows { table: self, values: [const { Vec::new() }; GROUPS], offsets: Vec::new() };
        let mut numbers = Numbers::new(self.layout.decimal_comma);
        let mut records = Records::new(&self.text, self.layout.body, self.layout.delimiter);
        let width = self.layout.names.len();
        while let Some(record) = records.next()? {
            if record.is_blank() || record.is_comment() {
                continue;
            }
            rows.offsets.push(record.offset);
            let (row, found) = (rows.len() - 1, record.width());
            let short = found < width && (self.layout.delimiter == b' ' || !self.name(found).is_empty());
            if short || record.cells().skip(width).any(|cell| !cell.is_empty()) {
                bail!("{}: it has {found} cells, but the table has {width} columns", rows.place(row));
            }
            for (group, columns) in groups.iter().enumerate() {
                for &column in *columns {
                    let text = record.cell(column);
                    let problem = match numbers.read(text) {
                        Cell::Number(value) => {
                            rows.values[group].push(value);
                            continue;
                        }
                        Cell::Missing if missing_as_nan => {
                            rows.values[group].push(f64::NAN);
                            continue;
                        }
                        Cell::Missing if text.is_empty() => "the cell is empty".into(),
                        Cell::Missing => format!("{text:?} marks a missing value"),
                        Cell::Ambiguous => format!(
                            "in {text:?}, the mark may be decimal or group thousands; write all numbers with one decimal mark and no grouping"
                        ),
                        Cell::Text => format!("{text:?} is not a number"),
                    };
                    bail!("{}, column {:?}: {problem}", rows.place(row), self.name(column));
                }
            }
        }
        Ok(rows)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.source)
    }
}

impl<const GROUPS: usize> Rows<'_, GROUPS> {
    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    /// The line of the file that holds a row, counted from one.
    pub fn line(&self, row: usize) -> usize {
        layout::line_at(&self.table.text, self.offsets[row])
    }

    fn place(&self, row: usize) -> String {
        format!("{}, line {} (row {})", self.table, self.line(row), row + 1)
    }

    /// Puts the file and line in an error that names a row.
    pub fn locate(&self, error: pounet::Error) -> anyhow::Error {
        match error {
            pounet::Error::Value { row, column, problem } => {
                anyhow!("{}, column {column:?}: {problem}", self.place(row))
            }
            other => other.into(),
        }
    }
}
