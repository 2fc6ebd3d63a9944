//! The cells' polynomials at a block of rows, as products of a matrix with a basis that they share.

use std::ops::Range;

use crate::kernels::Column;
use crate::kernels::dense::{self, Extras, Matrix};
use crate::polynomial::{Frame, Polynomial, Terms};

/// Neighbouring cells with the same frame and terms.
#[derive(Clone, Debug)]
struct Group {
    frame: Frame,
    terms: Terms,
    cells: Range<usize>,
    /// Where its basis stands among the columns.
    columns: Range<usize>,
    /// Where its coefficients start among one output's.
    start: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Experts {
    groups: Vec<Group>,
    n_terms: usize,
    /// Output after output, cell after cell.
    pub coefficients: Vec<f64>,
}

impl Experts {
    pub fn new(polynomials: &[Polynomial]) -> Self {
        let (mut groups, mut cell, mut column, mut start) = (Vec::new(), 0, polynomials[0].terms.inputs(), 0);
        for run in polynomials.chunk_by(|a, b| a.frame == b.frame && a.terms == b.terms) {
            let Polynomial { frame, terms, .. } = run[0].clone();
            let (cells, columns) = (cell..cell + run.len(), column..column + terms.len());
            (cell, column) = (cells.end, columns.end);
            groups.push(Group { frame, terms, cells, columns, start });
            start += run.len() * run[0].terms.len();
        }
        let of_output = |output: usize| polynomials.iter().flat_map(move |cell| &cell.coefficients[output]).copied();
        Self {
            groups,
            n_terms: start,
            coefficients: (0..polynomials[0].coefficients.len()).flat_map(of_output).collect(),
        }
    }

    pub fn outputs(&self) -> usize {
        self.coefficients.len() / self.n_terms
    }

    pub fn degree(&self) -> usize {
        self.groups.iter().map(|group| group.terms.degree()).max().unwrap_or_default()
    }

    pub fn polynomials(&self) -> Vec<Polynomial> {
        let cell = |group: &Group, index: usize| {
            let of_output = |all: &[f64]| all[group.start + index * group.terms.len()..][..group.terms.len()].to_vec();
            let coefficients = self.coefficients.chunks(self.n_terms).map(of_output).collect();
            Polynomial { frame: group.frame.clone(), terms: group.terms.clone(), coefficients }
        };
        self.groups.iter().flat_map(|group| (0..group.cells.len()).map(move |index| cell(group, index))).collect()
    }

    /// Columns that [`Self::fill`] needs.
    pub fn basis_len(&self) -> usize {
        self.groups[self.groups.len() - 1].columns.end
    }

    pub fn fill(&self, u: &[Column], basis: &mut [Column], rows: usize) {
        let (local, basis) = basis.split_at_mut(u.len());
        for Group { frame, terms, columns, .. } in &self.groups {
            let own = &mut basis[columns.start - u.len()..columns.end - u.len()];
            frame.localise_rows(u, local, rows);
            own[0][..rows].fill(1.0);
            terms.fill_rows(local, own, rows);
        }
    }

    /// Writes each cell's polynomial for one output.
    pub fn values(&self, output: usize, basis: &[Column], values: &mut [Column], rows: usize) {
        for Group { cells, columns, start, .. } in &self.groups {
            let matrix = Matrix { values: &self.coefficients[output * self.n_terms + start..], stride: columns.len() };
            matrix.times(&basis[columns.clone()], &mut values[cells.clone()], rows, Extras::default());
        }
    }

    /// Adds the gradient in the coefficients of one output's polynomials times their pulls.
    pub fn add_gradient(&self, output: usize, basis: &[Column], pulls: &[Column], rows: usize, gradient: &mut [f64]) {
        for Group { cells, columns, start, .. } in &self.groups {
            let gradient = &mut gradient[output * self.n_terms + start..];
            dense::add_products(&pulls[cells.clone()], &basis[columns.clone()], rows, gradient, columns.len());
        }
    }
}
