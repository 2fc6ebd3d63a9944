//! The fullest sheet of a workbook, as text, so that titles, units and empty rows are read as they are in CSV.

use std::path::Path;

use anyhow::{Context, Result};
use calamine::{DataRef, Reader, Xlsx, open_workbook};

/// The text, and a notice if there are other sheets.
pub(super) fn as_text(path: &Path) -> Result<(Vec<u8>, Option<String>)> {
    let mut workbook: Xlsx<_> = open_workbook(path)?;
    let (names, mut sheets) = (workbook.sheet_names(), Vec::new());
    for name in &names {
        let (mut rows, mut count) = (Vec::<Vec<String>>::new(), 0);
        let Ok(mut cells) = workbook.worksheet_cells_reader(name) else { continue };
        while let Some(cell) = cells.next_cell()? {
            let text = match cell.get_value() {
                DataRef::Empty => continue,
                DataRef::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => number.to_string(),
                DataRef::Float(number) => format!("{number:?}"),
                DataRef::Bool(truth) => u8::from(*truth).to_string(),
                DataRef::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
                    format!("{:?}", time.as_f64() * 86_400.0)
                }
                DataRef::DateTime(time) => time.as_datetime().context("a date is out of range")?.to_string(),
                other => calamine::Data::from(other.clone()).to_string().replace(['\r', '\n'], " "),
            };
            let (row, column) = (cell.get_position().0 as usize, cell.get_position().1 as usize);
            anyhow::ensure!(row < 1 << 20 && column < 1 << 14, "a cell lies beyond the largest sheet");
            rows.resize_with(rows.len().max(row + 1), Vec::new);
            let width = rows[row].len().max(column + 1);
            rows[row].resize(width, String::new());
            (rows[row][column], count) = (text, count + 1);
        }
        sheets.extend((count > 0).then_some((count, name, rows)));
    }
    let (_, name, rows) = sheets.into_iter().rev().max_by_key(|sheet| sheet.0).context("it has no sheet with cells")?;

    // A byte-order mark settles the encoding.
    let mut writer = csv::WriterBuilder::new().delimiter(b'\t').from_writer(Vec::from("\u{feff}"));
    let (width, margin) = (
        rows.iter().map(Vec::len).max().unwrap_or(0),
        rows.iter().filter_map(|row| row.iter().position(|cell| !cell.is_empty())).min().unwrap_or(0),
    );
    rows.iter().try_for_each(|row| {
        writer.write_record((margin..width).map(|column| row.get(column).map_or("", String::as_str)))
    })?;
    Ok((
        writer.into_inner()?,
        (names.len() > 1).then(|| format!("of its {} sheets, {name:?} has the most cells and is read", names.len())),
    ))
}
