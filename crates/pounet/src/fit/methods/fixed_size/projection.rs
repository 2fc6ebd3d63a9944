//! Variable projection on a net of a given size, one step an epoch.
//!
//! Each start moves a network's linear layer first, which is cheap and places the cells. Whenever it stalls,
//! it looks closer at the kinks that the cells have found, or else starts afresh. The best start then goes on
//! with every layer free.

use std::sync::atomic::{AtomicU64, Ordering};

use rand::rngs::Xoshiro256PlusPlus;

use super::blueprint::Blueprint;
use super::seams::Seams;
use crate::fit::assess::{Errors, left_out};
use crate::fit::methods::sample::Sampler;
use crate::fit::prepare::Plan;
use crate::net::{Body, Experts, Net};
use crate::partition::{Learned, Partition};
use crate::report::StopReason;
use crate::train::{Form, GoOn, INITIAL_DAMPING, Least, LeastSquares, Rows, Solved, Watched, settle, step};

const ROWS_PER_UNKNOWN: usize = 24;
/// So many steps that together gain less than this share of the loss are a stall.
const SLOW_STEPS: usize = 6;
const SLOW: f64 = 0.02;
/// A sharp gate has large weights, which only a very small damping lets move.
const LEAST: Least = Least { gain: 1e-4, damping: 1e-20 };
const TRIALS: usize = 12;
/// How often a start may look closer at its kinks.
pub(super) const LEVELS: usize = 5;
/// There is a fresh start while the multiplications so far are fewer than this, up to so many starts.
const CHEAP: u64 = 30_000_000_000;
const STARTS: usize = 8;
/// How uneven the first cells are, as a share of one.
const JITTER: f64 = 0.3;

pub(super) struct Projection<'a> {
    blueprint: &'a Blueprint,
    random: Xoshiro256PlusPlus,
    go_on: GoOn<'a>,
    work: AtomicU64,
    sample: Rows,
    enough: Vec<f64>,
    /// Starts that may still end, or zero once every layer moves.
    starts: usize,
    /// Epochs in which a fresh start may still begin.
    epochs_left: usize,
    /// The best start that has ended, with the log of its error.
    best: Option<(f64, Start)>,
    start: Start,
}

/// The state of one start.
struct Start {
    net: Net<Learned>,
    solved: Option<Solved<Learned>>,
    /// The sample with the points beside its kinks.
    rows: Option<Rows>,
    ridge: Vec<f64>,
    precise: bool,
    damping: f64,
    /// The loss at the last real gain, and the steps since.
    record: f64,
    slow_steps: usize,
    levels: usize,
}

impl Start {
    fn new(mut net: Net<Learned>) -> Self {
        if let Learned::ResNet(layers, _, first) = &mut net.partition {
            *first = layers.architecture.depth;
        }
        let ridge = vec![1e-3; net.outputs()];
        Self {
            net,
            solved: None,
            rows: None,
            ridge,
            precise: false,
            damping: INITIAL_DAMPING,
            record: f64::INFINITY,
            slow_steps: 0,
            levels: 0,
        }
    }
}

impl<'a> Projection<'a> {
    pub fn new(
        rows: &Rows,
        plan: &Plan,
        blueprint: &'a Blueprint,
        mut random: Xoshiro256PlusPlus,
        go_on: GoOn<'a>,
    ) -> Self {
        let sample =
            Sampler::new(rows.len(), plan.seed).sample(rows, ROWS_PER_UNKNOWN * (blueprint.n_params + 200)).rows;
        let enough =
            plan.goal.tolerance.iter().map(|tolerance| rows.len() as f64 * (0.1 * tolerance).powi(2)).collect();
        let start = Start::new(blueprint.net(&sample, 0.0, &mut random));
        Self {
            blueprint,
            random,
            go_on,
            work: AtomicU64::new(0),
            sample,
            enough,
            starts: STARTS,
            epochs_left: blueprint.recipe.epochs() / 2,
            best: None,
            start,
        }
    }

    pub fn snapshot(&self) -> Form {
        Form::Blend(self.start.net.partition.clone(), Experts::new(&self.start.net.polynomials))
    }

