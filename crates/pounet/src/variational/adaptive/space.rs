//! Numbers the continuous piecewise polynomials on a mesh, which cracks and cut-outs may part.

use std::ops::Range;

use smallvec::SmallVec;

use super::mesh::{Interval, Mesh};
use super::shape::Shape;
use crate::piecewise::places;
use crate::variational::problem::Bounds;
use crate::variational::setting::{Setting, side_of};

/// One thing for each input.
pub(super) type Each<T> = SmallVec<[T; 3]>;

pub(super) struct Element {
    pub place: Vec<usize>,
    pub bounds: Bounds,
    pub shapes: Each<&'static Shape>,
    /// How many functions it has along each input.
    pub sides: Each<usize>,
    /// The number of each of its functions, the last input fastest.
    pub functions: Vec<usize>,
    /// The sides that an entry rules: the input, whether it is the upper, and the entry.
    pub faces: Vec<((usize, bool), usize)>,
    /// The connected part of the domain that it is in.
    pub part: usize,
}

impl Element {
    /// The sides, as if there were three inputs.
    pub fn padded_sides(&self) -> [usize; 3] {
        std::array::from_fn(|input| self.sides.get(input).copied().unwrap_or(1))
    }

    /// For each of its functions, which one it is along each input.
    pub fn indices(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        indices(self.padded_sides())
    }

    pub fn gather(&self, coefficients: &[f64]) -> Vec<f64> {
        self.functions.iter().map(|&function| coefficients[function]).collect()
    }

    /// The sum of the numbers of its corners' functions. Of integrals against each function, that is the plain integral.
    pub fn corner_sum(&self, values: &[f64]) -> f64 {
        self.indices().zip(values).filter(|(index, _)| index.iter().all(|&k| k < 2)).map(|(_, value)| value).sum()
    }

    pub fn radius(&self, input: usize) -> f64 {
        0.5 * (self.bounds[input].1 - self.bounds[input].0)
    }

    /// Its volume over that of [−1, 1] in each input.
    pub fn jacobian(&self) -> f64 {
        (0..self.sides.len()).map(|input| self.radius(input)).product()
    }
}

pub(super) fn indices([a, b, c]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..a).flat_map(move |i| (0..b).flat_map(move |j| (0..c).map(move |k| [i, j, k])))
}

pub(super) struct Space {
    pub mesh: Mesh,
    pub elements: Vec<Element>,
    /// For each box of the grid, its element unless it is cut out.
    slots: Vec<Option<usize>>,
    /// For each function, the Dirichlet entry that holds it.
    pub holders: Vec<Option<usize>>,
    /// For each function, how many elements it lives on.
    pub shares: Vec<u8>,
    /// The functions that are one at a corner. They sum to one.
    pub corners: Vec<usize>,
}

impl Space {
    pub fn new(setting: &Setting<'_>, mesh: Mesh) -> Self {
        let mut space = Self {
            elements: Vec::new(),
            slots: Vec::new(),
            holders: Vec::new(),
            shares: Vec::new(),
            corners: Vec::new(),
            mesh,
        };
        for place in places(space.mesh.axes.iter().map(Vec::len).collect()) {
            let intervals: Each<&Interval> =
                space.mesh.axes.iter().zip(&place).map(|(axis, &index)| &axis[index]).collect();
            let bounds: Bounds = intervals.iter().map(|interval| (interval.low, interval.high)).collect();
            space.slots.push(setting.geometry.holds(&bounds).then(|| {
                let (shapes, sides) =
                    intervals.iter().map(|interval| (Shape::of(interval.degree), interval.degree + 1)).unzip();
                space.elements.push(Element {
                    place,
                    bounds,
                    shapes,
                    sides,
                    functions: Vec::new(),
                    faces: Vec::new(),
                    part: 0,
                });
                space.elements.len() - 1
            }));
        }
        space.number(setting);
        space
    }

