//! The ways in which a net can grow.

use super::bump::add_bumps;
use super::cells::{CellMoments, cell_moments, reframe, worst_cells};
use super::enrich;
use super::split::{Direction, split};
use super::stage::Stage;
use super::trainer::{Slimming, Trainer};
use crate::fit::assess::Errors;
use crate::net::Net;
use crate::partition::Rbf;
use crate::train::{GoOn, Watched};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Move {
    /// More terms.
    Enrich,
    /// More cells, by cutting the worst in two.
    Split(Direction),
    /// More cells, as faint bumps where the error peaks.
    Bump,
    /// More steps at the same size.
    Retrain,
    /// Twice the size, again and again: a wave shows no gain until it is resolved.
    Leap,
}

/// A leap on its way.
#[derive(Default)]
pub(super) struct Leap {
    /// The net to double next. There is none before the first step, or after the last.
    pub last: Option<Stage>,
    pub best: Option<Stage>,
}

/// A net that is about to grow, in fresh frames.
pub(super) struct Parent<'a> {
    trainer: &'a Trainer,
    stage: &'a Stage,
    net: Net<Rbf>,
    moments: Vec<CellMoments>,
    /// How often every move has failed lately. Moves grow bolder with it.
    setbacks: usize,
}

impl<'a> Parent<'a> {
    pub fn new(trainer: &'a Trainer, stage: &'a Stage, setbacks: usize) -> Self {
        let mut moments = cell_moments(&stage.net, &trainer.rows, &stage.squares);
        let net = reframe(&stage.net, &mut moments, trainer.plan.cells.is_none());
        Self { trainer, stage, net, moments, setbacks }
    }

    pub fn allows(&self, kind: Move) -> bool {
        let (net, plan) = (&self.net, &self.trainer.plan);
        let (complete, free_degree) = (self.trainer.is_complete(net), plan.degree.is_none());
        match kind {
            Move::Enrich => complete && free_degree,
            Move::Split(Direction::Steepest) => {
                self.trainer.room(net) > 0 && net.inputs() > 1 && net.n_terms() > net.cells()
            }
            Move::Split(_) => self.trainer.room(net) > 0,
            Move::Bump => {
                self.trainer.room(net) > 0
                    && complete
                    && free_degree
                    && net.n_terms() > 1
                    && self.stage.structure > Errors::STRUCTURED
            }
            Move::Retrain => complete && net.cells() > 1,
            Move::Leap => true,
        }
    }

    /// Makes a move and trains the result, unless the move changes nothing or leads to no finite net.
    pub fn attempt(&self, kind: Move, go_on: GoOn<'_>) -> Watched<Option<Stage>> {
        let (trainer, net) = (self.trainer, &self.net);
        let (rows, squares) = (&trainer.rows, &self.stage.squares);
        let grown = match kind {
            Move::Enrich => self.enriched(go_on)?,
            Move::Split(direction) => self
                .neediest_cells(2 * net.partition.params_per_cell())
                .map(|cells| split(net, &self.moments, &cells, direction, rows, squares)),
            Move::Bump => {
                let faintness =
                    0.1 * trainer.target.errors.iter().fold(1.0, |least, target| target.min(least)).max(1e-12);
                self.neediest_cells(0)
                    .map(|cells| add_bumps(net, &self.moments, &cells, faintness, &trainer.plan.caps, rows, squares))
            }
            Move::Retrain => Some(net.clone()),
            Move::Leap => {
                let mut leap = self.leap(Leap::default(), go_on)?;
                while leap.last.is_some() {
                    leap = self.leap(leap, go_on)?;
                }
                return Ok(leap.best);
            }
        };
        let slimming = if kind == Move::Enrich { Slimming::First } else { Slimming::Last };
        let stage = grown.map(|net| trainer.train(self.stage, net, slimming, go_on)).transpose()?;
        Ok(stage.filter(|stage| trainer.target.objective(stage).is_finite()))
    }

    /// The cells to add to, among those with so many rows.
    fn neediest_cells(&self, fewest_rows: usize) -> Option<Vec<usize>> {
        let (room, cells) = (self.trainer.room(&self.net), self.net.cells());
        let chosen = match (self.trainer.is_complete(&self.net), self.setbacks) {
            (false, _) => worst_cells(&self.moments, 0.0, 2.0, room),
            (true, 0) => worst_cells(&self.moments, fewest_rows as f64, 0.6, room.min((2 * cells).div_ceil(5))),
            (true, _) => worst_cells(&self.moments, fewest_rows as f64, 0.9, room),
        };
        (!chosen.is_empty()).then_some(chosen)
    }

