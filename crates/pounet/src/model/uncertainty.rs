//! How far a model may be from the function, and from a new measurement.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Model;
use super::solids::Small;
use crate::error::{Result, require};
use crate::threads;

/// The share of a model's bend in a gap that counts as error.
const DOUBT_OF_BENDS: f64 = 0.7;
/// The least doubt in a hole of the data, in spreads of the output for each half of the box that it is from the rows.
const DOUBT_OF_HOLES: f64 = 1.0;
/// As a share of the way into a gap.
const TANGENT_STEP: f64 = 0.01;

/// A box around some of the training rows, in the net's coordinates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RowBox {
    pub center: Vec<f32>,
    pub radius: Vec<f32>,
    /// For each output, the mean squared error there over that of all rows.
    pub variances: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Uncertainty {
    #[serde(rename = "anchors")]
    pub boxes: Vec<RowBox>,
    /// For each output and input, how much the slope varies: one over the distance in which the output may change by its spread.
    pub rates: Vec<Vec<f32>>,
    /// For each output, the share of the squared error that is the model's own, and not noise.
    pub shares: Vec<f32>,
}

impl Uncertainty {
    pub fn fits(&self, inputs: usize, outputs: usize) -> bool {
        let sound = |values: &[f32], len: usize| {
            values.len() == len && values.iter().all(|&value| value >= 0.0 && value.is_finite())
        };
        let row_box = |row_box: &RowBox| {
            row_box.center.len() == inputs && sound(&row_box.radius, inputs) && sound(&row_box.variances, outputs)
        };
        !self.boxes.is_empty()
            && self.boxes.iter().all(row_box)
            && sound(&self.shares, outputs)
            && self.rates.len() == outputs
            && self.rates.iter().all(|rates| sound(rates, inputs))
    }

    /// One output's variance over the mean, how far it may stray for lack of rows nearby, in units of its spread, and
    /// the nearest box.
    fn at(&self, u: &[f64], output: usize) -> (f64, f64, &RowBox) {
        let (mut total, mut variance, mut nearest) = (f64::MIN_POSITIVE, f64::MIN_POSITIVE, (f64::MAX, &self.boxes[0]));
        for row_box in &self.boxes {
            let (mut within, mut beyond) = (0.0, 0.0);
            for (((u, &center), &radius), &rate) in
                u.iter().zip(&row_box.center).zip(&row_box.radius).zip(&self.rates[output])
            {
                let (distance, radius) = ((u - f64::from(center)).abs(), f64::from(radius));
                within += (distance / (radius + 1e-6)).powi(2);
                beyond += (f64::from(rate) * (distance - radius).max(0.0)).powi(2);
            }
            let weight = (1.0 + within).powi(-4);
            (total, variance) = (total + weight, variance + weight * f64::from(row_box.variances[output]));
            nearest = if beyond < nearest.0 { (beyond, row_box) } else { nearest };
        }
        // As Taylor's remainder near the rows, and in proportion to the distance far from them.
        (variance / total, 0.5 * nearest.0 / (1.0 + nearest.0.sqrt()), nearest.1)
    }
}

impl Model {
    /// For each row and output, the standard deviation of the function about the model. It leaves out the noise.
    pub fn std(&self, x: &[f64], threads: Option<usize>) -> Result<Vec<f64>> {
        Ok(self.spreads(x, false, threads)?.1)
    }

    /// For each row and output, the lower and the upper end of the range that holds a new measurement with the chance `level`.
    pub fn interval(&self, x: &[f64], level: f64, threads: Option<usize>) -> Result<(Vec<f64>, Vec<f64>)> {
        require!(level > 0.0 && level < 1.0, "level must be between 0 and 1, not {level}");
        let quantile = (0..60).fold((0.0, 10.0), |(low, high): (f64, f64), _| {
            let middle = 0.5 * (low + high);
            if libm::erf(middle / 2f64.sqrt()) < level { (middle, high) } else { (low, middle) }
        });
        let (values, spreads) = self.spreads(x, true, threads)?;
        let ends = |((value, spread), output): ((&f64, f64), &super::Output)| {
            (output.clamp(value - quantile.0 * spread), output.clamp(value + quantile.0 * spread))
        };
        Ok(values.iter().zip(spreads).zip(self.outputs.iter().cycle()).map(ends).unzip())
    }

    /// How far an output has left its tangent at the nearest point of a box. No row vouches for that.
    fn bend(&self, u: &[f64], row_box: &RowBox, output: usize) -> f64 {
        let at = |share: f64| {
            let each = self.inputs.iter().zip(u).zip(row_box.center.iter().zip(&row_box.radius));
            let point = each.map(|((input, &u), (&center, &radius))| {
                let u = input.scaled(input.unscaled(u));
                let edge = u.clamp(f64::from(center - radius), f64::from(center + radius));
                input.scaled(input.unscaled(edge + share * (u - edge)))
            });
            let mut values = Small::from_elem(0.0, self.n_outputs());
            self.body.point(crate::Quantity::Value, point, &mut values);
            values[output]
        };
        let edge = at(0.0);
        (at(1.0) - edge - (at(TANGENT_STEP) - edge) / TANGENT_STEP).abs()
    }

    fn spreads(&self, x: &[f64], with_noise: bool, threads: Option<usize>) -> Result<(Vec<f64>, Vec<f64>)> {
        let (values, outputs) = (self.evaluate(crate::Quantity::Value, x, threads)?, self.n_outputs());
        // A function or a PDE has no gaps and no noise.
        let whole = || Uncertainty {
            boxes: vec![RowBox {
                center: self
                    .inputs
                    .iter()
                    .map(|input| input.scaled(0.5 * (input.domain.0 + input.domain.1)) as f32)
                    .collect(),
                radius: self
                    .inputs
                    .iter()
                    .map(|input| (0.5 * (input.domain.1 - input.domain.0) / input.radius * 1.000_001) as f32)
                    .collect(),
                variances: vec![1.0; outputs],
            }],
            rates: vec![vec![2.0; self.n_inputs()]; outputs],
            shares: vec![1.0; outputs],
        };
        let (uncertainty, mut spreads) = (self.uncertainty.clone().unwrap_or_else(whole), values.clone());
        let of_row = |(point, spreads): (&[f64], &mut [f64])| {
            let u: Small<f64> = self.inputs.iter().zip(point).map(|(input, &x)| input.unbounded(x)).collect();
            let remote =
                self.region.as_ref().map_or(0.0, |own| own.distance(|input| self.inputs[input].scaled(point[input])));
            for (index, ((spread, output), report)) in
                spreads.iter_mut().zip(&self.outputs).zip(&self.report.outputs).enumerate()
            {
                let ((variance, astray, row_box), share) =
                    (uncertainty.at(&u, index), if with_noise { 1.0 } else { f64::from(uncertainty.shares[index]) });
                let astray = if astray > 0.0 && !output.relative {
                    astray.max(DOUBT_OF_BENDS * self.bend(&u, row_box, index))
                } else {
                    astray
                };
                let unit = if output.relative { spread.abs() } else { output.scale + 0.0 * *spread };
                *spread = unit
                    * ((share * variance).sqrt() * report.abs_error / output.scale)
                        .hypot(astray.max(DOUBT_OF_HOLES * remote));
            }
        };
        threads::install(threads, || {
            x.par_chunks(self.n_inputs()).zip(spreads.par_chunks_mut(outputs)).with_min_len(256).for_each(of_row)
        })?;
        Ok((values, spreads))
    }
}
