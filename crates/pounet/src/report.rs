//! What a fit achieved, and how that was measured.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::choice::choice;
use crate::piecewise::Continuity;

/// Why a fit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// The tolerance was met.
    Tolerance,
    /// Larger models did no better, and what is left looks like noise or rounding.
    NoiseFloor,
    /// Larger models did no better, but what is left is not noise: more rows would help.
    TooFewRows,
    /// The given domain has a part with no rows, and the model there is a guess.
    EmptyDomain,
    /// The rows lie on a curve or a sheet, and do not show what happens just beside it.
    ThinRows,
    /// The model may have no more parameters.
    MaxParams,
    /// The function may be called no more.
    MaxCalls,
    /// The given cells or degree allow no better model.
    FixedSize,
    /// Some rows lie beyond the given bounds, which the model keeps to.
    Bounds,
    /// Finer meshes did no better, and what is left is rounding.
    Rounding,
    /// Finer meshes did no better.
    Stalled,
    /// Every epoch has run.
    Epochs,
    /// The loss grew without bound, and the model is the best from before.
    Diverged,
    /// The time limit passed.
    TimeLimit,
    /// The progress callback asked to stop.
    Stopped,
}

/// The reason as a clause of a sentence.
impl fmt::Display for StopReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Tolerance => "the tolerance was met",
            Self::NoiseFloor => "larger models did no better, and what is left looks like noise",
            Self::TooFewRows => "the rows support no better model; more rows would help",
            Self::EmptyDomain => "part of the given domain has no rows",
            Self::ThinRows => "the rows lie on a curve or a sheet, and show too little of what happens beside it",
            Self::MaxParams => "the model reached its largest allowed size",
            Self::MaxCalls => "the budget of calls ran out",
            Self::FixedSize => "the given cells or degree allow no better model",
            Self::Bounds => "some rows lie beyond the given bounds",
            Self::Rounding => "what is left is rounding",
            Self::Stalled => "finer meshes did no better; the solution may not exist, or not be square integrable",
            Self::Epochs => "every epoch has run",
            Self::Diverged => "training diverged, so this is the best model from before; lower learning_rate",
            Self::TimeLimit => "the time limit passed",
            Self::Stopped => "the fit was stopped",
        })
    }
}

/// Which rows the reported errors come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Validation {
    /// Rows that were set aside while the model was grown.
    Holdout,
    /// Rows that the caller gave for the purpose.
    GivenRows,
    /// Every row, predicted by a model that was grown without it.
    CrossValidation,
    /// The rows that were trained on, which say nothing of other points.
    TrainingRows,
    /// Points at which the function was evaluated after the model was made.
    FreshPoints,
    /// No rows: the solution of a PDE is compared with a more accurate one.
    FinerSolution,
    /// None: this model is a derivative or an antiderivative, and the errors are those of its source.
    Source,
}

/// The rows as a phrase of a sentence.
impl fmt::Display for Validation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Holdout => "held-out rows",
            Self::GivenRows => "the validation rows",
            Self::CrossValidation => "cross-validation",
            Self::FinerSolution => "comparison with a finer solution",
            Self::FreshPoints => "fresh points",
            Self::Source => "the model that this one was derived from",
            Self::TrainingRows => "the training rows (not validated)",
        })
    }
}

choice! {
    /// The measure of error that a tolerance bounds.
    #[derive(Default, Deserialize)]
    Norm, "norm" {
        /// The root of the weighted mean of the squares.
        #[default]
        Rms = "rms",
        /// The worst row.
        Max = "max",
    }
}

/// The losses of a training run, epoch by epoch. Each is a mean over the outputs of the mean squared error
/// over the variance, or for a PDE its energy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// On the training rows, as each epoch met them.
    pub training: Vec<f64>,
    /// At the end of each epoch, on the rows that the report's errors come from.
    pub validation: Vec<f64>,
}

