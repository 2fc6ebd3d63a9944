//! Approximates a function to a tolerance, choosing where to sample it.

mod boxed;
mod line;
mod patched;
mod pool;
mod run;
mod samples;

use std::time::{Duration, Instant};

use crate::data::checked_names;
use crate::error::{Result, require};
use crate::fit::FitOptions;
use crate::formula::Formula;
use crate::limits::{MAX_APPROXIMATE_INPUTS, MAX_VALUE};
use crate::model::{Model, Outside};
use crate::options::options;
use crate::report::Norm;
use crate::threads;
use crate::train::{Control, Progress, Watch, watched};
use run::Run;
use samples::Caller;

pub use samples::{Batch, BatchFunction, FunctionError, Samples};

const DEFAULT_TOL: f64 = 1e-10;
const FEWEST_CALLS: usize = 12;

options! {
    /// The options of [`approximate`]. Those that [`FitOptions`] has too mean the same here.
    pub struct ApproximateOptions {
        "Accuracy" {
            /// The error to reach, over each output's standard deviation. 1e-10 unless this or `atol` is given.
            tol: Option<f64>,
            /// The error to reach in the outputs' units: one for all, or one for each.
            atol: Option<Vec<f64>>,
            /// The measure of error that the tolerances bound: rms unless given.
            norm: Norm,
        }
        "Model" {
            /// The most parameters that the model may have.
            max_params: Option<usize>,
            /// What the model does outside its domain: linear unless given.
            outside: Outside,
            /// By default x, y and z, or x0, x1, … for more than three.
            input_names: Option<Vec<String>>,
            /// By default f, or f0, f1, … for several.
            output_names: Option<Vec<String>>,
        }
        "Running" {
            /// The most points at which this run evaluates the function, the checks included: 100,000 unless given.
            max_calls: usize = 100_000,
            /// When this has passed, the best model so far is checked and returned.
            time_limit: Option<Duration>,
            /// Decides where random points fall.
            seed: u64,
            /// Threads to fit on, by default one for each core. The function is called from one at a time.
            threads: Option<usize>,
        }
    }
}

impl ApproximateOptions {
    /// The default options, with a relative tolerance.
    pub fn tol(tol: f64) -> Self {
        Self { tol: Some(tol), ..Self::default() }
    }

    /// The name of each of so many inputs.
    pub fn names(&self, inputs: usize) -> Result<Vec<String>> {
        let default = |input: usize| if inputs <= 3 { ["x", "y", "z"][input].to_owned() } else { format!("x{input}") };
        checked_names("input", self.input_names.clone().unwrap_or_else(|| (0..inputs).map(default).collect()), inputs)
    }
}

/// Approximates a function of one point on a box.
///
/// ```
/// let model = pounet::approximate(|x| (x[0] - 0.3).abs(), &[(0.0, 1.0)], &Default::default())?;
/// assert!((model.report().breaks[0].x - 0.3).abs() < 1e-14);
/// assert!((model.integral(None)?.values[0] - 0.29).abs() < 1e-14);
/// # Ok::<(), pounet::Error>(())
/// ```
pub fn approximate(
    mut function: impl FnMut(&[f64]) -> f64 + Send,
    domain: &[(f64, f64)],
    options: &ApproximateOptions,
) -> Result<Model> {
    let mut batches = |x: &[f64], batch: &mut Batch| {
        x.chunks(domain.len()).for_each(|point| batch.push(&[function(point)]));
        Ok(())
    };
    approximate_batches(&mut batches, domain, options, &mut Samples::new(), |_| Control::Continue)
}

/// Approximates formulas in the inputs' names, each of which is an output.
pub fn approximate_formulas(
    formulas: &[&str],
    domain: &[(f64, f64)],
    options: &ApproximateOptions,
    samples: &mut Samples,
    progress: impl FnMut(&Progress) -> Control + Send,
) -> Result<Model> {
    check_domain(domain, options)?;
    let names = options.names(domain.len())?;
    let variables: Vec<&str> = names.iter().map(String::as_str).collect();
    let formulas = formulas.iter().map(|text| Formula::new(text, &variables)).collect::<Result<Vec<_>>>()?;
    let mut batches = |x: &[f64], batch: &mut Batch| {
        let columns = formulas.iter().map(|formula| formula.eval(x)).collect::<Result<Vec<_>>>()?;
        (0..x.len() / domain.len())
            .for_each(|row| batch.push(&columns.iter().map(|column| column[row]).collect::<Vec<_>>()));
        Ok(())
    };
    approximate_batches(&mut batches, domain, options, samples, progress)
}

/// Approximates a function of batches, with any number of outputs.
///
/// Every value that it gives is added to `samples`, even if the run fails or is stopped. A later run with
/// those samples and the same seed goes on without paying for them again.
pub fn approximate_batches(
    function: BatchFunction<'_>,
    domain: &[(f64, f64)],
    options: &ApproximateOptions,
    samples: &mut Samples,
    progress: impl FnMut(&Progress) -> Control + Send,
) -> Result<Model> {
    let started = Instant::now();
    check_domain(domain, options)?;
    require!(options.max_calls >= FEWEST_CALLS, Option("max_calls"): "max_calls must be at least {FEWEST_CALLS}, not {}", options.max_calls);
    let inputs = samples.shape().map_or(domain.len(), |(inputs, _)| inputs);
    require!(inputs == domain.len(), Data: "the samples have {inputs} inputs, but the domain has {}", domain.len());
    let fit_options = FitOptions {
        tol: options.tol.or(options.atol.is_none().then_some(DEFAULT_TOL)),
        atol: options.atol.clone(),
        norm: options.norm,
        max_params: options.max_params,
        time_limit: options.time_limit,
        domain: Some(domain.to_vec()),
        outside: options.outside,
        seed: options.seed,
        ..FitOptions::default()
    };
    fit_options.check_alone()?;
    let names = options.names(domain.len())?;
    let explore = |watch: &Watch<'_>| {
        let caller = Caller { function, samples, names: &names, calls: 0, budget: options.max_calls };
        let mut run =
            Run { caller, domain, options: &fit_options, output_names: options.output_names.as_deref(), watch };
        let outcome = if domain.len() == 1 { line::approximate(&mut run) } else { boxed::approximate(&mut run) }?;
        let mut model = outcome.into_model(&fit_options, started)?;
        model.report.calls = Some(run.caller.calls);
        Ok(model)
    };
    threads::install(options.threads, || watched(started, options.time_limit, progress, explore))?
}

fn check_domain(domain: &[(f64, f64)], options: &ApproximateOptions) -> Result<()> {
    require!(
        (1..=MAX_APPROXIMATE_INPUTS).contains(&domain.len()),
        Option("domain"): "the domain must have from 1 to {MAX_APPROXIMATE_INPUTS} inputs, not {}",
        domain.len()
    );
    for (name, &(low, high)) in options.names(domain.len())?.iter().zip(domain) {
        require!(
            low.abs() <= MAX_VALUE && high.abs() <= MAX_VALUE,
            Option("domain"): "the domain of {name:?} must have finite bounds, not [{low:?}, {high:?}]"
        );
        require!(low <= high, Option("domain"): "the domain of {name:?} is reversed: [{low:?}, {high:?}]");
        require!(
            high - low > (1e-12 * low.abs()).max(1e-290),
            Option("domain"): "the domain of {name:?} is empty, or too narrow to sample: [{low:?}, {high:?}]"
        );
    }
    Ok(())
}
