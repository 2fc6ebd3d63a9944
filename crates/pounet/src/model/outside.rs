//! What a model gives beyond the region that it was fitted on.

use serde::Deserialize;

use super::Model;
use super::solids::Small;
use crate::choice::choice;
use crate::error::{Error, Result};
use crate::net::Quantity;

/// The step of the one difference that is needed, as a share of an input's radius or, on a log scale, of its value.
const STEP: f64 = 1e-6;

choice! {
    /// The rule for points that are not [inside](Model::inside). In a hole of the data, the first two keep the model's own value.
    #[derive(Default, Deserialize)]
    Outside, "outside" {
        /// Continue along the tangent at the nearest point.
        #[default]
        Linear = "linear",
        /// Keep the value at the nearest point.
        Clamp = "clamp",
        /// Give NaN.
        Nan = "nan",
        /// Refuse the point.
        Error = "error",
    }
}

impl Model {
    /// Turns results at the nearest points within reach into those that the rule asks for.
    #[inline(never)]
    pub(super) fn continue_outside(
        &self,
        quantity: Quantity,
        x: &[f64],
        out: &mut [f64],
        first_row: usize,
    ) -> Result<()> {
        let (inputs, width) = (self.n_inputs(), self.width(quantity));
        let (mut rows, mut points, mut distances) = (Small::new(), Small::new(), Small::new());
        for (row, (point, out)) in x
            .chunks_exact(inputs)
            .zip(out.chunks_exact_mut(width))
            .enumerate()
            .filter(|(_, (point, _))| !self.is_plain(point))
        {
            let is_outside = !self.holds(point);
            if is_outside && self.outside == Outside::Nan || point.iter().any(|x| x.is_nan()) {
                out.fill(f64::NAN);
            } else if is_outside && self.outside == Outside::Error {
                let stray = self.inputs.iter().zip(point).find(|&(input, &x)| !input.holds(x));
                let problem = stray.map_or_else(
                    || match self.region {
                        Some(_) => format!("{point:?} is in a part of the domain that the table has no rows in"),
                        None => format!("{point:?} is in a part that is cut out of the domain"),
                    },
                    |(input, value)| {
                        format!("{value:?} is outside the domain [{:?}, {:?}]", input.domain.0, input.domain.1)
                    },
                );
                return Err(Error::Value {
                    row: first_row + row,
                    column: stray.map_or(&self.inputs[0], |(input, _)| input).name.clone(),
                    problem,
                });
            } else {
                rows.push(row);
                self.nearest(point, &mut points, &mut distances);
            }
        }
        if !self.solids.is_empty() {
            let mut values = vec![0.0; rows.len() * width];
            self.at_nearest(quantity, &points, &mut values);
            rows.iter()
                .zip(values.chunks(width))
                .for_each(|(row, values)| out[row * width..][..width].copy_from_slice(values));
        }
        let linear = self.outside == Outside::Linear;
        let next_order = match quantity {
            Quantity::Value if linear => Some(Quantity::Gradient),
            Quantity::Gradient if linear => Some(Quantity::Hessian),
            _ => None,
        };
        let mut slopes = Small::new();
        if let Some(next_order) = next_order {
            slopes.resize(rows.len() * width * inputs, 0.0);
            self.at_nearest(next_order, &points, &mut slopes);
        }
        for (index, ((row, point), beyond)) in
            rows.iter().zip(points.chunks_exact(inputs)).zip(distances.chunks_exact(inputs)).enumerate()
        {
            let (out, is_out) = (&mut out[row * width..][..width], |entry: usize| beyond[entry % inputs] != 0.0);
            if quantity == Quantity::Hessian && linear {
                self.add_third_derivatives(point, beyond, out);
            }
            for (entry, value) in out.iter_mut().enumerate() {
                let along_tangent = || directional(&slopes[(index * width + entry) * inputs..], beyond);
                match (quantity, linear) {
                    (Quantity::Value, true) => *value += along_tangent(),
                    (Quantity::Gradient, true) if !is_out(entry) => *value += along_tangent(),
                    (Quantity::Gradient, false) if is_out(entry) => *value = 0.0,
                    (Quantity::Hessian, true) if is_out(entry) && is_out(entry / inputs) => *value = 0.0,
                    (Quantity::Hessian, false) if is_out(entry) || is_out(entry / inputs) => *value = 0.0,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Along a face, the tangent's own curvature counts. It comes from a central difference of Hessians.
    fn add_third_derivatives(&self, point: &[f64], beyond: &[f64], hessians: &mut [f64]) {
        let inputs = self.n_inputs();
        let (mut ahead, mut behind) = (vec![0.0; hessians.len()], vec![0.0; hessians.len()]);
        for moved in (0..inputs).filter(|&input| beyond[input] != 0.0) {
            let mut u: Vec<f64> = self.inputs.iter().zip(point).map(|(input, &x)| input.scaled(x)).collect();
            let step = if self.has_log(moved) { STEP * u[moved] } else { STEP };
            u[moved] += step;
            self.body.point(Quantity::Hessian, u.iter().copied(), &mut ahead);
            u[moved] -= 2.0 * step;
            self.body.point(Quantity::Hessian, u.iter().copied(), &mut behind);
            for entry in (0..hessians.len())
                .filter(|entry| beyond[entry % inputs] == 0.0 && beyond[entry / inputs % inputs] == 0.0)
            {
                let slope = (ahead[entry] - behind[entry]) / (2.0 * step * self.inputs[moved].radius);
                hessians[entry] += directional(&[slope * self.unit(Quantity::Hessian, entry).0], &[beyond[moved]]);
            }
        }
    }
}

/// A dot product in which a zero slope stays zero over an infinite distance.
fn directional(slopes: &[f64], distances: &[f64]) -> f64 {
    slopes.iter().zip(distances).filter(|&(&slope, _)| slope != 0.0).map(|(slope, distance)| slope * distance).sum()
}
