//! A partition of any kind, for the trainers that take its size as given.

use std::ops::Range;

use super::{Gate, Layers, Partition, Rbf, Spline};
use crate::kernels::{BLOCK, Block, Column, dense};

#[derive(Clone, Debug)]
pub(crate) enum Learned {
    Rbf(Rbf, Gate),
    /// The last number is the first layer that training moves.
    ResNet(Layers, Gate, usize),
    Spline(Spline),
}

impl Learned {
    pub fn gate(&self) -> Option<Gate> {
        match self {
            Self::Rbf(_, gate) | Self::ResNet(_, gate, _) => Some(*gate),
            Self::Spline(_) => None,
        }
    }

    pub fn layers(&self) -> Option<&Layers> {
        if let Self::ResNet(layers, ..) = self { Some(layers) } else { None }
    }

    /// Adds `step` to the parameters.
    pub fn step(&mut self, step: &[f64]) {
        match self {
            Self::Rbf(rbf, _) if !step.is_empty() => *rbf = rbf.stepped(step),
            Self::Rbf(..) => {}
            Self::ResNet(layers, _, first) => layers.step(*first, step),
            Self::Spline(spline) => *spline = spline.stepped(step),
        }
    }

    /// Adds the sums over the first rows of what [`Partition::jacobian`] writes. Later rows must have no pull.
    pub fn add_gradient(&self, u: &[Column], weights: &[Column], pulls: &[Column], rows: usize, gradient: &mut [f64]) {
        if let Self::Spline(spline) = self {
            return spline.add_gradient(u, weights, pulls, rows, gradient);
        }
        let mut columns = Block::zeros(self.n_params());
        if !columns.is_empty() {
            for parameter in
                self.jacobian(u, weights, pulls, &vec![true; self.cells()], &mut columns).into_iter().flatten()
            {
                gradient[parameter] += dense::total(&columns[parameter], rows);
            }
        }
    }

    /// The partition of these cells alone, unless each B-spline is a cell, and none can go.
    pub fn with_cells(&self, kept: &[usize]) -> Option<Self> {
        Some(match self {
            Self::Rbf(rbf, gate) => {
                Self::Rbf(Rbf::new(rbf.metric(), kept.iter().map(|&cell| rbf.logits()[cell].clone()).collect()), *gate)
            }
            Self::ResNet(layers, gate, first) => Self::ResNet(layers.with_outputs(kept), *gate, *first),
            Self::Spline(spline) => {
                let row = |row: &Vec<f64>| {
                    let total: f64 = kept.iter().map(|&cell| row[cell]).sum();
                    kept.iter().map(|&cell| row[cell] / total).collect()
                };
                Self::Spline(Spline {
                    mixing: Some(spline.mixing.as_ref()?.iter().map(row).collect()),
                    ..spline.clone()
                })
            }
        })
    }
}

impl Partition for Learned {
    fn sharpens(&self) -> bool {
        self.gate().is_some()
    }

    fn cells(&self) -> usize {
        match self {
            Self::Rbf(rbf, _) => rbf.cells(),
            Self::ResNet(layers, ..) => layers.architecture.outputs,
            Self::Spline(spline) => spline.cells(),
        }
    }

    fn n_params(&self) -> usize {
        match self {
            Self::Rbf(rbf, _) => rbf.n_params(),
            Self::ResNet(layers, _, first) => layers.parameters.len() - layers.architecture.span(*first).start,
            Self::Spline(spline) => spline.n_params(),
        }
    }

    fn weights(&self, u: &[Column], weights: &mut [Column]) {
        match self {
            Self::Rbf(rbf, Gate::Softmax) => rbf.weights(u, weights),
            Self::Rbf(rbf, gate) => {
                rbf.logits_at(u, weights);
                gate.apply(weights, BLOCK);
            }
            Self::ResNet(layers, gate, _) => {
                layers.outputs_at(u, &mut Block::zeros(layers.scratch_len()), weights, BLOCK);
                gate.apply(weights, BLOCK);
            }
            Self::Spline(spline) => spline.weights(u, weights),
        }
    }

    fn jacobian(
        &self,
        u: &[Column],
        weights: &[Column],
        pulls: &[Column],
        active: &[bool],
        columns: &mut [Column],
    ) -> Vec<Range<usize>> {
        let on_logits = |gate: Gate| {
            let mut on_logits = Block::zeros(pulls.len());
            (0..pulls.len()).filter(|&cell| active[cell]).for_each(|cell| on_logits[cell] = pulls[cell]);
            gate.pull_back(weights, &mut on_logits, BLOCK);
            on_logits
        };
        match self {
            Self::Rbf(rbf, gate) => rbf.jacobian(u, weights, &on_logits(*gate), active, columns),
            Self::ResNet(layers, gate, first) => {
                let mut tape = Block::zeros(layers.architecture.tape_len());
                layers.forward(u, &mut tape, &mut Block::zeros(pulls.len()), BLOCK);
                layers.jacobian(*first, &mut tape, &mut on_logits(*gate), columns)
            }
            Self::Spline(spline) => spline.jacobian(u, weights, pulls, active, columns),
        }
    }

    fn stepped(&self, step: &[f64]) -> Self {
        let mut stepped = self.clone();
        stepped.step(step);
        stepped
    }
}
