//! Grows a net round by round, by whichever move has lately bought the most accuracy for its size.

use rayon::prelude::*;

use super::plan::Plan;
use super::sample::Sampler;
use super::split::{Cut, split, worst_cells};
use super::stage::{Bench, Stage};
use super::survey::{Extent, reframe, survey};
use super::enrich;
use crate::knob;
use crate::net::Net;
use crate::partition::Rbf;
use crate::report::{Norm, StopReason};
use crate::train::{INITIAL_DAMPING, Rows, Watched};

/// Below this relative error there is only rounding.
const ROUNDING: f64 = 2e-15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Move {
    Enrich,
    Split(Cut),
    Bump,
    /// More steps at the same size.
    Polish,
    /// Twice the size, whether it helps or not: a wave shows no gain until it is resolved.
    Leap,
}

const MOVES: [Move; 5] = [Move::Enrich, Move::Split(Cut::Steepest), Move::Bump, Move::Split(Cut::Longest), Move::Polish];

pub(super) type GoOn<'a> = &'a (dyn Fn() -> Watched<()> + Sync);

/// The growth of one net on one set of rows.
pub(super) struct Search<'a> {
    plan: &'a Plan,
    rows: Rows,
    corners: Option<super::corners::Corners>,
    sampler: Sampler,
    /// The share of the tolerance that the search aims at.
    aim: f64,
    goal: Vec<f64>,
    current: Stage,
    best: Stage,
    /// For each of [`MOVES`], the fall in log error for each rise in log size when last tried.
    rates: [f64; 5],
    /// Moves that failed from the current net, with what came of them.
    failed: Vec<(Move, Option<Stage>)>,
    /// How often every move has failed since the best net was found.
    setbacks: usize,
    rows_per_unknown: f64,
    improvements: usize,
    stuck: bool,
}

impl<'a> Search<'a> {
    /// Fits the smallest net, which nothing interrupts.
    pub fn new(plan: &'a Plan, rows: Rows, aim: f64, go_on: GoOn<'_>) -> Watched<Self> {
        let untrained = Stage::untrained(plan.first_net(), INITIAL_DAMPING);
        let mut search = Self {
            plan,
            corners: super::corners::Corners::new(&rows, &plan.edges).filter(|_| plan.validate),
            sampler: Sampler::new(rows.len(), plan.seed),
            rows,
            aim,
            goal: Vec::new(),
            current: untrained.clone(),
            best: untrained,
            rates: [f64::INFINITY, f64::INFINITY, f64::INFINITY, f64::INFINITY, 0.0],
            failed: Vec::new(),
            setbacks: 0,
            rows_per_unknown: knob("RPU", 6.0),
            improvements: 0,
            stuck: false,
        };
        search.set_aim(aim);
        let net = search.current.net.clone();
        let first = search.bench(net.unknowns(), go_on).train(&search.current, net, false, 0)?;
        search.best = first.clone();
        search.adopt(first);
        Ok(search)
    }

    pub fn best(&self) -> &Stage {
        &self.best
    }

    /// How often a better net has been found.
    pub fn improvements(&self) -> usize {
        self.improvements
    }

    pub fn aim(&self) -> f64 {
        self.aim
    }

    pub fn set_aim(&mut self, aim: f64) {
        self.aim = aim;
        // Scatter among repeated rows takes its part of the tolerance. If it takes all, stop well below it.
        let goal = |(tolerance, scatter): (&f64, &f64)| aim * (tolerance.powi(2) - scatter.powi(2)).max((0.03 * scatter).powi(2)).sqrt();
        self.goal = self.plan.tolerance.iter().zip(&self.plan.scatter).map(goal).map(|goal| goal.max(ROUNDING)).collect();
    }

    /// Whether the best net has the cells that were asked for.
    pub fn complete(&self) -> bool {
        self.plan.cells.is_none_or(|cells| self.best.net.cells() >= cells)
    }

    pub fn reached_goal(&self) -> bool {
        self.complete() && self.meets_goal(&self.best)
    }

    pub fn finished(&self) -> bool {
        self.stuck || self.reached_goal()
    }

