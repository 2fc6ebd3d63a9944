//! Which products of Chebyshev polynomials a cell uses.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::kernels::{BLOCK, Column, vectorised};

/// The degree of one basis function in each input.
pub(crate) type Term = Vec<u8>;

/// The total degree of a term.
pub(crate) fn degree(term: &[u8]) -> usize {
    term.iter().map(|&exponent| usize::from(exponent)).sum()
}

/// The terms that are one degree lower in one input.
pub(crate) fn parents(term: &[u8]) -> impl Iterator<Item = Term> {
    (0..term.len()).filter(|&input| term[input] > 0).map(|input| with_exponent(term, input, term[input] - 1))
}

/// `term` with another degree in one input.
pub(crate) fn with_exponent(term: &[u8], input: usize, exponent: u8) -> Term {
    let mut changed = term.to_vec();
    changed[input] = exponent;
    changed
}

/// A sorted set of terms that holds the parents of each, so that its span is the same in every frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Term>", into = "Vec<Term>")]
pub(crate) struct Terms {
    list: Vec<Term>,
    /// For each term after the constant.
    recurrences: Vec<Recurrence>,
}

/// Where the three-term recurrence finds what one term is made of.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Recurrence {
    input: usize,
    parent: usize,
    grandparent: Option<usize>,
}

impl Terms {
    pub fn constant(inputs: usize) -> Self {
        Self { list: vec![vec![0; inputs]], recurrences: Vec::new() }
    }

    /// The smallest set that holds all of `terms`, of which there must be at least one.
    pub fn covering(terms: impl IntoIterator<Item = Term>) -> Self {
        let mut set = BTreeSet::new();
        for term in terms {
            insert_with_ancestors(&mut set, term);
        }
        Self::from_closed(set.into_iter().collect())
    }

    /// Every term up to a total degree whose exponents are within `caps`.
    pub fn total_degree(total: usize, caps: &[u8]) -> Self {
        Self::total_degree_where(total, caps, |_| true)
    }

    /// Those of [`Terms::total_degree`] that pass a test, which their parents and their first inputs alone must pass too.
    pub fn total_degree_where(total: usize, caps: &[u8], passes: impl Fn(&[u8]) -> bool) -> Self {
        let mut list: Vec<Term> = vec![Vec::new()];
        for &cap in caps {
            list = list
                .iter()
                .flat_map(|start| {
                    let room = total - degree(start);
                    (0..=cap).take(room + 1).map(move |exponent| [start.as_slice(), &[exponent]].concat())
                })
                .filter(|term| passes(term))
                .collect();
        }
        Self::from_closed(list)
    }

    /// The size of [`Terms::total_degree`], without building it.
    pub fn count_total_degree(total: usize, caps: &[u8]) -> usize {
        let mut by_degree = vec![0usize; total + 1];
        by_degree[0] = 1;
        for &cap in caps {
            for degree in (1..=total).rev() {
                let lowest = degree.saturating_sub(cap.into());
                by_degree[degree] = by_degree[lowest..=degree].iter().fold(0, |sum, &n| sum.saturating_add(n));
            }
        }
        by_degree.iter().fold(0, |sum, &n| sum.saturating_add(n))
    }

    /// `list` must be sorted and hold the parents of each of its terms.
    pub fn from_closed(list: Vec<Term>) -> Self {
        let mut terms = Self { list, recurrences: Vec::new() };
        terms.recurrences = terms.list[1..].iter().map(|term| terms.recurrence(term)).collect();
        terms
    }

    fn recurrence(&self, term: &[u8]) -> Recurrence {
        let input = term.iter().rposition(|&exponent| exponent > 0).unwrap_or_default();
        let lowered = |by| self.position(&with_exponent(term, input, term[input].checked_sub(by)?));
        Recurrence { input, parent: lowered(1).unwrap_or_default(), grandparent: lowered(2) }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn inputs(&self) -> usize {
        self.list[0].len()
    }

    pub fn list(&self) -> &[Term] {
        &self.list
    }

    pub fn position(&self, term: &[u8]) -> Option<usize> {
        self.list.binary_search_by(|known| known.as_slice().cmp(term)).ok()
    }

    /// The highest total degree.
    pub fn degree(&self) -> usize {
        self.list.iter().map(|term| degree(term)).max().unwrap_or_default()
    }

    /// The highest degree in one input.
    pub fn degree_in(&self, input: usize) -> usize {
        self.list.iter().map(|term| term[input]).max().unwrap_or_default().into()
    }

    /// Fills one column for each term with its basis function at the local coordinates `t`, times
    /// the first column, which the caller sets.
    pub fn fill(&self, t: &[Column], columns: &mut [Column]) {
        self.fill_rows(t, columns, BLOCK);
    }

    #[inline(always)]
    pub fn fill_rows(&self, t: &[Column], columns: &mut [Column], rows: usize) {
        vectorised!(_ => {
            for (index, recurrence) in self.recurrences.iter().enumerate() {
                let (known, rest) = columns.split_at_mut(index + 1);
                let (column, t, parent) = (&mut rest[0], &t[recurrence.input], &known[recurrence.parent]);
                match recurrence.grandparent {
                    Some(grandparent) => {
                        for row in 0..rows.min(BLOCK) {
                            column[row] = 2.0 * t[row] * parent[row] - known[grandparent][row];
                        }
                    }
                    None => {
                        for row in 0..rows.min(BLOCK) {
                            column[row] = t[row] * parent[row];
                        }
                    }
                }
            }
        });
    }
}

/// Adds `term` to a set, with whatever it takes for every member's parents to be members.
pub(crate) fn insert_with_ancestors(set: &mut BTreeSet<Term>, term: Term) {
    let mut pending = vec![term];
    while let Some(term) = pending.pop() {
        if !set.contains(&term) {
            pending.extend(parents(&term));
            set.insert(term);
        }
    }
}

impl TryFrom<Vec<Term>> for Terms {
    type Error = &'static str;

    fn try_from(list: Vec<Term>) -> Result<Self, Self::Error> {
        let first = list.first().ok_or("a polynomial has no terms")?;
        if first.len() > crate::limits::MAX_INPUTS || list.iter().any(|term| term.len() != first.len()) {
            return Err("a term has the wrong length");
        }
        if !list.is_sorted_by(|a, b| a < b) {
            return Err("terms are repeated or out of order");
        }
        if list.iter().flat_map(|term| parents(term)).any(|parent| list.binary_search(&parent).is_err()) {
            return Err("a term is listed without the lower terms that divide it");
        }
        Ok(Self::from_closed(list))
    }
}

impl From<Terms> for Vec<Term> {
    fn from(terms: Terms) -> Self {
        terms.list
    }
}
