//! The papers' knobs.

use pyo3::prelude::*;

use crate::parsed;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Recipe {
    trainer: Option<String>,
    gate: Option<String>,
    depth: Option<usize>,
    width: Option<usize>,
    activation: Option<String>,
    batch_norm: bool,
    basis: Option<String>,
    epochs: Option<usize>,
    batch_size: Option<usize>,
    learning_rate: Option<f64>,
    ridge: Option<f64>,
    ridge_decay: Option<f64>,
    ridge_patience: Option<usize>,
    ridge_epochs: Option<usize>,
    crispness: Option<f64>,
    steady: bool,
}

impl TryFrom<Recipe> for pounet::Recipe {
    type Error = PyErr;

    fn try_from(recipe: Recipe) -> PyResult<Self> {
        Ok(Self {
            trainer: parsed(recipe.trainer)?,
            gate: parsed(recipe.gate)?,
            depth: recipe.depth,
            width: recipe.width,
            activation: parsed(recipe.activation)?,
            batch_norm: recipe.batch_norm,
            basis: parsed(recipe.basis)?,
            epochs: recipe.epochs,
            batch_size: recipe.batch_size,
            learning_rate: recipe.learning_rate,
            ridge: recipe.ridge,
            ridge_decay: recipe.ridge_decay,
            ridge_patience: recipe.ridge_patience,
            ridge_epochs: recipe.ridge_epochs,
            crispness: recipe.crispness,
            steady: recipe.steady,
        })
    }
}
