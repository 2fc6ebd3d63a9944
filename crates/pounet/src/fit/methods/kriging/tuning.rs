//! Chooses a process's prior by the evidence of the rows: their likelihood, times a weak prior on its settings.

use rayon::prelude::*;

use super::process::{Prior, Process};
use crate::fit::prepare::{Prepared, spread};
use crate::kernels::{AcrossCells, Lanes, vectorised};
use crate::net::{Centers, Kernel, Radial};
use crate::train::{GoOn, Learner, QuasiNewton, Rows, Watched};

/// Less would let rounding into the weights.
const LEAST_NUGGET: f64 = 1e-13;
/// The kernel's softness is between these. With more, its exponent would lose digits.
const SOFTNESS: (f64, f64) = (1e-3, 30.0);
/// After the rates, the settings are the logits of the softness and of the shares of the two rougher kernels, and the
/// log of the nugget. For each: the mean and the standard deviation of its prior.
const SHAPE: [(f64, f64); 4] = [(-3.0, 3.0), (-8.0, 3.0), (-2.0, 5.0), (-8.0, 10.0)];
/// Those settings move by so much in a unit step.
const STRIDE: f64 = 3.0;
/// The standard deviations of the log of a rate about the mean of all, and of that mean.
const RATES: (f64, f64) = (1.5, 2.5);
/// Smooth and exact, rough, smooth and noisy, and noisy with fine detail. Each has the power of the rows along an input
/// that is its rate, and its shape.
const STARTS: [(f64, [f64; 4]); 4] = [
    (0.4, [-2.0, -6.0, -3.0, -14.0]),
    (0.4, [-7.0, -3.0, 0.0, -7.0]),
    (0.4, [-3.0, -7.0, -3.0, -3.0]),
    (0.7, [-3.0, -8.0, -3.0, -2.5]),
];
/// Steps that each start gets, and that the best may take.
const STEPS: (usize, usize) = (7, 50);
/// The most rows that are taken together, and the rows of each block of a longer table.
const WHOLE: usize = 450;
const BLOCK_ROWS: usize = 256;
/// A step that lowers the surprise by less, for each hundred rows, has gained nothing.
const GAIN: f64 = 0.1;

/// A noise that is given is as sure as if it had been measured on so many rows.
const GIVEN_FREEDOM: f64 = 1000.0;

/// What is known of the noise in a row of weight one, beside the rows themselves.
#[derive(Clone, Default)]
pub(crate) struct KnownNoise {
    /// For each output, a variance. If all are zero, the rows are exact.
    pub variances: Vec<f64>,
    /// The degrees of freedom that they were measured with. With none, nothing is known.
    pub freedom: f64,
}

impl KnownNoise {
    /// What the caller says of the noise, or else what rows that share their inputs show.
    pub fn of(prepared: &Prepared<'_>) -> KnownNoise {
        let (goal, rows, distinct) = (&prepared.plan.goal, prepared.table.rows.len() as f64, prepared.len() as f64);
        match &goal.noise {
            Some(noise) => KnownNoise {
                variances: noise.iter().map(|own| own * own * distinct / rows).collect(),
                freedom: GIVEN_FREEDOM,
            },
            // Copies of a row show nothing.
            None if goal.scatter.iter().any(|&scatter| scatter > 0.0) => KnownNoise {
                variances: goal.scatter.iter().map(|own| own * own * distinct / (rows - distinct)).collect(),
                freedom: (rows - distinct).min(GIVEN_FREEDOM),
            },
            None => KnownNoise::default(),
        }
    }

    /// That of rounding to a step.
    pub fn of_rounding(step: f64) -> Self {
        Self { variances: vec![step * step / 12.0], freedom: GIVEN_FREEDOM }
    }

    pub fn zero(outputs: usize) -> Self {
        Self { variances: vec![0.0; outputs], freedom: 1.0 }
    }

    pub fn is_zero(&self) -> bool {
        self.freedom > 0.0 && self.variances.iter().all(|&variance| variance == 0.0)
    }
}

/// A prior, with what the rows say of it.
#[derive(Clone)]
pub(crate) struct Tuned {
    pub prior: Prior,
    /// For each output, the variance of the process.
    pub variances: Vec<f64>,
    /// Twice the negative log of the evidence.
    pub surprise: f64,
    /// How many rows that is of.
    pub rows: usize,
    settings: Vec<f64>,
}

