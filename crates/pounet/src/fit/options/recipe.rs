//! The papers' knobs, and which of them go together.

use crate::choice::choice;
use crate::error::{Result, require};
use crate::limits::{MAX_DEPTH, MAX_EPOCHS, MAX_WIDTH};
use crate::options::options;
use crate::partition::{Activation, Gate, PartitionKind};
use crate::train::{Basis, Phases, Schedule};

choice! {
    /// How a net's parameters are found.
    Trainer, "trainer" {
        /// Variable projection: Levenberg–Marquardt on the partition, with the coefficients solved for.
        Varpro = "varpro",
        /// A ridge solve for the coefficients and an Adam step on the partition, by turns.
        Lsgd = "lsgd",
        /// Adam on every parameter, in minibatches.
        Adam = "adam",
    }
}

options! {
    /// How a net of a given size is built and trained. An option that would have no effect is an error.
    #[derive(Copy)]
    pub struct Recipe {
        "The papers' networks and trainers" {
            /// How the parameters are found. A fit defaults to varpro, its baseline to adam, and a solve to lsgd.
            trainer: Option<Trainer>,
            /// How logits become weights, in an RBF or ResNet partition: softmax unless given.
            gate: Option<Gate>,
            /// A network's hidden layers: 10 unless given.
            depth: Option<usize>,
            /// The units in each hidden layer: 8 unless given.
            width: Option<usize>,
            /// What each unit applies: relu unless given.
            activation: Option<Activation>,
            /// Normalises each unit's sum over the batch. The model has that folded into its weights.
            batch_norm: bool,
            /// The basis that Adam steps in, and that LSGD's ridge penalises: chebyshev unless given.
            basis: Option<Basis>,
            /// The most passes over the rows, 1,000 unless given, or in a fit by varpro the most steps, 5,000.
            epochs: Option<usize>,
            /// Rows in each of Adam's steps: 128 unless given.
            batch_size: Option<usize>,
            /// Adam's step size, in LSGD too: 0.01 unless given.
            learning_rate: Option<f64>,
            /// LSGD's first penalty on the squares of the coefficients, beside the squared errors: 0.1 unless given.
            ridge: Option<f64>,
            /// The factor by which that penalty shrinks: 0.9 unless given.
            ridge_decay: Option<f64>,
            /// Epochs without a new least loss after which it shrinks: 200 unless given.
            ridge_patience: Option<usize>,
            /// Epochs after which there is no ridge: half of them unless given.
            ridge_epochs: Option<usize>,
            /// The strength of a penalty that makes cells crisp and empties those that add little, which are dropped.
            crispness: Option<f64>,
            /// Starts from even cells and anneals the learning rate, so that seeds agree.
            steady: bool,
        }
    }
}

impl Recipe {
    pub(crate) fn trainer(&self, partition: Option<PartitionKind>) -> Trainer {
        self.trainer.unwrap_or(if partition == Some(PartitionKind::Baseline) { Trainer::Adam } else { Trainer::Varpro })
    }

    pub(crate) fn epochs(&self) -> usize {
        self.epochs.unwrap_or(if self.trainer == Some(Trainer::Varpro) { 5000 } else { 1000 })
    }

    /// Whether a net of one size is trained, where otherwise one would be grown.
    pub(crate) fn fixes_size(&self, partition: Option<PartitionKind>) -> bool {
        matches!(partition, Some(PartitionKind::ResNet | PartitionKind::Baseline))
            || self.trainer(partition) != Trainer::Varpro
            || self.gate == Some(Gate::Sparsemax)
            || self.epochs.is_some()
    }

    pub(crate) fn schedule(&self) -> Schedule {
        let phases = Phases {
            ridge: self.ridge.unwrap_or(0.1),
            decay: self.ridge_decay.unwrap_or(0.9),
            patience: self.ridge_patience.unwrap_or(200),
            epochs: self.ridge_epochs.unwrap_or(self.epochs() / 2),
        };
        Schedule {
            epochs: self.epochs(),
            learning_rate: self.learning_rate.unwrap_or(0.01),
            steady: self.steady,
            phases: (self.trainer == Some(Trainer::Lsgd)).then_some(phases),
        }
    }

