//! Trains the nets that a search proposes, each on a sample of the rows that suits its size.

use std::sync::atomic::{AtomicU64, Ordering};

use super::corners::Corners;
use super::estimate::Estimator;
use super::goal::Goal;
use super::plan::Plan;
use super::sample::{Sample, Sampler};
use super::stage::Stage;
use crate::net::Net;
use crate::partition::Rbf;
use crate::train::{GoOn, Problem, Pruning, Rows, Solved, Watched, descend, prune, relax, settle};

/// The least sample, in rows for each unknown.
const ROWS_PER_UNKNOWN: f64 = 6.0;
/// Steps on the partition after a move. Most descents end sooner, when steps stop paying.
const STEPS: usize = 30;
const STEPS_AFTER_TRIMMING: usize = 6;
/// A term stays if it buys at least this order of convergence in the loss.
const LEAST_ORDER: f64 = 0.4;
/// And if it removes more than so many times the variance, as a term that fits noise rarely does.
const SIGNIFICANCE: f64 = 3.0;

/// When a net loses the terms that it can do without.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slimming {
    /// Before its partition is trained, which then costs less.
    First,
    /// After, since new cells show their needs only once they are in place.
    Last,
    /// Not at all, and its partition is not trained either.
    Never,
}

pub(super) struct Trainer<'a> {
    pub plan: &'a Plan,
    pub rows: Rows,
    pub goal: Goal<'a>,
    corners: Option<Corners>,
    sampler: Sampler,
    rows_per_unknown: f64,
    work: AtomicU64,
}

impl<'a> Trainer<'a> {
    pub fn new(plan: &'a Plan, rows: Rows, aim: f64) -> Self {
        Self {
            plan,
            goal: Goal::new(plan, aim, rows.len()),
            corners: plan.validate.then(|| Corners::new(&rows, &plan.edges)).flatten(),
            sampler: Sampler::new(rows.len(), plan.seed),
            rows,
            rows_per_unknown: ROWS_PER_UNKNOWN,
            work: AtomicU64::new(0),
        }
    }

    /// Multiplications so far: a measure of time that is the same on every machine.
    pub fn work(&self) -> u64 {
        self.work.load(Ordering::Relaxed)
    }

    /// Learns from the net that later ones will grow from which rows to sample, and how many.
    pub fn observe(&mut self, stage: &Stage, may_shrink: bool) {
        self.sampler.observe(&stage.squares);
        // A net that does much better on its sample than on other rows needs a larger sample.
        let optimism =
            stage.at_rows.iter().zip(&stage.fitted).map(|(error, fitted)| error / fitted).fold(1.0, f64::max);
        self.enlarge_samples((optimism / 1.12).powi(3).clamp(if may_shrink { 0.8 } else { 1.0 }, 1.7));
    }

    pub fn enlarge_samples(&mut self, factor: f64) {
        self.rows_per_unknown = (factor * self.rows_per_unknown).max(ROWS_PER_UNKNOWN);
    }

    pub fn sample(&self, unknowns: usize) -> Sample {
        self.sampler.sample(&self.rows, (self.rows_per_unknown * (unknowns as f64 + 60.0)) as usize)
    }

    /// The problem for a net that grows from `parent`.
    pub fn problem<'b>(&'b self, sample: &'b Sample, parent: &Stage, go_on: GoOn<'b>) -> Problem<'b> {
        let total: f64 = sample.rows.weights().sum();
        let enough = self.goal.errors.iter().zip(&parent.fitted).zip(&parent.errors).map(|((goal, fitted), errors)| {
            let optimism = (fitted / self.plan.measure(errors).max(1e-100)).clamp(0.02, 1.0);
            total * (0.6 * optimism * goal).powi(2)
        });
        Problem {
            rows: &sample.rows,
            ridge: parent.ridge.clone(),
            ceiling: if self.plan.validate { parent.ceiling() } else { 1e-3 },
            enough: enough.collect(),
            precise: false,
            work: &self.work,
            go_on,
        }
    }

    /// Trains a net that grew from `parent`.
    pub fn train(&self, parent: &Stage, net: Net<Rbf>, slimming: Slimming, go_on: GoOn<'_>) -> Watched<Stage> {
        let sample = self.sample(net.unknowns() * if slimming == Slimming::Never { 2 } else { 1 });
        let mut problem = self.problem(&sample, parent, go_on);
        let (mut solved, mut damping) = (settle(&mut problem, net)?, parent.damping.clamp(1e-4, 1e-3));
        if slimming == Slimming::First {
            solved = self.slim(&mut problem, solved)?;
        }
        if slimming != Slimming::Never {
            solved = descend(&mut problem, solved, STEPS, &mut damping)?;
        }
        if slimming == Slimming::Last {
            solved = self.slim(&mut problem, solved)?;
        }
        let capped = self.plan.degree.is_none()
            && solved.net.n_terms() >= self.plan.affordable_terms(&solved.net, solved.net.cells());
        Ok(Stage { damping, capped, ..self.estimator(&sample).assess(&problem, solved, parent)? })
    }

    /// A smaller net than `parent` that uses up most of its slack, if it has much.
    pub fn trim(&self, parent: &Stage, go_on: GoOn<'_>) -> Watched<Option<Stage>> {
        let growths: Vec<f64> = self.goal.slack(parent).map(|slack| (0.85 * slack).powi(2)).collect();
        let least = growths.iter().copied().fold(f64::MAX, f64::min);
        if self.plan.degree.is_some() || least < 1.3 {
            return Ok(None);
        }
        let sample = self.sample(parent.net.unknowns());
        let mut problem = self.problem(&sample, parent, go_on);
        let solved = settle(&mut problem, parent.net.clone())?;
        problem.enough = solved.loss.iter().zip(&growths).map(|(loss, growth)| (loss * growth).max(1e-100)).collect();
        let pruning = Pruning { threshold: f64::INFINITY, budget: 1.0 - 1.0 / least, max_terms: usize::MAX };
        let Some(solved) = prune(&problem, &solved, &pruning)? else { return Ok(None) };
        let solved = descend(&mut problem, solved, STEPS_AFTER_TRIMMING, &mut parent.damping.clamp(1e-3, 1.0))?;
        self.estimator(&sample).assess(&problem, solved, parent).map(Some)
    }

    /// Removes the terms that are not worth their cost, or that the budget has no room for.
    fn slim(&self, problem: &mut Problem<'_>, solved: Solved<Rbf>) -> Watched<Solved<Rbf>> {
        if self.plan.degree.is_some() {
            return Ok(solved);
        }
        let net = &solved.net;
        let spare_rows = problem.rows.len().saturating_sub(net.unknowns()).max(1) as f64;
        let chance = if self.plan.validate { SIGNIFICANCE / spare_rows } else { 0.0 };
        let affordable = self.plan.affordable_terms(net, self.plan.cells.unwrap_or(net.cells()));
        let pruning = Pruning {
            threshold: (LEAST_ORDER / (net.unknowns() as f64 + 30.0)).max(chance),
            budget: f64::INFINITY,
            max_terms: affordable.min(self.plan.determinable_terms(net, self.rows.len())),
        };
        match prune(problem, &solved, &pruning)? {
            Some(slimmed) => relax(problem, slimmed),
            None => Ok(solved),
        }
    }

    fn estimator<'b>(&'b self, sample: &'b Sample) -> Estimator<'b> {
        Estimator { plan: self.plan, rows: &self.rows, corners: self.corners.as_ref(), sample, goal: &self.goal.errors }
    }
}
