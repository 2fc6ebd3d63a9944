//! Trains the nets that a search proposes, each on a sample of the rows that suits its size.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::corners::Corners;
use super::estimate::Estimator;
use super::stage::Stage;
use super::target::Target;
use crate::fit::methods::sample::{Sample, Sampler};
use crate::fit::prepare::Plan;
use crate::limits::MAX_CELLS;
use crate::net::{Evaluator, Net};
use crate::partition::{Partition, Rbf};
use crate::train::{GoOn, LeastSquares, Pruning, Rows, Solved, Watched, descend, prune, relax, settle};

/// The least sample, in rows for each unknown.
const ROWS_PER_UNKNOWN: f64 = 6.0;
/// The least and the most steps on the partition after a move. Most descents end sooner, when steps stop paying.
const STEPS: (u64, u64) = (4, 30);
const FREE_WORK: u64 = 10_000_000_000;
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

pub(super) struct Trainer {
    pub plan: Plan,
    pub rows: Arc<Rows>,
    pub target: Target,
    corners: Option<Corners>,
    sampler: Sampler,
    pub rows_per_unknown: f64,
    /// Multiplications that any move may spend on its steps.
    pub free_work: u64,
    work: AtomicU64,
    /// The work up to the net that others grow from.
    work_before: u64,
}

impl Trainer {
    pub fn new(plan: &Plan, rows: Arc<Rows>, aim: f64) -> Self {
        Self {
            plan: plan.clone(),
            target: Target::new(&plan.goal, aim, rows.len()),
            corners: plan
                .goal
                .validate
                .then(|| {
                    plan.remote
                        .as_ref()
                        .map(|remote| Corners::remote(&rows, remote))
                        .or_else(|| Corners::new(&rows, &plan.edges))
                })
                .flatten(),
            sampler: Sampler::new(rows.len(), plan.seed),
            rows,
            rows_per_unknown: ROWS_PER_UNKNOWN,
            free_work: FREE_WORK,
            work: AtomicU64::new(0),
            work_before: 0,
        }
    }

    /// The most terms that the limits allow beside so many cells.
    pub fn affordable_terms(&self, net: &Net<Rbf>, cells: usize) -> usize {
        let gates = if cells > 1 { cells * net.partition.params_per_cell() } else { 0 };
        (self.plan.max_params.saturating_sub(gates) / net.outputs()).min(self.plan.max_unknowns.saturating_sub(gates))
    }

    /// The most terms that the rows can determine beside the net's partition.
    pub fn determinable_terms(&self, net: &Net<Rbf>) -> usize {
        let (rows, gates) = (self.rows.len(), net.partition.n_params());
        if self.plan.goal.validate {
            (rows * 4 / 5).max(rows.min(net.inputs() + 1)).saturating_sub(gates)
        } else {
            rows
        }
    }

    /// How many cells may be added to a net.
    pub fn room(&self, net: &Net<Rbf>) -> usize {
        let terms_each = if self.plan.degree.is_some() { net.n_terms() / net.cells() } else { 1 };
        let fits = |&cells: &usize| {
            cells * terms_each <= self.affordable_terms(net, cells)
                && cells * (terms_each + net.partition.params_per_cell()) <= self.rows.len()
        };
        self.plan
            .cells
            .unwrap_or_else(|| (2..=MAX_CELLS).take_while(fits).last().unwrap_or(1))
            .saturating_sub(net.cells())
    }

    /// Whether a net has the cells that were asked for.
    pub fn is_complete(&self, net: &Net<Rbf>) -> bool {
        self.plan.cells.is_none_or(|cells| net.cells() >= cells)
    }

    /// Multiplications so far: a measure of time that is the same on every machine.
    pub fn work(&self) -> u64 {
        self.work.load(Ordering::Relaxed)
    }

    /// Learns from the net that later ones will grow from which rows to sample, and how many.
    pub fn observe(&mut self, stage: &Stage, may_shrink: bool) {
        self.sampler.observe(&stage.squares);
        self.work_before = self.work();
        // A net that does much better on its sample than on other rows needs a larger sample.
        let optimism =
            stage.at_rows.iter().zip(&stage.fitted).map(|(error, fitted)| error / fitted).fold(1.0, f64::max);
        self.enlarge_samples((optimism / 1.12).powi(3).clamp(if may_shrink { 0.8 } else { 1.0 }, 1.7));
    }

