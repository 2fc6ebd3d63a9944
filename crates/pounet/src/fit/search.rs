//! Grows a net round by round, by whichever move has lately bought the most accuracy for its size.

use rayon::prelude::*;

use super::goal::{Goal, ROUNDING};
use super::moves::{Move, Outset};
use super::plan::Plan;
use super::split::Cut;
use super::stage::{STRUCTURED, Stage};
use super::trainer::{Slimming, Trainer};
use crate::report::StopReason;
use crate::train::{GoOn, Rows, Watched};

/// The moves that compete. Polishing waits until they have all failed, and leaping until it has too.
const RIVALS: [Move; 4] = [Move::Enrich, Move::Split(Cut::Steepest), Move::Bump, Move::Split(Cut::Longest)];
/// A single polynomial that converges at this order needs no cells, and costs far less to train.
const ORDER_WITHOUT_CELLS: f64 = 2.5;
/// Gains in the log of the error: the least that makes a move pay, and the least that is progress.
const PAYS: f64 = 0.03;
const PROGRESS: f64 = 0.15;
/// Times that every move may fail without progress in between.
const PATIENCE: usize = 3;
/// Multiplications that a search may always spend without progress.
const SMALL_WORK: u64 = 3_000_000_000;

/// What a search on more rows takes over from one on fewer.
pub(crate) struct Memory {
    stage: Stage,
    rates: [f64; 4],
}

/// The growth of one net on one set of rows.
pub(crate) struct Search<'a> {
    trainer: Trainer<'a>,
    current: Stage,
    best: Stage,
    /// How often a better net has been found.
    pub improvements: usize,
    /// For each of [`RIVALS`], its rate when it was last tried.
    rates: [f64; 4],
    /// Moves that failed from the current net, with what came of them.
    failed: Vec<(Move, Option<Stage>)>,
    setbacks: usize,
    /// The demerit and the work at the last progress.
    milestone: (f64, u64),
    stuck: bool,
}

impl<'a> Search<'a> {
    /// Fits the smallest net. `aim` is the share of the tolerance to reach.
    pub fn new(plan: &'a Plan, rows: Rows, aim: f64, go_on: GoOn<'_>) -> Watched<Self> {
        Self::resume(plan, rows, aim, None, go_on)
    }

    /// Starts from an earlier search's net, if there was one.
    pub fn resume(plan: &'a Plan, rows: Rows, aim: f64, memory: Option<Memory>, go_on: GoOn<'_>) -> Watched<Self> {
        let Memory { stage, rates } =
            memory.unwrap_or_else(|| Memory { stage: Stage::untrained(plan.first_net()), rates: [f64::INFINITY; 4] });
        let mut trainer = Trainer::new(plan, rows, aim);
        let first = trainer.train(&stage, stage.net.clone(), Slimming::Never, go_on)?;
        trainer.observe(&first, true);
        let milestone = (trainer.goal.demerit(&first), trainer.work());
        Ok(Self {
            milestone,
            trainer,
            current: first.clone(),
            best: first,
            improvements: 0,
            rates,
            failed: Vec::new(),
            setbacks: 0,
            stuck: false,
        })
    }

