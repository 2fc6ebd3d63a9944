//! The points that a function of several inputs may be sampled at, and the chance of each.
//!
//! The pool is a fine jittered grid. Each point has a fixed draw, and is sampled once its chance
//! passes that. Chances only rise, so no sample is wasted, and one over the chance is a fair weight.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::run::Points;
use crate::train::{Row, Rows};

const BITS: usize = 20;
/// The share of new points that is spread over the whole domain, whatever is known of the errors.
const EVERYWHERE: f32 = 0.35;

pub(super) struct Pool<'a> {
    domain: &'a [(f64, f64)],
    /// In [−1, 1], in Morton's order, so that neighbours in order are neighbours in space.
    pub points: Rows,
    draws: Vec<f32>,
    chances: Vec<f32>,
    /// The even spread, leaning toward the faces, where polynomials need more rows.
    base: Vec<f32>,
}

impl<'a> Pool<'a> {
    pub fn new(domain: &'a [(f64, f64)], seed: u64) -> Self {
        let inputs = domain.len();
        let points = Rows::build(inputs, 0, 1 << BITS, |index, Row { u, weight, .. }| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed.wrapping_mul(1 << BITS) ^ index as u64);
            for (input, u) in u.iter_mut().enumerate() {
                let bits = (input..BITS).step_by(inputs).map(|bit| index >> (BITS - 1 - bit) & 1);
                let (cell, cells) = bits.fold((0, 1), |(cell, cells), bit| (2 * cell + bit, 2 * cells));
                *u = 2.0 * (cell as f64 + random.random_range(1e-6..1.0 - 1e-6)) / f64::from(cells) - 1.0;
            }
            *weight = 1.0;
        });
        let lean = |index: usize| {
            (0..inputs)
                .map(|input| (1.02 - points.u(index, input).powi(2)) as f32)
                .product::<f32>()
                .powf(-0.8 / inputs as f32)
        };
        let base = scaled_to_mean_one((0..points.len()).into_par_iter().map(lean).collect());
        // Bit reversal spreads the first draws evenly over the grid, and scrambling keeps them off a lattice.
        let draws = (0..points.len()).into_par_iter().map(|index| scrambled_rank(index, seed)).collect();
        Self { domain, chances: vec![0.0; points.len()], points, draws, base }
    }

    /// Samples up to `count` more points, most of them where `need` is high, and returns those.
    pub fn grow(&mut self, count: usize, need: Option<&[f32]>) -> Points {
        let need = need.map(|need| scaled_to_mean_one(need.to_vec()));
        let rate = |index: usize| {
            need.as_ref()
                .map_or(self.base[index], |need| EVERYWHERE * self.base[index] + (1.0 - EVERYWHERE) * need[index])
        };
        // How long each point would wait for its chance to reach its draw.
        let waiting = (0..self.draws.len()).filter(|&index| self.chances[index] <= self.draws[index]);
        let mut waits: Vec<(f32, usize)> =
            waiting.map(|index| ((self.draws[index] - self.chances[index]) / rate(index), index)).collect();
        let count = count.min(waits.len().saturating_sub(1));
        if count == 0 {
            return Points::default();
        }
        let (chosen, &mut (time, _), _) =
            waits.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let mut chosen: Vec<usize> = chosen.iter().map(|&(_, index)| index).collect();
        chosen.sort_unstable();
        let mut sampled: Vec<bool> = self.chances.iter().zip(&self.draws).map(|(chance, draw)| chance > draw).collect();
        chosen.iter().for_each(|&index| sampled[index] = true);
        let raised = |index: usize| {
            // Rounding must not change which points are sampled.
            let (chance, draw) = ((self.chances[index] + time * rate(index)).min(1.0), self.draws[index]);
            if sampled[index] { chance.max(draw.next_up()) } else { chance.min(draw) }
        };
        self.chances = (0..self.draws.len()).map(raised).collect();
        self.to_points(chosen.iter().map(|&index| (index, rate(index))))
    }

    /// Every point that has been sampled.
    pub fn sampled(&self) -> Points {
        self.to_points(
            (0..self.draws.len())
                .filter(|&index| self.chances[index] > self.draws[index])
                .map(|index| (index, self.chances[index])),
        )
    }

    fn to_points(&self, chosen: impl Iterator<Item = (usize, f32)>) -> Points {
        let mut points = Points::default();
        for (index, chance) in chosen {
            let x = |(input, &(low, high)): (usize, &(f64, f64))| {
                (low + 0.5 * (1.0 + self.points.u(index, input)) * (high - low)).clamp(low, high)
            };
            points.x.extend(self.domain.iter().enumerate().map(x));
            points.weights.push(1.0 / f64::from(chance));
        }
        points
    }
}

/// A draw in (0, 1) such that the lowest 2ᵏ draws fall one in each of 2ᵏ equal boxes of the grid.
fn scrambled_rank(index: usize, seed: u64) -> f32 {
    // From the finest box up: at each level, a hash of the box decides which of its halves comes first.
    let rank = (0..BITS).fold(0u64, |rank, bit| {
        let hash = ((index >> (bit + 1)) as u64 ^ seed.rotate_left(40) ^ rank << 20 ^ (bit as u64) << 58)
            .wrapping_add(1)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let flip = (hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 63;
        2 * rank + ((index >> bit) as u64 & 1 ^ flip)
    });
    (rank as f32 + 0.5) / (1 << BITS) as f32
}

fn scaled_to_mean_one(mut values: Vec<f32>) -> Vec<f32> {
    let mean = values.iter().map(|&value| f64::from(value)).sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value = if mean.is_normal() { (f64::from(*value) / mean) as f32 } else { 1.0 });
    values
}
