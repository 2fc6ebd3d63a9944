//! The tolerance, in the net's units.

use super::gaps::Gaps;
use crate::report::Norm;

/// Below this relative error there is only rounding.
pub(crate) const ROUNDING: f64 = 2e-15;

#[derive(Clone, Default)]
pub(crate) struct Goal {
    /// For each output.
    pub tolerance: Vec<f64>,
    /// For each output, the RMS distance of repeated rows from their mean, which no model can remove.
    pub scatter: Vec<f64>,
    /// For each output, the standard deviation of the noise, if the caller knows it.
    pub noise: Option<Vec<f64>>,
    /// If whole runs are held out.
    pub gaps: Option<Gaps>,
    /// Whether the rows lie on a lone curve or sheet.
    pub is_on_sheet: bool,
    pub norm: Norm,
    pub validate: bool,
    pub inputs: usize,
}

impl Goal {
    /// Whether the caller says that there is no noise.
    pub fn is_exact(&self) -> bool {
        self.noise.as_ref().is_some_and(|noise| noise.iter().all(|&noise| noise == 0.0))
    }

    /// The share of the tolerance that measured errors must be within. The worst of many fresh points
    /// is worse than the worst of the rows at hand.
    pub fn claimable(&self) -> f64 {
        if self.validate && self.norm == Norm::Max { 0.4 } else { 1.0 }
    }

    /// The share of the tolerance that a search aims at, so that its validation is likely to pass.
    pub fn aim(&self) -> f64 {
        if self.validate { 0.7 * self.claimable() } else { 0.999 }
    }

    /// For each output, the error at which a search with this aim ends. Scatter takes its part of the
    /// tolerance; if it takes all, the search stops well below it.
    pub fn targets(&self, aim: f64) -> Vec<f64> {
        let left =
            |(tolerance, scatter): (&f64, &f64)| (tolerance.powi(2) - scatter.powi(2)).max((0.03 * scatter).powi(2));
        self.tolerance.iter().zip(&self.scatter).map(|each| (aim * left(each).sqrt()).max(ROUNDING)).collect()
    }
}
