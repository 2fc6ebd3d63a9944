//! A net in each patch, blended. A batch is sorted by patch, so that each net sees whole blocks.

use std::sync::OnceLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Net;
use super::body::Body;
use super::evaluator::{Evaluator, Quantity};
use super::strided::{Numbers, Strided};
use crate::kernels::{BLOCK, Block, vectorised};
use crate::partition::{Cut, Extent, Metric, PatchIndex, Rbf, Tree};
use crate::polynomial::{Frame, Polynomial};

/// With fewer points than this in a patch, a block would be mostly padding.
const FEWEST_FOR_A_BLOCK: usize = 12;

/// One patch's net, as it is stored and passed about. A lone cell has no logits.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PatchNet {
    #[serde(default)]
    pub logits: Vec<Polynomial>,
    pub polynomials: Vec<Polynomial>,
}

impl PatchNet {
    pub fn of(Net { partition, polynomials }: Net<Rbf>) -> Self {
        Self { logits: if polynomials.len() > 1 { partition.logits().to_vec() } else { Vec::new() }, polynomials }
    }

    pub fn into_net(self) -> Net<Rbf> {
        let partition = if self.logits.is_empty() {
            Rbf::single(Metric::Full, &vec![false; self.polynomials[0].terms.inputs()])
        } else {
            Rbf::new(Metric::Full, self.logits)
        };
        Net { partition, polynomials: self.polynomials }
    }

    pub fn n_params(&self) -> usize {
        self.logits.iter().chain(&self.polynomials).flat_map(|polynomial| &polynomial.coefficients).map(Vec::len).sum()
    }

