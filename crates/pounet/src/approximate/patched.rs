//! Approximates a function by patches, which take far more calls than one net and far less time.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::run::{Draft, Points, Run};
use crate::error::Result;
use crate::fit::Outcome;
use crate::fit::assess::{Assessment, Errors, Standing};
use crate::fit::methods::{Budget, patches};
use crate::fit::prepare::{Axis, Scaling, Source};
use crate::net::Body;
use crate::partition::{Extent, Support};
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
pub(super) fn approximate(run: &mut Run<'_>) -> Result<Outcome> {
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
    let (coordinates, plan) =
        run.with_prepared(&even, Scaling::Domain, |own| (own.source.coordinates.clone(), own.plan.clone()))?;
    let extent: Extent = coordinates.axes.iter().map(Axis::reach).collect();
    let (watch, mut least, mut idle) = (run.watch, f64::MAX, 0);
    let mut is_doubted = false;
    loop {
        let points = Points { weights: vec![1.0; x.len() / inputs], x: x.clone() };
        let grown = run.with_data(&points, |data, _| {
            let source = Source { data, coordinates: coordinates.clone(), weight_unit: 1.0 };
            Ok(patches::grow(&source, &plan, &Support::new(extent.clone()), false, &Budget::unlimited(watch)).0)
        })?;
        let body = Body::Patched(Box::new(grown.patched(extent.clone())));
        let supports = if let Body::Patched(patched) = &body { &patched.tree.supports[..] } else { &[] };
        // Samples crowd where the function is hard, so each patch counts by its volume.
        let mut errors = vec![Errors::default(); plan.outputs()];
        for (support, leaf) in supports.iter().zip(grown.leaves()) {
            let volume = support.extent.iter().map(|(low, high)| high - low).product();
            errors.iter_mut().zip(&leaf.errors).for_each(|(sum, own)| *sum = sum.pooled(own.with_weight(volume)));
        }
        let is_met = !is_doubted && Assessment::new(&plan.goal, Some(&errors), None).standing() == Standing::Safe;
        let each = supports.iter().zip(grown.leaves()).filter(|(_, leaf)| leaf.short.is_some() && !is_met);
        let short: Vec<_> = each.map(|(support, leaf)| (support.extent.clone(), leaf.rows)).collect();
        let error: f64 = errors.iter().map(|errors| errors.measure(plan.goal.norm)).sum();
        (least, idle) = if error < 0.7 * least { (error, 0) } else { (least, idle + 1) };
        let wanted: usize = short.iter().map(|(_, rows)| rows + 50).sum();
        let spent = (wanted + CHECK_POINTS > run.caller.allowance()).then_some(StopReason::MaxCalls);
        let reason = watch.check().err().or(spent).or((idle >= PATIENCE).then_some(StopReason::NoiseFloor));
        if short.is_empty() || reason.is_some() {
            let mut fresh = Points { weights: vec![1.0; CHECK_POINTS], x: Vec::new() };
            draw(run.domain, CHECK_POINTS, &mut fresh.x);
            let draft = Draft {
                body,
                errors,
                plan: plan.clone(),
                coordinates: coordinates.clone(),
                rows: points.weights.len(),
            };
            let assessment = run.check(&draft, &fresh)?;
            if assessment.standing() > Standing::Short || reason.is_some() || run.caller.allowance() < CHECK_POINTS {
                return Ok(draft.finish(assessment, reason.unwrap_or(StopReason::MaxCalls)));
            }
            x.extend(fresh.x);
            is_doubted = true;
        }
        for (extent, rows) in &short {
            let range = |(input, &(low, high)): (&crate::model::Input, &(f64, f64))| {
                (input.nearest(input.unscaled(low)), input.nearest(input.unscaled(high)))
            };
            draw(&coordinates.inputs.iter().zip(extent).map(range).collect::<Vec<_>>(), rows + 50, &mut x);
        }
    }
}
