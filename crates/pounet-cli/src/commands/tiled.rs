//! Fits a table that is larger than memory, tile by tile through files, and resumes after a kill.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use pounet::plumbing::write_atomically;
use pounet::tiles::{Message, Survey, Tile, Tiling};
use pounet::{Control, Data, FitOptions, Model};

/// Bytes that the program needs beside a tile's rows, and how many times their size those take.
pub const OVERHEAD: u64 = 48 << 20;
const COPIES: u64 = 3;
/// Tiles that a checkpointed fit has at least.
const FEWEST_TILES: usize = 16;

/// Inputs, outputs and perhaps weights, gradients and the rows' numbers, each row after row.
pub type Columns = [Vec<f64>; 5];
pub type Describe<'a> = &'a dyn for<'b> Fn(&'b Columns) -> pounet::Result<Data<'b>>;

/// Rows on their way to disk.
pub struct Spill<'a> {
    describe: Describe<'a>,
    widths: [usize; 5],
    survey: Option<Survey>,
    file: BufWriter<File>,
    /// Of every row so far, so that a checkpoint is known to be of this table.
    fingerprint: DefaultHasher,
    /// The rows again, in runs that each belong to one tile.
    sorted: File,
}

impl<'a> Spill<'a> {
    /// Its files have no names, so that a kill leaves nothing behind in `folder`.
    pub fn new(folder: &Path, widths: [usize; 5], describe: Describe<'a>) -> Result<Self> {
        let scratch = || tempfile::tempfile_in(folder).with_context(|| format!("cannot write in {}", folder.display()));
        let (file, sorted) = (BufWriter::new(scratch()?), scratch()?);
        Ok(Self { describe, widths, survey: None, file, fingerprint: DefaultHasher::new(), sorted })
    }

    pub fn survey(&mut self, rows: &Columns, options: &FitOptions) -> pounet::Result<()> {
        if !rows[0].is_empty() {
            let survey = Survey::of(&(self.describe)(rows)?, options)?;
            self.survey = Some(match self.survey.take() {
                Some(earlier) => earlier.merge(survey)?,
                None => survey,
            });
        }
        Ok(())
    }

    pub fn write(&mut self, rows: &Columns) -> Result<()> {
        let bytes = to_bytes(rows, self.widths, 0..rows[0].len() / self.widths[0]);
        self.fingerprint.write(&bytes);
        self.file.write_all(&bytes).map_err(disk)
    }

    pub fn fit(
        mut self,
        options: &FitOptions,
        validation: Option<(&[f64], &[f64])>,
        memory: u64,
        checkpoints: Option<&Path>,
        started: Instant,
    ) -> Result<Model> {
        let (survey, row_bytes) =
            (self.survey.take().context("the table has no rows")?, 8 * self.widths.iter().sum::<usize>());
        // A search for outliers sorts a tile's rows, and evaluates them all.
        let copies = if options.knowledge.robust { 3 * COPIES } else { COPIES };
        let room = ((memory - OVERHEAD) / copies) as usize / row_bytes;
        let rows_per_tile =
            if checkpoints.is_some() { room.min(survey.rows().div_ceil(FEWEST_TILES).max(50_000)) } else { room };
        format!(
            "{:?} {validation:?} {rows_per_tile} {}",
            FitOptions { threads: None, time_limit: None, ..options.clone() },
            env!("CARGO_PKG_VERSION")
        )
        .hash(&mut self.fingerprint);
        let (tiling, key) = (Tiling::new(survey, options, validation, rows_per_tile)?, self.fingerprint.finish());
        let saved = |tile: usize| checkpoints.map(|folder| folder.join(format!("{key:016x}-{tile}.tile")));
        let mut tiles: Vec<Option<Tile>> =
            (0..tiling.tiles()).map(|tile| Tile::from_bytes(&fs::read(saved(tile)?).ok()?).ok()).collect();
        eprintln!("tiles: {}, of which {} are in the checkpoint", tiles.len(), tiles.iter().flatten().count());

        let (mut all, mut runs) =
            (self.file.into_inner().map_err(|error| disk(error.into_error()))?, vec![Vec::new(); tiles.len()]);
        all.rewind()?;
        loop {
            let mut rows = Columns::default();
            read_rows((&mut all).take((room / 8).max(1024) as u64 * row_bytes as u64), self.widths, &mut rows)?;
            if rows[0].is_empty() {
                break;
            }
            for (tile, members) in
                tiling.assign(&rows[0]).into_iter().enumerate().filter(|(tile, _)| tiles[*tile].is_none())
            {
                let bytes = to_bytes(&rows, self.widths, members);
                runs[tile].push((self.sorted.stream_position()?, bytes.len() as u64));
                self.sorted.write_all(&bytes).map_err(disk)?;
            }
        }
        drop(all);
        let bar = ProgressBar::new(tiles.len() as u64);
        for (index, tile) in bar.wrap_iter(tiles.iter_mut().enumerate()).filter(|(_, tile)| tile.is_none()) {
            let bytes: u64 = runs[index].iter().map(|&(_, length)| length).sum();
            ensure!(
                2 * bytes <= memory,
                "so many rows share their inputs that one tile needs {} MB; raise --memory",
                (COPIES * bytes + OVERHEAD) >> 20
            );
            let mut rows = self.widths.map(|width| Vec::with_capacity(bytes as usize / row_bytes * width));
            for &(start, length) in &runs[index] {
                self.sorted.seek(SeekFrom::Start(start))?;
                read_rows((&mut self.sorted).take(length), self.widths, &mut rows)?;
            }
            let is_late = || options.time_limit.is_some_and(|limit| started.elapsed() > limit);
            let mut fitted = tiling.fit_tile(index, &(self.describe)(&rows)?, |_| {
                if is_late() { Control::Stop } else { Control::Continue }
            })?;
            fitted.outliers.iter_mut().for_each(|row| *row = rows[4][*row] as usize);
            if let Some(path) = saved(index).filter(|_| !is_late()) {
                write_atomically(&path, |file| file.write_all(&fitted.to_bytes()))?;
            }
            *tile = Some(fitted);
        }
        bar.finish_and_clear();
        Ok(tiling.join(tiles.into_iter().flatten().collect(), started)?)
    }
}

fn disk(cause: std::io::Error) -> anyhow::Error {
    anyhow::anyhow!("cannot write the rows to disk: {cause}")
}

fn to_bytes(rows: &Columns, widths: [usize; 5], chosen: impl IntoIterator<Item = usize>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for row in chosen {
        rows.iter()
            .zip(widths)
            .flat_map(|(group, width)| &group[row * width..][..width])
            .for_each(|value| bytes.extend(value.to_ne_bytes()));
    }
    bytes
}

fn read_rows(mut file: impl Read, widths: [usize; 5], rows: &mut Columns) -> Result<()> {
    let (mut bytes, row_bytes) = (Vec::new(), 8 * widths.iter().sum::<usize>());
    while (&mut file).take(4096 * row_bytes as u64).read_to_end(&mut bytes)? > 0 {
        for row in bytes.chunks_exact(row_bytes) {
            let mut values = row.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes));
            rows.iter_mut().zip(widths).for_each(|(group, width)| group.extend(values.by_ref().take(width)));
        }
        bytes.clear();
    }
    Ok(())
}
