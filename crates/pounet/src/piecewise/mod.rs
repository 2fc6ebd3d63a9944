//! One polynomial for each box of a grid in up to three inputs: what every spline model compiles to.

mod axis;
mod chain;
mod grid;
mod recut;

use fearless_simd::Simd;

use crate::kernels::gathered::{WIDTH, one_series_at, series_at};
use crate::kernels::{Aligned, vectorised};
use crate::polynomial::series;

pub(crate) use crate::kernels::tensor::places;
pub(crate) use axis::Axis;
pub use chain::Continuity;
pub(crate) use chain::{Chain, Piece};
pub(crate) use grid::Grid;

/// One output's tensor-product Chebyshev series on each box.
#[derive(Clone, Debug)]
pub(crate) struct Piecewise {
    /// One more than the degree in each input.
    orders: Vec<usize>,
    /// Box after box, the last input fastest both among boxes and within one, and padded within one.
    table: Aligned,
}

impl Piecewise {
    /// `series` gives each box's coefficients, the last input fastest. In one input they may stop short.
    pub fn new(orders: Vec<usize>, boxes: impl Iterator<Item = Vec<f64>>) -> Self {
        let (last, mut table) = (orders[orders.len() - 1], Aligned::new(64));
        for series in boxes {
            for row in series.chunks(last) {
                table.extend_from_slice(row);
                table.resize(table.len() + last.next_multiple_of(WIDTH) - row.len(), 0.0);
            }
        }
        Self { orders, table }
    }

    pub fn orders(&self) -> &[usize] {
        &self.orders
    }

    /// The orders as they are stored, as if there were three inputs.
    #[inline]
    fn shape(&self) -> [usize; 3] {
        let order = |from_last: usize| self.orders.iter().nth_back(from_last).copied().unwrap_or(1);
        [order(2), order(1), order(0).next_multiple_of(WIDTH)]
    }

    /// Operations for one value.
    pub fn operations(&self) -> usize {
        2 * self.shape().iter().product::<usize>()
    }

    /// Each box's place along every axis, with its coefficients.
    pub fn boxes<'a>(&'a self, axes: &'a [Axis]) -> impl Iterator<Item = (Vec<usize>, Vec<f64>)> + 'a {
        let (shape, last) = (self.shape(), self.orders[self.orders.len() - 1]);
        let unpadded = move |stored: &[f64]| stored.chunks(shape[2]).flat_map(|row| &row[..last]).copied().collect();
        places(axes.iter().map(Axis::len).collect()).zip(self.table.chunks(shape.iter().product()).map(unpadded))
    }

    pub fn derivative(&self, axes: &[Axis], input: usize) -> Self {
        let boxes = self.boxes(axes).map(|(place, coefficients)| {
            let (_, radius) = axes[input].frame(place[input]);
            map_lines(&coefficients, &self.orders, input, |line| {
                series::derivative(line).iter().map(|c| c / radius).collect()
            })
        });
        Self::new(self.orders.clone(), boxes)
    }

    /// The integral over a box of the function times a power of `scale · u + shift` for each input.
    pub fn moment(&self, axes: &[Axis], bounds: &[(f64, f64)], powers: &[usize], units: &[(f64, f64)]) -> f64 {
        let along = |input: usize| {
            let (axis, (from, to), (scale, shift)) = (&axes[input], bounds[input], units[input]);
            let ((first, start), (last, end)) = (axis.locate(from), axis.locate(to));
            let piece = |piece: usize| {
                let (center, radius) = axis.frame(piece);
                let range = (if piece == first { start } else { -1.0 }, if piece == last { end } else { 1.0 });
                let moments =
                    series::moments(self.orders[input], range, powers[input], (scale * radius, scale * center + shift));
                moments.iter().map(|moment| moment * radius).collect()
            };
            (0..axis.len()).map(|index| (first..=last).contains(&index).then(|| piece(index))).collect()
        };
        let weights: Vec<Vec<Option<Vec<f64>>>> = (0..axes.len()).map(along).collect();
        let of_box = |(place, coefficients): (Vec<usize>, Vec<f64>)| {
            let contract = |tensor: Vec<f64>, (weights, &piece): (&Vec<Option<Vec<f64>>>, &usize)| {
                let weights = weights[piece].as_ref()?;
                Some(
                    tensor
                        .chunks(weights.len())
                        .map(|line| line.iter().zip(weights).map(|(c, weight)| c * weight).sum())
                        .collect(),
                )
            };
            Some(weights.iter().zip(&place).rev().try_fold(coefficients, contract)?[0])
        };
        self.boxes(axes).filter_map(of_box).sum()
    }

    /// Writes the value of each table at one point.
    #[inline]
    pub fn at_point(tables: &[Self], axes: &[Axis], u: &[f64], out: &mut [f64]) {
        let (mut index, mut t) = (0, [0.0; 3]);
        for ((axis, t), &u) in axes.iter().zip(&mut t[3 - axes.len()..]).zip(u) {
            let piece;
            (piece, *t) = axis.locate(u);
            index = index * axis.len() + piece;
        }
        vectorised!(simd => for (table, out) in tables.iter().zip(out) {
            let shape = table.shape();
            *out = one_series_at(simd, &table.table[index * shape[0] * shape[1] * shape[2]..], shape, t);
        });
    }

    /// Writes the values at points that [`Located::find`] has found.
    #[inline]
    pub fn values(&self, located: &[Located], out: &mut [f64]) {
        vectorised!(simd => self.values_in(simd, located, out));
    }

    #[inline(always)]
    fn values_in<S: Simd>(&self, simd: S, located: &[Located], out: &mut [f64]) {
        let shape = self.shape();
        let size = shape[0] * shape[1] * shape[2];
        for (points, out) in located.iter().zip(out.as_chunks_mut::<WIDTH>().0) {
            let mut starts = points.boxes;
            starts.iter_mut().for_each(|start| *start *= size);
            *out = series_at(simd, &self.table, &starts, shape, &points.t);
        }
    }
}

/// The boxes of some points, and their coordinates there.
#[derive(Clone, Copy, Default)]
pub(crate) struct Located {
    boxes: [usize; WIDTH],
    t: [[f64; WIDTH]; 3],
}

impl Located {
    /// Fills each group from the next points. `u` gives one input's values at all of them.
    #[inline]
    pub fn find<'a>(groups: &mut [Self], axes: &[Axis], u: impl Fn(usize) -> &'a [f64]) {
        vectorised!(simd => {
            for (input, axis) in axes.iter().enumerate() {
                for (group, u) in groups.iter_mut().zip(u(input).as_chunks::<WIDTH>().0) {
                    let pieces;
                    (pieces, group.t[3 - axes.len() + input]) = axis.locate_all(simd, u);
                    for (index, piece) in group.boxes.iter_mut().zip(pieces) {
                        *index = if input == 0 { piece } else { *index * axis.len() + piece };
                    }
                }
            }
        });
    }
}

/// Replaces each line of a tensor along one axis. A shorter line is filled with zeros.
pub(crate) fn map_lines(tensor: &[f64], sides: &[usize], axis: usize, map: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let (stride, mut mapped) = (sides[axis + 1..].iter().product::<usize>(), vec![0.0; tensor.len()]);
    for start in (0..tensor.len()).filter(|index| (index / stride).is_multiple_of(sides[axis])) {
        let line: Vec<f64> = tensor[start..].iter().step_by(stride).take(sides[axis]).copied().collect();
        mapped[start..].iter_mut().step_by(stride).zip(map(&line)).for_each(|(slot, value)| *slot = value);
    }
    mapped
}
