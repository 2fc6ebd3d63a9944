//! Noise blurs where a kink is, which moving all breaks together finds again.

use std::sync::atomic::AtomicU64;

use super::Splines;
use crate::fit::assess::{Assessment, Errors, errors_on};
use crate::fit::prepare::Prepared;
use crate::net::{Net, SplineEvaluator, SplineForm};
use crate::partition::{KnotVector, Spline};
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::train::{GoOn, Least, LeastSquares, Rows, Watched, settle, step};

/// Below this relative error, what is left is too little to be worth it.
const NOISY: f64 = 1e-4;
/// Rows times pieces.
const MOST_WORK: usize = 200_000;
const MOST_PIECES: usize = 100;
const STEPS: usize = 12;

/// Continuous pieces of a low degree in the place of each fold's, if they do better, with their assessment.
pub(super) fn refined(
    prepared: &Prepared<'_>,
    splines: &Splines,
    go_on: GoOn<'_>,
) -> Watched<Option<(Splines, Assessment)>> {
    let (folds, pieces) = (prepared.folds(), &splines[splines.len() - 1]);
    let (rows, count) = (folds.all(), pieces.axes[0].len());
    // Generalised cross-validation. The search for a break uses up about three degrees of freedom.
    let cross_validated = |spline: &SplineEvaluator| {
        let chain = spline.chain();
        let freedom =
            (chain.n_params() - chain.joints.len()) as f64 / rows.outputs() as f64 + 3.0 * chain.joints.len() as f64;
        let spare = (1.0 - freedom / rows.len() as f64).max(1e-3);
        errors_on(rows, spline).into_iter().map(|errors| errors.scaled(spare.recip())).collect::<Vec<_>>()
    };
    let is_noisy =
        errors_on(rows, pieces).iter().all(|own| own.rms() > NOISY && own.effective_rows() > 0.05 * rows.len() as f64);
    if !is_noisy || rows.len() < 20 || !(2..=MOST_PIECES.min(MOST_WORK / rows.len())).contains(&count) {
        return Ok(None);
    }
    let refit = |rows: &Rows, start: &SplineEvaluator, degree: usize| {
        let net = SplineEvaluator::new(SplineForm::Net(with_free_knots(rows, &start.axes[0].breaks, degree, go_on)?));
        Ok(SplineEvaluator::new(SplineForm::Chain(net.chain())))
    };
    let log_error = |errors: &[Errors]| errors.iter().map(|errors| errors.rms().ln()).sum::<f64>();
    let (mut least, mut chosen) = (log_error(&cross_validated(pieces)), None);
    for degree in 0..pieces.chain().degree().min(3) {
        let spline = refit(rows, pieces, degree)?;
        let errors = cross_validated(&spline);
        if log_error(&errors) < least - 1.0 / rows.len() as f64 && spline.chain().n_params() <= prepared.plan.max_params
        {
            (least, chosen) = (log_error(&errors), Some((degree, errors)));
        }
    }
    let Some((degree, own)) = chosen else { return Ok(None) };
    let refined = folds.each(|fold, rows| refit(rows, &splines[fold], degree))?;
    let assessment = Assessment::new(&prepared.plan.goal, Some(&own), folds.errors(&refined).as_deref());
    Ok(Some((refined, assessment)))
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
    let mut problem = LeastSquares::new(rows, 1e-6, 1e-3, work, go_on);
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
