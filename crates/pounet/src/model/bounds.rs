//! Keeps bounded outputs within their bounds, inside the domain and out.

use super::Model;
use super::solids::Small;
use crate::error::Result;
use crate::net::Quantity;

impl Model {
    /// For each output, its bounds, if it has any. An open side is infinite.
    pub fn bounds(&self) -> Vec<Option<(f64, f64)>> {
        self.outputs.iter().map(|output| output.bounds.map(|_| output.range())).collect()
    }

    /// Clamps values, and zeroes the derivatives of those that are clamped.
    #[inline(never)]
    pub(super) fn keep_within_bounds(&self, quantity: Quantity, x: &[f64], out: &mut [f64]) -> Result<()> {
        match quantity {
            Quantity::Value => out
                .iter_mut()
                .zip(self.outputs.iter().cycle())
                .for_each(|(value, output)| *value = output.clamp(*value)),
            Quantity::Gradient | Quantity::Hessian => {
                let mut values = Small::from_elem(0.0, x.len() / self.n_inputs() * self.n_outputs());
                if !self.at_nearest(Quantity::Value, x, &mut values) {
                    self.continue_outside(Quantity::Value, x, &mut values, 0)?;
                }
                let each = out
                    .chunks_mut(self.width(quantity) / self.n_outputs())
                    .zip(values)
                    .zip(self.outputs.iter().cycle());
                each.filter(|((_, value), output)| (output.clamp(*value) - value).abs() > 0.0)
                    .for_each(|((slopes, _), _)| slopes.fill(0.0));
            }
            Quantity::Partition => {}
        }
        Ok(())
    }
}
