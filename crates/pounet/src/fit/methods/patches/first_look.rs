//! A first look at a box: which terms its rows allow, and how near they come.

use super::grower::{FIRST_ROWS, Grower};
use crate::fit::assess::{degree_caps, local_degree, regress};
use crate::net::Net;
use crate::partition::{Rbf, Support};
use crate::polynomial::{Frame, Terms};
use crate::train::{Row, Rows, UNINTERRUPTED, finished};

/// An input is thin, as across a sheet, if the others tell it to this share of its spread.
const THIN: f64 = 3e-3;
/// Each power of a thin input counts as so many degrees.
const THIN_COST: usize = 4;
const HASTY_TERMS: usize = 500;

pub(super) struct Look {
    /// One polynomial, with all the terms that the rows allow.
    pub net: Net<Rbf>,
    /// For each output, the variance about it.
    pub variances: Vec<f64>,
    pub rows: usize,
    pub thin: Vec<bool>,
}

impl Grower<'_> {
    /// The terms of a box that has rows enough.
    pub fn most_terms(&self, support: &Support) -> usize {
        let varying = support.varying();
        Terms::count_total_degree(local_degree(varying), &vec![u8::MAX; varying])
    }

    /// One polynomial through a few of a box's rows. It takes a few milliseconds, and is not interrupted.
    pub fn first_look(&self, members: &[u32], support: &Support) -> Look {
        let (picks, source) = (self.picks(members, FIRST_ROWS * self.most_terms(support)).0, self.cutter.source);
        let rows = source.grouped(&picks, |groups| source.means(groups));
        let (caps, frame) = (degree_caps(&rows), support.frame());
        let thin = thin_inputs(&rows, &frame, &caps);
        let free = support.extent.iter().zip(&thin).filter(|&((low, high), &thin)| low < high && !thin).count();
        // Points never leave the circle of a periodic input, so no power across it is of any use.
        let cost = if self.plan.edges.is_empty() { local_degree(1) + 1 } else { THIN_COST };
        let costs: Vec<usize> = thin.iter().map(|&thin| if thin { cost } else { 1 }).collect();
        // After a halt, the boxes that are left must be done quickly, however many outputs there are.
        let affordable = if (self.go_on)().is_ok() { usize::MAX } else { HASTY_TERMS / rows.outputs().isqrt() };
        let most = affordable.min(2 * rows.len());
        let degree = (1..=local_degree(free)).rfind(|&degree| count_terms(degree, &caps, &costs) <= most);
        let (terms, ridge) = (terms_of(degree.unwrap_or(0), &caps, &costs), 1e-2 * self.floor().powi(2));
        let (net, variances) = finished(regress(&rows, frame, terms, ridge, UNINTERRUPTED));
        Look { net, variances, rows: rows.len(), thin }
    }
}

fn count_terms(degree: usize, caps: &[u8], costs: &[usize]) -> usize {
    let is_plain = costs.iter().all(|&cost| cost == 1);
    if is_plain { Terms::count_total_degree(degree, caps) } else { terms_of(degree, caps, costs).len() }
}

/// Each power of an input counts as its cost in degrees.
fn terms_of(degree: usize, caps: &[u8], costs: &[usize]) -> Terms {
    let total = |term: &[u8]| term.iter().zip(costs).map(|(&power, cost)| usize::from(power) * cost).sum::<usize>();
    Terms::total_degree_where(degree, caps, |term| total(term) <= degree)
}

/// One at a time, the input that a low polynomial in the others tells best.
fn thin_inputs(rows: &Rows, frame: &Frame, caps: &[u8]) -> Vec<bool> {
    let (mut thin, count) = (vec![false; caps.len()], rows.len().min(128));
    let thickness = |input: usize, thin: &[bool]| {
        let caps: Vec<u8> =
            (0..caps.len()).map(|other| if other == input || thin[other] { 0 } else { caps[other] }).collect();
        let degree = (1..=4).rfind(|&degree| 3 * Terms::count_total_degree(degree, &caps) <= count.min(63))?;
        let at = |index: usize, input: usize| rows.u(index * rows.len() / count, input);
        let mean = (0..count).map(|index| at(index, input)).sum::<f64>() / count as f64;
        let deviation = ((0..count).map(|index| (at(index, input) - mean).powi(2)).sum::<f64>() / count as f64).sqrt();
        let told = Rows::build(caps.len(), 1, count, |index, Row { u, y, weight }| {
            u.iter_mut().enumerate().for_each(|(input, u)| *u = at(index, input));
            (y[0], *weight) = ((u[input] - mean) / deviation.max(f64::MIN_POSITIVE), 1.0);
        });
        let share = finished(regress(&told, frame.clone(), Terms::total_degree(degree, &caps), 1e-14, UNINTERRUPTED)).1
            [0]
        .sqrt();
        (share < THIN && deviation > 0.0).then_some((input, share * deviation))
    };
    while let Some((input, _)) = (0..caps.len())
        .filter(|&input| caps[input] > 0 && !thin[input])
        .filter_map(|input| thickness(input, &thin))
        .min_by(|a, b| a.1.total_cmp(&b.1))
    {
        thin[input] = true;
    }
    thin
}
