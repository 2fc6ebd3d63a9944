//! Values and derivatives of an RBF net, for a block of rows or for one point.

use std::sync::OnceLock;

use fearless_simd::Simd;

use super::Net;
use crate::kernels::series::scratch_len;
use crate::kernels::{AcrossCells, AcrossRows, Alone, BLOCK, Column, Lanes, vectorised};
use crate::partition::{Rbf, softmax_numerators};
use crate::polynomial::{Bank, Polynomial};

/// What to compute at each point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// One number for each output.
    Value,
    /// For each output, one number for each input.
    Gradient,
    /// For each output, a symmetric matrix with a row for each input.
    Hessian,
    /// One weight for each cell.
    Partition,
}

/// A net that evaluates blocks of rows.
pub(crate) trait Blockwise: Sync {
    /// Goes on for as long as `exchange` supplies blocks.
    fn blocks(&self, quantity: Quantity, u: &mut [Column], out: &mut [Column], exchange: Exchange<'_>);
}

/// Gets the input columns to fill and the results of the block before, and answers whether there is another.
pub(crate) type Exchange<'a> = &'a mut dyn FnMut(&mut [Column], &[Column]) -> bool;

/// Vector operations in one cell's share of the softmax and the blend.
pub(super) const SOFTMAX_OPERATIONS: usize = 21;

const FEW_INPUTS: usize = 8;

/// A net that is compiled for evaluation. Derivatives are compiled when they are first asked for.
#[derive(Clone, Debug)]
pub(crate) struct Evaluator {
    net: Net<Rbf>,
    /// One bank for each output.
    values: Vec<Bank>,
    /// Lanes of scratch space for the values at one point.
    point_scratch: usize,
    first: OnceLock<Derivatives>,
    second: OnceLock<Derivatives>,
}

/// A bank for each input, or for each pair `j ≤ i` of inputs.
#[derive(Clone, Debug)]
struct Derivatives {
    logits: Vec<Bank>,
    outputs: Vec<Vec<Bank>>,
}

impl Evaluator {
    pub fn new(net: Net<Rbf>) -> Self {
        let values = (0..net.outputs()).map(|output| differentiated(&net.polynomials, output, &[])).collect();
        Self {
            point_scratch: net.inputs() + 2 * net.cells().div_ceil(8) + scratch_len(net.inputs()),
            net,
            values,
            first: OnceLock::new(),
            second: OnceLock::new(),
        }
    }

    pub fn net(&self) -> &Net<Rbf> {
        &self.net
    }

    /// Compiles now what the value at a single point needs.
    pub fn prepare_point(&self) {
        for bank in self.values.iter().chain([self.net.partition.bank()]) {
            bank.groups();
        }
    }

    /// Arithmetic operations for the values at one row of a batch, a fused one counted once.
    pub fn operations(&self) -> usize {
        let gates = self.net.partition.bank().operations() + SOFTMAX_OPERATIONS * self.net.cells();
        self.values.iter().map(Bank::operations).sum::<usize>() + if self.net.cells() > 1 { gates } else { 0 }
    }

    #[inline(always)]
    fn blocks_in<L: Lanes>(
        &self,
        simd: L::Simd,
        quantity: Quantity,
        u: &mut [Column],
        out: &mut [Column],
        exchange: Exchange<'_>,
    ) {
        let mut scratch = vec![L::splat(simd, 0.0); self.scratch_len::<L>(quantity, u.len())];
        while exchange(u, out) {
            for start in (0..BLOCK).step_by(L::LEN) {
                for (lanes, column) in scratch.iter_mut().zip(&*u) {
                    *lanes = L::load(simd, &column[start..]);
                }
                self.evaluate(simd, quantity, u.len(), &mut scratch, &mut out.as_flattened_mut()[start..]);
            }
        }
    }

    /// Evaluates one point, on the stack unless the net is very large.
    #[inline(always)]
    pub fn point(&self, quantity: Quantity, u: impl ExactSizeIterator<Item = f64>, out: &mut [f64]) {
        const SMALL: usize = 16;
        if quantity == Quantity::Value && self.net.polynomials.len() == 1 && u.len() <= FEW_INPUTS {
            self.lone_cell(&mut { u }, out);
        } else if quantity == Quantity::Value && self.point_scratch <= SMALL {
            vectorised!(simd => self.point_in(simd, Quantity::Value, u, &mut [AcrossCells::splat(simd, 0.0); SMALL], out));
        } else {
            self.any_point(quantity, &mut { u }, out);
        }
    }

    /// One cell needs no gate, and would fill only one lane of eight.
    #[inline(never)]
    fn lone_cell(&self, u: &mut dyn ExactSizeIterator<Item = f64>, out: &mut [f64]) {
        vectorised!(simd => {
            let (mut value, mut both) = (Alone::splat(simd, 0.0), [0.0; 2]);
            let mut scratch = [value; FEW_INPUTS + scratch_len(FEW_INPUTS)];
            let (lanes, rest) = scratch.split_at_mut(u.len());
            for (lanes, u) in lanes.iter_mut().zip(u) {
                *lanes = Alone::splat(simd, u);
            }
            for (bank, out) in self.values.iter().zip(out) {
                bank.across_rows[0].at(simd, lanes, rest, &mut value);
                value.store(&mut both);
                *out = both[0];
            }
        });
    }

