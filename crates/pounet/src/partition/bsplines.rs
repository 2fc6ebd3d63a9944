//! B-splines along one input, and how they move with their knots.

use serde::{Deserialize, Serialize};

use crate::limits::MAX_SPLINE_DEGREE;

/// The B-splines that are not zero at a point, in order.
pub(super) type Values = [f64; MAX_SPLINE_DEGREE + 1];

/// The two ends, and the knots between them in order. A knot that is repeated lowers the continuity there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct KnotVector(pub Vec<f64>);

impl KnotVector {
    /// Knots from the first of some increasing values to the last, with as many of them in each interval.
    pub fn spread(guide: &[f64], intervals: usize) -> Self {
        let knot = |index: usize| {
            let place = index as f64 / intervals as f64 * (guide.len() - 1) as f64;
            guide[place as usize] + place.fract() * (guide[place as usize + 1] - guide[place as usize])
        };
        Self((0..intervals).map(knot).chain(guide.last().copied()).collect())
    }

    pub fn intervals(&self) -> usize {
        self.0.len() - 1
    }

    pub fn splines(&self, degree: usize) -> usize {
        self.intervals() + degree
    }

    /// Where a B-spline is not zero.
    pub fn support(&self, spline: usize, degree: usize) -> (f64, f64) {
        (self.0[spline.saturating_sub(degree)], self.0[(spline + 1).min(self.intervals())])
    }

    /// The interval of a point, which is also the first B-spline there.
    pub(super) fn interval(&self, u: f64) -> usize {
        self.0[1..self.intervals()].partition_point(|&knot| knot <= u)
    }

    /// By de Boor's recurrence, the B-splines at `u`, and their derivatives in the inner knot `moved`.
    pub(super) fn splines_at(&self, degree: usize, interval: usize, u: f64, moved: Option<usize>) -> (Values, Values) {
        let knot = |index: usize| (self.0[index], f64::from(u8::from(Some(index) == moved)));
        let (mut values, mut slopes) = (Values::default(), Values::default());
        values[0] = 1.0;
        for order in 1..=degree {
            let (mut carried, mut carried_slope) = (0.0, 0.0);
            for spline in 0..order {
                let (right, right_moves) = knot((interval + spline + 1).min(self.intervals()));
                let (left, left_moves) = knot((interval + spline + 1).saturating_sub(order));
                let share = (u - left) / (right - left);
                let share_slope = -(left_moves * (1.0 - share) + right_moves * share) / (right - left);
                let (passed, passed_slope) =
                    (share * values[spline], share * slopes[spline] + share_slope * values[spline]);
                (values[spline], slopes[spline]) =
                    (carried + values[spline] - passed, carried_slope + slopes[spline] - passed_slope);
                (carried, carried_slope) = (passed, passed_slope);
            }
            (values[order], slopes[order]) = (carried, carried_slope);
        }
        (values, slopes)
    }

    /// The knots after each interval's length is multiplied by the exponential of its step, with the
    /// ends kept: a softmax, under which knots cannot cross.
    pub(super) fn stepped(&self, step: &[f64]) -> Self {
        let (first, last) = (self.0[0], self.0[self.intervals()]);
        let length = |(ends, step): (&[f64], &f64)| {
            ((ends[1] - ends[0]) * step.clamp(-10.0, 10.0).exp()).max(1e-9 * (last - first))
        };
        let lengths: Vec<f64> = self.0.windows(2).zip(step).map(length).collect();
        let scale = (last - first) / lengths.iter().sum::<f64>();
        let inner = lengths[..lengths.len() - 1].iter().scan(first, |knot, length| {
            *knot += scale * length;
            Some(*knot)
        });
        Self([first].into_iter().chain(inner).chain([last]).collect())
    }

    /// The derivative of an inner knot in one interval's step.
    pub(super) fn knot_slope(&self, knot: usize, interval: usize) -> f64 {
        let before = (self.0[knot] - self.0[0]) / (self.0[self.intervals()] - self.0[0]);
        (self.0[interval + 1] - self.0[interval]) * (f64::from(u8::from(interval < knot)) - before)
    }
}
