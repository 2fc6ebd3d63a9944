//! Decides what happens between two runs, and exactly where.

use super::local::LocalFit;
use crate::piecewise::Continuity;

/// A joint is smooth unless that costs more than this many times the price of a parameter.
const SIGNIFICANT: f64 = 10.0;
/// Past this multiple, no misfit of smooth data can explain it.
const BEYOND_DOUBT: f64 = 1e8;

/// The fits on both sides of a gap between two rows.
pub(super) struct Meeting<'a> {
    pub fits: [&'a LocalFit; 2],
    pub gap: (f64, f64),
    /// The mean distance between rows on each side.
    pub spacings: [f64; 2],
    /// The misfit that is not worth a parameter, or the rows' own variance if that is more.
    pub noise: f64,
}

/// How two fits differ at a point. Derivatives are per width of the gap.
struct Difference {
    /// For each output, in the value and two derivatives.
    steps: Vec<[f64; 3]>,
    /// For each output, the larger of the two sides' sizes.
    sizes: Vec<[f64; 3]>,
    /// Of the steps in value and slope, for rows of unit variance.
    covariance: [f64; 3],
}

impl Meeting<'_> {
    /// The smoothest joint that the rows allow, with its place. A kink is where the two sides cross.
    pub fn joint(&self) -> (Continuity, f64) {
        let middle = self.inside(0.5 * (self.gap.0 + self.gap.1));
        let doubt = |conditions: usize, at: f64| {
            let difference = self.difference(at);
            (difference.product(conditions, 0, 0) / self.noise, difference)
        };
        // Each side reaches into the gap in proportion to how far its own rows lie apart.
        let fair = self
            .inside(self.gap.0 + (self.gap.1 - self.gap.0) * self.spacings[0] / (self.spacings[0] + self.spacings[1]));
        let (fair_doubt, _) = doubt(2, fair);
        if fair_doubt < 1.0 {
            return (Continuity::Smooth, fair);
        }
        let (smooth_at, kink_at) = (self.closest(2, fair), self.closest(1, fair));
        let ((smooth_doubt, _), (kink_doubt, at_kink)) = (doubt(2, smooth_at), doubt(1, kink_at));
        // Where the rows barely resolve a smooth curve, both sides are off by more than their misfit
        // shows. A real step stands out from how much they change over one gap.
        let stands_out = |doubt: f64, order: usize, factor: f64| {
            let abrupt = at_kink
                .steps
                .iter()
                .zip(&at_kink.sizes)
                .any(|(step, size)| step[order].abs() > factor * size[order + 1]);
            doubt > BEYOND_DOUBT || (doubt > SIGNIFICANT && abrupt)
        };
        if stands_out(kink_doubt, 0, 2.0) {
            (Continuity::Jump, middle)
        } else if stands_out(smooth_doubt, 1, 4.0) {
            (Continuity::Kink, kink_at)
        } else {
            (Continuity::Smooth, if smooth_doubt < 0.1 * fair_doubt { smooth_at } else { fair })
        }
    }

    /// The row on the left must stay in its own piece.
    fn inside(&self, at: f64) -> f64 {
        at.max(self.gap.0.next_up()).min(self.gap.1)
    }

    /// Where in the gap so many conditions are closest to holding, by the Gauss–Newton method.
    fn closest(&self, conditions: usize, mut at: f64) -> f64 {
        for _ in 0..30 {
            let difference = self.difference(at);
            let step =
                (self.gap.1 - self.gap.0) * difference.product(conditions, 0, 1) / difference.product(conditions, 1, 1);
            let next = self.inside(at - step);
            if !step.is_finite() || next == at {
                break;
            }
            at = next;
        }
        at
    }

    fn difference(&self, at: f64) -> Difference {
        let outputs = self.fits[0].outputs;
        let (mut sides, mut covariance) = ([vec![[0.0; 3]; outputs], vec![[0.0; 3]; outputs]], [0.0; 3]);
        for (fit, side) in self.fits.iter().zip(&mut sides) {
            for (basis, coefficients) in fit.basis(at, self.gap.1 - self.gap.0).zip(fit.coefficients()) {
                covariance = [
                    covariance[0] + basis[0] * basis[0],
                    covariance[1] + basis[0] * basis[1],
                    covariance[2] + basis[1] * basis[1],
                ];
                for (sums, coefficient) in side.iter_mut().zip(coefficients) {
                    *sums = [0, 1, 2].map(|order| sums[order] + coefficient * basis[order]);
                }
            }
        }
        let combined = |combine: fn(f64, f64) -> f64| {
            sides[0]
                .iter()
                .zip(&sides[1])
                .map(|(left, right)| [0, 1, 2].map(|order| combine(left[order], right[order])))
                .collect()
        };
        Difference {
            steps: combined(|left, right| left - right),
            sizes: combined(|left, right| left.abs().max(right.abs())),
            covariance,
        }
    }
}

impl Difference {
    /// The product, under the inverse covariance, of the steps in so many conditions, differentiated `a`
    /// and `b` times. With neither differentiated, it is the misfit that imposing them would add.
    fn product(&self, conditions: usize, a: usize, b: usize) -> f64 {
        let [value, both, slope] = self.covariance;
        let (tilt, spread) = (both / value, slope - both * both / value);
        let of_slope = |step: &[f64; 3]| {
            if conditions == 2 && spread > 0.0 {
                (step[a + 1] - tilt * step[a]) * (step[b + 1] - tilt * step[b]) / spread
            } else {
                0.0
            }
        };
        self.steps.iter().map(|step| step[a] * step[b] / value + of_slope(step)).sum()
    }
}
