//! Nets side by side, each for some of the outputs, which did better apart than with one partition.

use super::body::Body;
use super::evaluator::Quantity;
use super::strided::{Numbers, Strided};

#[derive(Clone, Debug)]
pub(crate) struct Stack {
    /// Each net, after the outputs that it gives. Every output is in one of them.
    pub parts: Vec<(Vec<usize>, Body)>,
}

impl Stack {
    pub fn evaluate(&self, quantity: Quantity, layout: Strided, u: &[f64], mut out: &mut [f64]) {
        if quantity == Quantity::Partition {
            for (_, body) in &self.parts {
                let own = out.split_off_mut(..body.size().1 * layout.0).unwrap_or_default();
                layout.evaluate(body, quantity, u, own);
                // Each net gets an equal share, so that the weights of all still sum to one.
                own.iter_mut().for_each(|weight| *weight /= self.parts.len() as f64);
            }
            return;
        }
        let each = out.len() / self.parts.iter().map(|(outputs, _)| outputs.len()).sum::<usize>();
        let mut own = Numbers::new();
        for (outputs, body) in &self.parts {
            own.resize(outputs.len() * each, 0.0);
            layout.evaluate(body, quantity, u, &mut own);
            for (&output, results) in outputs.iter().zip(own.chunks_exact(each)) {
                out[output * each..][..each].copy_from_slice(results);
            }
        }
    }
}