    /// Why the search can do no better.
    pub fn obstacle(&self) -> StopReason {
        let net = &self.best.net;
        let next_size = net.n_terms() + if self.plan.degree.is_some() { net.n_terms() / net.cells() } else { 1 };
        if self.reached_goal() || self.best.errors.iter().all(|errors| errors.rms() < 1e3 * ROUNDING) {
            StopReason::NoiseFloor
        } else if self.plan.cells.is_some() && self.plan.degree.is_some() {
            StopReason::FixedSize
        } else if self.current.capped || self.best.capped || next_size > self.plan.affordable_terms(net, net.cells() + 1) {
            StopReason::MaxParams
        } else if self.best.structure < STRUCTURE {
            StopReason::NoiseFloor
        } else if self.plan.cells.is_some() || self.plan.degree.is_some() {
            StopReason::FixedSize
        } else {
            StopReason::TooFewRows
        }
    }

    fn error(&self, stage: &Stage, output: usize) -> f64 {
        let errors = &stage.errors[output];
        if self.plan.norm == Norm::Rms && self.plan.validate { errors.rms_bound() } else { self.plan.measure(errors) }
    }

    fn meets_goal(&self, stage: &Stage) -> bool {
        self.goal.iter().enumerate().all(|(output, &goal)| self.error(stage, output) <= goal)
    }

    /// The log of the error, summed over the outputs, with little credit for passing the goal.
    fn merit(&self, stage: &Stage) -> f64 {
        let log_error = |(output, goal): (usize, &f64)| {
            let errors = &stage.errors[output];
            // The worst row is too erratic to steer by alone.
            let error = (stage.at_rows[output].max(0.1 * errors.rms()) * self.plan.measure(errors)).sqrt();
            error.hypot(0.5 * goal * error / self.plan.measure(errors).max(1e-300)).max(1e-300).ln()
        };
        let chance = if self.plan.validate { knob("PEN", 0.5) * stage.net.unknowns() as f64 / self.rows.len() as f64 } else { 0.0 };
        self.goal.iter().enumerate().map(log_error).sum::<f64>() / self.goal.len() as f64 + chance + stage.errors.iter().map(|errors| errors.size_penalty(stage.net.unknowns())).fold(0.0, f64::max)
    }

    fn rate(&self, stage: &Stage) -> f64 {
        let size = |stage: &Stage| stage.net.n_terms() as f64 + knob("GW", 1.5) * (stage.net.unknowns() - stage.net.n_terms()) as f64 + knob("SIZE0", 10.0);
        (self.merit(&self.current) - self.merit(stage)) / (size(stage) / size(&self.current)).ln().max(knob("MINLOG", 0.15))
    }

    /// Tries one move, or several while the net is small, and keeps the best result.
    pub fn round(&mut self, go_on: GoOn<'_>) -> Watched<Option<Move>> {
        let mut extents = survey(&self.current.net, &self.rows, &self.current.squares);
        let net = reframe(&self.current.net, &mut extents, self.plan.cells.is_none());
        let moves = self.next_moves(&net);
        let degree = net.polynomials.iter().map(|p| p.terms.degree()).max().unwrap_or(1).max(1) as f64;
        let ebias = knob("EBIAS", 1.0) * if net.cells() > 1 { (knob("DEG0", 99.0) / degree).min(1.0).powf(knob("DEGP", 1.0)) } else { 1.0 };
        let attempts: Vec<_> = moves.par_iter().map(|&kind| self.attempt(kind, &net, &extents, go_on)).collect();
        let mut results = Vec::new();
        for (&kind, attempt) in moves.iter().zip(attempts) {
            let stage = attempt?.filter(|stage| self.merit(stage).is_finite());
            if knob("TRACE", 0.0) > 0.0 && let Some(s) = &stage {
                eprintln!("  {kind:?} cells {} deg {} P {} fit {:.2e} est {:.2e} bound {:.2e} rate {:.2} z {:.1} GF {:.2} mu {:.0e}", s.net.cells(), s.net.polynomials.iter().map(|p| p.terms.degree()).max().unwrap(), s.net.unknowns(), s.fitted[0], s.errors[0].rms(), s.errors[0].rms_bound(), self.rate(s), s.structure, crate::count(0) as f64 * 1e-9, s.damping);
            }
            self.rates[index(kind)] = stage.as_ref().map_or(0.0, |stage| self.rate(stage).max(0.0)) * if kind == Move::Enrich { ebias } else { 1.0 };
            results.push((kind, stage));
        }
        if knob("TRACE", 0.0) > 0.0 { eprintln!(); }
        for kind in MOVES.into_iter().filter(|kind| !moves.contains(kind)) {
            // A move that has not been tried for a while may have become the better one.
            self.rates[index(kind)] = self.rates[index(kind)] * knob("AGE", 1.15) + knob("AGE0", 0.1);
        }
        let pays = |stage: &Stage| self.merit(stage) < self.merit(&self.current) - knob("PAYS", 0.03) && (self.rate(stage) > knob("CREEP", 0.4) || self.setbacks > 0 || self.current.structure < 5.0 * STRUCTURE) || self.meets_goal(stage) || !self.complete();
        let bias = |kind| if kind == Move::Enrich { ebias } else { 1.0 };
        let stages = results.iter().filter_map(|(kind, stage)| Some((*kind, stage.as_ref()?))).filter(|(_, stage)| pays(stage));
        if let Some((kind, winner)) = stages.max_by(|(ka, a), (kb, b)| self.meets_goal(a).cmp(&self.meets_goal(b)).then((self.rate(a) * bias(*ka)).total_cmp(&(self.rate(b) * bias(*kb))))) {
            self.adopt(winner.clone());
            self.trim(go_on)?;
            return Ok(Some(kind));
        }
        for stage in results.iter().filter_map(|(_, stage)| stage.as_ref()) {
            if self.merit(stage) < self.merit(&self.best) && stage.net.unknowns() <= self.best.net.unknowns() {
                self.best = stage.clone();
                self.improvements += 1;
            }
        }
        self.failed.extend(results);
        if self.next_moves(&net).is_empty() { self.recover(&net, &extents, go_on) } else { Ok(None) }
    }

