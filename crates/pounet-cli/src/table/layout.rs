//! Finds where a table's numbers start, what separates them, and what its columns are called.

use anyhow::{Result, bail, ensure};

use super::number::{self, Cell, DateOrder, Numbers};
use super::{TIME_NOTICE, time};

/// Records that the layout is told from.
const SAMPLE: usize = 200;
/// In order of preference.
const DELIMITERS: [u8; 5] = *b",;\t| ";

pub struct Layout {
    pub delimiter: u8,
    decimal_comma: bool,
    has_points: bool,
    /// For each column: whether it holds no numbers, and if it holds times, how to read them.
    pub text: Vec<bool>,
    pub times: Vec<Option<DateOrder>>,
    pub has_header: bool,
    pub names: Vec<String>,
    /// Where in the text the rows of numbers start.
    pub body: usize,
    /// What was passed over or assumed.
    pub notices: Vec<String>,
}

impl Layout {
    pub fn find(text: &str, wanted: &[&str]) -> Result<Self> {
        let samples = DELIMITERS.iter().rev().map(|&delimiter| Ok((delimiter, sample(text, delimiter)?)));
        let best = samples.collect::<Result<Vec<_>>>()?.into_iter().max_by_key(|(_, sample)| numeracy(sample));
        let (delimiter, sample) = best.unwrap_or_default();
        let (comments, records): (Vec<&Record>, Vec<&Record>) = sample.iter().partition(|record| record.is_comment());
        let numeric: Vec<&Record> = records.iter().copied().filter(|record| record.cells().any(is_number)).collect();
        ensure!(!numeric.is_empty(), "it has no rows of numbers");

        // Most rows decide the width, and which columns hold numbers.
        let mut widths: Vec<usize> = numeric.iter().map(|record| record.used_width()).collect();
        widths.sort_unstable();
        let width = widths[widths.len() / 2];
        let mostly_numbers = |&column: &usize| {
            2 * numeric.iter().filter(|record| is_number(record.cell(column))).count() > numeric.len()
        };
        let columns: Vec<usize> = (0..width).filter(mostly_numbers).collect();
        let holds_text = |record: &Record| {
            columns.iter().any(|&column| {
                !is_number(record.cell(column))
                    && Numbers::new(false, false).read(record.cell(column), None) == Cell::Text
            })
        };
        let first_row = records
            .iter()
            .position(|record| record.width() >= width && !holds_text(record) && record.cells().any(is_number))
            .unwrap_or(records.len());

        let could_name = |record: &Record| record.used_width() >= width && (width > 1 || !record.cell(0).is_empty());
        let rank = |record: &Record| {
            let known = wanted.iter().filter(|name| record.cells().any(|cell| same_name(cell, name))).count();
            let named = columns.iter().all(|&column| column == 0 || !record.cell(column).is_empty());
            (known, named, record.used_width() <= numeric[numeric.len() / 2].width(), !record.cells().any(is_number))
        };
        let mut candidates: Vec<usize> = (0..first_row).filter(|&index| could_name(records[index])).collect();
        if let Some(best) = candidates.iter().map(|&index| rank(records[index])).max() {
            candidates.retain(|&index| rank(records[index]) == best);
        }
        // Of two last lines of text, the second is the header, unless it holds units.
        let header = match candidates[..] {
            [.., names, last] if last == names + 1 && looks_like_units(records[last]) => Some(names),
            [.., last] => Some(last),
            [] => None,
        };

        let mut notices = Vec::new();
        let line = |record: &Record| line_at(text, record.offset);
        let mut body = header.map_or(first_row, |header| header + 1);
        if header.is_some() && body < first_row && records[body].cells().all(|cell| cell == "1" || !is_number(cell)) {
            notices.push(format!("line {} is taken as units", line(records[body])));
            body += 1;
        }
        let Some(start) = records.get(body) else { bail!("it has no rows of numbers") };
        let commented = || {
            comments
                .iter()
                .rfind(|comment| comment.offset < start.offset)
                .map(|comment| comment.uncommented())
                .filter(|names| names.len() == width)
        };
        let names = header.map(|header| records[header].cells().map(str::to_owned).collect()).or_else(commented);
        match (&names, header) {
            (Some(_), Some(0) | None) => {}
            (Some(_), Some(header)) => notices.push(format!("the header is on line {}", line(records[header]))),
            (None, _) => {
                if let Some(earlier) = records[..body].iter().find(|record| {
                    record.cells().filter(|cell| !cell.is_empty()).count() > 1 || is_number(record.cell(0))
                }) {
                    bail!(
                        "line {} has {} cells, but the rows below it have {width}",
                        line(earlier),
                        earlier.used_width()
                    );
                }
                let counts = width > 1 && start.cells().enumerate().all(|(column, cell)| cell == column.to_string());
                ensure!(
                    !counts,
                    "line {} could be column numbers or data; put a line of names at the top",
                    line(start)
                );
                notices.push(format!("there is no header, so the columns are called column1 to column{width}"));
            }
        }
        let has_header = names.is_some();
        let names: Vec<String> = names.unwrap_or_else(|| (1..=width).map(|column| format!("column{column}")).collect());
        notices.extend(
            columns
                .iter()
                .filter(|&&column| names[column].is_empty())
                .map(|column| format!("column {} has no name, and is left out", column + 1)),
        );

        let numbers =
            || records[body..].iter().flat_map(|record| record.cells()).filter(|cell| number::parse(cell).is_some());
        let commas = || numbers().filter(|cell| cell.contains(','));
        let decimal_comma = commas().any(|cell| !number::may_group_thousands(cell))
            || (delimiter == b';' && commas().next().is_some() && !numbers().any(|cell| cell.contains('.')));
        let has_points = !decimal_comma && numbers().any(|cell| cell.contains('.'));
        let cells = |column: usize| records[body..].iter().map(move |record| record.cell(column));
        let is_text = |column: usize| {
            !cells(column).any(is_number)
                && cells(column).any(|cell| Numbers::new(false, false).read(cell, None) == Cell::Text)
        };
        let times: Vec<_> = (0..names.len()).map(|column| date_order(cells(column))).collect();
        notices.extend(
            names
                .iter()
                .zip(&times)
                .filter(|(_, order)| order.is_some())
                .map(|(name, _)| format!("column {name:?} {TIME_NOTICE}")),
        );
        Ok(Self {
            delimiter,
            decimal_comma,
            has_points,
            text: (0..names.len()).map(is_text).collect(),
            times,
            has_header,
            names,
            body: start.offset,
            notices,
        })
    }

