//! Integrals of any model, and the exact calculus of spline models.

mod integrals;
mod line;
mod quadrature;

pub use integrals::{InnerProduct, Integral};
pub use line::{Extremum, PowerSeries};
pub(crate) use quadrature::{Rule, gauss};
