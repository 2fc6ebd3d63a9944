//! Where a box is cut, and which of its rows go to each side.

use crate::fit::prepare::{Source, spread};
use crate::partition::{Cut, Extent, Support, Tree};

/// Rows that the place of a cut is told from.
const LOOKED_AT: usize = 2048;
/// Each side of a cut keeps at least this share of the rows.
const LEAST_SHARE: f64 = 0.15;
const FEWEST_LEVELS: usize = 8;
/// A ramp reaches over at least this share of the rows, and at most this share of its box.
const RAMP_SHARE: f64 = 0.004;
const WIDEST: f64 = 0.15;
/// Layers of rows that a ramp reaches over: as a rule, and where parameters are short.
const LAYERS: (f64, f64) = (1.5, 0.5);

#[derive(Clone, Copy)]
pub(crate) struct Cutter<'a> {
    pub source: &'a Source<'a>,
    layers: f64,
}

impl<'a> Cutter<'a> {
    pub fn new(source: &'a Source<'a>, saves_parameters: bool) -> Self {
        Self { source, layers: if saves_parameters { LAYERS.1 } else { LAYERS.0 } }
    }

    /// Cuts a box into tiles of about `most` rows, for a table of so many of which the source is a sample.
    pub fn tiles(&self, extent: Extent, rows: usize, most: usize) -> Tree {
        let (mut open, mut cuts) = (vec![(self.source.data.usable(), Support::new(extent.clone()))], Vec::new());
        while let Some((members, support)) = open.pop() {
            let (rows, width) = (members.len() * rows / self.source.data.rows(), |input: usize| {
                support.extent[input].1 - support.extent[input].0
            });
            let may_cut = rows > most.max(1000) && members.len() > 8 && support.depth < 24;
            let mut order: Vec<usize> = (0..extent.len()).filter(|_| may_cut).collect();
            order.sort_by(|&a, &b| width(b).total_cmp(&width(a)));
            cuts.push(order.into_iter().find_map(|input| self.cut(&members, rows, &support, input)));
            if let Some(&Some(cut)) = cuts.last() {
                open.extend(self.split(members, cut).into_iter().zip(support.halves(cut)).rev());
            }
        }
        Tree::new(&cuts, extent).expect("each cut has a width and two sides")
    }

    /// A cut across one input, in the middle of the box unless that would leave a side nearly empty.
    /// The members stand for `rows` rows.
    pub fn cut(&self, members: &[u32], rows: usize, support: &Support, input: usize) -> Option<Cut> {
        let mut values: Vec<f64> =
            spread(members, LOOKED_AT, 0).0.iter().map(|&row| self.source.u(row, input)).collect();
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

    pub fn split(&self, members: Vec<u32>, cut: Cut) -> [Vec<u32>; 2] {
        // Both are written and one kept, since a branch would be a coin's toss. The lower side reuses the parent's room.
        let (mut lower, mut upper, mut kept) = (members, Vec::new(), 0);
        let mut buffer = [0; 1024];
        for start in (0..lower.len()).step_by(buffer.len()) {
            let mut filled = 0;
            for at in start..lower.len().min(start + buffer.len()) {
                let (row, sides) = (lower[at], cut.sides(self.source.u(lower[at], cut.input)));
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