    pub fn epoch(&mut self) -> Watched<(f64, Form)> {
        self.epochs_left = self.epochs_left.saturating_sub(1);
        loop {
            let start = &mut self.start;
            let rows = start.rows.as_ref().unwrap_or(&self.sample);
            let (ridge, enough, precise) = (start.ridge.clone(), self.enough.clone(), start.precise);
            let mut problem =
                LeastSquares { rows, ridge, ceiling: 0.1, enough, precise, work: &self.work, go_on: self.go_on };
            let damping = start.damping;
            let next = match &start.solved {
                None => Some((settle(&mut problem, start.net.clone())?, 1.0)),
                Some(solved) if start.slow_steps < SLOW_STEPS && solved.net.partition.n_params() > 0 => {
                    let mut trials = TRIALS;
                    let next = step(&mut problem, solved, &mut trials, &mut start.damping, LEAST)?;
                    if next.is_none() && trials + 1 == TRIALS && start.damping > LEAST.damping && start.slow_steps == 0
                    {
                        // Nothing was tried, so it may be the damping that leaves nothing to gain.
                        start.damping *= 1e-3;
                        continue;
                    }
                    next
                }
                Some(_) => None,
            };
            let Some((solved, _)) = next else {
                self.move_on()?;
                continue;
            };
            let misfit: f64 =
                (0..rows.outputs()).map(|output| (solved.loss[output] - solved.penalty(output)).max(0.0)).sum();
            let loss = misfit / (rows.weights().sum::<f64>() * rows.outputs() as f64);
            (start.ridge, start.precise) = (problem.ridge, problem.precise);
            // While the damping falls as fast as it may, it is what holds the steps back.
            start.slow_steps = if start.solved.is_none() || loss < (1.0 - SLOW) * start.record {
                start.record = loss;
                0
            } else {
                start.slow_steps + usize::from(start.damping > 0.25 * damping)
            };
            (start.net, start.solved) = (solved.net.clone(), Some(solved));
            return Ok((loss, self.snapshot()));
        }
    }

    /// Each output's errors at the sample, had each row been left out.
    pub fn left_out(&self, form: &Form) -> Watched<Vec<Errors>> {
        let Form::Blend(partition, experts) = form else { return Ok(Vec::new()) };
        let rows = &Seams::find(partition, experts, &self.sample, LEVELS).after(&self.sample);
        let mut problem =
            LeastSquares { enough: self.enough.clone(), ..LeastSquares::new(rows, 1e-3, 0.1, &self.work, self.go_on) };
        let solved = settle(&mut problem, Net { partition: partition.clone(), polynomials: experts.polynomials() })?;
        let mut misses = self.sample.residuals(&Body::learned(solved.net.clone()));
        left_out(&problem, &solved, &mut misses, |row| (row < self.sample.len()).then_some(row))?;
        Ok(misses.iter().map(|misses| Errors::new(misses, self.sample.weights())).collect())
    }

    /// After a stall, sets up what is tried next.
    fn move_on(&mut self) -> Watched<()> {
        let Start { net, levels, .. } = &self.start;
        let seams = |levels| Seams::find(&net.partition, &Experts::new(&net.polynomials), &self.sample, levels);
        let closer = seams(levels + 1);
        if *levels < LEVELS && closer.has_kinks() {
            self.start.levels += 1;
            self.start.rows = Some(closer.after(&self.sample));
        } else if self.starts == 0 {
            return Err(StopReason::FixedSize);
        } else {
            let errors = seams(LEVELS + 2).errors(&self.sample, &Body::learned(net.clone()));
            let objective = errors.iter().map(|errors| errors.rms().ln()).sum();
            let fresh = Start::new(self.blueprint.net(&self.sample, JITTER, &mut self.random));
            let ended = std::mem::replace(&mut self.start, fresh);
            let (objective, mut best) =
                self.best.take().filter(|(least, _)| *least <= objective).unwrap_or((objective, ended));
            let varies = best.net.partition.sharpens() && best.net.cells() > 1;
            if varies && self.starts > 1 && self.work.load(Ordering::Relaxed) < CHEAP && self.epochs_left > 0 {
                (self.starts, self.best) = (self.starts - 1, Some((objective, best)));
            } else if let Learned::ResNet(_, _, first) = &mut best.net.partition {
                *first = 0;
                (self.starts, self.start) = (0, best);
            } else {
                return Err(StopReason::FixedSize);
            }
        }
        (self.start.solved, self.start.slow_steps, self.start.damping) = (None, 0, INITIAL_DAMPING);
        Ok(())
    }
}
