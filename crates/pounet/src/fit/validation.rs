//! Runs searches beside rows that they never see, and decides by those rows when to stop.
//!
//! A large table holds some rows out of one search. A small one is cut into folds, each held out of a
//! search of its own, while one more search has every row. All advance a round at a time.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::errors::Errors;
use super::plan::Plan;
use super::search::{GoOn, Move, Search};
use super::table::Table;
use crate::knob;
use crate::net::{Evaluator, Net};
use crate::partition::Rbf;
use crate::report::{Norm, StopReason, Validation};
use crate::train::{Problem, Rows, Watched, solve};

/// Tables with fewer distinct rows are cross-validated.
const SMALL_TABLE: usize = 2000;
const FOLDS: usize = 5;
/// One row in so many is held out of a large table, up to [`MOST_HELD_OUT`].
const HOLDOUT_PERIOD: usize = 6;
const MOST_HELD_OUT: usize = 50_000;

/// A net with its measured errors.
#[derive(Clone)]
pub(super) struct Candidate {
    pub net: Net<Rbf>,
    /// For each output, the RMS and the largest error.
    pub errors: Vec<(f64, f64)>,
    pub converged: bool,
    /// Whether it converged with room to spare, so that there is no need to go on.
    safe: bool,
    ridge: Vec<f64>,
    ceiling: f64,
    merit: f64,
}

pub(super) struct Contest<'a> {
    plan: &'a Plan,
    pub validation: Validation,
    /// Each search with the rows that judge it. The last supplies the model.
    searches: Vec<(Search<'a>, Option<Rows>)>,
    pub best: Candidate,
    /// Rounds in a row in which the model grew and the held-out rows did not gain.
    misled: usize,
    /// Moves of the leader that the others have yet to make.
    backlog: Vec<Move>,
}

impl<'a> Contest<'a> {
    pub fn new(plan: &'a Plan, table: &Table<'_>, go_on: GoOn<'_>) -> Watched<Self> {
        let groups = table.n_groups();
        let (validation, period, folds) = match (plan.validate, groups) {
            (false, _) => (Validation::TrainingRows, 1, 0),
            (true, ..SMALL_TABLE) => (Validation::CrossValidation, groups.min(FOLDS), groups.min(FOLDS)),
            (true, _) => (Validation::Holdout, HOLDOUT_PERIOD.max(groups / MOST_HELD_OUT), 1),
        };
        // Each run of neighbours gives one group to each fold, so no fold leaves a large hole.
        let mut random = Xoshiro256PlusPlus::seed_from_u64(plan.seed);
        let mut fold_of: Vec<usize> = (0..groups).map(|group| group % period).collect();
        fold_of.chunks_mut(period).for_each(|run| run.shuffle(&mut random));

        let aim = claimable(plan) * if plan.validate { knob("AIM", 0.7) } else { 1.0 };
        let start = |fold: usize| {
            let judged = if fold < folds { Some(table.unmerged(|group| fold_of[group] == fold)) } else { (folds == 0).then(|| table.unmerged(|_| true)) };
            Ok((Search::new(plan, table.merged(|group| fold >= folds || fold_of[group] != fold), aim, go_on)?, judged))
        };
        let count = folds + usize::from(validation != Validation::Holdout);
        let searches = (0..count).into_par_iter().map(start).collect::<Watched<Vec<_>>>()?;
        let best = judge(plan, &searches);
        Ok(Self { plan, validation, searches, best, misled: 0, backlog: Vec::new() })
    }

    /// Advances every search by a round. Returns the reason to stop, once there is one.
    pub fn round(&mut self, go_on: GoOn<'_>) -> Watched<Option<StopReason>> {
        if self.best.safe && self.leader().complete() {
            return Ok(Some(StopReason::Tolerance));
        }
        if self.misled >= knob("MISLED", 5.0) as usize {
            return Ok(Some(self.leader().obstacle()));
        }
        if self.searches.iter().all(|(search, _)| search.finished()) || self.leader().finished() && !self.leader().reached_goal() {
            // The searches were too sure of themselves, so those that can go on must aim lower.
            let aim = self.leader().aim();
            if !self.leader().reached_goal() || aim < 0.01 {
                return Ok(Some(self.leader().obstacle()));
            }
            self.searches.iter_mut().for_each(|(search, _)| search.set_aim(0.6 * aim));
        }
        let (was_complete, size) = (self.leader().complete(), self.leader().best().net.n_params());
        let last = self.searches.len() - 1;
        let (folds, leader) = self.searches.split_at_mut(last);
        let (leader, folds) = (&mut leader[0].0, folds.par_iter_mut().map(|(search, _)| search).filter(|search| !search.finished()));
        if leader.finished() {
            folds.try_for_each(|search| search.round(go_on).map(drop))?;
        } else {
            // The folds repeat only the kinds of move that led somewhere, which saves most of their work.
            let improvements = leader.improvements();
            self.backlog.extend(leader.round(go_on)?);
            if leader.improvements() == improvements {
                return Ok(None);
            }
            let backlog = std::mem::take(&mut self.backlog);
            folds.try_for_each(|search| backlog.iter().try_for_each(|&kind| search.follow(kind, go_on)))?;
        }
        let candidate = judge(self.plan, &self.searches);
        if knob("TRACE", 0.0) > 0.0 { eprintln!("judged {:?} P {} merit {:.3}", candidate.errors, candidate.net.n_params(), candidate.merit); }
        if (candidate.safe, candidate.converged, -candidate.merit) > (self.best.safe, self.best.converged, -self.best.merit) || !was_complete {
            (self.best, self.misled) = (candidate, 0);
        } else if candidate.net.n_params() > size {
            self.misled += 1;
        }
        Ok(None)
    }

