//! The rows in one box of the tree, held as their numbers in the caller's table.

use super::survey::scramble;
use crate::data::Data;
use crate::model::{Input, Output};
use crate::partition::{Cut, Support};
use crate::train::{Row, Rows};

/// Rows that the place of a cut is told from.
const LOOKED_AT: usize = 2048;
/// Each side of a cut keeps at least this share of the rows.
const LEAST_SHARE: f64 = 0.15;
const FEWEST_LEVELS: usize = 8;
/// A ramp reaches over at least this share of the rows, and at most this share of its box.
const RAMP_SHARE: f64 = 0.004;
const WIDEST: f64 = 0.15;

/// A table in the net's units.
#[derive(Clone, Copy)]
pub(super) struct Scaled<'a> {
    pub data: &'a Data<'a>,
    pub inputs: &'a [Input],
    pub outputs: &'a [Output],
    pub mean_weight: f64,
    /// The layers of rows that a ramp reaches over.
    pub layers: f64,
}

impl Scaled<'_> {
    #[inline]
    pub fn u(&self, row: u32, input: usize) -> f64 {
        self.inputs[input].scaled(self.data.x[row as usize * self.inputs.len() + input])
    }

    pub fn rows(&self, picks: &[u32]) -> Rows {
        self.means(picks.len(), |index| &picks[index..=index])
    }

    fn means<'g>(&self, count: usize, group: impl Fn(usize) -> &'g [u32] + Sync) -> Rows {
        Rows::build(self.inputs.len(), self.outputs.len(), count, |index, Row { u, y, weight }| {
            u.iter_mut().enumerate().for_each(|(input, u)| *u = self.u(group(index)[0], input));
            y.fill(0.0);
            for row in group(index).iter().map(|&row| row as usize) {
                let own = (self.data.weight(row) / self.mean_weight).max(1e-200);
                *weight += own;
                for ((y, output), value) in y.iter_mut().zip(self.outputs).zip(self.data.y(row)) {
                    *y += own / *weight * ((value - output.offset) / output.scale - *y);
                }
            }
        })
    }

    /// As [`Self::rows`], with those that share their inputs made into one.
    pub fn merged(&self, picks: &[u32]) -> Rows {
        let (mut picks, x) = (picks.to_vec(), |row: u32| self.data.x(row as usize));
        picks.sort_by(|&a, &b| x(a).partial_cmp(x(b)).unwrap_or(std::cmp::Ordering::Equal));
        let groups: Vec<&[u32]> = picks.chunk_by(|&a, &b| x(a) == x(b)).collect();
        self.means(groups.len(), |index| groups[index])
    }

    /// A cut across one input, in the middle of the box unless that would leave a side nearly empty.
    /// The members stand for `rows` rows.
    pub fn cut(&self, members: &[u32], rows: usize, support: &Support, input: usize) -> Option<Cut> {
        let mut values: Vec<f64> = spread(members, LOOKED_AT, 0).0.iter().map(|&row| self.u(row, input)).collect();
        values.sort_unstable_by(f64::total_cmp);
        let ((low, high), quantile) = (support.extent[input], |share: f64| {
            values[((share * values.len() as f64) as usize).min(values.len() - 1)]
        });
        let at = (0.5 * (low + high)).clamp(quantile(LEAST_SHARE), quantile(1.0 - LEAST_SHARE));
        let rank = values.partition_point(|&u| u < at) as f64 / values.len() as f64;
        // The spacing of the rows, were they as dense everywhere as they are beside the cut.
        let length = (quantile(rank + 0.1) - quantile(rank - 0.1)) / 0.2;
        let others: f64 = support
            .extent
            .iter()
            .enumerate()
            .filter(|&(other, (low, high))| other != input && low < high)
            .map(|(_, (low, high))| (high - low) / length)
            .product();
        let spacing = length * (others / rows as f64).powf(1.0 / support.varying().max(1) as f64);
        // On a grid, the ramp must reach the next level, and each side keep several.
        let next = values.partition_point(|&u| u < at).clamp(1, values.len().max(2) - 1);
        let gap = values.get(next).map_or(0.0, |above| above - values[next - 1]);
        let widest = WIDEST * (high - low);
        let reach = (self.layers * spacing)
            .max(RAMP_SHARE * length)
            .max(self.layers * gap)
            .min(widest)
            .min(0.5 * (at - low).min(high - at));
        if values.chunk_by(|a, b| a == b).count() < FEWEST_LEVELS {
            return None;
        }
        let kept = |upper: usize| values.iter().filter(|&&u| Cut { input, at, reach }.sides(u)[upper]).count();
        (reach > 1e-12 && (0..2).all(|upper| (1..values.len()).contains(&kept(upper)))).then_some(Cut {
            input,
            at,
            reach,
        })
    }

    /// A cut across the input whose turn it is at this depth, or else across the next that allows one.
    pub fn cut_in_turn(&self, members: &[u32], support: &Support) -> Option<Cut> {
        let inputs = support.extent.len();
        (0..inputs).find_map(|turn| self.cut(members, members.len(), support, (support.depth + turn) % inputs))
    }

    pub fn split(&self, members: Vec<u32>, cut: Cut) -> [Vec<u32>; 2] {
        // Both are written and one kept, since a branch would be a coin's toss. The lower side reuses the parent's room.
        let (mut lower, mut upper, mut kept) = (members, Vec::new(), 0);
        let mut buffer = [0; 1024];
        for start in (0..lower.len()).step_by(buffer.len()) {
            let mut filled = 0;
            for at in start..lower.len().min(start + buffer.len()) {
                let (row, sides) = (lower[at], cut.sides(self.u(lower[at], cut.input)));
                (lower[kept], buffer[filled]) = (row, row);
                (kept, filled) = (kept + usize::from(sides[0]), filled + usize::from(sides[1]));
            }
            upper.extend_from_slice(&buffer[..filled]);
        }
        lower.truncate(kept);
        lower.shrink_to_fit();
        [lower, upper]
    }
}

/// About `count` members, one at random from each run of as many, and their positions.
pub(super) fn spread(members: &[u32], count: usize, seed: u64) -> (Vec<u32>, Vec<usize>) {
    let count = if 4 * count > 3 * members.len() { members.len() } else { count };
    let position = |run: usize| {
        let (start, end) = (run * members.len() / count, (run + 1) * members.len() / count);
        start + scramble(seed ^ (run as u64) << 20) as usize % (end - start)
    };
    (0..count).map(position).map(|position| (members[position], position)).unzip()
}