    #[inline(never)]
    fn any_point(&self, quantity: Quantity, u: &mut dyn ExactSizeIterator<Item = f64>, out: &mut [f64]) {
        vectorised!(simd => self.any_point_in::<AcrossCells<_>>(simd, quantity, u, out));
    }

    #[inline(always)]
    fn any_point_in<L: Lanes>(
        &self,
        simd: L::Simd,
        quantity: Quantity,
        u: &mut dyn ExactSizeIterator<Item = f64>,
        out: &mut [f64],
    ) {
        let (zero, len) = (L::splat(simd, 0.0), self.scratch_len::<L>(quantity, u.len()));
        let mut evaluate = |scratch: &mut [L]| {
            simd.vectorize(
                #[inline(always)]
                || self.point_in(simd, quantity, &mut *u, scratch, out),
            );
        };
        match len {
            ..=48 => evaluate(&mut [zero; 48]),
            49..=192 => on_stack::<L, 192>(zero, &mut evaluate),
            193..=1536 => on_stack::<L, 1536>(zero, &mut evaluate),
            _ => evaluate(&mut vec![zero; len]),
        }
    }

    #[inline(always)]
    fn point_in<L: Lanes>(
        &self,
        simd: L::Simd,
        quantity: Quantity,
        u: impl ExactSizeIterator<Item = f64>,
        scratch: &mut [L],
        out: &mut [f64],
    ) {
        let inputs = u.len();
        for (lanes, u) in scratch.iter_mut().zip(u) {
            *lanes = L::splat(simd, u);
        }
        self.evaluate(simd, quantity, inputs, scratch, out);
    }

    #[inline(always)]
    fn scratch_len<L: Lanes>(&self, quantity: Quantity, inputs: usize) -> usize {
        let derivatives = if quantity == Quantity::Hessian { 4 * inputs + inputs * (inputs + 1) / 2 } else { 0 };
        inputs + 2 * self.values[0].programs::<L>().len() + scratch_len(inputs) + derivatives
    }

    /// `scratch` starts with the inputs. Results are [`BLOCK`] apart across rows, and adjacent for a point.
    #[inline(always)]
    fn evaluate<L: Lanes>(&self, simd: L::Simd, quantity: Quantity, inputs: usize, scratch: &mut [L], out: &mut [f64]) {
        let stride = if L::ACROSS_CELLS { 1 } else { BLOCK };
        let units = self.values[0].programs::<L>().len();
        let (u, rest) = scratch.split_at_mut(inputs);
        let (numerators, rest) = rest.split_at_mut(units);
        let (deviations, rest) = rest.split_at_mut(units);
        let normaliser = L::splat(simd, 1.0) / softmax_numerators(simd, self.net.partition.bank(), u, numerators, rest);
        if quantity == Quantity::Partition {
            let mut lanes = [0.0; 64];
            for (unit, &numerator) in numerators.iter().enumerate() {
                if L::ACROSS_CELLS {
                    (numerator * normaliser).store(&mut lanes);
                    out[unit * L::LEN..].iter_mut().zip(&lanes[..L::LEN]).for_each(|(out, &weight)| *out = weight);
                } else {
                    (numerator * normaliser).store(&mut out[unit * stride..]);
                }
            }
            return;
        }
        for (output, bank) in self.values.iter().enumerate() {
            let mut sum = L::splat(simd, 0.0);
            for (unit, program) in bank.programs::<L>().iter().enumerate() {
                program.at(simd, u, rest, &mut deviations[unit]);
                sum = (numerators[unit] * deviations[unit]).add_cells_to(sum);
            }
            let value = sum * normaliser;
            if quantity == Quantity::Value {
                value.store_rows(&mut out[output * stride..]);
                continue;
            }
            for deviation in deviations.iter_mut() {
                *deviation = *deviation - value;
            }
            let blend = Blend { simd, u, numerators, deviations, normaliser, output };
            if quantity == Quantity::Gradient {
                for input in 0..inputs {
                    blend.slope(self.first(), input, rest).0.store_rows(&mut out[(output * inputs + input) * stride..]);
                }
            } else {
                blend.hessian(self.first(), self.second(), rest, &mut out[output * inputs * inputs * stride..], stride);
            }
        }
    }

    fn first(&self) -> &Derivatives {
        self.first.get_or_init(|| self.derivatives((0..self.net.inputs()).map(|i| vec![i]).collect()))
    }

    fn second(&self) -> &Derivatives {
        self.second.get_or_init(|| {
            self.derivatives((0..self.net.inputs()).flat_map(|i| (0..=i).map(move |j| vec![i, j])).collect())
        })
    }

