//! Where each cell lies, and how much of the error it holds.

use crate::kernels::{BLOCK, Block, Column, dot, product};
use crate::net::Net;
use crate::partition::{Partition, Rbf};
use crate::polynomial::Frame;
use crate::train::Rows;

/// Blocks that a survey reads at most.
const MOST_BLOCKS: usize = 256;
/// Standard deviations of a cell that its frame covers.
pub(super) const REACH: f64 = 2.5;
/// From this degree on, a polynomial grows so fast beyond its frame that the frame must cover the
/// cell's tails too.
const STEEP_DEGREE: usize = 11;
/// An input that varies less than this within a cell is constant there.
pub(super) const FLAT: f64 = 1e-7;

/// One cell's share of the rows. A faint cell counts as if its weights were scaled up to one.
#[derive(Clone)]
pub(super) struct Extent {
    /// The sum of its weights over the rows.
    pub rows: f64,
    /// The same sum, with each row's squared error as a factor.
    pub error: f64,
    /// The typical size of its weight where it has any: one, unless the cell is faint.
    pub presence: f64,
    pub mean: Vec<f64>,
    pub deviation: Vec<f64>,
    /// For a steep polynomial, the range of each input over the rows where it matters.
    support: Vec<(f64, f64)>,
}

/// Calls `visit` with the rows' inputs, each cell's weights and the rows' squared errors, for an
/// even choice of blocks. Returns how many blocks each stands for.
pub(super) fn visit_blocks(
    partition: &Rbf,
    rows: &Rows,
    squares: &[f64],
    mut visit: impl FnMut(&[Column], &[Column], &Column),
) -> f64 {
    let stride = rows.blocks().div_ceil(MOST_BLOCKS);
    let mut weights = Block::zeros(partition.cells());
    for (block, squares) in squares.chunks(BLOCK).enumerate().step_by(stride) {
        let u = rows.block(block).u;
        partition.weights(u, &mut weights);
        weights.iter_mut().for_each(|column| column[squares.len()..].fill(0.0));
        visit(u, &weights, &std::array::from_fn(|row| squares.get(row).copied().unwrap_or_default()));
    }
    stride as f64
}

/// `squares` holds each row's squared error.
pub(super) fn survey(net: &Net<Rbf>, rows: &Rows, squares: &[f64]) -> Vec<Extent> {
    let (zeros, support) = (vec![0.0; rows.inputs()], vec![(1.0, -1.0); rows.inputs()]);
    let mut extents =
        vec![
            Extent { rows: 0.0, error: 0.0, presence: 0.0, mean: zeros.clone(), deviation: zeros, support };
            net.cells()
        ];
    let stride = visit_blocks(&net.partition, rows, squares, |u, weights, squares| {
        for (extent, weight) in extents.iter_mut().zip(weights) {
            extent.rows += dot(weight, &[1.0; BLOCK]);
            extent.error += dot(weight, squares);
            extent.presence += dot(weight, weight);
            for (input, u) in u.iter().enumerate() {
                extent.mean[input] += dot(weight, u);
                extent.deviation[input] += dot(&product(weight, u), u);
            }
        }
    });
    for extent in &mut extents {
        let total = extent.rows.max(f64::MIN_POSITIVE);
        for (mean, deviation) in extent.mean.iter_mut().zip(&mut extent.deviation) {
            *mean /= total;
            *deviation = (*deviation / total - *mean * *mean).max(0.0).sqrt();
        }
        extent.presence = (2.0 * extent.presence / total).clamp(1e-100, 1.0);
        extent.rows *= stride / extent.presence;
        extent.error /= extent.presence;
    }
    if net.cells() > 1 && net.degree() >= STEEP_DEGREE {
        visit_blocks(&net.partition, rows, squares, |u, weights, _| {
            for ((extent, weight), polynomial) in extents.iter_mut().zip(weights).zip(&net.polynomials) {
                extent.widen_support(polynomial.terms.degree(), u, weight);
            }
        });
    }
    extents
}

impl Extent {
    fn widen_support(&mut self, degree: usize, u: &[Column], weight: &Column) {
        let least = 0.5 * self.presence * (-0.35 * (degree as f64 + 4.0)).exp();
        for row in (0..BLOCK).filter(|&row| degree >= STEEP_DEGREE && weight[row] > least) {
            for (range, u) in self.support.iter_mut().zip(u) {
                *range = (range.0.min(u[row]), range.1.max(u[row]));
            }
        }
    }

    /// A frame that covers the cell, unless it has too few rows to tell.
    fn frame(&self) -> Option<Frame> {
        let range = |((mean, deviation), &support): ((&f64, &f64), &(f64, f64))| {
            let usual = ((mean - REACH * deviation).max(-1.0), (mean + REACH * deviation).min(1.0));
            let (low, high) = if support.0 < support.1 { support } else { usual };
            (0.5 * (low + high), if *deviation > FLAT { 0.5 * (high - low) } else { 1.0 })
        };
        let (center, radius) = self.mean.iter().zip(&self.deviation).zip(&self.support).map(range).unzip();
        (self.rows >= 2.0).then_some(Frame { center, radius })
    }
}

/// The cells of at least `fewest_rows` that hold the most error, until they hold `share` of it or number `most`.
pub(super) fn worst_cells(extents: &[Extent], fewest_rows: f64, share: f64, most: usize) -> Vec<usize> {
    let mut cells: Vec<usize> = (0..extents.len()).filter(|&cell| extents[cell].rows >= fewest_rows).collect();
    cells.sort_by(|&a, &b| {
        extents[b].error.total_cmp(&extents[a].error).then(extents[b].rows.total_cmp(&extents[a].rows))
    });
    let mut left = share * extents.iter().map(|extent| extent.error).sum::<f64>();
    let wanted = |&cell: &usize| {
        let more = left >= 0.0;
        left -= extents[cell].error;
        more
    };
    cells.into_iter().take_while(wanted).take(most).collect()
}

/// The same function with each cell in a frame that covers it. With `drop_empty`, cells that hold no
/// row go, and so do their extents.
pub(super) fn reframe(net: &Net<Rbf>, extents: &mut Vec<Extent>, drop_empty: bool) -> Net<Rbf> {
    let stays = |extent: &Extent| !drop_empty || extent.rows != 0.0;
    let cells = net.partition.logits().iter().zip(&net.polynomials).zip(&*extents).filter(|(_, extent)| stays(extent));
    let (logits, polynomials) = cells
        .map(|((logit, polynomial), extent)| match extent.frame().filter(|_| net.cells() > 1) {
            Some(frame) => (logit.reframed(&frame), polynomial.reframed(&frame)),
            None => (logit.clone(), polynomial.clone()),
        })
        .unzip();
    extents.retain(stays);
    Net { partition: Rbf::new(net.partition.metric(), logits), polynomials }
}
