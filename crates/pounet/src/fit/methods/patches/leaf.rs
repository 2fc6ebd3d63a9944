//! Fits one polynomial to the rows of one box, and judges it.

use std::sync::atomic::AtomicU64;

use super::grower::{FIRST_ROWS, Grower};
use super::grown::Leaf;
use crate::fit::assess::{Errors, left_out, pooled};
use crate::net::{Evaluator, Net, PatchNet};
use crate::partition::{Rbf, Support};
use crate::report::{Norm, StopReason};
use crate::train::{LeastSquares, Pruning, Rows, Solved, UNINTERRUPTED, Watched, finished, prune, settle, solve};

/// Rows for each term in a solve through noise.
pub(super) const NOISY_ROWS: usize = 100;
/// A row that decides its own fit more nearly than this has a residual of mere rounding, which shows nothing.
const LEAST_INDEPENDENCE: f64 = 1e-6;
/// Rows that are judged at once.
const JUDGED: usize = 1 << 14;

impl Grower<'_> {
    /// The best polynomial with some of a net's terms, judged on all the rows of its box.
    pub fn leaf(&self, members: &[u32], net: Net<Rbf>, support: &Support) -> Leaf {
        let is_noisy =
            self.price > 0.0 || self.noise.iter().zip(&self.targets).any(|(noise, target)| *noise > 0.5 * target);
        self.leaf_from(if is_noisy { NOISY_ROWS } else { 2 * FIRST_ROWS }, members, net, support)
    }

    /// As [`Self::leaf`], trained on about so many rows for each term.
    pub fn leaf_from(&self, rows_each: usize, members: &[u32], net: Net<Rbf>, support: &Support) -> Leaf {
        let (picks, positions) = self.picks(members, rows_each * net.n_terms());
        let (source, work) = (self.cutter.source, AtomicU64::new(0));
        let (rows, has_repeats) = source
            .grouped(&picks, |groups| (source.with_slopes(groups, self.distinct_rows), groups.len() < picks.len()));
        let problem = LeastSquares::new(&rows, 1e-2 * self.floor().powi(2), 10.0, &work, UNINTERRUPTED);
        let has_few_rows = rows.len() < 4 * net.n_terms();
        let (net, mut errors) = if has_few_rows && self.plan.goal.validate && self.price == 0.0 {
            self.smoothest(problem, &net, support)
        } else {
            let problem = LeastSquares { go_on: if has_few_rows { UNINTERRUPTED } else { self.go_on }, ..problem };
            self.pruned(problem, net.clone(), support, picks.len() as f64 / members.len() as f64).unwrap_or_else(|_| {
                // After a halt the first look stands, and its residuals are raised by the mean leverage.
                let optimism = 1.0 / (1.0 - net.n_terms() as f64 / rows.len() as f64);
                let errors = self.judge(&net, picks.iter().copied(), support);
                (net, errors.into_iter().map(|errors| errors.scaled(optimism)).collect())
            })
        };
        // Rows that repeat a trained one flatter the net, and those that were merged hide their scatter.
        if has_repeats || picks.len() < members.len() {
            let mut taken = positions.into_iter().filter(|_| !has_repeats).peekable();
            let others = (0..).zip(members).filter(|(position, _)| taken.next_if_eq(position).is_none());
            for (errors, others) in errors.iter_mut().zip(self.judge(&net, others.map(|(_, &row)| row), support)) {
                *errors = if has_repeats { others.no_better_than(*errors) } else { errors.pooled(others) };
            }
        }
        let short = self.is_short(&errors).then_some(StopReason::TooFewRows);
        Leaf { net: PatchNet::of(net), errors, rows: members.len(), short }
    }

    /// Each output's errors on some rows, weighted as the patch is.
    pub fn judge(&self, net: &Net<Rbf>, mut members: impl Iterator<Item = u32>, support: &Support) -> Vec<Errors> {
        let (evaluator, mut errors) = (Evaluator::new(net.clone()), vec![Errors::default(); net.outputs()]);
        while let chunk = members.by_ref().take(JUDGED).collect::<Vec<_>>()
            && !chunk.is_empty()
        {
            let rows = self.cutter.source.rows(&chunk);
            errors = pooled(errors, self.weighed(&rows.residuals(&evaluator), &rows, support));
        }
        errors
    }

    /// The errors of rows that are left out singly, and the least independence of any.
    fn left_out(
        &self,
        problem: &LeastSquares<'_>,
        solved: &Solved<Rbf>,
        support: &Support,
    ) -> Watched<(Vec<Errors>, f64)> {
        let mut misses = problem.rows.residuals(&Evaluator::new(solved.net.clone()));
        let least = if self.plan.goal.validate { left_out(problem, solved, &mut misses, Some)? } else { 1.0 };
        Ok((self.weighed(&misses, problem.rows, support), least))
    }

    /// Errors count as much as the patch does at their rows.
    pub fn weighed(&self, misses: &[Vec<f64>], rows: &Rows, support: &Support) -> Vec<Errors> {
        let shares: Vec<f64> = shares(rows, support).collect();
        let of_output = |misses: &Vec<f64>| {
            let mut errors = Errors::new(misses, rows.weights().zip(&shares).map(|(weight, share)| weight * share));
            if self.plan.goal.norm == Norm::Rms {
                let faded = misses.iter().zip(&shares).map(|(miss, share)| miss.abs() * (4.0 * share).min(1.0));
                errors.max = faded.fold(0.0, f64::max);
            }
            errors
        };
        misses.iter().map(of_output).collect()
    }

    /// With few rows the penalty decides, and leaving rows out chooses it.
    fn smoothest(&self, problem: LeastSquares<'_>, net: &Net<Rbf>, support: &Support) -> (Net<Rbf>, Vec<Errors>) {
        let squares = |errors: &[Errors]| errors.iter().map(|errors| errors.rms().powi(2)).sum::<f64>();
        let attempt = |ridge: f64| {
            let problem = LeastSquares { ridge: vec![ridge; self.targets.len()], ..problem.clone() };
            let solved = finished(solve(&problem, net.clone()));
            let (errors, independence) = finished(self.left_out(&problem, &solved, support));
            ((solved.net, errors), independence)
        };
        let (mut ridge, mut best) = (1e-2f64, attempt(1e-2).0);
        while ridge > 1e-26 {
            ridge *= 0.03;
            let hasty = ridge.min(3e-3 * squares(&best.1)).max(1e-3 * ridge);
            let trusted =
                |ridge: f64| Some((ridge, attempt(ridge))).filter(|(_, (_, least))| *least > LEAST_INDEPENDENCE);
            match trusted(hasty).or_else(|| trusted(ridge)) {
                Some((weaker, (next, _))) if squares(&next.1) < squares(&best.1) => (ridge, best) = (weaker, next),
                _ => break,
            }
        }
        best
    }

    /// Terms go while the target leaves room, or they cannot be told from noise, or do not earn their price.
    /// The problem's rows are this `share` of the box's.
    fn pruned(
        &self,
        mut problem: LeastSquares<'_>,
        net: Net<Rbf>,
        support: &Support,
        share: f64,
    ) -> Watched<(Net<Rbf>, Vec<Errors>)> {
        let (solved, rows) = (settle(&mut problem, net)?, problem.rows);
        let total: f64 = rows.weights().sum();
        let enough = |(target, loss): (&f64, &f64)| (total * (0.6 * target).powi(2)).max(*loss).max(1e-100);
        problem.enough = self.targets.iter().zip(&solved.loss).map(enough).collect();
        let room =
            1.0 - solved.loss.iter().zip(&problem.enough).map(|(loss, enough)| loss / enough).fold(0.0, f64::max);
        let pruning = if room > 0.0 && self.price == 0.0 {
            let budget = room * if self.plan.goal.norm == Norm::Max { 0.02 } else { 1.0 };
            Pruning { threshold: f64::INFINITY, budget, max_terms: usize::MAX }
        } else {
            let mean_enough = problem.enough.iter().sum::<f64>() / problem.enough.len() as f64;
            let priced = self.price * share * rows.len() as f64 / shares(rows, support).sum::<f64>() / mean_enough;
            Pruning { threshold: priced.max(2.0 / rows.len() as f64), budget: f64::INFINITY, max_terms: usize::MAX }
        };
        let solved = prune(&problem, &solved, &pruning)?.unwrap_or(solved);
        let (errors, _) = self.left_out(&problem, &solved, support)?;
        Ok((solved.net, errors))
    }
}

fn shares<'a>(rows: &'a Rows, support: &'a Support) -> impl Iterator<Item = f64> + 'a {
    (0..rows.len()).map(|row| support.weight(|input| rows.u(row, input)).max(1e-12))
}
