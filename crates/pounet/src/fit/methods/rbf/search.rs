//! Grows a net round by round, by whichever move has lately bought the most accuracy for its size.

use std::sync::Arc;

use rayon::prelude::*;

use super::moves::{Leap, Move, Parent};
use super::split::Direction;
use super::stage::Stage;
use super::target::Target;
use super::trainer::{Slimming, Trainer};
use crate::fit::assess::Errors;
use crate::fit::prepare::Plan;
use crate::net::Net;
use crate::partition::Rbf;
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::report::StopReason;
use crate::train::{GoOn, Rows, Watched};

/// The moves that compete. Retraining waits until they have all failed, and leaping until it has too.
const MOVES: [Move; 4] = [Move::Enrich, Move::Split(Direction::Steepest), Move::Bump, Move::Split(Direction::Longest)];
/// A single polynomial that converges at this order needs no cells, and costs far less to train.
const ORDER_WITHOUT_CELLS: f64 = 2.5;
/// Gains in the log of the error: the least that makes a move pay, and the least that is progress.
const PAYS: f64 = 0.03;
const PROGRESS: f64 = 0.15;
/// Without progress, a search ends after as many multiplications as led to the last and this many more, or when
/// every move has failed so many times.
const PATIENCE: u64 = 1_500_000_000;
const MOST_SETBACKS: usize = 3;
/// A target that is this share of the error is near, and is worth up to three times the patience.
const NEAR: f64 = 0.2;

/// What a search on more rows takes over from one on fewer.
#[derive(Clone)]
pub(crate) struct Memory {
    stage: Stage,
    rates: [f64; 4],
    rows_per_unknown: f64,
}

/// The growth of one net on one set of rows.
pub(crate) struct Search {
    trainer: Trainer,
    current: Stage,
    best: Stage,
    /// How often a better net has been found.
    pub improvements: usize,
    /// For each of [`MOVES`], its rate when it was last tried.
    rates: [f64; 4],
    /// Moves that failed from the current net, with what came of them.
    failed: Vec<(Move, Option<Stage>)>,
    setbacks: usize,
    leap: Option<Leap>,
    /// The objective and the work at the last progress.
    milestone: (f64, u64),
    stuck: bool,
}

impl Search {
    /// Fits the smallest net, or an earlier search's. `aim` is the share of the tolerance to reach.
    pub fn new(plan: &Plan, rows: Arc<Rows>, aim: f64, memory: Option<Memory>, go_on: GoOn<'_>) -> Watched<Self> {
        let Memory { stage, rates, rows_per_unknown } = memory.unwrap_or_else(|| {
            let terms = Terms::total_degree(plan.degree.unwrap_or(0), &plan.caps);
            let polynomials = vec![Polynomial::zero(Frame::unit(plan.caps.len()), terms, plan.outputs())];
            let net = Net { partition: Rbf::single(plan.metric, &plan.varies()), polynomials };
            Memory { stage: Stage::untrained(net), rates: [f64::INFINITY; 4], rows_per_unknown: 0.0 }
        });
        let mut trainer = Trainer::new(plan, rows, aim);
        if rows_per_unknown > 0.0 {
            trainer.recall(&stage.net, rows_per_unknown);
        }
        let first = trainer.train(&stage, stage.net.clone(), Slimming::Never, go_on)?;
        trainer.observe(&first, true);
        let milestone = (trainer.target.objective(&first), trainer.work());
        Ok(Self {
            milestone,
            trainer,
            current: first.clone(),
            best: first,
            improvements: 0,
            rates,
            failed: Vec::new(),
            setbacks: 0,
            leap: None,
            stuck: false,
        })
    }

    /// Lets every move take all the steps that pay, which costs time and saves parameters and rows.
    pub fn train_fully(&mut self) {
        self.trainer.free_work = u64::MAX;
    }

    pub fn memory(&self) -> Memory {
        Memory { stage: self.best.without_rows(), rates: self.rates, rows_per_unknown: self.trainer.rows_per_unknown }
    }

    pub fn rows(&self) -> &Rows {
        &self.trainer.rows
    }

    /// Of the net that the next round grows from.
    pub fn unknowns(&self) -> usize {
        self.current.net.unknowns()
    }

    pub fn work(&self) -> u64 {
        self.trainer.work()
    }

    pub fn has_had_setback(&self) -> bool {
        self.setbacks > 0 && !self.is_leaping()
    }

    pub fn is_leaping(&self) -> bool {
        self.leap.is_some()
    }

    pub fn best(&self) -> &Stage {
        &self.best
    }

    pub fn aim(&self) -> f64 {
        self.trainer.target.aim
    }

    pub fn set_aim(&mut self, aim: f64) {
        self.trainer.target = Target::new(&self.trainer.plan.goal, aim, self.trainer.rows.len());
        self.milestone = (self.trainer.target.objective(&self.best), self.trainer.work());
    }

