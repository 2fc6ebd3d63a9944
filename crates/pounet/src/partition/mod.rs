//! Partitions of unity: weights that are non-negative and sum to one.

mod rbf;

use std::ops::Range;

use crate::kernels::Column;

pub use rbf::Metric;
pub(crate) use rbf::{Rbf, softmax_numerators};

/// What a trainer needs of a partition.
pub(crate) trait Partition: Clone + Send + Sync {
    fn cells(&self) -> usize;

    /// How many numbers training may change.
    fn n_params(&self) -> usize;

    /// Writes the weight of each cell at the rows `u`.
    fn weights(&self, u: &[Column], weights: &mut [Column]);

    /// Writes, for each parameter, the derivative of `Σ_a pulls[a] · ln φ_a`, where the pulls sum
    /// to zero and are zero for cells that are not `active`. Returns the columns that it wrote;
    /// the others stand for zero.
    fn jacobian(&self, u: &[Column], pulls: &[Column], active: &[bool], columns: &mut [Column]) -> Vec<Range<usize>>;

    /// The partition with `step` added to its parameters.
    fn stepped(&self, step: &[f64]) -> Self;
}
