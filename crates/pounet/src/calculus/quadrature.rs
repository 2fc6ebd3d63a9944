//! Numerical integration of models that have no closed form.

use faer::{Mat, Side};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::error::Result;
use crate::model::Model;
use crate::piecewise::places;

/// Evaluations that one integral may take: about a tenth of a second.
const BUDGET: usize = 1 << 23;
/// Independent shifts of the quasi-random points, whose spread gives the error.
const SHIFTS: usize = 16;

/// Nodes on [−1, 1] with their weights.
pub(crate) type Rule = Vec<(f64, f64)>;
type Bounds = Vec<(f64, f64)>;

/// Gauss–Legendre: nodes from the eigenvalues of the Jacobi matrix, polished by Newton's method.
pub(crate) fn gauss(points: usize) -> Rule {
    let jacobi =
        Mat::from_fn(
            points,
            points,
            |i, j| if i == j + 1 { i as f64 / (4.0 * (i * i) as f64 - 1.0).sqrt() } else { 0.0 },
        );
    let legendre = |t: f64| {
        let (value, lower) = (1..points).fold((t, 1.0), |(value, lower), k| {
            (((2 * k + 1) as f64 * t * value - k as f64 * lower) / (k + 1) as f64, value)
        });
        (value, points as f64 * (lower - t * value) / (1.0 - t * t))
    };
    let node = |t: f64| {
        let t = t - legendre(t).0 / legendre(t).1;
        (t, 2.0 / ((1.0 - t * t) * legendre(t).1.powi(2)))
    };
    jacobi.self_adjoint_eigenvalues(Side::Lower).unwrap_or_default().into_iter().map(node).collect()
}

/// Appends the points and weights of a product of rules on a box.
pub(super) fn tensor_rule(rules: &[Rule], bounds: &[(f64, f64)], x: &mut Vec<f64>, weights: &mut Vec<f64>) {
    for mut index in 0..rules.iter().map(Vec::len).product() {
        let mut weight = 1.0;
        for (rule, &(low, high)) in rules.iter().zip(bounds) {
            let (t, share) = rule[index % rule.len()];
            x.push((0.5 * (low + high) + 0.5 * (high - low) * t).clamp(low, high));
            weight *= 0.5 * (high - low) * share;
            index /= rule.len();
        }
        weights.push(weight);
    }
}

/// A model times a power of each input.
pub(super) struct Integrand<'a> {
    pub model: &'a Model,
    pub powers: &'a [usize],
}

impl Integrand<'_> {
    /// For each run of so many points, each output's weighted sum.
    fn sums(&self, x: &[f64], weights: &[f64], run: usize) -> Result<Vec<Vec<f64>>> {
        let (inputs, outputs) = (self.model.n_inputs(), self.model.n_outputs());
        let mut sums = vec![vec![0.0; outputs]; weights.len() / run];
        for (index, (point, values)) in x.chunks(inputs).zip(self.model.eval(x)?.chunks(outputs)).enumerate() {
            let factors =
                point.iter().zip(self.powers).filter(|&(_, &power)| power > 0).map(|(x, &power)| x.powi(power as i32));
            let weight = weights[index] * factors.product::<f64>();
            sums[index / run].iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        }
        Ok(sums)
    }
}

/// Each output's integral, and an estimate of its error.
pub(super) fn integrate(integrand: &Integrand<'_>, bounds: &[(f64, f64)]) -> Result<(Vec<f64>, Vec<f64>)> {
    if bounds.len() <= 3 { adaptive(integrand, bounds) } else { quasi_random(integrand, bounds) }
}

struct Region {
    bounds: Bounds,
    /// How often it has been halved.
    depth: usize,
    values: Vec<f64>,
    errors: Vec<f64>,
}

