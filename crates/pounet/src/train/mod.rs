//! Trains a net of a given size: by variable projection, LSGD or Adam.
//!
//! Every pass works on one block of rows at a time, so its memory does not grow with the rows.

mod adam;
mod basis;
mod design;
mod epochs;
mod factor;
mod leverage;
mod linear;
mod linearised;
mod member;
mod normalise;
mod pass;
mod prune;
mod quasi_newton;
mod regression;
mod resolution;
mod ridge;
mod rows;
#[cfg(test)]
mod tests;
mod varpro;
mod watch;

pub(crate) use adam::{Descent, Learner, Phases, Schedule};
pub use basis::Basis;
pub(crate) use design::{LeastSquares, add_lower_gram, correlations};
pub(crate) use epochs::{Losses, Training, run_epochs};
pub(crate) use factor::Factor;
pub(crate) use leverage::Influence;
pub(crate) use linear::{Solved, normal_equations, solve};
pub(crate) use member::{Build, Member};
pub(crate) use prune::{Pruning, prune};
pub(crate) use quasi_newton::QuasiNewton;
pub(crate) use regression::{Form, Regression, Settings};
pub(crate) use ridge::{evidence, relax, settle};
pub(crate) use rows::{Row, Rows};
pub(crate) use varpro::{INITIAL_DAMPING, Least, descend, step};
pub use watch::{Control, Progress};
pub(crate) use watch::{GoOn, UNINTERRUPTED, Watch, Watched, finished, watched};
