//! What one pass learns of a table that may not fit in memory. Parts can be surveyed apart, and merged.

use serde::{Deserialize, Serialize};

use crate::data::Data;
use crate::error::{Error, Result, require};

/// Rows that a survey keeps.
const SAMPLE: usize = 30_000;

/// A table's size, ranges and moments, and a sample of its rows that does not depend on their order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub(super) input_names: Vec<String>,
    pub(super) output_names: Vec<String>,
    pub(super) output_axis: bool,
    /// Usable rows, and those that were dropped.
    pub(super) rows: usize,
    pub(super) dropped: usize,
    pub(super) ranges: Vec<(f64, f64)>,
    pub(super) weight: f64,
    /// For each output, its mean and its standard deviation.
    pub(super) moments: Vec<(f64, f64)>,
    /// Each kept row's rank, least first, and then its inputs, outputs and weight.
    ranks: Vec<u64>,
    kept: Vec<f64>,
}

impl Survey {
    /// Checks and surveys some rows. With `drop_missing`, those that hold NaN or an infinity are counted and left out.
    pub fn of(data: &Data<'_>, drop_missing: bool) -> Result<Self> {
        let mut survey = Self {
            input_names: data.input_names.clone(),
            output_names: data.output_names.clone(),
            output_axis: data.output_axis,
            rows: 0,
            dropped: 0,
            ranges: vec![(f64::MAX, f64::MIN); data.inputs()],
            weight: 0.0,
            moments: vec![(0.0, 0.0); data.outputs()],
            ranks: Vec::new(),
            kept: Vec::new(),
        };
        let (mut ranked, mut last, mut sums, mut origin) =
            (Vec::new(), u64::MAX, vec![(0.0, 0.0); data.outputs()], None);
        for row in 0..data.rows() {
            if !data.is_usable(row) {
                survey.dropped += usize::from(data.is_missing(row, drop_missing)?);
                continue;
            }
            let (x, y, weight, origin) =
                (data.x(row), data.y(row), data.weight(row), *origin.get_or_insert(data.y(row)));
            (survey.rows, survey.weight) = (survey.rows + 1, survey.weight + weight);
            survey.ranges.iter_mut().zip(x).for_each(|(range, &x)| *range = (x.min(range.0), x.max(range.1)));
            for (sums, offset) in sums.iter_mut().zip(y.iter().zip(origin).map(|(y, origin)| y - origin)) {
                *sums = (sums.0 + weight * offset, sums.1 + weight * offset * offset);
            }
            let rank = x.iter().chain(y).fold(0, |rank, value| scramble(rank ^ value.to_bits()));
            if rank < last {
                ranked.push((rank, row));
                if ranked.len() == 2 * SAMPLE {
                    last = ranked.select_nth_unstable(SAMPLE).1.0;
                    ranked.truncate(SAMPLE);
                }
            }
        }
        for ((moments, (total, squares)), origin) in survey.moments.iter_mut().zip(sums).zip(origin.unwrap_or_default())
        {
            let mean = total / survey.weight;
            *moments = (origin + mean, (squares / survey.weight - mean * mean).max(0.0).sqrt());
            require!(squares.is_finite(), "the outputs or the weights are too large for so long a table; rescale them");
        }
        ranked.sort_unstable();
        for &(rank, row) in ranked.iter().take(SAMPLE) {
            survey.ranks.push(rank);
            survey.kept.extend(data.x(row).iter().chain(data.y(row)).chain([&data.weight(row)]));
        }
        Ok(survey)
    }

    /// The survey of the rows of both.
    pub fn merge(mut self, other: &Self) -> Result<Self> {
        require!(
            (&self.input_names, &self.output_names) == (&other.input_names, &other.output_names),
            "the parts of the table have different columns"
        );
        let share = if other.rows > 0 { other.weight / (self.weight + other.weight) } else { 0.0 };
        for (own, other) in self.moments.iter_mut().zip(&other.moments) {
            let variance = (1.0 - share) * own.1.powi(2)
                + share * other.1.powi(2)
                + share * (1.0 - share) * (other.0 - own.0).powi(2);
            *own = (own.0 + share * (other.0 - own.0), variance.sqrt());
        }
        self.ranges
            .iter_mut()
            .zip(&other.ranges)
            .for_each(|(own, other)| *own = (own.0.min(other.0), own.1.max(other.1)));
        let mut rows: Vec<(u64, &[f64])> = [&self, other]
            .into_iter()
            .flat_map(|part| part.ranks.iter().copied().zip(part.kept.chunks(part.width())))
            .collect();
        rows.sort_by_key(|&(rank, _)| rank);
        rows.truncate(SAMPLE);
        let (ranks, kept) =
            (rows.iter().map(|row| row.0).collect(), rows.iter().flat_map(|row| row.1).copied().collect());
        Ok(Self {
            rows: self.rows + other.rows,
            dropped: self.dropped + other.dropped,
            weight: self.weight + other.weight,
            ranks,
            kept,
            ..self
        })
    }

    /// How many usable rows there are.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Bytes for another process of the same release.
    pub fn to_bytes(&self) -> Vec<u8> {
        to_bytes(self)
    }

    /// The inverse of [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        from_bytes(bytes)
    }

    fn width(&self) -> usize {
        self.input_names.len() + self.output_names.len() + 1
    }

    /// Calls `visit` with the sample.
    pub(super) fn with_sample<R>(&self, visit: impl FnOnce(&Data<'_>) -> Result<R>) -> Result<R> {
        let (inputs, width) = (self.input_names.len(), self.width());
        let [x, y, weights] = [0..inputs, inputs..width - 1, width - 1..width]
            .map(|columns| self.kept.chunks(width).flat_map(|row| &row[columns.clone()]).copied().collect::<Vec<_>>());
        let data = Data::new(&x, inputs, &y, width - 1 - inputs)?
            .with_weights(&weights)?
            .with_input_names(&self.input_names)?
            .with_output_names(&self.output_names)?;
        visit(&Data { output_axis: self.output_axis, ..data })
    }
}

/// SplitMix64's finaliser.
pub(super) fn scramble(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

pub(super) fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("plain structs always serialise")
}

pub(super) fn from_bytes<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|cause| Error::Invalid(format!("a part of a fit is damaged: {cause}")))
}
