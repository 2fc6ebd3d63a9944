//! Partition of unity networks: local polynomials blended by a learned partition.
//!
//! Give [`fit`] a table and an accuracy. It chooses the size of the model, measures its error on
//! rows that it did not train on, and returns a [`Model`] that evaluates, differentiates and integrates.
//! [`approximate`] does the same for a function, and chooses where to sample it, and [`solve`] for a PDE.
//!
//! ```
//! use pounet::{Data, FitOptions};
//!
//! let x: Vec<f64> = (0..500).map(|i| f64::from(i) / 499.0).collect();
//! let y: Vec<f64> = x.iter().map(|x| (5.0 * x).sin()).collect();
//! let model = pounet::fit(&Data::new(&x, 1, &y, 1)?, &FitOptions::tol(1e-8))?;
//!
//! assert!(model.report().converged);
//! assert!((model.eval(&[0.3])?[0] - 1.5f64.sin()).abs() < 1e-7);
//! assert!((model.gradient(&[0.3])?[0] - 5.0 * 1.5f64.cos()).abs() < 1e-5);
//! # Ok::<(), pounet::Error>(())
//! ```

#![warn(missing_docs)]

mod approximate;
mod calculus;
mod choice;
mod data;
mod error;
mod export;
mod fit;
mod formula;
mod kernels;
pub mod limits;
mod model;
mod net;
pub mod options;
mod partition;
mod piecewise;
pub mod plot;
mod polynomial;
mod report;
mod threads;
mod train;
mod variational;

pub use approximate::{
    ApproximateOptions, Batch, BatchFunction, FunctionError, Samples, approximate, approximate_batches,
    approximate_formulas,
};
pub use calculus::{Extremum, InnerProduct, Integral, PowerSeries};
pub use data::Data;
pub use error::{Error, Result};
pub use export::Language;
pub use fit::{FitOptions, Knowledge, Recipe, Trainer, fit, fit_grid, fit_with_progress, tiles};
pub use formula::Formula;
pub use model::{Check, Model, Outside, WorstRow};
pub use net::Quantity;
pub use options::Knots;
pub use partition::{Activation, Gate, Metric, PartitionKind};
pub use piecewise::Continuity;
pub use report::{Break, History, Norm, OutputReport, Report, Solution, StopReason, Validation};
pub use train::{Basis, Control, Progress};
pub use variational::{
    Boundary, Bounds, Condition, Field, FieldFunction, Problem, SolveOptions, solve, solve_with_progress,
};

/// What the command and the Python package share with the library, and other programs seldom need.
pub mod plumbing {
    pub use crate::fit::prepare::GridRows;
    pub use crate::kernels::instruction_set;
    pub use crate::model::write_atomically;
}
