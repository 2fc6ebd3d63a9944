//! Partitions of unity: weights that are non-negative and sum to one.

mod bsplines;
mod rbf;
mod spline;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::Serialize;

use crate::error::Error;
use crate::kernels::Column;

pub(crate) use bsplines::KnotVector;
pub use rbf::Metric;
pub(crate) use rbf::{Rbf, softmax_numerators};
pub(crate) use spline::Spline;

/// The kinds of partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PartitionKind {
    /// Normalised Gaussians: smooth, in any number of inputs.
    Rbf,
    /// B-splines in up to three inputs, with exact calculus.
    Spline,
}

impl fmt::Display for PartitionKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(if *self == Self::Rbf { "rbf" } else { "spline" })
    }
}

impl FromStr for PartitionKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = [Self::Rbf, Self::Spline].into_iter().find(|kind| kind.to_string() == name);
        known.ok_or_else(|| Error::Invalid(format!("partition must be rbf or spline, not {name:?}")))
    }
}

/// What a trainer needs of a partition.
pub(crate) trait Partition: Clone + Send + Sync {
    /// Whether training can make a boundary between cells sharper than any row can see.
    const SHARPENS: bool;

    fn cells(&self) -> usize;

    /// How many numbers training may change.
    fn n_params(&self) -> usize;

    /// Writes the weight of each cell at the rows `u`.
    fn weights(&self, u: &[Column], weights: &mut [Column]);

    /// Writes, for each parameter, the derivative of `Σ_a pulls[a] · ln φ_a`, where the pulls sum
    /// to zero and are zero for cells that are not `active`. Returns the columns that it wrote;
    /// the others stand for zero.
    fn jacobian(
        &self,
        u: &[Column],
        weights: &[Column],
        pulls: &[Column],
        active: &[bool],
        columns: &mut [Column],
    ) -> Vec<Range<usize>>;

    /// The partition with `step` added to its parameters.
    fn stepped(&self, step: &[f64]) -> Self;
}
