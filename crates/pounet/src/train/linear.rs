//! The best coefficients for a fixed partition.
//!
//! Shifted normal equations give a first answer, and refinement against true residuals takes the
//! shift back out. Where that is not enough, a second Gram matrix, of the basis divided by the first
//! factor, gives the accuracy of a QR factorisation (shifted CholeskyQR2).

use std::sync::{Arc, OnceLock};

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Col, ColRef, Mat, MatMut, MatRef, Par};

use super::design::{Design, Problem, add_lower_gram, sum_of};
use super::watch::Watched;
use crate::kernels::{Block, dot};
use crate::net::Net;
use crate::partition::Partition;
use crate::polynomial::terms;

/// Relative to the diagonal: a little above the rounding error of a Gram matrix.
const SHIFT: f64 = 2e-14;
const REFINEMENTS: usize = 3;

/// The Cholesky factor of a symmetric matrix.
pub(super) struct Factor {
    lower: Mat<f64>,
    inverse: OnceLock<Mat<f64>>,
}

impl Factor {
    /// Factors the lower triangle of `matrix` plus `diagonal`, with the least shift that works.
    pub fn new(matrix: MatRef<'_, f64>, diagonal: impl Fn(usize) -> f64) -> Self {
        let size = matrix.ncols();
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
        let mut lower = Mat::zeros(size, size);
        for attempt in 0..16 {
            lower.copy_from_triangular_lower(matrix);
            for i in 0..size {
                lower[(i, i)] = (lower[(i, i)].abs() + diagonal(i)) * (1.0 + SHIFT * 10f64.powi(attempt));
            }
            if cholesky_in_place(lower.as_mut(), Default::default(), Par::Seq, MemStack::new(&mut scratch), Default::default()).is_ok() {
                return Self::from_lower(lower);
            }
        }
        // Only a matrix that is not finite gets here. Its loss is not finite either, so it is discarded.
        Self::from_lower(Mat::full(size, size, f64::NAN))
    }

    fn from_lower(lower: Mat<f64>) -> Self {
        Self { lower, inverse: OnceLock::new() }
    }

    /// Replaces `columns` by `L⁻¹ · columns`.
    pub fn whiten(&self, columns: MatMut<'_, f64>) {
        solve_lower_triangular_in_place(self.lower.as_ref(), columns, Par::Seq);
    }

