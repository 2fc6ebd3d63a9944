//! Approximates a function by patches, which take far more calls than one net and far less time.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::run::{Draft, Points, Run};
use crate::error::Result;
use crate::fit::{Errors, Fitted, Origin, Scaling, Standing, Survey, Tiling, Verdict};
use crate::net::Body;
use crate::report::StopReason;

const FIRST_POINTS: usize = 16_000;
const CHECK_POINTS: usize = 4000;
/// Rounds in a row in which more points may gain nothing.
const PATIENCE: usize = 3;

/// Whether the budget leaves room to try.
pub(super) fn is_affordable(run: &Run<'_>) -> bool {
    run.caller.allowance() > 2 * (FIRST_POINTS + CHECK_POINTS) && run.options.max_params.is_none()
}

/// Samples evenly, then again and again in the patches that fall short.
pub(super) fn approximate(run: &mut Run<'_>) -> Result<(Fitted, Origin)> {
    let (mut random, mut x, inputs) =
        (Xoshiro256PlusPlus::seed_from_u64(run.options.seed), Vec::new(), run.domain.len());
    let mut draw = |bounds: &[(f64, f64)], count: usize, x: &mut Vec<f64>| {
        x.extend(
            (0..count).flat_map(|_| bounds).map(|&(low, high)| (low + (high - low) * random.random::<f64>()).min(high)),
        );
    };
    draw(run.domain, FIRST_POINTS, &mut x);
    let even = Points { weights: vec![1.0; FIRST_POINTS], x: x.clone() };
    // The even points set the units, which later ones would bias.
    let (tiling, plan) = run.with_data(&even, |data, options| {
        let table = crate::fit::Table::new(data, options, Scaling::Domain)?;
        Ok((Tiling::new(Survey::of(data, false)?, options, usize::MAX)?, crate::fit::Plan::new(&table, options)?))
    })?;
    let (origin, watch, mut least, mut idle) = (tiling.origin(), run.watch, f64::MAX, 0);
    let mut is_doubted = false;
    loop {
        let points = Points { weights: vec![1.0; x.len() / inputs], x: x.clone() };
        let grown = run.with_data(&points, |data, _| tiling.grow(0, data, None, watch))?;
        let body = tiling.body(&grown)?;
        let supports = if let Body::Patched(patched) = &body { &patched.tree.supports[..] } else { &[] };
        // Samples crowd where the function is hard, so each patch counts by its volume.
        let mut errors = vec![Errors::default(); origin.outputs.len()];
        for (support, leaf) in supports.iter().zip(grown.leaves()) {
            let volume = support.extent.iter().map(|(low, high)| high - low).product();
            errors.iter_mut().zip(&leaf.errors).for_each(|(sum, own)| *sum = sum.pooled(own.with_weight(volume)));
        }
        let is_met = !is_doubted && Verdict::of_own(&plan, &errors, 1).standing == Standing::Safe;
        let each = supports.iter().zip(grown.leaves()).filter(|(_, leaf)| leaf.short.is_some() && !is_met);
        let short: Vec<_> = each.map(|(support, leaf)| (support.extent.clone(), leaf.rows)).collect();
        let error: f64 = errors.iter().map(|errors| plan.measure(errors)).sum();
        (least, idle) = if error < 0.7 * least { (error, 0) } else { (least, idle + 1) };
        let wanted: usize = short.iter().map(|(_, rows)| rows + 50).sum();
        let spent = (wanted + CHECK_POINTS > run.caller.allowance()).then_some(StopReason::MaxCalls);
        let reason = watch.check().err().or(spent).or((idle >= PATIENCE).then_some(StopReason::NoiseFloor));
        if short.is_empty() || reason.is_some() {
            let mut fresh = Points { weights: vec![1.0; CHECK_POINTS], x: Vec::new() };
            draw(run.domain, CHECK_POINTS, &mut fresh.x);
            let draft = Draft { body, errors, plan: plan.clone(), origin: origin.clone() };
            let verdict = run.check(&draft, &fresh)?;
            if verdict.standing > Standing::Short || reason.is_some() || run.caller.allowance() < CHECK_POINTS {
                return Ok(draft.finish(verdict, reason.unwrap_or(StopReason::MaxCalls)));
            }
            x.extend(fresh.x);
            is_doubted = true;
        }
        for (extent, rows) in &short {
            let range = |(input, &(low, high)): (&crate::model::Input, &(f64, f64))| {
                (input.nearest(input.unscaled(low)), input.nearest(input.unscaled(high)))
            };
            draw(&origin.inputs.iter().zip(extent).map(range).collect::<Vec<_>>(), rows + 50, &mut x);
        }
    }
}
