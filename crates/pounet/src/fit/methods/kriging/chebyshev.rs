//! Copies a Gaussian process into one polynomial, which is far quicker to evaluate.

use faer::Mat;

use crate::kernels::tensor::{places, transform};
use crate::net::Body;
use crate::partition::Support;
use crate::polynomial::{Polynomial, Terms, series};
use crate::train::{Row, Rows};

/// Nodes of the copy along an input, for each row along it.
const NODES: f64 = 2.1;

/// The interpolant of a process of so many rows at Chebyshev nodes, less the smallest terms, which may come to so much in each output.
pub(crate) fn copy(mean: &Body, rows: usize, support: &Support, allowed: &[f64]) -> Polynomial {
    let (frame, varies) = (support.frame(), support.extent.iter().map(|(low, high)| low < high));
    let along = (rows as f64).powf(1.0 / support.varying() as f64);
    let order = (NODES * along) as usize;
    let sides: Vec<usize> = varies.map(|varies| if varies { order } else { 1 }).collect();
    let (nodes, grid): (Vec<_>, Vec<_>) =
        (sides.iter().map(|&side| series::nodes(side)).collect(), places(sides.clone()).collect());
    let points = Rows::build(sides.len(), 0, grid.len(), |index, Row { u, .. }| {
        (0..u.len())
            .for_each(|input| u[input] = frame.center[input] + frame.radius[input] * nodes[input][grid[index][input]]);
    });
    let matrices: Vec<Mat<f64>> = sides.iter().copied().map(series::from_nodes).collect();
    let of_output = |values: &Vec<f64>| transform(&matrices.iter().map(Mat::as_ref).collect::<Vec<_>>(), values);
    let tensors: Vec<Vec<f64>> = points.values(mean, allowed.len()).iter().map(of_output).collect();
    let share = |index: usize| {
        let mean_square = 0.5f64.powi(grid[index].iter().filter(|&&degree| degree > 0).count() as i32);
        let each = tensors.iter().zip(allowed).map(|(tensor, allowed)| (tensor[index] / allowed.max(1e-100)).powi(2));
        mean_square * each.fold(0.0, f64::max)
    };
    let mut shares: Vec<(f64, usize)> = (1..grid.len()).map(|index| (share(index), index)).collect();
    shares.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut dropped = 0.0;
    let kept = shares.into_iter().skip_while(|(share, _)| {
        dropped += share;
        dropped < 1.0
    });
    let term = |index: usize| grid[index].iter().map(|&degree| degree as u8).collect();
    let terms = Terms::covering(kept.map(|(_, index)| index).chain([0]).map(term));
    let index =
        |term: &Vec<u8>| term.iter().zip(&sides).fold(0, |index, (&degree, side)| index * side + usize::from(degree));
    let coefficients =
        tensors.iter().map(|tensor| terms.list().iter().map(|term| tensor[index(term)]).collect()).collect();
    Polynomial { frame, terms, coefficients }
}
