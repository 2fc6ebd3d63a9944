//! A weighted mean of nets, which is again a partition of unity network.

use super::body::Body;
use super::evaluator::Quantity;
use super::strided::{Numbers, Strided};

#[derive(Clone, Debug)]
pub(crate) struct Mean {
    /// The weights are positive, and sum to one.
    pub members: Vec<(f64, Body)>,
}

impl Mean {
    pub fn evaluate(&self, quantity: Quantity, layout: Strided, u: &[f64], mut out: &mut [f64]) {
        let mut own = Numbers::from_elem(0.0, out.len());
        out.fill(0.0);
        for (weight, member) in &self.members {
            let len = if quantity == Quantity::Partition { member.size().1 * layout.0 } else { own.len() };
            layout.evaluate(member, quantity, u, &mut own[..len]);
            out.iter_mut().zip(&own[..len]).for_each(|(sum, value)| *sum += weight * value);
            if quantity == Quantity::Partition {
                out = &mut out[len..];
            }
        }
    }
}
