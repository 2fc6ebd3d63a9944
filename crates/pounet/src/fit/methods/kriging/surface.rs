//! One process in several inputs.

use std::sync::Arc;

use rayon::prelude::*;

use super::scale::LogOutput;
use super::tuning::blocks;
use super::{KnownNoise, Process, Tuned, USUAL_ROWS, sparse};
use crate::fit::assess::{Assessment, Errors, Estimate, Score, errors_on};
use crate::fit::candidate::Candidate;
use crate::fit::methods::Budget;
use crate::fit::prepare::{Prepared, spread};
use crate::limits::MAX_KRIGING_ROWS;
use crate::net::{Body, KernelSum};
use crate::report::Norm;
use crate::train::{GoOn, Watched};

/// Points at which its variance over the region is measured, and at which a copy of it is held to it.
const PROBES: usize = 256;
const COPIED_PROBES: usize = 1024;
/// With fewer rows a net's search flatters it by more than its folds hold it back.
const FOLDED_ROWS: usize = 100;
/// The error of a copy with fewer kernels, over that of the process, unless the tolerance leaves room for more.
const FIDELITY: f64 = 0.1;

pub(super) fn fit<'a>(prepared: &Arc<Prepared<'a>>, budget: &Budget<'_>) -> Watched<Candidate<'a>> {
    let (all, goal, go_on) = (prepared.chosen(&|_| true), &prepared.plan.goal, &|| budget.go_on());
    let most = if prepared.table.options.partition.is_some() { MAX_KRIGING_ROWS } else { USUAL_ROWS };
    let groups = spread(&Vec::from_iter(0..all.len() as u32), most, prepared.plan.seed).1;
    let (plain, noise) =
        (prepared.source.means(&groups.iter().map(|&group| all[group]).collect::<Vec<_>>()), KnownNoise::of(prepared));
    let on_scale = |&log: &Option<LogOutput>| {
        let rows = LogOutput::rows(log, &plain, |u| u);
        let tuned = Tuned::new(&blocks(&rows), &noise, go_on)?;
        let process = Process::new(&rows, &tuned.prior, go_on)?;
        let assessment = if goal.validate {
            assess(prepared, log, &process, &groups, go_on)?
        } else {
            Assessment::new(goal, Some(&errors_on(&plain, &body(log, process.mean()))), None)
        };
        Ok((Score::new(&assessment.0, 1), log, process.mean(), assessment))
    };
    let logs = [None].into_iter().chain(LogOutput::of(prepared, &noise).map(Some)).collect::<Vec<_>>();
    let each = logs.par_iter().map(on_scale).collect::<Watched<Vec<_>>>()?.into_iter();
    let (score, log, mean, assessment) =
        each.reduce(|a, b| if b.0 > a.0 { b } else { a }).expect("the plain scale is always tried");

    let largest = LogOutput::unscaled(
        log,
        (0..plain.len()).map(|row| LogOutput::scaled(log, plain.y(row, 0))).fold(f64::MIN, f64::max),
    )
    .1;
    let spare = |(own, target): (&Estimate, f64)| {
        (FIDELITY * own.on_rows.max(0.1 * own.rms)).max(0.7 * (1.0 - own.share) * target)
    };
    let spare: Vec<f64> =
        assessment.0.iter().zip(goal.targets(if goal.norm == Norm::Max { 0.05 } else { 1.0 })).map(spare).collect();
    let allowed: Vec<f64> = spare.iter().map(|spare| spare / largest).collect();
    let is_wanted = !noise.is_zero() && budget.to_beat.is_none_or(|best| !best.score().beats(score, 0.5));
    let copy = if is_wanted { sparse::copy(&mean, &prepared.probes(COPIED_PROBES), &allowed, go_on)? } else { None };
    let with_copy = |(own, spare): (&Estimate, &f64)| Errors::even(own.rms.hypot(*spare));
    let errors: Vec<Errors> = assessment.0.iter().zip(&spare).filter(|_| copy.is_some()).map(with_copy).collect();
    let assessment = assessment.with_region(goal, &errors);
    let candidate = Candidate::new(prepared, body(log, copy.unwrap_or(mean)), assessment, None);
    Ok(if noise.is_zero() { candidate.with_noise(&vec![0.0; plain.outputs()]) } else { candidate })
}