    /// Gives up terms for as long as the net is well within its goal.
    fn trim(&mut self, go_on: GoOn<'_>) -> Watched<()> {
        let slack = |output: usize| (knob("TSLACK", 0.85) * self.goal[output] / self.error(&self.best, output).max(1e-100)).powi(2);
        let slack: Vec<f64> = (0..self.goal.len()).map(slack).collect();
        if self.reached_goal() && self.plan.degree.is_none() && slack.iter().all(|&slack| slack > 1.3) {
            let trimmed = self.bench(self.best.net.unknowns(), go_on).trim(&self.best, &slack)?;
            if let Some(stage) = trimmed.filter(|stage| self.meets_goal(stage)) {
                if knob("TRACE", 0.0) > 0.0 { eprintln!("trim to {} {:.2e}", stage.net.unknowns(), stage.errors[0].rms()); }
                self.best = stage;
            }
        }
        Ok(())
    }

    fn next_moves(&self, net: &Net<Rbf>) -> Vec<Move> {
        let may_split = net.cells() < self.plan.max_cells(net, self.rows.len());
        let applies = |&kind: &Move| match kind {
            Move::Enrich => self.plan.degree.is_none() && self.complete(),
            Move::Split(cut) => may_split && (cut == Cut::Longest || net.inputs() > 1 && net.n_terms() > net.cells()),
            Move::Polish => net.cells() > 1 && self.complete(),
            Move::Leap => false,
            Move::Bump => may_split && self.plan.degree.is_none() && self.complete() && self.current.structure > STRUCTURE && net.n_terms() > 1 && knob("BUMP", 1.0) > 0.0,
        };
        let mut moves: Vec<Move> = MOVES.into_iter().filter(applies).filter(|kind| self.failed.iter().all(|(failed, _)| failed != kind)).collect();
        moves.sort_by(|&a, &b| self.rates[index(b)].total_cmp(&self.rates[index(a)]));
        if net.cells() == 1 && moves.contains(&Move::Enrich) && self.rates[0] > knob("SOLO", 2.5) {
            return vec![Move::Enrich];
        }
        if moves.len() > 1 && knob("POLISH", 0.0) == 0.0 {
            moves.retain(|&kind| kind != Move::Polish);
        }
        let size = net.unknowns() as f64;
        moves.truncate(if size == 1.0 { 1 } else if size < knob("RACE3", 120.0) { knob("RACEN", 4.0) as usize } else if size < knob("RACE2", 200.0) { 2 } else { 1 });
        moves
    }

