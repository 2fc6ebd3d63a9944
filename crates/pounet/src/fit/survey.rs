//! Where each cell lies, and how much of the error it holds.

use crate::kernels::{BLOCK, Block, Column, dot, product};
use crate::net::Net;
use crate::partition::{Partition, Rbf};
use crate::polynomial::Frame;
use crate::train::Rows;

/// Blocks that a survey reads at most.
const MOST_BLOCKS: usize = 256;

/// One cell's share of the rows.
#[derive(Clone)]
pub(super) struct Extent {
    /// The sum of its weights over the rows.
    pub rows: f64,
    /// The same sum, with each row's squared error as a factor.
    pub error: f64,
    mass: f64,
    /// The typical size of its weight where it has any: near one, unless the cell is faint.
    pub presence: f64,
    support: Vec<(f64, f64)>,
    pub mean: Vec<f64>,
    pub deviation: Vec<f64>,
}

/// Calls `visit` with the rows' inputs, each cell's weights and the rows' squared errors, for an
/// even choice of blocks. Returns how many blocks each stands for.
pub(super) fn visit_blocks(partition: &Rbf, rows: &Rows, squares: &[f64], mut visit: impl FnMut(&[Column], &[Column], &Column)) -> f64 {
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

pub(super) fn survey(net: &Net<Rbf>, rows: &Rows, squares: &[f64]) -> Vec<Extent> {
    let partition = &net.partition;
    let zeros = vec![0.0; rows.inputs()];
    let mut extents = vec![Extent { rows: 0.0, mass: 0.0, presence: 1.0, support: vec![(1.0, -1.0); rows.inputs()], error: 0.0, mean: zeros.clone(), deviation: zeros }; partition.cells()];
    let stride = visit_blocks(partition, rows, squares, |u, weights, squares| {
        for (extent, weight) in extents.iter_mut().zip(weights) {
            extent.rows += dot(weight, &[1.0; BLOCK]);
            extent.error += dot(weight, squares);
            extent.mass += dot(weight, weight);
            for (input, u) in u.iter().enumerate() {
                extent.mean[input] += dot(weight, u);
                extent.deviation[input] += dot(&product(weight, u), u);
            }
        }
    });
    let steep = |polynomial: &crate::polynomial::Polynomial| polynomial.terms.degree() >= crate::knob("SUPPDEG", 11.0) as usize;
    if net.polynomials.iter().any(steep) {
        visit_blocks(partition, rows, squares, |u, weights, _| {
            for ((extent, weight), polynomial) in extents.iter_mut().zip(weights).zip(&net.polynomials).filter(|(_, polynomial)| steep(polynomial)) {
                let threshold = extent.mass / extent.rows.max(f64::MIN_POSITIVE) * (-crate::knob("SUPP", 0.5) * (polynomial.terms.degree() as f64 + 4.0)).exp();
                for row in (0..BLOCK).filter(|&row| weight[row] > threshold) {
                    for (range, u) in extent.support.iter_mut().zip(u) {
                        *range = (range.0.min(u[row]), range.1.max(u[row]));
                    }
                }
            }
        });
    }
    for extent in &mut extents {
        for (mean, deviation) in extent.mean.iter_mut().zip(&mut extent.deviation) {
            *mean /= extent.rows.max(f64::MIN_POSITIVE);
            *deviation = (*deviation / extent.rows.max(f64::MIN_POSITIVE) - *mean * *mean).max(0.0).sqrt();
        }
        // A faint cell counts as if its weights were scaled up to their typical size.
        let boost = if crate::knob("BOOST", 1.0) > 0.0 { (0.5 * extent.rows / extent.mass.max(f64::MIN_POSITIVE)).max(1.0) } else { 1.0 };
        extent.presence = 1.0 / boost;
        extent.rows *= stride * boost;
        extent.error *= boost;
    }
    extents
}

impl Extent {
    /// A frame that covers the cell, unless it has too few rows to tell.
    fn frame(&self) -> Option<Frame> {
        let reach = crate::knob("REACH", 2.5);
        let range = |((mean, deviation), support): ((&f64, &f64), &(f64, f64))| {
            let (low, high) = ((mean - reach * deviation).max(-1.0), (mean + reach * deviation).min(1.0));
            let (low, high) = if support.1 > support.0 { *support } else { (low, high) };
            // An input that is constant within the cell keeps the scale of the whole table.
            (0.5 * (low + high), if *deviation > 1e-7 { 0.5 * (high - low) } else { 1.0 })
        };
        let (center, radius) = self.mean.iter().zip(&self.deviation).zip(&self.support).map(range).unzip();
        (self.rows >= 2.0).then_some(Frame { center, radius })
    }
}

/// The same function with each cell in a frame that covers it. With `drop_empty`, cells that hold no
/// row go, and so do their extents.
pub(super) fn reframe(net: &Net<Rbf>, extents: &mut Vec<Extent>, drop_empty: bool) -> Net<Rbf> {
    let stays = |extent: &Extent| !drop_empty || extent.rows > 0.0;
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
