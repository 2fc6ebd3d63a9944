//! Grows a net by cutting cells in two.

use faer::{Col, Mat, Side};

use super::cells::{CellMoments, FLAT, cell_moments, reframe, visit_blocks};
use crate::kernels::{BLOCK, Block, Column, dot, product};
use crate::net::{Blockwise, Evaluator, Net, Quantity};
use crate::partition::{Metric, Rbf};
use crate::polynomial::{Polynomial, terms};
use crate::train::Rows;

/// How the direction of a cut is chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Direction {
    /// Across the longest axis of the region that holds the cell's error.
    Longest,
    /// Across the direction in which the net's slope changes most: along a front or a crease.
    Steepest,
    /// As `Longest`, but with hardly any overlap, for a net that will not be trained at once.
    Crisp,
}

/// The net with each of `cells` cut in two. `squares` holds each row's squared error.
pub(super) fn split(
    net: &Net<Rbf>,
    moments: &[CellMoments],
    cells: &[usize],
    direction: Direction,
    rows: &Rows,
    squares: &[f64],
) -> Net<Rbf> {
    let spreads = spreads(net, moments, cells, direction, rows, squares);
    let (mut logits, mut polynomials) = (Vec::new(), Vec::new());
    for (cell, (logit, polynomial)) in net.partition.logits().iter().zip(&net.polynomials).enumerate() {
        // A crisp boundary must fall faster than the polynomial beyond it grows.
        let sharpness = if direction == Direction::Crisp { 3.0 + 0.7 * polynomial.terms.degree() as f64 } else { 1.0 };
        match cells.iter().position(|&chosen| chosen == cell) {
            Some(index) => logits.extend(halves(
                logit,
                net.partition.metric(),
                &spreads[index].plane(direction, &moments[cell]),
                sharpness,
            )),
            None => logits.push(logit.clone()),
        }
        polynomials.resize(logits.len(), polynomial.clone());
    }
    let net = Net { partition: Rbf::new(net.partition.metric(), logits), polynomials };
    reframe(&net, &mut cell_moments(&net, rows, squares), false)
}

/// `z(u) = normal · (u − point)`, which has unit variance in the cell.
struct Plane {
    point: Vec<f64>,
    normal: Col<f64>,
}

/// Two logits `l ± κz`, lowered so that their weights sum to nearly the parent's.
fn halves(logit: &Polynomial, metric: Metric, plane: &Plane, sharpness: f64) -> [Polynomial; 2] {
    let (frame, inputs) = (&logit.frame, plane.point.len());
    let offset: f64 = (0..inputs).map(|i| sharpness * plane.normal[i] * (frame.center[i] - plane.point[i])).sum();
    let slope: Vec<f64> = (0..inputs).map(|i| sharpness * plane.normal[i] * frame.radius[i]).collect();
    // ln cosh κz equals this multiple of (κz)² at the cell's edge: √3 if that is sharp, and further if soft.
    let edge = sharpness * if sharpness > 1.0 { 1.73 } else { 2.2 };
    let bend = if metric == Metric::Full || inputs == 1 { edge.cosh().ln() / (edge * edge) } else { 0.0 };
    [-1.0, 1.0].map(|sign| {
        let mut half = logit.clone();
        for (term, coefficient) in logit.terms.list().iter().zip(&mut half.coefficients[0]) {
            let slopes: f64 = term.iter().zip(&slope).map(|(&exponent, slope)| slope.powi(exponent.into())).product();
            *coefficient += match terms::degree(term) {
                0 => {
                    sign * offset
                        - std::f64::consts::LN_2
                        - bend * (offset * offset + 0.5 * slope.iter().map(|s| s * s).sum::<f64>())
                }
                1 => (sign - 2.0 * bend * offset) * slopes,
                _ if term.contains(&2) => -0.5 * bend * slopes,
                _ => -2.0 * bend * slopes,
            };
        }
        half
    })
}

