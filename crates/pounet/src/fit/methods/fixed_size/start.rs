//! The net that a recipe starts from.

use faer::Mat;
use faer::linalg::solvers::SolveLstsq;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use crate::kernels::{BLOCK, Block};
use crate::partition::{Activation, Layers, Metric, Rbf};
use crate::polynomial::{Frame, Polynomial, terms};
use crate::train::Rows;

/// Rows that tiles and a network's first logits are worked out on.
const SAMPLE: usize = 4096;

/// Round cells of one width around the middles of equal shares of the rows.
pub(super) struct EvenCells {
    /// A frame that covers each tile and its near neighbours.
    pub frames: Vec<Frame>,
    centers: Vec<Vec<f64>>,
    /// The logit of a cell falls by this times the squared distance.
    steepness: f64,
}

impl EvenCells {
    /// Each cut between tiles is moved by up to `jitter` of a tile.
    pub fn new(rows: &Rows, cells: usize, jitter: f64, random: &mut Xoshiro256PlusPlus) -> Self {
        let step = (rows.len() / SAMPLE.max(8 * cells)).max(1);
        let mut points: Vec<Vec<f64>> = (0..rows.len())
            .step_by(step)
            .map(|row| (0..rows.inputs()).map(|input| rows.u(row, input)).collect())
            .collect();
        let mut tiles = Vec::new();
        cut(&mut points, cells, &mut || jitter * random.random_range(-1.0..1.0), &mut tiles);
        let widest = |tile: &Frame| tile.radius.iter().copied().fold(1e-3, f64::max);
        let size = tiles.iter().map(widest).sum::<f64>() / cells as f64;
        let frame = |tile: &Frame| {
            let range = |(center, radius): (&f64, &f64)| {
                ((center - radius - size).max(-1.0), (center + radius + size).min(1.0))
            };
            let (center, radius) = tile
                .center
                .iter()
                .zip(&tile.radius)
                .map(range)
                .map(|(low, high)| (0.5 * (low + high), 0.5 * (high - low)))
                .unzip();
            Frame { center, radius }
        };
        Self {
            frames: tiles.iter().map(frame).collect(),
            centers: tiles.into_iter().map(|tile| tile.center).collect(),
            steepness: size.powi(-2),
        }
    }

    pub fn rbf(&self, metric: Metric, varies: &[bool]) -> Rbf {
        let logit = |(center, frame): (&Vec<f64>, &Frame)| {
            let around = Frame { center: center.clone(), radius: vec![1.0; center.len()] };
            let mut logit = Polynomial::zero(around, metric.terms(varies), 1);
            for (term, coefficient) in logit.terms.list().iter().zip(&mut logit.coefficients[0]) {
                // A square is half of T₂, and a constant that all cells share.
                *coefficient = if terms::degree(term) == 2 && term.contains(&2) { -0.5 * self.steepness } else { 0.0 };
            }
            logit.reframed(frame)
        };
        Rbf::new(metric, self.centers.iter().zip(&self.frames).map(logit).collect())
    }

    /// Makes a network's logits as near as they can be to the tiles'.
    pub fn teach(&self, layers: &mut Layers, rows: &Rows) {
        let architecture = layers.architecture;
        let (width, cells) = (architecture.width, architecture.outputs);
        // Some units carry the inputs through unbent, so that no part of the box is flat to the network.
        for layer in 0..architecture.depth {
            for (input, (weights, bias)) in layers.units_mut(layer).enumerate().take(architecture.inputs) {
                weights.fill(0.0);
                weights[input] = f64::from(u8::from(layer == 0));
                *bias = if layer > 0 {
                    0.01
                } else if architecture.activation == Activation::Relu {
                    0.1
                } else {
                    -0.5
                };
            }
        }
        let blocks: Vec<usize> =
            (0..rows.blocks()).step_by(rows.blocks().div_ceil(SAMPLE / BLOCK * cells.div_ceil(16))).collect();
        let count = blocks.len() * BLOCK;
        let (mut features, mut logits) = (Mat::zeros(count + width, width + 1), Mat::zeros(count + width, cells));
        let (mut tape, mut unused) = (Block::zeros(architecture.tape_len()), Block::zeros(cells));
        for (index, block) in blocks.into_iter().map(|block| rows.block(block)).enumerate() {
            layers.forward(block.u, &mut tape, &mut unused, BLOCK);
            for (row, at) in (0..BLOCK).zip(index * BLOCK..) {
                let hidden = tape[architecture.on_tape(architecture.depth)].iter().map(|column| column[row]);
                hidden.chain([1.0]).enumerate().for_each(|(unit, value)| features[(at, unit)] = value);
                for (cell, center) in self.centers.iter().enumerate() {
                    // Without the square of the point, which all cells share, a logit is linear.
                    let along = center.iter().zip(block.u).map(|(center, u)| center * (2.0 * u[row] - center));
                    logits[(at, cell)] = self.steepness * along.sum::<f64>();
                }
            }
        }
        (0..width).for_each(|unit| features[(count + unit, unit)] = 1e-5 * (count as f64).sqrt());
        let solution = features.qr().solve_lstsq(&logits);
        for (cell, (weights, bias)) in layers.units_mut(architecture.depth).enumerate() {
            weights.iter_mut().chain([bias]).zip(solution.col(cell).iter()).for_each(|(slot, value)| *slot = *value);
        }
    }
}

/// Halves the points along the input where they spread most, until there are so many tiles.
fn cut(points: &mut [Vec<f64>], cells: usize, jitter: &mut impl FnMut() -> f64, tiles: &mut Vec<Frame>) {
    let range = |input: usize| {
        let (low, high) = points
            .iter()
            .fold((f64::MAX, f64::MIN), |(low, high), point| (point[input].min(low), point[input].max(high)));
        (0.5 * (low + high), 0.5 * (high - low))
    };
    let (center, radius): (Vec<f64>, Vec<f64>) = (0..points[0].len()).map(range).unzip();
    if cells == 1 || points.len() == 1 {
        return tiles.extend(vec![Frame { center, radius }; cells]);
    }
    let widest = (0..radius.len()).max_by(|&a, &b| radius[a].total_cmp(&radius[b])).unwrap_or_default();
    points.sort_by(|a, b| a[widest].total_cmp(&b[widest]));
    let middle = (points.len() as f64 * ((cells / 2) as f64 + jitter()) / cells as f64) as usize;
    let (left, right) = points.split_at_mut(middle.clamp(1, points.len() - 1));
    cut(left, cells / 2, jitter, tiles);
    cut(right, cells - cells / 2, jitter, tiles);
}
