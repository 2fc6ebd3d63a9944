//! Values and derivatives of the nets that have no compiled form: those with a ResNet or a sparsemax, an ensemble's members, and
//! the baseline network. Derivatives are carried forward beside the values, one channel of columns for each.

use std::cell::RefCell;
use std::sync::OnceLock;

use super::evaluator::{Blockwise, Exchange, Quantity};
use super::experts::Experts;
use crate::kernels::dense::{Extras, padded};
use crate::kernels::{BLOCK, Block, Column, vectorised};
use crate::partition::{Activation, Gate, Layers, Rbf};
use crate::polynomial::Polynomial;

#[derive(Clone, Debug)]
pub(crate) enum Logits {
    Rbf(Rbf),
    Network(Layers),
}

#[derive(Clone, Debug)]
pub(crate) struct GatedEvaluator {
    pub logits: Logits,
    /// Without these, the logits are the outputs.
    pub blend: Option<(Gate, Experts)>,
    /// For each order of derivative and each of its channels: the cells' polynomials, and an RBF's logits.
    compiled: [OnceLock<Vec<[Option<Experts>; 2]>>; 3],
}

/// The value, then the slope in each input, then the curvature in each pair `j ≤ i`.
#[derive(Clone, Copy)]
struct Channels {
    inputs: usize,
    order: usize,
}

impl Channels {
    fn slopes(self) -> usize {
        if self.order > 0 { self.inputs } else { 0 }
    }

    /// Each curvature's channel, with those of its two slopes.
    fn pairs(self) -> impl Iterator<Item = (usize, usize, usize)> {
        let pairs = (1..=if self.order > 1 { self.inputs } else { 0 }).flat_map(|i| (1..=i).map(move |j| (i, j)));
        pairs.zip(1 + self.inputs..).map(|((i, j), channel)| (channel, i, j))
    }

    fn len(self) -> usize {
        1 + self.slopes() + self.pairs().count()
    }
}

impl GatedEvaluator {
    pub fn new(logits: Logits, blend: Option<(Gate, Experts)>) -> Self {
        Self { logits, blend, compiled: Default::default() }
    }

    /// How many logits there are.
    pub fn units(&self) -> usize {
        match &self.logits {
            Logits::Rbf(rbf) => rbf.logits().len(),
            Logits::Network(layers) => layers.architecture.outputs,
        }
    }

    /// Every trained number, the cells, and the highest degree.
    pub fn size(&self) -> (usize, usize, usize) {
        let own = match &self.logits {
            Logits::Rbf(rbf) => crate::partition::Partition::n_params(rbf),
            Logits::Network(layers) => layers.parameters.len(),
        };
        let Some((_, experts)) = &self.blend else { return (own, 1, 0) };
        let degree = experts.degree();
        (own + experts.coefficients.len(), self.units(), degree)
    }

    pub fn is_finite(&self) -> bool {
        let own = if let Logits::Network(layers) = &self.logits { &layers.parameters[..] } else { &[] };
        own.iter().chain(self.blend.iter().flat_map(|(_, experts)| &experts.coefficients)).all(|c| c.is_finite())
    }

    pub fn point(&self, quantity: Quantity, u: &mut dyn ExactSizeIterator<Item = f64>, out: &mut [f64]) {
        let (inputs, rows) = (u.len(), padded(1));
        with_scratch(inputs + out.len() + self.scratch_len(Self::channels(quantity, inputs)), |scratch| {
            let (columns, rest) = scratch.split_at_mut(inputs);
            let (results, rest) = rest.split_at_mut(out.len());
            columns.iter_mut().zip(u).for_each(|(column, u)| column[..rows].fill(u));
            self.evaluate(quantity, columns, results, rest, rows);
            out.iter_mut().zip(results).for_each(|(out, column)| *out = column[0]);
        });
    }

    pub fn block(&self, quantity: Quantity, u: &[Column], out: &mut [Column]) {
        with_scratch(self.scratch_len(Self::channels(quantity, u.len())), |scratch| {
            self.evaluate(quantity, u, out, scratch, BLOCK)
        });
    }

    fn channels(quantity: Quantity, inputs: usize) -> Channels {
        Channels {
            inputs,
            order: usize::from(quantity == Quantity::Gradient) + 2 * usize::from(quantity == Quantity::Hessian),
        }
    }

