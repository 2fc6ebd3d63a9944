//! The default in one input: polynomial pieces whose breaks, degrees and continuity come from the rows.
//!
//! One number, the price of a parameter, sets how fine the pieces are. This module looks for the
//! highest price that meets the tolerance or, failing that, the one that validates best.

mod bridges;
mod condense;
mod free_knots;
mod join;
mod joint;
mod local;
mod segment;
mod segmentation;

use std::sync::Arc;

use super::{Best, Budget, Method};
use crate::error::{Result, require};
use crate::fit::assess::{Assessment, Errors, Folds, Noise, ROUNDING, Standing, errors_on};
use crate::fit::candidate::Candidate;
use crate::fit::prepare::Prepared;
use crate::net::{Body, SplineEvaluator, SplineForm};
use crate::report::StopReason;
use crate::train::{Rows, Watched};

pub(crate) use segmentation::Segmentation;

/// The first price, over the noise's variance. The best is seldom above 20, and less where outputs share it.
const CAUTIOUS_PRICE: f64 = 54.0;
/// Lower prices in a row that may fail to validate better.
const PATIENCE: usize = 2;
const MOST_PRICES: usize = 80;
/// The noise is measured at so many places: a few show that a table is clean, and more show how noisy it is.
const PLACES: [usize; 2] = [2, 15];
const PROBE_DEGREE: usize = 8;

/// An error, in spreads of the output, that no jump explains.
const WILD: f64 = 5.0;

/// A spline for each fold.
type Splines = Vec<SplineEvaluator>;

pub(crate) struct Pieces<'a>(Arc<Prepared<'a>>);

impl<'a> Pieces<'a> {
    pub fn new(prepared: &Arc<Prepared<'a>>) -> Result<Self> {
        let (plan, rows) = (&prepared.plan, prepared.len());
        let (cells, order) = (plan.cells.unwrap_or(1), plan.degree.unwrap_or(0) + 1);
        let terms = cells * order;
        require!(terms <= rows, Option("degree"): "the given cells and degree need {terms} distinct rows, but the table has {rows}");
        plan.check_size(terms, cells - 1, cells - 1)?;
        Ok(Self(Arc::clone(prepared)))
    }

    fn fit(&self, best: &mut Best<Splines>, budget: &Budget<'_>) -> Watched<bool> {
        let (Prepared { plan, source, table, .. }, folds) = (&*self.0, self.0.folds());
        let mut noise = vec![Noise::default(); plan.outputs()];
        let (targets, mut is_noisy) = (plan.goal.targets(plan.goal.aim()), false);
        for places in PLACES.into_iter().filter(|_| plan.goal.validate) {
            let places = source.neighbourhoods(&table.rows, places, Noise::rows_needed(1, PROBE_DEGREE), plan.seed);
            noise = Noise::known(&plan.goal)
                .map_or_else(|| Noise::measure(&places, PROBE_DEGREE, &|| budget.go_on()), Ok)?;
            is_noisy = noise.iter().zip(&targets).any(|(noise, target)| noise.most > *target);
            if !is_noisy {
                break;
            }
        }
        for stride in condense::strides(plan, self.0.len()) {
            let condensed = |rows: &Arc<Rows>| Arc::new(condense::condensed(rows, stride, is_noisy));
            let folds =
                Folds { training: folds.training.iter().map(condensed).collect(), held_out: Vec::new(), gaps: None };
            let root = (stride as f64).sqrt();
            let averaged: Vec<_> =
                noise.iter().map(|own| Noise { least: own.least / root, most: own.most / root, ..*own }).collect();
            let is_capped = self.search(&folds, &averaged, best, budget)?;
            if best.kept.as_ref().is_some_and(|(splines, assessment, _)| {
                condense::suffices(&self.0, &splines[splines.len() - 1], assessment)
            }) {
                return Ok(is_capped);
            }
        }
        self.search(folds, &noise, best, budget)
    }

    /// None if it stands as it is, or its size is given.
    fn bridged(&self, spline: &SplineEvaluator, rows: &Rows, is_trusted: bool) -> Option<SplineEvaluator> {
        let plan = Some(&self.0.plan).filter(|plan| plan.goal.validate && plan.cells.or(plan.degree).is_none())?;
        let misfits = if is_trusted {
            vec![0.0; plan.outputs()]
        } else {
            errors_on(rows, spline).iter().map(Errors::rms).collect()
        };
        let chain = bridges::bridged(&spline.chain(), rows, &misfits, is_trusted)?;
        (chain.n_params() <= plan.max_params).then(|| SplineEvaluator::new(SplineForm::Chain(chain)))
    }