    pub fn memory(&self) -> Memory {
        Memory { stage: Stage { misses: Vec::new(), squares: Vec::new(), ..self.best.clone() }, rates: self.rates }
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

    pub fn was_cheap(&self) -> bool {
        self.trainer.work() < 8 * SMALL_WORK
    }

    pub fn has_had_setback(&self) -> bool {
        self.setbacks > 0
    }

    pub fn best(&self) -> &Stage {
        &self.best
    }

    pub fn aim(&self) -> f64 {
        self.trainer.goal.aim
    }

    pub fn set_aim(&mut self, aim: f64) {
        self.trainer.goal = Goal::new(self.trainer.plan, aim, self.trainer.rows.len());
        self.milestone = (self.trainer.goal.demerit(&self.best), self.trainer.work());
    }

    /// Whether the best net has the cells that were asked for.
    pub fn complete(&self) -> bool {
        self.trainer.plan.is_complete(&self.best.net)
    }

    pub fn reached_goal(&self) -> bool {
        self.complete() && self.trainer.goal.is_met_by(&self.best)
    }

    pub fn finished(&self) -> bool {
        self.stuck || self.reached_goal()
    }

    /// Why the search can do no better.
    pub fn obstacle(&self) -> StopReason {
        let (plan, best) = (self.trainer.plan, &self.best);
        let next_terms =
            best.net.n_terms() + if plan.degree.is_some() { best.net.n_terms() / best.net.cells() } else { 1 };
        let in_few_rows =
            best.errors.iter().all(|errors| errors.effective_rows() < 0.02 * self.trainer.rows.len() as f64);
        if best.errors.iter().zip(&plan.scatter).all(|(errors, scatter)| errors.rms() < scatter + 1e3 * ROUNDING) {
            StopReason::NoiseFloor
        } else if plan.cells.is_some() && plan.degree.is_some() {
            StopReason::FixedSize
        } else if self.current.capped
            || best.capped
            || next_terms > plan.affordable_terms(&best.net, best.net.cells() + 1)
        {
            StopReason::MaxParams
        } else if best.structure < STRUCTURED
            && !in_few_rows
            && 4 * best.net.unknowns() < self.trainer.rows.len().max(8)
            && !self.reached_goal()
        {
            StopReason::NoiseFloor
        } else if plan.cells.is_some() || plan.degree.is_some() {
            StopReason::FixedSize
        } else {
            StopReason::TooFewRows
        }
    }

    /// Tries one move, or several while the net is small, and returns the one that it kept, if any.
    pub fn round(&mut self, go_on: GoOn<'_>) -> Watched<Option<Move>> {
        let outset = Outset::new(&self.trainer, &self.current, self.setbacks);
        let (moves, is_last) = self.next_moves(&outset);
        let results =
            moves.par_iter().map(|&kind| Ok((kind, outset.attempt(kind, go_on)?))).collect::<Watched<Vec<_>>>()?;
        self.learn_rates(&results);

        let (goal, current) = (&self.trainer.goal, &self.current);
        let rank = |stage: &Stage| (goal.is_met_by(stage), goal.rate(current, stage));
        let paying = results
            .iter()
            .filter_map(|(kind, stage)| Some((*kind, stage.as_ref()?)))
            .filter(|(_, stage)| self.pays(stage));
        let winner =
            paying.reduce(|a, b| if rank(b.1) > rank(a.1) { b } else { a }).map(|(kind, stage)| (kind, stage.clone()));
        let chosen = if winner.is_some() {
            winner
        } else {
            // A net that is no larger and a little better is worth keeping, though not worth growing from.
            for stage in results.iter().filter_map(|(_, stage)| stage.as_ref()) {
                if stage.net.unknowns() <= self.best.net.unknowns() {
                    self.record(stage);
                }
            }
            self.failed.extend(results);
            if is_last { self.recover(go_on)? } else { None }
        };
        let kind = chosen.map(|(kind, stage)| {
            self.adopt(stage);
            kind
        });
        if self.reached_goal() {
            let trimmed = self.trainer.trim(&self.best, go_on)?.filter(|stage| self.trainer.goal.is_met_by(stage));
            self.best = trimmed.unwrap_or_else(|| self.best.clone());
        }
        self.stuck |= self.complete() && self.is_out_of_patience();
        Ok(kind)
    }

    /// Makes a move that another search chose, unless it does harm.
    pub fn follow(&mut self, kind: Move, go_on: GoOn<'_>) -> Watched<()> {
        let outset = Outset::new(&self.trainer, &self.current, 0);
        let stage = if kind == Move::Leap || outset.allows(kind) { outset.attempt(kind, go_on)? } else { None };
        if let Some(stage) =
            stage.filter(|stage| self.trainer.goal.gain(&self.current, stage) > -0.1 || !self.complete())
        {
            self.adopt(stage);
        }
        Ok(())
    }

    /// The moves to try now, and whether none is left after them.
    fn next_moves(&self, outset: &Outset<'_>) -> (Vec<Move>, bool) {
        let open = |kind: Move| outset.allows(kind) && self.failed.iter().all(|(failed, _)| *failed != kind);
        let mut rivals: Vec<_> = RIVALS.into_iter().zip(self.rates).filter(|&(kind, _)| open(kind)).collect();
        let count = match self.current.net.unknowns() {
            _ if self.current.net.cells() == 1 && open(Move::Enrich) && self.rates[0] > ORDER_WITHOUT_CELLS => {
                return (vec![Move::Enrich], rivals.len() == 1);
            }
            ..120 => 4,
            120..200 => 2,
            _ => 1,
        };
        if rivals.is_empty() {
            return (Vec::from_iter(open(Move::Polish).then_some(Move::Polish)), true);
        }
        rivals.sort_by(|a, b| b.1.total_cmp(&a.1));
        (rivals.iter().take(count).map(|&(kind, _)| kind).collect(), rivals.len() <= count && !open(Move::Polish))
    }

    fn learn_rates(&mut self, results: &[(Move, Option<Stage>)]) {
        for (rival, rate) in RIVALS.into_iter().zip(&mut self.rates) {
            *rate = match results.iter().find(|(kind, _)| *kind == rival) {
                Some((_, stage)) => {
                    stage.as_ref().map_or(0.0, |stage| self.trainer.goal.rate(&self.current, stage).max(0.0))
                }
                // A move that has not been tried for a while may have become the better one.
                None => 1.15 * *rate + 0.1,
            };
        }
    }

    fn pays(&self, stage: &Stage) -> bool {
        let (goal, current) = (&self.trainer.goal, &self.current);
        // Creeping along a wave one crest at a time must not put off the leap that resolves it.
        let creeps = goal.rate(current, stage) < 0.4 && self.setbacks == 0 && current.structure > 5.0 * STRUCTURED;
        (goal.gain(current, stage) > PAYS && !creeps && (current.resurfaces || !stage.resurfaces))
            || goal.is_met_by(stage)
            || !self.complete()
    }

    /// Every move failed. Chooses a net to go on from, with bolder moves and more rows, or gives up.
    fn recover(&mut self, go_on: GoOn<'_>) -> Watched<Option<(Move, Stage)>> {
        self.setbacks += 1;
        self.trainer.enlarge_samples(if self.current.structure > 5.0 * STRUCTURED { 1.5 } else { 4.0 });
        let outset = Outset::new(&self.trainer, &self.current, self.setbacks);
        if self.setbacks == 1
            && outset.allows(Move::Leap)
            && let Some(stage) = outset.attempt(Move::Leap, go_on)?
        {
            self.rates[0] = f64::INFINITY;
            return Ok(Some((Move::Leap, stage)));
        }
        let rank = |stage: &Stage| {
            (stage.resurfaces, stage.net.unknowns() <= self.current.net.unknowns(), self.trainer.goal.demerit(stage))
        };
        let tried = self.failed.drain(..).filter_map(|(kind, stage)| Some((kind, stage?)));
        let least_bad = tried.reduce(|a, b| if rank(&b.1) < rank(&a.1) { b } else { a });
        self.stuck = least_bad.is_none();
        Ok(least_bad)
    }

    fn is_out_of_patience(&self) -> bool {
        // With few rows to spare, further gains are small and dear.
        let crowded = 2 * self.current.net.unknowns() > self.trainer.rows.len() && self.trainer.plan.validate;
        let allowed = SMALL_WORK + self.milestone.1 * if crowded { 1 } else { 3 };
        self.setbacks >= if self.current.capped { 1 } else { PATIENCE }
            || self.trainer.work() - self.milestone.1 > allowed
    }

    fn record(&mut self, stage: &Stage) {
        let goal = &self.trainer.goal;
        if goal.gain(&self.best, stage) > 0.0 || goal.is_met_by(stage) || !self.complete() {
            self.best = stage.clone();
            self.improvements += 1;
        }
    }

    fn adopt(&mut self, stage: Stage) {
        let (demerit, was_complete) = (self.trainer.goal.demerit(&stage), self.complete());
        if demerit < self.milestone.0 - PROGRESS || !was_complete {
            (self.milestone, self.setbacks) = ((demerit, self.trainer.work()), 0);
        }
        self.trainer.observe(&stage, self.setbacks == 0);
        self.record(&stage);
        self.failed.clear();
        self.current = stage;
    }
}
