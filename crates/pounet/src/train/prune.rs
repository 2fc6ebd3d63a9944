//! Removes the terms that a net can best do without, by backward elimination.

use std::sync::Arc;

use faer::linalg::matmul::matmul;
use faer::{Accum, Col, Mat, Par};

use super::design::LeastSquares;
use super::linear::{Solved, System, solve_equations};
use super::watch::Watched;
use crate::net::Net;
use crate::partition::Partition;
use crate::polynomial::{Terms, terms};

/// When a term goes.
pub(crate) struct Pruning {
    /// If removing it adds less than this share to the loss.
    pub threshold: f64,
    /// And all removals together add less than this share.
    pub budget: f64,
    /// Or while there are more terms than this.
    pub max_terms: usize,
}

/// The net without its least useful terms, if it has any to spare.
pub(crate) fn prune<P: Partition>(
    problem: &LeastSquares<'_>,
    solved: &Solved<P>,
    pruning: &Pruning,
) -> Watched<Option<Solved<P>>> {
    let net = &solved.net;
    let mut parents: Vec<Vec<usize>> = Vec::new();
    for (polynomial, span) in net.polynomials.iter().zip(net.spans()) {
        let positions = |term: &Vec<u8>| {
            terms::parents(term).filter_map(|parent| Some(span.start + polynomial.terms.position(&parent)?)).collect()
        };
        parents.extend(polynomial.terms.list().iter().map(positions));
    }
    let mut children = vec![0; parents.len()];
    parents.iter().flatten().for_each(|&parent| children[parent] += 1);

    solved.systems.iter().try_for_each(|system| system.rough.watched_inverse(problem.go_on).map(drop))?;
    let mut eliminations = Elimination::for_each_system(solved, &solved.emphasis(problem));
    let (mut kept, mut remaining) = (vec![true; parents.len()], parents.len());
    let mut budget = pruning.budget;
    loop {
        (problem.go_on)()?;
        // A cell keeps its constant, and a term stays while a higher one is built on it.
        let removable = (0..kept.len()).filter(|&term| kept[term] && children[term] == 0 && !parents[term].is_empty());
        let costs =
            removable.map(|term| (term, eliminations.iter().map(|elimination| elimination.cost(term)).sum::<f64>()));
        let cheapest = costs.min_by(|a, b| a.1.total_cmp(&b.1));
        let Some((term, cost)) =
            cheapest.filter(|&(_, cost)| cost < pruning.threshold.min(budget) || remaining > pruning.max_terms)
        else {
            break;
        };
        eliminations.iter_mut().for_each(|elimination| elimination.remove(term));
        parents[term].iter().for_each(|&parent| children[parent] -= 1);
        kept[term] = false;
        remaining -= 1;
        budget -= cost;
    }
    if remaining == kept.len() {
        return Ok(None);
    }
    let polynomials = net.polynomials.iter().zip(net.spans()).map(|(polynomial, span)| {
        let list =
            polynomial.terms.list().iter().zip(&kept[span]).filter(|(_, kept)| **kept).map(|(term, _)| term.clone());
        polynomial.with_terms(Terms::from_closed(list.collect()))
    });
    let equations = solved.equations.restricted(&(0..kept.len()).filter(|&term| kept[term]).collect::<Vec<_>>());
    solve_equations(
        problem,
        Net { partition: net.partition.clone(), polynomials: polynomials.collect() },
        &Arc::new(equations),
    )
    .map(Some)
}

/// The inverse `H` of one system's matrix as terms are removed, and the outputs that use it.
/// Removing term `j` adds `c_j² / H_jj` to the loss.
struct Elimination<'a> {
    system: &'a Arc<System>,
    diagonal: Vec<f64>,
    /// `H` is the original inverse less the product of this with its transpose.
    downdates: Mat<f64>,
    /// Each output's coefficients, times the root of its emphasis.
    coefficients: Vec<Col<f64>>,
}

impl<'a> Elimination<'a> {
    fn for_each_system<P: Partition>(solved: &'a Solved<P>, emphasis: &[f64]) -> Vec<Self> {
        let mut eliminations: Vec<Self> = Vec::new();
        for (output, system) in solved.systems.iter().enumerate() {
            let coefficients = solved.net.coefficients(output).iter().map(|c| c * emphasis[output].sqrt()).collect();
            if let Some(known) = eliminations.iter_mut().find(|known| Arc::ptr_eq(known.system, system)) {
                known.coefficients.push(coefficients);
                continue;
            }
            let diagonal: Vec<f64> = system.rough.inverse().col_iter().map(|column| column.squared_norm_l2()).collect();
            let downdates = Mat::zeros(diagonal.len(), 0);
            eliminations.push(Self { system, diagonal, downdates, coefficients: vec![coefficients] });
        }
        eliminations
    }

    fn cost(&self, term: usize) -> f64 {
        self.coefficients.iter().map(|coefficients| coefficients[term].powi(2)).sum::<f64>()
            / self.diagonal[term].max(f64::MIN_POSITIVE)
    }

    fn remove(&mut self, term: usize) {
        let inverse = self.system.rough.inverse().get(term.., ..);
        let mut column = inverse.transpose() * inverse.col(term);
        matmul(column.as_mut(), Accum::Add, &self.downdates, self.downdates.row(term).transpose(), -1.0, Par::Seq);
        let pivot = column[term];
        if pivot <= 0.0 {
            return;
        }
        for coefficients in &mut self.coefficients {
            *coefficients -= &column * (coefficients[term] / pivot);
        }
        self.diagonal.iter_mut().zip(column.iter()).for_each(|(diagonal, entry)| *diagonal -= entry * entry / pivot);
        let (rows, count) = self.downdates.shape();
        self.downdates.reserve(rows, (count + 1).next_power_of_two());
        self.downdates.resize_with(rows, count + 1, |row, _| column[row] / pivot.sqrt());
    }
}
