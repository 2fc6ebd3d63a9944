//! How much of each row's fit is due to the row itself.
//!
//! A residual divided by one less its leverage is the error of a net that was trained without that
//! row: exactly for the coefficients, and to first order for the partition.

use faer::Mat;

use super::design::{Design, Problem};
use super::linear::{Factor, Solved};
use super::linearised::Linearised;
use super::watch::Watched;
use crate::kernels::{BLOCK, Block};
use crate::partition::Partition;

/// For each output, the leverage of each row.
pub(crate) fn leverages<P: Partition>(problem: &Problem<'_>, solved: &Solved<P>) -> Watched<Vec<Vec<f64>>> {
    let net = &solved.net;
    let (terms, params) = (net.n_terms(), net.partition.n_params());
    let emphasis = solved.emphasis(problem);
    let joint = if params > 0 && net.outputs() > 1 { Some(Linearised::new(problem, solved, &emphasis)?) } else { None };
    let mut leverages: Vec<Vec<f64>> = Vec::new();
    for (output, system) in solved.systems.iter().enumerate() {
        let twin = solved.systems[..output].iter().position(|earlier| std::sync::Arc::ptr_eq(earlier, system));
        if let Some(twin) = twin.filter(|_| params == 0) {
            leverages.push(leverages[twin].clone());
            continue;
        }
        // The inverse of the Cholesky factor of the normal equations in all unknowns.
        let mut inverse = Mat::zeros(terms + params, terms + params);
        inverse.get_mut(..terms, ..terms).copy_from(system.factor.inverse());
        if params > 0 {
            let (own, cross) = Linearised::of_output(problem, solved, output)?;
            let curvature = joint.as_ref().map_or(own.curvature, |joint| &joint.curvature / emphasis[output]);
            let prior = crate::knob("GPRIOR", 0.1) / emphasis[output] / problem.rows.len() as f64;
            let gates = Factor::new(curvature.as_ref(), |_| prior);
            inverse.get_mut(terms.., ..terms).copy_from(-(gates.inverse() * (cross.transpose() * system.factor.inverse())));
            inverse.get_mut(terms.., terms..).copy_from(gates.inverse());
        }
        let coefficients = net.coefficients(output);
        let visit = |(leverages, whitened): &mut (Vec<f64>, Block), design: &mut Design<'_, P>| {
            design.append_jacobian(output, &coefficients);
            design.transform(inverse.as_ref(), whitened);
            let mut norms = [0.0; BLOCK];
            for column in whitened.iter() {
                norms.iter_mut().zip(column).for_each(|(norm, value)| *norm += value * value);
            }
            leverages.extend(norms);
        };
        let start = || (Vec::new(), Block::zeros(terms + params));
        let work = (terms + params) * (terms + params + 32) / 2;
        crate::count(problem.rows.len() * (terms + params).pow(2));
        leverages.push(problem.pass(net, (params, work), start, visit, |a, b| ([a.0, b.0].concat(), a.1))?.0);
    }
    Ok(leverages)
}
