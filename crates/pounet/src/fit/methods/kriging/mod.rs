//! Kriging: a Gaussian process through the rows, whose evidence says how smooth and how noisy they are.

pub(super) mod chebyshev;
mod curve;
mod draw;
mod hermite;
mod patchwork;
mod process;
mod scale;
mod sparse;
mod stencils;
mod surface;
mod tuning;

use std::sync::Arc;

use super::{Budget, Method};
use crate::error::{Result, require};
use crate::fit::candidate::Candidate;
use crate::fit::prepare::{Prepared, Scaling};
use crate::limits::MAX_KRIGING_ROWS;
use patchwork::Condensed;

pub(crate) use process::{Prior, Process};
pub(crate) use tuning::{KnownNoise, Tuned};

/// The rows that one process takes of a longer table, unless it was asked for by name.
pub(crate) const USUAL_ROWS: usize = 2500;
/// Rows of a track that are closer than this share of the usual distance from a track say little more than their mean.
const CONDENSED: f64 = 0.3;

pub(crate) struct Kriging<'a>(Arc<Prepared<'a>>);

impl<'a> Kriging<'a> {
    pub fn new(prepared: &Arc<Prepared<'a>>) -> Result<Self> {
        let rows = prepared.len();
        require!(
            rows <= MAX_KRIGING_ROWS || prepared.table.options.partition.is_none(),
            Option("partition"): "kriging takes at most {MAX_KRIGING_ROWS} distinct rows, not {rows}"
        );
        Ok(Self(Arc::clone(prepared)))
    }

    /// The rows of a table in few inputs that says more than one process can take.
    fn condensed(&self) -> Option<Condensed> {
        let (Prepared { plan, source, table, .. }, inputs) = (&*self.0, self.0.plan.caps.len());
        let is_long = self.0.len() > 2 * USUAL_ROWS && table.options.partition.is_none();
        let radius = match table.layout().gaps.filter(|_| plan.goal.gaps.is_some()) {
            _ if !is_long || !(2..=3).contains(&inputs) || table.runs.is_some() => return None,
            Some(gaps) => CONDENSED * gaps.region,
            // Under half of the spacing of even rows, which leaves them as they are.
            None => 0.9 * (table.summary.rows as f64).powf(-1.0 / inputs as f64),
        };
        Some(Condensed::new(&source.rows(&table.data.usable()), radius)).filter(|own| own.rows.len() > 2 * USUAL_ROWS)
    }
}

impl<'a> Method<'a> for Kriging<'a> {
    fn advance(&mut self, budget: &Budget<'_>) -> Option<Candidate<'a>> {
        let found = if self.0.view.scaling == Scaling::Exact {
            curve::fit(&self.0, budget)
        } else if let Some(condensed) = self.condensed() {
            patchwork::fit(&self.0, &condensed, &|| budget.go_on())
        } else {
            surface::fit(&self.0, budget)
        };
        found.ok().filter(|found| found.body().is_finite() && found.body().size().0 <= self.0.plan.max_params)
    }
}
