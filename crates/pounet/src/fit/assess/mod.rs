//! Judges nets: which rows are held out, how large the errors are, which net is better, and what is left.

mod assessment;
mod cover;
mod diagnosis;
mod errors;
mod folds;
mod gaps;
mod goal;
mod noise;
mod score;
mod uncertainty;

pub(crate) use assessment::{Assessment, Estimate, Standing};
pub(crate) use diagnosis::Diagnosis;
pub(crate) use errors::{Errors, errors_on, left_out, pooled};
pub(crate) use folds::{Division, Folds};
pub(crate) use gaps::Gaps;
pub(crate) use goal::{Goal, ROUNDING};
pub(crate) use noise::{Noise, degree_caps, local_degree, regress};
pub(crate) use score::Score;
pub(crate) use uncertainty::uncertainty;
