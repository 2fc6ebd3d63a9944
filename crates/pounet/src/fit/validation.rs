//! Runs searches beside rows that they never see, and decides by those rows when to stop.
//!
//! A large table holds some rows out of one search. A small one is cut into folds, each held out of a
//! search of its own, while one more search, the leader, has every row.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::errors::{Errors, errors_on};
use super::moves::Move;
use super::plan::Plan;
use super::search::Search;
use super::table::Table;
use crate::net::Net;
use crate::partition::Rbf;
use crate::report::{Norm, StopReason, Validation};
use crate::train::{GoOn, Rows, Watched};

/// Tables with fewer distinct rows are cross-validated.
const SMALL_TABLE: usize = 2000;
const FOLDS: usize = 5;
/// One row in so many is held out of a large table, up to [`MOST_HELD_OUT`].
const HOLDOUT_PERIOD: usize = 6;
const MOST_HELD_OUT: usize = 50_000;
/// Shares of the tolerance: what searches aim at, and what leaves no reason to go on.
const AIM: f64 = 0.7;
const SAFE: f64 = 0.8;
/// Times that the leader may think itself better without the held-out rows agreeing.
const MOST_MISLED: usize = 5;
/// Rounds that may be spent on making a converged net safe.
const SPARE_ROUNDS: usize = 3;

/// How a net stands to the tolerance.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Standing {
    Short,
    Converged,
    /// Converged with room to spare.
    Safe,
}

/// A net with its measured errors.
#[derive(Clone)]
pub(super) struct Candidate {
    pub net: Net<Rbf>,
    /// For each output, the RMS and the largest error.
    pub errors: Vec<(f64, f64)>,
    pub standing: Standing,
    /// The penalty that it was trained with.
    pub ridge: Vec<f64>,
    pub ceiling: f64,
    demerit: f64,
}

pub(super) struct Contest<'a> {
    plan: &'a Plan,
    pub validation: Validation,
    /// Each search with the rows that judge it. The last is the leader, and supplies the model.
    searches: Vec<(Search<'a>, Option<Rows>)>,
    pub best: Candidate,
    /// Moves of the leader that the others have yet to make.
    backlog: Vec<Move>,
    misled: usize,
    rounds_since_converged: usize,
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

        let aim = if plan.validate { AIM * plan.claimable() } else { 0.999 };
        let start = |fold: usize| {
            let judges = (fold < folds || folds == 0).then(|| table.unmerged(|group| fold_of[group] == fold));
            Ok((Search::new(plan, table.merged(|group| fold >= folds || fold_of[group] != fold), aim, go_on)?, judges))
        };
        let count = folds + usize::from(validation != Validation::Holdout);
        let searches = (0..count).into_par_iter().map(start).collect::<Watched<Vec<_>>>()?;
        let best = judge(plan, &searches);
        Ok(Self { plan, validation, searches, best, backlog: Vec::new(), misled: 0, rounds_since_converged: 0 })
    }

    /// Advances by a round. Returns the reason to stop, once there is one.
    pub fn round(&mut self, go_on: GoOn<'_>) -> Watched<Option<StopReason>> {
        let was_complete = self.leader().complete();
        if was_complete && self.best.standing > Standing::Short {
            self.rounds_since_converged += 1;
            if self.best.standing == Standing::Safe || self.rounds_since_converged > SPARE_ROUNDS {
                return Ok(Some(StopReason::Tolerance));
            }
        }
        let (leader, all_finished) = (self.leader(), self.searches.iter().all(|(search, _)| search.finished()));
        if self.misled >= MOST_MISLED
            || (leader.finished() && !leader.reached_goal())
            || (all_finished && leader.aim() < 0.01)
        {
            return Ok(Some(leader.obstacle()));
        }
        if all_finished {
            // The searches were too sure of themselves, so those that can go on must aim lower.
            let aim = 0.6 * leader.aim();
            self.searches.iter_mut().for_each(|(search, _)| search.set_aim(aim));
        }
        if self.advance(go_on)? {
            let candidate = judge(self.plan, &self.searches);
            if !was_complete || (candidate.standing, -candidate.demerit) > (self.best.standing, -self.best.demerit) {
                (self.best, self.misled) = (candidate, 0);
            } else {
                self.misled += 1;
            }
        }
        Ok(None)
    }

    /// Says whether there is anything new to judge.
    fn advance(&mut self, go_on: GoOn<'_>) -> Watched<bool> {
        let Some(((leader, _), folds)) = self.searches.split_last_mut() else { return Ok(false) };
        let folds = folds.par_iter_mut().map(|(search, _)| search).filter(|search| !search.finished());
        if leader.finished() {
            return folds.map(|search| Ok(search.round(go_on)?.is_some())).try_reduce(|| false, |a, b| Ok(a || b));
        }
        let improvements = leader.improvements;
        self.backlog.extend(leader.round(go_on)?);
        if leader.improvements == improvements {
            return Ok(false);
        }
        // The folds repeat only the kinds of move that led somewhere, which saves most of their work.
        let backlog = std::mem::take(&mut self.backlog);
        folds.try_for_each(|search| backlog.iter().try_for_each(|&kind| search.follow(kind, go_on)))?;
        Ok(true)
    }

    fn leader(&self) -> &Search<'a> {
        &self.searches[self.searches.len() - 1].0
    }
}

/// The leader's best net, with the worse of the judges' errors and its own estimate.
fn judge(plan: &Plan, searches: &[(Search<'_>, Option<Rows>)]) -> Candidate {
    let stage = searches[searches.len() - 1].0.best();
    let mut judged = vec![Errors::default(); plan.tolerance.len()];
    for errors in searches.iter().filter_map(|(search, rows)| Some(errors_on(rows.as_ref()?, &search.best().net))) {
        judged.iter_mut().zip(errors).for_each(|(pooled, errors)| *pooled = pooled.pooled(errors));
    }
    let (mut errors, mut share, mut demerit) = (Vec::new(), 0.0f64, 0.0);
    for (output, (judged, own)) in judged.iter().zip(&stage.errors).enumerate() {
        let (scatter, tolerance) = (plan.scatter[output], plan.tolerance[output]);
        let (rms, max) = (judged.rms_within(own).max(own.rms().hypot(scatter)), judged.max.max(own.max));
        let bound = match plan.norm {
            Norm::Rms if plan.validate => rms.max(judged.pooled(*own).rms_bound()),
            Norm::Rms => rms,
            Norm::Max => max,
        };
        errors.push((rms, max));
        share = share.max(bound / (plan.claimable() * tolerance));
        let log = |errors: &Errors| plan.measure(errors).hypot(0.5 * tolerance).ln();
        demerit += 0.75 * log(judged) + 0.25 * log(own) + own.size_penalty(stage.net.unknowns());
    }
    let standing = match share {
        ..=SAFE => Standing::Safe,
        ..=1.0 if !plan.validate => Standing::Safe,
        ..=1.0 => Standing::Converged,
        _ => Standing::Short,
    };
    Candidate {
        net: stage.net.clone(),
        errors,
        standing,
        ridge: stage.ridge.clone(),
        ceiling: stage.ceiling(),
        demerit,
    }
}
