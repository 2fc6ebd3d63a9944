//! B-splines under a penalty on their coefficients' second differences (Eilers and Marx 1996). They can be proved
//! to rise or fall, since they do if their coefficients do.

use std::sync::atomic::AtomicU64;

use faer::{Col, Mat};
use rayon::prelude::*;

use super::errors::{Errors, errors_on};
use super::folds::Folds;
use super::options::FitOptions;
use super::plan::Plan;
use super::table::Table;
use super::verdict::{Fitted, Listener, Standing, Verdict};
use crate::error::{Result, require};
use crate::net::{Body, Net, SplineForm};
use crate::options::Knots;
use crate::partition::{KnotVector, Spline};
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::report::StopReason;
use crate::train::{Factor, GoOn, Problem, Rows, Watched, normal_equations};

const MOST_UNKNOWNS: usize = 1400;
/// Finer knots in a row that may fail to validate better.
const PATIENCE: usize = 3;
/// Times that the set of ties between coefficients may change.
const TIE_ROUNDS: usize = 40;
/// The weight of a tie, in rows of the whole table.
const TIE: f64 = 1e3;

/// A penalty's strength, and the effective number of parameters that it leaves.
type Smoothing = (f64, f64);

pub(super) struct Penalised<'a> {
    plan: &'a Plan,
    degree: usize,
    /// For each input: 1 if the outputs rise, −1 if they fall, and otherwise 0.
    signs: Vec<f64>,
    /// For each input, its distinct values between the ends of its reach.
    values: Vec<Vec<f64>>,
    intervals: Option<usize>,
}

impl<'a> Penalised<'a> {
    pub fn new(table: &Table<'_>, plan: &'a Plan, options: &FitOptions) -> Result<Self> {
        let (rows, knowledge) = (table.merged(|_| true), &options.knowledge);
        require!(
            table.levels.iter().all(|&levels| levels > 1),
            "an input is constant, so a spline has no room for knots in it; leave it out"
        );
        require!(
            options.cells.or(options.degree).is_none() && !matches!(options.knots, Some(Knots::At(_))),
            "increasing and decreasing are held by plain B-splines, so they go with spline_degree and a number of knots, but not with cells, degree or given knots"
        );
        let sign = |input: usize| {
            f64::from(i8::from(knowledge.increasing.contains(&input)) - i8::from(knowledge.decreasing.contains(&input)))
        };
        let values = |(index, input): (usize, &crate::model::Input)| {
            super::splines::distinct_values(&rows, index, (input.scaled(input.reach.0), input.scaled(input.reach.1)))
        };
        let intervals =
            if let Some(Knots::Count(count)) = options.knots { Some(count.saturating_add(1)) } else { None };
        let this = Self {
            plan,
            degree: options.spline_degree.unwrap_or(3),
            signs: (0..rows.inputs()).map(sign).collect(),
            values: table.inputs.iter().enumerate().map(values).collect(),
            intervals,
        };
        require!(
            this.affords(intervals.unwrap_or(1)),
            "these knots need more than {MOST_UNKNOWNS} coefficients, or than max_params"
        );
        Ok(this)
    }

    fn affords(&self, intervals: usize) -> bool {
        let unknowns = self
            .values
            .iter()
            .fold(1usize, |count, values| count.saturating_mul(intervals.min(values.len() - 1) + self.degree));
        unknowns <= MOST_UNKNOWNS && unknowns * self.plan.tolerance.len() <= self.plan.max_params
    }

