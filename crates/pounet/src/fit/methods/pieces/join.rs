//! Turns runs of rows into a chain whose pieces meet as the rows say they should.

use std::ops::Range;

use super::joint::Meeting;
use super::local::LocalFit;
use super::segment::Segmenter;
use crate::piecewise::{Chain, Continuity, Piece};
use crate::polynomial::series;

/// Degrees beyond a run's own that it may take on to meet its neighbours.
const SPARE_DEGREES: usize = 2;
/// A gap of so many usual ones is a hole, which no polynomial is trusted to cross.
const HOLE: f64 = 12.0;

/// One run, with its fit.
pub(super) struct Run {
    pub rows: Range<usize>,
    pub fit: LocalFit,
    pub degree: usize,
    /// How it meets the run before it and the run after it. Across a hole, they do not meet.
    pub joints: [Continuity; 2],
    pub ends: [f64; 2],
    /// For each output, one for each degree, after the joints have pulled on them.
    coefficients: Vec<Vec<f64>>,
}

impl Run {
    /// The mean distance between its rows.
    pub fn spacing(&self) -> f64 {
        2.0 * self.fit.radius / (self.rows.len() - 1).max(1) as f64
    }

    /// The variance of its rows about its fit.
    pub fn variance(&self) -> f64 {
        self.fit.misfits[self.degree] / (self.rows.len() - self.degree - 1).max(1) as f64
    }
}

/// The chain over `domain`, and the runs that it was made from.
pub(super) fn join(
    segmenter: &mut Segmenter<'_>,
    cuts: &[usize],
    domain: (f64, f64),
    fixed_degree: Option<usize>,
    may_add_pieces: bool,
) -> (Chain, Vec<Run>) {
    let (line, price) = (segmenter.line, segmenter.price);
    let run = |ends: &[usize]| {
        let rows = ends[0]..ends[1];
        let degree = segmenter.choice(rows.clone()).degree;
        let highest = if fixed_degree.is_some() {
            degree
        } else {
            (degree + SPARE_DEGREES)
                .min(segmenter.highest_degrees(rows.clone())[0])
                .max(degree)
                .max(3)
                .min(rows.len() - 1)
        };
        let fit = LocalFit::new(line, rows.clone(), highest, &mut segmenter.workspace, |_| false);
        Run {
            ends: [line.u[rows.start], line.u[rows.end - 1]],
            rows,
            fit,
            degree,
            joints: [Continuity::Jump; 2],
            coefficients: Vec::new(),
        }
    };
    let mut runs: Vec<Run> = cuts.windows(2).map(run).collect();
    let is_hole = |width: f64, run: &Run| {
        may_add_pieces && run.rows.len() > 1 && width > HOLE * run.spacing() && width > 0.5 * run.fit.radius
    };

    for index in 1..runs.len() {
        let [left, right] = &mut runs[index - 1..=index] else { continue };
        let gap = (line.u[left.rows.end - 1], line.u[right.rows.start]);
        if is_hole(gap.1 - gap.0, left) && is_hole(gap.1 - gap.0, right) {
            continue;
        }
        let (joint, at) = Meeting {
            fits: [&left.fit, &right.fit],
            gap,
            spacings: [left.spacing(), right.spacing()],
            noise: price.max(left.variance() + right.variance()),
        }
        .joint();
        // A piece of low degree cannot take every condition, and must leave some for its other end.
        let room = (left.fit.degree() + 1 - left.joints[0].conditions())
            .min((right.fit.degree() + 2) / 2)
            .min(fixed_degree.map_or(2, |degree| degree.div_ceil(2)));
        let joint = joint.min(Continuity::of_conditions(room));
        (left.joints[1], left.ends[1], right.joints[0], right.ends[0]) = (joint, at, joint, at);
    }
    let last = runs.len() - 1;
    for (index, side, end) in [(0, 0, domain.0), (last, 1, domain.1)] {
        if !is_hole((runs[index].ends[side] - end).abs(), &runs[index]) {
            runs[index].ends[side] = end;
        }
    }
    runs[last].ends[1] = runs[last].ends[1].max(runs[last].ends[0].next_up());

    for run in &mut runs {
        run.degree = run.degree.max((run.joints[0].conditions() + run.joints[1].conditions()).saturating_sub(1));
    }
    for _ in 0..SPARE_DEGREES {
        let strains = constrain(&mut runs, 0.0);
        let strained =
            runs.iter_mut().zip(strains).filter(|(run, strain)| *strain > 2.0 * price && run.degree < run.fit.degree());
        strained.for_each(|(run, _)| run.degree += 1);
    }
    constrain(&mut runs, if fixed_degree.is_some() { 0.0 } else { price });
    (chain(&runs, &line.units, domain), runs)
}

