//! The last solve, on every row.

use std::sync::atomic::AtomicU64;

use super::contest::Candidate;
use super::errors::Errors;
use super::verdict::Standing;
use crate::net::{Evaluator, Net};
use crate::partition::Rbf;
use crate::train::{GoOn, Problem, Rows, Watched, solve};

const REWEIGHTINGS: usize = 6;

/// Solves for the candidate's coefficients on all rows. Its partition stays the one that was validated.
pub(super) fn use_every_row(candidate: &mut Candidate, rows: &Rows, go_on: GoOn<'_>) -> Watched<()> {
    let (ridge, work) = (candidate.ridge.clone(), &AtomicU64::new(0));
    let problem = Problem { rows, ridge, ceiling: candidate.ceiling, enough: Vec::new(), precise: false, work, go_on };
    let refitted = solve(&problem, candidate.net.clone())?.net;
    for (output, (before, after)) in
        errors_on(rows, &candidate.net).into_iter().zip(errors_on(rows, &refitted)).enumerate()
    {
        if after.rms() <= before.rms() {
            candidate.net.set_coefficients(output, refitted.coefficients(output));
        }
        if candidate.verdict.standing == Standing::Short && candidate.net.cells() > 1 && is_in_few_rows(&after, rows) {
            calm(candidate, &problem, output)?;
        }
    }
    Ok(())
}

/// A few rows, such as those at a jump, hold nearly all of one output's error, and least squares
/// makes the polynomials ring for their sake. Cauchy weights free them, if that costs little.
fn calm(candidate: &mut Candidate, problem: &Problem<'_>, output: usize) -> Watched<()> {
    let (rows, mut net) = (problem.rows, candidate.net.clone());
    let before = errors_on(rows, &net)[output];
    for _ in 0..REWEIGHTINGS {
        let residuals = rows.residuals(&Evaluator::new(net.clone())).swap_remove(output);
        let mut sizes: Vec<f64> = residuals.iter().map(|residual| residual.abs()).collect();
        let usual = sizes.select_nth_unstable_by(rows.len() * 9 / 10, f64::total_cmp).1.max(1e-15);
        let picks: Vec<_> =
            residuals.iter().map(|residual| 1.0 / (1.0 + (residual / (3.0 * usual)).powi(2))).enumerate().collect();
        let ridge = vec![problem.ridge[output] * (usual / before.rms()).powi(2).min(1.0); net.outputs()];
        net = solve(&Problem { rows: &rows.select(&picks), ridge, ..problem.clone() }, net)?.net;
    }
    let after = errors_on(rows, &net)[output];
    if after.rms() < 1.1 * before.rms() {
        candidate.net.set_coefficients(output, net.coefficients(output));
        let (rms, max) = &mut candidate.verdict.errors[output];
        (*rms, *max) = (*rms * (after.rms() / before.rms()).max(1.0), max.max(after.max));
    }
    Ok(())
}

/// Whether a handful of rows hold nearly all of some output's error.
pub(super) fn fails_in_few_rows(candidate: &Candidate, rows: &Rows) -> bool {
    errors_on(rows, &candidate.net).iter().any(|errors| is_in_few_rows(errors, rows))
}

fn is_in_few_rows(errors: &Errors, rows: &Rows) -> bool {
    errors.effective_rows() < 0.01 * rows.len() as f64
}

/// Takes the rival's net if it is closer to the rows. That choice has seen every row, so the larger of
/// the two nets' errors stands.
pub(super) fn keep_closer(best: &mut Candidate, rival: Candidate, rows: &Rows) {
    let distance = |net| errors_on(rows, net).iter().map(|errors| errors.rms().ln()).sum::<f64>();
    if distance(&rival.net) < distance(&best.net) {
        best.net = rival.net;
        for (errors, (rms, max)) in best.verdict.errors.iter_mut().zip(rival.verdict.errors) {
            *errors = (errors.0.max(rms), errors.1.max(max));
        }
    }
}

fn errors_on(rows: &Rows, net: &Net<Rbf>) -> Vec<Errors> {
    super::errors::errors_on(rows, &Evaluator::new(net.clone()))
}
