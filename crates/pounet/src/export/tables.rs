//! Lays a model out as the tables and sizes that `kernel.txt` names.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::flat::{Blend, Core, Flat};
use crate::kernels::UNDERFLOW;
use crate::limits::MAX_PATCH_DEPTH;
use crate::partition::{Cut, Gate, Layers};
use crate::polynomial::{Frame, Polynomial, Terms};

pub(super) const PER_ROW: usize = 4;
/// Cells that are evaluated at once.
const LANES: usize = 8;
const BUCKETS_PER_PIECE: usize = 8;

pub(super) enum Table {
    Reals(Vec<f64>),
    Integers(Vec<i64>),
}

impl Table {
    pub fn len(&self) -> usize {
        match self {
            Self::Reals(values) => values.len(),
            Self::Integers(values) => values.len(),
        }
    }

    /// Rows of literals. A real has `suffix`, and is zero if compilers would warn of its underflow.
    pub fn rows(&self, suffix: &str) -> Vec<String> {
        let real = |&value: &f64| format!("{:e}{suffix}", if value.is_normal() { value } else { 0.0 });
        let literals: Vec<String> = match self {
            Self::Reals(values) => values.iter().map(real).collect(),
            Self::Integers(values) => values.iter().map(i64::to_string).collect(),
        };
        literals.chunks(PER_ROW).map(|row| row.join(", ")).collect()
    }
}

/// The polynomials of all nets, in groups that are evaluated at once.
#[derive(Default)]
struct Packer {
    lanes: usize,
    /// One more than the highest degree in any input.
    order: usize,
    levels: usize,
    numbers: Vec<f64>,
    index: Vec<usize>,
    /// Where the index describes each set of terms.
    shapes: HashMap<Vec<Vec<u8>>, usize>,
}

impl Packer {
    /// Returns where the group's numbers and its shape start. Spare lanes are the constant `padding`.
    fn group(&mut self, cells: &[&Polynomial], padding: f64) -> [usize; 2] {
        let terms = Terms::covering(cells.iter().flat_map(|cell| cell.terms.list().iter().cloned()));
        let (first, outputs) = (self.numbers.len(), cells[0].coefficients.len());
        let mut spare = Polynomial::zero(Frame::unit(terms.inputs()), terms.clone(), outputs);
        spare.coefficients.iter_mut().for_each(|row| row[0] = padding);
        let lanes: Vec<Polynomial> = cells
            .iter()
            .map(|cell| cell.with_terms(terms.clone()))
            .chain(std::iter::repeat(spare))
            .take(self.lanes)
            .collect();
        for input in 0..terms.inputs() {
            self.numbers.extend(lanes.iter().map(|lane| lane.frame.center[input]));
            self.numbers.extend(lanes.iter().map(|lane| 1.0 / lane.frame.radius[input]));
        }
        for (output, term) in (0..outputs).flat_map(|output| (0..terms.len()).map(move |term| (output, term))) {
            self.numbers.extend(lanes.iter().map(|lane| lane.coefficients[output][term]));
        }
        [first, self.shapes.get(terms.list()).copied().unwrap_or_else(|| self.shape(&terms))]
    }

    /// The runs, the order in each input, and for each run: the product that it builds on, its own factor, its length.
    fn shape(&mut self, terms: &Terms) -> usize {
        let (start, last) = (self.index.len(), terms.inputs() - 1);
        let runs = terms.list().chunk_by(|a, b| a[..last] == b[..last]);
        self.index.push(runs.clone().count());
        self.index.extend((0..=last).map(|input| terms.degree_in(input) + 1));
        for run in runs {
            let factors = (0..last)
                .filter(|&input| run[0][input] > 0)
                .map(|input| input * self.order + usize::from(run[0][input]));
            let (level, factor) = factors.enumerate().last().unwrap_or_default();
            self.levels = self.levels.max(level + 1);
            self.index.extend([level, factor, run.len()]);
        }
        self.shapes.insert(terms.list().to_vec(), start);
        start
    }

    fn record(&mut self, entries: Vec<usize>) -> usize {
        self.index.extend(&entries);
        self.index.len() - entries.len()
    }

    /// The count of groups, then each one's polynomials and logits. Cells of a size go together.
    fn blend(&mut self, Blend { logits, polynomials, .. }: &Blend) -> usize {
        let mut cells: Vec<usize> = (0..polynomials.len()).collect();
        if !logits.is_empty() {
            cells.sort_by_key(|&cell| std::cmp::Reverse(polynomials[cell].terms.len()));
        }
        let mut entries = vec![cells.len().div_ceil(self.lanes)];
        for cells in cells.chunks(self.lanes) {
            entries.extend(self.group(&cells.iter().map(|&cell| &polynomials[cell]).collect::<Vec<_>>(), 0.0));
            let logits: Vec<_> = cells.iter().filter_map(|&cell| logits.get(cell)).collect();
            entries.extend(if logits.is_empty() { [0; 2] } else { self.group(&logits, -1e300) });
        }
        self.record(entries)
    }
}

