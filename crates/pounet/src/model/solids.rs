//! Domains with boxes cut out, held as the boxes that are left, and those with holes in their data.

use super::{Model, Outside};
use crate::net::Region;

/// Numbers of one point, held on the stack.
pub(super) type Small<T> = smallvec::SmallVec<[T; 256]>;

impl Model {
    pub(crate) fn with_solids(self, solids: Vec<Vec<(f64, f64)>>) -> Self {
        Self { solids, ..self }
    }

    pub(crate) fn with_region(self, region: Option<Region>) -> Self {
        Self { region, ..self }
    }

    /// Boxes that make up the domain, where some are cut out of it. Otherwise there are none.
    pub fn solids(&self) -> &[Vec<(f64, f64)>] {
        &self.solids
    }

    /// Whether a point is in the domain, its outline included, or in the margin, and the model has data there.
    #[inline]
    pub(super) fn holds(&self, point: &[f64]) -> bool {
        let within = |solid: &Vec<(f64, f64)>| solid.iter().zip(point).all(|((low, high), x)| low <= x && x <= high);
        self.inputs.iter().zip(point).all(|(input, &x)| input.holds(x))
            && (self.solids.is_empty() || self.solids.iter().any(within))
            && self.has_data_at(point)
    }

    fn has_data_at(&self, point: &[f64]) -> bool {
        self.region.as_ref().is_none_or(|region| region.holds(|input| self.inputs[input].scaled(point[input])))
    }

    /// Whether some points of the box have no value. Under the other rules, a hole in the data costs no time.
    #[inline]
    pub(super) fn refuses_holes(&self) -> bool {
        self.region.is_some() && matches!(self.outside, Outside::Nan | Outside::Error)
    }

    /// Whether the net's own value stands. On a solid's upper side it may be that of the cut-out beyond.
    #[inline]
    pub(super) fn is_plain(&self, point: &[f64]) -> bool {
        let within = |solid: &Vec<(f64, f64)>| solid.iter().zip(point).all(|((low, high), x)| low <= x && x < high);
        if self.solids.is_empty() {
            self.inputs.iter().zip(point).all(|(input, &x)| input.holds(x))
                && (!self.refuses_holes() || self.has_data_at(point))
        } else {
            self.solids.iter().any(within)
        }
    }

    /// Appends the nearest point whose value is plain, and how far the given one is beyond the domain in each input.
    pub(super) fn nearest(&self, point: &[f64], near: &mut Small<f64>, beyond: &mut Small<f64>) {
        let distance = |solid: &&Vec<(f64, f64)>| {
            solid
                .iter()
                .zip(point)
                .zip(&self.inputs)
                .map(|((&(low, high), &x), input)| (input.nearest(x) - x.clamp(low, high)).powi(2))
                .sum::<f64>()
        };
        let solid = self.solids.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        for (index, (input, &x)) in self.inputs.iter().zip(point).enumerate() {
            let (low, high) = solid.map_or(input.reach, |solid| solid[index]);
            let inside = if solid.is_some() { input.just_below(high) } else { high };
            near.push(x.max(low).min(inside));
            beyond.push(x - x.clamp(low, high));
        }
    }

    /// The parts of a box that are in the domain.
    pub(crate) fn parts(&self, bounds: &[(f64, f64)]) -> Vec<Vec<(f64, f64)>> {
        let overlap = |solid: &Vec<(f64, f64)>| {
            solid
                .iter()
                .zip(bounds)
                .map(|(a, b)| Some((a.0.max(b.0), a.1.min(b.1))).filter(|(low, high)| low < high))
                .collect()
        };
        if self.solids.is_empty() { vec![bounds.to_vec()] } else { self.solids.iter().filter_map(overlap).collect() }
    }
}