    fn attempt(&self, kind: Move, net: &Net<Rbf>, extents: &[Extent], go_on: GoOn<'_>) -> Watched<Option<Stage>> {
        let steps = knob("STEPS", 30.0) as usize;
        let boldness = 1 + self.setbacks.min(2);
        let stage = match kind {
            Move::Enrich => {
                let layers = if net.cells() == 1 && net.n_terms() > 1 { 2.max(net.polynomials[0].terms.degree() / 4) } else if net.n_terms() == 1 && self.setbacks == 0 { 1 } else { knob("LAYERS", 2.0) as usize };
                let Some(wider) = enrich::candidates(net, extents, &self.plan.caps, layers * boldness) else { return Ok(None) };
                let wanted = ((net.n_terms() as f64 * knob("GROW", 2.0)) as usize).max(32 * boldness + net.inputs());
                let room = (self.plan.affordable_terms(net, net.cells()) * 5 / 4 + 32).min(self.plan.determinable_terms(net, self.rows.len()));
                let max_terms = wanted.min(room).min(wider.n_terms());
                if max_terms <= net.n_terms() {
                    return Ok(None);
                }
                let bench = self.bench(net.unknowns() + max_terms - net.n_terms(), go_on);
                let enriched = enrich::screen(&bench.problem(&self.current), net, wider, max_terms)?;
                bench.train(&self.current, enriched, true, knob("ESTEPS", 30.0) as usize)?
            }
            Move::Split(cut) => {
                let room = self.plan.max_cells(net, self.rows.len()) - net.cells();
                let cells = if self.complete() {
                    let (share, most) = if self.setbacks > 0 { (0.9, 1.0) } else { (knob("SHARE", 0.6), knob("MOST", 0.4)) };
                    worst_cells(extents, 2.0 * net.partition.params_per_cell() as f64, share, room.min((most * net.cells() as f64).ceil() as usize))
                } else {
                    worst_cells(extents, 0.0, 2.0, room)
                };
                if cells.is_empty() {
                    return Ok(None);
                }
                let grown = split(net, extents, &cells, cut, &self.rows, &self.current.squares);
                self.bench(grown.unknowns(), go_on).train(&self.current, grown, false, steps)?
            }
            Move::Bump => {
                let room = self.plan.max_cells(net, self.rows.len()) - net.cells();
                let cells = worst_cells(extents, 0.0, knob("BSHARE", 0.6), room.min((knob("BMOST", 0.4) * net.cells() as f64).ceil() as usize));
                let faintness = knob("FAINT", 0.1) * self.goal.iter().fold(1.0, |least, goal| goal.min(least)).max(1e-12).powf(knob("FPOW", 1.0));
                let grown = super::bump::add_bumps(net, extents, &cells, faintness, &self.plan.caps, &self.rows, &self.current.squares);
                self.bench(grown.unknowns(), go_on).train(&self.current, grown, false, steps)?
            }
            Move::Leap => return self.leap(net, extents, go_on),
            Move::Polish => self.bench(net.unknowns(), go_on).train(&self.current, net.clone(), false, 2 * steps)?,
        };
        Ok(Some(stage))
    }

    /// Doubles the net until that shows a clear gain, if it ever does.
    fn leap(&self, net: &Net<Rbf>, extents: &[Extent], go_on: GoOn<'_>) -> Watched<Option<Stage>> {
        let mut grown = self.doubled(net, extents, &self.current.squares);
        let mut best: Option<Stage> = None;
        while let Some(net) = grown {
            let stage = self.bench(2 * net.unknowns(), go_on).accept(&self.current, net)?;
            if knob("TRACE", 0.0) > 0.0 { eprintln!("leap to {} cells {} {:.2e} z {:.1}", stage.net.unknowns(), stage.net.cells(), stage.errors[0].rms(), stage.structure); }
            let gain = self.merit(&self.current) - self.merit(&stage);
            let done = !(-1.0..knob("LEAPGAIN", 2.0)).contains(&gain) || stage.structure < STRUCTURE && self.plan.validate || self.meets_goal(&stage);
            grown = if done { None } else { self.doubled(&stage.net, &survey(&stage.net, &self.rows, &stage.squares), &stage.squares) };
            if self.merit(&stage) < self.merit(best.as_ref().unwrap_or(&self.current)) {
                best = Some(stage);
            }
        }
        Ok(best)
    }

