//! The ways to make a net. Each runs under a budget, and never starts another.

mod ensemble;
mod fixed_size;
pub(crate) mod kriging;
pub(crate) mod patches;
pub(crate) mod pieces;
pub(crate) mod rbf;
mod sample;
mod spline;

use super::assess::{Assessment, Score};
use super::candidate::Candidate;
use super::prepare::Prepared;
use crate::report::{History, Norm};
use crate::train::{Progress, Watch, Watched};

pub(crate) use ensemble::Ensemble;
pub(crate) use fixed_size::FixedSize;
pub(crate) use spline::{Penalised, SplineNet};

pub(crate) trait Method<'a>: Send {
    /// Works until it converges, stops gaining, or has spent the budget, and gives its best net. There is none only
    /// if it was halted before it had one, or saw that it could not beat the best so far.
    fn advance(&mut self, budget: &Budget<'_>) -> Option<Candidate<'a>>;

    /// Where it stands, if a larger budget would take it further.
    fn paused(&self) -> Option<Pause> {
        None
    }

    /// Goes on with a larger sample of the same table, if it can.
    fn take_rows(&mut self, _: &std::sync::Arc<Prepared<'a>>) {}

    /// The losses by epoch, if it has any.
    fn history(&self) -> Option<History> {
        None
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Pause {
    pub work: u64,
    /// How far the log of the error fell in the last two thirds of that work. It is infinite if that is not known yet.
    pub gain: f64,
    /// Whether it is after a gain that shows only at the end, as when a wave is resolved.
    pub is_leaping: bool,
}

pub(crate) struct Budget<'a> {
    pub watch: &'a Watch<'a>,
    /// Multiplications since the method began: a measure of time that is the same on every machine.
    pub work: u64,
    /// The best net so far.
    pub to_beat: Option<&'a Candidate<'a>>,
}

impl<'a> Budget<'a> {
    pub fn unlimited(watch: &'a Watch<'a>) -> Self {
        Self { watch, work: u64::MAX, to_beat: None }
    }

    pub fn go_on(&self) -> Watched<()> {
        self.watch.check()
    }
}

/// Tells the watch of the best net so far, from each output's error in the tolerance's norm.
pub(crate) fn publish(
    watch: &Watch<'_>,
    prepared: &Prepared<'_>,
    errors: impl Iterator<Item = f64>,
    size: (usize, usize),
) {
    let each = errors.zip(&prepared.plan.goal.tolerance).zip(&prepared.source.coordinates.outputs);
    if let Some(((error, tolerance), target)) = each.max_by(|a, b| (a.0.0 / a.0.1).total_cmp(&(b.0.0 / b.0.1))) {
        let unit =
            target.unit() * if prepared.table.options.relative_tol().is_some() { 1.0 } else { target.output.scale };
        let (error, tolerance, (n_params, cells)) = (unit * error, unit * tolerance, size);
        watch.publish(Progress { error, tolerance, n_params, cells, start: unit, left: None });
    }
}

/// The best of the nets that one method has tried.
struct Best<T> {
    kept: Option<(T, Assessment, Score)>,
    /// Nets in a row that were no clear gain.
    idle: usize,
}

impl<T> Best<T> {
    const NONE: Self = Self { kept: None, idle: 0 };

    /// Takes a net of so many parameters and cells. A clear gain is one of more than `margin` in the log of the error.
    fn offer(
        &mut self,
        prepared: &Prepared<'_>,
        budget: &Budget<'_>,
        (net, assessment): (T, Assessment),
        size: (usize, usize),
        margin: f64,
    ) {
        let score = Score::new(&assessment.0, size.0 / assessment.0.len());
        let beats = |margin: f64| self.kept.as_ref().is_none_or(|kept| score.beats(kept.2, margin));
        self.idle = if beats(margin) { 0 } else { self.idle + 1 };
        if beats(0.0) {
            let errors =
                assessment.0.iter().map(|own| if prepared.plan.goal.norm == Norm::Max { own.max } else { own.rms });
            publish(budget.watch, prepared, errors, size);
            self.kept = Some((net, assessment, score));
        }
    }

    fn is_safe(&self) -> bool {
        self.kept.as_ref().is_some_and(|kept| kept.1.standing() == super::assess::Standing::Safe)
    }
}