    /// Whether the best net has the cells that were asked for.
    pub fn is_complete(&self) -> bool {
        self.trainer.is_complete(&self.best.net)
    }

    pub fn has_reached_target(&self) -> bool {
        self.is_complete() && self.trainer.target.is_met_by(&self.best)
    }

    pub fn has_ended(&self) -> bool {
        self.stuck || self.has_reached_target()
    }

    /// The limit that keeps the net from growing, if one does.
    pub fn limit(&self) -> Option<StopReason> {
        let (plan, net) = (&self.trainer.plan, &self.best.net);
        let next_terms = net.n_terms() + if plan.degree.is_some() { net.n_terms() / net.cells() } else { 1 };
        let is_capped =
            self.current.capped || self.best.capped || next_terms > self.trainer.affordable_terms(net, net.cells() + 1);
        if is_capped && plan.cells.and(plan.degree).is_none() {
            Some(StopReason::MaxParams)
        } else {
            plan.cells.or(plan.degree).map(|_| StopReason::FixedSize)
        }
    }

    /// Tries one move, or several while the net is small, and returns the one that it kept, if any.
    pub fn round(&mut self, go_on: GoOn<'_>) -> Watched<Option<Move>> {
        let chosen = match self.leap.take() {
            Some(leap) => self.leap_on(leap, go_on)?,
            None => self.compete(go_on)?,
        };
        let kind = chosen.map(|(kind, stage)| {
            self.adopt(stage);
            kind
        });
        if self.has_reached_target() {
            let trimmed = self.trainer.trim(&self.best, go_on)?.filter(|stage| self.trainer.target.is_met_by(stage));
            self.best = trimmed.unwrap_or_else(|| self.best.clone());
        }
        self.stuck |= self.is_complete() && !self.is_leaping() && self.is_out_of_patience();
        Ok(kind)
    }

    fn compete(&mut self, go_on: GoOn<'_>) -> Watched<Option<(Move, Stage)>> {
        let parent = Parent::new(&self.trainer, &self.current, self.setbacks);
        let (moves, is_last) = self.next_moves(&parent);
        let results =
            moves.par_iter().map(|&kind| Ok((kind, parent.attempt(kind, go_on)?))).collect::<Watched<Vec<_>>>()?;
        self.learn_rates(&results);

        let (target, current) = (&self.trainer.target, &self.current);
        let rank = |stage: &Stage| (target.is_met_by(stage), target.rate(current, stage));
        let paying = results
            .iter()
            .filter_map(|(kind, stage)| Some((*kind, stage.as_ref()?)))
            .filter(|(_, stage)| self.pays(stage));
        let winner =
            paying.reduce(|a, b| if rank(b.1) > rank(a.1) { b } else { a }).map(|(kind, stage)| (kind, stage.clone()));
        if winner.is_some() {
            return Ok(winner);
        }
        // A net that is no larger and a little better is worth keeping, though not worth growing from.
        for stage in results.iter().filter_map(|(_, stage)| stage.as_ref()) {
            if stage.net.unknowns() <= self.best.net.unknowns() {
                self.record(stage);
            }
        }
        self.failed.extend(results);
        if is_last || moves.is_empty() { self.recover(go_on) } else { Ok(None) }
    }

    /// Makes a move that another search chose, unless it does harm.
    pub fn follow(&mut self, kind: Move, go_on: GoOn<'_>) -> Watched<()> {
        let parent = Parent::new(&self.trainer, &self.current, 0);
        let stage = if parent.allows(kind) { parent.attempt(kind, go_on)? } else { None };
        if let Some(stage) =
            stage.filter(|stage| self.trainer.target.gain(&self.current, stage) > -0.1 || !self.is_complete())
        {
            self.adopt(stage);
        }
        Ok(())
    }

    /// The moves to try now, and whether none is left after them.
    fn next_moves(&self, parent: &Parent<'_>) -> (Vec<Move>, bool) {
        let open = |kind: Move| parent.allows(kind) && self.failed.iter().all(|(failed, _)| *failed != kind);
        let mut open_moves: Vec<_> = MOVES.into_iter().zip(self.rates).filter(|&(kind, _)| open(kind)).collect();
        let count = match self.current.net.unknowns() {
            _ if self.current.net.cells() == 1 && open(Move::Enrich) && self.rates[0] > ORDER_WITHOUT_CELLS => {
                return (vec![Move::Enrich], open_moves.len() == 1);
            }
            ..120 => 4,
            120..200 => 2,
            _ => 1,
        };
        if open_moves.is_empty() {
            return (Vec::from_iter(open(Move::Retrain).then_some(Move::Retrain)), true);
        }
        open_moves.sort_by(|a, b| b.1.total_cmp(&a.1));
        (
            open_moves.iter().take(count).map(|&(kind, _)| kind).collect(),
            open_moves.len() <= count && !open(Move::Retrain),
        )
    }