pub(super) fn lay_out(flat: &Flat) -> (Vec<(&'static str, Table)>, Value) {
    let integers = |values: Vec<usize>| Table::Integers(values.into_iter().map(|value| value as i64).collect());
    let (blends, boxes): (Vec<&Blend>, &[Polynomial]) = match &flat.core {
        Core::Mean { members } => (members.iter().map(|(_, member)| member).collect(), &[]),
        Core::Patches { nets, .. } => (nets.iter().collect(), &[]),
        Core::Pieces { boxes, .. } => (Vec::new(), boxes),
        Core::Baseline { .. } => (Vec::new(), &[]),
    };
    let cells = blends.iter().map(|blend| blend.polynomials.len()).max().unwrap_or(1);
    let lanes = if matches!(flat.core, Core::Mean { .. }) { cells.next_power_of_two().min(LANES) } else { 1 };
    let all = blends.iter().flat_map(|blend| blend.logits.iter().chain(&blend.polynomials)).chain(boxes);
    let degree = all.flat_map(|polynomial| polynomial.terms.list().iter().flatten()).max();
    let mut packer =
        Packer { lanes, order: degree.map_or(2, |&degree| usize::from(degree.max(1)) + 1), ..Packer::default() };
    let mut members: Vec<usize> = blends.iter().map(|blend| packer.blend(blend)).collect();
    let (mut tables, mut network, mut axes) =
        (Vec::new(), blends.first().and_then(|blend| blend.network.as_ref()), Vec::new());
    let core = match &flat.core {
        Core::Mean { members } => {
            tables.push(("shares", Table::Reals(members.iter().map(|(share, _)| *share).collect())));
            "mean"
        }
        Core::Baseline { network: own } => {
            network = Some(own);
            "baseline"
        }
        Core::Pieces { breaks, .. } => {
            let entries = boxes.iter().flat_map(|polynomial| packer.group(&[polynomial], 0.0)).collect();
            members.push(packer.record(entries));
            let (mut buckets, mut rates) = (Vec::new(), Vec::new());
            for (input, own) in breaks.iter().enumerate() {
                let (pieces, first_break) = (own.len() - 1, breaks[..input].iter().map(Vec::len).sum::<usize>());
                let count = BUCKETS_PER_PIECE * pieces;
                axes.push(json!({ "pieces": pieces, "buckets": count, "first_bucket": buckets.len(), "first_break": first_break }));
                rates.push(count as f64 / (own[pieces] - own[0]));
                // Rounding may put a point just into the next bucket.
                let piece = |bucket: f64| own[1..pieces].partition_point(|at| (at - own[0]) * rates[input] <= bucket);
                buckets
                    .extend((0..count).flat_map(|bucket| [piece(bucket as f64 - 1e-4), piece(bucket as f64 + 1.0001)]));
            }
            tables.extend([
                ("breaks", Table::Reals(breaks.concat())),
                ("rates", Table::Reals(rates)),
                ("buckets", integers(buckets)),
            ]);
            "pieces"
        }
        Core::Patches { cuts, .. } => {
            let ramps = cuts.iter().flat_map(|cut| cut.map_or([0.0; 2], |cut| [cut.at, 0.5 / cut.reach]));
            tables.extend([("tree", Table::Integers(tree(cuts, &members))), ("cuts", Table::Reals(ramps.collect()))]);
            "patches"
        }
    };
    let sizes = json!({
        "N": flat.inputs.len(),
        "D": if flat.features.is_empty() { flat.inputs.len() } else { flat.features.len() },
        "K": flat.outputs.len(),
        "core": core,
        "lanes": lanes,
    "underflow": UNDERFLOW,
        "cells": cells.next_multiple_of(lanes),
        "order": packer.order,
        "levels": packer.levels,
        "members": members.len(),
        "has_polynomials": !packer.numbers.is_empty(),
        "sparse": blends.iter().any(|blend| blend.gate == Gate::Sparsemax),
        "network": network.map(|network| network.architecture),
        "axes": axes,
        "depth": MAX_PATCH_DEPTH,
        "features": flat.features,
        "has_exponentials": !flat.exponentials.is_empty(),
        "boxes": flat.boxes.len(),
        "has_solids": flat.boxes.iter().flatten().any(|[_, high, asked]| asked < high),
        "outside": flat.outside,
        "is_bounded": flat.bounds.iter().any(|bounds| *bounds != [f64::MIN, f64::MAX]),
    });
    let warps = flat.features.iter().flat_map(|own| [own.before.0, own.before.1, own.after.0, own.after.1]);
    let reals = [
        ("inputs", flat.inputs.concat()),
        ("reach", flat.reach.concat()),
        ("boxes", flat.boxes.concat().concat()),
        ("outputs", flat.outputs.concat()),
        ("bounds", flat.bounds.concat()),
        ("warps", warps.collect()),
        ("exponentials", flat.exponentials.iter().flat_map(|own| [own.sign, own.scale, own.shift]).collect()),
        ("layers", network.map(by_input).unwrap_or_default()),
        ("numbers", packer.numbers),
    ];
    tables.extend(reals.map(|(name, values)| (name, Table::Reals(values))));
    tables.extend([("members", integers(members)), ("index", integers(packer.index))]);
    (tables, sizes)
}

/// For each node, its input and its upper side, or −1 and its net.
fn tree(cuts: &[Option<Cut>], nets: &[usize]) -> Vec<i64> {
    let (mut nodes, mut open, mut nets) = (vec![-1; 2 * cuts.len()], Vec::new(), nets.iter());
    for (node, cut) in cuts.iter().enumerate() {
        if let Some(cut) = cut {
            nodes[2 * node] = cut.input as i64;
            open.push(node);
        } else {
            nodes[2 * node + 1] = nets.next().map_or(0, |&net| net as i64);
            open.pop().into_iter().for_each(|parent| nodes[2 * parent + 1] = node as i64 + 1);
        }
    }
    nodes
}

/// Layer after layer: the biases, then the weights of each input.
fn by_input(Layers { architecture, parameters }: &Layers) -> Vec<f64> {
    let of_layer = |layer: usize| {
        let ((inputs, _), own) = (architecture.shape(layer), &parameters[architecture.span(layer)]);
        [inputs].into_iter().chain(0..inputs).flat_map(move |input| own[input..].iter().step_by(inputs + 1).copied())
    };
    (0..=architecture.depth).flat_map(of_layer).collect()
}
