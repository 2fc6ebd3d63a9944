//! The loss as a quadratic in the partition's parameters, with the coefficients projected out.

use faer::{Col, ColRef, Mat, MatRef};

use super::design::{Design, LeastSquares, add_lower_gram, sum_of};
use super::linear::Solved;
use super::watch::Watched;
use crate::partition::Partition;

/// A step `s` changes the joint loss by about `sᵀ · curvature · s − 2 · descent · s`.
pub(super) struct Linearised {
    /// Its lower triangle. This is Kaufman's approximation, which is exact at zero residual.
    pub curvature: Mat<f64>,
    pub descent: Col<f64>,
}

impl Linearised {
    /// Sums the outputs with the given weights.
    pub fn new<P: Partition>(problem: &LeastSquares<'_>, solved: &Solved<P>, emphasis: &[f64]) -> Watched<Self> {
        let params = solved.net.partition.n_params();
        let mut joint = Self { curvature: Mat::zeros(params, params), descent: Col::zeros(params) };
        for (output, &emphasis) in emphasis.iter().enumerate() {
            let (own, _) = Self::of_output(problem, solved, output, false)?;
            joint.curvature += own.curvature * emphasis;
            joint.descent += own.descent * emphasis;
        }
        Ok(joint)
    }

    /// The fall of the loss that the quadratic predicts for a step.
    pub fn gain(&self, step: &Col<f64>) -> f64 {
        let below = |j: usize| self.curvature.col(j).get(j + 1..).transpose() * step.get(j + 1..);
        (0..step.nrows())
            .map(|j| step[j] * (2.0 * (self.descent[j] - below(j)) - self.curvature[(j, j)] * step[j]))
            .sum()
    }

    /// The quadratic of one output, and the coefficients of each Jacobian column's projection on the basis.
    pub fn of_output<P: Partition>(
        problem: &LeastSquares<'_>,
        solved: &Solved<P>,
        output: usize,
        project: bool,
    ) -> Watched<(Self, Mat<f64>)> {
        let system = &solved.systems[output];
        let (terms, params) = (solved.net.n_terms(), solved.net.partition.n_params());
        let mut gram = Self::gram(problem, solved, output, None)?;
        let mut projection = Mat::zeros(terms, params);
        if system.is_sharpened() {
            // Most of the Jacobian lies in the span of the basis. Taking that out row by row keeps
            // the digits that the subtraction of Gram matrices below would lose.
            projection.copy_from(gram.get(..params, ..terms).transpose());
            system.rough.whiten(projection.as_mut());
            system.rough.unwhiten(projection.as_mut());
            gram = Self::gram(problem, solved, output, Some(projection.as_ref()))?;
            let pull = system.ridge.as_diagonal() * &projection;
            let mut own = gram.get_mut(..params, terms..terms + params);
            own += projection.transpose() * &pull;
            let mut cross = gram.get_mut(..params, ..terms);
            cross -= pull.transpose();
            let mut descent = gram.get_mut(params, terms..terms + params);
            descent += ColRef::from_slice(&solved.net.coefficients(output)).transpose() * &pull;
        }
        // The last column is the residual's. It corrects for coefficients that are not quite the best.
        let mut cross = gram.subcols(0, terms).transpose().to_owned();
        let mut slope = cross.col_mut(params);
        slope -= system.ridge.as_diagonal() * ColRef::from_slice(&solved.net.coefficients(output));
        system.factor().whiten(cross.as_mut());
        let mut complement = gram.subcols(terms, params + 1).to_owned();
        // This covers the rounding error of the subtraction.
        (0..params).for_each(|parameter| complement[(parameter, parameter)] *= 1.0 + 3e-15);
        add_lower_gram(complement.as_mut(), cross.as_ref(), -1.0);
        let descent = complement.row(params).subcols(0, params).transpose().to_owned();
        complement.truncate(params, params);
        if project {
            system.factor().unwhiten(cross.as_mut());
            projection += cross.subcols(0, params);
        }
        Ok((Self { curvature: complement, descent }, projection))
    }

    /// The rows of the Gram matrix of `[A | J − A · projection | r]` that follow the basis `A`.
    fn gram<P: Partition>(
        problem: &LeastSquares<'_>,
        solved: &Solved<P>,
        output: usize,
        projection: Option<MatRef<'_, f64>>,
    ) -> Watched<Mat<f64>> {
        let net = &solved.net;
        let (terms, params) = (net.n_terms(), net.partition.n_params());
        let coefficients = net.coefficients(output);
        let visit = |gram: &mut Mat<f64>, design: &mut Design<'_, P>| {
            design.columns[terms + params] = design.append_jacobian(output, &coefficients);
            if let Some(projection) = projection {
                design.subtract_from_jacobian(projection);
            }
            design.mark(terms + params..terms + params + 1);
            design.add_gram(terms, gram.as_mut());
        };
        let start = || Mat::zeros(params + 1, terms + params + 1);
        problem.pass(net, (params + 1, (terms + params) * (params + 16)), start, visit, sum_of)
    }
}
