//! NPY arrays and WAV recordings.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, NpyFile, Order, TypeChar};

use super::{BATCH_VALUES, Batch, Columns, MAX_COLUMNS, Source};

type Values = Box<dyn Iterator<Item = Result<f64>>>;

/// Numbers that come row after row.
struct Interleaved {
    values: Values,
    width: usize,
    /// If the first column is not stored, the rows in a second.
    rate: Option<f64>,
}

impl Source for Interleaved {
    fn next(&mut self, columns: &[usize], _: bool, batch: &mut Batch) -> Result<bool> {
        let (rows, mut row) = (BATCH_VALUES.div_ceil(self.width), Vec::new());
        for index in batch.first_row..batch.first_row + rows {
            row.clear();
            row.extend(self.rate.map(|rate| index as f64 / rate));
            self.values
                .by_ref()
                .take(self.width)
                .try_for_each(|value| value.map(|value| row.push(value)))
                .context("it is cut short")?;
            if row.len() < self.width + usize::from(self.rate.is_some()) {
                break;
            }
            batch.values.extend(columns.iter().map(|&column| row[column]));
        }
        Ok(!batch.values.is_empty())
    }
}

/// An array that is stored column after column.
struct Transposed {
    path: PathBuf,
    rows: usize,
}

impl Source for Transposed {
    fn next(&mut self, columns: &[usize], _: bool, batch: &mut Batch) -> Result<bool> {
        let rows = BATCH_VALUES.div_ceil(columns.len()).min(self.rows - batch.first_row);
        batch.values.resize(rows * columns.len(), 0.0);
        for (place, column) in columns.iter().enumerate().filter(|_| rows > 0) {
            let values =
                numbers(NpyFile::new(BufReader::new(File::open(&self.path)?))?, column * self.rows + batch.first_row)?;
            for (slot, value) in batch.values[place..].iter_mut().step_by(columns.len()).zip(values) {
                *slot = value.context("it is cut short")?;
            }
        }
        Ok(rows > 0)
    }
}

pub(super) fn open_npy(path: &Path) -> Result<(Columns, Box<dyn Source>)> {
    let array = NpyFile::new(BufReader::new(File::open(path)?))?;
    let (rows, width) = match *array.shape() {
        [rows] => (rows as usize, 1),
        [rows, width] if (1..=MAX_COLUMNS as u64).contains(&width) => (rows as usize, width as usize),
        _ => bail!(
            "a table needs an array of rows and at most {MAX_COLUMNS} columns, but its shape is {:?}",
            array.shape()
        ),
    };
    let (by_column, values) = (array.order() == Order::Fortran, numbers(array, 0)?);
    let source: Box<dyn Source> = if by_column {
        Box::new(Transposed { path: path.into(), rows })
    } else {
        Box::new(Interleaved { values, width, rate: None })
    };
    Ok((Columns::numbered(width), source))
}

fn numbers(array: NpyFile<impl Read + Seek + 'static>, start: usize) -> Result<Values> {
    macro_rules! read {
        ($($kind:ident $size:literal => $type:ty),+) => {
            match array.dtype() {
                $(DType::Plain(kind) if (kind.type_char(), kind.size_field()) == (TypeChar::$kind, $size) => {
                    let mut values = array.data::<$type>()?;
                    values.seek_to(start as u64)?;
                    Ok(Box::new(values.map(|value| Ok(value? as f64))))
                })+
                other => bail!("it must hold real numbers, but its type is {}", other.descr()),
            }
        };
    }
    read!(Float 8 => f64, Float 4 => f32, Int 8 => i64, Int 4 => i32, Int 2 => i16, Int 1 => i8, Uint 8 => u64, Uint 4 => u32, Uint 2 => u16, Uint 1 => u8)
}

/// The time in seconds, then each channel, with full scale as one.
pub(super) fn open_wav(path: &Path) -> Result<(Columns, Box<dyn Source>)> {
    let reader = hound::WavReader::open(path)?;
    let (spec, full_scale) = (reader.spec(), 2f64.powi(i32::from(reader.spec().bits_per_sample) - 1));
    ensure!(spec.sample_rate > 0, "its sample rate is zero");
    let values: Values = match spec.sample_format {
        hound::SampleFormat::Float => Box::new(reader.into_samples::<f32>().map(|sample| Ok(sample?.into()))),
        hound::SampleFormat::Int => {
            Box::new(reader.into_samples::<i32>().map(move |sample| Ok(f64::from(sample?) / full_scale)))
        }
    };
    let channel = |number: u16| if spec.channels == 1 { "amplitude".into() } else { format!("channel{number}") };
    let columns = Columns::named(["time".into()].into_iter().chain((1..=spec.channels).map(channel)).collect());
    Ok((columns, Box::new(Interleaved { values, width: spec.channels.into(), rate: Some(spec.sample_rate.into()) })))
}
