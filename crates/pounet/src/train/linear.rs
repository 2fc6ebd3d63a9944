//! The best coefficients for a fixed partition.
//!
//! Shifted normal equations give a first answer, and refinement against true residuals takes the
//! shift back out. Where that is not enough, a second Gram matrix, of the basis divided by the first
//! factor, gives the accuracy of a QR factorisation (shifted CholeskyQR2).

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Col, Mat, MatRef, Par};

use super::design::{Design, LeastSquares, add_lower_gram, sum_of};
use super::factor::{Factor, panels};
use super::watch::Watched;
use crate::kernels::{Block, dot};
use crate::net::Net;
use crate::partition::Partition;
use crate::polynomial::{Polynomial, terms};

pub(super) const WEAKEST_RIDGE: f64 = 1e-40;
/// The penalty on a coefficient grows as this power of its degree.
const RIDGE_ORDER: i32 = 6;
/// Shares of the loss that the shift may account for, before the solution is refined, and before it
/// gets a sharpened factor.
const REFINE_ABOVE: f64 = 1e-4;
const SHARPEN_ABOVE: f64 = 0.2;
/// The shift of the second Gram matrix, whose eigenvalues are at most one.
const SECOND_SHIFT: f64 = 1e-8;
const REFINEMENTS: usize = 4;
/// A correction that gains less than this share of the loss is the last, and is not checked.
const SETTLED: f64 = 0.05;

/// A net whose coefficients are the best for its partition.
pub(crate) struct Solved<P> {
    pub net: Net<P>,
    /// For each output, the weighted sum of squared residuals plus the ridge penalty.
    pub loss: Vec<f64>,
    pub(super) equations: Arc<Equations>,
    /// For each output. Those with the same ridge share one.
    pub(super) systems: Vec<Arc<System>>,
}

/// What one pass over the rows gives, from which any ridge and any subset of terms can be solved.
pub(super) struct Equations {
    /// Its lower triangle.
    gram: Mat<f64>,
    /// For each output, its product with each term and then with itself.
    targets: Mat<f64>,
    /// For each term, its weight in the penalty.
    pub prior: Col<f64>,
}

impl Equations {
    /// The equations of some of the terms, given in order.
    pub fn restricted(&self, terms: &[usize]) -> Self {
        let target_row = |row: usize| terms.get(row).copied().unwrap_or(self.gram.nrows());
        Self {
            gram: Mat::from_fn(terms.len(), terms.len(), |i, j| self.gram[(terms[i], terms[j])]),
            targets: Mat::from_fn(terms.len() + 1, self.targets.ncols(), |row, output| {
                self.targets[(target_row(row), output)]
            }),
            prior: if terms.len() == 1 { Col::zeros(1) } else { terms.iter().map(|&term| self.prior[term]).collect() },
        }
    }
}

/// The normal equations under one ridge.
pub(super) struct System {
    pub ridge: Col<f64>,
    /// The factor of the shifted Gram matrix.
    pub rough: Factor,
    sharpened: OnceLock<Factor>,
}

impl System {
    /// The most accurate factor that there is.
    pub fn factor(&self) -> &Factor {
        self.sharpened.get().unwrap_or(&self.rough)
    }

    pub fn is_sharpened(&self) -> bool {
        self.sharpened.get().is_some()
    }
}

/// Sets the net's coefficients to those of least loss.
pub(crate) fn solve<P: Partition>(problem: &LeastSquares<'_>, net: Net<P>) -> Watched<Solved<P>> {
    solve_with(problem, net, None)
}

/// As [`solve`], with the penalty's weight on each term given, so that the loss compares with another's.
pub(super) fn solve_with<P: Partition>(
    problem: &LeastSquares<'_>,
    net: Net<P>,
    prior: Option<&Col<f64>>,
) -> Watched<Solved<P>> {
    let (gram, targets) = normal_equations(problem, &net)?;
    let prior = prior.cloned().unwrap_or_else(|| prior_of(&net, gram.as_ref()));
    solve_equations(problem, net, &Arc::new(Equations { gram, targets, prior }))
}

