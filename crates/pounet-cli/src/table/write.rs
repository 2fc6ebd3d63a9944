//! Writes columns of numbers as CSV.

use std::io::{self, Write};

use rayon::prelude::*;

/// Rows that one thread formats at a time, and that are held in memory at once.
const CHUNK: usize = 4096;
const BATCH: usize = 32 * CHUNK;

/// Named columns, stored row after row.
pub struct Results {
    pub names: Vec<String>,
    pub values: Vec<f64>,
}

impl Results {
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.names.len()..][..self.names.len()]
    }
}

pub fn write_header(groups: &[Results], out: &mut dyn Write) -> io::Result<()> {
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(groups.iter().flat_map(|group| &group.names).map(|name| as_text(name)))?;
    out.write_all(&header.into_inner().map_err(|error| error.into_error())?)
}

/// Writes groups of columns side by side, with the shortest digits that read back exactly.
pub fn write_rows(groups: &[Results], out: &mut dyn Write) -> io::Result<()> {
    let rows = groups[0].values.len() / groups[0].names.len();
    let format = |start: usize| {
        let (mut text, mut digits) = (Vec::new(), ryu::Buffer::new());
        for row in start..rows.min(start + CHUNK) {
            for &value in groups.iter().flat_map(|group| group.row(row)) {
                text.extend_from_slice(digits.format(value).as_bytes());
                text.push(b',');
            }
            text.pop();
            text.push(b'\n');
        }
        text
    };
    for batch in (0..rows).step_by(BATCH) {
        let chunks: Vec<_> = (batch..rows.min(batch + BATCH)).into_par_iter().step_by(CHUNK).map(format).collect();
        chunks.iter().try_for_each(|chunk| out.write_all(chunk))?;
    }
    Ok(())
}

/// A leading apostrophe keeps a spreadsheet from running a name as a formula.
fn as_text(name: &str) -> String {
    if name.starts_with(['\t', '\r']) || name.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{name}")
    } else {
        name.to_owned()
    }
}
