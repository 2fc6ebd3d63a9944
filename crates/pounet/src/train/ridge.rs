//! Chooses the strength of the penalty on coefficients from the data.

use super::design::Problem;
use super::linear::{Solved, solve_equations};
use super::watch::Watched;
use crate::partition::Partition;

/// The variance of one output's residuals, and the strength that makes them and the coefficients
/// equally likely (MacKay's evidence rule).
pub(crate) fn evidence<P: Partition>(problem: &Problem<'_>, solved: &Solved<P>, output: usize) -> (f64, f64) {
    let spare = (1.0 - solved.net.unknowns() as f64 / problem.rows.len() as f64).max(0.05) * problem.rows.weights().sum::<f64>();
    let variance = ((solved.loss[output] - solved.penalty(output)) / spare).max(1e-34);
    let precision = (solved.net.n_terms() as f64 / solved.roughness(output)).min(crate::knob("RMAX", 1.0));
    (variance, crate::knob("RIDGE", 1.0) * variance * precision)
}

/// A penalty that is far too strong leaves large residuals, which seem to bear it out. This tries a
/// much weaker one, and keeps it for the outputs where that shows so.
pub(crate) fn challenge<P: Partition>(problem: &mut Problem<'_>, solved: Solved<P>) -> Watched<Solved<P>> {
    let weak = Problem { ridge: problem.ridge.iter().map(|ridge| 1e-8 * ridge).collect(), ..problem.clone() };
    let rival = solve_equations(&weak, solved.net.clone(), &solved.equations)?;
    let before = problem.ridge.clone();
    for (output, weak) in weak.ridge.iter().enumerate() {
        let (variance, ridge) = evidence(problem, &rival, output);
        if crate::knob("CHAL", 4.0) * variance < evidence(problem, &solved, output).0 {
            problem.variance[output] = problem.variance[output].min(variance);
            problem.ridge[output] = problem.ridge[output].min(ridge.max(*weak));
        }
    }
    if problem.ridge == before { Ok(solved) } else { solve_equations(problem, solved.net, &solved.equations) }
}

/// Solves again for as long as the residuals call for a much weaker penalty.
pub(crate) fn relax<P: Partition>(problem: &mut Problem<'_>, mut solved: Solved<P>) -> Watched<Solved<P>> {
    loop {
        let wanted: Vec<_> = (0..problem.ridge.len()).map(|output| evidence(problem, &solved, output)).collect();
        if !wanted.iter().zip(&problem.ridge).any(|((_, wanted), ridge)| crate::knob("STALE", 30.0) * wanted.max(1e-40) < *ridge) {
            return Ok(solved);
        }
        for (output, (variance, ridge)) in wanted.into_iter().enumerate() {
            problem.variance[output] = problem.variance[output].min(variance);
            problem.ridge[output] = problem.ridge[output].min(ridge);
        }
        solved = solve_equations(problem, solved.net, &solved.equations)?;
    }
}
