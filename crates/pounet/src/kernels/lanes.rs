//! Arithmetic on many numbers at once, so that one kernel serves a batch and a single point.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::{f64x2, f64x8, prelude::*};

/// One cell at many rows. Six vectors hide the latency of Horner's rule and still leave a plane in registers.
pub(crate) type AcrossRows<S> = Pack<S, <S as Simd>::f64s, 6, false>;
/// Eight cells at one row.
pub(crate) type AcrossCells<S> = Pack<S, f64x8<S>, 1, true>;

/// One cell at one row.
pub(crate) type Alone<S> = Pack<S, f64x2<S>, 1, false>;

/// Below this, `exp` gives zero. That keeps subnormal numbers, which are slow, out of all products.
pub(crate) const UNDERFLOW: f64 = -80.0;

/// The Chebyshev interpolant of `exp` on ±ln(2)/2, from degree 10 down.
const EXP_SERIES: [f64; 11] = [
    2.7626357241447223e-7,
    2.764018079620985e-6,
    2.4801504346997686e-5,
    1.9841170270440067e-4,
    1.3888888932488599e-3,
    8.333333385667782e-3,
    4.166666666657314e-2,
    0.16666666666554406,
    0.5000000000000006,
    1.0000000000000067,
    1.0,
];

/// Numbers that are operated on together.
pub(crate) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    type Simd: Simd;
    const LEN: usize;
    /// Whether the lanes hold different cells, not different rows.
    const ACROSS_CELLS: bool;

    fn splat(simd: Self::Simd, value: f64) -> Self;
    /// Reads the first `LEN` values.
    fn load(simd: Self::Simd, values: &[f64]) -> Self;
    /// Writes the first `LEN` values.
    fn store(self, values: &mut [f64]);
    /// Writes a number that is the same for all cells, once for each row.
    fn store_rows(self, values: &mut [f64]);
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn sqrt(self) -> Self;
    /// `value` where `self` is above zero, and zero elsewhere.
    fn where_positive(self, value: Self) -> Self;
    fn any_positive(self) -> bool;
    /// The exponential of numbers that are at most zero.
    fn exp(self) -> Self;
    /// Adds the cells of `self` to `total` in their order, so that both layouts round alike.
    fn add_cells_to(self, total: Self) -> Self;
    /// The largest value among the cells that `self` holds.
    fn max_of_cells(self) -> Self;
}

/// `N` vectors of one instruction set.
#[derive(Clone, Copy)]
pub(crate) struct Pack<S, V, const N: usize, const ACROSS_CELLS: bool> {
    simd: S,
    vectors: [V; N],
}

/// Replaces each vector of a pack. A closure in its place might be compiled without the
/// caller's instruction set.
macro_rules! each {
    ($pack:expr, $index:ident => $vector:expr) => {{
        let mut result = $pack;
        for $index in 0..N {
            result.vectors[$index] = $vector;
        }
        result
    }};
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl<S: Simd, V: SimdFloat<S>, const N: usize, const C: bool> $name for Pack<S, V, N, C> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each!(self, i => $name::$method(self.vectors[i], other.vectors[i]))
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize, const C: bool> Lanes for Pack<S, V, N, C> {
    type Simd = S;
    const LEN: usize = N * V::LEN;
    const ACROSS_CELLS: bool = C;

    #[inline(always)]
    fn splat(simd: S, value: f64) -> Self {
        Self { simd, vectors: [V::splat(simd, value); N] }
    }

    #[inline(always)]
    fn load(simd: S, values: &[f64]) -> Self {
        let values = &values[..Self::LEN];
        each!(Self::splat(simd, 0.0), i => V::from_slice(simd, &values[i * V::LEN..][..V::LEN]))
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        let values = &mut values[..Self::LEN];
        for i in 0..N {
            self.vectors[i].store_slice(&mut values[i * V::LEN..][..V::LEN]);
        }
    }

    #[inline(always)]
    fn store_rows(self, values: &mut [f64]) {
        if C {
            values[0] = self.vectors[0][0];
        } else {
            self.store(values);
        }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        each!(self, i => self.vectors[i].mul_add(factor.vectors[i], addend.vectors[i]))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        each!(self, i => self.vectors[i].max(other.vectors[i]))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        each!(self, i => self.vectors[i].sqrt())
    }

    #[inline(always)]
    fn where_positive(self, value: Self) -> Self {
        let zero = V::splat(self.simd, 0.0);
        each!(self, i => self.vectors[i].simd_gt(zero).select(value.vectors[i], zero))
    }

    #[inline(always)]
    fn any_positive(self) -> bool {
        let mut any = false;
        for vector in self.vectors {
            any |= vector.simd_gt(V::splat(self.simd, 0.0)).any_true();
        }
        any
    }

    #[inline(always)]
    fn exp(self) -> Self {
        // Adding this rounds to a whole number and leaves it, biased as an exponent, in the low bits.
        const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64 + 1023.0;
        let simd = self.simd;
        let rounded = self.mul_add(Self::splat(simd, LOG2_E), Self::splat(simd, ROUNDER));
        let remainder = (rounded - Self::splat(simd, ROUNDER)).mul_add(Self::splat(simd, -LN_2), self);
        let mut series = Self::splat(simd, EXP_SERIES[0]);
        for &coefficient in &EXP_SERIES[1..] {
            series = series.mul_add(remainder, Self::splat(simd, coefficient));
        }
        each!(self, i => {
            let value = series.vectors[i] * V::from_bits(rounded.vectors[i].to_bits() << 52);
            self.vectors[i].simd_lt(V::splat(simd, UNDERFLOW)).select(V::splat(simd, 0.0), value)
        })
    }

    #[inline(always)]
    fn add_cells_to(self, total: Self) -> Self {
        if !C {
            return total + self;
        }
        let mut sum = total.vectors[0][0];
        for value in self.vectors[0].as_slice() {
            sum += value;
        }
        Self::splat(self.simd, sum)
    }

    #[inline(always)]
    fn max_of_cells(self) -> Self {
        if C { Self::splat(self.simd, self.vectors[0].reduce_max()) } else { self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::{testing::at_every_level, vectorised};

    fn exp<S: Simd>(simd: S, x: f64) -> f64 {
        let mut values = [0.0; 64];
        AcrossRows::splat(simd, x).exp().store(&mut values);
        values[0]
    }

    #[test]
    fn exp_is_as_accurate_as_its_argument() {
        at_every_level(|| {
            for step in 0..20_000 {
                let x = UNDERFLOW * (f64::from(step) / 20_000.0).powi(3);
                let ulps = vectorised!(simd => exp(simd, x)).to_bits().abs_diff(x.exp().to_bits());
                assert!(ulps as f64 <= 4.0 + 1.5 * x.abs(), "exp({x}) is off by {ulps} ulps");
            }
        });
    }

    #[test]
    fn exp_is_exact_at_its_ends() {
        at_every_level(|| {
            assert_eq!(vectorised!(simd => exp(simd, 0.0)), 1.0);
            for x in [-81.0, -800.0, -1e300, f64::NEG_INFINITY] {
                assert_eq!(vectorised!(simd => exp(simd, x)), 0.0);
            }
        });
    }
}
