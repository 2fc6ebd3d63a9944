//! Approximates a function of several inputs by an RBF net. Growth and sampling take turns, and new
//! samples go where the last two nets disagree, and around the rows that are predicted worst.

use std::sync::Arc;

use rayon::prelude::*;

use super::patched;
use super::pool::Pool;
use super::run::{Draft, Run};
use crate::error::Result;
use crate::fit::Outcome;
use crate::fit::assess::{Assessment, Diagnosis, Errors, Standing};
use crate::fit::methods::rbf::{Memory, Move, Search};
use crate::fit::prepare::{Plan, Scaling, Target};
use crate::kernels::BLOCK;
use crate::net::{Body, Evaluator, Net};
use crate::partition::Rbf;
use crate::report::StopReason;
use crate::train::{Rows, Watch, Watched, finished};

/// Samples at the start, for each input.
const SCAN: usize = 400;
/// A net grows until it has this few rows for each unknown.
const ROWS_PER_UNKNOWN: f64 = 5.0;
/// Each turn adds this share to the samples, and a check this share.
const GROWTH: f64 = 0.4;
const CHECK: f64 = 0.15;
/// Turns in a row in which more samples may gain nothing.
const PATIENCE: usize = 5;
/// Rows that draw new samples around them.
const WORST_ROWS: usize = 12;

/// Parameters past which one net is slow to train, and calls from which patches take over there.
const SLOW_SIZE: usize = 300;
const CHEAP_CALLS: usize = 500_000;

/// What one turn of growth leaves behind.
struct Turn {
    memory: Memory,
    reached_goal: bool,
    obstacle: StopReason,
    halted: Option<StopReason>,
    /// The worst rows: their place, their share of the error, and their share of the domain.
    worst: Vec<(Vec<f64>, f64, f64)>,
}

pub(super) fn approximate(run: &mut Run<'_>) -> Result<Outcome> {
    let (mut pool, watch) = (Pool::new(run.domain, run.options.seed), run.watch);
    pool.grow((SCAN * run.domain.len()).min(run.caller.budget / 2), None);
    let (mut memory, mut previous, mut aim) = (None, Vec::new(), 0.8);
    let (mut least, mut idle, mut tried_patches) = (f64::MAX, 0, false);
    loop {
        let points = pool.sampled();
        let (draft, turn) = run.draft(&points, Scaling::Domain, |rows, prepared| {
            let (net, errors, turn) = take_turn(rows, &prepared.plan, aim, memory.take(), watch);
            (Body::Rbf(Evaluator::new(net)), errors, turn)
        })?;
        let error = draft
            .errors
            .iter()
            .zip(&draft.plan.goal.tolerance)
            .map(|(errors, tolerance)| errors.measure(draft.plan.goal.norm) / tolerance)
            .fold(0.0, f64::max);
        (least, idle) = if error < 0.7 * least { (error, 0) } else { (least, idle + 1) };
        let need = need(&pool, &draft, &turn, &mut previous);

        let count = points.weights.len() as f64;
        let spent = (run.caller.allowance() == 0).then_some(StopReason::MaxCalls);
        let hopeless =
            (idle >= PATIENCE || idle > 0 && turn.obstacle == StopReason::MaxParams).then_some(turn.obstacle);
        let reason = turn.halted.or(spent).or(hopeless);
        // A large budget says that calls are cheap. Otherwise patches wait until one net is as large as it may be.
        let is_slow = !turn.reached_goal && draft.body.size().0 > SLOW_SIZE && run.caller.allowance() >= CHEAP_CALLS;
        if (is_slow || reason == Some(StopReason::MaxParams))
            && patched::is_affordable(run)
            && !std::mem::replace(&mut tried_patches, true)
        {
            let outcome = patched::approximate(run)?;
            let share = outcome.estimates.iter().map(|estimate| estimate.share).fold(0.0, f64::max);
            if share <= 1.0 || !is_slow && share < error {
                return Ok(outcome);
            }
        }
        if turn.reached_goal || reason.is_some() {
            let fresh = pool
                .grow(((CHECK * count) as usize).min(run.caller.allowance()).max(run.caller.reserve()), Some(&need));
            let assessment = run.check(&draft, if fresh.weights.is_empty() { &points } else { &fresh })?;
            let reason = reason.or((run.caller.allowance() == 0).then_some(StopReason::MaxCalls));
            if assessment.standing() == Standing::Safe || reason.is_some() {
                return Ok(draft.finish(assessment, reason.unwrap_or(StopReason::Tolerance)));
            }
            (aim, least) = (0.8 * aim, least.max(assessment.share()));
        } else {
            pool.grow(((GROWTH * count) as usize).max(1).min(run.caller.allowance()), Some(&need));
        }
        memory = Some(turn.memory);
    }
}