    pub fn element_at(&self, place: &[usize]) -> Option<usize> {
        let step = |slot: usize, (axis, &index): (&Vec<Interval>, &usize)| {
            (index < axis.len()).then(|| slot * axis.len() + index)
        };
        self.slots[self.mesh.axes.iter().zip(place).try_fold(0, step)?]
    }

    /// The element on the other side of one of an element's sides.
    pub fn beyond(&self, element: &Element, (input, upper): (usize, bool)) -> Option<usize> {
        let mut place: Each<usize> = element.place[..].into();
        place[input] = place[input].wrapping_add_signed(if upper { 1 } else { -1 });
        self.element_at(&place)
    }

    pub fn len(&self) -> usize {
        self.shares.len()
    }

    /// The functions that are not held.
    pub fn unknowns(&self) -> usize {
        self.holders.iter().filter(|holder| holder.is_none()).count()
    }

    /// An element has 27 parts at most: along each input, the lower end, the upper end or the inside. Parts
    /// are joined across every side but a crack, and each that is left gets its functions.
    fn number(&mut self, setting: &Setting<'_>) {
        let (inputs, count) = (self.mesh.axes.len(), self.elements.len());
        let (each, digit) =
            (3usize.pow(inputs as u32), |part: usize, input: usize| part / 3usize.pow(input as u32) % 3);
        let (mut joined, mut connected, mut held) = (Sets::new(count * each), Sets::new(count), Vec::new());
        for (index, input, upper) in
            (0..count).flat_map(|index| (0..2 * inputs).map(move |side| (index, side / 2, side % 2 == 1)))
        {
            let element = &self.elements[index];
            let (beyond, side) = (self.beyond(element, (input, upper)), side_of(&element.bounds, (input, upper)));
            let (entry, on_side) = (
                setting.geometry.entry(&side, beyond.is_some()),
                (0..each).filter(|&part| digit(part, input) == usize::from(upper)),
            );
            self.elements[index].faces.extend(entry.map(|entry| ((input, upper), entry)));
            if let Some(entry) = entry.filter(|&entry| setting.is_dirichlet(entry)) {
                held.extend(on_side.clone().map(|part| (index * each + part, entry)));
            }
            if let Some(beyond) = beyond.filter(|_| upper && entry.is_none_or(|entry| setting.is_dirichlet(entry))) {
                on_side
                    .for_each(|part| joined.join(index * each + part, beyond * each + part - 3usize.pow(input as u32)));
                connected.join(index, beyond);
            }
        }
        let (mut holders, mut starts) = (vec![None; count * each], vec![None::<Range<usize>>; count * each]);
        for (part, entry) in held.into_iter().map(|(part, entry)| (joined.root(part), entry)) {
            holders[part] = holders[part].max(Some(entry));
        }
        for (index, element) in self.elements.iter_mut().enumerate() {
            let mut next = [0; 27];
            for (part, next) in next[..each].iter_mut().enumerate() {
                let size = (0..inputs)
                    .map(|input| if digit(part, input) == 2 { element.sides[input] - 2 } else { 1 })
                    .product::<usize>();
                let root = joined.root(index * each + part);
                let functions = starts[root].get_or_insert_with(|| {
                    self.corners.extend((0..inputs).all(|input| digit(part, input) < 2).then_some(self.shares.len()));
                    self.holders.resize(self.shares.len() + size, holders[root]);
                    self.shares.resize(self.holders.len(), 0);
                    self.shares.len() - size..self.shares.len()
                });
                self.shares[functions.clone()].iter_mut().for_each(|shares| *shares += 1);
                *next = functions.start;
            }
            let function = |[i, j, k]: [usize; 3]| {
                let next = &mut next[i.min(2) + 3 * j.min(2) + 9 * k.min(2)];
                *next += 1;
                *next - 1
            };
            (element.functions, element.part) = (element.indices().map(function).collect(), connected.root(index));
        }
    }
}

/// Disjoint sets.
struct Sets(Vec<usize>);

impl Sets {
    fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
    }
}
