//! Least squares on one run of rows at every degree at once, by polynomials that are orthonormal on
//! those rows (Forsythe 1957). It takes time in proportion to rows times degree.

use std::ops::Range;

use crate::kernels::vectorised;
use crate::polynomial::series;
use crate::train::Rows;

/// Rows in one input, sorted, with each output in a unit that makes their errors comparable.
pub(super) struct Line {
    pub u: Vec<f64>,
    pub root_weights: Vec<f64>,
    /// For each output, its values over its unit, times the roots of the weights.
    targets: Vec<Vec<f64>>,
    pub units: Vec<f64>,
}

impl Line {
    pub fn new(rows: &Rows, units: &[f64]) -> Self {
        let root_weights: Vec<f64> = rows.weights().map(f64::sqrt).collect();
        let target = |(output, unit): (usize, &f64)| root_weights.iter().enumerate().map(|(row, root)| root * rows.y(row, output) / unit).collect();
        let targets = units.iter().enumerate().map(target).collect();
        Self { u: (0..rows.len()).map(|row| rows.u(row, 0)).collect(), root_weights, targets, units: units.to_vec() }
    }

    pub fn len(&self) -> usize {
        self.u.len()
    }

    /// How many random rows would leave gaps like those of this run, and at most as many as it has.
    pub fn effective_rows(&self, rows: Range<usize>) -> f64 {
        let u = &self.u[rows];
        let width = u[u.len() - 1] - u[0];
        let squares: f64 = u.windows(2).map(|pair| ((pair[1] - pair[0]) / width).powi(2)).sum();
        (1.0 + 2.5 / squares).min(u.len() as f64)
    }
}

/// The fit of one run. Its polynomials obey `β_{k+1} P_{k+1} = (t − α_k) P_k − β_k P_{k−1}`, with `P_0 = 1/β_0`.
#[derive(Clone, Default)]
pub(super) struct LocalFit {
    center: f64,
    pub radius: f64,
    alphas: Vec<f64>,
    betas: Vec<f64>,
    /// For each degree, each output's coefficient.
    pub coefficients: Vec<Vec<f64>>,
    /// For each degree, the sum over the outputs of the squared residuals that it leaves.
    pub misfits: Vec<f64>,
}

/// Buffers that one fit after another reuses.
#[derive(Default)]
pub(super) struct Workspace {
    t: Vec<f64>,
    current: Vec<f64>,
    previous: Vec<f64>,
    residuals: Vec<f64>,
}

impl LocalFit {
    /// Raises the degree up to `highest`, or until `enough` says so of the misfits.
    pub fn new(line: &Line, rows: Range<usize>, highest: usize, workspace: &mut Workspace, enough: impl Fn(&[f64]) -> bool) -> Self {
        let Workspace { t, current, previous, residuals } = workspace;
        let (u, count) = (&line.u[rows.clone()], rows.len());
        let (center, radius) = (0.5 * (u[0] + u[count - 1]), (0.5 * (u[count - 1] - u[0])).max(f64::MIN_POSITIVE));
        [&mut *t, current, previous, residuals].into_iter().for_each(Vec::clear);
        current.extend_from_slice(&line.root_weights[rows.clone()]);
        previous.resize(count, 0.0);
        line.targets.iter().for_each(|target| residuals.extend_from_slice(&target[rows.clone()]));
        let mut fit = Self { center, radius, ..Self::default() };
        vectorised!(_ => {
            t.extend(u.iter().map(|u| (u - center) / radius));
            loop {
                let beta = dot(current, current).sqrt();
                // Rows too close to tell apart can run out of polynomials early.
                if beta < 1e-7 && !fit.betas.is_empty() {
                    break;
                }
                let scale = 1.0 / beta;
                current.iter_mut().for_each(|value| *value *= scale);
                let (mut misfit, mut coefficients) = (0.0, Vec::with_capacity(line.targets.len()));
                for residual in residuals.chunks_exact_mut(count) {
                    let coefficient = dot(residual, current);
                    subtract(residual, coefficient, current);
                    misfit += dot(residual, residual);
                    coefficients.push(coefficient);
                }
                fit.betas.push(beta);
                fit.coefficients.push(coefficients);
                fit.misfits.push(misfit);
                if fit.misfits.len() > highest || enough(&fit.misfits) {
                    break;
                }
                for ((next, t), current) in previous.iter_mut().zip(&*t).zip(&*current) {
                    *next = t * current - beta * *next;
                }
                let alpha = dot(previous, current);
                subtract(previous, alpha, current);
                fit.alphas.push(alpha);
                std::mem::swap(current, previous);
            }
        });
        fit
    }

    /// The highest degree that was fitted.
    pub fn degree(&self) -> usize {
        self.misfits.len() - 1
    }

    /// For each degree, the polynomial at `u` with its first two derivatives in `u / length`.
    pub fn basis(&self, u: f64, length: f64) -> impl Iterator<Item = [f64; 3]> {
        let (t, scale) = ((u - self.center) / self.radius, length / self.radius);
        let next = move |&(k, now, before): &(usize, [f64; 3], [f64; 3])| {
            let (factor, beta) = (t - self.alphas.get(k)?, self.betas.get(k + 1)?);
            let lower = [0.0, scale * now[0], 2.0 * scale * now[1]];
            Some((k + 1, [0, 1, 2].map(|order| (factor * now[order] + lower[order] - self.betas[k] * before[order]) / beta), now))
        };
        std::iter::successors(Some((0, [1.0 / self.betas[0], 0.0, 0.0], [0.0; 3])), next).map(|(_, now, _)| now)
    }

    /// The polynomials up to `degree` as Chebyshev series between two breaks.
    pub fn in_chebyshev(&self, degree: usize, (low, high): (f64, f64)) -> Vec<Vec<f64>> {
        let (scale, shift) = (0.5 * (high - low) / self.radius, (0.5 * (low + high) - self.center) / self.radius);
        let mut images = vec![vec![1.0 / self.betas[0]]];
        for k in 0..degree {
            let mut image = series::times_linear(&images[k], scale, shift - self.alphas[k]);
            if k > 0 {
                subtract(&mut image, self.betas[k], &images[k - 1]);
            }
            images.push(image.iter().map(|value| value / self.betas[k + 1]).collect());
        }
        images
    }
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..16 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let mut rest = 0.0;
    for (a, b) in a_rest.iter().zip(b_rest) {
        rest += a * b;
    }
    for width in [8, 4, 2, 1] {
        for lane in 0..width {
            sums[lane] += sums[lane + width];
        }
    }
    sums[0] + rest
}

#[inline(always)]
fn subtract(from: &mut [f64], factor: f64, values: &[f64]) {
    for (from, value) in from.iter_mut().zip(values) {
        *from -= factor * value;
    }
}