/// The Gram matrix and the targets of [`Equations`].
pub(crate) fn normal_equations<P: Partition>(
    problem: &LeastSquares<'_>,
    net: &Net<P>,
) -> Watched<(Mat<f64>, Mat<f64>)> {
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
    problem.pass(net, (0, terms * (terms / 2 + 16)), start, visit, |a, b| (sum_of(a.0, b.0), sum_of(a.1, b.1)))
}

/// As [`solve`], from equations that are already formed.
pub(super) fn solve_equations<P: Partition>(
    problem: &LeastSquares<'_>,
    net: Net<P>,
    equations: &Arc<Equations>,
) -> Watched<Solved<P>> {
    let (Equations { gram, targets, prior }, terms) = (&**equations, net.n_terms());
    let mut solved = Solved { net, equations: Arc::clone(equations), loss: Vec::new(), systems: Vec::new() };
    let strengths: Vec<f64> = problem.ridge.iter().map(|&strength| rounded(strength)).collect();
    let mut shift_matters = 0.0f64;
    for (output, &strength) in strengths.iter().enumerate() {
        (problem.go_on)()?;
        let system = match strengths[..output].iter().position(|&earlier| earlier == strength) {
            Some(earlier) => Arc::clone(&solved.systems[earlier]),
            None => {
                let ridge: Col<f64> = prior.iter().map(|weight| (weight * strength).min(problem.ceiling)).collect();
                Arc::new(System {
                    rough: Factor::watched(gram.as_ref(), |term| ridge[term], problem.go_on)?,
                    ridge,
                    sharpened: OnceLock::new(),
                })
            }
        };
        let right = targets.col(output).subrows(0, terms);
        let coefficients = system.rough.solve(right);
        let shifted_loss = targets[(terms, output)] - right.transpose() * &coefficients;
        let shift_penalty: f64 = coefficients
            .iter()
            .zip(gram.diagonal().column_vector().iter())
            .map(|(c, d)| system.rough.shift * d * c * c)
            .sum();
        shift_matters = shift_matters.max(shift_penalty / shifted_loss.max(f64::MIN_POSITIVE));
        solved.net.set_coefficients(output, coefficients.iter().copied());
        solved.loss.push(shifted_loss);
        solved.systems.push(system);
    }
    if shift_matters > REFINE_ABOVE {
        for system in solved
            .systems
            .iter()
            .filter(|system| (problem.precise || shift_matters > SHARPEN_ABOVE) && !system.is_sharpened())
        {
            let factor = sharpened_factor(problem, &solved.net, system)?;
            system.sharpened.get_or_init(|| factor);
        }
        refine(problem, &mut solved)?;
    }
    Ok(solved)
}

/// Powers of four, so that outputs of like accuracy share a factor.
fn rounded(strength: f64) -> f64 {
    4f64.powi(strength.max(WEAKEST_RIDGE).log(4.0).round() as i32)
}

/// A penalty that rises with degree. A cell whose weight is small everywhere needs large
/// coefficients to have any effect, so it is charged for the effect.
fn prior_of<P: Partition>(net: &Net<P>, gram: MatRef<'_, f64>) -> Col<f64> {
    let of_cell = |(polynomial, span): (&Polynomial, Range<usize>)| {
        let presence = (gram[(span.start, span.start)] / 10.0).clamp(1e-40, 1.0);
        polynomial
            .terms
            .list()
            .iter()
            .map(|term| presence * (1.0 + terms::degree(term) as f64).powi(RIDGE_ORDER))
            .collect::<Vec<_>>()
    };
    // A lone constant needs no penalty, and one would pull it off the mean.
    if net.n_terms() == 1 { Col::zeros(1) } else { net.polynomials.iter().zip(net.spans()).flat_map(of_cell).collect() }
}

