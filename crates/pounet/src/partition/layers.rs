//! A deep network: `h₁ = σ(A₁v + b₁)`, then `h ← h + σ(Ah + b)`, then a linear layer. Its inputs `v` are
//! the net's coordinates moved to [0, 1]. A plain network has `h ← σ(Ah + b)`.

use std::ops::Range;

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::choice::choice;
use crate::kernels::dense::{self, Extras, Matrix};
use crate::kernels::{BLOCK, Column, product, vectorised};
use crate::limits::{MAX_DEPTH, MAX_WIDTH};

choice! {
    /// The function that each hidden unit of a network applies.
    #[derive(Default, Deserialize)]
    Activation, "activation" {
        /// `max(z, 0)`.
        #[default]
        Relu = "relu",
        /// The hyperbolic tangent.
        Tanh = "tanh",
    }
}

impl Activation {
    /// The first derivative, where the function has this value.
    #[inline(always)]
    pub(crate) fn slope(self, value: f64) -> f64 {
        if self == Self::Relu { f64::from(u8::from(value > 0.0)) } else { 1.0 - value * value }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Architecture {
    pub inputs: usize,
    pub width: usize,
    /// Hidden layers. The linear one is number `depth`.
    pub depth: usize,
    pub outputs: usize,
    pub activation: Activation,
    pub residual: bool,
}

impl Architecture {
    /// A layer's inputs and units.
    pub fn shape(&self, layer: usize) -> (usize, usize) {
        (if layer == 0 { self.inputs } else { self.width }, if layer == self.depth { self.outputs } else { self.width })
    }

    /// Where a layer's parameters stand: unit after unit, its weights and then its bias.
    pub fn span(&self, layer: usize) -> Range<usize> {
        let start = layer.checked_sub(1).map_or(0, |later| self.width * (self.inputs + 1 + later * (self.width + 1)));
        start..start + (self.shape(layer).0 + 1) * self.shape(layer).1
    }

    pub fn n_params(&self) -> usize {
        self.span(self.depth).end
    }

    /// Whether a hidden layer adds its input to its output.
    pub fn skips(&self, layer: usize) -> bool {
        self.residual && layer > 0
    }

    /// Where a tape holds a layer's inputs. Its outputs follow.
    pub fn on_tape(&self, layer: usize) -> Range<usize> {
        let end = self.inputs + layer * self.width;
        end - self.shape(layer).0..end
    }

    /// Columns of a tape: every layer's inputs, then room for the backward pass.
    pub fn tape_len(&self) -> usize {
        self.inputs + (self.depth + 2) * self.width
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layers {
    #[serde(flatten)]
    pub architecture: Architecture,
    pub parameters: Vec<f64>,
}

impl Layers {
    /// Box initialisation (Cyr et al. 2020): each hidden unit's plane cuts the box that its inputs lie in,
    /// and rises to a cap at the far corner. The linear layer is drawn as Glorot and Bengio do.
    pub fn boxed(architecture: Architecture, random: &mut impl Rng) -> Self {
        let Architecture { width, depth, outputs, .. } = architecture;
        let mut parameters = Vec::with_capacity(architecture.n_params());
        for layer in 0..depth {
            let cap = if architecture.skips(layer) { 1.0 / (depth - 1) as f64 } else { 1.0 };
            let side = if architecture.skips(layer) { (1.0 + cap).powi(layer as i32 - 1) } else { 1.0 };
            for _ in 0..width {
                let draw = |_| (random.random_range(0.0..side), random.sample(StandardNormal));
                let plane: Vec<(f64, f64)> = (0..architecture.shape(layer).0).map(draw).collect();
                let reach = |&(point, normal): &(f64, f64)| (if normal > 0.0 { side } else { 0.0 } - point) * normal;
                let scale = cap / plane.iter().map(reach).sum::<f64>().max(1e-9);
                parameters.extend(plane.iter().map(|(_, normal)| scale * normal));
                parameters.push(-scale * plane.iter().map(|(point, normal)| point * normal).sum::<f64>());
            }
        }
        let limit = (6.0 / (width + outputs) as f64).sqrt();
        for _ in 0..outputs {
            parameters.extend((0..width).map(|_| random.random_range(-limit..limit)).chain([0.0]));
        }
        Self { architecture, parameters }
    }

    /// Names the first way in which a network from a file does not have the stated shape.
    pub fn check(&self, inputs: usize, outputs: usize) -> Result<(), String> {
        let Architecture { width, depth, .. } = self.architecture;
        if (self.architecture.inputs, self.architecture.outputs) != (inputs, outputs) {
            return Err(format!("its network does not have {inputs} inputs and {outputs} outputs"));
        }
        if !(1..=MAX_WIDTH).contains(&width) || !(1..=MAX_DEPTH).contains(&depth) {
            return Err(format!("its network has width {width} and depth {depth}"));
        }
        let (found, expected) = (self.parameters.len(), self.architecture.n_params());
        if found == expected { Ok(()) } else { Err(format!("its network has {found} parameters, not {expected}")) }
    }

    /// Adds `step` to the parameters from layer `first` on.
    pub fn step(&mut self, first: usize, step: &[f64]) {
        let moved = &mut self.parameters[self.architecture.span(first).start..];
        vectorised!(_ => moved.iter_mut().zip(step).for_each(|(parameter, step)| *parameter += step));
    }

    /// The network with these outputs alone.
    pub fn with_outputs(&self, kept: &[usize]) -> Self {
        let (hidden, last) = self.parameters.split_at(self.architecture.span(self.architecture.depth).start);
        let stride = self.architecture.width + 1;
        Self {
            architecture: Architecture { outputs: kept.len(), ..self.architecture },
            parameters: hidden
                .iter()
                .chain(kept.iter().flat_map(|unit| &last[unit * stride..][..stride]))
                .copied()
                .collect(),
        }
    }

    /// The weights and the bias of each of a layer's units.
    pub fn units_mut(&mut self, layer: usize) -> impl Iterator<Item = (&mut [f64], &mut f64)> {
        let units = self.parameters[self.architecture.span(layer)].chunks_mut(self.architecture.shape(layer).0 + 1);
        units.filter_map(|unit| unit.split_last_mut().map(|(bias, weights)| (weights, bias)))
    }

    pub fn matrix(&self, layer: usize) -> Matrix<'_> {
        Matrix { values: &self.parameters[self.architecture.span(layer)], stride: self.architecture.shape(layer).0 + 1 }
    }

    /// Moves the net's coordinates to [0, 1].
    pub fn enter(u: &[Column], v: &mut [Column], rows: usize) {
        vectorised!(_ => for (u, v) in u.iter().zip(v) {
            for row in 0..rows.min(BLOCK) {
                v[row] = 0.5 * u[row] + 0.5;
            }
        });
    }

    pub fn apply(&self, layer: usize, input: &[Column], output: &mut [Column], rows: usize) {
        let (hidden, relu) = (layer < self.architecture.depth, self.architecture.activation == Activation::Relu);
        let (rectify, skip) = (hidden && relu, hidden && self.architecture.skips(layer));
        self.matrix(layer).times(
            input,
            output,
            rows,
            Extras { bias: true, rectify, skip: skip && relu, accumulate: false },
        );
        if hidden && !relu {
            dense::tanh(output, rows);
            if skip {
                vectorised!(_ => for (input, output) in input.iter().zip(output) {
                    for row in 0..rows.min(BLOCK) {
                        output[row] += input[row];
                    }
                });
            }
        }
    }

    /// Applies one hidden layer to what a tape holds of the one before.
    pub fn advance(&self, layer: usize, tape: &mut [Column], rows: usize) {
        let inputs = self.architecture.on_tape(layer);
        let (before, after) = tape.split_at_mut(inputs.end);
        self.apply(layer, &before[inputs], &mut after[..self.architecture.width], rows);
    }

    /// Writes the outputs at the rows `u`, and leaves every layer on the tape.
    pub fn forward(&self, u: &[Column], tape: &mut [Column], outputs: &mut [Column], rows: usize) {
        Self::enter(u, tape, rows);
        (0..self.architecture.depth).for_each(|layer| self.advance(layer, tape, rows));
        self.finish(tape, outputs, rows);
    }

    /// Columns that [`Self::outputs_at`] works in.
    pub fn scratch_len(&self) -> usize {
        2 * self.architecture.width.max(self.architecture.inputs)
    }

    /// As [`Self::forward`], with no tape.
    pub fn outputs_at(&self, u: &[Column], scratch: &mut [Column], outputs: &mut [Column], rows: usize) {
        let Architecture { width, depth, .. } = self.architecture;
        let (mut input, mut output) = scratch.split_at_mut(self.scratch_len() / 2);
        Self::enter(u, input, rows);
        for layer in 0..depth {
            self.apply(layer, &input[..self.architecture.shape(layer).0], &mut output[..width], rows);
            std::mem::swap(&mut input, &mut output);
        }
        self.apply(depth, &input[..width], outputs, rows);
    }

    /// Applies the linear layer to the last hidden one on a tape.
    pub fn finish(&self, tape: &[Column], outputs: &mut [Column], rows: usize) {
        self.apply(self.architecture.depth, &tape[self.architecture.on_tape(self.architecture.depth)], outputs, rows);
    }

    /// A layer's inputs, and the pulls on its units' sums. Layers must be visited from the last down, with
    /// [`Self::pass_down`] between them. `pulls` are those on the network's outputs.
    pub fn pulls_at<'a>(
        &self,
        layer: usize,
        tape: &'a mut [Column],
        pulls: &'a mut [Column],
        rows: usize,
    ) -> (&'a [Column], &'a mut [Column]) {
        let Architecture { width, depth, activation, .. } = self.architecture;
        let (layers, rest) = tape.split_at_mut(self.architecture.on_tape(depth).end);
        let (span, (carried, own)) = (self.architecture.on_tape(layer), rest.split_at_mut(width));
        if layer == depth {
            return (&layers[span], pulls);
        }
        let (inputs, outputs) = (&layers[span.clone()], &layers[span.end..]);
        vectorised!(_ => for unit in 0..width {
            let skipped = if self.architecture.skips(layer) { &inputs[unit] } else { &[0.0; BLOCK] };
            let (own, carried, output) = (&mut own[unit], &carried[unit], &outputs[unit]);
            if activation == Activation::Relu {
                for row in 0..rows.min(BLOCK) {
                    own[row] = if output[row] > skipped[row] { carried[row] } else { 0.0 };
                }
            } else {
                for row in 0..rows.min(BLOCK) {
                    own[row] = carried[row] * Activation::Tanh.slope(output[row] - skipped[row]);
                }
            }
        });
        (inputs, &mut own[..width])
    }

    /// The columns that [`Self::pulls_at`] last gave for a hidden layer.
    pub fn pulls_again<'a>(&self, layer: usize, tape: &'a mut [Column]) -> (&'a [Column], &'a mut [Column]) {
        let (before, own) = tape.split_at_mut(self.architecture.tape_len() - self.architecture.width);
        (&before[self.architecture.on_tape(layer)], &mut own[..self.architecture.width])
    }

    /// Carries the pulls on a layer's sums to its inputs.
    pub fn pass_down(&self, layer: usize, tape: &mut [Column], pulls: &[Column], rows: usize) {
        let Architecture { width, depth, residual, .. } = self.architecture;
        let (carried, own) = tape[self.architecture.on_tape(depth).end..].split_at_mut(width);
        if layer > 0 {
            let extras = Extras { accumulate: residual && layer < depth, ..Extras::default() };
            self.matrix(layer).transposed_times(
                if layer == depth { pulls } else { &own[..width] },
                carried,
                rows,
                extras,
            );
        }
    }

    /// Adds a layer's part of the gradient, given its inputs and the pulls on its sums.
    pub fn add_layer_gradient(
        &self,
        layer: usize,
        (inputs, pulls): (&[Column], &[Column]),
        rows: usize,
        gradient: &mut [f64],
    ) {
        let gradient = &mut gradient[self.architecture.span(layer)];
        dense::add_products(pulls, inputs, rows, gradient, inputs.len() + 1);
        vectorised!(_ => for (unit, pull) in pulls.iter().enumerate() {
            gradient[unit * (inputs.len() + 1) + inputs.len()] += dense::total(pull, rows);
        });
    }

    /// After [`Self::forward`], adds the gradient of the outputs times their pulls, summed over the rows.
    pub fn add_gradient(&self, tape: &mut [Column], pulls: &mut [Column], rows: usize, gradient: &mut [f64]) {
        for layer in (0..=self.architecture.depth).rev() {
            let (inputs, own) = self.pulls_at(layer, tape, pulls, rows);
            self.add_layer_gradient(layer, (inputs, own), rows, gradient);
            self.pass_down(layer, tape, pulls, rows);
        }
    }

    /// As [`Self::add_gradient`], but row by row, and from layer `first` on. Returns the columns that it wrote;
    /// the others stand for zero.
    pub fn jacobian(
        &self,
        first: usize,
        tape: &mut [Column],
        pulls: &mut [Column],
        columns: &mut [Column],
    ) -> Vec<Range<usize>> {
        let (mut written, skipped) = (Vec::new(), self.architecture.span(first).start);
        for layer in (first..=self.architecture.depth).rev() {
            let (inputs, own) = self.pulls_at(layer, tape, pulls, BLOCK);
            for (unit, pull) in own.iter().enumerate().rev().filter(|(_, pull)| pull.iter().any(|&pull| pull != 0.0)) {
                let start = self.architecture.span(layer).start - skipped + unit * (inputs.len() + 1);
                vectorised!(_ => for (column, input) in columns[start..].iter_mut().zip(inputs) {
                    *column = product(pull, input);
                });
                columns[start + inputs.len()] = *pull;
                written.push(start..start + inputs.len() + 1);
            }
            self.pass_down(layer, tape, pulls, BLOCK);
        }
        written.reverse();
        written
    }
}