    /// The net that was fitted in a frame's coordinates, in those outside it.
    pub fn within(mut self, outer: &Frame) -> Self {
        for Polynomial { frame, .. } in self.logits.iter_mut().chain(&mut self.polynomials) {
            for (input, (center, radius)) in frame.center.iter_mut().zip(&mut frame.radius).enumerate() {
                (*center, *radius) =
                    (outer.center[input] + outer.radius[input] * *center, outer.radius[input] * *radius);
            }
        }
        self
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Patched {
    pub tree: Tree,
    pub extent: Extent,
    pub nets: Vec<Body>,
    index: OnceLock<PatchIndex>,
}

impl Patched {
    /// From cuts in preorder, and a net for each patch.
    pub fn of(cuts: &[Option<Cut>], extent: Extent, nets: Vec<PatchNet>) -> Result<Self, String> {
        let tree = Tree::new(cuts, extent.clone())?;
        if tree.supports.len() != nets.len() {
            return Err(format!("it has {} nets for {} patches", nets.len(), tree.supports.len()));
        }
        let nets =
            nets.into_par_iter().with_min_len(256).map(|net| Body::Rbf(Evaluator::new(net.into_net()))).collect();
        Ok(Self { tree, extent, nets, index: OnceLock::new() })
    }

    pub fn patch_nets(&self) -> impl Iterator<Item = PatchNet> {
        self.nets
            .iter()
            .filter_map(|net| if let Body::Rbf(net) = net { Some(PatchNet::of(net.net().clone())) } else { None })
    }

    /// Evaluates points that stand row after row.
    pub fn rows(&self, quantity: Quantity, u: &[f64], out: &mut [f64]) {
        let (inputs, count) = (self.extent.len(), u.len() / self.extent.len());
        out.fill(0.0);
        if count < FEWEST_FOR_A_BLOCK * self.nets.len().min(BLOCK) / 4 || quantity == Quantity::Partition {
            let each = u.chunks_exact(inputs).zip(out.chunks_exact_mut(out.len() / count.max(1)));
            return each
                .for_each(|(u, out)| self.tree.each_patch(u, |patch| self.add(patch, quantity, Strided(1), u, out)));
        }
        let (index, width) = (self.index.get_or_init(|| PatchIndex::new(&self.tree, &self.extent)), out.len() / count);
        let members = index.sort(&self.tree, u);
        let (mut columns, mut sums) = (Block::zeros(inputs), Block::zeros(width));
        for (patch, rows) in
            members.lists().enumerate().flat_map(|(patch, rows)| rows.chunks(BLOCK).map(move |rows| (patch, rows)))
        {
            let rows = || rows.iter().map(|&row| row as usize);
            if rows().len() < FEWEST_FOR_A_BLOCK {
                rows().for_each(|row| {
                    self.add(
                        patch,
                        quantity,
                        Strided(1),
                        &u[row * inputs..][..inputs],
                        &mut out[row * width..][..width],
                    )
                });
                continue;
            }
            for (input, column) in columns.iter_mut().enumerate() {
                column.iter_mut().zip(rows()).for_each(|(slot, row)| *slot = u[row * inputs + input]);
            }
            sums.fill([0.0; BLOCK]);
            self.add(patch, quantity, Strided(BLOCK), columns.as_flattened(), sums.as_flattened_mut());
            for (entry, column) in sums.iter().enumerate() {
                column.iter().zip(rows()).for_each(|(value, row)| out[row * width + entry] += value);
            }
        }
    }

    /// The patches of some of its outputs.
    pub fn select(&self, outputs: &[usize]) -> Self {
        Self { nets: self.nets.iter().map(|net| net.select(outputs)).collect(), ..self.clone() }
    }

    /// Adds one patch's net times its weight, or the derivatives of that product.
    fn add(&self, patch: usize, quantity: Quantity, layout: Strided, u: &[f64], out: &mut [f64]) {
        let (rows, inputs, support) = (layout.0, self.extent.len(), &self.tree.supports[patch]);
        let order = match quantity {
            Quantity::Partition => return out[patch] = support.weight(|input| u[input]),
            Quantity::Value => 0,
            Quantity::Gradient => 1,
            Quantity::Hessian => 2,
        };
        let outputs = out.len() / rows / inputs.pow(order);
        let [values, slopes, curvatures] =
            [(Quantity::Value, 0), (Quantity::Gradient, 1), (Quantity::Hessian, 2)].map(|(quantity, own)| {
                let mut results = Numbers::new();
                if own <= order {
                    results.resize(outputs * inputs.pow(own) * rows, 0.0);
                    layout.evaluate(&self.nets[patch], quantity, u, &mut results);
                }
                results
            });
        if order == 0 {
            let mut weights = Numbers::from_elem(1.0, rows);
            return vectorised!(_ => {
                for (cut, upper) in &support.ramps {
                    weights.iter_mut().zip(&u[cut.input * rows..]).for_each(|(weight, &u)| *weight *= cut.ramp(*upper, u)[0]);
                }
                for (sums, values) in out.chunks_exact_mut(rows).zip(values.chunks_exact(rows)) {
                    sums.iter_mut().zip(values).zip(&weights).for_each(|((sum, value), weight)| *sum += weight * value);
                }
            });
        }
        for row in 0..rows {
            // The weight is a product of one factor for each input.
            let mut factors: smallvec::SmallVec<[[f64; 3]; 8]> = smallvec::smallvec![[1.0, 0.0, 0.0]; inputs];
            for (cut, upper) in &support.ramps {
                let ([a, b, c], [p, q, r]) = (factors[cut.input], cut.ramp(*upper, u[cut.input * rows + row]));
                factors[cut.input] = [a * p, a * q + b * p, a * r + 2.0 * b * q + c * p];
            }
            let weight = |along: &[usize]| {
                (0..inputs)
                    .map(|input| factors[input][along.iter().filter(|&&other| other == input).count()])
                    .product::<f64>()
            };
            for (output, i) in (0..outputs).flat_map(|output| (0..inputs).map(move |i| (output, i))) {
                let (value, slope) =
                    (values[output * rows + row], |input: usize| slopes[(output * inputs + input) * rows + row]);
                if order == 1 {
                    out[(output * inputs + i) * rows + row] += weight(&[]) * slope(i) + weight(&[i]) * value;
                }
                for (j, at) in
                    (0..inputs).filter(|_| order == 2).map(|j| (j, ((output * inputs + i) * inputs + j) * rows + row))
                {
                    out[at] += weight(&[]) * curvatures[at]
                        + (weight(&[i]) * slope(j) + weight(&[j]) * slope(i))
                        + weight(&[i, j]) * value;
                }
            }
        }
    }
}
