//! Variable projection: Levenberg–Marquardt steps on the partition, with the coefficients solved
//! for exactly after each (Golub and Pereyra 1973, with the Jacobian of Kaufman 1975).

use faer::{Col, Mat};

use super::design::{LeastSquares, add_lower_gram};
use super::factor::Factor;
use super::linear::{Solved, solve_with};
use super::linearised::Linearised;
use super::resolution::{Boundary, sharp_boundaries};
use super::ridge::relax;
use super::watch::Watched;
use crate::net::Net;
use crate::partition::Partition;

/// The damping to start from when nothing is known.
pub(crate) const INITIAL_DAMPING: f64 = 1e-2;
/// Shares of the loss. Two steps in a row that gain less than the first end a descent, and so does
/// one that promises less than the second.
const SLOW: f64 = 0.06;
const HOPELESS: f64 = 0.02;
/// A step that raises the loss by less than this factor may only have left a curved valley.
const RECOVERABLE: f64 = 10.0;

/// The least gain that a step must promise, and the least damping.
#[derive(Clone, Copy)]
pub(crate) struct Least {
    pub gain: f64,
    pub damping: f64,
}

/// Takes at most `trials` steps, and fewer when they stop paying. Leaves the last damping behind.
pub(crate) fn descend<P: Partition>(
    problem: &mut LeastSquares<'_>,
    mut solved: Solved<P>,
    mut trials: usize,
    damping: &mut f64,
) -> Watched<Solved<P>> {
    let mut slow_steps = 0;
    while solved.net.partition.n_params() > 0
        && slow_steps < 2
        && trials > 0
        && solved.loss.iter().zip(&problem.enough).any(|(loss, enough)| loss > enough)
    {
        let Some((better, gain)) =
            step(problem, &solved, &mut trials, damping, Least { gain: HOPELESS, damping: 1e-9 })?
        else {
            break;
        };
        slow_steps = if gain < SLOW { slow_steps + 1 } else { 0 };
        solved = better;
    }
    Ok(solved)
}

/// One step and the share of the loss that it gained, unless the trials run out or none promises enough.
pub(crate) fn step<P: Partition>(
    problem: &mut LeastSquares<'_>,
    solved: &Solved<P>,
    trials: &mut usize,
    damping: &mut f64,
    least: Least,
) -> Watched<Option<(Solved<P>, f64)>> {
    // Losses compare only if they come from solves of the same accuracy.
    problem.precise |= solved.systems.iter().any(|system| system.is_sharpened());
    let Some((better, gain)) = Position::new(problem, solved)?.improve(trials, damping, least)? else {
        return Ok(None);
    };
    Ok(Some((relax(problem, better)?, gain)))
}

/// A net, with the objective around it: its outputs' losses, each over its present size, plus the
/// restraints on sharp boundaries.
struct Position<'a, P> {
    problem: &'a LeastSquares<'a>,
    solved: &'a Solved<P>,
    emphasis: Vec<f64>,
    quadratic: Linearised,
    boundaries: Vec<Boundary>,
}

impl<'a, P: Partition> Position<'a, P> {
    fn new(problem: &'a LeastSquares<'a>, solved: &'a Solved<P>) -> Watched<Self> {
        let emphasis = solved.emphasis(problem);
        let (quadratic, boundaries) = rayon::join(
            || Linearised::new(problem, solved, &emphasis),
            || sharp_boundaries(&solved.net.partition, problem.rows),
        );
        Ok(Self { problem, solved, emphasis, quadratic: quadratic?, boundaries })
    }

    /// Raises the damping until a step gains, and returns the net and the gain.
    fn improve(&self, trials: &mut usize, damping: &mut f64, least: Least) -> Watched<Option<(Solved<P>, f64)>> {
        let zero = Col::zeros(self.quadratic.descent.nrows());
        let (before, mut growth) = (self.objective(self.solved, &zero), 4.0);
        while *trials > 0 {
            *trials -= 1;
            let mut step = self.damped_step(&self.quadratic, &zero, *damping)?;
            let predicted = before - self.objective(self.solved, &step) + self.quadratic.gain(&step);
            if predicted < least.gain || predicted.is_nan() {
                break;
            }
            let mut trial = self.after(&step)?;
            if (before..before + RECOVERABLE).contains(&self.objective(&trial, &step)) {
                // One more step from there often lands further down the valley than a shorter one would.
                step +=
                    self.damped_step(&Linearised::new(self.problem, &trial, &self.emphasis)?, &step, 4.0 * *damping)?;
                trial = self.after(&step)?;
            }
            let gain = before - self.objective(&trial, &step);
            if gain > 0.0 {
                // Nielsen's rule: the better the quadratic predicted the gain, the less damping.
                *damping =
                    (*damping * (1.0 - (2.0 * gain / predicted - 1.0).powi(3)).clamp(0.2, 2.0)).max(least.damping);
                return Ok(Some((trial, gain)));
            }
            // A damping far below the curvature along the step would give the same step again.
            *damping = (*damping * growth).max(0.2 * predicted / step.squared_norm_l2().max(1e-12));
            growth *= 2.0;
        }
        Ok(None)
    }

    fn after(&self, step: &Col<f64>) -> Watched<Solved<P>> {
        let Net { partition, polynomials } = &self.solved.net;
        let net = Net {
            partition: partition.stepped(&step.iter().copied().collect::<Vec<_>>()),
            polynomials: polynomials.clone(),
        };
        solve_with(self.problem, net, Some(&self.solved.equations.prior))
    }

    fn objective(&self, solved: &Solved<P>, step: &Col<f64>) -> f64 {
        let restraints = self.boundaries.iter().map(|boundary| boundary.excess_after(step).max(0.0).powi(2));
        solved.loss.iter().zip(&self.emphasis).map(|(loss, emphasis)| loss * emphasis).chain(restraints).sum()
    }

    /// From a step already `taken`, minimises a damped quadratic plus the restraints that come into force.
    fn damped_step(&self, quadratic: &Linearised, taken: &Col<f64>, damping: f64) -> Watched<Col<f64>> {
        let (mut step, mut held) = (Col::zeros(taken.nrows()), Vec::<&Boundary>::new());
        for attempt in 0..4 {
            let (count, total) = (held.len(), taken + &step);
            let violated = self.boundaries.iter().filter(|boundary| boundary.excess_after(&total) > 0.0);
            held.extend(
                violated
                    .filter(|&boundary| !held.iter().any(|&known| std::ptr::eq(known, boundary)))
                    .collect::<Vec<&Boundary>>(),
            );
            if attempt > 0 && held.len() == count {
                break;
            }
            let mut curvature = quadratic.curvature.clone();
            add_lower_gram(
                curvature.as_mut(),
                Mat::from_fn(held.len(), taken.nrows(), |row, column| held[row].slope[column]).as_ref(),
                1.0,
            );
            let descent = held.iter().fold(quadratic.descent.clone(), |descent, boundary| {
                descent - &boundary.slope * boundary.excess_after(taken)
            });
            step = Factor::watched(curvature.as_ref(), |_| damping, self.problem.go_on)?.solve(descent.as_ref());
        }
        Ok(step)
    }
}
