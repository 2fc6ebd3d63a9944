//! The method of Actor, Huang and Trask: a net of hats, trained on the energy with a penalty for Dirichlet data.

mod energy;
mod patch;

use std::time::Instant;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::adaptive;
use super::answer::{Answer, distance};
use super::options::SolveOptions;
use super::setting::Setting;
use crate::error::{Result, require};
use crate::fit::Trainer;
use crate::limits::{MAX_TABLE, MAX_UNKNOWNS};
use crate::model::{Input, Output};
use crate::net::{Body, Net, SplineForm};
use crate::partition::{KnotVector, Partition, Spline};
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::report::Solution;
use crate::train::{Descent, Learner, Losses, Progress, QuasiNewton, Training, Watch, run_epochs};
use energy::{Energy, State};
use patch::Patch;

/// The tolerance of the first adaptive solution, which gives the scale and measures the net's error.
const FIRST_TOL: f64 = 1e-3;
/// Gauss points of one pass over the domain.
const MOST_POINTS: f64 = 2e7;

pub(super) fn solve(setting: &Setting<'_>, options: &SolveOptions, watch: &Watch<'_>) -> Result<Answer> {
    let (inputs, degree, knots) = (inputs(setting), options.degree.unwrap_or(1), options.knots.unwrap_or(7));
    let (count, caps) = (inputs.len() as i32, vec![u8::MAX; inputs.len()]);
    let hats = (knots as f64 + 2.0).powi(count);
    let cells = options.cells.map_or(hats, |cells| cells as f64);
    let (unknowns, most) = (
        cells * Terms::count_total_degree(degree, &caps) as f64,
        options.max_unknowns.unwrap_or(MAX_UNKNOWNS).min(MAX_UNKNOWNS),
    );
    require!(cells <= hats, "cells is {cells}, but {knots} knots give only {hats} hats");
    require!(unknowns <= most as f64, "these cells and this degree need {unknowns} unknowns, and the limit is {most}");
    require!(
        hats * (degree as f64 + 2.0).powi(count) <= MOST_POINTS && hats * cells <= MAX_TABLE as f64,
        "{knots} knots are too many for these cells and this degree"
    );
    let reference = |tol: f64| adaptive::solve(setting, &SolveOptions::tol(tol), watch);
    let first = reference(FIRST_TOL)?;
    let (output, zero_mean) = (Output { offset: first.mean, ..first.output.clone() }, first.solution.zero_mean);
    let mut reference_model = first.into_model(setting, &SolveOptions::default(), Instant::now());

    let middles: Vec<f64> = setting.solids.iter().flatten().map(|(low, high)| 0.5 * (low + high)).collect();
    let diffusion = setting.diffusion[0].at(&middles)?.iter().sum::<f64>() / setting.solids.len() as f64;
    let (width, volume) = (
        inputs.iter().map(|input| input.radius).fold(0.0, f64::max),
        inputs.iter().map(|input| input.radius).product::<f64>(),
    );
    let accuracy = (0.01 * options.allowed(output.scale) / output.scale).clamp(1e-14, 1e-4);
    let patches = Patch::all(setting, options.penalty.unwrap_or(500.0 * diffusion / width), degree + 1, accuracy)?;
    let (terms, recipe) = (Terms::total_degree(degree, &caps), options.recipe());
    let (partition, mut random) =
        (first_partition(options, inputs.len()), Xoshiro256PlusPlus::seed_from_u64(options.seed));
    let state = State {
        coefficients: (0..partition.cells() * terms.len()).map(|_| random.sample(StandardNormal)).collect(),
        partition,
    };
    let (unit, go_on) = (diffusion * volume * (output.scale / width).powi(2), || watch.check());
    let energy = |go_on| Energy {
        patches: &patches,
        inputs: &inputs,
        output: &output,
        terms: &terms,
        unit,
        state: state.clone(),
        go_on,
    };

    let (mut start, trainer) = (energy(&|| Ok(())), recipe.trainer(None));
    if trainer != Trainer::Adam {
        crate::train::finished(start.solve(0.0));
    }
    let judge = |state: &State| {
        let loss = start.balance(state, setting.entries.len()).0 / unit;
        Losses { loss, risk: loss, good_enough: false }
    };
    let improved = |_: &State, _| {
        watch.publish(Progress {
            error: f64::INFINITY,
            tolerance: 0.0,
            n_params: unknowns as usize,
            cells: cells as usize,
            start: 1.0,
            left: None,
        })
    };
    let Training { mut best, mut history, reason } = if trainer == Trainer::Varpro {
        let mut descent = QuasiNewton::new(energy(&go_on));
        run_epochs(start.state.clone(), (recipe.epochs(), 1), || descent.epoch(), judge, improved)
    } else {
        let mut descent = Descent::new(energy(&go_on), recipe.schedule());
        run_epochs(start.state.clone(), (recipe.epochs(), 8), || descent.epoch(), judge, improved)
    };
    history.training.iter_mut().chain(&mut history.validation).for_each(|loss| *loss *= unit);

    let (least, fluxes) = start.balance(&best, setting.entries.len());
    let answer = |state: &State, errors| {
        let cell = |coefficients: &[f64]| Polynomial {
            frame: Frame::unit(inputs.len()),
            terms: terms.clone(),
            coefficients: vec![coefficients.to_vec()],
        };
        let net = Net {
            partition: state.partition.clone(),
            polynomials: state.coefficients.chunks(terms.len()).map(cell).collect(),
        };
        let solution = Solution {
            unknowns: unknowns as usize,
            energy: least,
            fluxes: fluxes.clone(),
            flux_errors: Vec::new(),
            zero_mean,
            true_error: None,
        };
        let (body, history) = (Body::spline(SplineForm::Net(net)), Some(history.clone()));
        Answer {
            inputs: inputs.clone(),
            output: output.clone(),
            body,
            errors,
            mean: output.offset,
            reason,
            solution,
            history,
        }
    };
    let model = |state: &State| answer(state, (0.0, 0.0)).into_model(setting, options, Instant::now());
    if zero_mean {
        let mean = model(&best).integral(None)?.values[0]
            / setting.solids.iter().map(|solid| super::setting::measure(solid)).sum::<f64>();
        best.coefficients.iter_mut().step_by(terms.len()).for_each(|constant| *constant -= mean / output.scale);
    }
    let (model, mut tol) = (model(&best), FIRST_TOL);
    loop {
        let ((rms, max), own) = (
            distance(setting, &[&model, &reference_model], |x| reference_model.eval(x))?,
            &reference_model.report().outputs[0],
        );
        if own.abs_error < 0.1 * rms || own.error > tol || tol < 1e-13 {
            require!(rms.is_finite() && least.is_finite(), "no finite net has this energy; rescale the problem");
            let mut answer = answer(&best, (rms + own.abs_error, max + own.abs_max_error));
            let truer = reference_model.report().solution.iter().flat_map(|solution| &solution.fluxes);
            answer.solution.flux_errors = fluxes.iter().zip(truer).map(|(own, truer)| (own - truer).abs()).collect();
            return Ok(answer);
        }
        tol = (0.05 * rms / output.scale).clamp(1e-14, 0.1 * tol);
        reference_model = reference(tol)?.into_model(setting, &SolveOptions::default(), Instant::now());
    }
}

fn inputs(setting: &Setting<'_>) -> Vec<Input> {
    let input = |(name, (low, high)): (&String, (f64, f64))| Input {
        center: 0.5 * (low + high),
        radius: 0.5 * (high - low),
        ..Input::exact(name.clone(), (low, high))
    };
    setting.names.iter().zip(setting.geometry.domain()).map(input).collect()
}

fn first_partition(options: &SolveOptions, inputs: usize) -> Spline {
    let intervals = options.knots.unwrap_or(7) + 1;
    let even = KnotVector((0..=intervals).map(|knot| 2.0 * knot as f64 / intervals as f64 - 1.0).collect());
    Spline::evenly_merged(1, vec![even; inputs], true, options.cells).0
}
