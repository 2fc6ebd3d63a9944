//! Copies the mean of a process with fewer kernels, chosen one at a time where the copy is worst (Schaback and Wendland
//! 2000). A smooth process through many rows needs only a few of them.

use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Mat, Par};

use crate::net::{Body, Centers, KernelSum, KernelTerms};
use crate::train::{GoOn, Row, Rows, Watched};

/// The most kernels of a copy, and the share of the original's that makes one worth having.
const MOST: (usize, f64) = (600, 0.6);
/// A kernel that the others tell to this variance adds only rounding.
const LEAST_VARIANCE: f64 = 1e-14;

/// None unless a copy is within the `allowed` RMS error of each output, both at its centers and at some `probes`.
pub(super) fn copy(mean: &KernelSum, probes: &Rows, allowed: &[f64], go_on: GoOn<'_>) -> Watched<Option<KernelSum>> {
    let (terms, outputs) = (&mean.terms, allowed.len());
    let (own, count) = (terms.centers.len(), terms.centers.len() + probes.len());
    let u = |point: usize, input: usize| {
        if point < own { terms.centers[point][input] } else { probes.u(point - own, input) }
    };
    let point = |index: usize| (0..probes.inputs()).map(|input| u(index, input)).collect::<Vec<_>>();
    let points = Rows::build(probes.inputs(), 0, count, |index, Row { u, .. }| u.copy_from_slice(&point(index)));
    let (centers, values) =
        (Centers::new(terms.kernel.clone(), count, u), points.values(&Body::Kernels(Box::new(mean.clone())), outputs));
    let mut left = Mat::from_fn(count, outputs, |point, output| values[output][point] - terms.constants[output]);
    // Newton's basis: each kernel less what the earlier ones tell of it, as in a pivoted Cholesky factor.
    let most = MOST.0.min((MOST.1 * own as f64) as usize);
    let (mut basis, mut weights) = (Mat::zeros(centers.padded_len(), most), Mat::zeros(most, outputs));
    let (mut variances, mut chosen) = (vec![1.0; count], Vec::new());
    let is_close = |left: &Mat<f64>| {
        let is_within = |rows: std::ops::Range<usize>| {
            (0..outputs)
                .all(|output| left.get(rows.clone(), output).norm_l2() <= allowed[output] * (rows.len() as f64).sqrt())
        };
        is_within(0..own) && is_within(own..count)
    };
    while chosen.is_empty() || !is_close(&left) {
        go_on()?;
        let need =
            |point: usize| (0..outputs).map(|output| (left[(point, output)] / allowed[output]).powi(2)).sum::<f64>();
        let open = (0..count).filter(|&point| chosen.len() < most && variances[point] > LEAST_VARIANCE);
        let Some((_, next)) = open.map(|point| (need(point), point)).max_by(|a, b| a.0.total_cmp(&b.0)) else {
            return Ok(None);
        };
        let step = chosen.len();
        centers.covariances(&point(next), basis.col_as_slice_mut(step));
        let column =
            (basis.col(step) - basis.get(.., ..step) * basis.get(next, ..step).transpose()) / variances[next].sqrt();
        for output in 0..outputs {
            weights[(step, output)] = left[(next, output)] / column[next];
            (0..count).for_each(|point| left[(point, output)] -= weights[(step, output)] * column[point]);
        }
        variances.iter_mut().zip(column.iter()).for_each(|(variance, own)| *variance -= own * own);
        basis.col_mut(step).copy_from(&column);
        chosen.push(next);
    }
    let upper = Mat::from_fn(chosen.len(), chosen.len(), |step, point| basis[(chosen[point], step)]);
    solve_upper_triangular_in_place(upper.as_ref(), weights.get_mut(..chosen.len(), ..), Par::Seq);
    let weights = weights.get(..chosen.len(), ..).col_iter().map(|own| own.iter().copied().collect()).collect();
    let copy =
        KernelSum::new(KernelTerms { centers: chosen.into_iter().map(point).collect(), weights, ..terms.clone() });
    // Large weights may have lost what the steps gained.
    let copied = points.values(&Body::Kernels(Box::new(copy.clone())), outputs);
    Ok(is_close(&Mat::from_fn(count, outputs, |point, output| 0.8 * (values[output][point] - copied[output][point])))
        .then_some(copy))
}