    fn compiled(&self, channels: Channels) -> &[[Option<Experts>; 2]] {
        self.compiled[channels.order].get_or_init(|| {
            let slopes = (0..channels.slopes()).map(|input| vec![input]);
            let orders =
                [Vec::new()].into_iter().chain(slopes).chain(channels.pairs().map(|(_, i, j)| vec![i - 1, j - 1]));
            let derived = |cells: &[Polynomial], inputs: &[usize]| {
                let derivative =
                    |cell: &Polynomial| inputs.iter().fold(cell.clone(), |cell, &input| cell.derivative(input));
                Experts::new(&cells.iter().map(derivative).collect::<Vec<_>>())
            };
            let channel = |inputs: Vec<usize>| {
                let cells = self.blend.as_ref().map(|(_, experts)| {
                    if inputs.is_empty() { experts.clone() } else { derived(&experts.polynomials(), &inputs) }
                });
                [cells, if let Logits::Rbf(rbf) = &self.logits { Some(derived(rbf.logits(), &inputs)) } else { None }]
            };
            orders.map(channel).collect()
        })
    }

    fn scratch_len(&self, channels: Channels) -> usize {
        let basis = self.compiled(channels).iter().flatten().flatten().map(Experts::basis_len).max().unwrap_or(0);
        let hidden = if let Logits::Network(layers) = &self.logits { layers.scratch_len() } else { 0 };
        channels.len() * (2 * self.units() + 1) + basis.max(channels.len() * hidden)
    }

    fn evaluate(&self, quantity: Quantity, u: &[Column], out: &mut [Column], scratch: &mut [Column], rows: usize) {
        let (channels, units) = (Self::channels(quantity, u.len()), self.units());
        let (logits, rest) = scratch.split_at_mut(channels.len() * units);
        let (cells, rest) = rest.split_at_mut(channels.len() * units);
        let (sums, rest) = rest.split_at_mut(channels.len());
        let polynomials = |which: usize, output: usize, values: &mut [Column], basis: &mut [Column]| {
            for (experts, values) in
                self.compiled(channels).iter().flat_map(|pair| &pair[which]).zip(values.chunks_mut(units))
            {
                experts.fill(u, basis, rows);
                experts.values(output, basis, values, rows);
            }
        };
        match &self.logits {
            Logits::Rbf(_) => polynomials(1, 0, logits, rest),
            Logits::Network(layers) if channels.order == 0 => layers.outputs_at(u, rest, logits, rows),
            Logits::Network(layers) => network_derivatives(layers, channels, u, rest, logits, rows),
        }
        let Some((gate, experts)) = &self.blend else {
            if quantity == Quantity::Partition {
                return out[0].fill(1.0);
            }
            return (0..units)
                .for_each(|output| write(channels, output, |channel| &logits[channel * units + output], out, rows));
        };
        gate.apply(&mut logits[..units], rows);
        if quantity == Quantity::Partition {
            return out.copy_from_slice(&logits[..units]);
        }
        differentiate_gate(*gate, channels, logits, rows);
        for output in 0..experts.outputs() {
            polynomials(0, output, cells, rest);
            let blend = |sum: &mut Column, weights: usize, values: usize| {
                vectorised!(_ => for (weight, value) in logits[weights * units..][..units].iter().zip(&cells[values * units..]) {
                    for row in 0..rows.min(BLOCK) {
                        sum[row] += weight[row] * value[row];
                    }
                });
            };
            for (channel, sum) in sums.iter_mut().enumerate() {
                sum[..rows].fill(0.0);
                blend(sum, 0, channel);
                if channel > 0 {
                    blend(sum, channel, 0);
                }
            }
            for (channel, i, j) in channels.pairs() {
                blend(&mut sums[channel], i, j);
                blend(&mut sums[channel], j, i);
            }
            write(channels, output, |channel| &sums[channel], out, rows);
        }
    }
}

impl Blockwise for GatedEvaluator {
    fn blocks(&self, quantity: Quantity, u: &mut [Column], out: &mut [Column], exchange: Exchange<'_>) {
        while exchange(u, out) {
            self.block(quantity, u, out);
        }
    }
}

/// Each thread keeps its columns, so that a single point allocates nothing.
fn with_scratch(columns: usize, work: impl FnOnce(&mut [Column])) {
    thread_local!(static SCRATCH: RefCell<Block> = RefCell::new(Block::zeros(0)));
    SCRATCH.with_borrow_mut(|scratch| {
        if scratch.len() < columns {
            *scratch = Block::zeros(columns);
        }
        work(scratch);
    });
}