/// A short table whole. Of a longer one, whose rows are in order in space: a few neighbourhoods, which show its detail, and
/// rows from all over it.
pub(crate) fn blocks(rows: &Rows) -> Vec<Rows> {
    if rows.len() <= WHOLE {
        return vec![rows.subset(0..rows.len())];
    }
    let count = (rows.len() / BLOCK_ROWS).min(3);
    let near = (0..count)
        .map(|block| rows.subset(((2 * block + 1) * rows.len() / (2 * count) - BLOCK_ROWS / 2..).take(BLOCK_ROWS)));
    near.chain([rows.subset(spread(&vec![0; rows.len()], BLOCK_ROWS, 0).1)]).collect()
}

impl Tuned {
    /// `blocks` are parts of a table that are taken to be independent, which keeps a long one cheap.
    pub fn new(blocks: &[Rows], noise: &KnownNoise, go_on: GoOn<'_>) -> Watched<Self> {
        let inputs = blocks[0].inputs();
        let along = (blocks.iter().map(Rows::len).sum::<usize>() as f64).ln() / inputs as f64;
        let tuned = |(power, shape): &(f64, [f64; 4])| {
            let start =
                std::iter::repeat_n(power * along - 0.5 * (inputs as f64).ln() + 0.3, inputs).chain(*shape).collect();
            Self::from(start, blocks, noise, STEPS.0, go_on)
        };
        // With no noise the third start is the first again, and rows in many inputs show no fine detail.
        let is_of_use = |&(start, _): &(usize, _)| !(start == 2 && noise.is_zero() || start == 3 && inputs > 2);
        let starts = STARTS
            .par_iter()
            .enumerate()
            .filter(is_of_use)
            .map(|(_, start)| tuned(start))
            .collect::<Watched<Vec<_>>>()?;
        let best = starts.iter().min_by(|a, b| a.surprise.total_cmp(&b.surprise)).unwrap_or(&starts[0]);
        best.retuned(blocks, noise, STEPS.1, go_on)
    }

    /// The standard deviation of the noise in a row of weight one.
    pub fn noise(&self, output: usize) -> f64 {
        (self.prior.nugget * self.variances[output]).sqrt()
    }

    /// The same after at most so many steps on other rows.
    pub fn retuned(&self, blocks: &[Rows], noise: &KnownNoise, steps: usize, go_on: GoOn<'_>) -> Watched<Self> {
        Self::from(self.settings.clone(), blocks, noise, steps, go_on)
    }

    fn from(settings: Vec<f64>, blocks: &[Rows], noise: &KnownNoise, steps: usize, go_on: GoOn<'_>) -> Watched<Self> {
        let rows = blocks.iter().map(Rows::len).sum();
        let tuned =
            Self { prior: prior(&settings, noise), variances: Vec::new(), surprise: f64::INFINITY, rows, settings };
        let mut search = Search { tuned, blocks, noise, go_on };
        let least = GAIN * (rows as f64 / 100.0).max(0.3);
        let (mut descent, mut idle) = (QuasiNewton::new(search.clone()), 0);
        for _ in 0..steps {
            let Ok((surprise, tuned)) = descent.epoch() else { break };
            idle = if search.tuned.surprise - surprise < least { idle + 1 } else { 0 };
            search.tuned = tuned;
            if idle == 2 {
                break;
            }
        }
        go_on()?;
        if search.tuned.variances.is_empty() {
            search.gradient(0, &mut [])?;
        }
        Ok(search.tuned)
    }
}

fn prior(settings: &[f64], noise: &KnownNoise) -> Prior {
    let (logs, shape) = settings.split_at(settings.len() - SHAPE.len());
    let softness = SOFTNESS.0 + SOFTNESS.1 / (1.0 + (-shape[0]).exp());
    let (shares, total) = ([shape[1].exp(), shape[2].exp(), 1.0], shape[1].exp() + shape[2].exp() + 1.0);
    // Each of the three kernels is one at no distance.
    let peaks = [1.0, 1.0 + softness, 1.0 + softness + softness * softness / 3.0];
    let [rough, middle, smooth] = [0, 1, 2].map(|order| shares[order] / total / peaks[order]);
    // Softness widens a kernel, and the factor undoes that.
    let rates = logs.iter().map(|log| log.exp() * (1.0 + softness).sqrt()).collect();
    Prior {
        kernel: Kernel { rates, softness, factors: [rough + middle + smooth, middle + smooth, smooth / 3.0] },
        nugget: LEAST_NUGGET + if noise.is_zero() { 0.0 } else { shape[3].exp() },
    }
}