/// Iterative refinement, which keeps the best coefficients that it has measured. It also replaces a
/// loss that came from a difference.
fn refine<P: Partition>(problem: &LeastSquares<'_>, solved: &mut Solved<P>) -> Watched<()> {
    let (terms, outputs) = (solved.net.n_terms(), solved.net.outputs());
    let mut trials: Vec<_> = (0..outputs).map(|output| Some(solved.net.coefficients(output))).collect();
    solved.loss.fill(f64::INFINITY);
    for _ in 0..REFINEMENTS {
        let visit = |sums: &mut Mat<f64>, design: &mut Design<'_, P>| {
            for (output, trial) in trials.iter().enumerate() {
                let Some(coefficients) = trial else { continue };
                let residual = design.residual(output, coefficients);
                design.add_products(&residual, sums.col_as_slice_mut(output));
                sums[(terms, output)] += dot(&residual, &residual);
            }
        };
        let sums = problem.pass(&solved.net, (0, 16 * terms), || Mat::zeros(terms + 1, outputs), visit, sum_of)?;
        for (output, system) in solved.systems.iter().enumerate() {
            let Some(coefficients) = trials[output].take().map(Col::from_iter) else { continue };
            let pull = system.ridge.as_diagonal() * &coefficients;
            let loss = sums[(terms, output)] + pull.transpose() * &coefficients;
            let slope = sums.col(output).subrows(0, terms) - &pull;
            let correction = system.factor().solve(slope.as_ref());
            let (gain, corrected) = (slope.transpose() * &correction, &coefficients + correction);
            if loss < solved.loss[output] && gain <= SETTLED * loss {
                solved.net.set_coefficients(output, corrected.iter().copied());
                solved.loss[output] = loss - gain;
            } else if loss < solved.loss[output] {
                solved.net.set_coefficients(output, coefficients.iter().copied());
                solved.loss[output] = loss;
                trials[output] = Some(corrected.iter().copied().collect());
            }
        }
        if trials.iter().all(Option::is_none) {
            break;
        }
    }
    Ok(())
}

/// A factor of the normal equations whose shift is near the square of the rough one's.
fn sharpened_factor<P: Partition>(problem: &LeastSquares<'_>, net: &Net<P>, system: &System) -> Watched<Factor> {
    let (terms, inverse) = (net.n_terms(), system.rough.watched_inverse(problem.go_on)?);
    let visit = |(gram, whitened): &mut (Mat<f64>, Block), design: &mut Design<'_, P>| {
        design.transform(inverse, whitened);
        add_lower_gram(gram.as_mut(), whitened.matrix(), 1.0);
    };
    let start = || (Mat::zeros(terms, terms), Block::zeros(terms));
    let (mut gram, _) = problem.pass(net, (0, terms * terms), start, visit, |a, b| (sum_of(a.0, b.0), a.1))?;
    // The penalty is one more row for each term, whose whitened form starts at that term.
    for panel in panels(terms) {
        (problem.go_on)()?;
        let (first, rest) = (panel.start, terms - panel.start);
        let rows = Mat::from_fn(panel.len(), rest, |row, at| {
            system.ridge[first + row].sqrt() * inverse[(first + at, first + row)]
        });
        add_lower_gram(gram.get_mut(first.., first..), rows.as_ref(), 1.0);
    }
    let mut lower = Factor::watched(gram.as_ref(), |_| SECOND_SHIFT, problem.go_on)?.lower;
    for panel in panels(terms) {
        (problem.go_on)()?;
        let (first, second) =
            (system.rough.lower.get(panel.start.., panel.start..), lower.get(panel.start.., panel.clone()).to_owned());
        let (product, full) = (lower.get_mut(panel.start.., panel), BlockStructure::Rectangular);
        triangular::matmul(
            product,
            full,
            Accum::Replace,
            first,
            BlockStructure::TriangularLower,
            second,
            full,
            1.0,
            Par::Seq,
        );
    }
    Ok(Factor::from_lower(lower))
}

impl<P: Partition> Solved<P> {
    /// One output's penalty at unit strength.
    pub fn roughness(&self, output: usize) -> f64 {
        self.net.coefficients(output).iter().zip(self.equations.prior.iter()).map(|(c, weight)| weight * c * c).sum()
    }

    /// The part of one output's loss that is penalty.
    pub fn penalty(&self, output: usize) -> f64 {
        self.net
            .coefficients(output)
            .iter()
            .zip(self.systems[output].ridge.iter())
            .map(|(c, ridge)| ridge * c * c)
            .sum()
    }

    /// The weight of each output in a joint loss: one that is good enough counts no more than that.
    pub(super) fn emphasis(&self, problem: &LeastSquares<'_>) -> Vec<f64> {
        self.loss.iter().zip(&problem.enough).map(|(loss, enough)| 1.0 / loss.max(*enough)).collect()
    }
}