/// The errors of one output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutputReport {
    /// The output's name.
    pub name: String,
    /// RMS error, scaled as the tolerance is.
    pub error: f64,
    /// The largest error, scaled as the tolerance is.
    pub max_error: f64,
    /// RMS error in the output's units.
    pub abs_error: f64,
    /// The largest error in the output's units.
    pub abs_max_error: f64,
    /// The estimated standard deviation of the noise in the data, in the output's units.
    #[serde(default)]
    pub noise: f64,
    /// Where the rows are uneven and most of the error is between them: the RMS error, scaled as the tolerance is, at
    /// points that fall as the rows do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_near_rows: Option<f64>,
}

impl OutputReport {
    /// The largest scaled RMS error and the largest scaled error among outputs.
    pub(crate) fn worst(outputs: &[Self]) -> (f64, f64) {
        outputs.iter().fold((0.0, 0.0), |(rms, max), output| (output.error.max(rms), output.max_error.max(max)))
    }
}

impl fmt::Display for OutputReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: RMS {:.2e}, max {:.2e}", self.name.escape_debug(), self.abs_error, self.abs_max_error)?;
        if self.error != self.abs_error {
            write!(formatter, " (relative: {:.2e}, {:.2e})", self.error, self.max_error)?;
        }
        if let Some(near) = self.error_near_rows {
            write!(formatter, "; near the rows, RMS {:.2e}", near * self.abs_error / self.error)?;
        }
        if self.noise > 0.0 {
            write!(formatter, "; noise about {:.2e}", self.noise)?;
        }
        Ok(())
    }
}

/// A place where two pieces of a spline model meet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Break {
    /// Where it is. The piece on its right holds it.
    pub x: f64,
    /// What the model does there.
    pub continuity: Continuity,
}

/// What is known of the solution of a PDE.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Solution {
    /// The size of its linear system.
    pub unknowns: usize,
    /// `∫ ½ k|∇u|² + ½ c u² − f u`, with the terms of the Neumann and Robin entries, and any penalty.
    pub energy: f64,
    /// For each boundary entry, the integral of `k ∂u/∂n`, with the normal outward.
    pub fluxes: Vec<f64>,
    /// How far each is from that of a less, or for a trained net more, accurate solution.
    pub flux_errors: Vec<f64>,
    /// Whether the problem fixes `u` only up to a constant, which was chosen to make its mean zero.
    pub zero_mean: bool,
    /// If the exact solution was given, the RMS distance from it, scaled as the tolerance is.
    pub true_error: Option<f64>,
}

impl fmt::Display for Solution {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.true_error.iter().try_for_each(|error| writeln!(formatter, "true error: {error:.2e}"))?;
        write!(formatter, "energy: {:.9e}", self.energy)?;
        for ((entry, flux), error) in (1..).zip(&self.fluxes).zip(&self.flux_errors) {
            write!(formatter, "\nflux k ∂u/∂n through boundary {entry}: {flux:.9e} ± {error:.0e}")?;
        }
        if self.zero_mean {
            write!(formatter, "\nnothing fixes the level of u, so it is given zero mean")?;
        }
        Ok(())
    }
}

impl Report {
    /// Why the fit ended, as a clause of a sentence.
    pub fn cause(&self) -> String {
        self.empty_part.iter().fold(self.stop_reason.to_string(), |reason, part| format!("{reason} ({part})"))
    }

    /// The report as JSON, with the fields that a model's file leaves to its net.
    pub fn to_json(&self) -> serde_json::Value {
        let mut fields = serde_json::json!(self);
        (fields["breaks"], fields["log_inputs"]) = (serde_json::json!(self.breaks), serde_json::json!(self.log_inputs));
        fields
    }
}

/// Kinks or jumps that a report spells out.
const LISTED_BREAKS: usize = 12;