/// Halves the regions where two Gauss rules disagree most, until that is far below the model's own error.
fn adaptive(integrand: &Integrand<'_>, bounds: &[(f64, f64)]) -> Result<(Vec<f64>, Vec<f64>)> {
    let (model, inputs) = (integrand.model, bounds.len());
    let rules = [9, 6].map(|points| vec![gauss(points); inputs]);
    let cost: usize = rules.iter().map(|rule| rule[0].len().pow(inputs as u32)).sum();
    let sides = [64, 16, 4][inputs - 1];
    let part = |(&(low, high), index): (&(f64, f64), usize)| {
        [index, index + 1].map(|index| (low + (high - low) * index as f64 / sides as f64).min(high)).into()
    };
    let mut pending: Vec<(Bounds, usize)> =
        places(vec![sides; inputs]).map(|place| (bounds.iter().zip(place).map(part).collect(), 0)).collect();

    let weight: f64 = bounds
        .iter()
        .zip(integrand.powers)
        .map(|(&(low, high), &power)| (high - low) * low.abs().max(high.abs()).powi(power as i32))
        .product();
    let allowed = model.outputs.iter().zip(&model.report().outputs).map(|(output, report)| {
        weight * (1e-3 * report.abs_error).min(1e-9 * output.scale).max(1e-14 * (output.scale + output.offset.abs()))
    });
    let allowed: Vec<f64> = allowed.map(|allowed| allowed.max(f64::MIN_POSITIVE)).collect();
    let excess =
        |region: &Region| region.errors.iter().zip(&allowed).map(|(error, allowed)| error / allowed).sum::<f64>();

    let (mut regions, mut spent) = (Vec::new(), 0);
    while !pending.is_empty() {
        spent += cost * pending.len();
        let [fine, coarse] = rules.each_ref().map(|rules| {
            let (mut x, mut weights) = (Vec::new(), Vec::new());
            pending.iter().for_each(|(bounds, _)| tensor_rule(rules, bounds, &mut x, &mut weights));
            integrand.sums(&x, &weights, weights.len() / pending.len())
        });
        for (((bounds, depth), values), coarse) in pending.drain(..).zip(fine?).zip(coarse?) {
            let errors = values.iter().zip(coarse).map(|(fine, coarse)| (fine - coarse).abs()).collect();
            regions.push(Region { bounds, depth, values, errors });
        }
        regions.sort_by(|a, b| excess(a).total_cmp(&excess(b)));
        let total: f64 = regions.iter().map(excess).sum();
        let mut left = total;
        while total > 1.0
            && left > 0.2 * total
            && spent + cost * pending.len() < BUDGET
            && cost * pending.len() < BUDGET / 16
            && let Some(region) = regions.pop()
        {
            left -= excess(&region);
            let (low, high) = region.bounds[region.depth % inputs];
            for half in [(low, 0.5 * (low + high)), (0.5 * (low + high), high)] {
                let mut bounds = region.bounds.clone();
                bounds[region.depth % inputs] = half;
                pending.push((bounds, region.depth + 1));
            }
        }
    }
    let total = |output: usize| {
        regions
            .iter()
            .fold((0.0, 0.0), |(value, error), region| (value + region.values[output], error + region.errors[output]))
    };
    Ok((0..model.n_outputs()).map(total).unzip())
}

/// A Kronecker sequence on the roots of primes, folded so that the integrand is periodic, at random shifts.
fn quasi_random(integrand: &Integrand<'_>, bounds: &[(f64, f64)]) -> Result<(Vec<f64>, Vec<f64>)> {
    let count = BUDGET / SHIFTS / bounds.len();
    let primes = (2u32..).filter(|&number| (2..=number.isqrt()).all(|divisor| number % divisor != 0));
    let steps: Vec<f64> = primes.take(bounds.len()).map(|prime| f64::from(prime).sqrt().fract()).collect();
    // A smooth window over the sequence makes the sum converge much faster than equal weights do.
    let volume: f64 = bounds.iter().map(|(low, high)| high - low).product();
    let weights: Vec<f64> = (0..count)
        .map(|index| {
            2.0 * volume / count as f64 * (std::f64::consts::PI * (index as f64 + 0.5) / count as f64).sin().powi(2)
        })
        .collect();
    let (mut random, mut estimates) = (Xoshiro256PlusPlus::seed_from_u64(0), Vec::new());
    for _ in 0..SHIFTS {
        let (mut phases, mut x): (Vec<f64>, _) =
            (bounds.iter().map(|_| random.random()).collect(), Vec::with_capacity(count * bounds.len()));
        for _ in 0..count {
            for ((phase, step), &(low, high)) in phases.iter_mut().zip(&steps).zip(bounds) {
                *phase += step - f64::from(u8::from(*phase + step >= 1.0));
                x.push((low + (high - low) * (2.0 * *phase - 1.0).abs()).min(high));
            }
        }
        estimates.extend(integrand.sums(&x, &weights, count)?);
    }
    let summary = |output: usize| {
        let mean = estimates.iter().map(|estimate| estimate[output]).sum::<f64>() / SHIFTS as f64;
        let spread = estimates.iter().fold(0.0, |spread, estimate| (estimate[output] - mean).hypot(spread));
        (mean, 3.0 * spread / ((SHIFTS * (SHIFTS - 1)) as f64).sqrt())
    };
    Ok((0..integrand.model.n_outputs()).map(summary).unzip())
}
