//! Reads delimited text, a few megabytes at a time.

use std::io::{BufRead, BufReader, Cursor, Read};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::layout::{Layout, Records, count_lines};
use super::number::{Cell, Numbers};
use super::{Batch, Columns, Source};

/// Bytes that one thread parses at a time, and that the layout is told from.
const CHUNK: usize = 1 << 20;
const CHUNKS: usize = 4;
/// Bytes of one record.
const LONGEST: usize = 64 << 20;
/// Bytes that the encoding is told from.
const SNIFFED: usize = 1 << 16;

struct Text {
    reader: Box<dyn BufRead>,
    layout: Layout,
    numbers: Numbers,
    /// What has been read and not parsed, and the line that it starts on.
    pending: Option<String>,
    line: usize,
    labels: Option<usize>,
}

/// What is wrong with a row of a chunk.
struct Fault {
    column: Option<usize>,
    problem: String,
}

/// `wanted` names help to tell the header from a title.
pub(super) fn open(mut bytes: Box<dyn Read>, wanted: &[&str]) -> Result<(Columns, Box<dyn Source>)> {
    let (mut start, mut detector) = (Vec::new(), chardetng::EncodingDetector::new());
    bytes.by_ref().take(SNIFFED as u64).read_to_end(&mut start)?;
    detector.feed(&start, start.len() < SNIFFED);
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let decoder = decoder
        .encoding(Some(detector.guess(None, true)))
        .bom_override(true)
        .strip_bom(true)
        .build(Cursor::new(start).chain(bytes));
    let mut reader: Box<dyn BufRead> = Box::new(BufReader::new(decoder));
    let mut first = chunk(&mut reader)?;
    ensure!(!first.contains('\0'), "this is not text, nor a table whose name ends in {}", super::EXTENSIONS);
    let layout = Layout::find(&first, wanted)?;
    let pending = Some(first.split_off(layout.body));
    let columns = Columns {
        names: layout.names.clone(),
        has_header: layout.has_header,
        text: layout.text.clone(),
        notices: layout.notices.clone(),
    };
    Ok((
        columns,
        Box::new(Text {
            reader,
            numbers: layout.numbers(),
            layout,
            pending,
            line: 1 + count_lines(&first),
            labels: None,
        }),
    ))
}

/// The next whole records.
fn chunk(reader: &mut dyn BufRead) -> Result<String> {
    let mut bytes = Vec::with_capacity(CHUNK + 256);
    reader.take(CHUNK as u64).read_to_end(&mut bytes)?;
    let quotes = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'"').count();
    let (ending, mut open, mut lines) =
        (if bytes.contains(&b'\n') || !bytes.contains(&b'\r') { b'\n' } else { b'\r' }, quotes(&bytes), 0);
    // A quoted cell may hold a few line ends, but a stray quote must not swallow the file.
    while bytes.len() >= CHUNK && (lines == 0 || open % 2 == 1 && lines < 100) {
        let before = bytes.len();
        reader.take(LONGEST as u64).read_until(ending, &mut bytes)?;
        ensure!(bytes.len() - before < LONGEST, "it has a line of more than {LONGEST} bytes");
        (open, lines) = (open + quotes(&bytes[before..]), lines + 1);
    }
    Ok(String::from_utf8(bytes)?)
}

impl Source for Text {
    fn take_labels(&mut self, column: usize) {
        self.labels = Some(column);
    }

    fn next(&mut self, columns: &[usize], missing_as_nan: bool, batch: &mut Batch) -> Result<bool> {
        let mut chunks = Vec::from_iter(self.pending.take());
        while chunks.len() < CHUNKS && !self.reader.fill_buf()?.is_empty() {
            chunks.push(chunk(&mut self.reader)?);
        }
        let (layout, numbers, labels) = (&self.layout, self.numbers, self.labels);
        let parse = |text: &String| {
            let (mut part, mut numbers) = (Batch::default(), numbers);
            (
                parse(layout, &mut numbers, text, (columns, labels, missing_as_nan), &mut part),
                part,
                numbers,
                count_lines(text),
            )
        };
        for (outcome, part, numbers, lines) in chunks.par_iter().map(parse).collect::<Vec<_>>() {
            batch.values.extend(part.values);
            batch.lines.extend(part.lines.iter().map(|line| self.line + line));
            let fault = outcome?.or_else(|| {
                (!self.numbers.agrees_with(numbers))
                    .then(|| Fault { column: None, problem: "numbers up to here use both decimal marks".into() })
            });
            if let Some(Fault { column, problem }) = fault {
                let column = column.map_or(String::new(), |column| format!(", column {:?}", layout.names[column]));
                bail!(
                    "line {} (row {}){column}: {problem}",
                    batch.lines[batch.lines.len() - 1],
                    batch.first_row + batch.lines.len()
                );
            }
            self.line += lines;
        }
        Ok(!chunks.is_empty())
    }
}

/// Adds rows to a batch, with their lines counted from zero, up to and including the first that is at fault.
fn parse(
    layout: &Layout,
    numbers: &mut Numbers,
    text: &str,
    (columns, labels, missing_as_nan): (&[usize], Option<usize>, bool),
    batch: &mut Batch,
) -> Result<Option<Fault>> {
    let (mut records, width, mut counted) = (Records::new(text, 0, layout.delimiter), layout.names.len(), (0, 0));
    while let Some(record) = records.next()? {
        if record.is_blank() || record.is_comment() {
            continue;
        }
        let start = text.len() - text[record.offset..].trim_start_matches(['\r', '\n']).len();
        counted = (start, counted.1 + count_lines(&text[counted.0..start]));
        batch.lines.push(counted.1);
        let found = record.width();
        let short = found < width && (layout.delimiter == b' ' || !layout.names[found].is_empty());
        if short || found > width && record.cells().skip(width).any(|cell| !cell.is_empty()) {
            return Ok(Some(Fault {
                column: None,
                problem: format!("it has {found} cells, but the table has {width} columns"),
            }));
        }
        for &column in columns {
            let text = record.cell(column);
            let is_label = labels == Some(column) && !text.is_empty();
            let cell = if is_label {
                Cell::Number(super::label(text.as_bytes()))
            } else {
                numbers.read(text, layout.times[column])
            };
            let problem = match cell {
                Cell::Number(value) => {
                    batch.values.push(value);
                    continue;
                }
                Cell::Missing if missing_as_nan => {
                    batch.values.push(f64::NAN);
                    continue;
                }
                Cell::Missing if text.is_empty() => "the cell is empty".into(),
                Cell::Missing => format!("{text:?} marks a missing value"),
                Cell::Ambiguous => format!(
                    "in {text:?}, the mark may be decimal or group thousands; write all numbers with one decimal mark and no grouping"
                ),
                Cell::AmbiguousDate => {
                    format!("in {text:?}, the day may come first or the month; write dates as 2024-01-31")
                }
                Cell::Text if layout.times[column].is_some() => {
                    format!("{text:?} is not a date or a time like the others")
                }
                Cell::Text => format!("{text:?} is not a number"),
            };
            return Ok(Some(Fault { column: Some(column), problem }));
        }
    }
    Ok(None)
}
