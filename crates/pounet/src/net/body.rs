//! A net of any kind, ready to evaluate.

use super::evaluator::{Blockwise, Evaluator, Exchange, Quantity, SOFTMAX_OPERATIONS};
use super::spline::{SplineEvaluator, SplineForm};
use super::{Experts, GatedEvaluator, Logits, Net};
use crate::kernels::Column;
use crate::partition::{Gate, Learned};
use crate::piecewise::Continuity;

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Rbf(Evaluator),
    Spline(SplineEvaluator),
    Gated(Box<GatedEvaluator>),
}

impl Body {
    pub fn spline(form: SplineForm) -> Self {
        Self::Spline(SplineEvaluator::new(form))
    }

    pub fn gated(logits: Logits, blend: Option<(Gate, Experts)>) -> Self {
        Self::Gated(Box::new(GatedEvaluator::new(logits, blend)))
    }

    /// The fastest form of a net with any partition.
    pub fn learned(Net { partition, polynomials }: Net<Learned>) -> Self {
        match partition {
            Learned::Rbf(partition, Gate::Softmax) => Self::Rbf(Evaluator::new(Net { partition, polynomials })),
            Learned::Rbf(rbf, gate) => Self::gated(Logits::Rbf(rbf), Some((gate, Experts::new(&polynomials)))),
            Learned::ResNet(layers, gate, _) => {
                Self::gated(Logits::Network(layers), Some((gate, Experts::new(&polynomials))))
            }
            Learned::Spline(partition) => Self::spline(SplineForm::Net(Net { partition, polynomials })),
        }
    }

    /// Every trained number, the cells, and the highest total degree of a cell's polynomial.
    pub fn size(&self) -> (usize, usize, usize) {
        match self {
            Self::Rbf(evaluator) => evaluator.net().size(),
            Self::Gated(evaluator) => evaluator.size(),
            Self::Spline(SplineEvaluator { form: SplineForm::Grid(grid), .. }) => grid.size(),
            Self::Spline(SplineEvaluator { form: SplineForm::Net(net), .. }) => net.size(),
            Self::Spline(SplineEvaluator { form: SplineForm::Chain(chain), .. }) => {
                (chain.n_params(), chain.len(), chain.degree())
            }
        }
    }

    pub fn is_finite(&self) -> bool {
        match self {
            Self::Rbf(evaluator) => evaluator.net().is_finite(),
            Self::Gated(evaluator) => evaluator.is_finite(),
            Self::Spline(SplineEvaluator { form: SplineForm::Grid(grid), .. }) => {
                grid.boxes.iter().flatten().all(|c| c.is_finite())
            }
            Self::Spline(SplineEvaluator { form: SplineForm::Net(net), .. }) => net.is_finite(),
            Self::Spline(SplineEvaluator { form: SplineForm::Chain(chain), .. }) => chain.is_finite(),
        }
    }

    /// In a spline model of one input, each inner break with its continuity.
    pub fn breaks(&self) -> Vec<(f64, Continuity)> {
        let Self::Spline(SplineEvaluator { form, axes, .. }) = self else { return Vec::new() };
        let joints = match form {
            SplineForm::Chain(chain) => chain.joints.clone(),
            SplineForm::Net(net) if axes.len() == 1 => net.joints(),
            _ => Vec::new(),
        };
        axes[0].breaks[1..].iter().copied().zip(joints).collect()
    }

    /// Arithmetic operations for the values at one row of a batch, a fused one counted once.
    pub fn operations(&self) -> usize {
        match self {
            Self::Rbf(evaluator) => evaluator.operations(),
            Self::Gated(evaluator) => evaluator.size().0 + SOFTMAX_OPERATIONS * evaluator.units(),
            Self::Spline(evaluator) => evaluator.values.iter().map(|table| table.operations()).sum(),
        }
    }

    #[inline(always)]
    pub fn point(&self, quantity: Quantity, u: impl ExactSizeIterator<Item = f64>, out: &mut [f64]) {
        match self {
            Self::Rbf(evaluator) => evaluator.point(quantity, u, out),
            Self::Spline(evaluator) => evaluator.point(quantity, &mut { u }, out),
            Self::Gated(evaluator) => evaluator.point(quantity, &mut { u }, out),
        }
    }
}

impl Blockwise for Body {
    fn blocks(&self, quantity: Quantity, u: &mut [Column], out: &mut [Column], exchange: Exchange<'_>) {
        match self {
            Self::Rbf(evaluator) => evaluator.blocks(quantity, u, out, exchange),
            Self::Spline(evaluator) => evaluator.blocks(quantity, u, out, exchange),
            Self::Gated(evaluator) => evaluator.blocks(quantity, u, out, exchange),
        }
    }
}
