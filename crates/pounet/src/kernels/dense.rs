//! Products of a small matrix with columns of rows: the layers of a network, forward and back.
//!
//! A general matrix product spends most of its time on set-up at these sizes.

use fearless_simd::{f64x8, prelude::*};

use super::lanes::Pack;
use super::{Column, Lanes, vectorised};

/// Results that are summed together, so that each load of a column serves several.
const TILE: usize = 4;
const NARROW: usize = 8;
const WIDE: usize = 32;

/// How many rows the kernels work on when a block holds so many. The rest must be finite padding.
pub(crate) fn padded(rows: usize) -> usize {
    rows.next_multiple_of(if rows > 2 * NARROW { WIDE } else { NARROW })
}

/// Runs a kernel with `$lanes` as the widest pack that suits the processor and the rows.
macro_rules! packed {
    ($rows:expr, $simd:ident, $kernel:ident $(::<$flag:tt>)? ($($argument:expr),*)) => {{
        vectorised!($simd => if has_many_registers($simd) && $rows.is_multiple_of(WIDE) {
            $kernel::<Pack<_, f64x8<_>, { WIDE / NARROW }, false> $(, $flag)?>($simd, $($argument),*)
        } else {
            $kernel::<Pack<_, f64x8<_>, 1, false> $(, $flag)?>($simd, $($argument),*)
        })
    }};
}

#[inline(always)]
fn has_many_registers<S: Simd>(_: S) -> bool {
    S::f64s::LEN == NARROW
}

/// A matrix whose rows start `stride` apart.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub values: &'a [f64],
    pub stride: usize,
}

/// What a product does beside multiplying.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extras {
    /// Adds the number that follows each row of the matrix.
    pub bias: bool,
    /// Then drops what is below zero.
    pub rectify: bool,
    /// Then adds the input of the same number.
    pub skip: bool,
    /// Or adds what the output held.
    pub accumulate: bool,
}

impl Matrix<'_> {
    /// `output = self · input`.
    pub fn times(self, input: &[Column], output: &mut [Column], rows: usize, extras: Extras) {
        packed!(rows, simd, multiply::<false>(self, input, output, rows, extras));
    }

    /// `output = selfᵀ · input`.
    pub fn transposed_times(self, input: &[Column], output: &mut [Column], rows: usize, extras: Extras) {
        packed!(rows, simd, multiply::<true>(self, input, output, rows, extras));
    }
}

#[inline(always)]
fn multiply<L: Lanes, const TRANSPOSED: bool>(
    simd: L::Simd,
    Matrix { values, stride }: Matrix<'_>,
    input: &[Column],
    output: &mut [Column],
    rows: usize,
    extras: Extras,
) {
    let (zero, last) = (L::splat(simd, 0.0), output.len() - 1);
    for (first, output) in (0..).step_by(TILE).zip(output.chunks_mut(TILE)) {
        // A short tile repeats its last result, and stores it once.
        let (mut lines, mut biases) = ([values; TILE], [0.0; TILE]);
        for k in 0..TILE {
            let unit = (first + k).min(last);
            lines[k] = if TRANSPOSED { &values[unit..] } else { &values[unit * stride..][..input.len()] };
            biases[k] = if extras.bias { values[unit * stride + input.len()] } else { 0.0 };
        }
        let shortest = lines[TILE - 1].len();
        for line in &mut lines {
            *line = &line[..shortest];
        }
        for start in (0..rows.min(super::BLOCK + 1 - L::LEN)).step_by(L::LEN) {
            let mut sums = [zero; TILE];
            for k in 0..TILE {
                sums[k] = L::splat(simd, biases[k]);
            }
            for (index, column) in input.iter().enumerate() {
                let (lanes, at) = (L::load(simd, &column[start..]), if TRANSPOSED { index * stride } else { index });
                for k in 0..TILE {
                    sums[k] = lanes.mul_add(L::splat(simd, lines[k][at]), sums[k]);
                }
            }
            for (k, &sum) in sums.iter().enumerate() {
                let Some(column) = output.get_mut(k) else { break };
                let mut sum = if extras.rectify { sum.max(zero) } else { sum };
                if extras.skip {
                    sum = sum + L::load(simd, &input[first + k][start..]);
                } else if extras.accumulate {
                    sum = sum + L::load(simd, &column[start..]);
                }
                sum.store(&mut column[start..]);
            }
        }
    }
}

