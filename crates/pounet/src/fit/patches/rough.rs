//! A first look at a box: which terms its rows allow, and how near they come.

use std::sync::atomic::AtomicU64;

use super::grower::{FIRST_ROWS, Grower};
use super::members::spread;
use crate::net::Net;
use crate::partition::{Metric, Rbf, Support};
use crate::polynomial::{Frame, Polynomial, Terms, terms};
use crate::train::{Problem, Row, Rows, Solved, finished, solve};

/// By the number of inputs that vary freely, a patch's total degree.
const DEGREES: [usize; 7] = [0, 24, 14, 10, 7, 5, 4];
/// An input is thin, as across a sheet, if the others tell it to this share of its spread.
const THIN: f64 = 3e-3;
/// Each power of a thin input counts as so many degrees.
const THIN_COST: usize = 4;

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
        Terms::count_total_degree(DEGREES[varying], &vec![u8::MAX; varying])
    }

    /// [`rough_fit`] on a few of a box's rows.
    pub fn first_look(&self, members: &[u32], support: &Support) -> Look {
        let rows = self.table.merged(&spread(members, FIRST_ROWS * self.most_terms(support), self.seed).0);
        rough_fit(&rows, support, 1e-2 * self.floor().powi(2))
    }
}

pub(super) fn rough_fit(rows: &Rows, support: &Support, ridge: f64) -> Look {
    let (caps, frame) = (caps(rows), support.frame());
    let thin = thin_inputs(rows, &frame, &caps);
    let free = support.extent.iter().zip(&thin).filter(|&((low, high), &thin)| low < high && !thin).count();
    let degree = (1..=DEGREES[free]).rfind(|&degree| count_terms(degree, &caps, &thin) <= 2 * rows.len());
    let (net, variances) = regress(rows, frame, terms_of(degree.unwrap_or(0), &caps, &thin), ridge);
    Look { net, variances, rows: rows.len(), thin }
}

fn count_terms(degree: usize, caps: &[u8], thin: &[bool]) -> usize {
    if thin.contains(&true) { terms_of(degree, caps, thin).len() } else { Terms::count_total_degree(degree, caps) }
}

fn terms_of(degree: usize, caps: &[u8], thin: &[bool]) -> Terms {
    let across =
        |term: &[u8]| term.iter().zip(thin).map(|(&power, &thin)| usize::from(power * u8::from(thin))).sum::<usize>();
    Terms::total_degree_where(degree, caps, |term| terms::degree(term) + (THIN_COST - 1) * across(term) <= degree)
}

/// The polynomial of least squares, and the variance of each output about it.
fn regress(rows: &Rows, frame: Frame, terms: Terms, ridge: f64) -> (Net<Rbf>, Vec<f64>) {
    let partition = Rbf::single(Metric::Axis, &vec![false; rows.inputs()]);
    let net = Net { partition, polynomials: vec![Polynomial::zero(frame, terms, rows.outputs())] };
    let Solved { net, loss, .. } = finished(solve(&problem(rows, ridge, &AtomicU64::new(0)), net));
    let spare = rows.weights().sum::<f64>() * (1.0 - net.n_terms() as f64 / rows.len() as f64).max(0.01);
    (net, loss.iter().map(|loss| loss.max(0.0) / spare).collect())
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
        let share = regress(&told, frame.clone(), Terms::total_degree(degree, &caps), 1e-14).1[0].sqrt();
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

/// For each input, the highest degree. On a grid it is one less than the levels could take, so that the residuals
/// show what lies between them.
pub(super) fn caps(rows: &Rows) -> Vec<u8> {
    let cap = |input: usize| {
        let mut levels = Vec::new();
        for u in (0..rows.len()).map(|row| rows.u(row, input)) {
            if levels.len() > DEGREES[1] + 1 {
                break;
            } else if !levels.contains(&u) {
                levels.push(u);
            }
        }
        (levels.len() - 1 - usize::from(levels.len() > 2)) as u8
    };
    (0..rows.inputs()).map(cap).collect()
}

/// A patch takes a few milliseconds, and is not interrupted.
pub(super) fn problem<'a>(rows: &'a Rows, ridge: f64, work: &'a AtomicU64) -> Problem<'a> {
    let (ridge, enough) = (vec![ridge; rows.outputs()], vec![1.0; rows.outputs()]);
    Problem { rows, ridge, ceiling: 10.0, enough, precise: false, work, go_on: &|| Ok(()) }
}
