//! The inputs and outputs of a model: their names, ranges and scales.

use serde::{Deserialize, Serialize};

use crate::report::OutputReport;

/// One input. The net sees `(x − center) / radius`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Input {
    pub name: String,
    /// The given range, or that of the data.
    pub domain: (f64, f64),
    /// The domain with its margin. Beyond it, the `outside` rule applies.
    pub reach: (f64, f64),
    pub center: f64,
    pub radius: f64,
    /// Whether it wraps around, with the domain as its period. It then reaches everywhere.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub periodic: bool,
}

impl Input {
    /// An input with no margin, scaled by a power of two alone, which keeps every digit of a break.
    pub fn exact(name: String, domain: (f64, f64)) -> Self {
        let radius = if domain.0 < domain.1 { 0.5 * (domain.1 - domain.0) } else { 1.0 };
        Self {
            name,
            domain,
            reach: domain,
            periodic: false,
            center: 0.0,
            radius: f64::from_bits(radius.to_bits() & !0 << 52),
        }
    }

    /// The nearest value within reach. NaN gives the lower end.
    #[inline(always)]
    pub fn nearest(&self, x: f64) -> f64 {
        let above = if x > self.reach.0 { x } else { self.reach.0 };
        if above < self.reach.1 { above } else { self.reach.1 }
    }

    #[inline(always)]
    pub fn holds(&self, x: f64) -> bool {
        self.nearest(x) == x
    }

    /// The net's coordinate of the nearest value within reach.
    #[inline(always)]
    pub fn scaled(&self, x: f64) -> f64 {
        (self.nearest(x) - self.center) * (1.0 / self.radius)
    }

    /// The net's coordinate of any value, or of its twin in the first period.
    pub fn unbounded(&self, x: f64) -> f64 {
        let (low, high) = self.domain;
        ((if self.periodic { low + (x - low).rem_euclid(high - low) } else { x }) - self.center) / self.radius
    }

    /// A step of one float from zero would vanish when the point is scaled.
    pub fn just_below(&self, x: f64) -> f64 {
        x.next_down().min(x - 1e-30 * self.radius)
    }

    pub fn unscaled(&self, u: f64) -> f64 {
        self.center + self.radius * u
    }
}

/// One output, which is `offset + scale ·` the net's value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Output {
    pub name: String,
    pub offset: f64,
    /// The standard deviation of the data; for a constant, its size or 1.
    pub scale: f64,
    /// Whether its errors are relative to each value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub relative: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bounds: Option<(Option<f64>, Option<f64>)>,
}

impl Output {
    pub fn new(name: String, offset: f64, scale: f64) -> Self {
        Self { name, offset, scale, relative: false, bounds: None }
    }

    /// Its bounds, of which an open side is infinite.
    pub fn range(&self) -> (f64, f64) {
        let (low, high) = self.bounds.unwrap_or_default();
        (low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY))
    }

    /// NaN stays NaN.
    pub fn clamp(&self, value: f64) -> f64 {
        match self.bounds {
            Some((Some(low), _)) if value < low => low,
            Some((_, Some(high))) if value > high => high,
            _ => value,
        }
    }

    /// The report of errors that were measured in the net's units.
    pub fn report(&self, rms: f64, max: f64, relative: bool) -> OutputReport {
        let (abs_error, abs_max_error) = (rms * self.scale, max * self.scale);
        let (error, max_error) = if relative { (rms, max) } else { (abs_error, abs_max_error) };
        OutputReport {
            name: self.name.clone(),
            error,
            max_error,
            abs_error,
            abs_max_error,
            noise: 0.0,
            error_near_rows: None,
        }
    }
}
