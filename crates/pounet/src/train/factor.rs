//! Cholesky factors of matrices that may be singular.

use std::ops::Range;
use std::sync::OnceLock;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, Col, ColRef, Mat, MatMut, MatRef, Par};

use super::watch::{GoOn, UNINTERRUPTED, Watched, finished};

/// Relative to the diagonal: a little above the rounding error of a Gram matrix.
const SHIFT: f64 = 2e-15;

/// The columns of a square matrix, in panels that take at most a few tenths of a second each to factor or invert.
pub(super) fn panels(size: usize) -> impl Iterator<Item = Range<usize>> {
    let width = if size <= 1536 { size.max(1) } else { 128 };
    (0..size).step_by(width).map(move |start| start..size.min(start + width))
}

/// The Cholesky factor of a symmetric matrix.
pub(crate) struct Factor {
    pub lower: Mat<f64>,
    /// The share of the diagonal that was added to it.
    pub shift: f64,
    inverse: OnceLock<Mat<f64>>,
}

impl Factor {
    /// Factors the lower triangle of `matrix` plus `diagonal`, with the least shift that works.
    /// If it takes more than the first, `diagonal` grows with it.
    pub fn new(matrix: MatRef<'_, f64>, diagonal: impl Fn(usize) -> f64) -> Self {
        finished(Self::watched(matrix, diagonal, UNINTERRUPTED))
    }

    /// As [`Self::new`], for a matrix that may be large.
    pub fn watched(matrix: MatRef<'_, f64>, diagonal: impl Fn(usize) -> f64, go_on: GoOn<'_>) -> Watched<Self> {
        let size = matrix.ncols();
        let mut lower = Mat::zeros(size, size);
        for attempt in 0..24 {
            lower.copy_from_triangular_lower(matrix);
            for i in 0..size {
                let own = lower[(i, i)].abs();
                lower[(i, i)] = own + 8f64.powi(attempt) * (SHIFT * own + diagonal(i));
            }
            if cholesky(lower.as_mut(), go_on)? {
                (1..size).for_each(|column| lower.col_as_slice_mut(column)[..column].fill(0.0));
                return Ok(Self { shift: SHIFT * 8f64.powi(attempt), ..Self::from_lower(lower) });
            }
        }
        // Only a matrix that is not finite gets here. Its loss is not finite either, so it is discarded.
        Ok(Self::from_lower(Mat::full(size, size, f64::NAN)))
    }

    pub fn from_lower(lower: Mat<f64>) -> Self {
        Self { lower, shift: 0.0, inverse: OnceLock::new() }
    }

    /// Replaces `columns` by `L⁻¹ · columns`.
    pub fn whiten(&self, columns: MatMut<'_, f64>) {
        solve_lower_triangular_in_place(self.lower.as_ref(), columns, Par::Seq);
    }

    /// Replaces `columns` by `L⁻ᵀ · columns`.
    pub fn unwhiten(&self, columns: MatMut<'_, f64>) {
        solve_upper_triangular_in_place(self.lower.transpose(), columns, Par::Seq);
    }

    pub fn solve(&self, right: ColRef<'_, f64>) -> Col<f64> {
        let mut solution = right.to_owned();
        self.whiten(solution.as_mat_mut());
        self.unwhiten(solution.as_mat_mut());
        solution
    }

    /// The least square on the factor's diagonal, which is tiny if the matrix is singular.
    pub fn least_pivot(&self) -> f64 {
        self.lower.diagonal().column_vector().iter().fold(f64::MAX, |least, pivot| least.min(pivot * pivot))
    }

    /// `L⁻¹`.
    pub fn inverse(&self) -> MatRef<'_, f64> {
        finished(self.watched_inverse(UNINTERRUPTED))
    }

    /// As [`Self::inverse`], for a matrix that may be large.
    pub fn watched_inverse(&self, go_on: GoOn<'_>) -> Watched<MatRef<'_, f64>> {
        if let Some(inverse) = self.inverse.get() {
            return Ok(inverse.as_ref());
        }
        let mut inverse = Mat::zeros(self.lower.nrows(), self.lower.nrows());
        for panel in panels(self.lower.nrows()) {
            go_on()?;
            let (own, _, below, rest) = self.lower.get(panel.start.., panel.start..).split_at(panel.len(), panel.len());
            let (mut top, mut bottom) = inverse.get_mut(panel.start.., panel.clone()).split_at_row_mut(panel.len());
            invert_lower_triangular(top.as_mut(), own, Par::Seq);
            matmul(bottom.as_mut(), Accum::Replace, below, top, -1.0, Par::Seq);
            solve_lower_triangular_in_place(rest, bottom, Par::Seq);
        }
        Ok(self.inverse.get_or_init(|| inverse).as_ref())
    }
}

/// Left-looking, a panel at a time. Says whether the matrix was positive definite.
fn cholesky(mut matrix: MatMut<'_, f64>, go_on: GoOn<'_>) -> Watched<bool> {
    for panel in panels(matrix.ncols()) {
        go_on()?;
        let (done, mut columns) = matrix.as_mut().get_mut(panel.start.., ..panel.end).split_at_col_mut(panel.start);
        matmul(
            columns.as_mut(),
            Accum::Add,
            done.as_ref(),
            done.as_ref().get(..panel.len(), ..).transpose(),
            -1.0,
            Par::Seq,
        );
        let (mut own, below) = columns.split_at_row_mut(panel.len());
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(panel.len(), Par::Seq, Default::default()));
        if cholesky_in_place(
            own.as_mut(),
            Default::default(),
            Par::Seq,
            MemStack::new(&mut scratch),
            Default::default(),
        )
        .is_err()
        {
            return Ok(false);
        }
        solve_lower_triangular_in_place(own.as_ref(), below.transpose_mut(), Par::Seq);
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::StopReason;

    #[test]
    fn panels_give_the_factor_and_its_inverse_and_can_be_stopped() {
        for size in [1, 7, 1536, 1601] {
            let matrix = Mat::from_fn(size, size, |i, j| {
                0.9f64.powi(i.abs_diff(j) as i32 % 400) / (1 + i.abs_diff(j)).pow(4) as f64
            });
            let (factor, x) = (Factor::new(matrix.as_ref(), |_| 0.0), Col::from_fn(size, |i| (i as f64).sin()));
            assert!((factor.solve((&matrix * &x).as_ref()) - &x).norm_max() < 1e-12);
            assert!((factor.inverse() * (&factor.lower * &x) - &x).norm_max() < 1e-12);
            assert!(Factor::watched(matrix.as_ref(), |_| 0.0, &|| Err(StopReason::Stopped)).is_err());
        }
    }
}