    fn enriched(&self, go_on: GoOn<'_>) -> Watched<Option<Net<Rbf>>> {
        let (trainer, plan, net) = (self.trainer, &self.trainer.plan, &self.net);
        let boldness = 1 + self.setbacks.min(2);
        // Two layers, because a symmetric function gains nothing from every other one. More cost little
        // in a lone polynomial, and may show that it is exact.
        let layers = match (net.cells(), net.n_terms()) {
            (1, 1) if self.setbacks == 0 => 1,
            (1, ..12) => 3,
            (1, _) => 2.max(net.degree() / 4),
            _ => 2,
        };
        let Some(wider) = enrich::candidates(net, &self.moments, &plan.caps, layers * boldness) else {
            return Ok(None);
        };
        let wanted = (2 * net.n_terms()).max(32 * boldness + net.inputs());
        // The budget may be passed for a moment, so that better terms can take the place of worse.
        let room = (self.trainer.affordable_terms(net, net.cells()) * 5 / 4 + 32).min(trainer.determinable_terms(net));
        let max_terms = wanted.min(room);
        if max_terms <= net.n_terms() {
            return Ok(None);
        }
        if wider.n_terms() <= max_terms {
            return Ok(Some(wider));
        }
        let sample = trainer.sample(max_terms);
        enrich::screen(&trainer.problem(&sample, self.stage, go_on), net, &wider, &self.stage.fitted, max_terms)
            .map(Some)
    }

    /// Doubles the last net of a leap. That goes on until it has paid well and begins to pay less.
    pub fn leap(&self, Leap { last, mut best }: Leap, go_on: GoOn<'_>) -> Watched<Leap> {
        let (trainer, target) = (self.trainer, &self.trainer.target);
        let doubled = match &last {
            Some(last) => {
                self.doubled(&last.net, &cell_moments(&last.net, &trainer.rows, &last.squares), &last.squares)
            }
            None => self.doubled(&self.net, &self.moments, &self.stage.squares),
        };
        let Some(net) = doubled else { return Ok(Leap { last: None, best }) };
        let stage = trainer.train(self.stage, net, Slimming::Never, go_on)?;
        let (gain, last_gain) =
            (target.gain(self.stage, &stage), target.gain(best.as_ref().unwrap_or(self.stage), &stage));
        let paid = gain > 2.0 && (stage.net.cells() == 1 || last_gain < 2.0);
        let promising = gain > -1.0 && (stage.structure > Errors::STRUCTURED || !trainer.plan.goal.validate);
        if last_gain > 0.0 {
            best = Some(stage.clone());
        }
        Ok(Leap { last: (promising && !paid && !target.is_met_by(&stage)).then_some(stage), best })
    }

    fn doubled(&self, net: &Net<Rbf>, moments: &[CellMoments], squares: &[f64]) -> Option<Net<Rbf>> {
        let (plan, rows) = (&self.trainer.plan, &self.trainer.rows);
        // Past these degrees, a cell's basis is too ill-conditioned to be worth raising.
        let high_degree = if net.inputs() > 1 && net.cells() == 1 { 40 } else { 14 };
        let grown = if self.trainer.room(net) >= net.cells() && (plan.degree.is_some() || net.degree() >= high_degree) {
            split(net, moments, &worst_cells(moments, 4.0, 0.99, usize::MAX), Direction::Crisp, rows, squares)
        } else if plan.degree.is_none() {
            let mut wider = (1..64).map_while(|layers| enrich::candidates(net, moments, &plan.caps, layers));
            let first = wider.next()?;
            wider
                .take_while(|wider| wider.n_terms() <= 2 * net.n_terms() + 20 && wider.degree() <= high_degree)
                .last()
                .unwrap_or(first)
        } else {
            return None;
        };
        let determinable =
            if plan.goal.validate { self.trainer.determinable_terms(&grown) * 3 / 4 } else { 2 * rows.len() };
        (net.n_terms() + 1..=self.trainer.affordable_terms(&grown, grown.cells()).min(determinable))
            .contains(&grown.n_terms())
            .then_some(grown)
    }
}
