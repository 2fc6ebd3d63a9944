//! What a caller may ask of a solve.

use std::time::Duration;

use crate::error::{Result, require};
use crate::fit::{FitOptions, Recipe, Trainer};
use crate::model::Outside;
use crate::options::options;
use crate::partition::PartitionKind;

options! {
    /// The options of [`solve`](crate::solve). Write the ones you need, then `..Default::default()`.
    ///
    /// Any of `penalty`, `cells`, `degree`, `knots` and `recipe` chooses the method of Actor, Huang and Trask.
    pub struct SolveOptions {
        "Accuracy" {
            /// The RMS error to reach, over the solution's standard deviation. 1e-6 unless this or `atol` is given.
            tol: Option<f64>,
            /// The RMS error to reach in the solution's units. With `tol`, both must hold.
            atol: Option<f64>,
        }
        "Model" {
            /// The most unknowns of the model's linear system. That of the error estimate is larger.
            max_unknowns: Option<usize>,
            /// What the model does outside its domain and in the cut-outs: linear unless given.
            outside: Outside,
        }
        "Running" {
            /// When this has passed, the best model so far is returned.
            time_limit: Option<Duration>,
            /// Decides Adam's first coefficients.
            seed: u64,
            /// Threads to use, by default one for each core. The model does not depend on it.
            threads: Option<usize>,
        }
        "The method of Actor, Huang and Trask" {
            /// β in the energy's term β ∫ (u − g)². By default 1,000 times the mean diffusion over the domain's width.
            penalty: Option<f64>,
            /// The cells that the hats are merged into. By default each is one.
            cells: Option<usize>,
            /// The total degree of each cell's polynomial: 1 unless given.
            degree: Option<usize>,
            /// The trained inner knots along each input: 7 unless given.
            knots: Option<usize>,
            /// How the knots and the merging are trained: by default, by LSGD with no ridge.
            recipe: Recipe => [trainer, epochs, learning_rate, steady],
        }
    }
}

impl SolveOptions {
    /// The default options, with a relative tolerance.
    pub fn tol(tol: f64) -> Self {
        Self { tol: Some(tol), ..Self::default() }
    }

    pub(super) fn is_penalised(&self) -> bool {
        self.penalty.is_some()
            || self.cells.or(self.degree).or(self.knots).is_some()
            || self.recipe != Recipe::default()
    }

    /// LSGD with no ridge, unless the caller chose otherwise.
    pub(super) fn recipe(&self) -> Recipe {
        let trainer = self.recipe.trainer.or(Some(Trainer::Lsgd));
        Recipe {
            trainer,
            ridge: self.recipe.ridge.or((trainer == Some(Trainer::Lsgd)).then_some(0.0)),
            epochs: self.recipe.epochs.or(Some(1000)),
            ..self.recipe
        }
    }

    pub(super) fn as_fit(&self) -> FitOptions {
        let Self { tol, time_limit, outside, cells, degree, .. } = *self;
        FitOptions {
            tol,
            atol: self.atol.map(|atol| vec![atol]),
            time_limit,
            outside,
            cells,
            degree,
            ..FitOptions::default()
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        self.as_fit().check_alone()?;
        self.recipe().check(PartitionKind::Spline)?;
        let Recipe { batch_size, basis, crispness, .. } = self.recipe;
        require!(
            batch_size.is_none() && basis.is_none() && crispness.is_none(),
            Conflict("recipe"): "batch_size, basis and crispness apply to fit, not to solve"
        );
        let penalty = self.penalty.unwrap_or(1.0);
        require!(penalty > 0.0 && penalty < 1e150, Option("penalty"): "penalty must be a positive number, not {penalty}");
        Ok(())
    }

    pub(super) fn relative_tol(&self) -> Option<f64> {
        self.as_fit().relative_tol()
    }

    /// The RMS error that meets the tolerances, for a solution of this scale.
    pub(super) fn allowed(&self, scale: f64) -> f64 {
        self.relative_tol().map(|tol| tol * scale).into_iter().chain(self.atol).fold(f64::MAX, f64::min)
    }
}
