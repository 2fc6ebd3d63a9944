//! The mean of several overfitted nets, for a table whose shape is rough or is hidden by noise.

use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{Budget, Method};
use crate::fit::assess::{Assessment, Errors, Score, errors_on};
use crate::fit::candidate::Candidate;
use crate::fit::prepare::{Plan, Prepared};
use crate::net::{Body, Experts, Logits, Mean};
use crate::partition::{Gate, Metric};
use crate::polynomial::Frame;
use crate::train::{Build, Descent, GoOn, Member, Rows, Schedule, Watched};

/// From little noise to much: the penalty, the rows of a batch, the learning rate and the steps. Small
/// batches add noise of their own, which keeps a net smooth.
const SETTINGS: [(f64, usize, f64, usize); 4] =
    [(0.005, 192, 0.02, 9000), (0.025, 96, 0.03, 7000), (0.1, 64, 0.035, 7000), (0.3, 32, 0.03, 8000)];
/// Past so many inputs, a full metric has more parameters than it is worth.
const MOST_FULL_INPUTS: usize = 12;
/// Members that train on every row.
const MEMBERS: u32 = 8;
/// More than averaging can make up, in the log of the error, after one member and after pairs of them.
const HOPELESS: (f64, f64) = (0.22, 0.12);

pub(crate) struct Ensemble<'a>(pub Arc<Prepared<'a>>);

impl<'a> Method<'a> for Ensemble<'a> {
    fn advance(&mut self, budget: &Budget<'_>) -> Option<Candidate<'a>> {
        let (body, assessment) = self.train(budget).ok()??;
        body.is_finite().then(|| Candidate::new(&self.0, body, assessment, None))
    }
}

impl Ensemble<'_> {
    fn train(&self, budget: &Budget<'_>) -> Watched<Option<(Body, Assessment)>> {
        let (plan, folds) = (&self.0.plan, self.0.folds());
        let (build, count) = (build(plan, folds.all()), folds.held_out.len());
        if build.cells * build.metric.params_per_cell(plan.caps.len()) * 5 > plan.max_params {
            return Ok(None);
        }
        let train = |rows: &Rows, setting: usize, seed: u64| {
            member(rows, &build, setting, plan.seed.wrapping_mul(1000).wrapping_add(seed), &|| budget.go_on())
        };
        let on_fold = |(setting, fold): (usize, usize)| {
            let body = train(&folds.training[fold], setting, fold as u64)?;
            Ok((Assessment::new(&plan.goal, None, Some(&errors_on(&folds.held_out[fold], &body))), body))
        };
        let each = |jobs: Vec<_>| jobs.into_par_iter().with_max_len(1).map(on_fold).collect::<Watched<Vec<_>>>();
        let score = |(assessment, _): &(Assessment, Body)| Score::new(&assessment.0, build.cells);
        // Every setting is tried on one fold, and the best two on all.
        let mut ranked: Vec<_> =
            each((0..SETTINGS.len()).map(|setting| (setting, 0)).collect())?.into_iter().enumerate().collect();
        ranked.sort_by(|a, b| score(&b.1).partial_cmp(&score(&a.1)).unwrap_or(std::cmp::Ordering::Equal));
        if budget.to_beat.is_some_and(|best| best.score().beats(score(&ranked[0].1), HOPELESS.0)) {
            return Ok(None);
        }
        let settings = [ranked[0].0, ranked[1].0];
        let later = each((1..count).flat_map(|fold| settings.map(|setting| (setting, fold))).collect())?;
        let trials: Vec<_> = ranked.into_iter().take(2).map(|(_, trial)| trial).chain(later).collect();
        // Two members on part of the rows do a little worse than the whole ensemble will.
        let pairs: Vec<Body> =
            trials.chunks(2).map(|pair| mean(pair.iter().map(|(_, body)| (1.0, body.clone())).collect())).collect();
        let assessment = Assessment::new(&plan.goal, None, folds.errors(&pairs).as_deref());
        if budget.to_beat.is_some_and(|best| best.score().beats(Score::new(&assessment.0, build.cells), HOPELESS.1)) {
            return Ok(None);
        }
        let wins = trials.chunks(2).filter(|pair| score(&pair[0]) >= score(&pair[1])).count();
        let better = usize::from(2 * wins < count);
        // The better setting gets three members in four if it won on every fold, and otherwise half.
        let period = if wins.is_multiple_of(count) { 4 } else { 2 };
        let on_all =
            |seed: u64| Ok((1.0, train(folds.all(), settings[better ^ usize::from(seed % period == 1)], 100 + seed)?));
        let mut members =
            (0..MEMBERS).into_par_iter().map(u64::from).with_max_len(1).map(on_all).collect::<Watched<Vec<_>>>()?;
        members.extend(trials.into_iter().skip(better).step_by(2).take(4).map(|(_, body)| (0.6, body)));
        // The error of a rough function grows about as the root of the distance from the rows.
        let sparseness = self
            .0
            .table
            .layout()
            .sparseness
            .filter(|_| plan.goal.gaps.is_none() && self.0.table.layout().emphasis.is_none());
        let in_region =
            sparseness.iter().flat_map(|ratio| assessment.0.iter().map(|own| Errors::even(own.rms * ratio.sqrt())));
        Ok(Some((mean(members), assessment.clone().with_region(&plan.goal, &in_region.collect::<Vec<_>>()))))
    }
}

fn mean(mut members: Vec<(f64, Body)>) -> Body {
    let total: f64 = members.iter().map(|(weight, _)| weight).sum();
    members.iter_mut().for_each(|(weight, _)| *weight /= total);
    Body::Mean(Box::new(Mean { members }))
}

fn member(rows: &Rows, build: &Build, setting: usize, seed: u64, go_on: GoOn<'_>) -> Watched<Body> {
    let (decay, batch, learning_rate, steps) = SETTINGS[setting];
    let build = Build { decay, batch, ..build.clone() };
    let epochs =
        (steps as f64 * (rows.len() as f64 / 1000.0).sqrt().clamp(0.3, 3.0)) as usize / build.batches(rows.len());
    let member = Member::new(rows, &build, Xoshiro256PlusPlus::seed_from_u64(seed), go_on);
    let mut descent = Descent::new(member, Schedule { epochs, learning_rate, steady: true, phases: None });
    (0..epochs).try_for_each(|_| descent.epoch().map(drop))?;
    let net = descent.learner.net();
    Ok(Body::gated(Logits::Rbf(net.partition), Some((Gate::Softmax, Experts::new(&net.polynomials)))))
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
        varies: plan.varies(),
        decay: 0.0,
        batch: 1,
    }
}
