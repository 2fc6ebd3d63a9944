//! A net of any kind, ready to evaluate.

use super::evaluator::{Blockwise, Evaluator, Exchange, Quantity, SOFTMAX_OPERATIONS};
use super::spline::{SplineEvaluator, SplineForm};
use super::strided::{Numbers, Strided, each_block};
use super::{Experts, GatedEvaluator, KernelSum, Logits, Mean, Net, Patched, Stack, Tamed, Warped};
use crate::kernels::Column;
use crate::partition::{Gate, Learned};

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Rbf(Evaluator),
    Spline(SplineEvaluator),
    Gated(Box<GatedEvaluator>),
    Mean(Box<Mean>),
    Warped(Box<Warped>),
    Patched(Box<Patched>),
    Stack(Box<Stack>),
    Kernels(Box<KernelSum>),
    Tamed(Box<Tamed>),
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
            Self::Kernels(sum) => (sum.n_params(), 1, 0),
            Self::Tamed(tamed) => tamed.inner.size(),
            Self::Patched(patched) => patched
                .nets
                .iter()
                .map(Self::size)
                .fold((2 * (patched.nets.len() - 1), 0, 0), |a, b| (a.0 + b.0, a.1 + 1, a.2.max(b.2))),
            Self::Mean(_) | Self::Stack(_) => {
                self.members().map(Self::size).fold((0, 0, 0), |a, b| (a.0 + b.0, a.1 + b.1, a.2.max(b.2)))
            }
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
            Self::Kernels(sum) => sum.is_finite(),
            Self::Warped(_) | Self::Patched(_) | Self::Mean(_) | Self::Stack(_) | Self::Tamed(_) => {
                self.members().all(Self::is_finite)
            }
            Self::Spline(SplineEvaluator { form: SplineForm::Grid(grid), .. }) => {
                grid.boxes.iter().flatten().all(|c| c.is_finite())
            }
            Self::Spline(SplineEvaluator { form: SplineForm::Net(net), .. }) => net.is_finite(),
            Self::Spline(SplineEvaluator { form: SplineForm::Chain(chain), .. }) => chain.is_finite(),
        }
    }

    /// The parameters that only repeat a table's rows, and were not searched for.
    pub fn row_params(&self) -> usize {
        if let Self::Kernels(sum) = self { sum.row_params() } else { self.members().map(Self::row_params).sum() }
    }

    /// The net within a tamed one, or else itself.
    pub fn untamed(&self) -> &Self {
        if let Self::Tamed(tamed) = self { &tamed.inner } else { self }
    }

    /// The nets that it is made of.
    fn members(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        match self {
            Self::Warped(warped) => Box::new([&warped.inner].into_iter()),
            Self::Tamed(tamed) => Box::new([&tamed.inner].into_iter()),
            Self::Patched(patched) => Box::new(patched.nets.iter()),
            Self::Mean(mean) => Box::new(mean.members.iter().map(|(_, member)| member)),
            Self::Stack(stack) => Box::new(stack.parts.iter().map(|(_, part)| part)),
            _ => Box::new(std::iter::empty()),
        }
    }

    /// One net from nets that each give some of them.
    pub fn stack(mut parts: Vec<(Vec<usize>, Self)>) -> Self {
        if parts.len() == 1 { parts.remove(0).1 } else { Self::Stack(Box::new(Stack { parts })) }
    }

    /// The inverse of [`Self::stack`], for a net of so many outputs.
    pub fn parts(&self, outputs: usize) -> Vec<(Vec<usize>, &Self)> {
        match self {
            Self::Stack(stack) => stack.parts.iter().map(|(outputs, part)| (outputs.clone(), part)).collect(),
            _ => vec![((0..outputs).collect(), self)],
        }
    }

    /// The net of some of its outputs. Stacks, baselines and the solutions of PDEs are never taken apart.
    pub fn select(&self, outputs: &[usize]) -> Self {
        match self {
            Self::Rbf(evaluator) => Self::Rbf(Evaluator::new(evaluator.net().select(outputs))),
            Self::Spline(SplineEvaluator { form: SplineForm::Net(net), .. }) => {
                Self::spline(SplineForm::Net(net.select(outputs)))
            }
            Self::Spline(spline) => Self::spline(SplineForm::Chain(spline.chain().select(outputs))),
            Self::Patched(patched) => Self::Patched(Box::new(patched.select(outputs))),
            Self::Mean(mean) => Self::Mean(Box::new(Mean {
                members: mean.members.iter().map(|(weight, member)| (*weight, member.select(outputs))).collect(),
            })),
            Self::Warped(warped) => Self::Warped(Box::new(Warped {
                features: warped.features.clone(),
                exponentials: outputs.iter().filter_map(|&output| warped.exponentials.get(output).copied()).collect(),
                inner: warped.inner.select(outputs),
            })),
            Self::Gated(gated) => {
                let (gate, experts) = gated.blend.as_ref().expect("no fit takes a baseline apart");
                let cells: Vec<_> = experts.polynomials().iter().map(|cell| cell.select(outputs)).collect();
                Self::gated(gated.logits.clone(), Some((*gate, Experts::new(&cells))))
            }
            Self::Kernels(sum) => Self::Kernels(Box::new(sum.select(outputs))),
            Self::Stack(_) | Self::Tamed(_) => unreachable!("no fit takes a stack or a tamed net apart"),
        }
    }

    /// The most patches that any of its nets has.
    pub fn patches(&self) -> usize {
        match self {
            Self::Patched(patched) => patched.nets.len(),
            Self::Warped(_) | Self::Stack(_) | Self::Tamed(_) => {
                self.members().map(Self::patches).max().unwrap_or_default()
            }
            _ => 0,
        }
    }

    /// Arithmetic operations for the values at one row of a batch, a fused one counted once.
    pub fn operations(&self) -> usize {
        match self {
            Self::Rbf(evaluator) => evaluator.operations(),
            Self::Patched(patched) => 2 * patched.nets[0].operations() + 500,
            Self::Warped(warped) => warped.inner.operations() + 100 * warped.features.len(),
            Self::Mean(_) | Self::Stack(_) | Self::Tamed(_) => self.members().map(Self::operations).sum(),
            Self::Kernels(sum) => 2 * sum.row_params() + SOFTMAX_OPERATIONS * sum.terms.centers.len(),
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
    fn any_point(&self, quantity: Quantity, u: &[f64], out: &mut [f64]) {
        Strided(1).evaluate(self, quantity, u, out);
    }

    /// The net that says what kind it is: itself, the first of a mean, or the largest of a stack.
    pub fn core(&self) -> &Self {
        let chosen = match self {
            Self::Mean(_) | Self::Warped(_) | Self::Tamed(_) => self.members().next(),
            Self::Stack(_) => self.members().max_by_key(|part| part.size().0),
            _ => None,
        };
        chosen.map_or(self, Self::core)
    }
}

impl Blockwise for Body {
    fn blocks(&self, quantity: Quantity, u: &mut [Column], out: &mut [Column], exchange: Exchange<'_>) {
        match self {
            Self::Rbf(evaluator) => evaluator.blocks(quantity, u, out, exchange),
            Self::Spline(evaluator) => evaluator.blocks(quantity, u, out, exchange),
            Self::Gated(evaluator) => evaluator.blocks(quantity, u, out, exchange),
            _ => each_block(self, quantity, u, out, exchange),
        }
    }
}
