//! Lays a model out as the tables and sizes that the listings name.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::flat::{Blend, Core, Flat, Part};
use crate::kernels::UNDERFLOW;
use crate::limits::MAX_PATCH_DEPTH;
use crate::net::{Band, Form, KernelTerms, Region};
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
        // A lone cell needs a logit too, if it shares its lanes with spare ones.
        let inputs = polynomials[0].terms.inputs();
        let lone = (cells.len() == 1 && self.lanes > 1)
            .then(|| Polynomial::zero(Frame::unit(inputs), Terms::constant(inputs), 1));
        let mut entries = vec![cells.len().div_ceil(self.lanes)];
        for cells in cells.chunks(self.lanes) {
            entries.extend(self.group(&cells.iter().map(|&cell| &polynomials[cell]).collect::<Vec<_>>(), 0.0));
            let logits: Vec<_> = cells.iter().filter_map(|&cell| logits.get(cell)).chain(&lone).collect();
            entries.extend(if logits.is_empty() { [0; 2] } else { self.group(&logits, -1e300) });
        }
        self.record(entries)
    }
}

pub(super) type Tables = Vec<(String, Table)>;

fn integers(values: impl IntoIterator<Item = usize>) -> Table {
    Table::Integers(values.into_iter().map(|value| value as i64).collect())
}

/// What `model.txt` names: the domain, the units and the bounds.
pub(super) fn of_model(flat: &Flat, families: &[Vec<&Part>]) -> (Tables, Value) {
    let describe = |parts: &Vec<&Part>| {
        let routine = if parts[0].features.is_empty() { "core" } else { "warped" };
        json!({ "parts": parts.len(), "K": parts[0].outputs.len(), "routine": routine })
    };
    // A model's two regions are the same, where it has both.
    let region = flat.region.as_ref().or(flat.handover.as_ref().map(|(region, _)| region));
    let band = |band: &Option<Band>| band.map_or([0.0; 3], |band| [band.low, band.high, band.room]);
    let sizes = json!({
        "N": flat.inputs.len(),
        "K": flat.outputs.len(),
        "families": families.iter().map(describe).collect::<Vec<_>>(),
        "is_stack": flat.parts.len() > 1,
        "boxes": flat.boxes.len(),
        "has_solids": flat.boxes.iter().flatten().any(|[_, high, asked]| asked < high),
        "outside": flat.outside,
        "region": region.map(|own| json!({ "features": own.features, "cells": own.cells.len() })),
        "refuses_holes": flat.region.is_some(),
        "is_tamed": !flat.bands.is_empty(),
        "has_background": flat.handover.is_some(),
        "is_bounded": flat.bounds.iter().any(|bounds| *bounds != [f64::MIN, f64::MAX]),
    });
    let reals = [
        ("inputs", flat.inputs.concat()),
        ("reach", flat.reach.concat()),
        ("boxes", flat.boxes.concat().concat()),
        ("outputs", flat.outputs.concat()),
        ("bounds", flat.bounds.concat()),
        ("bands", flat.bands.iter().flat_map(band).collect()),
        ("ramp", flat.handover.iter().map(|(_, ramp)| ramp.recip()).collect()),
    ];
    let reals = reals.into_iter().map(|(name, values)| (name.into(), Table::Reals(values)));
    (reals.chain(region.into_iter().flat_map(of_region)).collect(), sizes)
}

/// Where each cell's limits start, where each limit's forms do, and each form's direction, center and inverse radius.
fn of_region(Region { features, cells }: &Region) -> Tables {
    let starts = |counts: &mut dyn Iterator<Item = usize>| {
        integers([0].into_iter().chain(counts).scan(0, |end, count| {
            *end += count;
            Some(*end)
        }))
    };
    let form = |Form(direction, center, radius): &Form| {
        let mut numbers = vec![0.0; features.len()];
        direction.iter().for_each(|&(feature, entry)| numbers[feature] += entry);
        numbers.into_iter().chain([*center, radius.recip()])
    };
    let (limits, maps) = (|| cells.iter().flatten(), features.iter().flat_map(|own| [own.before, own.after]));
    let tables = [
        ("cells", starts(&mut cells.iter().map(Vec::len))),
        ("limits", starts(&mut limits().map(|limit| limit.forms.len()))),
        ("radii", Table::Reals(limits().map(|limit| limit.radius()).collect())),
        ("forms", Table::Reals(limits().flat_map(|limit| &limit.forms).flat_map(form).collect())),
        ("scales", Table::Reals(maps.flat_map(<[f64; 2]>::from).collect())),
    ];
    tables.map(|(name, table)| (name.into(), table)).into()
}