/// Adds the sum over the rows of `left[i] · right[j]` to `sums[i · stride + j]`.
pub(crate) fn add_products(left: &[Column], right: &[Column], rows: usize, sums: &mut [f64], stride: usize) {
    vectorised!(simd => if has_many_registers(simd) {
        products::<_, TILE>(simd, left, right, rows, sums, stride);
    } else {
        products::<_, 2>(simd, left, right, rows, sums, stride);
    });
}

#[inline(always)]
fn products<S: Simd, const SIDE: usize>(
    simd: S,
    left: &[Column],
    right: &[Column],
    rows: usize,
    sums: &mut [f64],
    stride: usize,
) {
    let zero = f64x8::splat(simd, 0.0);
    for (i, left) in (0..).step_by(SIDE).zip(left.chunks(SIDE)) {
        for (j, right) in (0..).step_by(SIDE).zip(right.chunks(SIDE)) {
            let (mut lefts, mut rights) = ([&left[0]; SIDE], [&right[0]; SIDE]);
            for k in 1..SIDE {
                (lefts[k], rights[k]) = (&left[k.min(left.len() - 1)], &right[k.min(right.len() - 1)]);
            }
            let mut partial = [zero; TILE * TILE];
            for vector in 0..rows.min(super::BLOCK) / NARROW {
                for a in 0..SIDE {
                    let lanes = f64x8::from_slice(simd, &lefts[a][vector * NARROW..][..NARROW]);
                    for b in 0..SIDE {
                        let other = f64x8::from_slice(simd, &rights[b][vector * NARROW..][..NARROW]);
                        partial[a * SIDE + b] = lanes.mul_add(other, partial[a * SIDE + b]);
                    }
                }
            }
            // Three rounds of pairing leave the total of each vector in one lane.
            for count in [8, 4, 2] {
                for pair in 0..count {
                    let (even, odd) = partial[2 * pair].deinterleave(partial[2 * pair + 1]);
                    partial[pair] = even + odd;
                }
            }
            let totals = [partial[0].to_array(), partial[1].to_array()];
            for (a, totals) in totals.as_flattened().as_chunks::<SIDE>().0[..left.len()].iter().enumerate() {
                let sums = &mut sums[(i + a) * stride + j..][..right.len()];
                match <&mut [f64; SIDE]>::try_from(&mut *sums) {
                    Ok(whole) => (0..SIDE).for_each(|b| whole[b] += totals[b]),
                    Err(_) => sums.iter_mut().zip(totals).for_each(|(sum, total)| *sum += total),
                }
            }
        }
    }
}

/// The sum of a column's first rows.
#[inline(always)]
pub(crate) fn total(column: &Column, rows: usize) -> f64 {
    let mut sums = [0.0; NARROW];
    for vector in column[..rows].as_chunks::<NARROW>().0 {
        for lane in 0..NARROW {
            sums[lane] += vector[lane];
        }
    }
    ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
}

/// Replaces each value by its hyperbolic tangent.
pub(crate) fn tanh(columns: &mut [Column], rows: usize) {
    #[inline(always)]
    fn kernel<L: Lanes>(simd: L::Simd, columns: &mut [Column], rows: usize) {
        let (zero, one) = (L::splat(simd, 0.0), L::splat(simd, 1.0));
        for column in columns {
            for start in (0..rows).step_by(L::LEN) {
                let value = L::load(simd, &column[start..]);
                let decay = (value.max(zero - value) * L::splat(simd, -2.0)).exp();
                let size = (one - decay) / (one + decay);
                (value.where_positive(size + size) - size).store(&mut column[start..]);
            }
        }
    }
    packed!(rows, simd, kernel(columns, rows));
}

/// Replaces the logits of each row by their softmax.
pub(crate) fn softmax(columns: &mut [Column], rows: usize) {
    #[inline(always)]
    fn kernel<L: Lanes>(simd: L::Simd, columns: &mut [Column], rows: usize) {
        for start in (0..rows).step_by(L::LEN) {
            let (largest, mut total) = (largest::<L>(simd, columns, start), L::splat(simd, 0.0));
            for column in columns.iter_mut() {
                let numerator = (L::load(simd, &column[start..]) - largest).exp();
                numerator.store(&mut column[start..]);
                total = total + numerator;
            }
            let normaliser = L::splat(simd, 1.0) / total;
            for column in columns.iter_mut() {
                (L::load(simd, &column[start..]) * normaliser).store(&mut column[start..]);
            }
        }
    }
    packed!(rows, simd, kernel(columns, rows));
}

