//! The one ordering of nets: standing, then error in the user's norm, then size.

use super::assessment::{Estimate, Standing};

/// Greater is better.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Score {
    standing: Standing,
    /// Minus the cost, which is in natural logs of the error.
    merit: f64,
}

impl Score {
    /// Of a net with so many parameters for each output.
    pub fn new(outputs: &[Estimate], size: usize) -> Self {
        let standing = outputs.iter().map(|own| own.standing).fold(Standing::Safe, |a, b| if b < a { b } else { a });
        let log_size = (size.max(1) as f64).ln();
        // When a few rows hold the error, a larger net that does a little better has only been lucky with them.
        let luck = |own: &Estimate| 0.5 * log_size / own.effective_rows.max(8.0);
        let log_error = outputs.iter().map(|own| own.likely.ln() + luck(own)).sum::<f64>() / outputs.len() as f64;
        // Digits beyond the tolerance are worth nothing.
        let cost = if standing == Standing::Safe { log_size } else { log_error };
        Self { standing, merit: if cost.is_nan() { f64::NEG_INFINITY } else { -cost } }
    }

    /// How far the log of the error has fallen since another score. It is infinite if the standing has changed.
    pub fn gain(self, before: Self) -> f64 {
        if self.standing == before.standing {
            self.merit - before.merit
        } else if self > before {
            f64::INFINITY
        } else {
            f64::NEG_INFINITY
        }
    }

    /// Whether this stands better, or costs less by more than `margin`.
    pub fn beats(self, other: Self, margin: f64) -> bool {
        self.gain(other) > margin
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Errors, Goal};
    use super::*;
    use crate::report::Norm;

    /// At a tolerance of 1e-3, for a thousand rows of which so many have this error.
    fn score(norm: Norm, (rows, error): (usize, f64), size: usize) -> Score {
        let goal =
            Goal { tolerance: vec![1e-3], scatter: vec![0.0], norm, validate: true, inputs: 2, ..Goal::default() };
        let residuals: Vec<f64> = (0..1000).map(|row| if row < rows { error } else { 0.0 }).collect();
        Score::new(&[Estimate::new(&goal, 0, None, Some(Errors::new(&residuals, std::iter::repeat(1.0))))], size)
    }

    #[test]
    fn standing_comes_before_error_and_error_before_size() {
        let ranked = [(f64::NAN, 1), (0.1, 10), (0.01, 10_000), (0.01, 10), (9e-4, 1 << 30), (1e-9, 900), (5e-4, 800)];
        let scores = ranked.map(|(error, size)| score(Norm::Rms, (1000, error), size));
        assert!(scores.is_sorted_by(|worse, better| better.beats(*worse, 0.0) && !worse.beats(*better, 0.0)));
        assert!(scores[4].beats(scores[3], 100.0), "no margin lets a net that falls short hold off one that converged");
    }

    #[test]
    fn the_users_norm_decides() {
        let (even, peaked) = ((1000, 0.1), (10, 0.3));
        assert!(score(Norm::Rms, peaked, 50) > score(Norm::Rms, even, 50));
        assert!(score(Norm::Max, peaked, 50) < score(Norm::Max, even, 50));
    }

    #[test]
    fn a_small_gain_in_a_few_rows_does_not_pay_for_a_larger_net() {
        assert!(score(Norm::Rms, (1000, 0.95), 50) > score(Norm::Rms, (1000, 1.0), 10));
        assert!(score(Norm::Rms, (3, 0.95), 50) < score(Norm::Rms, (3, 1.0), 10));
    }
}