/// Sorts nets into families of one form, each of which shares its code. So the code does not grow with the outputs.
pub(super) fn families(parts: &[Part]) -> Vec<Vec<&Part>> {
    let form = |Part { outputs, features, exponentials, core }: &Part| {
        let maps: Vec<_> = features.iter().map(|feature| (feature.input, feature.map)).collect();
        let blends = blends(core);
        let is_plain = !matches!(core, Core::Baseline { .. })
            && blends.iter().all(|blend| blend.network.is_none() && blend.gate == Gate::Softmax);
        (outputs.len(), maps, exponentials.len(), std::mem::discriminant(core), (!is_plain).then_some(outputs[0]))
    };
    let mut families: Vec<Vec<&Part>> = Vec::new();
    for part in parts {
        match families.iter_mut().find(|family| form(family[0]) == form(part)) {
            Some(family) => family.push(part),
            None => families.push(vec![part]),
        }
    }
    families
}

fn blends(core: &Core) -> Vec<&Blend> {
    match core {
        Core::Mean { members, .. } => members.iter().map(|(_, member)| member).collect(),
        Core::Patches { nets, .. } => nets.iter().collect(),
        Core::Pieces { .. } | Core::Baseline { .. } => Vec::new(),
    }
}

/// What `net.txt` names, for a family of nets in so many inputs.
pub(super) fn of_family(parts: &[&Part], inputs: usize) -> (Tables, Value) {
    let (first, all_blends) = (parts[0], parts.iter().flat_map(|part| blends(&part.core)).collect::<Vec<_>>());
    let cells = all_blends.iter().map(|blend| blend.polynomials.len()).max().unwrap_or(1);
    let lanes = if matches!(first.core, Core::Mean { .. }) { cells.next_power_of_two().min(LANES) } else { 1 };
    let boxes =
        parts.iter().flat_map(|part| if let Core::Pieces { boxes, .. } = &part.core { &boxes[..] } else { &[] });
    let all = all_blends.iter().flat_map(|blend| blend.logits.iter().chain(&blend.polynomials)).chain(boxes);
    let degree = all.flat_map(|polynomial| polynomial.terms.list().iter().flatten()).max();
    let order = degree.map_or(2, |&degree| usize::from(degree.max(1)) + 1);
    let mut cores = Cores { packer: Packer { lanes, order, ..Packer::default() }, ..Cores::default() };
    let starts: Vec<Vec<usize>> = parts.iter().map(|part| cores.add(&part.core)).collect();
    let (core, network) = match &first.core {
        Core::Mean { members, .. } => ("mean", members.first().and_then(|(_, first)| first.network.as_ref())),
        Core::Baseline { network } => ("baseline", Some(network)),
        Core::Pieces { .. } => ("pieces", None),
        Core::Patches { .. } => ("patches", None),
    };
    let Cores { packer, members, shares, breaks, rates, buckets, tree, ramps, sums, kernels } = cores;
    let sizes = json!({
        "D": if first.features.is_empty() { inputs } else { first.features.len() },
        "K": first.outputs.len(),
        "core": core,
        "starts": starts,
        "lanes": lanes,
        "underflow": UNDERFLOW,
        "cells": cells.next_multiple_of(lanes),
        "order": order,
        "levels": packer.levels,
        "has_polynomials": !packer.numbers.is_empty(),
        "has_kernels": !sums.is_empty(),
        "sparse": all_blends.iter().any(|blend| blend.gate == Gate::Sparsemax),
        "network": network.map(|network| network.architecture),
        "depth": MAX_PATCH_DEPTH,
        "features": first.features,
        "has_exponentials": !first.exponentials.is_empty(),
    });
    let warps = parts
        .iter()
        .flat_map(|part| &part.features)
        .flat_map(|own| [own.before.0, own.before.1, own.after.0, own.after.1]);
    let exponentials =
        parts.iter().flat_map(|part| &part.exponentials).flat_map(|own| [own.sign, own.scale, own.shift, own.offset]);
    let tables = [
        ("shares", Table::Reals(shares)),
        ("breaks", Table::Reals(breaks)),
        ("rates", Table::Reals(rates)),
        ("cuts", Table::Reals(ramps)),
        ("warps", Table::Reals(warps.collect())),
        ("exponentials", Table::Reals(exponentials.collect())),
        ("layers", Table::Reals(network.map(by_input).unwrap_or_default())),
        ("numbers", Table::Reals(packer.numbers)),
        ("kernels", Table::Reals(kernels)),
        ("sums", integers(sums.concat())),
        ("buckets", integers(buckets)),
        ("tree", Table::Integers(tree)),
        ("members", integers(members)),
        ("index", integers(packer.index)),
        ("starts", integers(starts.concat())),
        ("places", integers(parts.iter().flat_map(|part| &part.outputs).copied())),
    ];
    (tables.map(|(name, table)| (name.into(), table)).into(), sizes)
}

