//! The errors that rows would have if the net had been trained without them.
//!
//! With `H` the block of the hat matrix for some rows, their residuals become `(I − H)⁻¹ r`: exactly
//! for the coefficients, and to first order for the partition.

use faer::{Col, Mat};

use super::design::{Design, LeastSquares, add_lower_gram};
use super::factor::Factor;
use super::linear::Solved;
use super::linearised::Linearised;
use super::rows::Rows;
use super::watch::Watched;
use crate::kernels::{BLOCK, Block};
use crate::partition::Partition;

/// How far below one a leverage can be told to be.
const RESOLUTION: f64 = 1e-8;

/// How much of each row's fit, in one output, is due to the row itself.
pub(crate) struct Influence {
    leverages: Vec<f64>,
    /// The variance of the net at each probe, over that of a row.
    pub at_probes: Vec<f64>,
    /// If they were kept, the blocks of a matrix `B` whose `B·Bᵀ` is the hat matrix.
    roots: Vec<Block>,
}

impl Influence {
    /// Calls `visit` with each output and its influence. `in_groups` allows [`Influence::without_group`].
    pub fn of_each_output<P: Partition>(
        problem: &LeastSquares<'_>,
        solved: &Solved<P>,
        probes: Option<&Rows>,
        in_groups: bool,
        mut visit: impl FnMut(usize, &Self) -> Watched<()>,
    ) -> Watched<()> {
        let (net, emphasis) = (&solved.net, solved.emphasis(problem));
        let (terms, params) = (net.n_terms(), net.partition.n_params());
        let joint =
            if params > 0 && net.outputs() > 1 { Some(Linearised::new(problem, solved, &emphasis)?) } else { None };
        for (output, system) in solved.systems.iter().enumerate() {
            // Without a partition to train, outputs that share a system share their influence.
            let alike =
                |other: usize| other == output || params == 0 && std::sync::Arc::ptr_eq(&solved.systems[other], system);
            if (0..output).any(alike) {
                continue;
            }
            let gates = (params > 0).then(|| Linearised::of_output(problem, solved, output, true)).transpose()?;
            // Logits are known beforehand to within a few units, which keeps idle parameters out.
            let mut prior = 0.1 * solved.loss[output].max(1e-40) / problem.rows.len() as f64;
            let mut factors = [system.factor(), system.factor(), system.factor(), &system.rough].into_iter();
            let (inverse, mut influence) = loop {
                // The inverse of the Cholesky factor of the normal equations in all unknowns.
                let mut inverse = Mat::zeros(terms + params, terms + params);
                inverse
                    .get_mut(..terms, ..terms)
                    .copy_from(factors.next().unwrap_or(&system.rough).watched_inverse(problem.go_on)?);
                if let Some((own, projection)) = &gates {
                    let shared = joint.as_ref().map(|joint| &joint.curvature / emphasis[output]);
                    let gates =
                        Factor::watched(shared.as_ref().unwrap_or(&own.curvature).as_ref(), |_| prior, problem.go_on)?;
                    inverse
                        .get_mut(terms.., ..terms)
                        .copy_from(-(gates.watched_inverse(problem.go_on)? * projection.transpose()));
                    inverse.get_mut(terms.., terms..).copy_from(gates.inverse());
                }
                let influence = Self::measure(problem, solved, output, &inverse, in_groups)?;
                // Leverages sum to at most the unknowns. More is rounding, which a firmer prior damps.
                if influence.leverages.iter().sum::<f64>() < 1.05 * (terms + params) as f64 || factors.len() == 0 {
                    break (inverse, influence);
                }
                prior *= 1e4;
            };
            if let Some(rows) = probes {
                influence.at_probes =
                    Self::measure(&LeastSquares { rows, ..problem.clone() }, solved, output, &inverse, false)?
                        .leverages;
            }
            (output..net.outputs()).filter(|&other| alike(other)).try_for_each(|other| visit(other, &influence))?;
        }
        Ok(())
    }

    fn measure<P: Partition>(
        problem: &LeastSquares<'_>,
        solved: &Solved<P>,
        output: usize,
        inverse: &Mat<f64>,
        keep_roots: bool,
    ) -> Watched<Self> {
        let (coefficients, unknowns) = (solved.net.coefficients(output), inverse.nrows());
        let visit = |(influence, root): &mut (Self, Block), design: &mut Design<'_, P>| {
            design.append_jacobian(output, &coefficients);
            design.transform(inverse.as_ref(), root);
            let mut norms = [0.0; BLOCK];
            for column in root.iter() {
                norms.iter_mut().zip(column).for_each(|(norm, value)| *norm += value * value);
            }
            influence.leverages.extend(norms);
            if keep_roots {
                influence.roots.push(std::mem::replace(root, Block::zeros(unknowns)));
            }
        };
        let start =
            || (Self { leverages: Vec::new(), at_probes: Vec::new(), roots: Vec::new() }, Block::zeros(unknowns));
        let merge = |mut left: (Self, Block), (right, _): (Self, Block)| {
            left.0.leverages.extend(right.leverages);
            left.0.roots.extend(right.roots);
            left
        };
        Ok(problem
            .pass(&solved.net, (unknowns - coefficients.len(), unknowns * (unknowns / 2 + 16)), start, visit, merge)?
            .0)
    }

    /// One less a row's leverage: what its residual must be divided by.
    pub fn independence(&self, row: usize) -> f64 {
        (1.0 - self.leverages[row]).max(RESOLUTION)
    }

    /// The weighted residuals of some rows, had they all been left out together, and about the
    /// least independence of any combination of them.
    pub fn without_group(&self, rows: &[usize], residuals: &Col<f64>) -> (Col<f64>, f64) {
        let root = Mat::from_fn(self.roots[0].len(), rows.len(), |unknown, index| {
            self.roots[rows[index] / BLOCK][unknown][rows[index] % BLOCK]
        });
        let complement = |root: faer::MatRef<'_, f64>| {
            let mut complement = Mat::identity(root.ncols(), root.ncols());
            add_lower_gram(complement.as_mut(), root, -1.0);
            Factor::new(complement.as_ref(), |_| RESOLUTION)
        };
        if rows.len() <= root.nrows() {
            let factor = complement(root.as_ref());
            (factor.solve(residuals.as_ref()), factor.least_pivot())
        } else {
            // Woodbury's identity, whose matrix is the smaller one here.
            let factor = complement(root.transpose());
            (residuals + root.transpose() * factor.solve((&root * residuals).as_ref()), factor.least_pivot())
        }
    }
}