    fn learn_rates(&mut self, results: &[(Move, Option<Stage>)]) {
        for (tried, rate) in MOVES.into_iter().zip(&mut self.rates) {
            *rate = match results.iter().find(|(kind, _)| *kind == tried) {
                Some((_, stage)) => {
                    stage.as_ref().map_or(0.0, |stage| self.trainer.target.rate(&self.current, stage).max(0.0))
                }
                // A move that has not been tried for a while may have become the better one.
                None => 1.15 * *rate + 0.1,
            };
        }
    }

    fn pays(&self, stage: &Stage) -> bool {
        let (target, current) = (&self.trainer.target, &self.current);
        // Creeping along a wave one crest at a time must not put off the leap that resolves it. A plane is no crest.
        let creeps = target.rate(current, stage) < 0.4
            && target.gain(current, stage) < 0.3
            && self.setbacks == 0
            && stage.net.unknowns() > 1 + stage.net.inputs()
            && current.structure > 5.0 * Errors::STRUCTURED
            && self.may_be_wave();
        (target.gain(current, stage) > PAYS * current.removable()
            && !creeps
            && (current.resurfaces || !stage.resurfaces))
            || target.is_met_by(stage)
            || !self.is_complete()
    }

    /// Every move failed. Chooses a net to go on from, with bolder moves and more rows, or gives up.
    fn recover(&mut self, go_on: GoOn<'_>) -> Watched<Option<(Move, Stage)>> {
        self.setbacks += 1;
        self.trainer.enlarge_samples(if self.current.structure > 5.0 * Errors::STRUCTURED { 1.5 } else { 4.0 });
        let may_leap = self.may_be_wave() || !self.trainer.plan.goal.validate;
        if self.setbacks == 1 && may_leap { self.leap_on(Leap::default(), go_on) } else { Ok(self.least_bad()) }
    }

    /// Whether neighbours' errors agree, and are spread widely.
    fn may_be_wave(&self) -> bool {
        let is_spread = |errors: &Errors| errors.effective_rows() > 0.05 * self.trainer.rows.len() as f64;
        self.current.structure > Errors::STRUCTURED && self.current.errors.iter().any(is_spread)
    }

    fn leap_on(&mut self, leap: Leap, go_on: GoOn<'_>) -> Watched<Option<(Move, Stage)>> {
        Ok(match Parent::new(&self.trainer, &self.current, self.setbacks).leap(leap, go_on)? {
            Leap { last: None, best: None } => self.least_bad(),
            Leap { last: None, best: Some(stage) } => {
                self.rates[0] = f64::INFINITY;
                Some((Move::Leap, stage))
            }
            leap => {
                self.leap = Some(leap);
                None
            }
        })
    }

    fn least_bad(&mut self) -> Option<(Move, Stage)> {
        let rank = |stage: &Stage| {
            (
                stage.resurfaces,
                stage.net.unknowns() <= self.current.net.unknowns(),
                self.trainer.target.objective(stage),
            )
        };
        let tried = self.failed.drain(..).filter_map(|(kind, stage)| Some((kind, stage?)));
        let least_bad = tried.reduce(|a, b| if rank(&b.1) < rank(&a.1) { b } else { a });
        self.stuck = least_bad.is_none();
        least_bad
    }

    fn is_out_of_patience(&self) -> bool {
        // With few rows to spare, further gains are small and dear.
        let crowded = 2 * self.current.net.unknowns() > self.trainer.rows.len() && self.trainer.plan.goal.validate;
        let is_near = self.trainer.target.slack(&self.best).all(|slack| slack > NEAR);
        let share = if crowded {
            0.5
        } else if is_near {
            1.0 + 2.0 * self.current.removable()
        } else {
            1.0
        };
        let allowed = PATIENCE + (share * self.milestone.1 as f64) as u64;
        self.setbacks >= if self.current.capped { 1 } else { MOST_SETBACKS } || self.work() - self.milestone.1 > allowed
    }

    fn record(&mut self, stage: &Stage) {
        let target = &self.trainer.target;
        if target.gain(&self.best, stage) > 0.0 || target.is_met_by(stage) || !self.is_complete() {
            self.best = stage.clone();
            self.improvements += 1;
        }
    }

    fn adopt(&mut self, stage: Stage) {
        let (objective, was_complete) = (self.trainer.target.objective(&stage), self.is_complete());
        if objective < self.milestone.0 - PROGRESS * self.current.removable() || !was_complete {
            (self.milestone, self.setbacks) = ((objective, self.trainer.work()), 0);
        }
        self.trainer.observe(&stage, self.setbacks == 0);
        self.record(&stage);
        self.failed.clear();
        self.current = stage;
    }
}