    fn leader(&self) -> &Search<'a> {
        &self.searches[self.searches.len() - 1].0
    }

    /// Solves for the best net's coefficients on every row, if it has seen only some.
    pub fn use_every_row(&mut self, table: &Table<'_>, go_on: GoOn<'_>) -> Watched<()> {
        if self.validation == Validation::TrainingRows {
            return Ok(());
        }
        self.searches.clear();
        let rows = table.merged(|_| true);
        let precise = self.best.errors.iter().any(|&(rms, _)| rms < 2e-9);
        let problem = Problem { rows: &rows, variance: self.best.errors.iter().map(|(rms, _)| rms * rms).collect(), ridge: self.best.ridge.clone(), ceiling: self.best.ceiling, enough: Vec::new(), precise, go_on };
        let refitted = solve(&problem, self.best.net.clone())?.net;
        let (before, after) = (errors_on(&rows, &self.best.net), errors_on(&rows, &refitted));
        for output in (0..before.len()).filter(|&output| after[output].rms() <= before[output].rms()) {
            self.best.net.set_coefficients(output, refitted.coefficients(output));
        }
        for output in 0..before.len() {
            if !self.best.converged && self.best.net.cells() > 1 && after[output].effective_rows() < 0.01 * rows.len() as f64 {
                self.calm(&problem, output)?;
            }
        }
        Ok(())
    }

    /// A few rows, such as those at a jump, hold nearly all of one output's error, and least squares
    /// makes the polynomials ring for their sake. Reweighting frees them, if that costs little.
    fn calm(&mut self, problem: &Problem<'_>, output: usize) -> Watched<()> {
        let (rows, mut net) = (problem.rows, self.best.net.clone());
        let before = errors_on(rows, &net)[output];
        for _ in 0..6 {
            let residuals = rows.residuals(&Evaluator::new(net.clone())).swap_remove(output);
            let mut sizes: Vec<f64> = residuals.iter().map(|residual| residual.abs()).collect();
            let usual = sizes.select_nth_unstable_by(rows.len() * 9 / 10, f64::total_cmp).1.max(1e-15);
            let picks: Vec<_> = residuals.iter().map(|residual| 1.0 / (1.0 + (residual / (3.0 * usual)).powi(2))).enumerate().collect();
            let ridge = vec![problem.ridge[output] * (usual / before.rms()).powi(2).min(1.0); net.outputs()];
            net = solve(&Problem { rows: &rows.select(&picks), ridge, ..problem.clone() }, net)?.net;
        }
        let after = errors_on(rows, &net)[output];
        if after.rms() < 1.1 * before.rms() {
            self.best.net.set_coefficients(output, net.coefficients(output));
            let (rms, max) = &mut self.best.errors[output];
            (*rms, *max) = (*rms * (after.rms() / before.rms()).max(1.0), max.max(after.max));
        }
        Ok(())
    }
}

/// The share of the tolerance that measured errors must be within. The worst of many fresh points
/// is worse than the worst of the rows at hand.
fn claimable(plan: &Plan) -> f64 {
    if plan.validate && plan.norm == Norm::Max { knob("MAXCLAIM", 0.4) } else { 1.0 }
}

fn errors_on(rows: &Rows, net: &Net<Rbf>) -> Vec<Errors> {
    rows.residuals(&Evaluator::new(net.clone())).iter().map(|residuals| Errors::new(residuals, rows.weights())).collect()
}

/// The last search's best net, with the worse of the judges' errors and its own estimate.
fn judge(plan: &Plan, searches: &[(Search<'_>, Option<Rows>)]) -> Candidate {
    let stage = searches[searches.len() - 1].0.best();
    let mut judged = vec![Errors::default(); plan.tolerance.len()];
    for (search, rows) in searches {
        for errors in rows.iter().map(|rows| errors_on(rows, &search.best().net)) {
            judged.iter_mut().zip(errors).for_each(|(pooled, errors)| *pooled = pooled.pooled(errors));
        }
    }
    let ridge = stage.ridge.clone();
    let mut candidate = Candidate { net: stage.net.clone(), errors: Vec::new(), converged: true, safe: true, ridge, ceiling: stage.ceiling(), merit: 0.0 };
    for (output, (judged, own)) in judged.iter().zip(&stage.errors).enumerate() {
        let (scatter, tolerance) = (plan.scatter[output], plan.tolerance[output]);
        let (rms, max) = (judged.rms().max(own.rms().hypot(scatter)), judged.max.max(own.max));
        let bound = match plan.norm {
            Norm::Rms if plan.validate => rms.max(judged.pooled(*own).rms_bound()),
            Norm::Rms => rms,
            Norm::Max => max,
        };
        candidate.errors.push((rms, max));
        candidate.converged &= bound <= claimable(plan) * tolerance;
        candidate.safe &= bound <= claimable(plan) * tolerance * if plan.validate { knob("SAFE", 0.8) } else { 1.0 };
        let log = |errors: &Errors| plan.measure(errors).hypot(0.5 * tolerance).ln();
        candidate.merit += 0.75 * log(judged) + 0.25 * log(own) + own.size_penalty(stage.net.unknowns());
    }
    candidate
}
