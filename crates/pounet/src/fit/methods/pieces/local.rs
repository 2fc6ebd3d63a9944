//! Least squares on one run of rows at every degree at once, by polynomials that are orthonormal on
//! those rows (Forsythe 1957). It takes time in proportion to rows times degree.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use smallvec::SmallVec;

use crate::kernels::{Aligned, vectorised};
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
        let target = |(output, unit): (usize, &f64)| {
            root_weights.iter().enumerate().map(|(row, root)| root * rows.y(row, output) / unit).collect()
        };
        let targets = units.iter().enumerate().map(target).collect();
        Self { u: (0..rows.len()).map(|row| rows.u(row, 0)).collect(), root_weights, targets, units: units.to_vec() }
    }

    pub fn len(&self) -> usize {
        self.u.len()
    }

    /// The middle of a run's widest gap, and the mean weight of the rows beside it.
    pub fn widest_gap(&self, rows: Range<usize>) -> (f64, f64) {
        // A long run is searched in strides, and then within the widest stride.
        let stride = rows.len().div_ceil(512);
        let width = |row: usize| self.u[(row + stride).min(rows.end - 1)] - self.u[row];
        let row = rows
            .clone()
            .step_by(stride)
            .reduce(|widest, row| if width(row) > width(widest) { row } else { widest })
            .unwrap_or(rows.start);
        let next = (row + stride).min(rows.end - 1);
        if stride > 1 {
            return self.widest_gap(row..next + 1);
        }
        (0.5 * (self.u[row] + self.u[next]), 0.5 * (self.root_weights[row].powi(2) + self.root_weights[next].powi(2)))
    }

    /// Whether a run's rows, and the next on each side, lie on a grid from which few are missing.
    pub fn is_even(&self, rows: Range<usize>) -> bool {
        let u = &self.u[rows.start.saturating_sub(1)..self.u.len().min(rows.end + 1)];
        let step = (u[u.len() - 1] - u[0]) / (u.len() - 1) as f64;
        u.windows(2).take(128).all(|pair| pair[1] - pair[0] > 0.6 * step)
    }

    /// How many random rows would leave gaps like those of this run, and at most as many as it has.
    pub fn effective_rows(&self, rows: Range<usize>) -> f64 {
        let u = &self.u[rows];
        // Long runs are far above any count that matters, unless one gap is most of them; a stride sees that too.
        let (width, stride) = (u[u.len() - 1] - u[0], u.len().div_ceil(512));
        let gaps = u.iter().step_by(stride).zip(u[stride.min(u.len())..].iter().step_by(stride));
        let squares: f64 = gaps.map(|(before, after)| (after - before) * (after - before)).sum();
        (1.0 + 2.5 * width * width / squares).min(u.len() as f64)
    }
}

/// The fit of one run. Its polynomials obey `β_{k+1} P_{k+1} = (t − α_k) P_k − β_k P_{k−1}`, with `P_0 = 1/β_0`.
pub(super) struct LocalFit {
    center: f64,
    pub radius: f64,
    alphas: Vec<f64>,
    betas: Vec<f64>,
    pub outputs: usize,
    coefficients: Vec<f64>,
    /// For each degree, the sum over the outputs of the squared residuals that it leaves.
    pub misfits: Vec<f64>,
}

/// Buffers that one fit after another reuses. Each column is padded with zeros to whole vectors.
pub(super) struct Workspace(Aligned);

impl Default for Workspace {
    fn default() -> Self {
        Self(Aligned::new(64))
    }
}

type Vector = [f64; 8];

impl LocalFit {
    /// Raises the degree up to `highest`, or until `enough` says so of the misfits.
    pub fn new(
        line: &Line,
        rows: Range<usize>,
        highest: usize,
        workspace: &mut Workspace,
        enough: impl Fn(&[f64]) -> bool,
    ) -> Self {
        let (u, outputs, padded) = (&line.u[rows.clone()], line.targets.len(), rows.len().next_multiple_of(8));
        let (center, radius) = (0.5 * (u[0] + u[u.len() - 1]), (0.5 * (u[u.len() - 1] - u[0])).max(f64::MIN_POSITIVE));
        let needed = (3 + outputs) * padded;
        if workspace.0.len() < needed {
            workspace.0.resize(needed, 0.0);
        }
        let sources = [u, &line.root_weights[rows.clone()], &[]]
            .into_iter()
            .chain(line.targets.iter().map(|target| &target[rows.clone()]));
        for (column, source) in workspace.0.chunks_exact_mut(padded).zip(sources) {
            column[..source.len()].copy_from_slice(source);
            column[source.len()..].fill(0.0);
        }
        workspace.0[u.len()..padded].fill(center);
        let list = |each: usize| Vec::with_capacity(each * (highest + 1));
        let mut fit = Self {
            center,
            radius,
            outputs,
            alphas: list(1),
            betas: list(1),
            coefficients: list(outputs),
            misfits: list(1),
        };
        vectorised!(simd => fit.raise(simd, workspace.0[..needed].as_chunks_mut().0, highest, &enough));
        fit
    }