/// The numbers of a prior that [`sensitivities`] are to: the factors, the softness, the nugget, and the logs of the rates.
fn numbers(Prior { kernel, nugget }: Prior) -> Vec<f64> {
    kernel
        .factors
        .into_iter()
        .chain([kernel.softness, nugget])
        .chain(kernel.rates.iter().map(|rate| rate.ln()))
        .collect()
}

#[derive(Clone)]
struct Search<'a> {
    tuned: Tuned,
    blocks: &'a [Rows],
    noise: &'a KnownNoise,
    go_on: GoOn<'a>,
}

impl Learner for Search<'_> {
    type Snapshot = Tuned;

    fn sizes(&self) -> (usize, usize) {
        (self.tuned.settings.len(), 0)
    }

    fn begin_epoch(&mut self, _: f64) -> usize {
        1
    }

    /// Each output's variance is the likeliest one.
    fn gradient(&mut self, _: usize, gradient: &mut [f64]) -> Watched<f64> {
        let (Self { tuned, noise, go_on, .. }, count) = (&*self, self.tuned.rows as f64);
        let (nugget, freedom) = (tuned.prior.nugget, if noise.is_zero() { 0.0 } else { noise.freedom });
        let processes = self.blocks.par_iter().map(|rows| Process::new(rows, &tuned.prior, go_on));
        let processes = processes.collect::<Watched<Vec<_>>>()?;
        let known = |output: usize| noise.variances.get(output).map_or(0.0, |variance| freedom * variance / nugget);
        let variance = |output: usize| {
            let energy: f64 = processes.iter().map(|process| process.energies[output]).sum();
            ((energy + known(output)) / (count + freedom)).max(1e-100)
        };
        let variances: Vec<f64> = (0..self.blocks[0].outputs()).map(variance).collect();
        // Outputs of one table seldom are independent, so together they count as one.
        let mean = |of: &dyn Fn(usize) -> f64| (0..variances.len()).map(of).sum::<f64>() / variances.len() as f64;
        let misfit = (count + freedom) * mean(&|output| variances[output].ln()) + freedom * nugget.ln();
        let surprise = misfit + processes.iter().map(Process::log_volume).sum::<f64>() + doubt(&tuned.settings);

        let each = processes.par_iter().map(|process| sensitivities(process, &variances, go_on));
        let add = |a: Vec<f64>, b: Vec<f64>| a.iter().zip(b).map(|(a, b)| a + b).collect();
        let mut slopes = each.collect::<Watched<Vec<_>>>()?.into_iter().reduce(add).unwrap_or_default();
        slopes[4] += (freedom - mean(&|output| known(output) / variances[output])) / nugget;
        // The map from settings to numbers is cheap, so differences give its derivatives.
        const STEP: f64 = 1e-4;
        for (index, slope) in gradient.iter_mut().enumerate() {
            let [ahead, behind] = [STEP, -STEP].map(|step| {
                let mut settings = tuned.settings.clone();
                settings[index] += step * self.stride(index);
                (numbers(prior(&settings, noise)), doubt(&settings))
            });
            let through: f64 = ahead.0.iter().zip(&behind.0).zip(&slopes).map(|((a, b), slope)| (a - b) * slope).sum();
            *slope = (through + ahead.1 - behind.1) / (2.0 * STEP);
        }
        drop(processes);
        (self.tuned.variances, self.tuned.surprise) = (variances, surprise);
        Ok(surprise)
    }

    fn solve(&mut self, _: f64) -> Watched<()> {
        Ok(())
    }

    fn step(&mut self, step: &mut [f64]) {
        (0..step.len()).for_each(|index| self.tuned.settings[index] += step[index] * self.stride(index));
        self.tuned.prior = prior(&self.tuned.settings, self.noise);
    }

    fn snapshot(&mut self) -> Tuned {
        self.tuned.clone()
    }
}

impl Search<'_> {
    fn stride(&self, setting: usize) -> f64 {
        if setting < self.blocks[0].inputs() { 1.0 } else { STRIDE }
    }
}

/// Twice the negative log of the prior on the settings.
fn doubt(settings: &[f64]) -> f64 {
    let (logs, shape) = settings.split_at(settings.len() - SHAPE.len());
    let mean = logs.iter().sum::<f64>() / logs.len() as f64;
    let usual = -0.5 * (logs.len() as f64).ln();
    let priors = logs.iter().map(|_| (mean, RATES.0)).chain(SHAPE).chain([(usual, RATES.1)]);
    logs.iter()
        .chain(shape)
        .chain([&mean])
        .zip(priors)
        .map(|(own, (mean, spread))| ((own - mean) / spread).powi(2))
        .sum()
}

