//! An RBF net that grows until rows that it never sees say to stop.
//!
//! A large table holds some rows out of one search. A small one has a search for each fold, and one more, the
//! leader, with every row.

mod bump;
mod cells;
mod corners;
mod enrich;
mod estimate;
mod moves;
mod search;
mod split;
mod stage;
mod target;
mod trainer;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rayon::prelude::*;

use super::{Best, Budget, Method, Pause};
use crate::error::Result;
use crate::fit::assess::{Assessment, Errors, Score, Standing, errors_on};
use crate::fit::candidate::Candidate;
use crate::fit::prepare::{Plan, Prepared};
use crate::limits::MAX_UNKNOWNS;
use crate::net::{Body, Evaluator, Net};
use crate::partition::Rbf;
use crate::polynomial::Terms;
use crate::report::{StopReason, Validation};
use crate::train::{GoOn, LeastSquares, Rows, Watched, solve};
use stage::Stage;

pub(crate) use moves::Move;
pub(crate) use search::{Memory, Search};

/// Times in a row that the leader may think itself better without the held-out rows agreeing.
const MOST_MISLED: usize = 5;
/// Rounds that may be spent on making a converged net safe.
const SPARE_ROUNDS: usize = 3;
/// A net with fewer unknowns is cheap to grow again.
const SMALL_NET: usize = 300;

pub(crate) struct GrownNet<'a> {
    prepared: Arc<Prepared<'a>>,
    plan: Plan,
    /// The last is the leader, and supplies the net.
    searches: Vec<Search>,
    /// Of a search on a smaller sample.
    memory: Option<Memory>,
    best: Best<Stage>,
    /// Moves of the leader that the others have yet to make.
    backlog: Vec<Move>,
    rounds_since_converged: usize,
    /// The work and the best score after each round.
    course: Vec<(u64, Score)>,
    is_paused: bool,
    least_on_rows: f64,
}

impl<'a> GrownNet<'a> {
    pub fn new(prepared: &Arc<Prepared<'a>>) -> Result<Self> {
        let mut plan = prepared.plan.clone();
        let terms =
            Terms::count_total_degree(plan.degree.unwrap_or(0), &plan.caps).saturating_mul(plan.cells.unwrap_or(1));
        plan.check_size(terms, plan.gate_params(), plan.gate_params())?;
        let needed = (terms + plan.gate_params()) * if plan.degree.is_some() { 1 } else { 2 };
        plan.max_unknowns = plan.max_unknowns.max(needed).min(MAX_UNKNOWNS);
        let (prepared, searches, backlog) = (Arc::clone(prepared), Vec::new(), Vec::new());
        Ok(Self {
            prepared,
            plan,
            searches,
            memory: None,
            best: Best::NONE,
            backlog,
            rounds_since_converged: 0,
            course: Vec::new(),
            is_paused: false,
            least_on_rows: f64::INFINITY,
        })
    }

    fn grow(&mut self, budget: &Budget<'_>) -> Watched<()> {
        let go_on = &|| budget.go_on();
        if self.searches.is_empty() {
            let (plan, training) = (&self.plan, &self.prepared.folds().training);
            let count = if self.prepared.view.validation == Validation::Holdout { 1 } else { training.len() };
            let start = |rows| Search::new(plan, Arc::clone(rows), plan.goal.aim(), self.memory.clone(), go_on);
            self.searches = training[..count].par_iter().map(start).collect::<Watched<_>>()?;
            self.judge(budget, true);
        }
        while !self.has_ended() {
            if self.leader().work() > budget.work && self.leader().is_complete() {
                self.is_paused = true;
                break;
            }
            if self.searches.iter().all(Search::has_ended) {
                // The searches were too sure of themselves, so those that can go on must aim lower.
                let aim = 0.6 * self.leader().aim();
                self.searches.iter_mut().for_each(|search| search.set_aim(aim));
            }
            let was_incomplete = !self.leader().is_complete();
            if self.round(go_on)? {
                self.judge(budget, was_incomplete);
            }
            self.course.extend(self.best.kept.as_ref().map(|kept| (self.leader().work(), kept.2)));
            let standing = self.best.kept.as_ref().map(|kept| kept.1.standing());
            self.rounds_since_converged += usize::from(!was_incomplete && standing > Some(Standing::Short));
        }
        Ok(())
    }

    fn has_ended(&self) -> bool {
        let leader = self.leader();
        leader.is_complete() && (self.best.is_safe() || self.rounds_since_converged > SPARE_ROUNDS)
            || self.best.idle >= MOST_MISLED
            || leader.has_ended() && !leader.has_reached_target()
            || leader.aim() < 0.01 && self.searches.iter().all(Search::has_ended)
    }

