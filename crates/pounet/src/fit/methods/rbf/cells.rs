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
pub(super) struct CellMoments {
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
pub(super) fn cell_moments(net: &Net<Rbf>, rows: &Rows, squares: &[f64]) -> Vec<CellMoments> {
    let (zeros, support) = (vec![0.0; rows.inputs()], vec![(1.0, -1.0); rows.inputs()]);
    let mut moments =
        vec![
            CellMoments { rows: 0.0, error: 0.0, presence: 0.0, mean: zeros.clone(), deviation: zeros, support };
            net.cells()
        ];
    let stride = visit_blocks(&net.partition, rows, squares, |u, weights, squares| {
        for (own, weight) in moments.iter_mut().zip(weights) {
            own.rows += dot(weight, &[1.0; BLOCK]);
            own.error += dot(weight, squares);
            own.presence += dot(weight, weight);
            for (input, u) in u.iter().enumerate() {
                own.mean[input] += dot(weight, u);
                own.deviation[input] += dot(&product(weight, u), u);
            }
        }
    });
    for own in &mut moments {
        let total = own.rows.max(f64::MIN_POSITIVE);
        for (mean, deviation) in own.mean.iter_mut().zip(&mut own.deviation) {
            *mean /= total;
            *deviation = (*deviation / total - *mean * *mean).max(0.0).sqrt();
        }
        own.presence = (2.0 * own.presence / total).clamp(1e-100, 1.0);
        own.rows *= stride / own.presence;
        own.error /= own.presence;
    }
    if net.cells() > 1 && net.degree() >= STEEP_DEGREE {
        visit_blocks(&net.partition, rows, squares, |u, weights, _| {
            for ((own, weight), polynomial) in moments.iter_mut().zip(weights).zip(&net.polynomials) {
                own.widen_support(polynomial.terms.degree(), u, weight);
            }
        });
    }
    moments
}

impl CellMoments {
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
pub(super) fn worst_cells(moments: &[CellMoments], fewest_rows: f64, share: f64, most: usize) -> Vec<usize> {
    let mut cells: Vec<usize> = (0..moments.len()).filter(|&cell| moments[cell].rows >= fewest_rows).collect();
    cells.sort_by(|&a, &b| {
        moments[b].error.total_cmp(&moments[a].error).then(moments[b].rows.total_cmp(&moments[a].rows))
    });
    let mut left = share * moments.iter().map(|own| own.error).sum::<f64>();
    let wanted = |&cell: &usize| {
        let more = left >= 0.0;
        left -= moments[cell].error;
        more
    };
    cells.into_iter().take_while(wanted).take(most).collect()
}

/// The same function with each cell in a frame that covers it. With `drop_empty`, cells that hold no
/// row go, and so do their moments.
pub(super) fn reframe(net: &Net<Rbf>, moments: &mut Vec<CellMoments>, drop_empty: bool) -> Net<Rbf> {
    let stays = |own: &CellMoments| !drop_empty || own.rows != 0.0;
    let cells = net.partition.logits().iter().zip(&net.polynomials).zip(&*moments).filter(|(_, own)| stays(own));
    let (logits, polynomials) = cells
        .map(|((logit, polynomial), own)| match own.frame().filter(|_| net.cells() > 1) {
            Some(frame) => (logit.reframed(&frame), polynomial.reframed(&frame)),
            None => (logit.clone(), polynomial.clone()),
        })
        .unzip();
    moments.retain(stays);
    Net { partition: Rbf::new(net.partition.metric(), logits), polynomials }
}
