//! Chooses the strength of the penalty on coefficients from the data.

use super::design::LeastSquares;
use super::linear::{Solved, WEAKEST_RIDGE, solve, solve_equations};
use super::watch::Watched;
use crate::net::Net;
use crate::partition::Partition;

/// A penalty that is less than this many times too strong is not worth another solve.
const STALE: f64 = 30.0;

/// A share of the loss that is enough, below which no gain is worth a larger coefficient.
const NEEDLESS: f64 = 0.1;

/// What one output's fit says of its residuals and its coefficients.
pub(crate) struct Evidence {
    variance: f64,
    /// The ratio of the two variances, which is the likeliest strength (MacKay 1992).
    pub ridge: f64,
}

pub(crate) fn evidence<P: Partition>(problem: &LeastSquares<'_>, solved: &Solved<P>, output: usize) -> Evidence {
    let spare = (1.0 - solved.net.unknowns() as f64 / problem.rows.len() as f64).max(0.05)
        * problem.rows.weights().sum::<f64>();
    let variance = ((solved.loss[output] - solved.penalty(output)) / spare).max(1e-34);
    // An output that others carry far past its goal would buy needless digits with huge terms that cancel.
    let needless =
        problem.enough.get(output).filter(|_| problem.enough.len() > 1).map_or(0.0, |enough| NEEDLESS * enough / spare);
    let precision = (solved.net.n_terms() as f64 / solved.roughness(output)).min(1.0);
    Evidence { variance, ridge: (variance.max(needless) * precision).max(WEAKEST_RIDGE) }
}

/// Solves for a net's coefficients, and brings the penalty in line with its residuals.
pub(crate) fn settle<P: Partition>(problem: &mut LeastSquares<'_>, net: Net<P>) -> Watched<Solved<P>> {
    let solved = relax(problem, solve(problem, net)?)?;
    let solved = challenge(problem, solved)?;
    relax(problem, solved)
}

/// Solves again for as long as the residuals call for a much weaker penalty.
pub(crate) fn relax<P: Partition>(problem: &mut LeastSquares<'_>, mut solved: Solved<P>) -> Watched<Solved<P>> {
    loop {
        let wanted: Vec<f64> =
            (0..problem.ridge.len()).map(|output| evidence(problem, &solved, output).ridge).collect();
        if !wanted.iter().zip(&problem.ridge).any(|(wanted, ridge)| STALE * wanted < *ridge) {
            return Ok(solved);
        }
        problem.ridge.iter_mut().zip(wanted).for_each(|(ridge, wanted)| *ridge = ridge.min(wanted));
        solved = solve_equations(problem, solved.net, &solved.equations)?;
    }
}

/// A penalty that is far too strong leaves large residuals, which seem to bear it out. This tries a
/// much weaker one, and keeps it for the outputs whose residuals then halve.
fn challenge<P: Partition>(problem: &mut LeastSquares<'_>, solved: Solved<P>) -> Watched<Solved<P>> {
    let weak = LeastSquares { ridge: problem.ridge.iter().map(|ridge| 1e-8 * ridge).collect(), ..problem.clone() };
    let weakly = solve_equations(&weak, solved.net.clone(), &solved.equations)?;
    let before = problem.ridge.clone();
    for (output, weak) in weak.ridge.iter().enumerate() {
        let Evidence { variance, ridge } = evidence(problem, &weakly, output);
        if 4.0 * variance < evidence(problem, &solved, output).variance {
            problem.ridge[output] = problem.ridge[output].min(ridge.max(*weak));
        }
    }
    if problem.ridge == before { Ok(solved) } else { solve_equations(problem, solved.net, &solved.equations) }
}