/// The tables of a family's nets, one net after another.
#[derive(Default)]
struct Cores {
    packer: Packer,
    members: Vec<usize>,
    shares: Vec<f64>,
    breaks: Vec<f64>,
    rates: Vec<f64>,
    buckets: Vec<usize>,
    /// For each node, its input and its upper side, or −1 and its net.
    tree: Vec<i64>,
    ramps: Vec<f64>,
    /// For each sum of kernels, where its numbers start and how many centers it has.
    sums: Vec<[usize; 2]>,
    kernels: Vec<f64>,
}

impl Cores {
    /// Returns where the net's entries start in the tables, as its routine reads them.
    fn add(&mut self, core: &Core) -> Vec<usize> {
        let nets: Vec<usize> = blends(core).into_iter().map(|blend| self.packer.blend(blend)).collect();
        match core {
            Core::Baseline { .. } => Vec::new(),
            Core::Mean { members, kernels } => {
                let first = self.sums.len();
                kernels.iter().for_each(|(share, terms)| self.add_kernels(*share, terms));
                self.shares.extend(members.iter().map(|(share, _)| share));
                self.members.extend(nets);
                vec![self.members.len() - members.len(), self.members.len(), first, self.sums.len()]
            }
            Core::Pieces { breaks, boxes } => {
                let entries = boxes.iter().flat_map(|polynomial| self.packer.group(&[polynomial], 0.0)).collect();
                [self.packer.record(entries)]
                    .into_iter()
                    .chain(breaks.iter().flat_map(|own| self.add_axis(own)))
                    .collect()
            }
            Core::Patches { cuts, .. } => vec![self.add_tree(cuts, &nets)],
        }
    }

    /// Its kernel and its constants, and then each center with its weights.
    fn add_kernels(&mut self, share: f64, KernelTerms { kernel, centers, constants, weights }: &KernelTerms) {
        self.sums.push([self.kernels.len(), centers.len()]);
        self.kernels.extend([kernel.softness].iter().chain(&kernel.factors).chain(&kernel.rates));
        self.kernels.extend(constants.iter().map(|constant| share * constant));
        for (index, center) in centers.iter().enumerate() {
            self.kernels.extend(center.iter().zip(&kernel.rates).map(|(u, rate)| rate * u));
            self.kernels.extend(weights.iter().map(|own| share * own[index]));
        }
    }

    /// Returns its pieces, its last bucket, and where its buckets and its breaks start.
    fn add_axis(&mut self, breaks: &[f64]) -> [usize; 4] {
        let (pieces, count) = (breaks.len() - 1, BUCKETS_PER_PIECE * (breaks.len() - 1));
        let (starts, rate) =
            ([pieces, count - 1, self.buckets.len(), self.breaks.len()], count as f64 / (breaks[pieces] - breaks[0]));
        // Rounding may put a point just into the next bucket.
        let piece = |bucket: f64| breaks[1..pieces].partition_point(|at| (at - breaks[0]) * rate <= bucket);
        self.buckets.extend((0..count).flat_map(|bucket| [piece(bucket as f64 - 1e-4), piece(bucket as f64 + 1.0001)]));
        self.breaks.extend(breaks);
        self.rates.push(rate);
        starts
    }

    /// Returns its root.
    fn add_tree(&mut self, cuts: &[Option<Cut>], nets: &[usize]) -> usize {
        let (root, mut open, mut nets) = (self.tree.len() / 2, Vec::new(), nets.iter());
        for (node, cut) in (root..).zip(cuts) {
            self.ramps.extend(cut.map_or([0.0; 2], |cut| [cut.at, 0.5 / cut.reach]));
            if let Some(cut) = cut {
                self.tree.extend([cut.input as i64, -1]);
                open.push(node);
            } else {
                self.tree.extend([-1, nets.next().map_or(0, |&net| net as i64)]);
                open.pop().into_iter().for_each(|parent| self.tree[2 * parent + 1] = node as i64 + 1);
            }
        }
        root
    }
}

/// Layer after layer: the biases, then the weights of each input.
fn by_input(Layers { architecture, parameters }: &Layers) -> Vec<f64> {
    let of_layer = |layer: usize| {
        let ((inputs, _), own) = (architecture.shape(layer), &parameters[architecture.span(layer)]);
        [inputs].into_iter().chain(0..inputs).flat_map(move |input| own[input..].iter().step_by(inputs + 1).copied())
    };
    (0..=architecture.depth).flat_map(of_layer).collect()
}