/// Replaces the logits of each row by the nearest weights that are non-negative and sum to one.
pub(crate) fn sparsemax(columns: &mut [Column], rows: usize) {
    #[inline(always)]
    fn kernel<L: Lanes>(simd: L::Simd, columns: &mut [Column], rows: usize) {
        let (zero, one) = (L::splat(simd, 0.0), L::splat(simd, 1.0));
        for start in (0..rows).step_by(L::LEN) {
            // Newton's method on the threshold, from below, is exact once a round drops no cell.
            let (largest, mut threshold) = (largest::<L>(simd, columns, start), zero - one);
            let mut before = L::splat(simd, f64::INFINITY);
            for _ in 0..columns.len() {
                let (mut count, mut total) = (zero, zero);
                for column in columns.iter() {
                    let excess = L::load(simd, &column[start..]) - largest - threshold;
                    (count, total) = (count + excess.where_positive(one), total + excess.max(zero));
                }
                if !(before - count).any_positive() {
                    break;
                }
                threshold = threshold + (before - count).where_positive((total - one) / count);
                before = count;
            }
            for column in columns.iter_mut() {
                (L::load(simd, &column[start..]) - largest - threshold).max(zero).store(&mut column[start..]);
            }
        }
    }
    packed!(rows, simd, kernel(columns, rows));
}

#[inline(always)]
fn largest<L: Lanes>(simd: L::Simd, columns: &[Column], start: usize) -> L {
    let mut largest = L::splat(simd, f64::MIN);
    for column in columns {
        largest = largest.max(L::load(simd, &column[start..]));
    }
    largest
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::at_every_level;

    fn columns(count: usize, seed: f64) -> Vec<Column> {
        (0..count)
            .map(|k| std::array::from_fn(|row| 3.0 * (seed + (k * k * 31 + row * (k + 7)) as f64).sin()))
            .collect()
    }

    #[test]
    fn products_match_naive_sums() {
        at_every_level(|| {
            for (inputs, outputs, rows) in [(1, 1, 8), (3, 8, 16), (8, 5, 128), (9, 17, 192)] {
                let (input, other, values) = (columns(inputs, 1.0), columns(outputs, 2.0), columns(1, 3.0)[0]);
                let (matrix, mut output) = (Matrix { values: &values, stride: inputs + 1 }, other.clone());
                let (mut back, mut sums) = (input.clone(), [0.0; 192]);
                matrix.times(&input, &mut output, rows, Extras { bias: true, ..Extras::default() });
                matrix.transposed_times(&other, &mut back, rows, Extras { accumulate: true, ..Extras::default() });
                add_products(&other, &input, rows, &mut sums, inputs + 1);
                let entry = |i: usize, j: usize| values[i * (inputs + 1) + j];
                for (i, j, row) in (0..outputs * inputs).map(|k| (k / inputs, k % inputs, (rows - 1 + k) % rows)) {
                    let forward = entry(i, inputs) + (0..inputs).map(|j| entry(i, j) * input[j][row]).sum::<f64>();
                    let backward = input[j][row] + (0..outputs).map(|i| entry(i, j) * other[i][row]).sum::<f64>();
                    let product: f64 = (0..rows).map(|row| other[i][row] * input[j][row]).sum();
                    let misses =
                        [output[i][row] - forward, back[j][row] - backward, sums[i * (inputs + 1) + j] - product];
                    assert!(misses.iter().all(|miss| miss.abs() < 1e-11), "{misses:?}");
                }
            }
        });
    }

    #[test]
    fn gates_and_tanh_match_their_definitions() {
        at_every_level(|| {
            let logits = columns(7, 0.5);
            let [soft, sparse, bent] = [softmax, sparsemax, tanh].map(|kernel| {
                let mut columns = logits.clone();
                kernel(&mut columns, 64);
                columns
            });
            for row in 0..64 {
                let mut sorted: Vec<f64> = logits.iter().map(|column| column[row]).collect();
                sorted.sort_by(|a, b| b.total_cmp(a));
                let threshold =
                    (1..=7).map(|k| (sorted[..k].iter().sum::<f64>() - 1.0) / k as f64).fold(f64::MIN, f64::max);
                let total: f64 = sorted.iter().map(|logit| logit.exp()).sum();
                for (cell, logit) in logits.iter().map(|column| column[row]).enumerate() {
                    assert!((soft[cell][row] - logit.exp() / total).abs() < 1e-14);
                    assert!((sparse[cell][row] - (logit - threshold).max(0.0)).abs() < 1e-14);
                    assert!((bent[cell][row] - logit.tanh()).abs() < 1e-15);
                }
            }
        });
    }
}