/// Weighted sums of the products of one, and some vector quantity, with each other.
#[derive(Clone)]
struct Moments(Mat<f64>);

impl Moments {
    fn add(&mut self, weight: &Column, values: &[Column]) {
        let with_one = || [&[1.0; BLOCK]].into_iter().chain(values);
        for (i, a) in with_one().enumerate() {
            let weighted = product(weight, a);
            with_one().take(i + 1).enumerate().for_each(|(j, b)| self.0[(i, j)] += dot(&weighted, b));
        }
    }

    fn mean(&self, index: usize) -> f64 {
        self.0[(index + 1, 0)] / self.0[(0, 0)].max(f64::MIN_POSITIVE)
    }

    fn covariance(&self) -> Mat<f64> {
        let (size, total) = (self.0.nrows() - 1, self.0[(0, 0)].max(f64::MIN_POSITIVE));
        Mat::from_fn(size, size, |i, j| self.0[(i.max(j) + 1, i.min(j) + 1)] / total - self.mean(i) * self.mean(j))
    }
}

/// The shape of one cell, of its error, and of the net's gradient in it.
#[derive(Clone)]
struct Spread {
    rows: Moments,
    error: Moments,
    gradient: Moments,
}

fn spreads(
    net: &Net<Rbf>,
    moments: &[CellMoments],
    cells: &[usize],
    direction: Direction,
    rows: &Rows,
    squares: &[f64],
) -> Vec<Spread> {
    let inputs = net.inputs();
    let empty = Moments(Mat::zeros(inputs + 1, inputs + 1));
    let mut spreads = vec![Spread { rows: empty.clone(), error: empty.clone(), gradient: empty }; cells.len()];
    let evaluator = (direction == Direction::Steepest).then(|| Evaluator::new(net.clone()));
    let (mut points, mut gradients) = (Block::zeros(inputs), Block::zeros(inputs * net.outputs()));
    visit_blocks(&net.partition, rows, squares, |u, weights, squares| {
        if let Some(evaluator) = &evaluator {
            points.copy_from_slice(u);
            let mut first = true;
            evaluator.blocks(Quantity::Gradient, &mut points, &mut gradients, &mut |_, _| std::mem::take(&mut first));
        }
        for (spread, &cell) in spreads.iter_mut().zip(cells) {
            // Some of the cell's mean error is added, so that one bad row does not decide the cut.
            let mean = 0.5 * moments[cell].error / moments[cell].rows.max(1.0) + 1e-100;
            let error = product(&weights[cell], &squares.map(|square| square + mean));
            spread.rows.add(&weights[cell], u);
            spread.error.add(&error, u);
            for gradient in gradients.chunks(inputs).filter(|_| evaluator.is_some()) {
                spread.gradient.add(&weights[cell], gradient);
            }
        }
    });
    spreads
}

impl Spread {
    fn plane(&self, direction: Direction, own: &CellMoments) -> Plane {
        let inputs = own.mean.len();
        let scale = Col::from_fn(inputs, |i| own.deviation[i]);
        let mut normal = match direction {
            Direction::Longest | Direction::Crisp => principal_axis(self.error.covariance()),
            Direction::Steepest => {
                let axis = principal_axis(scale.as_diagonal() * self.gradient.covariance() * scale.as_diagonal());
                Col::from_fn(inputs, |i| if scale[i] > FLAT { axis[i] / scale[i] } else { 0.0 })
            }
        };
        let variance = normal.transpose() * (self.rows.covariance() * &normal);
        normal /= variance.max(1e-16).sqrt();
        Plane { point: (0..inputs).map(|i| self.error.mean(i)).collect(), normal }
    }
}

/// The eigenvector of the largest eigenvalue, or zero for a matrix that is not finite.
fn principal_axis(matrix: Mat<f64>) -> Col<f64> {
    let size = matrix.nrows();
    matrix.self_adjoint_eigen(Side::Lower).map_or_else(|_| Col::zeros(size), |eigen| eigen.U().col(size - 1).to_owned())
}
