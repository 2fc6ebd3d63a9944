//! Kriging: a Gaussian process through the rows, whose evidence says how smooth and how noisy they are.

pub(super) mod chebyshev;
mod curve;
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

    /// The rows of a table on more tracks than one process can take.
    fn condensed(&self) -> Option<Condensed> {
        let Prepared { plan, source, table, .. } = &*self.0;
        let is_open = table.options.partition.is_none() && (2..=3).contains(&plan.caps.len()) && self.0.len() > USUAL_ROWS;
        let gaps = table.layout().gaps.filter(|_| is_open && plan.goal.gaps.is_some() && self.0.is_uneven())?;
        Some(Condensed::new(&source.rows(&table.data.usable()), CONDENSED * gaps.region)).filter(|own| own.rows.len() > 2 * USUAL_ROWS)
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