    /// The errors of each fold's spline, which is bridged as the model will be if any is as large as `wild`.
    fn held_out<'s>(
        &self,
        splines: impl Iterator<Item = &'s SplineEvaluator> + Clone,
        wild: f64,
    ) -> Option<Vec<Errors>> {
        let folds = self.0.folds();
        let plain = folds.errors(splines.clone())?;
        if plain.iter().all(|own| own.max < wild) {
            return Some(plain);
        }
        let bridged =
            |(own, rows): (&SplineEvaluator, &Arc<Rows>)| self.bridged(own, rows, false).unwrap_or_else(|| own.clone());
        folds.errors(&splines.zip(&folds.training).take(folds.held_out.len()).map(bridged).collect::<Vec<_>>())
    }

    /// Trains on the rows of these folds, and says whether `max_params` held it back.
    fn search(&self, folds: &Folds, noise: &[Noise], best: &mut Best<Splines>, budget: &Budget<'_>) -> Watched<bool> {
        let (plan, validate, count) = (&self.0.plan, self.0.plan.goal.validate, folds.all().len() as f64);
        let (targets, mut starts) = (plan.goal.targets(plan.goal.aim()), vec![Vec::new(); folds.training.len()]);
        // In these units, a price of one suits either a few pieces that share the tolerance, or the noise.
        let cautious = CAUTIOUS_PRICE / (plan.outputs() as f64).sqrt();
        let unit = |(target, noise): (&f64, &Noise)| (target * (count / 32.0).sqrt()).max(noise.most * cautious.sqrt());
        let units: Vec<f64> = targets.iter().zip(noise).map(unit).collect();
        // The lowest price known to miss the tolerance, and the highest known to meet it or to cost too much.
        let (mut coarse, mut fine, mut price, mut is_capped) = (None::<f64>, None::<f64>, 1.0f64, false);
        for round in 0..MOST_PRICES {
            // Each fold starts from where it last cut.
            let fits = folds
                .each(|fold, rows| Segmentation::new(plan, rows, &units, price, &starts[fold], &|| budget.go_on()))?;
            starts = fits.iter().map(|fit| fit.starts.clone()).collect();
            let (own, held_out) = (&fits[fits.len() - 1], self.held_out(fits.iter().map(|fit| &fit.evaluator), WILD));
            let (assessment, size) = (
                Assessment::new(&plan.goal, Some(&own.errors), held_out.as_deref()),
                (own.n_params, own.starts.len() + 1),
            );
            let (affordable, met, share) =
                (size.0 <= plan.max_params, assessment.standing() == Standing::Safe, assessment.share());
            // Prices fall slowly only in sure noise. An error well below it shows that it was only detail.
            let is_noisy = noise
                .iter()
                .zip(&targets)
                .zip(&assessment.0)
                .any(|((noise, target), own)| noise.least > *target && own.rms > 0.6 * noise.most);
            let is_smallest = size.1 == plan.cells.unwrap_or(1) && price > 1e6;
            is_capped |= !affordable;
            if affordable {
                // What was best on fewer rows has been found wanting.
                best.kept.take_if(|_| round == 0);
                best.offer(
                    &self.0,
                    budget,
                    (fits.into_iter().map(|fit| fit.evaluator).collect(), assessment),
                    size,
                    1e-3,
                );
            }
            *(if met || !affordable { &mut fine } else { &mut coarse }) = Some(price);
            let is_rounding = units.iter().all(|unit| price * unit * unit < ROUNDING * ROUNDING);
            price = match (coarse, fine) {
                _ if met && affordable && (validate || share > 0.99 || is_smallest) => break,
                (Some(coarse), Some(fine)) if coarse < fine * if validate { 1.3 } else { 1.03 } => break,
                (Some(coarse), Some(fine)) => (coarse * fine).sqrt(),
                (None, _) => price * if affordable { (1.2 / share).powi(2).min(1e3) } else { 16.0 },
                _ if validate && best.idle >= PATIENCE || is_rounding => break,
                _ => price * (0.7 / share).powi(2).clamp(if is_noisy { 1.0 / 3.0 } else { 1.0 / 16.0 }, 0.6),
            };
        }
        Ok(is_capped)
    }
}

impl<'a> Method<'a> for Pieces<'a> {
    fn advance(&mut self, budget: &Budget<'_>) -> Option<Candidate<'a>> {
        let (mut best, plan) = (Best::NONE, &self.0.plan);
        let limit = match self.fit(&mut best, budget) {
            Ok(true) => Some(StopReason::MaxParams),
            Ok(false) => plan.cells.map(|_| StopReason::FixedSize),
            Err(halt) => Some(halt),
        };
        let (mut splines, mut assessment, _) = best.kept?;
        if limit.is_none()
            && plan.degree.is_none()
            && plan.goal.validate
            && assessment.standing() == Standing::Short
            && let Ok(Some(refined)) = free_knots::refined(&self.0, &splines, &|| budget.go_on())
        {
            (splines, assessment) = refined;
        }
        let (folds, is_trusted) = (self.0.folds(), assessment.standing() > Standing::Short);
        let bridged = self.bridged(splines.last()?, folds.all(), is_trusted);
        if bridged.is_some() && !is_trusted {
            // Its own estimate was of the swings that are gone.
            let errors = self.held_out(splines.iter(), 0.0);
            let again = errors.map(|errors| Assessment::new(&plan.goal, None, Some(&errors)));
            assessment = again.filter(|again| (1.0..assessment.share()).contains(&again.share())).unwrap_or(assessment);
        }
        let body = Body::Spline(bridged.or(splines.pop())?);
        Some(Candidate::new(&self.0, body, assessment, limit))
    }
}
