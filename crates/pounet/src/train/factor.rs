//! Cholesky factors of matrices that may be singular.

use std::sync::OnceLock;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Col, ColRef, Mat, MatMut, MatRef, Par};

/// Relative to the diagonal: a little above the rounding error of a Gram matrix.
const SHIFT: f64 = 2e-15;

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
        let size = matrix.ncols();
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
        let mut lower = Mat::zeros(size, size);
        for attempt in 0..24 {
            lower.copy_from_triangular_lower(matrix);
            for i in 0..size {
                let own = lower[(i, i)].abs();
                lower[(i, i)] = own + 8f64.powi(attempt) * (SHIFT * own + diagonal(i));
            }
            if cholesky_in_place(
                lower.as_mut(),
                Default::default(),
                Par::Seq,
                MemStack::new(&mut scratch),
                Default::default(),
            )
            .is_ok()
            {
                (1..size).for_each(|column| lower.col_as_slice_mut(column)[..column].fill(0.0));
                return Self { shift: SHIFT * 8f64.powi(attempt), ..Self::from_lower(lower) };
            }
        }
        // Only a matrix that is not finite gets here. Its loss is not finite either, so it is discarded.
        Self::from_lower(Mat::full(size, size, f64::NAN))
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
        let invert = || {
            let mut inverse = Mat::zeros(self.lower.nrows(), self.lower.nrows());
            invert_lower_triangular(inverse.as_mut(), self.lower.as_ref(), Par::Seq);
            inverse
        };
        self.inverse.get_or_init(invert).as_ref()
    }
}
