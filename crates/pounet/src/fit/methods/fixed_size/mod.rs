//! Trains a net of a given size, as the papers do, with any trainer on any partition.

mod blueprint;
mod projection;
mod seams;
mod start;
mod usage;

use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::{Budget, Method, publish};
use crate::error::Result;
use crate::fit::assess::{Assessment, Errors, errors_on};
use crate::fit::candidate::Candidate;
use crate::fit::options::Trainer;
use crate::fit::prepare::Prepared;
use crate::net::{Body, Logits, Net};
use crate::partition::{Learned, PartitionKind};
use crate::report::History;
use crate::train::{Descent, Form, Learner, Losses, Regression, Settings, Training, run_epochs};

use blueprint::Blueprint;
use projection::{LEVELS, Projection};
use seams::Seams;
use usage::Usage;

/// Rows times parameters in a stretch of epochs: a few milliseconds, beside which waking a thread is cheap.
const STRETCH: usize = 1 << 25;

pub(crate) struct FixedSize<'a> {
    prepared: Arc<Prepared<'a>>,
    blueprint: Blueprint,
    history: Option<History>,
}

impl<'a> FixedSize<'a> {
    pub fn new(prepared: &Arc<Prepared<'a>>, partition: PartitionKind) -> Result<Self> {
        Ok(Self { prepared: Arc::clone(prepared), blueprint: Blueprint::new(prepared, partition)?, history: None })
    }
}

impl<'a> Method<'a> for FixedSize<'a> {
    fn advance(&mut self, budget: &Budget<'_>) -> Option<Candidate<'a>> {
        let (candidate, history) = train(&self.prepared, &self.blueprint, budget);
        self.history = Some(history);
        Some(candidate)
    }

    fn history(&self) -> Option<History> {
        self.history.clone()
    }
}

fn train<'a>(prepared: &Arc<Prepared<'a>>, blueprint: &Blueprint, budget: &Budget<'_>) -> (Candidate<'a>, History) {
    let (Blueprint { recipe, plan, .. }, folds, go_on) = (blueprint, prepared.folds(), || budget.go_on());
    // Without validation, the training rows judge themselves.
    let (rows, judges) = (&*folds.training[0], folds.held_out.first().unwrap_or(folds.all()));
    let own_errors = |form: &Form, body: &Body| match form {
        Form::Blend(partition, experts) => Seams::find(partition, experts, rows, LEVELS + 2).errors(rows, body),
        Form::Baseline(_) => errors_on(rows, body),
    };
    let mean_square =
        |errors: &[Errors]| errors.iter().map(|errors| errors.rms().powi(2)).sum::<f64>() / errors.len() as f64;
    let is_within = |errors: &[Errors]| {
        errors
            .iter()
            .zip(&plan.goal.tolerance)
            .all(|(errors, tolerance)| errors.measure(plan.goal.norm) < 0.8 * plan.goal.aim() * tolerance)
    };
    let judge = |form: &Form| {
        let body = body(form.clone());
        let errors = errors_on(judges, &body);
        // The gaps between rows matter only to a net that is nearly exact at them, and are dear to look at.
        let own = (plan.goal.validate && (blueprint.trainer == Trainer::Varpro || is_within(&errors)))
            .then(|| own_errors(form, &body));
        let loss = mean_square(&errors);
        let blur = recipe.crispness.and_then(|strength| Some(strength * Usage::of(form, judges)?.penalty()));
        Losses {
            loss,
            risk: own.as_deref().map_or(0.0, mean_square).max(loss) * blur.unwrap_or(0.0).min(100.0).exp(),
            good_enough: is_within(&errors) && own.as_deref().is_none_or(is_within),
        }
    };
    let (n_params, mut random) = (blueprint.n_params, Xoshiro256PlusPlus::seed_from_u64(plan.seed));
    let improved = |_: &Form, loss: f64| {
        publish(budget.watch, prepared, std::iter::repeat(loss.sqrt()), (n_params, blueprint.cells))
    };
    let mut left_out = Vec::new();
    let Training { mut best, history, reason } = if blueprint.trainer == Trainer::Varpro {
        let mut projection = Projection::new(rows, plan, blueprint, random, &go_on);
        let run = run_epochs(projection.snapshot(), (recipe.epochs(), 1), || projection.epoch(), judge, improved);
        left_out
            .extend(plan.goal.validate.then(|| projection.left_out(&run.best).ok()).flatten().into_iter().flatten());
        run
    } else {
        let settings = Settings {
            batch_size: if blueprint.trainer == Trainer::Adam { blueprint.batch_size() } else { rows.len() },
            basis: recipe.basis.unwrap_or_default(),
            batch_norm: recipe.batch_norm,
            crispness: recipe.crispness.unwrap_or(0.0),
        };
        let form = blueprint.form(rows, &mut random);
        let mut descent = Descent::new(Regression::new(rows, form, settings, random, &go_on), recipe.schedule());
        let stretch = (STRETCH / (rows.len() * n_params)).clamp(1, 64);
        run_epochs(descent.learner.snapshot(), (recipe.epochs(), stretch), || descent.epoch(), judge, improved)
    };
    if recipe.crispness.is_some_and(|strength| strength > 0.0)
        && let Some(smaller) = Usage::of(&best, rows)
            .and_then(|usage| usage.without_unused_cells())
            .filter(|smaller| judge(smaller).loss < 1.1 * judge(&best).loss)
    {
        best = smaller;
    }
    let body = body(best.clone());
    let mut own = if plan.goal.validate { own_errors(&best, &body) } else { errors_on(rows, &body) };
    own.iter_mut()
        .zip(left_out)
        .filter(|(own, left_out)| left_out.rms() > own.rms())
        .for_each(|(own, left_out)| *own = left_out);
    let assessment = Assessment::new(&plan.goal, Some(&own), folds.errors([&body]).as_deref());
    let limit = Some(if reason == crate::StopReason::Tolerance { crate::StopReason::Epochs } else { reason });
    (Candidate::new(prepared, body, assessment, limit), history)
}

fn body(form: Form) -> Body {
    match form {
        Form::Blend(Learned::ResNet(layers, gate, _), experts) => {
            Body::gated(Logits::Network(layers), Some((gate, experts)))
        }
        Form::Blend(partition, experts) => Body::learned(Net { partition, polynomials: experts.polynomials() }),
        Form::Baseline(layers) => Body::gated(Logits::Network(layers), None),
    }
}