    pub fn fit(&self, table: &Table<'_>, listener: &Listener<'_>) -> Watched<Fitted> {
        let folds = Folds::new(self.plan, table);
        let sides: Vec<_> =
            (0..=folds.count).map(|fold| (folds.training(table, fold), folds.judges(table, fold))).collect();
        let attempt = |intervals: usize, go_on: GoOn<'_>| {
            let net = self.untrained(intervals);
            let (own, smoothing) = self.train(&net, &sides[folds.count].0, None, go_on)?;
            let others =
                sides[..folds.count].par_iter().map(|(rows, _)| Ok(self.train(&net, rows, Some(&smoothing), go_on)?.0));
            let nets: Vec<_> = others.collect::<Watched<Vec<_>>>()?.into_iter().chain([own.clone()]).collect();
            let judged = sides.iter().zip(&nets).filter_map(|((_, judges), net)| Some((judges.as_ref()?, net)));
            let errors: Vec<Errors> = errors_on(&sides[folds.count].0, &own);
            Ok((Verdict::new(self.plan, judged, &errors, own.unknowns()), own))
        };
        let mut intervals = self.intervals.unwrap_or(1);
        let (mut best, mut idle) = (attempt(intervals, &|| listener.watch.unless_stopped())?, 0);
        let reason = loop {
            listener.publish(&best.0, best.1.n_params(), best.1.cells());
            intervals += intervals.div_ceil(2);
            match () {
                () if self.intervals.is_some() => break StopReason::FixedSize,
                () if best.0.standing == Standing::Safe || idle >= PATIENCE && intervals > 12 => {
                    break StopReason::NoiseFloor;
                }
                () if self.values.iter().all(|values| intervals > 3 * values.len() / 2) => {
                    break StopReason::TooFewRows;
                }
                () if !self.affords(intervals) => {
                    break if idle > 0 { StopReason::NoiseFloor } else { StopReason::MaxParams };
                }
                () => {}
            }
            match attempt(intervals, &|| listener.watch.check()) {
                Ok(finer) => {
                    idle = if finer.0.beats(&best.0, 0.03) { 0 } else { idle + 1 };
                    best = if finer.0.beats(&best.0, 0.0) { finer } else { best };
                }
                Err(reason) => break reason,
            }
        };
        Ok(Fitted {
            body: Body::spline(SplineForm::Net(best.1)),
            verdict: best.0,
            reason,
            validation: folds.validation,
            history: None,
        })
    }

    /// One fit to all rows, and its effective number of parameters.
    pub fn smooth(&self, rows: &Rows, intervals: usize, go_on: GoOn<'_>) -> Watched<(Net<Spline>, f64)> {
        let (net, smoothing) = self.train(&self.untrained(intervals), rows, None, go_on)?;
        Ok((net, smoothing.iter().map(|&(_, freedom)| freedom).sum::<f64>() / smoothing.len() as f64))
    }

    fn untrained(&self, intervals: usize) -> Net<Spline> {
        let knots =
            self.values.iter().map(|values| KnotVector::spread(values, intervals.min(values.len() - 1))).collect();
        let (partition, inputs) =
            (Spline { degree: self.degree, knots, free_knots: false, mixing: None }, self.values.len());
        let constant = Polynomial::zero(Frame::unit(inputs), Terms::constant(inputs), self.plan.tolerance.len());
        Net { polynomials: vec![constant; partition.splines()], partition }
    }

    /// Returns the net, and each output's penalty on second differences, which unless given is chosen by
    /// generalised cross-validation.
    fn train(
        &self,
        net: &Net<Spline>,
        rows: &Rows,
        smoothing: Option<&[Smoothing]>,
        go_on: GoOn<'_>,
    ) -> Watched<(Net<Spline>, Vec<Smoothing>)> {
        let problem = Problem {
            rows,
            ridge: Vec::new(),
            ceiling: 0.0,
            enough: Vec::new(),
            precise: false,
            work: &AtomicU64::new(0),
            go_on,
        };
        let ((gram, targets), size, mut net) = (normal_equations(&problem, net)?, net.n_terms(), net.clone());
        let sides: Vec<usize> = net.partition.knots.iter().map(|knots| knots.splines(self.degree)).collect();
        // Each coefficient with its stride along an input, where so many more follow it.
        let runs = |input: usize, following: usize| {
            let (stride, side) = (sides[input + 1..].iter().product::<usize>(), sides[input]);
            (0..size).filter(move |at| at / stride % side + following < side).map(move |at| (at, stride))
        };
        let penalised = |matrix: &mut Mat<f64>, (at, stride): (usize, usize), stencil: &[f64], weight: f64| {
            for (i, j) in (0..stencil.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                matrix[(at + i * stride, at + j * stride)] += weight * stencil[i] * stencil[j];
            }
        };
        let smoothed = |strength: f64| {
            let mut matrix = gram.clone();
            (0..sides.len())
                .flat_map(|input| runs(input, 2))
                .for_each(|run| penalised(&mut matrix, run, &[1.0, -2.0, 1.0], strength));
            matrix
        };
        let right = |output: usize| targets.col(output).subrows(0, size);
        let mut scores = vec![(f64::MAX, (1.0, 0.0)); rows.outputs()];
        for strength in [1e4, 1e3, 1e2, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 1e-2, 1e-3, 1e-5, 1e-8, 1e-12]
            .into_iter()
            .filter(|_| smoothing.is_none())
        {
            go_on()?;
            let (factor, full) = (
                Factor::new(smoothed(strength).as_ref(), |_| 1e-20),
                Mat::from_fn(size, size, |i, j| gram[(i.max(j), i.min(j))]),
            );
            let spare = rows.len() as f64
                - (factor.inverse() * &full)
                    .col_iter()
                    .zip(factor.inverse().col_iter())
                    .map(|(a, b)| a.transpose() * b)
                    .sum::<f64>();
            for (output, best) in scores.iter_mut().enumerate() {
                let c = factor.solve(right(output));
                let misfit =
                    targets[(size, output)] - 2.0 * (right(output).transpose() * &c) + c.transpose() * (&full * &c);
                // A misfit at the level of rounding says that the penalty is all that is left to lower.
                let score = misfit.max(1e-14 * targets[(size, output)] * strength.powf(0.01)) / spare.max(1.0).powi(2);
                *best = if score < best.0 { (score, (strength, rows.len() as f64 - spare)) } else { *best };
            }
        }
        let smoothing = smoothing.map_or_else(|| scores.iter().map(|&(_, strength)| strength).collect(), <[_]>::to_vec);
        let steps: Vec<((usize, usize), f64)> = (0..sides.len())
            .filter(|&input| self.signs[input] != 0.0)
            .flat_map(|input| runs(input, 1).map(move |run| (run, self.signs[input])))
            .collect();
        for (output, &(strength, _)) in smoothing.iter().enumerate() {
            let (mut tied, mut c) = (Vec::new(), Col::zeros(size));
            for round in 0..TIE_ROUNDS {
                go_on()?;
                let mut matrix = smoothed(strength);
                tied.iter().for_each(|&run| penalised(&mut matrix, run, &[-1.0, 1.0], TIE * rows.len() as f64));
                c = Factor::new(matrix.as_ref(), |_| 1e-20).solve(right(output));
                // Late in the search no tie is let go, so that it cannot cycle.
                let stays = |run: &(usize, usize)| 2 * round > TIE_ROUNDS && tied.contains(run);
                let wrong: Vec<_> = steps
                    .iter()
                    .filter(|&&(run, sign)| sign * (c[run.0 + run.1] - c[run.0]) < 0.0 || stays(&run))
                    .map(|&(run, _)| run)
                    .collect();
                if std::mem::replace(&mut tied, wrong) == tied {
                    break;
                }
            }
            // This makes the order exact, and strict by enough that rounding cannot undo it.
            let least = 1e-2 * self.plan.tolerance[output].min(1e-6) / size as f64;
            for &((at, stride), sign) in &steps {
                c[at + stride] = c[at] + sign * (sign * (c[at + stride] - c[at])).max(least);
            }
            net.set_coefficients(output, c.iter().copied());
        }
        Ok((net, smoothing))
    }
}
