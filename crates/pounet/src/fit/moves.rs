//! The ways in which a net can grow.

use super::bump::add_bumps;
use super::enrich;
use super::split::{Cut, split};
use super::stage::{STRUCTURED, Stage};
use super::survey::{Extent, reframe, survey, worst_cells};
use super::trainer::{Slimming, Trainer};
use crate::net::Net;
use crate::partition::Rbf;
use crate::train::{GoOn, Watched};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Move {
    /// More terms.
    Enrich,
    /// More cells, by cutting the worst in two.
    Split(Cut),
    /// More cells, as faint bumps where the error peaks.
    Bump,
    /// More steps at the same size.
    Polish,
    /// Twice the size, again and again: a wave shows no gain until it is resolved.
    Leap,
}

/// A net that is about to grow, in fresh frames.
pub(super) struct Outset<'a> {
    trainer: &'a Trainer<'a>,
    parent: &'a Stage,
    net: Net<Rbf>,
    extents: Vec<Extent>,
    /// How often every move has failed lately. Moves grow bolder with it.
    setbacks: usize,
}

impl<'a> Outset<'a> {
    pub fn new(trainer: &'a Trainer<'a>, parent: &'a Stage, setbacks: usize) -> Self {
        let mut extents = survey(&parent.net, &trainer.rows, &parent.squares);
        let net = reframe(&parent.net, &mut extents, trainer.plan.cells.is_none());
        Self { trainer, parent, net, extents, setbacks }
    }

    /// How many cells may be added.
    fn room(&self, net: &Net<Rbf>) -> usize {
        self.trainer.plan.max_cells(net, self.trainer.rows.len()).saturating_sub(net.cells())
    }

    pub fn allows(&self, kind: Move) -> bool {
        let (net, plan) = (&self.net, self.trainer.plan);
        let (complete, free_degree) = (plan.is_complete(net), plan.degree.is_none());
        match kind {
            Move::Enrich => complete && free_degree,
            Move::Split(Cut::Steepest) => self.room(net) > 0 && net.inputs() > 1 && net.n_terms() > net.cells(),
            Move::Split(_) => self.room(net) > 0,
            Move::Bump => {
                self.room(net) > 0 && complete && free_degree && net.n_terms() > 1 && self.parent.structure > STRUCTURED
            }
            Move::Polish => complete && net.cells() > 1,
            Move::Leap => self.parent.structure > STRUCTURED || !plan.validate,
        }
    }

    /// Makes a move and trains the result, unless the move changes nothing or leads to no finite net.
    pub fn attempt(&self, kind: Move, go_on: GoOn<'_>) -> Watched<Option<Stage>> {
        let (trainer, net) = (self.trainer, &self.net);
        let (rows, squares) = (&trainer.rows, &self.parent.squares);
        let grown = match kind {
            Move::Enrich => self.enriched(go_on)?,
            Move::Split(cut) => self
                .neediest_cells(2 * net.partition.params_per_cell())
                .map(|cells| split(net, &self.extents, &cells, cut, rows, squares)),
            Move::Bump => {
                let faintness = 0.1 * trainer.goal.errors.iter().fold(1.0, |least, goal| goal.min(least)).max(1e-12);
                self.neediest_cells(0)
                    .map(|cells| add_bumps(net, &self.extents, &cells, faintness, &trainer.plan.caps, rows, squares))
            }
            Move::Polish => Some(net.clone()),
            Move::Leap => return self.leap(go_on),
        };
        let slimming = if kind == Move::Enrich { Slimming::First } else { Slimming::Last };
        let stage = grown.map(|net| trainer.train(self.parent, net, slimming, go_on)).transpose()?;
        Ok(stage.filter(|stage| trainer.goal.demerit(stage).is_finite()))
    }

    /// The cells to add to, among those with so many rows.
    fn neediest_cells(&self, fewest_rows: usize) -> Option<Vec<usize>> {
        let (room, cells) = (self.room(&self.net), self.net.cells());
        let chosen = match (self.trainer.plan.is_complete(&self.net), self.setbacks) {
            (false, _) => worst_cells(&self.extents, 0.0, 2.0, room),
            (true, 0) => worst_cells(&self.extents, fewest_rows as f64, 0.6, room.min((2 * cells).div_ceil(5))),
            (true, _) => worst_cells(&self.extents, fewest_rows as f64, 0.9, room),
        };
        (!chosen.is_empty()).then_some(chosen)
    }