    fn doubled(&self, net: &Net<Rbf>, extents: &[Extent], squares: &[f64]) -> Option<Net<Rbf>> {
        let fits = |grown: &Net<Rbf>| grown.n_terms() <= self.plan.affordable_terms(grown, grown.cells()).min(self.plan.determinable_terms(grown, self.rows.len()) * if self.plan.validate { 3 } else { 8 } / 4);
        let degree = net.polynomials.iter().map(|polynomial| polynomial.terms.degree()).max().unwrap_or_default();
        let may_split = 2 * net.cells() <= self.plan.max_cells(net, self.rows.len());
        let grown = if self.plan.degree.is_some() || degree >= knob("LEAPDEG", 20.0) as usize && may_split {
            may_split.then(|| split(net, extents, &worst_cells(extents, 4.0, 0.99, usize::MAX), Cut::Crisp, &self.rows, squares))
        } else {
            let wider = (1..64).map_while(|layers| enrich::candidates(net, extents, &self.plan.caps, layers));
            wider.take_while(|wider| wider.n_terms() <= 2 * net.n_terms() + 20).last().or_else(|| enrich::candidates(net, extents, &self.plan.caps, 1))
        };
        grown.filter(|grown| grown.n_terms() > net.n_terms() && fits(grown))
    }

    /// Makes a move that another search chose, unless it does harm.
    pub fn follow(&mut self, kind: Move, go_on: GoOn<'_>) -> Watched<()> {
        let mut extents = survey(&self.current.net, &self.rows, &self.current.squares);
        let net = reframe(&self.current.net, &mut extents, self.plan.cells.is_none());
        let harmless = |stage: &Stage| self.merit(stage) < self.merit(&self.current) + knob("HARM", 0.1) || !self.complete() || kind == Move::Leap;
        if let Some(stage) = self.attempt(kind, &net, &extents, go_on)?.filter(|stage| self.merit(stage).is_finite() && harmless(stage)) {
            self.adopt(stage);
        }
        Ok(())
    }

    fn bench<'b>(&'b self, unknowns: usize, go_on: GoOn<'b>) -> Bench<'b> {
        let size = (self.rows_per_unknown * (unknowns as f64 + knob("ROWS0", 60.0))) as usize;
        Bench { plan: self.plan, rows: &self.rows, corners: self.corners.as_ref(), sample: self.sampler.sample(&self.rows, size), goal: &self.goal, go_on }
    }

    fn adopt(&mut self, stage: Stage) {
        self.sampler.observe(&stage.squares);
        self.failed.clear();
        // A net that does much better on its sample than on other rows needs a larger sample.
        let optimism = stage.at_rows.iter().zip(&stage.fitted).map(|(error, fitted)| error / fitted).fold(1.0, f64::max);
        let factor = (optimism / knob("OPT", 1.12)).powi(3).clamp(0.8, 1.7);
        self.rows_per_unknown = (self.rows_per_unknown * if self.setbacks > 0 { factor.max(1.0) } else { factor }).max(knob("RPU", 6.0));
        let gain = self.merit(&self.best) - self.merit(&stage);
        if gain > 0.0 || self.meets_goal(&stage) || !self.complete() {
            self.best = stage.clone();
            self.improvements += 1;
        }
        if gain > knob("RESET", 0.1) {
            self.setbacks = 0;
        }
        self.current = stage;
    }

    /// Every move failed. Goes on from the least bad, with bolder moves and more rows, or gives up.
    fn recover(&mut self, net: &Net<Rbf>, extents: &[Extent], go_on: GoOn<'_>) -> Watched<Option<Move>> {
        self.setbacks += 1;
        let size = self.current.net.unknowns();
        let unresolved = self.current.structure > STRUCTURE || !self.plan.validate;
        self.rows_per_unknown *= if self.current.structure > 5.0 * STRUCTURE { 1.5 } else { 4.0 };
        let mut tried: Vec<_> = self.failed.drain(..).filter_map(|(kind, stage)| Some((kind, stage?))).collect();
        if unresolved && self.setbacks == 1 && let Some(stage) = self.attempt(Move::Leap, net, extents, go_on)? {
            tried = vec![(Move::Leap, stage)];
            self.rates[index(Move::Enrich)] = f64::INFINITY;
        }
        let patience = if self.current.capped { 1 } else { knob("PAT0", 3.0) as usize };
        let least_bad = tried.into_iter().min_by(|(_, a), (_, b)| (b.net.unknowns() > size).cmp(&(a.net.unknowns() > size)).then(self.merit(a).total_cmp(&self.merit(b))));
        let Some((kind, stage)) = least_bad else {
            self.stuck = true;
            return Ok(None);
        };
        self.adopt(stage);
        self.trim(go_on)?;
        self.stuck = self.setbacks >= patience;
        Ok(Some(kind))
    }
}

/// Standard errors of correlation between neighbours' errors that show them not to be noise.
const STRUCTURE: f64 = 4.0;

fn index(kind: Move) -> usize {
    MOVES.iter().position(|&known| known == kind).unwrap_or_default()
}
