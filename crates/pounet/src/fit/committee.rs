//! The mean of several overfitted nets, for a table whose shape is rough or is hidden by noise.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::errors::{Errors, errors_on};
use super::folds::Folds;
use super::plan::Plan;
use super::table::Table;
use super::verdict::{Fitted, Standing, Verdict};
use crate::net::{Body, Experts, Logits, Mean};
use crate::partition::{Gate, Metric};
use crate::polynomial::Frame;
use crate::report::StopReason;
use crate::train::{Build, Descent, GoOn, Member, Rows, Schedule, Watched};

/// From little noise to much: the penalty, the rows of a batch, the learning rate and the steps. Small
/// batches add noise of their own, which keeps a net smooth.
const TEMPERS: [(f64, usize, f64, usize); 4] =
    [(0.005, 192, 0.02, 9000), (0.025, 96, 0.03, 7000), (0.1, 64, 0.035, 7000), (0.3, 32, 0.03, 8000)];
/// Members that are trained on every row.
const FULL_MEMBERS: u64 = 8;
/// A committee is tried if a single net's relative error is above the first, on at least so many rows, of which
/// this share hold it.
const ROUGH: f64 = 0.03;
const FEWEST_ROWS: usize = 100;
const SPREAD: f64 = 0.01;
/// A member's error over the single net's, above which a committee will not win.
const HOPELESS: f64 = 1.25;
/// A committee's error over the single net's: below the first it stands alone, and above the second it is dropped.
const SHARED: (f64, f64) = (0.98, 1.12);
/// Past so many inputs, a full metric has more parameters than it is worth.
const MOST_FULL_INPUTS: usize = 12;

/// The better of a single net and a committee, or their mean if they are close.
pub(super) fn improve(table: &Table<'_>, plan: &Plan, single: Fitted, go_on: GoOn<'_>) -> Fitted {
    let (rows, is_rough) = (table.n_groups(), single.verdict.errors.iter().any(|&(rms, _)| rms > ROUGH));
    let open = matches!(single.reason, StopReason::NoiseFloor | StopReason::TooFewRows)
        && single.verdict.standing == Standing::Short;
    if !(open && is_rough && plan.validate && rows >= FEWEST_ROWS) {
        return single;
    }
    let all = table.merged(|_| true);
    let is_spread = errors_on(&all, &single.body).iter().any(|errors| errors.effective_rows() > SPREAD * rows as f64);
    let ratio = |errors: &mut dyn Iterator<Item = f64>| {
        errors.zip(&single.verdict.errors).map(|(own, (rms, _))| own / rms.max(0.1 * ROUGH)).fold(0.0, f64::max)
    };
    let committee = is_spread
        .then(|| convene(table, plan, &all, &|errors| ratio(&mut errors.iter().map(Errors::rms)) < HOPELESS, go_on));
    let Some(Ok(Some((mut members, verdict)))) = committee else { return single };
    let share = match ratio(&mut verdict.errors.iter().map(|&(rms, _)| rms)) {
        // Where a single net explains next to nothing, so does a committee that only matches it.
        ratio if ratio > SHARED.1 || ratio > 0.93 && single.verdict.errors.iter().all(|&(rms, _)| rms > 0.9) => {
            return single;
        }
        ratio if ratio > SHARED.0 => 0.6,
        _ => 1.0,
    };
    let total: f64 = members.iter().map(|(weight, _)| weight).sum();
    members.iter_mut().for_each(|(weight, _)| *weight *= share / total);
    // A mean's error is at most the mean of its members' errors.
    let verdict = if share < 1.0 { verdict.mixed(&single.verdict, share) } else { verdict };
    members.extend((share < 1.0).then(|| (1.0 - share, single.body.clone())));
    let body = Body::Mean(Box::new(Mean { members }));
    if body.size().0 > plan.max_params {
        single
    } else {
        Fitted { body, verdict, reason: StopReason::NoiseFloor, ..single }
    }
}

type Committee = (Vec<(f64, Body)>, Verdict);

