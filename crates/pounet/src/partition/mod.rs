//! Partitions of unity: weights that are non-negative and sum to one.

mod bsplines;
mod gate;
mod layers;
mod learned;
mod patch_index;
mod patches;
mod rbf;
mod spline;

use std::ops::Range;

use crate::choice::choice;
use crate::kernels::Column;

pub(crate) use bsplines::KnotVector;
pub use gate::Gate;
pub use layers::Activation;
pub(crate) use layers::{Architecture, Layers};
pub(crate) use learned::Learned;
pub(crate) use patch_index::PatchIndex;
pub(crate) use patches::{Cut, Extent, Support, Tree};
pub use rbf::Metric;
pub(crate) use rbf::{Rbf, softmax_numerators};
pub(crate) use spline::Spline;

choice! {
    /// The kinds of partition.
    #[non_exhaustive]
    PartitionKind, "partition" {
        /// Normalised Gaussians: smooth, in any number of inputs.
        Rbf = "rbf",
        /// B-splines in up to three inputs, with exact calculus.
        Spline = "spline",
        /// Overlapping boxes with a polynomial in each, for long tables in up to six inputs.
        Patches = "patches",
        /// None: a Gaussian process through the rows, for a short table.
        Kriging = "kriging",
        /// A residual network with one output for each cell.
        ResNet = "resnet",
        /// None: a fully connected network gives the outputs itself. It is there to compare with.
        Baseline = "baseline",
    }
}

/// What a trainer needs of a partition.
pub(crate) trait Partition: Clone + Send + Sync {
    /// Whether training can make a boundary between cells sharper than any row can see.
    fn sharpens(&self) -> bool;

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
