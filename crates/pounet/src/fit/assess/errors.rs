//! Sums of errors, which can be pooled.

use crate::net::Blockwise;
use crate::partition::Partition;
use crate::report::Norm;
use crate::train::{Influence, LeastSquares, Rows, Solved, Watched};

/// The errors of each of a net's outputs.
pub(crate) fn errors_on(rows: &Rows, net: &impl Blockwise) -> Vec<Errors> {
    rows.residuals(net).iter().map(|residuals| Errors::new(residuals, rows.weights())).collect()
}

/// For each output, the errors of two sets of rows together.
pub(crate) fn pooled(first: Vec<Errors>, second: Vec<Errors>) -> Vec<Errors> {
    first.into_iter().zip(second).map(|(first, second)| first.pooled(second)).collect()
}

/// Turns each output's residuals into the errors of rows that are left out singly. `place` says where each of the
/// problem's rows stands among them. Returns the least independence of any.
pub(crate) fn left_out<P: Partition>(
    problem: &LeastSquares<'_>,
    solved: &Solved<P>,
    residuals: &mut [Vec<f64>],
    place: impl Fn(usize) -> Option<usize>,
) -> Watched<f64> {
    let mut least = 1.0f64;
    Influence::of_each_output(problem, solved, None, false, |output, influence| {
        for (row, place) in (0..problem.rows.len()).filter_map(|row| Some((row, place(row)?))) {
            residuals[output][place] /= influence.independence(row);
            least = least.min(influence.independence(row));
        }
        Ok(())
    })?;
    Ok(least)
}

/// The errors of one output on some rows.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Errors {
    weight: f64,
    squares: f64,
    /// The sum of the squares of the terms of `squares`.
    fourth_powers: f64,
    /// The largest term of `squares`.
    largest_square: f64,
    pub max: f64,
}

impl Errors {
    /// The [`Self::agreement`] that shows errors not to be noise.
    pub const STRUCTURED: f64 = 4.0;

    /// NaN counts as an infinite error.
    pub fn new(residuals: &[f64], weights: impl Iterator<Item = f64>) -> Self {
        let single = |(residual, weight): (&f64, f64)| {
            let max = if residual.is_nan() { f64::INFINITY } else { residual.abs() };
            let squares = weight * max * max;
            Self { weight, squares, fourth_powers: squares * squares, largest_square: squares, max }
        };
        residuals.iter().zip(weights).map(single).fold(Self::default(), Self::pooled)
    }

    /// So many errors of one size that nothing about them is left to chance.
    pub fn even(size: f64) -> Self {
        Self::new(&[size; 1024], std::iter::repeat(1.0))
    }

    pub fn pooled(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            squares: self.squares + other.squares,
            fourth_powers: self.fourth_powers + other.fourth_powers,
            largest_square: self.largest_square.max(other.largest_square),
            max: if other.max > self.max { other.max } else { self.max },
        }
    }

    /// These errors, raised to another estimate of them wherever that is larger.
    pub fn no_better_than(self, other: Self) -> Self {
        let worse = if other.rms() > self.rms() { other.with_weight(self.weight) } else { self };
        Self { max: self.max.max(other.max), ..worse }
    }

    /// The same errors, had their rows this weight in all.
    pub fn with_weight(self, weight: f64) -> Self {
        let scale = weight / self.weight;
        let (squares, largest_square) = (scale * self.squares, scale * self.largest_square);
        Self { weight, squares, fourth_powers: scale * scale * self.fourth_powers, largest_square, ..self }
    }

    /// The share of all rows' weight that these have.
    pub fn share_of(&self, all: &Self) -> f64 {
        self.weight / all.weight
    }

    /// The same errors, each times a factor.
    pub fn scaled(self, factor: f64) -> Self {
        Self { weight: self.weight, max: factor * self.max, ..self.with_weight(factor * factor * self.weight) }
    }

    /// The error that a tolerance bounds.
    pub fn measure(&self, norm: Norm) -> f64 {
        if norm == Norm::Max { self.max } else { self.rms() }
    }

    pub fn squares(&self) -> f64 {
        self.squares
    }

    pub fn rms(&self) -> f64 {
        (self.squares / self.weight).sqrt()
    }

    /// The RMS error of a part of some rows. Its worst row counts only as one among `all` of them, since
    /// it is chance that the part holds it.
    pub fn rms_within(&self, all: &Self) -> f64 {
        if !self.squares.is_finite() {
            return f64::INFINITY;
        }
        ((self.squares - self.largest_square) / self.weight + self.largest_square / all.weight.max(self.weight)).sqrt()
    }

    /// How many equal errors would make a sum as uncertain as this one.
    pub fn effective_rows(&self) -> f64 {
        (self.squares * self.squares / self.fourth_powers).max(1.0)
    }

    /// Whether a handful of so many rows hold nearly all of the error.
    pub fn is_concentrated(&self, rows: usize) -> bool {
        self.effective_rows() < 0.01 * rows as f64
    }

    /// What to add to the log of an error for a net's size. When a few rows hold the error, a larger net that does a
    /// little better has only been lucky with them.
    pub fn luck(effective_rows: f64, size: usize) -> f64 {
        0.3 / effective_rows.max(9.0).sqrt() * (size.max(1) as f64).ln().min(4.0)
    }

    /// The correlation between the errors of rows that are next in order, and so close in space, in standard
    /// errors. It is small both for noise and when a few rows hold all the error.
    /// `counts` says whether a row and the next are to be compared.
    pub fn agreement(errors: &[f64], counts: impl Fn(usize) -> bool) -> f64 {
        let products =
            || (1..errors.len()).filter(|&next| counts(next - 1)).map(|next| errors[next - 1] * errors[next]);
        products().sum::<f64>() / products().map(|product| product * product).sum::<f64>().sqrt().max(f64::MIN_POSITIVE)
    }

    /// The RMS error raised by two standard errors of its square, which is much when a few rows
    /// hold most of it.
    pub fn rms_bound(&self) -> f64 {
        ((self.squares + 2.0 * self.fourth_powers.sqrt()) / self.weight).sqrt()
    }
}