    pub fn numbers(&self) -> Numbers {
        Numbers::new(self.decimal_comma, self.has_points)
    }
}

fn sample(text: &str, delimiter: u8) -> Result<Vec<Record>> {
    let (mut records, mut sample, mut rows) = (Records::new(text, 0, delimiter), Vec::new(), 0);
    while rows < SAMPLE
        && let Some(record) = records.next()?
    {
        if !record.is_blank() {
            rows += usize::from(!record.is_comment());
            sample.push(record.clone());
        }
    }
    Ok(sample)
}

/// How well a delimiter cuts lines into numbers. Text counts against it, but only once a line.
fn numeracy(sample: &[Record]) -> isize {
    let score = |record: &Record| {
        let numbers = record.cells().filter(|cell| is_number(cell)).count();
        let text = record.cells().any(|cell| !cell.is_empty() && !is_number(cell));
        2 * numbers as isize - isize::from(text)
    };
    sample.iter().filter(|record| !record.is_comment()).map(score).sum()
}

fn is_number(cell: &str) -> bool {
    number::parse(cell).is_some() || time::parse(cell) != [None; 2]
}

/// If most cells are dates or times, the order of day and month that all of them allow.
fn date_order<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Option<DateOrder> {
    let times: Vec<_> = cells
        .clone()
        .filter(|cell| number::parse(cell).is_none())
        .map(time::parse)
        .filter(|times| *times != [None; 2])
        .collect();
    (times.len() > cells.filter(|cell| number::parse(cell).is_some()).count()).then(|| {
        match [0, 1].map(|order| times.iter().all(|times| times[order].is_some())) {
            [true, false] => DateOrder::DayFirst,
            [false, true] => DateOrder::MonthFirst,
            _ => DateOrder::Unknown,
        }
    })
}

/// Whether every cell is short or in brackets, as units are and names seldom.
fn looks_like_units(record: &Record) -> bool {
    record.cells().all(|cell| cell.starts_with(['[', '(']) || cell.chars().count() <= 8)
}

/// Whether two names differ only in letter case and in what separates their words.
pub fn same_name(a: &str, b: &str) -> bool {
    let plain = |name: &str| name.to_lowercase().replace([' ', '_'], "");
    plain(a) == plain(b)
}

/// The line, counted from one, of the first text at or after an offset.
fn line_at(text: &str, offset: usize) -> usize {
    1 + count_lines(&text[..text.len() - text[offset..].trim_start_matches(['\r', '\n']).len()])
}

pub fn count_lines(text: &str) -> usize {
    let count = |ending: u8| text.bytes().filter(|&byte| byte == ending).count();
    count(b'\n').max(count(b'\r'))
}

/// The cells of one line.
#[derive(Clone, Default)]
pub struct Record {
    cells: csv::StringRecord,
    /// Where it starts in the text.
    pub offset: usize,
}

impl Record {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim)
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default().trim()
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// The width without empty cells at the end.
    fn used_width(&self) -> usize {
        (0..self.width()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |column| column + 1)
    }

    pub fn is_blank(&self) -> bool {
        self.cells().all(str::is_empty)
    }

    /// A spreadsheet's error values start with the same sign, and are no comments.
    pub fn is_comment(&self) -> bool {
        let first = self.cell(0);
        first.starts_with('#') && !["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"].contains(&first)
    }

    fn uncommented(&self) -> Vec<String> {
        let first = self.cell(0).trim_start_matches('#').trim();
        Some(first)
            .filter(|first| !first.is_empty())
            .into_iter()
            .chain(self.cells().skip(1))
            .map(str::to_owned)
            .collect()
    }
}

/// Reads records one at a time into the same buffer.
pub struct Records<'a> {
    reader: csv::Reader<&'a [u8]>,
    record: Record,
    start: usize,
    by_spaces: bool,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, start: usize, delimiter: u8) -> Self {
        let reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(&text.as_bytes()[start..]);
        Self { reader, record: Record::default(), start, by_spaces: delimiter == b' ' }
    }

    pub fn next(&mut self) -> Result<Option<&Record>> {
        self.record.offset = self.start + self.reader.position().byte() as usize;
        if !self.reader.read_record(&mut self.record.cells)? {
            return Ok(None);
        }
        if self.by_spaces {
            self.record.cells = self.record.cells().filter(|cell| !cell.is_empty()).collect();
        }
        Ok(Some(&self.record))
    }
}