fn convene(
    table: &Table<'_>,
    plan: &Plan,
    all: &Rows,
    is_promising: &dyn Fn(&[Errors]) -> bool,
    go_on: GoOn<'_>,
) -> Watched<Option<Committee>> {
    let (folds, build) = (Folds::new(plan, table), build(plan, all));
    if build.cells * build.metric.params_per_cell(all.inputs()) * 5 > plan.max_params {
        return Ok(None);
    }
    let sides: Vec<(Rows, Rows)> =
        (0..folds.count).filter_map(|fold| Some((folds.training(table, fold), folds.judges(table, fold)?))).collect();
    let train = |rows: &Rows, temper: usize, seed: u64| {
        let (decay, batch, learning_rate, steps) = TEMPERS[temper];
        let (build, random) = (
            Build { decay, batch, ..build.clone() },
            Xoshiro256PlusPlus::seed_from_u64(plan.seed.wrapping_mul(1000).wrapping_add(seed)),
        );
        let epochs =
            (steps as f64 * (rows.len() as f64 / 1000.0).sqrt().clamp(0.3, 3.0)) as usize / build.batches(rows.len());
        let mut descent = Descent::new(
            Member::new(rows, &build, random, go_on),
            Schedule { epochs, learning_rate, steady: true, phases: None },
        );
        (0..epochs).try_for_each(|_| descent.epoch().map(drop))?;
        let net = descent.learner.net();
        Ok(Body::gated(Logits::Rbf(net.partition), Some((Gate::Softmax, Experts::new(&net.polynomials)))))
    };
    // Trials are numbered fold after fold, and then round again.
    let side = |trial: usize| &sides[trial % sides.len()];
    let attempt = |(temper, trial): (usize, usize)| {
        train(&side(trial).0, temper, trial as u64).map(|body| (errors_on(&side(trial).1, &body), body))
    };
    let each =
        |jobs: Vec<(usize, usize)>| jobs.into_par_iter().with_max_len(1).map(attempt).collect::<Watched<Vec<_>>>();
    let first = each((0..TEMPERS.len()).map(|temper| (temper, 0)).collect())?;
    if !first.iter().any(|(errors, _)| is_promising(errors)) {
        return Ok(None);
    }
    let demerit = |errors: &[Errors]| errors.iter().map(|errors| errors.rms().ln()).sum::<f64>();
    let mut ranked: Vec<_> = first.into_iter().enumerate().collect();
    ranked.sort_by(|a, b| demerit(&a.1.0).total_cmp(&demerit(&b.1.0)));
    ranked.truncate(2);
    // Each fold gets a member of each of the two best tempers.
    let tempers = [ranked[0].0, ranked[1].0];
    let later = each((1..sides.len()).flat_map(|trial| tempers.map(|temper| (temper, trial))).collect())?;
    let trials: Vec<_> = ranked.into_iter().map(|(_, trial)| trial).chain(later).collect();
    let lead: f64 =
        trials.chunks(2).map(|pair| demerit(&pair[1].0) - demerit(&pair[0].0)).sum::<f64>() / sides.len() as f64;
    let (better, other) = if lead > 0.0 { (0, 1) } else { (1, 0) };
    let temper = |seed: u64| tempers[if seed % if lead.abs() < 0.05 { 2 } else { 4 } == 1 { other } else { better }];
    let full = (0..FULL_MEMBERS).into_par_iter().map(|seed| Ok((1.0, train(all, temper(seed), 100 + seed)?)));
    let mut members = full.collect::<Watched<Vec<_>>>()?;

    // Two members on part of the rows do a little worse than the whole committee will.
    let pairs: Vec<Body> = trials
        .chunks(2)
        .map(|pair| Body::Mean(Box::new(Mean { members: pair.iter().map(|(_, body)| (0.5, body.clone())).collect() })))
        .collect();
    let verdict =
        Verdict::new(plan, sides.iter().map(|(_, judges)| judges).zip(&pairs), &errors_on(all, &members[0].1), 1);
    members.extend(trials.into_iter().skip(better).step_by(2).take(4).map(|(_, body)| (0.6, body)));
    Ok(members.iter().all(|(_, body)| body.is_finite()).then_some((members, verdict)))
}

fn build(plan: &Plan, rows: &Rows) -> Build {
    let moments = |input: usize| {
        let mean = |of: &dyn Fn(f64) -> f64| {
            (0..rows.len()).map(|row| of(rows.u(row, input))).sum::<f64>() / rows.len() as f64
        };
        let center = mean(&|u| u);
        (center, mean(&|u| (u - center).powi(2)).sqrt().max(0.05))
    };
    let (center, radius) = (0..rows.inputs()).map(moments).unzip();
    Build {
        cells: ((0.8 * (rows.len() as f64).sqrt()) as usize).min(48).next_multiple_of(4),
        metric: if rows.inputs() <= MOST_FULL_INPUTS { Metric::Full } else { Metric::Axis },
        frame: Frame { center, radius },
        varies: plan.caps.iter().map(|&cap| cap > 0).collect(),
        decay: 0.0,
        batch: 1,
    }
}
