//! Trains a net of a given size, as the papers do, with any trainer on any partition.

mod blueprint;
mod options;
mod projection;
mod seams;
mod start;
mod usage;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::errors::{Errors, errors_on};
use super::folds::Folds;
use super::plan::Plan;
use super::table::Table;
use super::verdict::{Fitted, Listener, Verdict};
use crate::net::{Body, Logits, Net};
use crate::partition::Learned;
use crate::train::{Descent, Form, Learner, Regression, Run, Score, Settings, run_epochs};

use projection::{LEVELS, Projection};
use seams::Seams;
use usage::Usage;

pub(super) use blueprint::Blueprint;
pub use options::{Recipe, Trainer};

/// Rows times parameters in a stretch of epochs: a few milliseconds, beside which waking a thread is cheap.
const STRETCH: usize = 1 << 25;

pub(super) fn fit(table: &Table<'_>, plan: &Plan, blueprint: &Blueprint<'_>, listener: &Listener<'_>) -> Fitted {
    let (recipe, folds, go_on) = (blueprint.recipe, Folds::single(plan, table), || listener.watch.check());
    let (rows, judges) = (folds.training(table, 0), folds.judges(table, 0).unwrap_or_else(|| table.unmerged(|_| true)));
    let own_errors = |form: &Form, body: &Body| match form {
        Form::Blend(partition, experts) => Seams::find(partition, experts, &rows, LEVELS + 2).errors(&rows, body),
        Form::Baseline(_) => errors_on(&rows, body),
    };
    let mean_square =
        |errors: &[Errors]| errors.iter().map(|errors| errors.rms().powi(2)).sum::<f64>() / errors.len() as f64;
    let is_within = |errors: &[Errors]| {
        errors
            .iter()
            .zip(&plan.tolerance)
            .all(|(errors, tolerance)| plan.measure(errors) < 0.8 * plan.aim() * tolerance)
    };
    let judge = |form: &Form| {
        let body = body(form.clone());
        let errors = errors_on(&judges, &body);
        // The gaps between rows matter only to a net that is nearly exact at them, and are dear to look at.
        let own = (plan.validate && (blueprint.trainer == Trainer::Varpro || is_within(&errors)))
            .then(|| own_errors(form, &body));
        let loss = mean_square(&errors);
        let blur = recipe.crispness.and_then(|strength| Some(strength * Usage::of(form, &judges)?.penalty()));
        Score {
            loss,
            risk: own.as_deref().map_or(0.0, mean_square).max(loss) * blur.unwrap_or(0.0).min(100.0).exp(),
            good_enough: is_within(&errors) && own.as_deref().is_none_or(is_within),
        }
    };
    let (n_params, mut random) = (blueprint.n_params, Xoshiro256PlusPlus::seed_from_u64(plan.seed));
    let improved = |_: &Form, loss: f64| {
        listener.publish_errors(plan.tolerance.iter().map(|_| loss.sqrt()), n_params, blueprint.cells)
    };
    let mut left_out = Vec::new();
    let Run { mut best, history, reason } = if blueprint.trainer == Trainer::Varpro {
        let mut projection = Projection::new(&rows, plan, blueprint, random, &go_on);
        let run = run_epochs(projection.snapshot(), (recipe.epochs(), 1), || projection.epoch(), judge, improved);
        left_out.extend(plan.validate.then(|| projection.left_out(&run.best).ok()).flatten().into_iter().flatten());
        run
    } else {
        let settings = Settings {
            batch_size: if blueprint.trainer == Trainer::Adam { blueprint.batch_size() } else { rows.len() },
            basis: recipe.basis.unwrap_or_default(),
            batch_norm: recipe.batch_norm,
            crispness: recipe.crispness.unwrap_or(0.0),
        };
        let form = blueprint.form(&rows, &mut random);
        let mut descent = Descent::new(Regression::new(&rows, form, settings, random, &go_on), recipe.schedule());
        let stretch = (STRETCH / (rows.len() * n_params)).clamp(1, 64);
        run_epochs(descent.learner.snapshot(), (recipe.epochs(), stretch), || descent.epoch(), judge, improved)
    };
    if recipe.crispness.is_some_and(|strength| strength > 0.0)
        && let Some(smaller) = Usage::of(&best, &rows)
            .and_then(|usage| usage.without_unused_cells())
            .filter(|smaller| judge(smaller).loss < 1.1 * judge(&best).loss)
    {
        best = smaller;
    }
    let body = body(best.clone());
    let mut own = if plan.validate { own_errors(&best, &body) } else { errors_on(&rows, &body) };
    own.iter_mut()
        .zip(left_out)
        .filter(|(own, left_out)| left_out.rms() > own.rms())
        .for_each(|(own, left_out)| *own = left_out);
    let verdict = Verdict::new(plan, std::iter::once((&judges, &body)), &own, n_params);
    Fitted { body, verdict, reason, validation: folds.validation, history: Some(history) }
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
