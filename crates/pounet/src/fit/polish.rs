//! Improves pieces that were fitted to noisy rows in one input.
//!
//! Noise blurs where a kink is, which moving all breaks together finds again. And where nothing is sharp,
//! a smoothing spline errs in other ways than pieces do, so that their mean beats both.

use std::sync::atomic::AtomicU64;

use super::errors::errors_on;
use super::options::FitOptions;
use super::penalised::Penalised;
use super::plan::Plan;
use super::table::Table;
use super::verdict::{Fitted, Standing};
use crate::net::{Body, Net, SplineEvaluator, SplineForm};
use crate::partition::{KnotVector, Spline};
use crate::piecewise::Chain;
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::report::StopReason;
use crate::train::{GoOn, Least, Problem, Rows, Watched, settle, step};

/// Below this relative error, what is left is too little to be worth it.
const NOISY: f64 = 1e-4;
/// Rows times pieces.
const MOST_WORK: usize = 2_000_000;
const MOST_PIECES: usize = 100;
const STEPS: usize = 12;
/// A difference in score of so many rows' variance settles which of two fits is better.
const DECISIVE: f64 = 24.0;

pub(super) fn polish(
    table: &Table<'_>,
    plan: &Plan,
    options: &FitOptions,
    mut fitted: Fitted,
    go_on: GoOn<'_>,
) -> Fitted {
    let is_open = matches!(fitted.reason, StopReason::NoiseFloor | StopReason::TooFewRows)
        && fitted.verdict.standing == Standing::Short;
    let is_noisy = fitted.verdict.errors.iter().all(|&(rms, _)| rms > NOISY) && table.n_groups() >= 20;
    if let Body::Spline(spline) = &fitted.body
        && is_open
        && is_noisy
        && plan.validate
        && plan.cells.or(plan.degree).is_none()
        && spline.axes[0].len() <= MOST_PIECES.min(MOST_WORK / table.n_groups())
        && let Ok(chain) = improved(table, plan, options, spline, go_on)
        && chain.n_params() <= plan.max_params
    {
        fitted.body = Body::spline(SplineForm::Chain(chain));
    }
    fitted
}

fn improved(
    table: &Table<'_>,
    plan: &Plan,
    options: &FitOptions,
    pieces: &SplineEvaluator,
    go_on: GoOn<'_>,
) -> Watched<Chain> {
    let rows = table.merged(|_| true);
    // The log of generalised cross-validation's score, times the rows. A break was searched for, and counts thrice.
    let score = |spline: &SplineEvaluator, freedom: f64| {
        let spare = (1.0 - freedom / rows.len() as f64).max(1e-3);
        errors_on(&rows, spline).iter().map(|errors| 2.0 * (errors.rms() / spare).ln()).sum::<f64>() * rows.len() as f64
    };
    let rated = |spline: SplineEvaluator| {
        let chain = spline.chain();
        (
            score(
                &spline,
                (chain.n_params() - chain.joints.len()) as f64 / rows.outputs() as f64
                    + 3.0 * chain.joints.len() as f64,
            ),
            chain,
        )
    };
    let mut best = rated(pieces.clone());
    if errors_on(&rows, pieces).iter().any(|errors| errors.effective_rows() < 0.05 * rows.len() as f64) {
        return Ok(best.1);
    }
    for degree in (0..best.1.degree().min(3)).filter(|_| pieces.axes[0].len() > 1) {
        let rival = rated(SplineEvaluator::new(SplineForm::Net(with_free_knots(
            &rows,
            &pieces.axes[0].breaks,
            degree,
            go_on,
        )?)));
        best = if rival.0 < best.0 - 2.0 { rival } else { best };
    }
    let intervals = (rows.len() / 5).min(30 + 3 * best.1.len());
    let Ok((net, freedom)) = Penalised::new(table, plan, options)
        .map_or(Err(StopReason::MaxParams), |spline| spline.smooth(&rows, intervals, go_on))
    else {
        return Ok(best.1);
    };
    let smooth = SplineEvaluator::new(SplineForm::Net(net));
    Ok(match score(&smooth, freedom) - best.0 {
        worse if worse > DECISIVE || best.1.n_params() <= 3 * rows.outputs() => best.1,
        worse if worse < -DECISIVE => smooth.chain(),
        _ => best.1.mean(&smooth.chain()),
    })
}

/// Continuous pieces of one degree more than this, whose breaks are trained.
fn with_free_knots(rows: &Rows, breaks: &[f64], degree: usize, go_on: GoOn<'_>) -> Watched<Net<Spline>> {
    let knots = KnotVector(breaks.to_vec());
    let cell = |hat: usize| {
        let (low, high) = knots.support(hat, 1);
        Polynomial::zero(
            Frame { center: vec![0.5 * (low + high)], radius: vec![0.5 * (high - low)] },
            Terms::total_degree(degree, &[u8::MAX]),
            rows.outputs(),
        )
    };
    let (polynomials, work) = ((0..breaks.len()).map(cell).collect(), &AtomicU64::new(0));
    let (ridge, enough) = (vec![1e-6; rows.outputs()], vec![0.0; rows.outputs()]);
    let mut problem = Problem { rows, ridge, ceiling: 1e-3, enough, precise: false, work, go_on };
    let mut solved = settle(
        &mut problem,
        Net { partition: Spline { degree: 1, knots: vec![knots], free_knots: true, mixing: None }, polynomials },
    )?;
    let (mut trials, mut damping, least) = (STEPS, 1e-3, Least { gain: 0.3 / rows.len() as f64, damping: 1e-9 });
    while let Some((better, _)) = step(&mut problem, &solved, &mut trials, &mut damping, least)? {
        solved = better;
    }
    Ok(solved.net)
}
