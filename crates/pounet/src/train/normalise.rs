//! Batch normalisation (Ioffe and Szegedy 2015) of the sums in a network's hidden units.
//!
//! A unit computes `gain · (z − mean) / spread + bias`, for the mean and spread of its sum `z` over the
//! batch. For one batch that is a plain layer with other weights, which is what [`Normaliser::forward`] runs.

use super::pass::Pass;
use crate::kernels::dense::{Extras, total};
use crate::kernels::{Block, Column, product};
use crate::partition::Layers;

/// Added to each variance.
const EPSILON: f64 = 1e-5;

pub(super) struct Normaliser {
    /// For each hidden unit.
    pub gains: Vec<f64>,
    /// For each hidden unit, its sum's mean and spread in the last batch.
    moments: Vec<(f64, f64)>,
}

impl Normaliser {
    /// Sets the gains and the network's biases so that it stays the same function at these rows.
    pub fn new(layers: &mut Layers, passes: &mut [Pass]) -> Self {
        let (plain, architecture) = (layers.clone(), layers.architecture);
        passes.iter_mut().for_each(|pass| plain.forward(&pass.u, &mut pass.tape, &mut pass.weights, pass.rows));
        let moments: Vec<_> = (0..architecture.depth).flat_map(|layer| moments(&plain, layer, passes)).collect();
        for (layer, moments) in moments.chunks(architecture.width).enumerate() {
            layers.units_mut(layer).zip(moments).for_each(|((_, bias), (mean, _))| *bias += mean);
        }
        Self { gains: moments.iter().map(|&(_, spread)| spread).collect(), moments }
    }

    /// Runs the network on one batch, and returns the plain network that equals it there.
    pub fn forward(&mut self, layers: &Layers, passes: &mut [Pass]) -> Layers {
        let (mut folded, width) = (layers.clone(), layers.architecture.width);
        passes.iter_mut().for_each(|pass| Layers::enter(&pass.u, &mut pass.tape, pass.rows));
        for (layer, (own, gains)) in self.moments.chunks_mut(width).zip(self.gains.chunks(width)).enumerate() {
            own.copy_from_slice(&moments(layers, layer, passes));
            for (((weights, bias), (mean, spread)), gain) in folded.units_mut(layer).zip(&*own).zip(gains) {
                weights.iter_mut().for_each(|weight| *weight *= gain / spread);
                *bias -= gain * mean / spread;
            }
            passes.iter_mut().for_each(|pass| folded.advance(layer, &mut pass.tape, pass.rows));
        }
        passes.iter_mut().for_each(|pass| folded.finish(&pass.tape, &mut pass.weights, pass.rows));
        folded
    }

    /// After [`Self::forward`], adds the gradient in the network's parameters and then in the gains.
    pub fn add_gradient(&self, layers: &Layers, passes: &mut [Pass], gradient: &mut [f64]) {
        let (width, depth) = (layers.architecture.width, layers.architecture.depth);
        let (gradient, on_gains) = gradient.split_at_mut(layers.parameters.len());
        let (count, mut standard) = (passes.iter().map(|pass| pass.len).sum::<usize>() as f64, Block::zeros(width));
        for pass in passes.iter_mut() {
            let (inputs, pulls) = layers.pulls_at(depth, &mut pass.tape, &mut pass.pulls, pass.rows);
            layers.add_layer_gradient(depth, (inputs, pulls), pass.rows, gradient);
            layers.pass_down(depth, &mut pass.tape, &pass.pulls, pass.rows);
        }
        for layer in (0..depth).rev() {
            let (moments, gains) = (&self.moments[layer * width..], &self.gains[layer * width..]);
            let standardise = |inputs: &[Column], sums: &mut [Column], rows: usize| {
                layers.matrix(layer).times(inputs, sums, rows, Extras::default());
                for (sums, (mean, spread)) in sums.iter_mut().zip(moments) {
                    sums[..rows].iter_mut().for_each(|sum| *sum = (*sum - mean) * spread.recip());
                }
            };
            // For each unit, the derivatives in its bias and in its gain.
            let mut slopes = vec![(0.0, 0.0); width];
            for pass in passes.iter_mut() {
                let (inputs, pulls) = layers.pulls_at(layer, &mut pass.tape, &mut pass.pulls, pass.rows);
                standardise(inputs, &mut standard, pass.rows);
                for ((slopes, pull), standard) in slopes.iter_mut().zip(&*pulls).zip(&*standard) {
                    *slopes =
                        (slopes.0 + total(pull, pass.rows), slopes.1 + total(&product(pull, standard), pass.rows));
                }
            }
            for pass in passes.iter_mut() {
                let (inputs, pulls) = layers.pulls_again(layer, &mut pass.tape);
                standardise(inputs, &mut standard, pass.rows);
                for (unit, (pull, standard)) in pulls.iter_mut().zip(&*standard).enumerate() {
                    let (scale, shift, tilt) =
                        (gains[unit] / moments[unit].1, slopes[unit].0 / count, slopes[unit].1 / count);
                    pull[..pass.len]
                        .iter_mut()
                        .zip(standard)
                        .for_each(|(pull, z)| *pull = scale * (*pull - shift - tilt * z));
                }
                layers.add_layer_gradient(layer, (inputs, pulls), pass.rows, gradient);
                layers.pass_down(layer, &mut pass.tape, &pass.pulls, pass.rows);
            }
            let units = gradient[layers.architecture.span(layer)].chunks_mut(layers.matrix(layer).stride);
            for ((unit, gain), (on_bias, on_gain)) in units.zip(&mut on_gains[layer * width..]).zip(slopes) {
                unit[unit.len() - 1] += on_bias;
                *gain += on_gain;
            }
        }
    }
}

/// The mean and spread of each unit's sum, before its bias, given the layer's inputs on the tapes.
fn moments(layers: &Layers, layer: usize, passes: &[Pass]) -> Vec<(f64, f64)> {
    let (width, count) = (layers.architecture.width, passes.iter().map(|pass| pass.len).sum::<usize>() as f64);
    let (mut sums, mut totals) = (Block::zeros(width), vec![(0.0, 0.0); width]);
    for pass in passes {
        layers.matrix(layer).times(
            &pass.tape[layers.architecture.on_tape(layer)],
            &mut sums,
            pass.rows,
            Extras::default(),
        );
        for (totals, sum) in totals.iter_mut().zip(sums.iter_mut()) {
            sum[pass.len..pass.rows].fill(0.0);
            *totals = (totals.0 + total(sum, pass.rows), totals.1 + total(&product(sum, sum), pass.rows));
        }
    }
    let of_unit = |(sum, squares): (f64, f64)| {
        (sum / count, ((squares / count - (sum / count).powi(2)).max(0.0) + EPSILON).sqrt())
    };
    totals.into_iter().map(of_unit).collect()
}
