//! Grows a net by adding small round cells where the error peaks.
//!
//! A split disturbs the weights of every cell nearby. A bump starts so faint that it disturbs none,
//! and acts through large coefficients, as one more radial basis function would.

use super::cells::{CellMoments, FLAT, REACH, visit_blocks};
use crate::kernels::product;
use crate::net::Net;
use crate::partition::Rbf;
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::train::Rows;

/// Rows, next in order and so close in space, whose errors are summed to find a peak.
const WINDOW: usize = 16;

/// The net with a bump in each of `cells`, whose weight is about `faintness` at most.
pub(super) fn add_bumps(
    net: &Net<Rbf>,
    moments: &[CellMoments],
    cells: &[usize],
    faintness: f64,
    caps: &[u8],
    rows: &Rows,
    squares: &[f64],
) -> Net<Rbf> {
    let mut peaks: Vec<(f64, Vec<f64>)> = cells.iter().map(|&cell| (0.0, moments[cell].mean.clone())).collect();
    visit_blocks(&net.partition, rows, squares, |u, weights, squares| {
        for (peak, &cell) in peaks.iter_mut().zip(cells) {
            let errors = product(&weights[cell], squares);
            for (window, errors) in errors.chunks(WINDOW).enumerate() {
                let total: f64 = errors.iter().sum();
                if total > peak.0 {
                    let worst = (0..WINDOW).max_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or_default();
                    *peak = (total, u.iter().map(|u| u[window * WINDOW + worst]).collect());
                }
            }
        }
    });
    let (mut logits, mut polynomials) = (net.partition.logits().to_vec(), net.polynomials.clone());
    for (&cell, (_, center)) in cells.iter().zip(peaks) {
        let degree = polynomials[cell].terms.degree();
        // A polynomial leaves errors in lobes that narrow as its degree rises.
        let width = 2.5 / (degree as f64 + 3.0);
        let radius = moments[cell]
            .deviation
            .iter()
            .map(|deviation| if *deviation > FLAT { REACH * width * deviation } else { 1.0 })
            .collect();
        let frame = Frame { center, radius };
        let mut logit = logits[cell].reframed(&frame);
        let squares: Vec<usize> =
            (0..logit.terms.len()).filter(|&index| logit.terms.list()[index].contains(&2)).collect();
        // exp(−(REACH·t)²/2), with t² = (T₂(t) + 1)/2.
        for index in squares {
            logit.coefficients[0][index] -= 0.25 * REACH * REACH;
            logit.coefficients[0][0] -= 0.25 * REACH * REACH;
        }
        logit.coefficients[0][0] += (faintness / moments[cell].presence).min(1.0).ln();
        logits.push(logit);
        polynomials.push(Polynomial::zero(frame, Terms::total_degree(degree.min(2), caps), net.outputs()));
    }
    Net { partition: Rbf::new(net.partition.metric(), logits), polynomials }
}
