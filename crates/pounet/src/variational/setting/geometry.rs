//! The shape of a domain, and which entry rules each face.

use crate::error::{Result, require};
use crate::limits::{MAX_BOXES, MAX_GEOMETRY_CELLS, MAX_SPLINE_INPUTS};
use crate::piecewise::places;
use crate::variational::problem::{Bounds, Problem};

/// Coordinates closer than this share of their size were meant to be the same.
const SAME: f64 = 1e-13;
/// Bounds and widths of a domain beyond which products of them would overflow.
const LARGEST: f64 = 1e30;

pub(in crate::variational) struct Geometry {
    /// For each input, every coordinate that the problem names, in order.
    pub knots: Vec<Vec<f64>>,
    remove: Vec<Bounds>,
    /// For each entry, its flat boxes.
    entries: Vec<Vec<Bounds>>,
}

/// A side of one of the boxes between the knots.
pub(in crate::variational) struct Face {
    pub bounds: Bounds,
    pub entry: usize,
    /// The input that it is flat in, and whether it is the box's upper side.
    pub side: (usize, bool),
    pub inner: bool,
}

impl Geometry {
    pub fn new(problem: &Problem<'_>) -> Result<Self> {
        let inputs = problem.domain.len();
        require!(
            (1..=MAX_SPLINE_INPUTS).contains(&inputs),
            Problem: "the domain must have from 1 to {MAX_SPLINE_INPUTS} inputs, not {inputs}"
        );
        for (name, (low, high)) in &problem.domain {
            require!(
                high - low > (1e4 * SAME * low.abs()).max(1.0 / LARGEST) && low.abs().max(high.abs()) < LARGEST,
                Problem: "the domain of {name:?} must run from a lower bound to a clearly higher one, within ±{LARGEST:e}, not [{low:?}, {high:?}]"
            );
        }
        let count = problem.remove.len() + problem.boundary.iter().map(|entry| entry.on.len().max(1)).sum::<usize>();
        require!(
            count <= MAX_BOXES,
            Problem: "the problem has {count} cut-outs and boundary boxes, and the limit is {MAX_BOXES}"
        );
        let knots = problem.domain.iter().map(|&(_, (low, high))| vec![low, high]).collect();
        let mut geometry = Self { knots, remove: Vec::new(), entries: Vec::new() };
        for (number, bounds) in (1..).zip(&problem.remove) {
            let bounds = geometry.snapped(bounds, &format!("remove {number}"))?;
            require!(
                bounds.iter().all(|(low, high)| low < high),
                Problem: "remove {number} cuts nothing out of the domain; for a slit, use a boundary entry"
            );
            geometry.remove.push(bounds);
        }
        for (number, entry) in (1..).zip(&problem.boundary) {
            let snap = |bounds: &Bounds| {
                let flat = bounds.iter().filter(|(low, high)| low == high).count();
                require!(
                    flat == 1,
                    Problem: "boundary {number} must be flat in exactly one input, as in {{ {} = 0 }}, but is in {flat}",
                    problem.domain[0].0
                );
                geometry.snapped(bounds, &format!("boundary {number}"))
            };
            let boxes = entry.on.iter().map(snap).collect::<Result<_>>()?;
            geometry.entries.push(boxes);
        }
        let cells: usize = geometry.knots.iter().map(|knots| knots.len() - 1).product();
        require!(
            cells <= MAX_GEOMETRY_CELLS,
            Problem: "the problem's coordinates cut its box into {cells} cells, and the limit is {MAX_GEOMETRY_CELLS}"
        );
        let sides: Vec<Bounds> = geometry.sides().map(|(bounds, ..)| bounds).collect();
        require!(!sides.is_empty(), Problem: "the cut-outs leave nothing of the domain");
        for (number, boxes) in (1..).zip(&geometry.entries) {
            let touches = |flat: &Bounds| sides.iter().any(|side| covers(flat, side));
            require!(boxes.iter().all(touches), Problem: "boundary {number} touches no part of the domain");
        }
        Ok(geometry)
    }

    /// A box with its coordinates among the knots, or beyond them.
    fn snapped(&mut self, bounds: &Bounds, place: &str) -> Result<Bounds> {
        require!(
            bounds.len() == self.knots.len(),
            Problem: "{place} has {} ranges for {} inputs",
            bounds.len(),
            self.knots.len()
        );
        require!(bounds.iter().all(|(low, high)| low <= high), Problem: "{place} has a range that is reversed, or not a number");
        let snap = |(&(low, high), knots): (&(f64, f64), &mut Vec<f64>)| {
            let (first, last) = (knots[0], knots[knots.len() - 1]);
            let [low, high] = [low, high].map(|x| add_knot(knots, x));
            if low == high { (low, high) } else { (low.max(first), high.min(last)) }
        };
        Ok(bounds.iter().zip(&mut self.knots).map(snap).collect())
    }

