//! Compiles one polynomial for each cell into programs for the series kernel.

use std::sync::OnceLock;

use super::{Frame, Polynomial, Term, Terms};
use crate::kernels::series::{Basis, Op, Program, Run, Shape, Step};
use crate::kernels::{Aligned, Lanes};

/// Cells that one program evaluates at a single point.
const GROUP: usize = 8;

/// Monomials are used while the sum of their coefficients, which bounds their rounding error, is
/// within this factor of Chebyshev's.
const MONOMIAL_GROWTH: f64 = 1024.0;

/// One number for each cell, as a polynomial of the inputs.
#[derive(Clone, Debug)]
pub(crate) struct Bank {
    basis: Basis,
    /// The polynomials, with coefficients in `basis`.
    cells: Vec<Polynomial>,
    /// The value of lanes past the last cell.
    padding: f64,
    pub across_rows: Vec<Program>,
    across_cells: OnceLock<Vec<Program>>,
}

impl Bank {
    /// Compiles the first output of each polynomial.
    pub fn new(polynomials: Vec<Polynomial>, padding: f64) -> Self {
        let size = |polynomial: &Polynomial| polynomial.coefficients[0].iter().map(|c| c.abs()).sum::<f64>();
        let monomials: Vec<_> = polynomials.iter().map(Polynomial::in_monomials).collect();
        let accurate =
            monomials.iter().zip(&polynomials).all(|(new, old)| size(new) <= MONOMIAL_GROWTH * size(old).max(1.0));
        let (basis, cells) = if accurate { (Basis::Monomial, monomials) } else { (Basis::Chebyshev, polynomials) };
        let across_rows = cells.iter().map(|cell| compile(basis, &cell.terms, &[cell])).collect();
        Self { basis, cells, padding, across_rows, across_cells: OnceLock::new() }
    }

    #[inline]
    pub fn cells(&self) -> usize {
        self.cells.len()
    }

    /// The programs that cover all cells in the layout of `L`.
    #[inline(always)]
    pub fn programs<L: Lanes>(&self) -> &[Program] {
        if L::ACROSS_CELLS { self.groups() } else { &self.across_rows }
    }

    /// The programs for a single point. They are built on first use, since training needs none.
    #[inline]
    pub fn groups(&self) -> &[Program] {
        self.across_cells.get_or_init(|| self.cells.chunks(GROUP).map(|group| self.compile_group(group)).collect())
    }

    /// Fused operations that one row costs.
    pub fn operations(&self) -> usize {
        let per_coefficient = if self.basis == Basis::Chebyshev { 2 } else { 1 };
        let inputs = |terms: &Terms| (0..terms.inputs()).filter(|&input| terms.degree_in(input) > 0).count();
        self.cells.iter().map(|cell| inputs(&cell.terms) + per_coefficient * (cell.terms.len() - 1)).sum()
    }

    fn compile_group(&self, group: &[Polynomial]) -> Program {
        let terms = Terms::covering(group.iter().flat_map(|cell| cell.terms.list().iter().cloned()));
        let mut filler = Polynomial::zero(Frame::unit(terms.inputs()), terms.clone(), 1);
        filler.coefficients[0][0] = self.padding;
        let widened: Vec<_> = group.iter().map(|cell| cell.with_terms(terms.clone())).collect();
        let lanes: Vec<_> = widened.iter().chain(std::iter::repeat(&filler)).take(GROUP).collect();
        compile(self.basis, &terms, &lanes)
    }
}

/// One program for polynomials that all have the given terms.
fn compile(basis: Basis, terms: &Terms, lanes: &[&Polynomial]) -> Program {
    let mut inputs: Vec<usize> = (0..terms.inputs()).filter(|&input| terms.degree_in(input) > 0).collect();
    let runs = |terms: &[Term], outer: usize| {
        terms.chunk_by(|a, b| a[outer] == b[outer]).rev().map(|run| run.len() as u16).collect()
    };
    let shape = match (basis, &inputs[..]) {
        (_, []) => Shape::Constant,
        (Basis::Monomial, &[only]) => {
            inputs.push(only);
            Shape::Plane { outer: only, inner: only, lens: vec![terms.len() as u16] }
        }
        (Basis::Monomial, &[outer, inner]) => Shape::Plane { outer, inner, lens: runs(terms.list(), outer) },
        (Basis::Monomial, &[first, outer, inner]) => {
            let planes =
                terms.list().chunk_by(|a, b| a[first] == b[first]).rev().map(|plane| runs(plane, outer)).collect();
            Shape::Solid { inputs: [first, outer, inner], planes }
        }
        _ => {
            let (first, ops) = nest(terms.list(), &inputs, 0);
            Shape::Nested { basis, inputs: inputs.clone(), first, ops }
        }
    };
    let mut numbers = Vec::new();
    for &input in &inputs {
        numbers.extend(lanes.iter().map(|lane| lane.frame.affine(input).0));
        numbers.extend(lanes.iter().map(|lane| lane.frame.affine(input).1));
    }
    // Nested series consume sorted terms from the last to the first.
    for index in (0..terms.len()).rev() {
        numbers.extend(lanes.iter().map(|lane| lane.coefficients[0][index]));
    }
    Program { shape, numbers: Aligned::from_slice(64, &numbers) }
}

/// The instructions for sorted terms that agree in the inputs before `from`.
fn nest(terms: &[Term], inputs: &[usize], from: usize) -> (Run, Vec<Op>) {
    let highest = &terms[terms.len() - 1];
    let Some(slot) = (from..inputs.len()).find(|&slot| highest[inputs[slot]] > 0) else {
        return (Run { step: Step { slot: 0, last: true }, len: 1 }, Vec::new());
    };
    let input = inputs[slot];
    let step = |coefficient: &[Term]| Step { slot: slot as u16, last: coefficient[0][input] == 0 };
    let mut coefficients = terms.chunk_by(|a, b| a[input] == b[input]).rev();
    let leading = coefficients.next().unwrap_or(terms);
    let (mut first, mut ops) = nest(leading, inputs, slot + 1);
    for coefficient in coefficients {
        if coefficient.len() == 1 {
            // Sets only grow toward degree zero, so every coefficient so far was a plain number too.
            first = Run { step: step(coefficient), len: first.len + 1 };
            continue;
        }
        let (inner, inner_ops) = nest(coefficient, inputs, slot + 1);
        if inner_ops.is_empty() {
            ops.push(Op::Fold(inner, step(coefficient)));
        } else {
            ops.push(Op::Open(inner));
            ops.extend(inner_ops);
            ops.push(Op::Close(step(coefficient)));
        }
    }
    (first, ops)
}
