//! The scales that a process may be on: plain or log, in a lone output and in a lone input.

use super::tuning::KnownNoise;
use crate::fit::prepare::Prepared;
use crate::net::{Body, Exponential, Feature, Map, Warped};
use crate::train::{Row, Rows};

/// A log is tried on values that span this ratio.
const LOG_SPAN: f64 = 10.0;

/// The log of an output, from the net's value where that is zero, and its sign. None stands for the plain output.
#[derive(Clone, Copy)]
pub(super) struct LogOutput {
    zero: f64,
    sign: f64,
}

impl LogOutput {
    /// If a table has one output, which spans decades. A known noise is the same at all values, and rules it out.
    pub fn of(prepared: &Prepared<'_>, noise: &KnownNoise) -> Option<Self> {
        let [target] = &prepared.source.coordinates.outputs[..] else { return None };
        let ((low, high), output) = (prepared.table.summary.moments[target.column].range, &target.output);
        let spans_decades = low > 0.0 && high > LOG_SPAN * low || high < 0.0 && low < LOG_SPAN * high;
        // Values far below the mean have lost their digits in the net's units.
        let has_digits = low.abs().min(high.abs()) > 1e-12 * output.offset.abs();
        let is_free = !output.relative && (noise.freedom == 0.0 || noise.is_zero());
        (spans_decades && has_digits && is_free)
            .then(|| Self { zero: -output.offset / output.scale, sign: low.signum() })
    }

    pub fn scaled(log: Option<Self>, y: f64) -> f64 {
        log.map_or(y, |Self { zero, sign }| (sign * (y - zero)).ln())
    }

    /// The inverse of [`Self::scaled`], and the size of its slope.
    pub fn unscaled(log: Option<Self>, value: f64) -> (f64, f64) {
        log.map_or((value, 1.0), |Self { zero, sign }| (zero + sign * value.min(100.0).exp(), value.min(100.0).exp()))
    }

    /// The error in the net's units, where the log has this value and is missed by so much.
    pub fn miss(self, value: f64, miss: f64) -> f64 {
        Self::unscaled(Some(self), value).0 - Self::unscaled(Some(self), value - miss).0
    }

    /// Some rows on this scale, with each input at its `place`.
    pub fn rows(log: Option<Self>, rows: &Rows, place: impl Fn(f64) -> f64 + Sync) -> Rows {
        Rows::build(rows.inputs(), rows.outputs(), rows.len(), |row, Row { u, y, weight }| {
            u.iter_mut().enumerate().for_each(|(input, u)| *u = place(rows.u(row, input)));
            y.iter_mut().enumerate().for_each(|(output, y)| *y = Self::scaled(log, rows.y(row, output)));
            *weight = rows.weight(row);
        })
    }

    /// The output, from a net of its log.
    pub fn around(self, inner: Body, inputs: usize) -> Body {
        let plain = |input| Feature { input, before: (1.0, 0.0), map: Map::Plain, after: (1.0, 0.0) };
        let exponentials = vec![Exponential { sign: self.sign, scale: 1.0, shift: 0.0, offset: self.zero }];
        Body::Warped(Box::new(Warped { features: (0..inputs).map(plain).collect(), exponentials, inner }))
    }
}

/// Of a curve: from the net's units to those of a process, in which the rows span [−1, 1].
#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub is_log: bool,
    center: f64,
    radius: f64,
    pub output: Option<LogOutput>,
}

impl Scale {
    /// The plain one, and any others that the rows allow.
    pub fn all(prepared: &Prepared<'_>, rows: &Rows, noise: &KnownNoise) -> Vec<Self> {
        let ends = [0, rows.len() - 1].map(|row| rows.u(row, 0));
        let may_log =
            prepared.table.options.knowledge.log.is_none() && ends[0] > 1e-100 && ends[1] > LOG_SPAN * ends[0];
        let scale = |is_log: bool, output| {
            let [first, last] = ends.map(|u| if is_log { u.ln() } else { u });
            Self { is_log, center: 0.5 * (first + last), radius: (0.5 * (last - first)).max(f64::MIN_POSITIVE), output }
        };
        let outputs = [None].into_iter().chain(LogOutput::of(prepared, noise).map(Some));
        outputs
            .flat_map(|output| [Some(scale(false, output)), may_log.then(|| scale(true, output))])
            .flatten()
            .collect()
    }

    pub fn place(&self, u: f64) -> f64 {
        // A margin may reach zero, and then goes on along the tangent of the log.
        let least = (self.center - 1.2 * self.radius).exp();
        let mapped = if self.is_log { u.max(least).ln() + (u / least - 1.0).min(0.0) } else { u };
        (mapped - self.center) / self.radius
    }

    pub fn unscaled(&self, value: f64) -> (f64, f64) {
        LogOutput::unscaled(self.output, value)
    }

    pub fn rows(&self, rows: &Rows) -> Rows {
        LogOutput::rows(self.output, rows, |u| self.place(u))
    }

    /// What it adds to the surprise of some scaled rows: twice the log of its Jacobian.
    pub fn surprise(&self, scaled: &Rows) -> f64 {
        self.output.map_or(0.0, |_| 2.0 * (0..scaled.len()).map(|row| scaled.y(row, 0)).sum::<f64>())
    }
}
