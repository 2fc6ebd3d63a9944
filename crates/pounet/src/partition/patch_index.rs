//! Sorts a batch of points by patch. An even grid lists the candidates, so few branches depend on a point.

use super::patches::{Extent, Tree};
use crate::kernels::tensor::places;

/// Squares of the grid for each patch, and in all.
const SQUARES: (usize, usize) = (64, 1 << 17);
/// With more candidates than this for each input, the tree is quicker.
const CROWDED: usize = 8;

/// Lists of numbers, one after another.
#[derive(Clone, Debug)]
pub(crate) struct Lists {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    /// From pairs of a list and an item of it.
    fn new(count: usize, pairs: &[(u32, u32)]) -> Self {
        let (mut starts, mut items) = (vec![0; count + 2], vec![0; pairs.len()]);
        pairs.iter().for_each(|&(list, _)| starts[list as usize + 2] += 1);
        (1..starts.len()).for_each(|list| starts[list] += starts[list - 1]);
        for &(list, item) in pairs {
            let next = &mut starts[list as usize + 1];
            (items[*next as usize], *next) = (item, *next + 1);
        }
        starts.pop();
        Self { starts, items }
    }

    #[inline(always)]
    fn list(&self, list: usize) -> &[u32] {
        &self.items[self.starts[list] as usize..self.starts[list + 1] as usize]
    }

    pub fn lists(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.starts.len() - 1).map(|list| self.list(list))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PatchIndex {
    side: usize,
    /// For each input, where the grid starts and its squares in a unit.
    axes: Vec<(f64, f64)>,
    candidates: Lists,
    /// Every patch's box.
    boxes: Extent,
}

impl PatchIndex {
    pub fn new(tree: &Tree, extent: &[(f64, f64)]) -> Self {
        let side = ((SQUARES.0 * tree.supports.len()).min(SQUARES.1) as f64).powf(1.0 / extent.len() as f64) as usize;
        let axes: Vec<_> = extent.iter().map(|&(low, high)| (low, side as f64 / (high - low))).collect();
        let mut pairs = Vec::new();
        for (patch, support) in (0..).zip(&tree.supports) {
            let span = |(&axis, &(low, high))| (along(axis, side, low), along(axis, side, high));
            let spans: Vec<_> = axes.iter().zip(&support.extent).map(span).collect();
            for place in places(spans.iter().map(|(first, last)| last.saturating_sub(*first) + 1).collect()) {
                let square = place.iter().zip(&spans).fold(0, |square, (step, span)| square * side + span.0 + step);
                pairs.push((square as u32, patch));
            }
        }
        let boxes = tree.supports.iter().flat_map(|support| support.extent.clone()).collect();
        Self { side, axes, candidates: Lists::new(side.pow(extent.len() as u32), &pairs), boxes }
    }

    /// For each patch, the rows of `u` that it covers.
    pub fn sort(&self, tree: &Tree, u: &[f64]) -> Lists {
        // The compiler unrolls the loops over inputs if it knows how many there are.
        let pairs = match self.axes.len() {
            2 => self.pairs(tree, u, 2),
            3 => self.pairs(tree, u, 3),
            inputs => self.pairs(tree, u, inputs),
        };
        Lists::new(tree.supports.len(), &pairs)
    }

    #[inline(always)]
    fn pairs(&self, tree: &Tree, u: &[f64], inputs: usize) -> Vec<(u32, u32)> {
        let square = |point: &[f64]| {
            point.iter().zip(&self.axes).fold(0, |square, (&u, &axis)| square * self.side + along(axis, self.side, u))
        };
        // Looking every square up first lets the reads overlap.
        let lists: Vec<_> = u.chunks_exact(inputs).map(|point| self.candidates.list(square(point))).collect();
        let (mut pairs, mut filled, mut crowded) = (Vec::new(), 0, Vec::new());
        for ((row, point), candidates) in (0..).zip(u.chunks_exact(inputs)).zip(lists) {
            if candidates.len() > CROWDED * inputs {
                tree.each_patch(point, |patch| crowded.push((patch as u32, row)));
                continue;
            }
            if pairs.len() < filled + candidates.len() {
                pairs.resize(filled + candidates.len() + u.len(), (0, 0));
            }
            for &patch in candidates {
                let sides = self.boxes[patch as usize * inputs..][..inputs].iter().zip(point);
                pairs[filled] = (patch, row);
                filled += usize::from(sides.fold(true, |holds, ((low, high), u)| holds & (low <= u) & (u <= high)));
            }
        }
        pairs.truncate(filled);
        pairs.extend(crowded);
        pairs
    }
}

#[inline(always)]
fn along((start, scale): (f64, f64), side: usize, u: f64) -> usize {
    (((u - start) * scale) as u32 as usize).min(side - 1)
}
