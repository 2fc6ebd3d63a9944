//! Evaluates a different tensor-product Chebyshev series in each of eight lanes.

use fearless_simd::{f64x8, prelude::*};

/// Points that are evaluated together. The last axis of a table is padded to a multiple of this.
pub(crate) const WIDTH: usize = 8;

/// The series that start at `starts` in `table`, at the local coordinates `t` of three axes.
/// Axes that a table does not have come first, with order one.
#[inline(always)]
pub(crate) fn series_at<S: Simd>(
    simd: S,
    table: &[f64],
    starts: &[usize; WIDTH],
    orders: [usize; 3],
    t: &[[f64; WIDTH]; 3],
) -> [f64; WIDTH] {
    let t = [f64x8::from_slice(simd, &t[0]), f64x8::from_slice(simd, &t[1]), f64x8::from_slice(simd, &t[2])];
    if orders[0] * orders[1] == 1 {
        return along_last_axis(simd, table, starts, 0, orders[2], t[2]).to_array();
    }
    let mut first = Clenshaw::new(simd);
    for i in (0..orders[0]).rev() {
        let mut second = Clenshaw::new(simd);
        for j in (0..orders[1]).rev() {
            second.take(t[1], along_last_axis(simd, table, starts, (i * orders[1] + j) * orders[2], orders[2], t[2]));
        }
        first.take(t[0], second.finish(t[1]));
    }
    first.finish(t[0]).to_array()
}

/// One series at one point, rounded as in [`series_at`]. The lanes hold its lines along the last axis.
#[inline(always)]
pub(crate) fn one_series_at<S: Simd>(simd: S, series: &[f64], orders: [usize; 3], t: [f64; 3]) -> f64 {
    let t = [f64x8::splat(simd, t[0]), f64x8::splat(simd, t[1]), f64x8::splat(simd, t[2])];
    let mut first = Clenshaw::new(simd);
    if orders[0] * orders[1] == 1 {
        for &coefficient in series[..orders[2]].iter().rev() {
            first.take(t[2], f64x8::splat(simd, coefficient));
        }
        return first.finish(t[2])[0];
    }
    for i in (0..orders[0]).rev() {
        let mut second = Clenshaw::new(simd);
        for lowest in (0..orders[1]).step_by(WIDTH).rev() {
            let starts = std::array::from_fn(|lane| (lowest + lane).min(orders[1] - 1) * orders[2]);
            let lines = along_last_axis(simd, series, &starts, i * orders[1] * orders[2], orders[2], t[2]).to_array();
            for &line in lines[..WIDTH.min(orders[1] - lowest)].iter().rev() {
                second.take(t[1], f64x8::splat(simd, line));
            }
        }
        first.take(t[0], second.finish(t[1]));
    }
    first.finish(t[0])[0]
}

#[inline(always)]
fn along_last_axis<S: Simd>(
    simd: S,
    table: &[f64],
    starts: &[usize; WIDTH],
    offset: usize,
    order: usize,
    t: f64x8<S>,
) -> f64x8<S> {
    let mut sum = Clenshaw::new(simd);
    for chunk in (0..order / WIDTH).rev() {
        // Eight loads and a transposition cost less than eight gathers.
        let mut rows = [t; WIDTH];
        for (row, start) in rows.iter_mut().zip(starts) {
            *row = f64x8::from_slice(simd, &table[start + offset + chunk * WIDTH..][..WIDTH]);
        }
        for _ in 0..3 {
            let before = rows;
            for pair in 0..WIDTH / 2 {
                (rows[2 * pair], rows[2 * pair + 1]) = before[pair].interleave(before[pair + WIDTH / 2]);
            }
        }
        for &coefficient in rows.iter().rev() {
            sum.take(t, coefficient);
        }
    }
    sum.finish(t)
}

/// Takes coefficients from the highest degree down to zero.
struct Clenshaw<S: Simd> {
    value: f64x8<S>,
    previous: f64x8<S>,
}

impl<S: Simd> Clenshaw<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { value: f64x8::splat(simd, 0.0), previous: f64x8::splat(simd, 0.0) }
    }

    #[inline(always)]
    fn take(&mut self, t: f64x8<S>, coefficient: f64x8<S>) {
        (self.value, self.previous) = (self.value.mul_add(t + t, coefficient - self.previous), self.value);
    }

    #[inline(always)]
    fn finish(self, t: f64x8<S>) -> f64x8<S> {
        self.previous.mul_add(-t, self.value)
    }
}
