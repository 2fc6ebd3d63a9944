//! Runs searches beside rows that they never see, and decides by those rows when to stop.
//!
//! A large table holds some rows out of one search. A small one is cut into folds, each held out of a
//! search of its own, while one more search, the leader, has every row.

use rayon::prelude::*;

use super::folds::Folds;
use super::moves::Move;
use super::plan::Plan;
use super::search::Search;
use super::table::Table;
use super::verdict::{Standing, Verdict};
use crate::net::{Evaluator, Net};
use crate::partition::Rbf;
use crate::report::{StopReason, Validation};
use crate::train::{GoOn, Rows, Watched};

/// Times that the leader may think itself better without the held-out rows agreeing.
const MOST_MISLED: usize = 5;
/// Rounds that may be spent on making a converged net safe.
const SPARE_ROUNDS: usize = 3;

/// A net with its measured errors.
#[derive(Clone)]
pub(super) struct Candidate {
    pub net: Net<Rbf>,
    pub verdict: Verdict,
    /// The penalty that it was trained with.
    pub ridge: Vec<f64>,
    pub ceiling: f64,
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
        let folds = Folds::new(plan, table);
        let validation = folds.validation;
        let start = |fold: usize| {
            Ok((Search::new(plan, folds.training(table, fold), plan.aim(), go_on)?, folds.judges(table, fold)))
        };
        let count = folds.count + usize::from(folds.count != 1);
        let searches = (0..count).into_par_iter().map(start).collect::<Watched<Vec<_>>>()?;
        let best = judge(plan, &searches);
        Ok(Self { plan, validation, searches, best, backlog: Vec::new(), misled: 0, rounds_since_converged: 0 })
    }

    /// Advances by a round. Returns the reason to stop, once there is one.
    pub fn round(&mut self, go_on: GoOn<'_>) -> Watched<Option<StopReason>> {
        let was_complete = self.leader().complete();
        if was_complete && self.best.verdict.standing > Standing::Short {
            self.rounds_since_converged += 1;
            if self.best.verdict.standing == Standing::Safe || self.rounds_since_converged > SPARE_ROUNDS {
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
            if !was_complete || candidate.verdict.beats(&self.best.verdict, 0.0) {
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

    /// Frees the searches and their rows.
    pub fn into_best(self) -> Candidate {
        self.best
    }

    pub fn work(&self) -> u64 {
        self.leader().work()
    }

    pub fn was_cheap(&self) -> bool {
        self.leader().was_cheap()
    }

    fn leader(&self) -> &Search<'a> {
        &self.searches[self.searches.len() - 1].0
    }
}

/// The leader's best net, as the held-out rows judge it.
fn judge(plan: &Plan, searches: &[(Search<'_>, Option<Rows>)]) -> Candidate {
    let stage = searches[searches.len() - 1].0.best();
    let judged: Vec<_> = searches
        .iter()
        .filter_map(|(search, rows)| Some((rows.as_ref()?, Evaluator::new(search.best().net.clone()))))
        .collect();
    let verdict =
        Verdict::new(plan, judged.iter().map(|(rows, net)| (*rows, net)), &stage.errors, stage.net.unknowns());
    Candidate { net: stage.net.clone(), verdict, ridge: stage.ridge.clone(), ceiling: stage.ceiling() }
}
