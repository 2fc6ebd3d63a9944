//! Grows a net by giving its cells more terms.

use std::collections::BTreeSet;

use super::cells::CellMoments;
use crate::net::Net;
use crate::partition::Rbf;
use crate::polynomial::terms::{insert_with_ancestors, parents, with_exponent};
use crate::polynomial::{Term, Terms};
use crate::train::{LeastSquares, Watched, correlations};

/// Terms that are looked at in one go, over all cells.
const MOST_CANDIDATES: usize = 8000;

/// The net with up to `layers` more layers of terms around those of each cell, if there is room for any.
pub(super) fn candidates(net: &Net<Rbf>, moments: &[CellMoments], caps: &[u8], layers: usize) -> Option<Net<Rbf>> {
    let mut wider = net.clone();
    let mean_error = moments.iter().map(|own| own.error).sum::<f64>() / net.unknowns() as f64;
    for (polynomial, own) in wider.polynomials.iter_mut().zip(moments) {
        // A cell that holds hardly more error than one term is worth cannot pay for one.
        if own.error < 2.0 * mean_error && net.cells() > 1 {
            continue;
        }
        let mut set: BTreeSet<Term> = polynomial.terms.list().iter().cloned().collect();
        for layer in 0..layers {
            let next = next_layer(&set, caps);
            if layer > 0 && set.len() + next.len() > MOST_CANDIDATES / net.cells() {
                break;
            }
            set.extend(next);
        }
        *polynomial = polynomial.with_terms(Terms::from_closed(set.into_iter().collect()));
    }
    (wider.n_terms() > net.n_terms()).then_some(wider)
}

/// The terms outside a set whose parents are all in it.
fn next_layer(set: &BTreeSet<Term>, caps: &[u8]) -> Vec<Term> {
    let mut layer = Vec::new();
    for term in set {
        // Each term is made once, from the parent in its last input.
        let last = term.iter().rposition(|&exponent| exponent > 0).unwrap_or_default();
        let raised = (last..term.len())
            .filter(|&input| term[input] < caps[input])
            .map(|input| with_exponent(term, input, term[input] + 1));
        layer.extend(raised.filter(|child| !set.contains(child) && parents(child).all(|parent| set.contains(&parent))));
    }
    layer
}

/// `net` with those terms of `wider` that best match its residual, up to about `max_terms` in all.
pub(super) fn screen(
    problem: &LeastSquares<'_>,
    net: &Net<Rbf>,
    wider: &Net<Rbf>,
    scales: &[f64],
    max_terms: usize,
) -> Watched<Net<Rbf>> {
    let terms = wider
        .polynomials
        .iter()
        .enumerate()
        .flat_map(|(cell, polynomial)| polynomial.terms.list().iter().map(move |term| (cell, term)));
    let mut ranked: Vec<_> = correlations(problem, wider, scales)?.into_iter().zip(terms).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut sets: Vec<BTreeSet<Term>> =
        net.polynomials.iter().map(|polynomial| polynomial.terms.list().iter().cloned().collect()).collect();
    for (_, (cell, term)) in ranked {
        if sets.iter().map(BTreeSet::len).sum::<usize>() >= max_terms {
            break;
        }
        insert_with_ancestors(&mut sets[cell], term.clone());
    }
    let polynomials = net
        .polynomials
        .iter()
        .zip(sets)
        .map(|(polynomial, set)| polynomial.with_terms(Terms::from_closed(set.into_iter().collect())));
    Ok(Net { partition: net.partition.clone(), polynomials: polynomials.collect() })
}
