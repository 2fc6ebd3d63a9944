//! The papers' knobs, as options of a command.

use pounet::{Activation, Basis, Gate, Recipe, Trainer};

#[derive(clap::Args)]
#[command(next_help_heading = "The papers' networks and trainers")]
pub struct Knobs {
    /// How to train: varpro, lsgd or adam [default: varpro]
    #[arg(long)]
    trainer: Option<Trainer>,
    /// What turns logits into weights: softmax or sparsemax
    #[arg(long)]
    gate: Option<Gate>,
    /// A network's hidden layers [default: 10]
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// The units in each [default: 8]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// What each unit applies: relu or tanh
    #[arg(long)]
    activation: Option<Activation>,
    /// Normalise each unit over the batch
    #[arg(long)]
    batch_norm: bool,
    /// The basis of the coefficients: chebyshev or taylor
    #[arg(long)]
    basis: Option<Basis>,
    /// The most epochs to train for [default: 1000, or 5000 steps of varpro]
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Rows in each of Adam's steps [default: 128]
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
    /// Adam's step size, in LSGD too [default: 0.01]
    #[arg(long, value_name = "X")]
    learning_rate: Option<f64>,
    /// LSGD's first penalty on the coefficients [default: 0.1]
    #[arg(long, value_name = "X")]
    ridge: Option<f64>,
    /// The factor by which it shrinks [default: 0.9]
    #[arg(long, value_name = "X")]
    ridge_decay: Option<f64>,
    /// Epochs without a new least loss after which it does [default: 200]
    #[arg(long, value_name = "N")]
    ridge_patience: Option<usize>,
    /// Epochs after which there is no ridge [default: half]
    #[arg(long, value_name = "N")]
    ridge_epochs: Option<usize>,
    /// The strength of a penalty that makes cells crisp and drops unused ones
    #[arg(long, value_name = "X")]
    crispness: Option<f64>,
    /// Start from even cells and anneal the learning rate, so that seeds agree
    #[arg(long)]
    steady: bool,
}

impl Knobs {
    pub fn recipe(&self) -> Recipe {
        Recipe {
            trainer: self.trainer,
            gate: self.gate,
            depth: self.depth,
            width: self.width,
            activation: self.activation,
            batch_norm: self.batch_norm,
            basis: self.basis,
            epochs: self.epochs,
            batch_size: self.batch_size,
            learning_rate: self.learning_rate,
            ridge: self.ridge,
            ridge_decay: self.ridge_decay,
            ridge_patience: self.ridge_patience,
            ridge_epochs: self.ridge_epochs,
            crispness: self.crispness,
            steady: self.steady,
        }
    }
}
