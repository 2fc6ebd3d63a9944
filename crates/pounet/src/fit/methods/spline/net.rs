//! Fits a spline net: B-splines with free knots, merged into cells, times polynomials.
//!
//! Whichever of the knots and the degree is not given grows, by the step that gains more.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rayon::prelude::*;

use super::sizes::{Size, SplineSizes};
use crate::error::Result;
use crate::fit::assess::{Assessment, Errors, Score, left_out};
use crate::fit::candidate::Candidate;
use crate::fit::methods::sample::Sampler;
use crate::fit::methods::{Best, Budget, Method};
use crate::fit::prepare::Prepared;
use crate::limits::MAX_DEGREE;
use crate::net::{Body, Net, SplineForm};
use crate::partition::Spline;
use crate::report::StopReason;
use crate::train::{GoOn, INITIAL_DAMPING, LeastSquares, Rows, Watched, descend, settle};

const STEPS: usize = 40;
const ROWS_PER_UNKNOWN: usize = 24;
/// Larger sizes in a row that may fail to validate better.
const PATIENCE: usize = 3;

pub(crate) struct SplineNet<'a> {
    prepared: Arc<Prepared<'a>>,
    sizes: SplineSizes,
}

#[derive(Clone)]
struct Trained {
    net: Net<Spline>,
    errors: Vec<Errors>,
}

impl<'a> Method<'a> for SplineNet<'a> {
    fn advance(&mut self, budget: &Budget<'_>) -> Option<Candidate<'a>> {
        let mut best = Best::NONE;
        let limit = self.grow(&mut best, budget).unwrap_or_else(Some);
        let (net, assessment, _) = best.kept?;
        Some(Candidate::new(&self.prepared, Body::spline(SplineForm::Net(net)), assessment, limit))
    }
}

impl<'a> SplineNet<'a> {
    pub fn new(prepared: &Arc<Prepared<'a>>) -> Result<Self> {
        Ok(Self { prepared: Arc::clone(prepared), sizes: SplineSizes::new(prepared, &prepared.plan)? })
    }

    /// Returns the limit that ended it, if one did.
    fn grow(&self, best: &mut Best<Net<Spline>>, budget: &Budget<'_>) -> Watched<Option<StopReason>> {
        let (plan, folds, go_on) = (&self.prepared.plan, self.prepared.folds(), &|| budget.go_on());
        let offer = |best: &mut Best<Net<Spline>>, trained: &[Trained]| {
            let (Trained { net, errors }, held_out) =
                (&trained[trained.len() - 1], folds.errors(trained.iter().map(|own| &own.net)));
            let assessment = Assessment::new(&plan.goal, Some(errors), held_out.as_deref());
            best.offer(&self.prepared, budget, (net.clone(), assessment), (net.n_params(), net.cells()), 0.05);
        };
        let mut size = self.sizes.first;
        if self.prepared.table.options.time_limit.is_some() && size.intervals > 2 && plan.cells.is_none() {
            // The given size may take longer than the limit, so a coarse net stands in until then.
            offer(best, &folds.each(|_, rows| self.train(Size { intervals: 2, degree: 0 }, rows, None, go_on))?);
        }
        let mut trained = folds.each(|_, rows| self.train(size, rows, None, go_on))?;
        *best = Best::NONE;
        loop {
            offer(best, &trained);
            go_on()?;
            let steps = [
                self.sizes
                    .free_count
                    .then_some(Size { intervals: size.intervals + size.intervals.div_ceil(2), ..size }),
                (plan.degree.is_none() && size.degree < MAX_DEGREE).then_some(Size { degree: size.degree + 1, ..size }),
            ];
            let mut open: Vec<_> =
                steps.into_iter().flatten().filter_map(|size| Some((size, self.sizes.unknowns(size)?))).collect();
            // A wave shows no gain until it is resolved.
            let is_unresolved =
                !plan.goal.validate || trained[trained.len() - 1].errors.iter().any(|errors| errors.rms() > 0.9);
            match () {
                () if best.is_safe() || best.idle >= if is_unresolved { 4 * PATIENCE } else { PATIENCE } => {
                    return Ok(None);
                }
                () if steps.iter().all(Option::is_none) => return Ok(Some(StopReason::FixedSize)),
                () if open.is_empty() => return Ok(Some(StopReason::MaxParams)),
                () => {
                    open.retain(|&(_, unknowns)| unknowns <= folds.all().len() * if plan.goal.validate { 1 } else { 4 })
                }
            }
            let before = &trained[trained.len() - 1];
            let score = |own: &Trained| Score::new(&Assessment::new(&plan.goal, Some(&own.errors), None).0, 1);
            let rate = |after: &Trained| {
                score(after).gain(score(before))
                    / (after.net.unknowns() as f64 / before.net.unknowns() as f64).ln().max(0.1)
            };
            let larger =
                open.par_iter().map(|&(size, _)| Ok((size, self.train(size, folds.all(), Some(&before.net), go_on)?)));
            let chosen =
                larger.collect::<Watched<Vec<_>>>()?.into_iter().max_by(|a, b| rate(&a.1).total_cmp(&rate(&b.1)));
            let Some((larger, leader)) = chosen else { return Ok(None) };
            let follow = |fold: usize, rows: &Rows| {
                if fold + 1 < trained.len() {
                    self.train(larger, rows, Some(&trained[fold].net), go_on)
                } else {
                    Ok(leader.clone())
                }
            };
            (size, trained) = (larger, folds.each(follow)?);
        }
    }

    fn train(&self, size: Size, rows: &Rows, before: Option<&Net<Spline>>, go_on: GoOn<'_>) -> Watched<Trained> {
        let (plan, net, work) = (&self.prepared.plan, self.sizes.untrained(size, rows, before), &AtomicU64::new(0));
        let sample = Sampler::new(rows.len(), plan.seed).sample(rows, ROWS_PER_UNKNOWN * (net.unknowns() + 200));
        let enough = plan
            .goal
            .targets(plan.goal.aim())
            .iter()
            .map(|target| rows.len() as f64 * (0.3 * target).powi(2))
            .collect();
        let mut problem = LeastSquares { enough, ..LeastSquares::new(&sample.rows, 1e-3, 0.1, work, go_on) };
        let start = settle(&mut problem, net)?;
        let solved = descend(&mut problem, start, STEPS, &mut { INITIAL_DAMPING })?;
        let mut misses = rows.residuals(&solved.net);
        if plan.goal.validate {
            left_out(&problem, &solved, &mut misses, |row| Some(sample.sources[row]))?;
        }
        Ok(Trained {
            net: solved.net,
            errors: misses.iter().map(|misses| Errors::new(misses, rows.weights())).collect(),
        })
    }
}