/// The derivatives of one block's surprise in [`numbers`]: `tr(W · ∂K)`, where `W = K⁻¹ − ααᵀ / variance`.
fn sensitivities(process: &Process<'_>, variances: &[f64], go_on: GoOn<'_>) -> Watched<Vec<f64>> {
    let (rows, mut pulls) = (process.rows, process.precision(go_on)?);
    let scaled = faer::Mat::from_fn(variances.len(), rows.len(), |output, row| {
        process.weights[(row, output)] / (variances[output] * variances.len() as f64).sqrt()
    });
    crate::train::add_lower_gram(pulls.as_mut(), scaled.as_ref(), -1.0);
    let (mut sums, mut column) = (vec![[0.0; 8]; 4 + rows.inputs()], vec![0.0; process.centers.padded_len()]);
    let mut on_nugget = 0.0;
    for row in 0..rows.len() {
        // Each pair stands once in the lower triangle, and the sums are doubled.
        column[..row].fill(0.0);
        column[row..rows.len()].copy_from_slice(&pulls.col_as_slice(row)[row..]);
        column[row] *= 0.5;
        on_nugget += pulls[(row, row)] / rows.weight(row);
        let point: smallvec::SmallVec<[f64; 16]> = (0..rows.inputs()).map(|input| rows.u(row, input)).collect();
        vectorised!(simd => add_pairs::<AcrossCells<_>>(simd, &process.centers, (row, &point), &column, &mut sums));
    }
    let (sums, kernel): (Vec<f64>, _) =
        (sums.iter().map(|lanes| 2.0 * lanes.iter().sum::<f64>()).collect(), &process.centers.kernel);
    let on_softness =
        (0..3).map(|power| kernel.factors[power] * sums[power]).sum::<f64>() + 2.0 * kernel.softness * sums[3];
    Ok(sums[..3].iter().copied().chain([on_softness, on_nugget]).chain(sums[4..].iter().map(|sum| 2.0 * sum)).collect())
}

/// Adds up one row's pulls times: the decay and each power of ρ, the slope, and the slope and each squared step.
#[inline(always)]
fn add_pairs<L: Lanes>(
    simd: L::Simd,
    centers: &Centers,
    (row, point): (usize, &[f64]),
    pulls: &[f64],
    sums: &mut [[f64; 8]],
) {
    for first in (row / L::LEN * L::LEN..pulls.len()).step_by(L::LEN) {
        let (radial, pull): (Radial<L>, _) = (centers.radial(simd, first, point), L::load(simd, &pulls[first..]));
        let mut term = pull * radial.decay;
        for sum in &mut sums[..3] {
            (L::load(simd, sum) + term).store(sum);
            term = term * radial.distance;
        }
        let slope = pull * centers.kernel.slope(simd, radial);
        (L::load(simd, &sums[3]) + slope).store(&mut sums[3]);
        for (input, sum) in sums[4..].iter_mut().enumerate() {
            let step: L = centers.step(simd, first, point, input);
            (step * step).mul_add(slope, L::load(simd, sum)).store(sum);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::{Row, UNINTERRUPTED, finished};

    #[test]
    fn the_gradient_of_the_surprise_matches_its_differences() {
        let rows = Rows::build(2, 2, 37, |row, Row { u, y, weight }| {
            u.copy_from_slice(&[(1.3 * row as f64).sin(), (0.7 * row as f64).cos()]);
            y.copy_from_slice(&[(3.0 * u[0] * u[1]).sin(), u[0].abs() + 0.1 * (9.0 * row as f64).sin()]);
            *weight = 1.0 + (row % 3) as f64;
        });
        for noise in [KnownNoise::default(), KnownNoise { variances: vec![0.01, 0.02], freedom: 9.0 }] {
            let blocks = std::slice::from_ref(&rows);
            let tuned = finished(Tuned::from(vec![0.3, -0.2, -3.0, -1.0, 0.5, -4.0], blocks, &noise, 0, UNINTERRUPTED));
            let (mut search, mut gradient) = (Search { tuned, blocks, noise: &noise, go_on: UNINTERRUPTED }, [0.0; 6]);
            finished(search.gradient(0, &mut gradient));
            for (index, slope) in gradient.into_iter().enumerate() {
                let [ahead, behind] = [1e-5, -1e-5].map(|length| {
                    let (mut moved, mut step) = (search.clone(), [0.0; 6]);
                    step[index] = length;
                    moved.step(&mut step);
                    finished(moved.gradient(0, &mut []))
                });
                assert!(((ahead - behind) / 2e-5 - slope).abs() < 1e-4 * (1.0 + slope.abs()), "setting {index}");
            }
        }
    }
}