    pub(crate) fn check(&self, partition: PartitionKind) -> Result<()> {
        use PartitionKind::{Baseline, Rbf, ResNet, Spline};
        use Trainer::{Adam, Lsgd, Varpro};
        let (networks, blends, any) =
            (&[ResNet, Baseline][..], &[Rbf, Spline, ResNet][..], &[Rbf, Spline, ResNet, Baseline][..]);
        let (descents, all) = (&[Lsgd, Adam][..], &[Varpro, Lsgd, Adam][..]);
        let trainer = self.trainer(Some(partition));
        require!(
            partition != Baseline || trainer == Adam,
            Conflict("trainer"): "the baseline has no coefficients to solve for, so its trainer is adam, not {trainer}"
        );
        let applies = [
            ("gate", self.gate.is_some(), &[Rbf, ResNet][..], all),
            ("depth", self.depth.is_some(), networks, all),
            ("width", self.width.is_some(), networks, all),
            ("activation", self.activation.is_some(), networks, all),
            ("batch_norm", self.batch_norm, networks, descents),
            ("basis", self.basis.is_some(), blends, descents),
            ("batch_size", self.batch_size.is_some(), any, &[Adam]),
            ("learning_rate", self.learning_rate.is_some(), any, descents),
            ("ridge", self.ridge.is_some(), any, &[Lsgd]),
            ("ridge_decay", self.ridge_decay.is_some(), any, &[Lsgd]),
            ("ridge_patience", self.ridge_patience.is_some(), any, &[Lsgd]),
            ("ridge_epochs", self.ridge_epochs.is_some(), any, &[Lsgd]),
            ("crispness", self.crispness.is_some(), blends, descents),
            ("steady", self.steady, any, descents),
        ];
        for (name, _, partitions, trainers) in applies.into_iter().filter(|&(_, given, ..)| given) {
            require!(
                partitions.contains(&partition),
                Conflict(name): "{name} applies to the partition {}, not to {partition}",
                either(partitions)
            );
            require!(
                trainers.contains(&trainer),
                Conflict(name): "{name} applies to the trainer {}, not to {trainer}",
                either(trainers)
            );
        }
        let counts = [
            ("depth", self.depth, MAX_DEPTH),
            ("width", self.width, MAX_WIDTH),
            ("epochs", self.epochs, MAX_EPOCHS),
            ("ridge_patience", self.ridge_patience, MAX_EPOCHS),
        ];
        for (name, count, most) in counts.map(|(name, count, most)| (name, count.unwrap_or(1), most)) {
            require!((1..=most).contains(&count), Option(name): "{name} must be from 1 to {most}, not {count}");
        }
        let least = 1 + usize::from(self.batch_norm);
        require!(self.batch_size.is_none_or(|size| size >= least), Option("batch_size"): "batch_size must be at least {least}");
        let (rate, decay) = (self.learning_rate.unwrap_or(1.0), self.ridge_decay.unwrap_or(1.0));
        require!(rate > 0.0 && rate.is_finite(), Option("learning_rate"): "learning_rate must be a positive number, not {rate}");
        require!(decay > 0.0 && decay <= 1.0, Option("ridge_decay"): "ridge_decay must be above 0 and at most 1, not {decay}");
        for (name, strength) in [("ridge", self.ridge.unwrap_or(0.0)), ("crispness", self.crispness.unwrap_or(0.0))] {
            require!(
                strength >= 0.0 && strength.is_finite(),
                Option(name): "{name} must be zero or a positive number, not {strength}"
            );
        }
        Ok(())
    }
}

fn either(names: &[impl ToString]) -> String {
    names.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ")
}
