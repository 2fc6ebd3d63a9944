//! A net of any kind, ready to evaluate.

use super::evaluator::{Blockwise, Evaluator, Exchange, Quantity, SOFTMAX_OPERATIONS};
use super::spline::{SplineEvaluator, SplineForm};
use super::strided::{Numbers, Strided, each_block};
use super::{Experts, GatedEvaluator, Logits, Mean, Net, Patched, Warped};
use crate::kernels::Column;
use crate::partition::{Gate, Learned};
use crate::piecewise::Continuity;

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Rbf(Evaluator),
    Spline(SplineEvaluator),
    Gated(Box<GatedEvaluator>),
    Mean(Box<Mean>),
    Warped(Box<Warped>),
    Patched(Box<Patched>),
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
            Self::Warped(warped) => warped.inner.size(),
            Self::Patched(patched) => patched
                .nets
                .iter()
                .map(Self::size)
                .fold((2 * (patched.nets.len() - 1), 0, 0), |a, b| (a.0 + b.0, a.1 + 1, a.2.max(b.2))),
            Self::Mean(mean) => mean
                .members
                .iter()
                .map(|(_, member)| member.size())
                .fold((0, 0, 0), |a, b| (a.0 + b.0, a.1 + b.1, a.2.max(b.2))),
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
            Self::Warped(warped) => warped.inner.is_finite(),
            Self::Patched(patched) => patched.nets.iter().all(Self::is_finite),
            Self::Mean(mean) => mean.members.iter().all(|(_, member)| member.is_finite()),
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
            Self::Patched(patched) => 2 * patched.nets[0].operations() + 500,
            Self::Warped(warped) => warped.inner.operations() + 100 * warped.features.len(),
            Self::Mean(mean) => mean.members.iter().map(|(_, member)| member.operations()).sum(),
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
            _ => self.any_point(quantity, &u.collect::<Numbers>(), out),
        }
    }

    #[inline(never)]
    pub(super) fn any_point(&self, quantity: Quantity, u: &[f64], out: &mut [f64]) {
        match self {
            Self::Mean(mean) => mean.evaluate(quantity, Strided(1), u, out),
            Self::Patched(patched) => patched.rows(quantity, u, out),
            Self::Warped(warped) => warped.evaluate(quantity, Strided(1), u, out),
            _ => self.point(quantity, u.iter().copied(), out),
        }
    }

    /// Evaluates one block.
    pub fn block(&self, quantity: Quantity, u: &[Column], out: &mut [Column]) {
        if let Self::Gated(evaluator) = self {
            return evaluator.block(quantity, u, out);
        }
        let mut first = true;
        self.blocks(quantity, &mut u.to_vec(), out, &mut |_, _| std::mem::take(&mut first));
    }

    /// The net itself, or the first of those that it is made of.
    pub fn core(&self) -> &Self {
        match self {
            Self::Mean(mean) => mean.members[0].1.core(),
            Self::Warped(warped) => warped.inner.core(),
            _ => self,
        }
    }
}

impl Blockwise for Body {
    fn blocks(&self, quantity: Quantity, u: &mut [Column], out: &mut [Column], exchange: Exchange<'_>) {
        match self {
            Self::Rbf(evaluator) => evaluator.blocks(quantity, u, out, exchange),
            Self::Spline(evaluator) => evaluator.blocks(quantity, u, out, exchange),
            Self::Gated(evaluator) => evaluator.blocks(quantity, u, out, exchange),
            Self::Patched(patched) => {
                while exchange(u, out) {
                    patched.block(quantity, u, out);
                }
            }
            Self::Mean(mean) => each_block(u, out, exchange, |layout, u, out| mean.evaluate(quantity, layout, u, out)),
            Self::Warped(warped) => {
                each_block(u, out, exchange, |layout, u, out| warped.evaluate(quantity, layout, u, out))
            }
        }
    }
}
