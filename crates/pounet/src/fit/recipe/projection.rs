//! Variable projection on a net of a given size, one step an epoch.
//!
//! A descent moves a network's linear layer first, which is cheap and places the cells. Whenever it stalls,
//! it looks closer at the kinks that the cells have found, or else starts afresh. The best start then goes on
//! with every layer free.

use std::sync::atomic::{AtomicU64, Ordering};

use rand::rngs::Xoshiro256PlusPlus;

use super::blueprint::Blueprint;
use super::seams::Seams;
use crate::fit::errors::Errors;
use crate::fit::plan::Plan;
use crate::fit::sample::Sampler;
use crate::net::{Body, Experts, Net};
use crate::partition::{Learned, Partition};
use crate::report::StopReason;
use crate::train::{Form, GoOn, INITIAL_DAMPING, Influence, Least, Problem, Rows, Solved, Watched, settle, step};

const ROWS_PER_UNKNOWN: usize = 24;
/// So many steps that together gain less than this share of the loss are a stall.
const SLOW_STEPS: usize = 6;
const SLOW: f64 = 0.02;
/// A sharp gate has large weights, which only a very small damping lets move.
const LEAST: Least = Least { gain: 1e-4, damping: 1e-20 };
const TRIALS: usize = 12;
/// How often a descent may look closer at its kinks.
pub(super) const LEVELS: usize = 5;
/// There is a fresh start while the multiplications so far are fewer than this, up to so many starts.
const CHEAP: u64 = 30_000_000_000;
const STARTS: usize = 8;
/// How uneven the first cells are, as a share of one.
const JITTER: f64 = 0.3;

pub(super) struct Projection<'a> {
    blueprint: &'a Blueprint<'a>,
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
    best: Option<(f64, Descent)>,
    descent: Descent,
}

/// The state of one start.
struct Descent {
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

impl Descent {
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
        blueprint: &'a Blueprint<'a>,
        mut random: Xoshiro256PlusPlus,
        go_on: GoOn<'a>,
    ) -> Self {
        let sample =
            Sampler::new(rows.len(), plan.seed).sample(rows, ROWS_PER_UNKNOWN * (blueprint.n_params + 200)).rows;
        let enough = plan.tolerance.iter().map(|tolerance| rows.len() as f64 * (0.1 * tolerance).powi(2)).collect();
        let descent = Descent::new(blueprint.net(&sample, 0.0, &mut random));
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
            descent,
        }
    }

    pub fn snapshot(&self) -> Form {
        Form::Blend(self.descent.net.partition.clone(), Experts::new(&self.descent.net.polynomials))
    }

    pub fn epoch(&mut self) -> Watched<(f64, Form)> {
        self.epochs_left = self.epochs_left.saturating_sub(1);
        loop {
            let descent = &mut self.descent;
            let rows = descent.rows.as_ref().unwrap_or(&self.sample);
            let (ridge, enough, precise) = (descent.ridge.clone(), self.enough.clone(), descent.precise);
            let mut problem =
                Problem { rows, ridge, ceiling: 0.1, enough, precise, work: &self.work, go_on: self.go_on };
            let damping = descent.damping;
            let next = match &descent.solved {
                None => Some((settle(&mut problem, descent.net.clone())?, 1.0)),
                Some(solved) if descent.slow_steps < SLOW_STEPS && solved.net.partition.n_params() > 0 => {
                    let mut trials = TRIALS;
                    let next = step(&mut problem, solved, &mut trials, &mut descent.damping, LEAST)?;
                    if next.is_none()
                        && trials + 1 == TRIALS
                        && descent.damping > LEAST.damping
                        && descent.slow_steps == 0
                    {
                        // Nothing was tried, so it may be the damping that leaves nothing to gain.
                        descent.damping *= 1e-3;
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
            (descent.ridge, descent.precise) = (problem.ridge, problem.precise);
            // While the damping falls as fast as it may, it is what holds the steps back.
            descent.slow_steps = if descent.solved.is_none() || loss < (1.0 - SLOW) * descent.record {
                descent.record = loss;
                0
            } else {
                descent.slow_steps + usize::from(descent.damping > 0.25 * damping)
            };
            (descent.net, descent.solved) = (solved.net.clone(), Some(solved));
            return Ok((loss, self.snapshot()));
        }
    }

    /// Each output's errors at the sample, had each row been left out.
    pub fn left_out(&self, form: &Form) -> Watched<Vec<Errors>> {
        let Form::Blend(partition, experts) = form else { return Ok(Vec::new()) };
        let rows = &Seams::find(partition, experts, &self.sample, LEVELS).after(&self.sample);
        let (ridge, enough) = (vec![1e-3; rows.outputs()], self.enough.clone());
        let mut problem =
            Problem { rows, ridge, ceiling: 0.1, enough, precise: false, work: &self.work, go_on: self.go_on };
        let solved = settle(&mut problem, Net { partition: partition.clone(), polynomials: experts.polynomials() })?;
        let mut misses = self.sample.residuals(&Body::learned(solved.net.clone()));
        Influence::of_each_output(&problem, &solved, None, false, |output, influence| {
            misses[output].iter_mut().enumerate().for_each(|(row, miss)| *miss /= influence.independence(row));
            Ok(())
        })?;
        Ok(misses.iter().map(|misses| Errors::new(misses, self.sample.weights())).collect())
    }

    /// After a stall, sets up what is tried next.
    fn move_on(&mut self) -> Watched<()> {
        let Descent { net, levels, .. } = &self.descent;
        let seams = |levels| Seams::find(&net.partition, &Experts::new(&net.polynomials), &self.sample, levels);
        let closer = seams(levels + 1);
        if *levels < LEVELS && closer.has_kinks() {
            self.descent.levels += 1;
            self.descent.rows = Some(closer.after(&self.sample));
        } else if self.starts == 0 {
            return Err(StopReason::FixedSize);
        } else {
            let errors = seams(LEVELS + 2).errors(&self.sample, &Body::learned(net.clone()));
            let demerit = errors.iter().map(|errors| errors.rms().ln()).sum();
            let fresh = Descent::new(self.blueprint.net(&self.sample, JITTER, &mut self.random));
            let ended = std::mem::replace(&mut self.descent, fresh);
            let (demerit, mut best) =
                self.best.take().filter(|(least, _)| *least <= demerit).unwrap_or((demerit, ended));
            let varies = best.net.partition.sharpens() && best.net.cells() > 1;
            if varies && self.starts > 1 && self.work.load(Ordering::Relaxed) < CHEAP && self.epochs_left > 0 {
                (self.starts, self.best) = (self.starts - 1, Some((demerit, best)));
            } else if let Learned::ResNet(_, _, first) = &mut best.net.partition {
                *first = 0;
                (self.starts, self.descent) = (0, best);
            } else {
                return Err(StopReason::FixedSize);
            }
        }
        (self.descent.solved, self.descent.slow_steps, self.descent.damping) = (None, 0, INITIAL_DAMPING);
        Ok(())
    }
}
