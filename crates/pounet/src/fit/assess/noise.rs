//! The noise of a table before there is a model of it, from polynomials through a few small neighbourhoods.

use std::sync::atomic::AtomicU64;

use rayon::prelude::*;

use super::goal::Goal;
use crate::net::Net;
use crate::partition::{Metric, Rbf};
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::train::{GoOn, LeastSquares, Rows, Solved, Watched, solve};

/// Rows for each term in a wide neighbourhood, and in the narrow one at its middle.
const WIDE: usize = 6;
const NARROW: usize = 2;
/// The narrow one's misfit over the wide one's. Noise is the same in both, and a smooth function all but vanishes.
/// Between these two the surface is rough.
const ROUGH: (f64, f64) = (0.1, 0.8);

/// Of one output, as standard deviations.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Noise {
    /// What is sure to be noise.
    pub least: f64,
    /// This also counts any detail that the rows do not resolve.
    pub most: f64,
    /// Whether there is detail at every scale, nearly everywhere.
    pub is_rough: bool,
}

/// The highest total degree that is worth fitting to one small box, when so many inputs vary.
pub(crate) fn local_degree(inputs: usize) -> usize {
    [0, 24, 14, 10, 7, 5, 4].get(inputs).copied().unwrap_or(2)
}

impl Noise {
    /// The rows that a neighbourhood needs for polynomials of this degree.
    pub fn rows_needed(inputs: usize, degree: usize) -> usize {
        WIDE * Terms::count_total_degree(degree, &vec![u8::MAX; inputs])
    }

    /// For each output, if the caller knows it.
    pub fn known(goal: &Goal) -> Option<Vec<Self>> {
        goal.noise
            .as_ref()
            .map(|noise| noise.iter().map(|&own| Self { least: own, most: own, is_rough: false }).collect())
    }

    /// For each output. Each neighbourhood has its rows in order of their distance from its middle.
    pub fn measure(neighbourhoods: &[Rows], degree: usize, go_on: GoOn<'_>) -> Watched<Vec<Self>> {
        let misfit = |rows: &Rows| {
            let (caps, count) = (degree_caps(rows), rows.len());
            let degree = (0..=degree).rfind(|&degree| NARROW * Terms::count_total_degree(degree, &caps) <= count + 1);
            regress(rows, rows.frame(), Terms::total_degree(degree.unwrap_or(0), &caps), 1e-34, go_on).map(|fit| fit.1)
        };
        let probe = |rows: &Rows| {
            let narrow = (rows.len() * NARROW / WIDE).max(rows.len().min(16));
            Ok([misfit(rows)?, misfit(&rows.subset(0..narrow))?])
        };
        let probes = neighbourhoods.par_iter().map(probe).collect::<Watched<Vec<_>>>()?;
        let of_output = |output: usize| {
            // The second least, the median and the second greatest, so that one odd place decides nothing.
            let spread = |level: fn(f64, f64) -> f64| {
                let mut levels: Vec<f64> =
                    probes.iter().map(|[wide, narrow]| level(wide[output], narrow[output]).sqrt()).collect();
                levels.sort_by(f64::total_cmp);
                [1.min(levels.len() - 1), levels.len() / 2, levels.len().saturating_sub(2)].map(|rank| levels[rank])
            };
            let ([low, usual, high], [least_ratio, ratio, _]) =
                (spread(|wide, _| wide), spread(|wide, narrow| narrow / wide.max(f64::MIN_POSITIVE)));
            // Where a function is only hard, some neighbourhood is an easy one. Noise is everywhere.
            let least = match () {
                () if ratio < ROUGH.1 => 0.5 * ratio * low,
                () if high < 1.25 * low => usual,
                () => low,
            };
            Self { least, most: spread(|_, narrow| narrow)[1], is_rough: least_ratio > ROUGH.0 && ratio < ROUGH.1 }
        };
        Ok((0..neighbourhoods[0].outputs()).map(of_output).collect())
    }
}

/// The polynomial of least squares, and the variance of each output about it.
pub(crate) fn regress(
    rows: &Rows,
    frame: Frame,
    terms: Terms,
    ridge: f64,
    go_on: GoOn<'_>,
) -> Watched<(Net<Rbf>, Vec<f64>)> {
    let partition = Rbf::single(Metric::Axis, &vec![false; rows.inputs()]);
    let net = Net { partition, polynomials: vec![Polynomial::zero(frame, terms, rows.outputs())] };
    let Solved { net, loss, .. } = solve(&LeastSquares::new(rows, ridge, 10.0, &AtomicU64::new(0), go_on), net)?;
    let spare = rows.weights().sum::<f64>() * (1.0 - net.n_terms() as f64 / rows.len() as f64).max(0.01);
    Ok((net, loss.iter().map(|loss| loss.max(0.0) / spare).collect()))
}

/// For each input, the highest degree that some rows allow. On a grid it is one less than the levels could take,
/// so that the residuals show what lies between them.
pub(crate) fn degree_caps(rows: &Rows) -> Vec<u8> {
    let cap = |input: usize| {
        let mut levels = Vec::new();
        for u in (0..rows.len()).map(|row| rows.u(row, input)) {
            if levels.len() > local_degree(1) + 1 {
                break;
            } else if !levels.contains(&u) {
                levels.push(u);
            }
        }
        (levels.len() - 1 - usize::from(levels.len() > 2)) as u8
    };
    (0..rows.inputs()).map(cap).collect()
}
