//! The basis in which gradient trainers see the coefficients. Nets always hold Chebyshev's.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use crate::choice::choice;
use crate::polynomial::{Frame, Polynomial, Terms};

choice! {
    /// The basis whose coefficients Adam draws and steps, and LSGD's ridge penalises.
    #[derive(Default)]
    Basis, "basis" {
        /// Chebyshev polynomials.
        #[default]
        Chebyshev = "chebyshev",
        /// Powers of the inputs, each scaled to [0, 1].
        Taylor = "taylor",
    }
}

/// Each column holds one monomial's Chebyshev coefficients, for cells in the unit frame.
pub(super) struct Monomials(Mat<f64>);

impl Monomials {
    pub fn new(terms: &Terms) -> Self {
        let mut powers = Polynomial::zero(Frame::unit(terms.inputs()), terms.clone(), terms.len());
        (0..terms.len()).for_each(|term| powers.coefficients[term][term] = 1.0);
        let series = powers.read_as_powers(0.5, 0.5).coefficients;
        Self(Mat::from_fn(terms.len(), terms.len(), |row, column| series[column][row]))
    }

    /// Turns cell after cell of coefficients of monomials into Chebyshev's.
    pub fn to_chebyshev(&self, coefficients: &mut [f64]) {
        apply(self.0.as_ref(), coefficients);
    }

    /// Turns derivatives in Chebyshev's coefficients into those in the monomials'.
    pub fn pull_back(&self, slopes: &mut [f64]) {
        apply(self.0.transpose(), slopes);
    }
}

fn apply(matrix: MatRef<'_, f64>, values: &mut [f64]) {
    let (before, terms, cells) = (values.to_vec(), matrix.nrows(), values.len() / matrix.nrows());
    let before = MatRef::from_column_major_slice(&before, terms, cells);
    matmul(MatMut::from_column_major_slice_mut(values, terms, cells), Accum::Replace, matrix, before, 1.0, Par::Seq);
}
