//! The scales that a curve may be drawn on: plain or log, in its input and in its output.

use crate::fit::prepare::Prepared;
use crate::train::{Row, Rows};

/// An output is tried on a log scale if its values span this ratio.
const LOG_SPAN: f64 = 10.0;

/// From the net's units to those of a process, in which the rows span about [−1, 1].
#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub is_log: bool,
    center: f64,
    radius: f64,
    /// If the output is on a log scale: the net's value where it is zero, and its sign.
    pub zero: Option<(f64, f64)>,
}

impl Scale {
    /// The plain one, and any others that the rows allow.
    pub fn all(prepared: &Prepared<'_>, rows: &Rows) -> Vec<Self> {
        let (table, coordinates) = (&prepared.table, &prepared.source.coordinates);
        let (knowledge, target) = (&table.options.knowledge, &coordinates.outputs[0]);
        let ends = [0, rows.len() - 1].map(|row| rows.u(row, 0));
        let may_log = knowledge.log.is_none() && ends[0] > 1e-100 && ends[1] > LOG_SPAN * ends[0];
        let (low, high) = table.summary.moments[target.column].range;
        let spans_decades = low > 0.0 && high > LOG_SPAN * low || high < 0.0 && low < LOG_SPAN * high;
        // Values far below the mean have lost their digits in the net's units.
        let has_digits = low.abs().min(high.abs()) > 1e-12 * target.output.offset.abs();
        let is_free = rows.outputs() == 1 && !target.output.relative && knowledge.noise(target.column).unwrap_or(0.0) == 0.0;
        let zero = (spans_decades && has_digits && is_free).then(|| (-target.output.offset / target.output.scale, low.signum()));
        let scale = |is_log: bool, zero| {
            let [first, last] = ends.map(|u| if is_log { u.ln() } else { u });
            Self { is_log, center: 0.5 * (first + last), radius: (0.5 * (last - first)).max(f64::MIN_POSITIVE), zero }
        };
        let zeros = [None].into_iter().chain(zero.map(Some));
        zeros.flat_map(|zero| [Some(scale(false, zero)), may_log.then(|| scale(true, zero))]).flatten().collect()
    }

    pub fn place(&self, u: f64) -> f64 {
        // A margin may reach zero, and then goes on along the tangent of the log.
        let least = (self.center - 1.2 * self.radius).exp();
        let mapped = if self.is_log { u.max(least).ln() + (u / least - 1.0).min(0.0) } else { u };
        (mapped - self.center) / self.radius
    }

    pub fn scaled(&self, y: f64) -> f64 {
        self.zero.map_or(y, |(zero, sign)| (sign * (y - zero)).ln())
    }

    /// The inverse of [`Self::scaled`], and the size of its slope.
    pub fn unscaled(&self, value: f64) -> (f64, f64) {
        self.zero.map_or((value, 1.0), |(zero, sign)| (zero + sign * value.min(100.0).exp(), value.min(100.0).exp()))
    }

    pub fn rows(&self, rows: &Rows) -> Rows {
        Rows::build(1, rows.outputs(), rows.len(), |row, Row { u, y, weight }| {
            (u[0], *weight) = (self.place(rows.u(row, 0)), rows.weight(row));
            y.iter_mut().enumerate().for_each(|(output, y)| *y = self.scaled(rows.y(row, output)));
        })
    }

    /// What it adds to the surprise of some scaled rows: twice the log of its Jacobian.
    pub fn surprise(&self, scaled: &Rows) -> f64 {
        self.zero.map_or(0.0, |_| 2.0 * (0..scaled.len()).map(|row| scaled.y(row, 0)).sum::<f64>())
    }
}
