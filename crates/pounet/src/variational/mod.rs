//! Solves `−∇·(k∇u) + c·u = f` by minimising its energy.

mod adaptive;
mod answer;
mod file;
mod halt;
mod options;
mod penalty;
mod problem;
mod setting;

use std::time::Instant;

use crate::error::Result;
use crate::model::Model;
use crate::threads;
use crate::train::{Control, Progress, Watch, watched};
use setting::Setting;

pub use options::SolveOptions;
pub use problem::{Boundary, Bounds, Condition, Field, FieldFunction, Problem};

/// Solves a boundary value problem to a tolerance.
///
/// ```
/// use pounet::{Boundary, Condition, Problem};
///
/// let mut problem = Problem::on(&[("x", (0.0, 1.0))]);
/// problem.source = 2.0.into();
/// problem.boundary.push(Boundary { on: Vec::new(), condition: Condition::Dirichlet(0.0.into()) });
/// let model = pounet::solve(&problem, &Default::default())?;
/// assert!((model.eval(&[0.5])?[0] - 0.25).abs() < 1e-14);
/// # Ok::<(), pounet::Error>(())
/// ```
pub fn solve(problem: &Problem<'_>, options: &SolveOptions) -> Result<Model> {
    solve_with_progress(problem, options, |_| Control::Continue)
}

/// As [`solve`], with a callback that hears of progress and may stop it.
pub fn solve_with_progress(
    problem: &Problem<'_>,
    options: &SolveOptions,
    callback: impl FnMut(&Progress) -> Control + Send,
) -> Result<Model> {
    let started = Instant::now();
    options.check()?;
    let work = |watch: &Watch<'_>| {
        let setting = Setting::new(problem)?;
        let method = if options.is_penalised() { penalty::solve } else { adaptive::solve };
        let mut model = method(&setting, options, watch)?.into_model(&setting, options, started);
        if let Some(exact) = &setting.exact {
            let unit = if options.relative_tol().is_some() { model.outputs[0].scale } else { 1.0 };
            let (rms, _) = answer::distance(&setting, &[&model], |x| exact.at(x))?;
            model.report.solution.iter_mut().for_each(|solution| solution.true_error = Some(rms / unit));
        }
        Ok(model)
    };
    threads::install(options.threads, || watched(started, options.time_limit, callback, work))?
}
