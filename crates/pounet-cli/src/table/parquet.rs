//! Parquet files, a part of a row group at a time.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::{BATCH_VALUES, Batch, Columns, Source, TIME_NOTICE};

struct Parquet {
    file: SerializedFileReader<File>,
    /// The next row group, and the readers of the last.
    group: usize,
    labels: Option<usize>,
    readers: Vec<ColumnReader>,
}

pub(super) fn open(path: &Path) -> Result<(Columns, Box<dyn Source>)> {
    let file = SerializedFileReader::new(File::open(path)?)?;
    let described = file.metadata().file_metadata().schema_descr().columns();
    // A data frame's index has no name in CSV either.
    let name = |column: &ColumnDescriptor| {
        if column.name().starts_with("__index_level_") { String::new() } else { column.path().string() }
    };
    let mut columns = Columns::named(described.iter().map(|column| name(column)).collect());
    columns.text = described
        .iter()
        .map(|column| {
            column.max_rep_level() > 0
                || matches!(column.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY)
        })
        .collect();
    let is_time = |column: &ColumnDescriptor| {
        matches!(column.logical_type_ref(), Some(LogicalType::Timestamp { .. } | LogicalType::Date))
    };
    columns.notices = described
        .iter()
        .filter(|column| is_time(column))
        .map(|column| format!("column {:?} {TIME_NOTICE}", column.name()))
        .collect();
    Ok((columns, Box::new(Parquet { file, group: 0, readers: Vec::new(), labels: None })))
}

impl Source for Parquet {
    fn take_labels(&mut self, column: usize) {
        self.labels = Some(column);
    }

    fn next(&mut self, columns: &[usize], _: bool, batch: &mut Batch) -> Result<bool> {
        let (schema, count) =
            (self.file.metadata().file_metadata().schema_descr(), BATCH_VALUES.div_ceil(columns.len()));
        loop {
            let each =
                self.readers.iter_mut().zip(columns).map(|(reader, &column)| {
                    numbers(reader, &schema.column(column), count, self.labels == Some(column))
                });
            let read = each.collect::<Result<Vec<_>>>()?;
            let rows = read.first().map_or(0, Vec::len);
            ensure!(read.iter().all(|values| values.len() == rows), "its columns differ in length");
            if rows > 0 || self.group == self.file.num_row_groups() {
                batch.values.extend((0..rows).flat_map(|row| read.iter().map(move |values| values[row])));
                return Ok(rows > 0);
            }
            let group = self.file.get_row_group(self.group)?;
            self.readers = columns.iter().map(|&column| group.get_column_reader(column)).collect::<Result<_, _>>()?;
            self.group += 1;
        }
    }
}

/// The next values of a column, with NaN for a null, and times in seconds.
fn numbers(reader: &mut ColumnReader, column: &ColumnDescriptor, count: usize, are_labels: bool) -> Result<Vec<f64>> {
    let per_unit = match column.logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) => per_second(&timestamp.unit),
        Some(LogicalType::Time(time)) => per_second(&time.unit),
        Some(LogicalType::Date) => 1.0 / 86_400.0,
        _ => 10f64.powi(column.type_scale().max(0)),
    };
    let unsigned = matches!(column.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
    match reader {
        _ if column.max_rep_level() > 0 => bail!("column {:?} holds lists, not numbers", column.name()),
        ColumnReader::DoubleColumnReader(reader) => read(reader, column, count, |value| value),
        ColumnReader::FloatColumnReader(reader) => read(reader, column, count, f64::from),
        ColumnReader::BoolColumnReader(reader) => read(reader, column, count, f64::from),
        ColumnReader::Int32ColumnReader(reader) => read(
            reader,
            column,
            count,
            |value| if unsigned { f64::from(value as u32) } else { f64::from(value) } / per_unit,
        ),
        ColumnReader::Int64ColumnReader(reader) => {
            read(reader, column, count, |value| if unsigned { value as u64 as f64 } else { value as f64 } / per_unit)
        }
        ColumnReader::Int96ColumnReader(reader) => read(reader, column, count, |value| value.to_micros() as f64 / 1e6),
        ColumnReader::ByteArrayColumnReader(reader) if are_labels => {
            read(reader, column, count, |text| super::label(text.data()))
        }
        _ => bail!("column {:?} holds text or bytes, not numbers", column.name()),
    }
}

fn per_second(unit: &TimeUnit) -> f64 {
    match unit {
        TimeUnit::MILLIS => 1e3,
        TimeUnit::MICROS => 1e6,
        TimeUnit::NANOS => 1e9,
    }
}

fn read<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    column: &ColumnDescriptor,
    count: usize,
    number: impl Fn(T::T) -> f64,
) -> Result<Vec<f64>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (rows, ..) = reader.read_records(count, Some(&mut levels), None, &mut values)?;
    let mut values = values.into_iter().map(number);
    let is_present = |row: usize| levels.get(row).is_none_or(|&level| level == column.max_def_level());
    Ok((0..rows).map(|row| is_present(row).then(|| values.next()).flatten().unwrap_or(f64::NAN)).collect())
}
