//! Trains a net of a given size: coefficients by least squares, the partition by Levenberg–Marquardt.
//!
//! Every pass works on one block of rows at a time, so its memory does not grow with the rows.

mod design;
mod factor;
mod leverage;
mod linear;
mod linearised;
mod prune;
mod resolution;
mod ridge;
mod rows;
#[cfg(test)]
mod tests;
mod varpro;
mod watch;

pub(crate) use design::{Problem, correlations};
pub(crate) use leverage::Influence;
pub(crate) use linear::{Solved, solve};
pub(crate) use prune::{Pruning, prune};
pub(crate) use ridge::{evidence, relax, settle};
pub(crate) use rows::{Row, Rows};
pub(crate) use varpro::{INITIAL_DAMPING, descend};
pub use watch::{Control, Progress};
pub(crate) use watch::{GoOn, Watch, Watched, finished, watched};