    /// Says whether there is anything new to judge.
    fn round(&mut self, go_on: GoOn<'_>) -> Watched<bool> {
        let Some((leader, folds)) = self.searches.split_last_mut() else { return Ok(false) };
        let folds = folds.par_iter_mut().filter(|search| !search.has_ended());
        if leader.has_ended() {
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

    /// Offers the leader's best net, as the held-out rows judge it. It `replaces` one that lacks cells or rows.
    fn judge(&mut self, budget: &Budget<'_>, replaces: bool) {
        let (folds, stage) = (self.prepared.folds(), self.leader().best().without_rows());
        let nets =
            self.searches.iter().take(folds.held_out.len()).map(|search| Evaluator::new(search.best().net.clone()));
        let held_out = folds.errors(&nets.collect::<Vec<_>>());
        let (assessment, size) =
            (Assessment::new(&self.plan.goal, Some(&stage.errors), held_out.as_deref()), stage.net.size());
        let stage = Stage { remote: self.remote_errors(&stage), ..stage };
        // No search can learn what is beside a sheet, so that is only told at the end.
        let assessment = if self.plan.goal.is_on_sheet {
            assessment
        } else {
            assessment.with_region(&self.plan.goal, &stage.remote)
        };
        // While the errors on the rows still fall fast, those far from them may follow.
        let on_rows = assessment.0[assessment.worst()].on_rows;
        let is_gaining = !stage.remote.is_empty() && on_rows < 0.7 * self.least_on_rows;
        self.least_on_rows = if is_gaining || replaces { on_rows } else { self.least_on_rows };
        if replaces {
            self.best = Best::NONE;
        }
        self.best.offer(&self.prepared, budget, (stage, assessment), (size.0, size.1), 0.0);
        self.best.idle *= usize::from(!is_gaining);
    }

    /// Far from the rows, leverage misses a cell that comes up again. The nets of the folds then all differ from it.
    fn remote_errors(&self, stage: &Stage) -> Vec<Errors> {
        let Some(remote) = self.plan.remote.as_ref().filter(|_| self.searches.len() > 1) else {
            return stage.remote.clone();
        };
        let values = |net: &Net<Rbf>| remote.values(&Evaluator::new(net.clone()), self.plan.outputs());
        let folds: Vec<_> =
            self.searches[..self.searches.len() - 1].iter().map(|fold| values(&fold.best().net)).collect();
        let raised = |(output, (errors, own)): (usize, (&Errors, Vec<f64>))| {
            let least = |(probe, own): (usize, f64)| {
                folds.iter().map(|fold| (fold[output][probe] - own).abs()).fold(f64::MAX, f64::min)
            };
            errors.no_better_than(Errors::new(
                &own.into_iter().enumerate().map(least).collect::<Vec<_>>(),
                remote.weights(),
            ))
        };
        stage.remote.iter().zip(values(&stage.net)).enumerate().map(raised).collect()
    }

    fn leader(&self) -> &Search {
        &self.searches[self.searches.len() - 1]
    }
}

impl<'a> Method<'a> for GrownNet<'a> {
    fn advance(&mut self, budget: &Budget<'_>) -> Option<Candidate<'a>> {
        self.is_paused = false;
        let halt = self.grow(budget).err();
        let (stage, assessment, _) = self.best.kept.as_ref()?;
        let refitted =
            self.plan.goal.validate.then(|| on_every_row(stage, self.prepared.folds().all(), &|| budget.go_on()));
        let net = refitted.and_then(Result::ok).unwrap_or_else(|| stage.net.clone());
        let limit = halt.or_else(|| self.leader().limit()).or(self.is_paused.then_some(StopReason::MaxParams));
        let assessment = assessment.clone();
        let assessment = if self.plan.goal.is_on_sheet {
            assessment.with_region(&self.plan.goal, &stage.remote)
        } else {
            assessment
        };
        Some(Candidate::new(&self.prepared, Body::Rbf(Evaluator::new(net)), assessment, limit))
    }

    fn paused(&self) -> Option<Pause> {
        let &(work, score) = self.course.last().filter(|_| self.is_paused)?;
        let earlier = self.course.iter().rfind(|(then, _)| 3 * then <= work);
        let gain = earlier.map_or(f64::INFINITY, |earlier| score.gain(earlier.1));
        Some(Pause { work, gain, is_leaping: self.leader().is_leaping() })
    }

    fn take_rows(&mut self, prepared: &Arc<Prepared<'a>>) {
        // Cells at a kink have settled between the rows that they saw, and do better to start again.
        let is_settled = |leader: &Search| {
            leader.unknowns() < SMALL_NET
                && leader.best().errors.iter().any(|own| own.is_concentrated(leader.rows().len()))
        };
        self.memory = self.searches.pop().filter(|leader| !is_settled(leader)).map(|leader| leader.memory());
        self.course.clear();
        (self.prepared, self.searches, self.best, self.rounds_since_converged) =
            (Arc::clone(prepared), Vec::new(), Best::NONE, 0);
    }
}

/// Solves for a net's coefficients on all rows. Its partition stays the one that was validated.
fn on_every_row(stage: &Stage, rows: &Rows, go_on: GoOn<'_>) -> Watched<Net<Rbf>> {
    let (mut net, work) = (stage.net.clone(), &AtomicU64::new(0));
    let problem =
        LeastSquares { ridge: stage.ridge.clone(), ..LeastSquares::new(rows, 0.0, stage.ceiling(), work, go_on) };
    let refitted = solve(&problem, net.clone())?.net;
    let [before, after] = [&net, &refitted].map(|net| errors_on(rows, &Evaluator::new(net.clone())));
    for output in (0..net.outputs()).filter(|&output| after[output].rms() <= before[output].rms()) {
        net.set_coefficients(output, refitted.coefficients(output));
    }
    Ok(net)
}