    fn derivatives(&self, orders: Vec<Vec<usize>>) -> Derivatives {
        let banks = |polynomials: &[Polynomial], output| {
            orders.iter().map(|inputs| differentiated(polynomials, output, inputs)).collect()
        };
        let outputs = (0..self.net.outputs()).map(|output| banks(&self.net.polynomials, output)).collect();
        Derivatives { logits: banks(self.net.partition.logits(), 0), outputs }
    }
}

impl Blockwise for Evaluator {
    fn blocks(&self, quantity: Quantity, u: &mut [Column], out: &mut [Column], exchange: Exchange<'_>) {
        // Values get code of their own, which is then free of all that derivatives need.
        match quantity {
            Quantity::Value => {
                vectorised!(simd => self.blocks_in::<AcrossRows<_>>(simd, Quantity::Value, u, out, exchange))
            }
            _ => vectorised!(simd => self.blocks_in::<AcrossRows<_>>(simd, quantity, u, out, exchange)),
        }
    }
}

/// One output of each polynomial, differentiated once in each of `inputs`.
fn differentiated(polynomials: &[Polynomial], output: usize, inputs: &[usize]) -> Bank {
    let derivative =
        |polynomial: &Polynomial| inputs.iter().fold(polynomial.select(&[output]), |p, &input| p.derivative(input));
    Bank::new(polynomials.iter().map(derivative).collect(), 0.0)
}

/// A function of its own, so that small nets do not pay for a large stack frame.
#[inline(never)]
fn on_stack<L: Lanes, const LEN: usize>(zero: L, evaluate: &mut dyn FnMut(&mut [L])) {
    evaluate(&mut [zero; LEN]);
}

/// One output at one set of lanes, ready to be differentiated.
struct Blend<'a, L: Lanes> {
    simd: L::Simd,
    u: &'a [L],
    numerators: &'a [L],
    /// `p_a − y`.
    deviations: &'a [L],
    normaliser: L,
    output: usize,
}

impl<L: Lanes> Blend<'_, L> {
    /// `y_i = Σ φ (p_i + (p − y) l_i)`, for logits `l`, and the mean of `l_i`.
    #[inline(always)]
    fn slope(&self, first: &Derivatives, input: usize, scratch: &mut [L]) -> (L, L) {
        let [mut sum, mut mean] = [L::splat(self.simd, 0.0); 2];
        for unit in 0..self.numerators.len() {
            let (polynomial, logit) = self.cell(first, input, unit, scratch);
            sum = (self.numerators[unit] * self.deviations[unit].mul_add(logit, polynomial)).add_cells_to(sum);
            mean = (self.numerators[unit] * logit).add_cells_to(mean);
        }
        (sum * self.normaliser, mean * self.normaliser)
    }

    /// `y_ij = Σ φ (p_ij + (p_i − y_i) l_j + (p_j − y_j) l_i + (p − y)(l_ij + l_i l_j))`. Each `l_i` is taken
    /// from its mean, which changes nothing but keeps a steep logit from magnifying rounding where its cell rules.
    #[inline(always)]
    fn hessian(&self, first: &Derivatives, second: &Derivatives, scratch: &mut [L], out: &mut [f64], stride: usize) {
        let inputs = self.u.len();
        let (slopes, rest) = scratch.split_at_mut(inputs);
        let (excess, rest) = rest.split_at_mut(inputs);
        let (tilts, rest) = rest.split_at_mut(inputs);
        let (means, rest) = rest.split_at_mut(inputs);
        let (sums, rest) = rest.split_at_mut(second.logits.len());
        for input in 0..inputs {
            (slopes[input], means[input]) = self.slope(first, input, rest);
        }
        sums.fill(L::splat(self.simd, 0.0));
        for unit in 0..self.numerators.len() {
            for i in 0..inputs {
                let (polynomial, logit) = self.cell(first, i, unit, rest);
                (excess[i], tilts[i]) = (polynomial - slopes[i], logit - means[i]);
                for j in 0..=i {
                    let pair = i * (i + 1) / 2 + j;
                    let (polynomial, logit) = self.cell(second, pair, unit, rest);
                    let curvature = self.deviations[unit].mul_add(tilts[i].mul_add(tilts[j], logit), polynomial);
                    let term = excess[i].mul_add(tilts[j], excess[j].mul_add(tilts[i], curvature));
                    sums[pair] = (self.numerators[unit] * term).add_cells_to(sums[pair]);
                }
            }
        }
        for i in 0..inputs {
            for j in 0..inputs {
                let pair = i.max(j) * (i.max(j) + 1) / 2 + i.min(j);
                (sums[pair] * self.normaliser).store_rows(&mut out[(i * inputs + j) * stride..]);
            }
        }
    }

    /// One derivative of a cell's polynomial and of its logit.
    #[inline(always)]
    fn cell(&self, derivatives: &Derivatives, which: usize, unit: usize, scratch: &mut [L]) -> (L, L) {
        let mut values = [self.normaliser; 2];
        for (bank, value) in
            [&derivatives.outputs[self.output][which], &derivatives.logits[which]].into_iter().zip(&mut values)
        {
            bank.programs::<L>()[unit].at(self.simd, self.u, scratch, value);
        }
        values.into()
    }
}
