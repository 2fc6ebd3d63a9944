//! What one pass learns of a table of any length. Parts can be summed up apart, and merged.

use serde::{Deserialize, Serialize};

use crate::data::Data;
use crate::threads;

/// Distinct values at each end of an input, whose gaps set its margin.
const OUTERMOST: usize = 17;
/// Rows that stay in the cache between the passes over them.
const CHUNK: usize = 1 << 14;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// Usable rows, and those that were dropped for a missing value.
    pub rows: usize,
    pub dropped: usize,
    pub mean_weight: f64,
    /// For each input, its lowest distinct values, and the negatives of its highest; each list rises.
    pub ends: Vec<[Vec<f64>; 2]>,
    /// Of each output and, under `rtol`, of the log of its size.
    pub moments: Vec<Moments>,
    pub log_moments: Vec<Moments>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Moments {
    pub mean: f64,
    pub deviation: f64,
    pub range: (f64, f64),
}

impl Summary {
    /// Of some usable rows, of which there must be at least one.
    pub fn of(data: &Data<'_>, rows: &[u32], with_logs: bool) -> Self {
        let of_chunk = |chunk: std::ops::Range<usize>| {
            let rows = || rows[chunk.clone()].iter().map(|&row| row as usize);
            let mean_weight =
                rows().map(|row| data.weight(row) / chunk.len() as f64).sum::<f64>().max(f64::MIN_POSITIVE);
            let shares: Vec<f64> = rows().map(|row| data.weight(row) / mean_weight).collect();
            let moments = |map: fn(f64) -> f64| {
                let of = |output| Moments::of(&rows().map(|row| map(data.y(row)[output])).collect::<Vec<_>>(), &shares);
                (0..data.outputs()).map(of).collect()
            };
            let ends =
                |input: usize| [1.0, -1.0].map(|sign| lowest(Vec::new(), rows().map(|row| sign * data.x(row)[input])));
            Self {
                rows: chunk.len(),
                dropped: 0,
                mean_weight,
                ends: (0..data.inputs()).map(ends).collect(),
                moments: moments(|y| y),
                log_moments: if with_logs { moments(|y| y.abs().ln()) } else { Vec::new() },
            }
        };
        threads::reduce(0..rows.len(), rows.len().div_ceil(CHUNK), &of_chunk, &|first, second| first.merge(&second))
    }

    /// Of the rows of both.
    pub fn merge(mut self, other: &Self) -> Self {
        let rows = self.rows + other.rows;
        let weights = [&self, other].map(|part| part.mean_weight * (part.rows as f64 / rows as f64));
        let share = weights[1] / (weights[0] + weights[1]);
        let others = other.moments.iter().chain(&other.log_moments);
        self.moments
            .iter_mut()
            .chain(&mut self.log_moments)
            .zip(others)
            .for_each(|(own, other)| own.merge(other, share));
        for (own, other) in self.ends.iter_mut().flatten().zip(other.ends.iter().flatten()) {
            *own = lowest(std::mem::take(own), other.iter().copied());
        }
        Self { rows, dropped: self.dropped + other.dropped, mean_weight: weights[0] + weights[1], ..self }
    }

    pub fn range(&self, input: usize) -> (f64, f64) {
        (self.ends[input][0][0], -self.ends[input][1][0])
    }
}

fn lowest(mut kept: Vec<f64>, values: impl Iterator<Item = f64>) -> Vec<f64> {
    for value in values {
        if kept.len() < OUTERMOST || value < kept[OUTERMOST - 1] {
            let at = kept.partition_point(|&other| other < value);
            if kept.get(at) != Some(&value) {
                kept.insert(at, value);
                kept.truncate(OUTERMOST);
            }
        }
    }
    kept
}

impl Moments {
    /// A constant's mean is exact, and no square overflows.
    fn of(values: &[f64], weights: &[f64]) -> Self {
        let (low, high) = values.iter().fold((f64::MAX, f64::MIN), |(low, high), &y| (y.min(low), y.max(high)));
        let (total, width) = (weights.iter().sum::<f64>(), (high - low).max(f64::MIN_POSITIVE));
        let mean_of = |of: &dyn Fn(f64) -> f64| {
            values.iter().zip(weights).map(|(&y, weight)| weight * of(y)).sum::<f64>() / total
        };
        let mean = low + width * mean_of(&|y| (y - low) / width);
        Self { mean, deviation: width * mean_of(&|y| ((y - mean) / width).powi(2)).sqrt(), range: (low, high) }
    }

    /// The other has this share of the weight (Chan, Golub and LeVeque 1983).
    fn merge(&mut self, other: &Self, share: f64) {
        let (step, rest) = (other.mean - self.mean, 1.0 - share);
        let within = (rest.sqrt() * self.deviation).hypot(share.sqrt() * other.deviation);
        (self.mean, self.deviation) = (self.mean + share * step, within.hypot((share * rest).sqrt() * step));
        self.range = (self.range.0.min(other.range.0), self.range.1.max(other.range.1));
    }
}