    pub fn domain(&self) -> Bounds {
        self.knots.iter().map(|knots| (knots[0], knots[knots.len() - 1])).collect()
    }

    /// Whether a box between knots, or within one, is part of the domain.
    pub fn holds(&self, bounds: &[(f64, f64)]) -> bool {
        !self.remove.iter().any(|removed| covers(removed, bounds))
    }

    /// The entry that rules a face.
    pub fn entry(&self, face: &[(f64, f64)], inner: bool) -> Option<usize> {
        self.entries.iter().rposition(|boxes| boxes.is_empty() && !inner || boxes.iter().any(|flat| covers(flat, face)))
    }

    fn cell(&self, place: &[usize]) -> Option<Bounds> {
        let range = |(knots, &index): (&Vec<f64>, &usize)| Some((*knots.get(index)?, *knots.get(index + 1)?));
        self.knots.iter().zip(place).map(range).collect::<Option<Bounds>>().filter(|bounds| self.holds(bounds))
    }

    fn cells(&self) -> impl Iterator<Item = (Vec<usize>, Bounds)> {
        places(self.knots.iter().map(|knots| knots.len() - 1).collect())
            .filter_map(|place| Some((place.clone(), self.cell(&place)?)))
    }

    /// Every side of every cell, and whether there is a cell beyond it.
    fn sides(&self) -> impl Iterator<Item = (Bounds, (usize, bool), bool)> {
        self.cells().flat_map(move |(place, bounds)| {
            (0..2 * place.len()).map(move |side| {
                let (input, upper, mut next) = (side / 2, side % 2 == 1, place.clone());
                next[input] = next[input].wrapping_add_signed(if upper { 1 } else { -1 });
                (side_of(&bounds, (input, upper)), (input, upper), self.cell(&next).is_some())
            })
        })
    }

    /// The sides that an entry rules. An inner one comes twice.
    pub fn faces(&self) -> Vec<Face> {
        self.sides()
            .filter_map(|(bounds, side, inner)| Some(Face { entry: self.entry(&bounds, inner)?, bounds, side, inner }))
            .collect()
    }

    /// A few boxes that make up the domain.
    pub fn solids(&self) -> Vec<Bounds> {
        let mut solids: Vec<Bounds> = self.cells().map(|(_, bounds)| bounds).collect();
        for input in 0..self.knots.len() {
            let others = |bounds: &Bounds| [&bounds[..input], &bounds[input + 1..]].concat();
            solids.sort_by(|a, b| {
                (others(a), a[input]).partial_cmp(&(others(b), b[input])).unwrap_or(std::cmp::Ordering::Equal)
            });
            solids.dedup_by(|next, kept| {
                let joins = kept[input].1 == next[input].0 && others(kept) == others(next);
                kept[input].1 = if joins { next[input].1 } else { kept[input].1 };
                joins
            });
        }
        solids
    }
}

/// Adds a coordinate within their range to sorted knots, unless one is as good as the same. Returns the one that stands.
pub(in crate::variational) fn add_knot(knots: &mut Vec<f64>, x: f64) -> f64 {
    let (first, last) = (knots[0], knots[knots.len() - 1]);
    if let Some(&same) =
        knots.iter().find(|&&knot| (knot - x).abs() <= SAME * x.abs().max(1e-3 * (last - first)) && x.is_finite())
    {
        return same;
    }
    if first < x && x < last {
        knots.insert(knots.partition_point(|&knot| knot < x), x);
    }
    x
}

pub(in crate::variational) fn side_of(bounds: &[(f64, f64)], (input, upper): (usize, bool)) -> Bounds {
    let (mut side, at) = (bounds.to_vec(), if upper { bounds[input].1 } else { bounds[input].0 });
    side[input] = (at, at);
    side
}

/// A box's length, area or volume, in the inputs where it is not flat.
pub(in crate::variational) fn measure(bounds: &[(f64, f64)]) -> f64 {
    bounds.iter().filter(|(low, high)| low < high).map(|(low, high)| high - low).product()
}

fn covers(outer: &[(f64, f64)], inner: &[(f64, f64)]) -> bool {
    outer.iter().zip(inner).all(|(outer, inner)| outer.0 <= inner.0 && inner.1 <= outer.1)
}
