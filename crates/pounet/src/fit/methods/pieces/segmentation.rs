//! One chain for some rows at one price, with its own estimate of its errors.

use super::join::{Run, join};
use super::local::Line;
use super::segment::Segmenter;
use crate::fit::assess::Errors;
use crate::fit::prepare::Plan;
use crate::net::{SplineEvaluator, SplineForm};
use crate::piecewise::Continuity;
use crate::train::{GoOn, Row, Rows, Watched};

/// The most leverage that a row is taken to have: beside a smooth joint, where the next piece holds
/// it too, and elsewhere.
const HELD: f64 = 0.7;
const FREE: f64 = 0.999;

pub(crate) struct Segmentation {
    pub evaluator: SplineEvaluator,
    pub n_params: usize,
    /// For each output, at points that the chain has not seen.
    pub errors: Vec<Errors>,
    /// For each output, the error that each row stands for.
    pub misses: Vec<Vec<f64>>,
    /// The first row of each run but the first, by its input.
    pub starts: Vec<f64>,
}

impl Segmentation {
    /// `price` is in the squares of `units`, and `starts` comes from an earlier attempt.
    pub fn new(plan: &Plan, rows: &Rows, units: &[f64], price: f64, starts: &[f64], go_on: GoOn<'_>) -> Watched<Self> {
        // The misfit is a mean over the outputs, since a degree costs a parameter in each.
        let line = Line::new(rows, &units.iter().map(|unit| unit * (units.len() as f64).sqrt()).collect::<Vec<_>>());
        let mut cuts: Vec<usize> = [0]
            .into_iter()
            .chain(starts.iter().map(|&start| line.u.partition_point(|&u| u < start)))
            .chain([line.len()])
            .collect();
        cuts.dedup();
        let mut segmenter = Segmenter::new(&line, plan, price, go_on);
        let cuts = segmenter.improve(&cuts)?;
        let (chain, runs) =
            join(&mut segmenter, &cuts, plan.domain[0], plan.degree, plan.cells.is_none() && plan.degree.is_none());
        go_on()?;
        let (n_params, evaluator) = (chain.n_params(), SplineEvaluator::new(SplineForm::Chain(chain)));

        let mut misses = rows.residuals(&evaluator);
        if plan.goal.validate {
            runs.iter().for_each(|run| leave_out(run, &line, &mut misses));
            runs.windows(2)
                .filter(|pair| pair[0].joints[1] == Continuity::Jump)
                .for_each(|pair| add_jump(&pair[0], &pair[1], &line, &mut misses));
            add_swings(&evaluator, rows, &mut misses);
            add_end(&runs[0], 0, plan.edges[0].0, &line, &mut misses);
            add_end(&runs[runs.len() - 1], line.len() - 1, plan.edges[0].1, &line, &mut misses);
        }
        let errors = misses.iter().map(|misses| Errors::new(misses, rows.weights())).collect();
        let starts = cuts[1..cuts.len() - 1].iter().map(|&cut| line.u[cut]).collect();
        Ok(Self { evaluator, n_params, errors, misses, starts })
    }
}

/// Turns a run's residuals into the errors of fits that had not seen each row.
fn leave_out(run: &Run, line: &Line, misses: &mut [Vec<f64>]) {
    for row in run.rows.clone() {
        let leverage: f64 = run
            .fit
            .basis(line.u[row], 0.0)
            .take(run.degree + 1)
            .map(|basis| (basis[0] * line.root_weights[row]).powi(2))
            .sum();
        let nearer = run.joints[usize::from(2 * row >= run.rows.start + run.rows.end)];
        let independence = 1.0 - leverage.min(if nearer == Continuity::Smooth { HELD } else { FREE });
        misses.iter_mut().for_each(|misses| misses[row] /= independence);
    }
}

/// One output of a run's own fit, from degree `lowest` to `highest`.
fn value(run: &Run, output: usize, u: f64, (lowest, highest): (usize, usize)) -> f64 {
    run.fit
        .basis(u, 0.0)
        .zip(run.fit.coefficients())
        .take(highest + 1)
        .skip(lowest)
        .map(|(basis, coefficients)| basis[0] * coefficients[output])
        .sum()
}

/// A jump may be anywhere between two rows, so a part of that gap gets the wrong side's value.
fn add_jump(left: &Run, right: &Run, line: &Line, misses: &mut [Vec<f64>]) {
    let rows = [left.rows.end - 1, right.rows.start];
    let [low, high] = rows.map(|row| line.u[row]);
    // Between neighbouring numbers there is nowhere to go wrong, and a hole is not a jump.
    if low.next_up() >= high || right.ends[0] > left.ends[1] {
        return;
    }
    for (output, misses) in misses.iter_mut().enumerate() {
        let step = line.units[output]
            * (value(left, output, low, (0, left.degree)) - value(right, output, high, (0, right.degree)));
        rows.into_iter().for_each(|row| misses[row] = misses[row].hypot(0.41 * step));
    }
}

/// Where the chain swings between two rows far beyond all the rows nearby, that is an error.
fn add_swings(evaluator: &SplineEvaluator, rows: &Rows, misses: &mut [Vec<f64>]) {
    const NEARBY: usize = 8;
    let middles =
        Rows::build(1, 0, rows.len() - 1, |gap, Row { u, .. }| u[0] = 0.5 * (rows.u(gap, 0) + rows.u(gap + 1, 0)));
    for (output, (misses, values)) in misses.iter_mut().zip(middles.values(evaluator, rows.outputs())).enumerate() {
        let y: Vec<f64> = (0..rows.len()).map(|row| rows.y(row, output)).collect();
        // The outputs have unit spread, and a hole may hide a whole swing of them.
        for (gap, value) in values.into_iter().enumerate().filter(|&(gap, value)| (value - y[gap]).abs() > 3.0) {
            let nearby = &y[gap.saturating_sub(NEARBY)..y.len().min(gap + 2 + NEARBY)];
            let spread = nearby.iter().fold(1.0, |spread, other| (other - y[gap]).abs().max(spread));
            misses[gap] = misses[gap].hypot(((value - y[gap]).abs() - 3.0 * spread).max(0.0));
        }
    }
}

/// Beyond the last row the piece extrapolates. Its variance there, and the terms that it left out, say how well.
fn add_end(run: &Run, row: usize, edge: f64, line: &Line, misses: &mut [Vec<f64>]) {
    let edge = edge.clamp(run.ends[0].min(line.u[row]) - run.fit.radius, run.ends[1].max(line.u[row]) + run.fit.radius);
    let neighbour = line.u[if row == 0 { 1 } else { row - 1 }.min(line.len() - 1)];
    if edge == line.u[row] || run.rows.len() < 2 || (edge - line.u[row]).abs() > run.fit.radius {
        return;
    }
    let usual_gap = run.spacing().min(4.0 * (neighbour - line.u[row]).abs()).max(0.25 * (edge - line.u[row]).abs());
    // The error rises steeply toward the edge, so its mean square is a small part of its last value's.
    let rows = 0.2 * (edge - line.u[row]).abs() / usual_gap;
    let spread = (run.variance()
        * run.fit.basis(edge, 0.0).take(run.degree + 1).map(|basis| basis[0] * basis[0]).sum::<f64>())
    .sqrt();
    for (output, misses) in misses.iter_mut().enumerate() {
        let error = line.units[output] * spread.hypot(value(run, output, edge, (run.degree + 1, run.fit.degree())));
        misses[row] = misses[row].hypot(rows.sqrt() * error);
    }
}
