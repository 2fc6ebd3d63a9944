//! A Gaussian process through the rows of one box, with a mix of Matérn's kernels of orders 5/2 and 3/2.

use faer::Mat;
use smallvec::SmallVec;

use crate::kernels::tensor::{places, transform};
use crate::kernels::{AcrossRows, BLOCK, Column, Lanes, vectorised};
use crate::partition::Support;
use crate::polynomial::{Polynomial, Terms, series};
use crate::train::{Factor, Rows};

/// The first guesses of the kernel's rate over a box's mean radius, and of the shares of noise and of the rougher kernel.
const FIRST: (f64, [f64; 2]) = (3.0, [1e-6, 4e-3]);
/// The factors by which tuning moves a rate and a share.
const STEPS: (f64, f64) = (1.5, 6.0);
const MOST_STEPS: usize = 4;
/// Nodes of the copy along an input, for each row along it.
const NODES: f64 = 2.1;

pub(super) struct Process<'a> {
    rows: &'a Rows,
    support: &'a Support,
    /// A rate for each input, and then the two shares.
    scales: Vec<f64>,
    factor: Factor,
    /// For each output, its mean, and in a column its weight on each row's kernel.
    means: Vec<f64>,
    weights: Mat<f64>,
    /// Twice the negative log of the likelihood, at each output's likeliest variance.
    surprise: f64,
}

impl<'a> Process<'a> {
    pub fn first(rows: &'a Rows, support: &'a Support) -> Self {
        let radii: f64 = support.extent.iter().map(|(low, high)| 0.5 * (high - low)).sum();
        let rate = FIRST.0 * support.varying() as f64 / radii;
        Self::new(rows, support, support.extent.iter().map(|_| rate).chain(FIRST.1).collect())
    }

    fn new(rows: &'a Rows, support: &'a Support, scales: Vec<f64>) -> Self {
        let (count, outputs) = (rows.len(), rows.outputs());
        let mut covariance = covariances(rows, &scales, count, |row, input| rows.u(row, input));
        (0..count).for_each(|row| covariance[(row, row)] += scales[rows.inputs()] / rows.weight(row));
        let factor = Factor::new(covariance.as_ref(), |_| 0.0);
        let mean = |output: usize| (0..count).map(|row| rows.y(row, output)).sum::<f64>() / count as f64;
        let means: Vec<f64> = (0..outputs).map(mean).collect();
        let mut weights = Mat::from_fn(count, outputs, |row, output| rows.y(row, output) - means[output]);
        factor.whiten(weights.as_mut());
        let volume = 2.0 * factor.lower.diagonal().column_vector().iter().map(|pivot| pivot.ln()).sum::<f64>();
        let of_output = |squares: f64| count as f64 * squares.max(f64::MIN_POSITIVE).ln() + volume;
        let surprise = weights.col_iter().map(|column| of_output(column.squared_norm_l2())).sum();
        factor.unwhiten(weights.as_mut());
        Self { rows, support, scales, factor, means, weights, surprise }
    }

    /// Moves each scale in turn for as long as the likelihood rises.
    pub fn tuned(mut self) -> Self {
        for scale in (0..self.scales.len()).rev() {
            let step = if scale >= self.rows.inputs() { STEPS.1 } else { STEPS.0 };
            for step in [step, step.recip()] {
                let before = self.surprise;
                for _ in 0..MOST_STEPS {
                    let mut scales = self.scales.clone();
                    scales[scale] = (scales[scale] * step).min(if scale < self.rows.inputs() { f64::MAX } else { 1.0 });
                    match Self::new(self.rows, self.support, scales) {
                        next if next.surprise < self.surprise - 1.0 => self = next,
                        _ => break,
                    }
                }
                if self.surprise < before {
                    break;
                }
            }
        }
        self
    }

    /// The part of a row that it takes for noise.
    pub fn noise_at(&self, row: usize, output: usize) -> f64 {
        self.weights[(row, output)] * self.scales[self.rows.inputs()] / self.rows.weight(row)
    }

    /// The variance of a row, given all the others.
    fn variance_without(&self, row: usize) -> f64 {
        self.factor.inverse().col(row).squared_norm_l2().recip()
    }

    /// For each output, the errors of rows that are left out singly.
    pub fn left_out(&self) -> Vec<Vec<f64>> {
        let of_output =
            |output| (0..self.rows.len()).map(|row| self.weights[(row, output)] * self.variance_without(row)).collect();
        (0..self.rows.outputs()).map(of_output).collect()
    }

