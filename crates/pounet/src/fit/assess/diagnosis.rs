//! What the residuals of a net say is left: noise, a few bad rows, or structure.

use super::assessment::{Estimate, Standing};
use super::errors::Errors;
use super::goal::{Goal, ROUNDING};
use crate::report::StopReason;
use crate::train::Rows;

/// A row's nearest neighbour is looked for among so many that follow it in order.
const WINDOW: usize = 8;
/// Noise is the floor if it makes up this share of the mean squared error.
const MOSTLY: f64 = 0.6;
/// Fewer rows are no evidence of noise.
const FEWEST_ROWS: usize = 20;
/// A distance between rows, in a box whose sides are 2 long.
const CLOSE: f64 = 0.3;
/// A relative error that leaves a tenth of the variance.
const EXPLAINED: f64 = 0.32;

/// Of one output.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Diagnosis {
    /// The standard deviation of the part of the residuals that even the closest rows do not share.
    pub noise: f64,
    /// Whether there is evidence that this is noise, and that it is most of the error.
    pub is_noise: bool,
    /// Whether a few rows hold the error, as at a kink or a jump.
    pub is_concentrated: bool,
    /// Whether neighbours' residuals agree, so that a larger net could remove them.
    pub is_structured: bool,
    /// Whether most of the error is that of rows beyond the given bounds.
    pub is_clamped: bool,
    /// What ended the method, if not its own lack of progress.
    pub limit: Option<StopReason>,
}

impl Diagnosis {
    /// `rows` are distinct and in order in space. For each output there are its residuals on them, and its
    /// estimated error.
    pub fn of_each(rows: &Rows, residuals: &[Vec<f64>], estimates: &[Estimate], goal: &Goal) -> Vec<Self> {
        let pairs = closest_pairs(rows);
        let are_close = pairs.last().is_some_and(|&(a, b)| squared_distance(rows, a, b) < CLOSE * CLOSE);
        let of_output = |(output, (residuals, estimate)): (usize, (&Vec<f64>, &Estimate))| {
            let (errors, scatter) = (Errors::new(residuals, rows.weights()), goal.scatter[output]);
            let half_square = |(a, b): &(usize, usize)| 0.5 * (residuals[*a] - residuals[*b]).powi(2);
            // The variogram's nugget. Training shrinks residuals by as much as it inflates fresh errors.
            let nugget = trimmed_mean(pairs.iter().map(half_square).collect());
            let fresh = (estimate.on_rows.powi(2) - scatter.powi(2)).max(0.0).sqrt();
            let shrinkage = (fresh / errors.rms().max(f64::MIN_POSITIVE)).max(1.0);
            let known = goal.noise.as_ref().map(|noise| noise[output]);
            let noise = known.unwrap_or(((nugget * shrinkage).min(fresh * fresh) + scatter * scatter).sqrt());
            let is_most = |variance: f64| variance > MOSTLY * estimate.on_rows.powi(2);
            // Any function looks like noise to rows that are far apart. There, the net must have made sense of them,
            // and left errors with a bell's short tails, which give a third of the rows as effective.
            let is_bell = errors.effective_rows() > 0.22 * rows.len() as f64;
            let has_evidence = rows.len() >= FEWEST_ROWS && (are_close || is_bell && estimate.on_rows < EXPLAINED);
            let sure = known.map_or(scatter.powi(2) + if has_evidence { nugget } else { 0.0 }, |known| known * known);
            let is_noise = is_most(sure) || estimate.on_rows < 1e3 * ROUNDING;
            // Neighbours that were rounded to the same value share their error, which no net can remove.
            let agreement = Errors::agreement(residuals, |row| rows.y(row, output) != rows.y(row + 1, output));
            let is_concentrated = errors.is_concentrated(rows.len());
            Self { noise, is_noise, is_concentrated, is_structured: agreement > Errors::STRUCTURED, ..Self::default() }
        };
        residuals.iter().zip(estimates).enumerate().map(of_output).collect()
    }

    /// The same, once the noise in an error is known.
    pub fn with_noise(self, noise: f64, error: f64) -> Self {
        Self { noise: noise.min(error), is_noise: noise * noise > MOSTLY * error * error, ..self }
    }

    /// Whether noise is so nearly all of an error that no net could do much better on these rows.
    pub fn is_white(&self, error: f64) -> bool {
        self.is_noise && (!self.is_structured || self.noise > 0.97 * error)
    }

    /// Why a fit that ends here did.
    pub fn stop_reason(&self, standing: Standing) -> StopReason {
        match self.limit {
            Some(StopReason::Diverged) => StopReason::Diverged,
            _ if standing > Standing::Short => StopReason::Tolerance,
            Some(halt @ (StopReason::TimeLimit | StopReason::Stopped)) => halt,
            _ if self.is_clamped => StopReason::Bounds,
            // No larger limit would remove noise.
            _ if self.is_noise => StopReason::NoiseFloor,
            limit => limit.unwrap_or(StopReason::TooFewRows),
        }
    }
}