/// Sets each run's coefficients to the nearest that meet its joints, and returns the misfit that this
/// adds to each. In orthonormal bases, the multipliers solve a banded system.
fn constrain(runs: &mut [Run], price: f64) -> Vec<f64> {
    let (outputs, mut count) = (runs[0].fit.outputs, 0);
    // For each run, the number of each condition on it, with the condition's row.
    let mut conditions: Vec<Vec<(usize, Vec<f64>)>> = vec![Vec::new(); runs.len()];
    for (index, pair) in runs.windows(2).enumerate() {
        let length = pair[0].fit.radius.min(pair[1].fit.radius);
        for order in 0..pair[0].joints[1].conditions() {
            for (side, sign) in [1.0, -1.0].into_iter().enumerate() {
                let row = pair[side]
                    .fit
                    .basis(pair[0].ends[1], length)
                    .take(pair[side].degree + 1)
                    .map(|basis| sign * basis[order]);
                conditions[index + side].push((count, row.collect()));
            }
            count += 1;
        }
    }
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (mut band, mut multipliers) = (vec![[0.0; BAND]; count], vec![vec![0.0; count]; outputs]);
    for (run, conditions) in runs.iter_mut().zip(&conditions) {
        run.coefficients = (0..outputs)
            .map(|output| run.fit.coefficients().take(run.degree + 1).map(|row| row[output]).collect())
            .collect();
        // Among several outputs, each keeps only the degrees that it needs itself.
        for own in run.coefficients.iter_mut().filter(|_| outputs > 1) {
            let kept = own.iter().rposition(|c| c * c * outputs as f64 > 0.1 * price).unwrap_or(0) + 1;
            own[kept..].fill(0.0);
        }
        for (i, row) in conditions {
            conditions.iter().filter(|(j, _)| j <= i).for_each(|(j, other)| band[*i][i - j] += dot(row, other));
            multipliers
                .iter_mut()
                .zip(&run.coefficients)
                .for_each(|(mismatch, coefficients)| mismatch[*i] += dot(row, coefficients));
        }
    }
    solve_banded(band, &mut multipliers);
    let strain = |(run, conditions): (&mut Run, &Vec<(usize, Vec<f64>)>)| {
        let mut strain = 0.0;
        for (coefficients, multipliers) in run.coefficients.iter_mut().zip(&multipliers) {
            for (degree, coefficient) in coefficients.iter_mut().enumerate() {
                let change: f64 = conditions.iter().map(|(i, row)| multipliers[*i] * row[degree]).sum();
                *coefficient -= change;
                strain += change * change;
            }
        }
        strain
    };
    runs.iter_mut().zip(&conditions).map(strain).collect()
}

/// A condition shares a run with at most three before it.
const BAND: usize = 4;

/// Cholesky's method for a matrix whose entry `(i, i − k)` is `band[i][k]`.
fn solve_banded(mut band: Vec<[f64; BAND]>, columns: &mut [Vec<f64>]) {
    for i in 0..band.len() {
        for k in (0..BAND.min(i + 1)).rev() {
            let known: f64 = (k + 1..BAND.min(i + 1)).map(|far| band[i][far] * band[i - k][far - k]).sum();
            band[i][k] = if k == 0 {
                (band[i][0] - known).max(1e-15 * band[i][0]).sqrt()
            } else {
                (band[i][k] - known) / band[i - k][0]
            };
        }
    }
    for column in columns {
        for i in 0..band.len() {
            column[i] =
                (column[i] - (1..BAND.min(i + 1)).map(|k| band[i][k] * column[i - k]).sum::<f64>()) / band[i][0];
        }
        for i in (0..band.len()).rev() {
            column[i] = (column[i]
                - (1..BAND.min(band.len() - i)).map(|k| band[i + k][k] * column[i + k]).sum::<f64>())
                / band[i][0];
        }
    }
}

/// The runs' pieces, with a cubic across each hole and a line out to an end of the domain that has no rows.
fn chain(runs: &[Run], units: &[f64], domain: (f64, f64)) -> Chain {
    let (mut breaks, mut joints, mut pieces) = (vec![domain.0], Vec::new(), Vec::<Piece>::new());
    // Such a piece is wholly set by its joints, and they take their numbers from its neighbours.
    let filler = vec![Vec::new(); units.len()];
    for run in runs {
        let images = run.fit.in_chebyshev(run.degree, run.ends.into());
        let in_units = |(coefficients, unit): (&Vec<f64>, &f64)| {
            series::combination(coefficients, &images).iter().map(|c| c * unit).collect()
        };
        let (piece, start, mut joint): (Piece, _, _) =
            (run.coefficients.iter().zip(units).map(in_units).collect(), breaks[breaks.len() - 1], run.joints[0]);
        if start < run.ends[0] {
            // Slopes that would carry a cubic far beyond the outputs' spread are noise, and get a line.
            let tame = |piece: &Piece, t: f64, width: f64| {
                piece.iter().all(|series| {
                    (series::value(&series::derivative(series), t) * (run.ends[0] - start) / width).abs() < 20.0
                })
            };
            let smooth = pieces.last().is_none_or(|before| {
                tame(before, 1.0, start - breaks[breaks.len() - 2]) && tame(&piece, -1.0, run.ends[1] - run.ends[0])
            });
            joint = if smooth { Continuity::Smooth } else { Continuity::Kink };
            joints.extend((!pieces.is_empty()).then_some(joint));
            breaks.push(run.ends[0]);
            pieces.push(filler.clone());
        }
        joints.extend((!pieces.is_empty()).then_some(joint));
        breaks.push(run.ends[1]);
        pieces.push(piece);
    }
    if breaks[breaks.len() - 1] < domain.1 {
        joints.push(Continuity::Smooth);
        breaks.push(domain.1);
        pieces.push(filler);
    }
    Chain::new(breaks, joints, &pieces)
}
