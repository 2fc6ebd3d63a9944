//! Chooses the rows that a round trains on.
//!
//! A few rows for each parameter are enough, if they are the ones that were predicted badly. Each
//! row's weight is divided by its chance, so the sample's loss estimates that of all rows.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::train::Rows;

/// The share of a sample that is spread evenly, whatever the errors.
const UNIFORM: f32 = 0.4;
/// The share of a row's need that outlasts a round.
const MEMORY: f32 = 0.6;

/// Each row's claim to be sampled.
pub(crate) struct Sampler {
    /// Drawn once, so that a larger sample holds most of a smaller one.
    draws: Vec<f32>,
    /// Recent errors, scaled to a mean of one.
    need: Vec<f32>,
}

/// Some rows, and where each came from.
pub(crate) struct Sample {
    pub rows: Rows,
    pub sources: Vec<usize>,
}

impl Sampler {
    pub fn new(rows: usize, seed: u64) -> Self {
        // Neighbours in order are neighbours in space, and golden-ratio steps spread a sample evenly over them.
        let start: f64 = Xoshiro256PlusPlus::seed_from_u64(seed).random();
        let draws = (0..rows).map(|row| (start + row as f64 * 0.618_033_988_749_894_9).fract() as f32).collect();
        Self { draws, need: vec![1.0; rows] }
    }

    /// Takes in each row's weighted squared error.
    pub fn observe(&mut self, squares: &[f64]) {
        let sizes: Vec<f64> = squares.iter().map(|square| square.sqrt()).collect();
        let mean = sizes.iter().sum::<f64>() / sizes.len() as f64;
        if mean.is_normal() {
            self.need
                .iter_mut()
                .zip(sizes)
                .for_each(|(need, size)| *need = MEMORY * *need + (1.0 - MEMORY) * (size / mean) as f32);
        }
    }

    /// About `size` of the rows, or all of them if that is not many more.
    pub fn sample(&self, rows: &Rows, size: usize) -> Sample {
        let chance = |need: f32, rate: f32| (rate * (UNIFORM + (1.0 - UNIFORM) * need)).min(1.0);
        let mut rate = size as f32 / rows.len() as f32;
        if rate > 0.75 {
            rate = f32::INFINITY;
        } else {
            rate *= size as f32 / self.need.iter().map(|&need| f64::from(chance(need, rate))).sum::<f64>() as f32;
        }
        let chances = self.need.iter().map(|&need| chance(need, rate)).enumerate();
        let picks: Vec<_> = chances
            .filter(|&(row, chance)| self.draws[row] < chance || chance == 1.0)
            .map(|(row, chance)| (row, f64::from(chance.recip())))
            .collect();
        Sample { rows: rows.select(&picks), sources: picks.iter().map(|&(row, _)| row).collect() }
    }
}