    /// Samples as an earlier search on fewer rows did, which ended with this net.
    pub fn recall(&mut self, net: &Net<Rbf>, rows_per_unknown: f64) {
        let residuals = self.rows.residuals(&Evaluator::new(net.clone()));
        self.sampler.observe(&Vec::from_iter(
            (0..self.rows.len()).map(|row| residuals.iter().map(|own| own[row].powi(2)).sum()),
        ));
        self.rows_per_unknown = rows_per_unknown;
    }

    pub fn enlarge_samples(&mut self, factor: f64) {
        self.rows_per_unknown = (factor * self.rows_per_unknown).max(ROWS_PER_UNKNOWN);
    }

    pub fn sample(&self, unknowns: usize) -> Sample {
        self.sampler.sample(&self.rows, (self.rows_per_unknown * (unknowns as f64 + 60.0)) as usize)
    }

    /// The problem for a net that grows from `parent`.
    pub fn problem<'b>(&'b self, sample: &'b Sample, parent: &Stage, go_on: GoOn<'b>) -> LeastSquares<'b> {
        let total: f64 = sample.rows.weights().sum();
        let enough =
            self.target.errors.iter().zip(&parent.fitted).zip(&parent.errors).map(|((target, fitted), errors)| {
                let optimism = (fitted / errors.measure(self.plan.goal.norm).max(1e-100)).clamp(0.02, 1.0);
                total * (0.6 * optimism * target).powi(2)
            });
        LeastSquares {
            rows: &sample.rows,
            ridge: parent.ridge.clone(),
            ceiling: if self.plan.goal.validate { parent.ceiling() } else { 1e-3 },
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
            solved = self.slim(&mut problem, solved, parent)?;
        }
        if slimming != Slimming::Never {
            // One move may cost half as much as all that came before it.
            let each = (sample.rows.len() * solved.net.unknowns().pow(2)) as u64;
            let steps = (self.work_before / 2).max(self.free_work) / each.max(1);
            solved = descend(&mut problem, solved, steps.clamp(STEPS.0, STEPS.1) as usize, &mut damping)?;
        }
        if slimming == Slimming::Last {
            solved = self.slim(&mut problem, solved, parent)?;
        }
        let capped = self.plan.degree.is_none()
            && solved.net.n_terms() >= self.affordable_terms(&solved.net, solved.net.cells());
        Ok(Stage { damping, capped, ..self.estimator(&sample).assess(&problem, solved, parent)? })
    }

    /// A smaller net than `parent` that uses up most of its slack, if it has much.
    pub fn trim(&self, parent: &Stage, go_on: GoOn<'_>) -> Watched<Option<Stage>> {
        let growths: Vec<f64> = self.target.slack(parent).map(|slack| (0.85 * slack).powi(2)).collect();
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
    fn slim(&self, problem: &mut LeastSquares<'_>, solved: Solved<Rbf>, parent: &Stage) -> Watched<Solved<Rbf>> {
        if self.plan.degree.is_some() {
            return Ok(solved);
        }
        let net = &solved.net;
        let spare_rows = problem.rows.len().saturating_sub(net.unknowns()).max(1) as f64;
        let chance = if self.plan.goal.validate { SIGNIFICANCE / spare_rows } else { 0.0 };
        let affordable = self.affordable_terms(net, self.plan.cells.unwrap_or(net.cells()));
        let pruning = Pruning {
            threshold: (parent.removable() * LEAST_ORDER / (net.unknowns() as f64 + 30.0)).max(chance),
            budget: f64::INFINITY,
            max_terms: affordable.min(self.determinable_terms(net)),
        };
        match prune(problem, &solved, &pruning)? {
            Some(slimmed) => relax(problem, slimmed),
            None => Ok(solved),
        }
    }

    fn estimator<'b>(&'b self, sample: &'b Sample) -> Estimator<'b> {
        Estimator {
            plan: &self.plan,
            rows: &self.rows,
            corners: self.corners.as_ref(),
            sample,
            target: &self.target.errors,
        }
    }
}