    pub fn solve(&self, right: ColRef<'_, f64>) -> Col<f64> {
        let mut solution = right.to_owned();
        self.whiten(solution.as_mat_mut());
        solve_upper_triangular_in_place(self.lower.transpose(), solution.as_mat_mut(), Par::Seq);
        solution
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

/// A net whose coefficients are the best for its partition.
pub(crate) struct Solved<P> {
    pub net: Net<P>,
    /// For each output, the weighted sum of squared residuals plus the ridge penalty.
    pub loss: Vec<f64>,
    /// For each output. Those with the same ridge share one.
    pub(super) systems: Vec<Arc<System>>,
}

/// The normal equations under one ridge.
pub(super) struct System {
    pub ridge: Col<f64>,
    pub factor: Factor,
}

/// Sets the net's coefficients to those of least loss.
pub(crate) fn solve<P: Partition>(problem: &Problem<'_>, net: Net<P>) -> Watched<Solved<P>> {
    let (terms, outputs) = (net.n_terms(), net.outputs());
    let visit = |sums: &mut (Mat<f64>, Mat<f64>), design: &mut Design<'_, P>| {
        design.add_gram(0, sums.0.as_mut());
        for output in 0..outputs {
            let target = design.target(output);
            design.add_products(&target, sums.1.col_as_slice_mut(output));
            sums.1[(terms, output)] += dot(&target, &target);
        }
    };
    let start = || (Mat::zeros(terms, terms), Mat::zeros(terms + 1, outputs));
    let (gram, targets) = problem.pass(&net, (0, terms * (terms / 2 + 16)), start, visit, |a, b| (sum_of(a.0, b.0), sum_of(a.1, b.1)))?;
    crate::count(problem.rows.len() * terms * terms);

    let mut solved = Solved { net, loss: Vec::new(), systems: Vec::new() };
    let strengths: Vec<f64> = problem.variance.iter().map(|&variance| ridge_strength(variance)).collect();
    let mut shift_matters = 0.0f64;
    for (output, &strength) in strengths.iter().enumerate() {
        (problem.go_on)()?;
        let system = match strengths[..output].iter().position(|&earlier| earlier == strength) {
            Some(earlier) => Arc::clone(&solved.systems[earlier]),
            None => {
                let ridge = ridge(&solved.net, strength);
                Arc::new(System { factor: Factor::new(gram.as_ref(), |term| ridge[term]), ridge })
            }
        };
        let right = targets.col(output).subrows(0, terms);
        let coefficients = system.factor.solve(right);
        let shifted_loss = targets[(terms, output)] - right.transpose() * &coefficients;
        let shift_penalty: f64 = coefficients.iter().zip(gram.diagonal().column_vector().iter()).map(|(c, d)| SHIFT * d * c * c).sum();
        shift_matters = shift_matters.max(shift_penalty / shifted_loss.max(f64::MIN_POSITIVE));
        solved.net.set_coefficients(output, coefficients.iter().copied());
        solved.loss.push(shifted_loss);
        solved.systems.push(system);
    }
    if shift_matters > 1e-3 {
        let sharpened = if problem.precise { sharpened_factors(problem, &solved)? } else { Vec::new() };
        refine(problem, &mut solved, &sharpened)?;
    }
    Ok(solved)
}

/// Powers of four, so that outputs of like accuracy share a factor.
fn ridge_strength(variance: f64) -> f64 {
    4f64.powi((variance.max(1e-34) * crate::knob("RIDGE", 0.1)).log(4.0).round() as i32)
}

/// A prior under which coefficients fall with their degree.
fn ridge<P: Partition>(net: &Net<P>, strength: f64) -> Col<f64> {
    let degrees = net.polynomials.iter().flat_map(|polynomial| polynomial.terms.list()).map(|term| terms::degree(term));
    // A lone constant needs no prior, and one would pull it off the mean.
    let strength = if net.n_terms() == 1 { 0.0 } else { strength };
    let power = crate::knob("RPOW", 2.0);
    degrees.map(|degree| strength * (1.0 + degree as f64).powf(power)).collect()
}

/// Iterative refinement. Its first pass also replaces a loss that came from a difference.
fn refine<P: Partition>(problem: &Problem<'_>, solved: &mut Solved<P>, sharpened: &[Factor]) -> Watched<()> {
    let (terms, outputs) = (solved.net.n_terms(), solved.net.outputs());
    for _ in 0..REFINEMENTS {
        let coefficients: Vec<_> = (0..outputs).map(|output| solved.net.coefficients(output)).collect();
        let visit = |sums: &mut Mat<f64>, design: &mut Design<'_, P>| {
            for (output, coefficients) in coefficients.iter().enumerate() {
                let residual = design.residual(output, coefficients);
                design.add_products(&residual, sums.col_as_slice_mut(output));
                sums[(terms, output)] += dot(&residual, &residual);
            }
        };
        let sums = problem.pass(&solved.net, (0, 16 * terms), || Mat::zeros(terms + 1, outputs), visit, sum_of)?;
        let mut settled = true;
        for (output, system) in solved.systems.iter().enumerate() {
            let coefficients = ColRef::from_slice(&coefficients[output]);
            let pull = system.ridge.as_diagonal() * coefficients;
            let slope = sums.col(output).subrows(0, terms) - &pull;
            let correction = sharpened.get(output).unwrap_or(&system.factor).solve(slope.as_ref());
            let (before, gain) = (sums[(terms, output)] + pull.transpose() * coefficients, slope.transpose() * &correction);
            solved.net.set_coefficients(output, (coefficients + correction).iter().copied());
            solved.loss[output] = if gain > before { 0.0 } else { before - gain };
            settled &= gain <= crate::knob("SETTLE", 0.05) * before;
        }
        if settled {
            break;
        }
    }
    Ok(())
}

/// For each output, a factor of the normal equations whose shift is the square of the first one's.
fn sharpened_factors<P: Partition>(problem: &Problem<'_>, solved: &Solved<P>) -> Watched<Vec<Factor>> {
    let terms = solved.net.n_terms();
    let sharpen = |system: &Arc<System>| {
        let inverse = system.factor.inverse();
        let visit = |(gram, whitened): &mut (Mat<f64>, Block), design: &mut Design<'_, P>| {
            design.transform(inverse, whitened);
            add_lower_gram(gram.as_mut(), whitened.matrix(), 1.0);
        };
        let start = || (Mat::zeros(terms, terms), Block::zeros(terms));
        let (mut gram, _) = problem.pass(&solved.net, (0, terms * terms), start, visit, |a, b| (sum_of(a.0, b.0), a.1))?;
        let ridge_rows = Mat::from_fn(terms, terms, |term, column| system.ridge[term].sqrt() * inverse[(column, term)]);
        add_lower_gram(gram.as_mut(), ridge_rows.as_ref(), 1.0);
        Ok(Factor::from_lower(&system.factor.lower * Factor::new(gram.as_ref(), |_| 1e-12).lower))
    };
    solved.systems.iter().map(sharpen).collect()
}

impl<P> Solved<P> {
    /// The weight of each output in a joint loss: one that is good enough counts no more than that.
    pub(super) fn emphasis(&self, problem: &Problem<'_>) -> Vec<f64> {
        self.loss.iter().zip(&problem.enough).map(|(loss, enough)| 1.0 / loss.max(*enough)).collect()
    }
}
