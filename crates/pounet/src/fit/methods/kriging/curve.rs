//! A short table in one input. Exact rows are passed through and noisy ones are smoothed, and either way the result is a
//! chain of polynomial pieces, whose calculus is exact.

use std::sync::Arc;

use rayon::prelude::*;

use super::draw::{Curve, Drawn, Stretch, column};
use super::scale::Scale;
use super::stencils::Stencils;
use super::tuning::blocks;
use super::{KnownNoise, Tuned};
use crate::fit::assess::{Assessment, errors_on};
use crate::fit::candidate::Candidate;
use crate::fit::methods::Budget;
use crate::fit::prepare::Prepared;
use crate::net::{Body, SplineForm};
use crate::piecewise::Chain;
use crate::train::{Row, Rows, Watched};

/// How much less surprising the rows must be with noise than without, times their number. A short table is more often exact.
const EVIDENCE: f64 = 40.0;
/// Noise is everywhere: two rows in three are missed by at least this share of it, when their neighbours predict them.
const EVERYWHERE: f64 = 0.15;

pub(super) fn fit<'a>(prepared: &Arc<Prepared<'a>>, budget: &Budget<'_>) -> Watched<Candidate<'a>> {
    let (all, goal) = (prepared.source.means(&prepared.chosen(&|_| true)), &prepared.plan.goal);
    let (rows, known) = crossings(prepared).unwrap_or_else(|| (all.subset(0..all.len()), KnownNoise::of(prepared)));
    let (scales, reach) = (Scale::all(prepared, &rows, &known), prepared.source.coordinates.axes[0].reach());
    let curve = Curve { prepared, stretches: stretches(&rows, reach), go_on: &|| budget.go_on() };
    let longest = curve.stretches.iter().map(|own| &own.rows).max_by_key(|rows| rows.len()).unwrap_or(&rows);
    let tuned = |noise: &KnownNoise| {
        let on_scale = |scale: &Scale| {
            let rows = scale.rows(longest);
            let tuned = Tuned::new(&blocks(&rows), noise, curve.go_on)?;
            Ok((tuned.surprise + scale.surprise(&rows) * tuned.rows as f64 / rows.len() as f64, *scale, tuned))
        };
        let mut each = scales.par_iter().map(on_scale).collect::<Watched<Vec<_>>>()?;
        each.sort_by(|a, b| a.0.total_cmp(&b.0));
        Watched::Ok(each)
    };
    // A few pieces that leave nothing but noise are evidence of it too, and hold where a stationary process does not.
    let is_shown = budget.to_beat.is_some_and(|best| best.diagnoses()[0].is_noise && 5 * best.size() < rows.len());
    let is_noisy = if known.freedom > 0.0 { !known.is_zero() } else { is_shown };
    let noisy = (!known.is_zero()).then(|| tuned(&known)).transpose()?.map(|mut each| each.swap_remove(0));
    let exact = if is_noisy { Vec::new() } else { tuned(&KnownNoise::zero(rows.outputs()))? };
    let noisy = noisy.filter(|(surprise, scale, tuned)| {
        is_noisy
            || surprise + EVIDENCE / (rows.len() as f64) < exact[0].0
                && is_everywhere(&scale.rows(longest), tuned.noise(0))
    });

    let (drawn, noise) = if let Some((_, scale, tuned)) = &noisy {
        let drawn = curve.draw(|stretch| curve.smoothed(stretch, scale, tuned))?;
        let per_row = (prepared.table.rows.len() as f64 / prepared.len() as f64).sqrt();
        let noise = |output: usize| scale.output.map_or(per_row * tuned.noise(output), |_| drawn.errors[output].rms());
        let noise: Vec<f64> = (0..rows.outputs()).map(noise).collect();
        (drawn, goal.noise.clone().unwrap_or(noise))
    } else {
        let through =
            |(_, scale, tuned): &(f64, Scale, Tuned)| curve.draw(|stretch| curve.through(stretch, scale, tuned));
        let error = |drawn: &Drawn| drawn.errors.iter().map(|own| own.rms().ln()).sum::<f64>();
        let each = exact.par_iter().map(through).collect::<Watched<Vec<_>>>()?;
        (each.into_iter().min_by(|a, b| error(a).total_cmp(&error(b))).unwrap_or_default(), vec![0.0; rows.outputs()])
    };
    let (breaks, mut joints): (Vec<_>, Vec<_>) = drawn.ends.into_iter().unzip();
    joints.pop();
    let body = Body::spline(SplineForm::Chain(Chain::new([vec![reach.0], breaks].concat(), joints, &drawn.pieces)));
    let is_of_rows = !goal.validate || prepared.table.rounding.is_some();
    let assessment = Assessment::new(goal, Some(&if is_of_rows { errors_on(&all, &body) } else { drawn.errors }), None);
    Ok(Candidate::new(prepared, body, assessment, None).with_noise(&noise))
}

/// Of a rounded signal: the places where it passes from one step to the next, and the noise of its rounding.
fn crossings(prepared: &Prepared<'_>) -> Option<(Rows, KnownNoise)> {
    let (rounding, coordinates) = (prepared.table.rounding.as_ref()?, &prepared.source.coordinates);
    let (axis, output) = (&coordinates.axes[0], &coordinates.outputs[0].output);
    let rows = Rows::build(1, 1, rounding.marks.len(), |index, Row { u, y, weight }| {
        let [x, value, own] = rounding.marks[index];
        (u[0], y[0], *weight) = (axis.at(&[x]), (value - output.offset) / output.scale, own);
    });
    Some((rows, KnownNoise::of_rounding(rounding.step / output.scale)))
}

/// Two rows that are as close as numbers can be mark a jump.
fn stretches(rows: &Rows, (low, high): (f64, f64)) -> Vec<Stretch> {
    let is_jump = |&row: &usize| rows.u(row, 0) - rows.u(row - 1, 0) <= 4e-16 * rows.u(row, 0).abs().max(1e-10);
    let starts: Vec<usize> = [0].into_iter().chain((2..rows.len() - 1).filter(is_jump)).chain([rows.len()]).collect();
    let edge = |row: usize| {
        if row == 0 {
            low
        } else if row == rows.len() {
            high
        } else {
            rows.u(row, 0)
        }
    };
    starts
        .windows(2)
        .map(|ends| Stretch { rows: rows.subset(ends[0]..ends[1]), range: (edge(ends[0]), edge(ends[1])) })
        .collect()
}

/// A jump or a kink also looks like noise to a stationary process, but leaves most rows smooth.
fn is_everywhere(rows: &Rows, noise: f64) -> bool {
    let (x, y) = column(rows, 0);
    let is_smooth = |&row: &usize| {
        let [near_x, near_y] =
            [&x, &y].map(|all| [&all[row.saturating_sub(9)..row], &all[row + 1..all.len().min(row + 10)]].concat());
        (Stencils::new(&near_x, &near_y, row.min(9) - 1..=row.min(9), x[row]).value(x[row]) - y[row]).abs()
            < EVERYWHERE * noise
    };
    3 * (1..x.len() - 1).filter(is_smooth).count() + 2 < x.len()
}