fn squared_distance(rows: &Rows, a: usize, b: usize) -> f64 {
    (0..rows.inputs()).map(|input| (rows.u(a, input) - rows.u(b, input)).powi(2)).sum()
}

/// Rows that are unusually close to each other, closest first: a quarter of all, and at least a few.
fn closest_pairs(rows: &Rows) -> Vec<(usize, usize)> {
    let window = if rows.inputs() == 1 { 1 } else { WINDOW };
    let nearest = |row: usize| {
        let later =
            (row + 1..rows.len().min(row + 1 + window)).map(|other| (squared_distance(rows, row, other), row, other));
        later.min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut pairs: Vec<_> = (0..rows.len()).step_by(rows.len().div_ceil(20_000)).filter_map(nearest).collect();
    // On a grid all are equally close but for rounding, and the hash then spreads the choice.
    pairs.sort_by_key(|&(distance, row, _)| ((distance as f32).to_bits() >> 12, row.reverse_bits()));
    pairs.iter().take((pairs.len() / 4).max(40)).map(|&(_, a, b)| (a, b)).collect()
}

/// The mean of some squares, none of which counts for much more than the usual large one, as one across a jump would.
fn trimmed_mean(mut squares: Vec<f64>) -> f64 {
    squares.sort_unstable_by(f64::total_cmp);
    let cap = 8.0 * squares.get(squares.len() * 9 / 10).copied().unwrap_or_default();
    squares.iter().map(|square| square.min(cap)).sum::<f64>() / squares.len().max(1) as f64
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::train::Row;

    /// Of residuals that are a function of the first input, plus even noise of this standard deviation.
    fn diagnose((count, inputs): (usize, usize), function: fn(f64) -> f64, noise: f64, seed: u64) -> Diagnosis {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let draws: Vec<f64> = (0..count * inputs).map(|_| random.random_range(-1.0..1.0)).collect();
        let rows = Rows::build(inputs, 1, count, |row, Row { u, y, weight }| {
            u.copy_from_slice(&draws[row * inputs..][..inputs]);
            (u[0], *weight) = (2.0 * row as f64 / count as f64 - 1.0, 1.0);
            y[0] = function(u[0]) + noise * 3f64.sqrt() * draws[row * inputs];
        });
        let residuals: Vec<f64> = (0..count).map(|row| rows.y(row, 0)).collect();
        let goal = Goal { tolerance: vec![1e-6], scatter: vec![0.0], validate: true, inputs, ..Goal::default() };
        let estimate = Estimate::new(&goal, 0, Some(Errors::new(&residuals, rows.weights())), None);
        Diagnosis::of_each(&rows, &[residuals], &[estimate], &goal)[0]
    }

    #[test]
    fn noise_is_told_from_structure_and_from_a_few_bad_rows() {
        for seed in 0..20 {
            let noise = diagnose((2000, 1), |_| 0.0, 0.1, seed);
            assert!(
                noise.is_noise && !noise.is_structured && !noise.is_concentrated && (noise.noise - 0.1).abs() < 0.01
            );
            let wave = diagnose((2000, 1), |u| 0.3 * (50.0 * u).sin(), 0.1, seed);
            assert!(!wave.is_noise && wave.is_structured && (wave.noise - 0.1).abs() < 0.01);
            let spike = diagnose((2000, 1), |u| f64::from(u8::from(u.abs() < 1e-3)), 1e-4, seed);
            assert!(!spike.is_noise && spike.is_concentrated);
        }
    }

    #[test]
    fn few_rows_or_far_ones_are_no_evidence_of_noise() {
        for seed in 0..20 {
            assert!(!diagnose((12, 1), |_| 0.0, 0.1, seed).is_noise);
            assert!(!diagnose((500, 8), |_| 0.0, 1.0, seed).is_noise, "the net explains nothing");
            assert!(diagnose((2000, 8), |_| 0.0, 0.1, seed).is_noise, "the net explains most");
        }
    }

    #[test]
    fn the_reason_is_the_one_that_its_advice_would_help() {
        use StopReason::{Bounds, MaxParams, NoiseFloor, TimeLimit, Tolerance, TooFewRows};
        let reason = |is_noise, is_clamped, limit| {
            Diagnosis { is_noise, is_clamped, limit, ..Default::default() }.stop_reason(Standing::Short)
        };
        assert_eq!(
            [None, Some(MaxParams), Some(TimeLimit)].map(|limit| reason(false, false, limit)),
            [TooFewRows, MaxParams, TimeLimit]
        );
        assert_eq!(
            [None, Some(MaxParams), Some(TimeLimit)].map(|limit| reason(true, false, limit)),
            [NoiseFloor, NoiseFloor, TimeLimit]
        );
        assert_eq!(reason(true, true, Some(MaxParams)), Bounds);
        assert_eq!(
            Diagnosis { limit: Some(TimeLimit), ..Default::default() }.stop_reason(Standing::Converged),
            Tolerance
        );
    }
}
