//! Variable projection: Levenberg–Marquardt steps on the partition, with the coefficients solved
//! for exactly after each (Golub and Pereyra 1973, with the Jacobian of Kaufman 1975).

use faer::{Col, Mat};

use super::design::{Problem, add_lower_gram};
use super::linear::{Factor, Solved, solve_with};
use super::linearised::Linearised;
use super::resolution::{Boundary, sharp_boundaries};
use super::watch::Watched;
use crate::net::Net;
use crate::partition::Partition;

/// The damping to start from when nothing is known.
pub(crate) const INITIAL_DAMPING: f64 = 1e-2;

/// Takes at most `trials` steps, and fewer when they stop paying. Leaves the last damping behind.
pub(crate) fn descend<P: Partition>(problem: &mut Problem<'_>, mut solved: Solved<P>, trials: usize, damping: &mut f64) -> Watched<Solved<P>> {
    let params = solved.net.partition.n_params();
    let (mut trials, mut slow_steps) = (0..trials, 0);
    while params > 0 && slow_steps < crate::knob("NSLOW", 2.0) as usize && !trials.is_empty() && solved.loss.iter().zip(&problem.enough).any(|(loss, enough)| loss > enough) {
        let emphasis = solved.emphasis(problem);
        let shared = &*problem;
        let (quadratic, boundaries) = rayon::join(|| Linearised::new(shared, &solved, &emphasis), || sharp_boundaries(&solved.net.partition, problem.rows));
        let quadratic = quadratic?;
        let objective = |loss: &[f64], step: &Col<f64>| {
            let restraint: f64 = boundaries.iter().map(|boundary| boundary.violation(step).powi(2)).sum();
            loss.iter().zip(&emphasis).map(|(loss, emphasis)| loss * emphasis).sum::<f64>() + crate::knob("HINGE", 1.0) * restraint
        };
        let take = |step: &Col<f64>| {
            let partition = solved.net.partition.stepped(&step.iter().copied().collect::<Vec<_>>());
            solve_with(problem, Net { partition, polynomials: solved.net.polynomials.clone() }, Some(&solved.equations.prior))
        };
        let zero = Col::zeros(params);
        let before = objective(&solved.loss, &zero);
        let mut growth = crate::knob("UP", 4.0);
        for _ in trials.by_ref() {
            let mut step = damped_step(&quadratic, &boundaries, &zero, *damping);
            let predicted = before - objective(&solved.loss, &step) + quadratic.gain(&step);
            if predicted < if *damping < 1.0 { crate::knob("HOPE", 0.02) } else { 0.002 } { slow_steps = 100; break; }
            let mut trial = take(&step)?;
            let mut gain = before - objective(&trial.loss, &step);
            let first = gain;
            if gain < 0.0 && -gain < crate::knob("UPHILL", 10.0) {
                let corrected = damped_step(&Linearised::new(problem, &trial, &emphasis)?, &boundaries, &step, *damping * crate::knob("CDAMP", 4.0));
                step += corrected;
                trial = take(&step)?;
                gain = before - objective(&trial.loss, &step);
            }
            if crate::knob("TRACE", 0.0) > 1.0 {
                eprintln!("      mu {:.1e} pred {predicted:.3} first {first:.3} gain {gain:.3} before {before:.2} step {:.2} loss {:.2e} nb {}", *damping, step.norm_max(), (trial.loss[0]/problem.rows.weights().sum::<f64>()).sqrt(), boundaries.len());
            }
            if gain > 0.0 {
                // Nielsen's rule: the better the quadratic predicted the gain, the less damping.
                *damping *= (1.0 - (2.0 * gain / predicted - 1.0).powi(3)).clamp(crate::knob("DOWN", 0.2), 2.0);
                slow_steps = if gain < crate::knob("SLOW", 0.06) { slow_steps + 1 } else { 0 };
                solved = trial;
                break;
            }
            // A damping far below the curvature along the step would give the same step again.
            *damping = (*damping * growth).max(crate::knob("JUMP", 0.2) * predicted / step.squared_norm_l2().max(1e-12));
            growth *= 2.0;
        }
        *damping = damping.clamp(1e-9, 1e6);
        solved = super::ridge::relax(problem, solved)?;
    }
    Ok(solved)
}

/// Minimises the damped quadratic plus the restraints that the step itself brings into force.
fn damped_step(quadratic: &Linearised, boundaries: &[Boundary], taken: &Col<f64>, damping: f64) -> Col<f64> {
    let params = quadratic.descent.nrows();
    let diagonal = quadratic.curvature.diagonal().column_vector();
    let mut step = Col::zeros(params);
    let mut in_force = vec![false; boundaries.len()];
    let power = crate::knob("DPOW", 0.0);
    let hinge = crate::knob("HINGE", 1.0);
    for attempt in 0..4 {
        let known = in_force.clone();
        in_force.iter_mut().zip(boundaries).for_each(|(in_force, boundary)| *in_force |= boundary.violation(&(taken + &step)) > 0.0);
        if attempt > 0 && in_force == known {
            break;
        }
        let held: Vec<_> = boundaries.iter().zip(&in_force).filter_map(|(boundary, &in_force)| in_force.then_some(boundary)).collect();
        let mut curvature = quadratic.curvature.clone();
        add_lower_gram(curvature.as_mut(), Mat::from_fn(held.len(), params, |row, column| held[row].slope[column]).as_ref(), hinge);
        let descent = held.iter().fold(quadratic.descent.clone(), |descent, boundary| descent - &boundary.slope * (hinge * (boundary.excess + boundary.slope.transpose() * taken)));
        step = Factor::new(curvature.as_ref(), |parameter| damping * (diagonal[parameter].abs() + 1e-3).powf(power)).solve(descent.as_ref());
    }
    step
}
