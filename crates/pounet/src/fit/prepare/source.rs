//! Reads the caller's rows in the net's coordinates. Rows are held as their numbers, so nothing large is copied.

use std::ops::Range;

use rayon::prelude::*;

use super::coordinates::Coordinates;
use crate::data::Data;
use crate::train::{Row, Rows};

#[derive(Clone)]
pub(crate) struct Source<'a> {
    pub data: &'a Data<'a>,
    pub coordinates: Coordinates,
    /// Divides the weights.
    pub weight_unit: f64,
}

impl Source<'_> {
    #[inline]
    pub fn u(&self, row: u32, axis: usize) -> f64 {
        self.coordinates.axes[axis].at(self.data.x(row as usize))
    }

    fn weight(&self, row: u32) -> f64 {
        (self.data.weight(row as usize) / self.weight_unit).max(1e-200)
    }

    /// A weighted mean, which is exact when all values are the same.
    fn mean(&self, rows: &[u32], value: impl Fn(usize) -> f64) -> f64 {
        let add = |(mean, total): (f64, f64), &row: &u32| {
            let total = total + self.weight(row);
            (mean + self.weight(row) / total * (value(row as usize) - mean), total)
        };
        if let [row] = rows { value(*row as usize) } else { rows.iter().fold((0.0, 0.0), add).0 }
    }

    pub fn rows(&self, picks: &[u32]) -> Rows {
        self.means(&picks.chunks(1).collect::<Vec<_>>())
    }

    /// One row for each group that shares its inputs, with the mean output and the total weight.
    pub fn means(&self, groups: &[&[u32]]) -> Rows {
        let Self { data, coordinates, .. } = self;
        Rows::build(coordinates.axes.len(), coordinates.outputs.len(), groups.len(), |index, Row { u, y, weight }| {
            let group = groups[index];
            u.iter_mut().enumerate().for_each(|(axis, u)| *u = self.u(group[0], axis));
            y.iter_mut()
                .zip(&coordinates.outputs)
                .for_each(|(y, output)| *y = self.mean(group, |row| output.at(data.y(row))));
            *weight = group.iter().map(|&row| self.weight(row)).sum();
        })
    }

    /// As [`Self::means`]. If the table has gradients, a row for each slope follows each. Over about half the way
    /// to the next of so many distinct rows, a slope's error counts as a value's does.
    pub fn with_slopes(&self, groups: &[&[u32]], distinct_rows: usize) -> Rows {
        let (values, Self { data, coordinates, .. }) = (self.means(groups), self);
        let Some(gradients) = data.gradients else { return values };
        let (inputs, x) = (data.inputs(), |group: usize| data.x(groups[group][0] as usize));
        let slope = |group: usize, output: usize, input: usize| {
            let output = &coordinates.outputs[output];
            let at = |row: usize| {
                gradients[(row * data.outputs() + output.column) * inputs + input] * output.rate(data.y(row))
            };
            self.mean(groups[group], at) * coordinates.stride(x(group), input)
        };
        let tangent = |group: usize, input: usize, axis: usize| coordinates.tangent(x(group), input, axis);
        values.with_slopes(inputs, 0.5 * (distinct_rows as f64).powf(-1.0 / inputs as f64), tangent, slope)
    }

    /// Calls `visit` with some rows in groups that share their inputs.
    pub fn grouped<R>(&self, picks: &[u32], visit: impl FnOnce(&[&[u32]]) -> R) -> R {
        let (mut picks, x) = (picks.to_vec(), |row: u32| self.data.x(row as usize));
        picks.sort_by(|&a, &b| x(a).partial_cmp(x(b)).unwrap_or(std::cmp::Ordering::Equal));
        visit(&groups_of(self.data, &picks).into_iter().map(|group| &picks[group]).collect::<Vec<_>>())
    }

    /// For each output, the RMS distance of rows from the mean of their group.
    pub fn scatter<'g>(&self, groups: impl ExactSizeIterator<Item = &'g [u32]> + Clone) -> Vec<f64> {
        let (count, repeated) = (groups.len() as f64, groups.filter(|group| group.len() > 1).collect::<Vec<_>>());
        let of_output = |output: &super::coordinates::Target| {
            let (y, mut squares) = (|row: usize| output.at(self.data.y(row)), 0.0);
            for group in &repeated {
                let mean = self.mean(group, y);
                squares += group.iter().map(|&row| self.weight(row) * (y(row as usize) - mean).powi(2)).sum::<f64>();
            }
            (squares / count).sqrt()
        };
        self.coordinates.outputs.iter().map(of_output).collect()
    }

    /// Sorts things that each stand at a row as the leaves of a k-d tree. In one input they must be sorted already.
    pub fn order_in_space<T: Send>(&self, items: &mut [T], row: &(impl Fn(&T) -> u32 + Sync)) {
        let axes = self.coordinates.axes.len();
        if items.len() <= 2 || axes == 1 {
            return;
        }
        let extent = |axis: usize| {
            let some = items.iter().step_by(items.len().div_ceil(32)).map(|item| self.u(row(item), axis));
            let (low, high) = some.fold((f64::MAX, f64::MIN), |(low, high), u| (u.min(low), u.max(high)));
            (axis, high - low)
        };
        let ((widest, _), middle) =
            ((0..axes).map(extent).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default(), items.len() / 2);
        items.select_nth_unstable_by(middle, |a, b| self.u(row(a), widest).total_cmp(&self.u(row(b), widest)));
        let (left, right) = items.split_at_mut(middle);
        if middle > 1000 {
            rayon::join(|| self.order_in_space(left, row), || self.order_in_space(right, row));
        } else {
            self.order_in_space(left, row);
            self.order_in_space(right, row);
        }
    }

    /// For each of so many places among some rows, the nearest `size` of them, the nearest first.
    pub fn neighbourhoods(&self, rows: &[u32], places: usize, size: usize, seed: u64) -> Vec<Rows> {
        let around = |&center: &u32| {
            let center: Vec<f64> = (0..self.coordinates.axes.len()).map(|axis| self.u(center, axis)).collect();
            let (mut nearest, mut furthest) = (Vec::<(f64, u32)>::new(), f64::INFINITY);
            for &row in rows {
                // In the largest norm, so that a neighbourhood fills the box that a polynomial is fitted in.
                let distance =
                    center.iter().enumerate().fold(0.0, |most, (axis, u)| (self.u(row, axis) - u).abs().max(most));
                nearest.extend((distance < furthest).then_some((distance, row)));
                if nearest.len() == 2 * size {
                    furthest = nearest.select_nth_unstable_by(size, |a, b| a.0.total_cmp(&b.0)).1.0;
                    nearest.truncate(size);
                }
            }
            nearest.sort_by(|a, b| a.0.total_cmp(&b.0));
            self.rows(&nearest.iter().take(size).map(|&(_, row)| row).collect::<Vec<_>>())
        };
        spread(rows, places.min(4 * rows.len() / size + 1), seed).0.par_iter().map(around).collect()
    }
}

/// The ranges of some sorted rows that share their inputs.
pub(super) fn groups_of(data: &Data<'_>, rows: &[u32]) -> Vec<Range<usize>> {
    let mut end = 0;
    let span = |group: &[u32]| {
        end += group.len();
        end - group.len()..end
    };
    rows.chunk_by(|&a, &b| data.x(a as usize) == data.x(b as usize)).map(span).collect()
}

/// About `count` of some rows, one at random from each run of as many, and their positions.
pub(crate) fn spread(rows: &[u32], count: usize, seed: u64) -> (Vec<u32>, Vec<usize>) {
    let count = if 4 * count > 3 * rows.len() { rows.len() } else { count };
    let position = |run: usize| {
        let (start, end) = (run * rows.len() / count, (run + 1) * rows.len() / count);
        start + scramble(seed ^ (run as u64) << 20) as usize % (end - start)
    };
    (0..count).map(position).map(|position| (rows[position], position)).unzip()
}

/// SplitMix64's finaliser.
pub(crate) fn scramble(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
