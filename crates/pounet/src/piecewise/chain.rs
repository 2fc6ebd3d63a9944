//! Polynomial pieces in one input, each of its own degree, that share values and slopes where they meet.
//!
//! Only free numbers are stored: what two pieces share, once, and each piece's higher Chebyshev
//! coefficients. The lower ones follow, so continuity is exact.

use faer::Mat;
use faer::linalg::solvers::Solve;
use serde::{Deserialize, Serialize};

use super::{Axis, Piecewise};
use crate::limits::{MAX_DEGREE, MAX_TABLE};
use crate::polynomial::series;

/// What a model does at a break.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Continuity {
    /// The value jumps.
    Jump,
    /// The value is continuous, and the slope jumps.
    Kink,
    /// The value and the slope are continuous.
    Smooth,
}

impl Continuity {
    /// How many numbers the two sides share.
    pub(crate) fn conditions(self) -> usize {
        self as usize
    }

    pub(crate) fn of_conditions(conditions: usize) -> Self {
        [Self::Jump, Self::Kink, Self::Smooth][conditions.min(2)]
    }
}

/// For each output, a Chebyshev series between two breaks. All have the same length.
pub(crate) type Piece = Vec<Vec<f64>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Chain {
    /// Increasing, with both ends.
    pub breaks: Vec<f64>,
    /// For each inner break.
    pub joints: Vec<Continuity>,
    degrees: Vec<usize>,
    /// For each output, piece after piece: its own coefficients, then what it shares with the next.
    coefficients: Vec<Vec<f64>>,
}

impl Chain {
    /// Joins pieces that already meet as `joints` says, but for rounding. An empty piece is the lowest
    /// polynomial that meets its joints.
    pub fn new(breaks: Vec<f64>, joints: Vec<Continuity>, pieces: &[Piece]) -> Self {
        let mut chain = Self { breaks, joints, degrees: Vec::new(), coefficients: vec![Vec::new(); pieces[0].len()] };
        for (index, piece) in pieces.iter().enumerate() {
            let (left, right) = chain.conditions(index);
            chain.degrees.push(piece[0].len().max(left + right) - 1);
            for (output, series) in piece.iter().enumerate() {
                let mut shared = [0.0; 2];
                if right > 0 {
                    // A narrow piece's slope is mostly rounding, so the wider one speaks for both.
                    let width = |piece: usize| if pieces[piece][output].is_empty() { 0.0 } else { chain.radius(piece) };
                    let wider = if width(index) >= width(index + 1) { index } else { index + 1 };
                    let (series, t) = (&pieces[wider][output], if wider == index { 1.0 } else { -1.0 });
                    shared =
                        [series::value(series, t), series::value(&series::derivative(series), t) / chain.radius(wider)];
                }
                chain.coefficients[output].extend(series.iter().skip(left + right).chain(&shared[..right]));
            }
        }
        chain
    }

    pub fn len(&self) -> usize {
        self.degrees.len()
    }

    pub fn degree(&self) -> usize {
        self.degrees.iter().copied().max().unwrap_or_default()
    }

    /// The coefficients and the inner breaks.
    pub fn n_params(&self) -> usize {
        self.coefficients.iter().map(Vec::len).sum::<usize>() + self.joints.len()
    }

    pub fn is_finite(&self) -> bool {
        self.coefficients.iter().flatten().all(|c| c.is_finite())
    }

    pub fn radius(&self, piece: usize) -> f64 {
        0.5 * (self.breaks[piece + 1] - self.breaks[piece])
    }

    /// How many numbers a piece shares on its left and on its right.
    fn conditions(&self, piece: usize) -> (usize, usize) {
        let at =
            |joint: Option<usize>| joint.and_then(|joint| self.joints.get(joint)).map_or(0, |joint| joint.conditions());
        (at(piece.checked_sub(1)), at(Some(piece)))
    }

    pub fn pieces(&self) -> Vec<Piece> {
        let mut start = 0;
        let piece = |index: usize| {
            let (left, right) = self.conditions(index);
            let (shared, own) = (left + right, self.degrees[index] + 1 - left - right);
            // Each condition is an end, a derivative, and where its number stands.
            let conditions: Vec<_> = (0..left)
                .map(|order| (-1.0, order, start + order - left))
                .chain((0..right).map(|order| (1.0, order, start + own + order)))
                .collect();
            let basis = |t: f64, order: usize, k: usize| {
                if order == 0 { t.powi(k as i32) } else { t.powi(k as i32 + 1) * (k * k) as f64 }
            };
            let mut lower = Mat::from_fn(shared, self.coefficients.len(), |row, output| {
                let ((t, order, place), stored) = (conditions[row], &self.coefficients[output]);
                let higher: f64 =
                    stored[start..start + own].iter().zip(shared..).map(|(c, k)| c * basis(t, order, k)).sum();
                stored[place] * self.radius(index).powi(order as i32) - higher
            });
            if shared > 0 {
                Mat::from_fn(shared, shared, |row, k| basis(conditions[row].0, conditions[row].1, k))
                    .partial_piv_lu()
                    .solve_in_place(&mut lower);
            }
            let series = lower
                .col_iter()
                .zip(&self.coefficients)
                .map(|(lower, stored)| lower.iter().chain(&stored[start..start + own]).copied().collect());
            let piece = series.collect();
            start += own + right;
            piece
        };
        (0..self.len()).map(piece).collect()
    }

    /// The chain of some of its outputs.
    pub fn select(&self, outputs: &[usize]) -> Self {
        let coefficients = outputs.iter().map(|&output| self.coefficients[output].clone()).collect();
        Self { breaks: self.breaks.clone(), joints: self.joints.clone(), degrees: self.degrees.clone(), coefficients }
    }

    /// The axis, and a table for each output.
    pub fn compile(&self) -> (Vec<Axis>, Vec<Piecewise>) {
        let pieces = self.pieces();
        let table =
            |output: usize| Piecewise::new(vec![self.degree() + 1], pieces.iter().map(|piece| piece[output].clone()));
        (vec![Axis::new(self.breaks.clone())], (0..self.coefficients.len()).map(table).collect())
    }

    /// Names the first way in which a chain from a file does not fit together.
    pub fn check(&self, outputs: usize) -> Result<(), String> {
        let count = self.len();
        if count == 0 || self.breaks.len() != count + 1 || self.joints.len() + 1 != count {
            return Err(format!(
                "it has {count} degrees, {} breaks and {} joints",
                self.breaks.len(),
                self.joints.len()
            ));
        }
        if !(0..count).all(|piece| self.radius(piece) >= f64::MIN_POSITIVE && self.radius(piece).is_finite()) {
            return Err("its breaks do not increase".into());
        }
        let orders = (0..count).map(|piece| (self.degrees[piece].saturating_add(1), self.conditions(piece)));
        if self.degree() > MAX_DEGREE || orders.clone().any(|(order, (left, right))| order < left + right) {
            return Err("a piece's degree is too high, or too low for its joints".into());
        }
        let expected: usize = orders.map(|(order, (left, _))| order - left).sum();
        if self.coefficients.len() != outputs || self.coefficients.iter().any(|row| row.len() != expected) {
            return Err(format!("its coefficients are not {outputs} rows of length {expected}"));
        }
        if count * (self.degree() + 1) * outputs > MAX_TABLE {
            return Err(format!("its pieces have more than {MAX_TABLE} coefficients"));
        }
        Ok(())
    }
}