fn body(log: Option<LogOutput>, mean: KernelSum) -> Body {
    let (inputs, body) = (mean.terms.kernel.rates.len(), Body::Kernels(Box::new(mean)));
    match log {
        Some(log) => log.around(body, inputs),
        None => body,
    }
}

/// The errors of rows that are left out, singly or by runs. The process's own variance says how much larger or
/// smaller those in the region are. `groups` are the table's that its rows stand for.
fn assess(
    prepared: &Prepared<'_>,
    log: Option<LogOutput>,
    process: &Process<'_>,
    groups: &[usize],
    go_on: GoOn<'_>,
) -> Watched<Assessment> {
    let (rows, singly) = (process.rows, process.left_out(go_on)?);
    let (goal, mut unseen) = (&prepared.plan.goal, singly.clone());
    let count = if goal.gaps.is_some() || rows.len() >= FOLDED_ROWS { prepared.division.count } else { 0 };
    let is_apart = |row: &usize| prepared.division.fold_of[groups[*row]] < count;
    let judged: Vec<usize> = (0..rows.len()).filter(|row| count == 0 || is_apart(row)).collect();
    for fold in 0..count {
        let members: Vec<usize> =
            (0..rows.len()).filter(|&row| prepared.division.fold_of[groups[row]] == fold).collect();
        let without = process.without(&members, go_on)?;
        let columns = unseen.misses.iter_mut().chain([&mut unseen.variances]);
        for (all, own) in columns.zip(without.misses.iter().chain([&without.variances])) {
            members.iter().zip(own).for_each(|(&row, &value)| all[row] = value);
        }
    }
    let weights = || judged.iter().map(|&row| rows.weight(row) * prepared.emphasis(groups[row]));
    let slope = |value: f64| LogOutput::unscaled(log, value).1;
    let expected = judged
        .iter()
        .zip(weights())
        .map(|(&row, weight)| weight * unseen.variances[row] * slope(rows.y(row, 0)).powi(2))
        .sum::<f64>()
        / weights().sum::<f64>();
    let probes = prepared.probes(PROBES);
    let in_region = process.variances_at(probes.len(), |probe, input| probes.u(probe, input));
    let values = probes.values(&Body::Kernels(Box::new(process.mean())), rows.outputs()).swap_remove(0);
    let ratio = (in_region.iter().zip(values).map(|(variance, value)| variance * slope(value).powi(2)).sum::<f64>()
        / in_region.len() as f64
        / expected)
        .sqrt();
    // Named groups may differ in ways that the inputs do not show.
    let ratio = if prepared.table.data.groups.is_some() { ratio.max(1.0) } else { ratio };
    // The prior was chosen on the same rows.
    let optimism = 1.0 + 0.5 * (rows.inputs() + 1) as f64 / rows.len() as f64;
    let miss = |misses: &[f64], row: usize| log.map_or(misses[row], |log| log.miss(rows.y(row, 0), misses[row]));
    let own = |misses: &Vec<f64>| {
        Errors::new(&(0..rows.len()).map(|row| miss(misses, row)).collect::<Vec<_>>(), rows.weights())
            .scaled(optimism * ratio.min(1.0))
    };
    let held_out = |misses: &Vec<f64>| {
        Errors::new(&judged.iter().map(|&row| miss(misses, row)).collect::<Vec<_>>(), weights()).scaled(optimism)
    };
    let (own, held_out): (Vec<_>, Vec<_>) =
        (singly.misses.iter().map(own).collect(), unseen.misses.iter().map(held_out).collect());
    let mut assessment = Assessment::new(goal, Some(&own), None);
    // Its rivals are judged on folds, which have fewer rows to go by.
    if goal.gaps.is_none() && count > 0 {
        let folded = Assessment::new(goal, Some(&own), Some(&held_out));
        assessment.0.iter_mut().zip(folded.0).for_each(|(own, folded)| own.likely = folded.likely);
    }
    Ok(assessment.with_region(goal, &held_out.iter().map(|own| own.scaled(ratio)).collect::<Vec<_>>()))
}