/// The outcome of a fit.
///
/// Scaled errors are divided by the output's standard deviation, unless `atol` was given without
/// `tol`: then they are in the output's units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether every output met the tolerance.
    pub converged: bool,
    /// Why the fit ended.
    pub stop_reason: StopReason,
    /// The scaled RMS error of the worst output.
    pub error: f64,
    /// The largest scaled error of any output.
    pub max_error: f64,
    /// The errors of each output.
    pub outputs: Vec<OutputReport>,
    /// The relative tolerance in force.
    pub tol: Option<f64>,
    /// The absolute tolerance in force, for each output.
    pub atol: Option<Vec<f64>>,
    /// The measure that the tolerances bound.
    pub norm: Norm,
    /// Which rows the errors come from.
    pub validation: Validation,
    /// Rows that the model was fitted to.
    pub rows: usize,
    /// Rows that were left out because a value was missing.
    pub dropped_rows: usize,
    /// Points at which a function was evaluated in this run, if the model is of a function.
    pub calls: Option<usize>,
    /// Every trained number, the partition's included.
    pub n_params: usize,
    /// Cells of the partition.
    pub cells: usize,
    /// The highest total degree of any cell.
    pub degree: usize,
    /// In a spline model of one input, where its pieces meet. The net holds them, so a file does not repeat them.
    #[serde(skip)]
    pub breaks: Vec<Break>,
    /// The losses by epoch, if a net of a given size was trained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    /// What else is known, if the model solves a PDE.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub solution: Option<Solution>,
    /// The inputs that are on a log scale. The net holds that, so a file does not repeat it.
    #[serde(skip)]
    pub log_inputs: Vec<String>,
    /// Where the given domain has no rows, if that is why the fit fell short.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub empty_part: Option<String>,
    /// The rows that were left out, counted from zero: those with an input far beyond all others, and those that a
    /// robust fit found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outliers: Vec<usize>,
    /// Wall time of the fit.
    pub seconds: f64,
}

/// A few lines for a person to read.
impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, n_params, cells, degree, seconds, .. } = self;
        writeln!(formatter, "{}: {}", if self.converged { "converged" } else { "not converged" }, self.cause())?;
        write!(
            formatter,
            "{n_params} parameters, {cells} {}, degree up to {degree}, ",
            if *cells == 1 { "cell" } else { "cells" }
        )?;
        match (self.calls, &self.solution) {
            (_, Some(solution)) => write!(formatter, "from {} unknowns in {seconds:.3} s", solution.unknowns)?,
            (Some(calls), _) => write!(formatter, "from {calls} calls in {seconds:.2} s")?,
            _ => write!(formatter, "from {rows} rows in {seconds:.2} s")?,
        }
        if let Some(history) = &self.history {
            write!(formatter, " and {} epochs", history.training.len())?;
        }
        if self.dropped_rows > 0 {
            write!(formatter, "; rows dropped for missing values: {}", self.dropped_rows)?;
        }
        if !self.outliers.is_empty() {
            write!(formatter, "; rows left out as outliers: {}", self.outliers.len())?;
        }
        if !self.log_inputs.is_empty() {
            write!(formatter, "\non a log scale: {}", self.log_inputs.join(", ").escape_debug())?;
        }
        for (kind, name) in [(Continuity::Kink, "kinks"), (Continuity::Jump, "jumps")] {
            let places: Vec<String> =
                self.breaks.iter().filter(|at| at.continuity == kind).map(|at| format!("{:?}", at.x)).collect();
            match places.len() {
                0 => {}
                1..=LISTED_BREAKS => write!(formatter, "\n{name} at {}", places.join(", "))?,
                count => write!(formatter, "\n{count} {name}, from {} to {}", places[0], places[count - 1])?,
            }
        }
        write!(formatter, "\nerrors on {}:", self.validation)?;
        for output in &self.outputs {
            write!(formatter, "\n  {output}")?;
        }
        self.solution.iter().try_for_each(|solution| write!(formatter, "\n{solution}"))
    }
}