/// Grows the net for as long as these rows can support that.
fn take_turn(
    rows: Arc<Rows>,
    plan: &Plan,
    aim: f64,
    memory: Option<Memory>,
    watch: &Watch<'_>,
) -> (Net<Rbf>, Vec<Errors>, Turn) {
    let (count, go_on) = (rows.len() as f64, || watch.check());
    let mut search = finished(Search::new(plan, rows, aim * plan.goal.aim(), memory, &|| Ok(())));
    search.train_fully();
    let mut grow = || -> Watched<()> {
        if !search.has_ended() {
            search.follow(Move::Retrain, &go_on)?;
        }
        while !search.has_ended() && !search.has_had_setback() && ROWS_PER_UNKNOWN * search.unknowns() as f64 <= count {
            search.round(&go_on)?;
        }
        Ok(())
    };
    let halted = grow().err();
    let (best, rows) = (search.best(), search.rows());
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by(|&a, &b| best.squares[b].total_cmp(&best.squares[a]));
    let total: f64 = best.squares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let describe = |&row: &usize| {
        (
            (0..rows.inputs()).map(|input| rows.u(row, input)).collect(),
            best.squares[row] / total,
            rows.weight(row) / count,
        )
    };
    let worst = order.iter().take(WORST_ROWS).map(describe).collect();
    let estimates = Assessment::new(&plan.goal, Some(&best.errors), None).0;
    let residuals = rows.residuals(&Evaluator::new(best.net.clone()));
    let is_noise = Diagnosis::of_each(rows, &residuals, &estimates, &plan.goal).iter().any(|own| own.is_noise);
    let turn = Turn {
        memory: search.memory(),
        reached_goal: search.has_reached_target(),
        obstacle: search.limit().unwrap_or(if is_noise { StopReason::NoiseFloor } else { StopReason::TooFewRows }),
        halted,
        worst,
    };
    (best.net.clone(), best.errors.clone(), turn)
}

/// For each point of the pool, how much a sample there is needed. `previous` holds the last net's
/// values on the pool, and is replaced by this one's.
fn need(pool: &Pool<'_>, draft: &Draft, turn: &Turn, previous: &mut Vec<Vec<f64>>) -> Vec<f32> {
    let (points, inputs) = (&pool.points, pool.points.inputs());
    let mut values = points.values(&draft.body, draft.coordinates.outputs.len());
    let mut change = vec![0.0; points.len()];
    for (index, (values, Target { output, .. })) in values.iter_mut().zip(&draft.coordinates.outputs).enumerate() {
        values.iter_mut().for_each(|value| *value = output.offset + output.scale * *value);
        let unit = output.scale * draft.plan.goal.tolerance[index];
        change
            .iter_mut()
            .zip(values.iter().zip(previous.get(index).into_iter().flatten()))
            .for_each(|(change, (now, before))| *change += ((now - before) / unit).abs().min(1e30));
    }
    *previous = values;
    let mean_change = (change.iter().sum::<f64>() / change.len() as f64).max(f64::MIN_POSITIVE);

    // Each bad row claims its share of the error, spread over a box that holds a few rows like it.
    let boxes: Vec<_> = turn
        .worst
        .iter()
        .map(|(center, share, volume)| (center, (6.0 * volume).powf(1.0 / inputs as f64), share / (6.0 * volume)))
        .collect();
    let of_block = |(block, change): (usize, &[f64])| {
        let mut need: Vec<f32> = change.iter().map(|change| (change / mean_change) as f32).collect();
        for (center, radius, density) in &boxes {
            let mut distances = [0.0f64; BLOCK];
            for (u, center) in points.block(block).u.iter().zip(*center) {
                distances.iter_mut().zip(u).for_each(|(distance, u)| {
                    *distance = if (u - center).abs() > *distance { (u - center).abs() } else { *distance }
                });
            }
            need.iter_mut()
                .zip(distances)
                .filter(|(_, distance)| distance < radius)
                .for_each(|(need, _)| *need += *density as f32);
        }
        need
    };
    change.par_chunks(BLOCK).enumerate().flat_map_iter(of_block).collect()
}