    /// `columns` holds the input, two polynomials and each output's residual. The polynomials are kept
    /// unnormalised, so that each degree takes one pass for them and one for each output.
    #[inline(always)]
    fn raise<S: Simd>(&mut self, simd: S, columns: &mut [Vector], highest: usize, enough: &impl Fn(&[f64]) -> bool) {
        let (length, zero) = (columns.len() / (3 + self.outputs), f64x8::splat(simd, 0.0));
        let (t, rest) = columns.split_at_mut(length);
        let (mut current, rest) = rest.split_at_mut(length);
        let (mut other, residuals) = rest.split_at_mut(length);
        let (mut norm, mut moment) = (zero, zero);
        for (t, value) in t.iter_mut().zip(&*current) {
            let (local, value) = (
                (f64x8::load_array_ref(simd, t) - self.center) * self.radius.recip(),
                f64x8::load_array_ref(simd, value),
            );
            local.store_array(t);
            (norm, moment) = (norm + value * value, (value * value).mul_add(local, moment));
        }
        let mut products = SmallVec::<[f64; 8]>::new();
        for residual in residuals.chunks_exact_mut(length) {
            products.push(project_out(simd, residual, 0.0, current, current).1);
        }
        loop {
            let (beta, before) = (norm.reduce_sum().sqrt(), self.betas.last().copied());
            // Rows too close to tell apart can run out of polynomials early.
            if beta < 1e-7 && before.is_some() {
                return;
            }
            let (scale, alpha, carried) =
                (beta.recip(), moment.reduce_sum() / (beta * beta), beta / before.unwrap_or(1.0));
            (norm, moment) = (zero, zero);
            for ((next, t), value) in other.iter_mut().zip(&*t).zip(&*current) {
                let (t, value, previous) = (
                    f64x8::load_array_ref(simd, t),
                    f64x8::load_array_ref(simd, value),
                    f64x8::load_array_ref(simd, next),
                );
                let raised = ((t - alpha) * scale).mul_add(value, previous * -carried);
                raised.store_array(next);
                (norm, moment) = (norm + raised * raised, (raised * raised).mul_add(t, moment));
            }
            let mut misfit = 0.0;
            for (residual, product) in residuals.chunks_exact_mut(length).zip(&mut products) {
                self.coefficients.push(*product * scale);
                let (squares, next_product) = project_out(simd, residual, *product * scale * scale, current, other);
                (misfit, *product) = (misfit + squares, next_product);
            }
            self.alphas.push(alpha);
            self.betas.push(beta);
            self.misfits.push(misfit);
            if self.misfits.len() > highest || enough(&self.misfits) {
                return;
            }
            std::mem::swap(&mut current, &mut other);
        }
    }

    /// For each degree, each output's coefficient.
    pub fn coefficients(&self) -> std::slice::ChunksExact<'_, f64> {
        self.coefficients.chunks_exact(self.outputs)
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
            Some((
                k + 1,
                [0, 1, 2].map(|order| (factor * now[order] + lower[order] - self.betas[k] * before[order]) / beta),
                now,
            ))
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
                image.iter_mut().zip(&images[k - 1]).for_each(|(value, before)| *value -= self.betas[k] * before);
            }
            images.push(image.iter().map(|value| value / self.betas[k + 1]).collect());
        }
        images
    }
}

/// Subtracts a multiple of `current` from a residual, and returns its products with itself and with `next`.
#[inline(always)]
fn project_out<S: Simd>(
    simd: S,
    residual: &mut [Vector],
    multiple: f64,
    current: &[Vector],
    next: &[Vector],
) -> (f64, f64) {
    let (mut squares, mut product) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
    for ((residual, current), next) in residual.iter_mut().zip(current).zip(next) {
        let left = f64x8::load_array_ref(simd, current).mul_add(-multiple, f64x8::load_array_ref(simd, residual));
        left.store_array(residual);
        (squares, product) = (left.mul_add(left, squares), left.mul_add(f64x8::load_array_ref(simd, next), product));
    }
    (squares.reduce_sum(), product.reduce_sum())
}