/// Copies one output's highest derivatives to their places among the results.
fn write<'a>(
    channels: Channels,
    output: usize,
    channel: impl Fn(usize) -> &'a Column,
    out: &mut [Column],
    rows: usize,
) {
    let inputs = channels.inputs;
    let mut copy = |place: usize, from: usize| out[place][..rows].copy_from_slice(&channel(from)[..rows]);
    match channels.order {
        0 => copy(output, 0),
        1 => (0..inputs).for_each(|input| copy(output * inputs + input, 1 + input)),
        _ => {
            for (from, i, j) in channels.pairs() {
                copy((output * inputs + i - 1) * inputs + j - 1, from);
                copy((output * inputs + j - 1) * inputs + i - 1, from);
            }
        }
    }
}

fn network_derivatives(
    layers: &Layers,
    channels: Channels,
    u: &[Column],
    scratch: &mut [Column],
    out: &mut [Column],
    rows: usize,
) {
    let (architecture, each) = (layers.architecture, layers.scratch_len() / 2);
    let (mut input, mut output) = scratch.split_at_mut(channels.len() * each);
    input.fill([0.0; BLOCK]);
    Layers::enter(u, input, rows);
    (0..u.len()).for_each(|slope| input[(1 + slope) * each + slope].fill(0.5));
    for layer in 0..=architecture.depth {
        let ((inputs, units), last) = (architecture.shape(layer), layer == architecture.depth);
        let (sums, stride) = if last { (&mut *out, units) } else { (&mut *output, each) };
        layers.apply(layer, &input[..inputs], &mut sums[..units], rows);
        for channel in 1..channels.len() {
            let sums = &mut sums[channel * stride..][..units];
            layers.matrix(layer).times(&input[channel * each..][..inputs], sums, rows, Extras::default());
        }
        for unit in (0..units).filter(|_| !last) {
            let skipped =
                |channel: usize| if architecture.skips(layer) { &input[channel * each + unit] } else { &[0.0; BLOCK] };
            let value: Column = std::array::from_fn(|row| output[unit][row] - skipped(0)[row]);
            let slope = value.map(|value| architecture.activation.slope(value));
            for (channel, i, j) in channels.pairs().filter(|_| architecture.activation == Activation::Tanh) {
                for row in 0..rows {
                    output[channel * each + unit][row] -=
                        2.0 * value[row] * output[i * each + unit][row] * output[j * each + unit][row];
                }
            }
            for channel in 1..channels.len() {
                let (sum, skipped) = (&mut output[channel * each + unit], skipped(channel));
                (0..rows.min(BLOCK)).for_each(|row| sum[row] = sum[row] * slope[row] + skipped[row]);
            }
        }
        std::mem::swap(&mut input, &mut output);
    }
}

/// Given the weights in the first channel, turns the logits' derivatives in the others into theirs.
fn differentiate_gate(gate: Gate, channels: Channels, columns: &mut [Column], rows: usize) {
    if channels.order == 0 {
        return;
    }
    let units = columns.len() / channels.len();
    // Each gate moves a weight by its share of how far its logit moves beyond the mean.
    let share = |weight: f64| if gate == Gate::Softmax { weight } else { f64::from(u8::from(weight > 0.0)) };
    let shares: Vec<Column> = columns[..units].iter().map(|weights| weights.map(share)).collect();
    let centre = |columns: &mut [Column]| {
        let (mut sum, mut total) = ([0.0; BLOCK], [0.0; BLOCK]);
        for (column, share) in columns.iter().zip(&shares) {
            (0..rows.min(BLOCK)).for_each(|row| {
                (sum[row], total[row]) = (sum[row] + share[row] * column[row], total[row] + share[row])
            });
        }
        (0..rows.min(BLOCK)).for_each(|row| sum[row] /= total[row]);
        columns.iter_mut().for_each(|column| (0..rows.min(BLOCK)).for_each(|row| column[row] -= sum[row]));
    };
    columns.chunks_mut(units).skip(1).take(channels.slopes()).for_each(centre);
    for (channel, i, j) in channels.pairs() {
        for unit in (0..units).filter(|_| gate == Gate::Softmax) {
            let product = crate::kernels::product(&columns[i * units + unit], &columns[j * units + unit]);
            columns[channel * units + unit][..rows].iter_mut().zip(product).for_each(|(sum, product)| *sum += product);
        }
        centre(&mut columns[channel * units..][..units]);
    }
    for (column, share) in columns[units..].iter_mut().zip(shares.iter().cycle()) {
        (0..rows.min(BLOCK)).for_each(|row| column[row] *= share[row]);
    }
}