    fn enriched(&self, go_on: GoOn<'_>) -> Watched<Option<Net<Rbf>>> {
        let (trainer, plan, net) = (self.trainer, self.trainer.plan, &self.net);
        let boldness = 1 + self.setbacks.min(2);
        // Two layers, because a symmetric function gains nothing from every other one.
        let layers = match (net.cells(), net.n_terms()) {
            (1, 1) if self.setbacks == 0 => 1,
            (1, _) => 2.max(net.degree() / 4),
            _ => 2,
        };
        let Some(wider) = enrich::candidates(net, &self.extents, &plan.caps, layers * boldness) else {
            return Ok(None);
        };
        let wanted = (2 * net.n_terms()).max(32 * boldness + net.inputs());
        // The budget may be passed for a moment, so that better terms can take the place of worse.
        let room = (plan.affordable_terms(net, net.cells()) * 5 / 4 + 32)
            .min(plan.determinable_terms(net, trainer.rows.len()));
        let max_terms = wanted.min(room);
        if max_terms <= net.n_terms() {
            return Ok(None);
        }
        if wider.n_terms() <= max_terms {
            return Ok(Some(wider));
        }
        let sample = trainer.sample(max_terms);
        enrich::screen(&trainer.problem(&sample, self.parent, go_on), net, &wider, &self.parent.fitted, max_terms)
            .map(Some)
    }

    /// Doubles the net until that has paid well and begins to pay less. Returns the best net on the way.
    fn leap(&self, go_on: GoOn<'_>) -> Watched<Option<Stage>> {
        let (trainer, goal) = (self.trainer, &self.trainer.goal);
        let (mut grown, mut best) = (self.doubled(&self.net, &self.extents, &self.parent.squares), None);
        while let Some(net) = grown {
            let stage = trainer.train(self.parent, net, Slimming::Never, go_on)?;
            let (gain, last_gain) =
                (goal.gain(self.parent, &stage), goal.gain(best.as_ref().unwrap_or(self.parent), &stage));
            let paid = gain > 2.0 && (stage.net.cells() == 1 || last_gain < 2.0);
            let promising = gain > -1.0 && (stage.structure > STRUCTURED || !trainer.plan.validate);
            let goes_on = promising && !paid && !goal.is_met_by(&stage);
            grown = goes_on
                .then(|| self.doubled(&stage.net, &survey(&stage.net, &trainer.rows, &stage.squares), &stage.squares))
                .flatten();
            if last_gain > 0.0 {
                best = Some(stage);
            }
        }
        Ok(best)
    }

    fn doubled(&self, net: &Net<Rbf>, extents: &[Extent], squares: &[f64]) -> Option<Net<Rbf>> {
        let (plan, rows) = (self.trainer.plan, &self.trainer.rows);
        // Past these degrees, a cell's basis is too ill-conditioned to be worth raising.
        let high_degree = if net.inputs() > 1 && net.cells() == 1 { 40 } else { 14 };
        let grown = if self.room(net) >= net.cells() && (plan.degree.is_some() || net.degree() >= high_degree) {
            split(net, extents, &worst_cells(extents, 4.0, 0.99, usize::MAX), Cut::Crisp, rows, squares)
        } else if plan.degree.is_none() {
            let mut wider = (1..64).map_while(|layers| enrich::candidates(net, extents, &plan.caps, layers));
            let first = wider.next()?;
            wider
                .take_while(|wider| wider.n_terms() <= 2 * net.n_terms() + 20 && wider.degree() <= high_degree)
                .last()
                .unwrap_or(first)
        } else {
            return None;
        };
        let determinable =
            if plan.validate { plan.determinable_terms(&grown, rows.len()) * 3 / 4 } else { 2 * rows.len() };
        (net.n_terms() + 1..=plan.affordable_terms(&grown, grown.cells()).min(determinable))
            .contains(&grown.n_terms())
            .then_some(grown)
    }
}
