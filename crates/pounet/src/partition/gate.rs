//! What turns logits into weights.

use serde::Deserialize;

use crate::choice::choice;
use crate::kernels::{BLOCK, Column, dense, vectorised};

choice! {
    /// How the logits of an RBF or ResNet partition become weights.
    #[derive(Default, Deserialize)]
    Gate, "gate" {
        /// In proportion to their exponentials, so that every cell has some weight.
        #[default]
        Softmax = "softmax",
        /// The nearest weights that are non-negative and sum to one, most of which are zero.
        Sparsemax = "sparsemax",
    }
}

impl Gate {
    pub(crate) fn apply(self, logits: &mut [Column], rows: usize) {
        match self {
            Self::Softmax => dense::softmax(logits, rows),
            Self::Sparsemax => dense::sparsemax(logits, rows),
        }
    }

    /// Turns pulls on the logs of the weights into pulls on the logits. Under a softmax they are the same.
    pub(crate) fn pull_back(self, weights: &[Column], pulls: &mut [Column], rows: usize) {
        if self == Self::Softmax {
            return;
        }
        vectorised!(_ => {
            let (mut count, mut total) = ([0.0; BLOCK], [0.0; BLOCK]);
            for (weight, pull) in weights.iter().zip(pulls.iter_mut()) {
                for row in 0..rows.min(BLOCK) {
                    pull[row] = if weight[row] > 0.0 { pull[row] / weight[row] } else { 0.0 };
                    count[row] += f64::from(u8::from(weight[row] > 0.0));
                    total[row] += pull[row];
                }
            }
            for row in 0..rows.min(BLOCK) {
                total[row] /= count[row];
            }
            for (weight, pull) in weights.iter().zip(pulls) {
                for row in 0..rows.min(BLOCK) {
                    pull[row] -= if weight[row] > 0.0 { total[row] } else { 0.0 };
                }
            }
        });
    }
}
