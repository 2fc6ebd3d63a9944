//! Where in its box a model has data: a union of convex cells.

use serde::{Deserialize, Serialize};

use super::strided::Numbers;
use super::warped::Feature;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Region {
    /// The coordinates of the cells, in which the rows about fill [−1, 1].
    pub features: Vec<Feature>,
    pub cells: Vec<Convex>,
}

/// What is within all of some limits.
pub(crate) type Convex = Vec<Limit>;

/// Where the squares of some affine forms sum to at most one: a slab if there is one form, and otherwise an ellipsoid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Limit {
    /// Each is `(direction · v − center) / radius`.
    pub forms: Vec<Form>,
}

/// A unit direction by its entries that are not zero, a center along it, and a radius.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Form(pub Vec<(usize, f64)>, pub f64, pub f64);

impl Form {
    #[inline]
    pub fn along(&self, v: &[f64]) -> f64 {
        self.0.iter().map(|&(feature, entry)| entry * v[feature]).sum()
    }
}

impl Limit {
    /// The sum of the squares.
    #[inline]
    pub fn level(&self, v: &[f64]) -> f64 {
        self.forms.iter().map(|form| ((form.along(v) - form.1) / form.2).powi(2)).sum()
    }

    /// The least radius, which turns levels into distances.
    pub fn radius(&self) -> f64 {
        self.forms.iter().map(|form| form.2).fold(f64::MAX, f64::min)
    }

    /// At most the distance of a point beyond it.
    #[inline]
    pub fn excess(&self, v: &[f64]) -> f64 {
        let level = self.level(v);
        if level <= 1.0 { 0.0 } else { (level.sqrt() - 1.0) * self.radius() }
    }
}

#[inline]
pub(crate) fn is_within(cell: &Convex, v: &[f64]) -> bool {
    cell.iter().all(|limit| limit.level(v) <= 1.0)
}

/// At most the distance of a point from a cell.
pub(crate) fn distance_from(cell: &Convex, v: &[f64]) -> f64 {
    cell.iter().map(|limit| limit.excess(v)).fold(0.0, f64::max)
}

impl Region {
    pub fn coordinates(&self, u: impl Fn(usize) -> f64) -> Numbers {
        self.features.iter().map(|feature| feature.at(u(feature.input))[0]).collect()
    }

    pub fn holds(&self, u: impl Fn(usize) -> f64) -> bool {
        let v = self.coordinates(u);
        self.cells.iter().any(|cell| is_within(cell, &v))
    }

    /// At most the distance of a point from it.
    pub fn distance(&self, u: impl Fn(usize) -> f64) -> f64 {
        let v = self.coordinates(u);
        self.cells.iter().map(|cell| distance_from(cell, &v)).fold(f64::MAX, f64::min)
    }

    pub fn fits(&self, inputs: usize) -> bool {
        let form = |Form(direction, _, radius): &Form| {
            *radius > 1e-100 && direction.iter().all(|&(feature, _)| feature < self.features.len())
        };
        let limit = |limit: &Limit| !limit.forms.is_empty() && limit.forms.iter().all(form);
        self.features.iter().all(|feature| feature.input < inputs)
            && !self.features.is_empty()
            && !self.cells.is_empty()
            && self.cells.iter().all(|cell| !cell.is_empty() && cell.iter().all(limit))
    }
}
