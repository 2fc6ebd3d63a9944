//! Joins guesses of a curve between its knots into pieces that share their slopes, and that are monotone where the
//! rows are (Fritsch and Carlson 1980).

use crate::piecewise::Continuity;
use crate::polynomial::series;

/// Slopes that differ by so many times their errors make a kink.
const KINK: f64 = 8.0;
/// The share of a guess's error that may be spent on fewer terms.
const TRIMMED: f64 = 0.05;
/// Points at which a piece's slope is looked at.
const LOOKS: usize = 96;

/// One output between two knots.
pub(super) struct Guess {
    pub radius: f64,
    pub series: Vec<f64>,
    /// The values that it must have at its ends.
    pub ends: [f64; 2],
    pub error: f64,
    /// Whether it may not turn.
    pub is_monotone: bool,
    /// If it leaves this range, it is made monotone too.
    pub range: (f64, f64),
}

impl Guess {
    fn slopes(&self) -> [f64; 2] {
        [-1.0, 1.0].map(|end| series::value(&series::derivative(&self.series), end) / self.radius)
    }

    /// The cubic with these slopes, and a share of what the guess adds to its own cubic.
    fn piece(&self, slopes: [f64; 2], share: f64) -> Vec<f64> {
        let mut dropped = 0.0;
        let is_needed = |term: &f64| {
            dropped += term.abs();
            dropped > TRIMMED * self.error + 1e-14
        };
        let mut own = self.series[..self.series.iter().rposition(is_needed).unwrap_or(0).max(3) + 1].to_vec();
        let at_ends = |series: &[f64]| [-1.0, 1.0].map(|end| series::value(series, end));
        let lower = series::hermite(at_ends(&own), at_ends(&series::derivative(&own)));
        own.iter_mut().zip(lower).for_each(|(term, lower)| *term -= lower);
        own.iter_mut().for_each(|term| *term *= share);
        own.iter_mut()
            .zip(series::hermite(self.ends, slopes.map(|slope| slope * self.radius)))
            .for_each(|(term, lower)| *term += lower);
        own.truncate(if share == 0.0 { 4 } else { own.len() });
        own
    }

    fn turns(&self, slopes: [f64; 2], share: f64) -> bool {
        let (rise, piece) = (self.ends[1] - self.ends[0], self.piece(slopes, share));
        let (derivative, look) =
            (series::derivative(&piece), |look: usize| (std::f64::consts::PI * look as f64 / LOOKS as f64).cos());
        let is_wrong = |t: f64| {
            let slope = series::value(&derivative, t);
            let turns = if rise == 0.0 { slope != 0.0 } else { slope * rise.signum() < -1e-13 };
            self.is_monotone && turns || !(self.range.0..=self.range.1).contains(&series::value(&piece, t))
        };
        (0..=LOOKS).map(look).any(is_wrong)
    }
}

/// A series for each guess, and how each meets the next.
pub(super) fn joined(guesses: &[Guess]) -> (Vec<Vec<f64>>, Vec<Continuity>) {
    let (mut slopes, mut joints): (Vec<[f64; 2]>, _) = (guesses.iter().map(Guess::slopes).collect(), Vec::new());
    for next in 1..guesses.len() {
        let [left, right] = [next - 1, next].map(|own| (2.0 * guesses[own].error + 1e-12) / guesses[own].radius);
        let step = slopes[next][0] - slopes[next - 1][1];
        joints.push(if step.abs() > KINK * (left + right) { Continuity::Kink } else { Continuity::Smooth });
        if joints[next - 1] == Continuity::Smooth {
            slopes[next - 1][1] += step / (1.0 + (right / left).powi(2));
            slopes[next][0] = slopes[next - 1][1];
        }
    }
    // A slope that is held in may turn the piece on its other side, so that one is looked at again.
    let mut open: Vec<usize> = (0..guesses.len()).rev().collect();
    while let Some(index) = open.pop() {
        let guess = &guesses[index];
        let steepest = 1.5 * (guess.ends[1] - guess.ends[0]) / guess.radius;
        if guess.turns(slopes[index], 1.0) {
            for (side, other) in [(0, index.wrapping_sub(1)), (1, index + 1)] {
                let held = slopes[index][side].clamp(steepest.min(0.0), steepest.max(0.0));
                let is_shared = other < guesses.len() && joints[index.min(other)] == Continuity::Smooth;
                if std::mem::replace(&mut slopes[index][side], held) != held && is_shared {
                    slopes[other][1 - side] = held;
                    open.push(other);
                }
            }
        }
    }
    let piece = |(guess, slopes): (&Guess, [f64; 2])| {
        let share = [1.0, 0.7, 0.4, 0.2].into_iter().find(|&share| !guess.turns(slopes, share));
        guess.piece(slopes, share.unwrap_or(0.0))
    };
    (guesses.iter().zip(slopes).map(piece).collect(), joints)
}