    /// The mean variance of a new row anywhere in the patch, over that of a row that is left out.
    pub fn remoteness(&self) -> f64 {
        let (rows, extent, probes) = (self.rows, &self.support.extent, self.rows.len() / 2);
        // Multiples of the roots of primes spread evenly, and fall on no grid.
        let probe = |index: usize, input: usize| {
            let share = ((index + 1) as f64 * [2.0, 3.0, 5.0, 7.0, 11.0, 13.0_f64][input].sqrt()).fract();
            extent[input].0 + share * (extent[input].1 - extent[input].0)
        };
        let mut known = covariances(rows, &self.scales, probes, probe);
        self.factor.whiten(known.as_mut());
        let mean = |count: usize, u: &dyn Fn(usize, usize) -> f64, variance: &dyn Fn(usize) -> f64| {
            let weight = |index: usize| self.support.weight(|input| u(index, input));
            (0..count).map(|index| weight(index) * variance(index)).sum::<f64>() / (0..count).map(weight).sum::<f64>()
        };
        mean(probes, &probe, &|index| 1.0 + self.scales[rows.inputs()] - known.col(index).squared_norm_l2())
            / mean(rows.len(), &|row, input| rows.u(row, input), &|row| self.variance_without(row))
    }

    /// Its interpolant at Chebyshev nodes, less the smallest terms, which may come to so much in each output.
    pub fn copy(&self, allowed: &[f64]) -> Polynomial {
        let (frame, varies) = (self.support.frame(), self.support.extent.iter().map(|(low, high)| low < high));
        let along = (self.rows.len() as f64).powf(1.0 / self.support.varying() as f64);
        let order = (NODES * along) as usize;
        let sides: Vec<usize> = varies.map(|varies| if varies { order } else { 1 }).collect();
        let (nodes, grid): (Vec<_>, Vec<_>) =
            (sides.iter().map(|&side| series::nodes(side)).collect(), places(sides.clone()).collect());
        let node =
            |index: usize, input: usize| frame.center[input] + frame.radius[input] * nodes[input][grid[index][input]];
        let values = covariances(self.rows, &self.scales, grid.len(), node).transpose() * &self.weights;
        let matrices: Vec<Mat<f64>> = sides.iter().copied().map(series::from_nodes).collect();
        let of_output = |(output, mean): (usize, &f64)| {
            let mut tensor =
                transform(&matrices.iter().map(Mat::as_ref).collect::<Vec<_>>(), values.col_as_slice(output));
            tensor[0] += mean;
            tensor
        };
        let tensors: Vec<Vec<f64>> = self.means.iter().enumerate().map(of_output).collect();
        let share = |index: usize| {
            let mean_square = 0.5f64.powi(grid[index].iter().filter(|&&degree| degree > 0).count() as i32);
            let each =
                tensors.iter().zip(allowed).map(|(tensor, allowed)| (tensor[index] / allowed.max(1e-100)).powi(2));
            mean_square * each.fold(0.0, f64::max)
        };
        let mut shares: Vec<(f64, usize)> = (1..grid.len()).map(|index| (share(index), index)).collect();
        shares.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut dropped = 0.0;
        let kept = shares.into_iter().skip_while(|(share, _)| {
            dropped += share;
            dropped < 1.0
        });
        let term = |index: usize| grid[index].iter().map(|&degree| degree as u8).collect();
        let terms = Terms::covering(kept.map(|(_, index)| index).chain([0]).map(term));
        let index = |term: &Vec<u8>| {
            term.iter().zip(&sides).fold(0, |index, (&degree, side)| index * side + usize::from(degree))
        };
        let coefficients =
            tensors.iter().map(|tensor| terms.list().iter().map(|term| tensor[index(term)]).collect()).collect();
        Polynomial { frame, terms, coefficients }
    }
}

/// A column for each of so many points, with its covariance with each row.
fn covariances(rows: &Rows, scales: &[f64], count: usize, u: impl Fn(usize, usize) -> f64) -> Mat<f64> {
    let mut covariances = Mat::zeros(rows.len(), count);
    for index in 0..count {
        let point: SmallVec<[f64; 8]> = (0..rows.inputs()).map(|input| u(index, input)).collect();
        for (block, column) in covariances.col_as_slice_mut(index).chunks_mut(BLOCK).enumerate() {
            vectorised!(simd => matern::<AcrossRows<_>>(simd, rows.block(block).u, &point, scales, column));
        }
    }
    covariances
}

#[inline(always)]
fn matern<L: Lanes>(simd: L::Simd, u: &[Column], point: &[f64], scales: &[f64], out: &mut [f64]) {
    let (mut distances, mut decays) = ([0.0; BLOCK], [0.0; BLOCK]);
    for ((u, at), rate) in u.iter().zip(point).zip(scales) {
        distances.iter_mut().zip(u).for_each(|(sum, u)| *sum += (rate * (u - at)).powi(2));
    }
    distances.iter_mut().for_each(|distance| *distance = distance.sqrt());
    for start in (0..out.len()).step_by(L::LEN) {
        (L::splat(simd, 0.0) - L::load(simd, &distances[start..])).exp().store(&mut decays[start..]);
    }
    let smooth = (1.0 - scales[point.len() + 1]) / 3.0;
    for ((out, distance), decay) in out.iter_mut().zip(distances).zip(decays) {
        *out = (1.0 + distance * (1.0 + distance * smooth)) * decay;
    }
}
