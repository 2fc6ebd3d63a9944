//! B-splines under a penalty on their coefficients' second differences (Eilers and Marx 1996). They can be proved
//! to rise or fall, since they do if their coefficients do.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use faer::{Col, Mat};

use super::{check_inputs_vary, distinct_values};
use crate::error::{Result, require};
use crate::fit::assess::{Assessment, Errors};
use crate::fit::candidate::Candidate;
use crate::fit::methods::{Best, Budget, Method};
use crate::fit::prepare::Prepared;
use crate::net::{Body, Net, SplineForm};
use crate::options::Knots;
use crate::partition::{KnotVector, Spline};
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::report::StopReason;
use crate::train::{Factor, GoOn, LeastSquares, Rows, Watched, normal_equations};

const MOST_UNKNOWNS: usize = 1400;
/// Finer knots in a row that may fail to validate better.
const PATIENCE: usize = 3;
/// Times that the set of ties between coefficients may change.
const TIE_ROUNDS: usize = 40;
/// The weight of a tie, in rows of the whole table.
const TIE: f64 = 1e3;

/// A penalty's strength, and the effective number of parameters that it leaves.
type Smoothing = (f64, f64);

pub(crate) struct Penalised<'a> {
    prepared: Arc<Prepared<'a>>,
    degree: usize,
    /// For each input: 1 if the outputs rise, −1 if they fall, and otherwise 0.
    signs: Vec<f64>,
    /// For each input, its distinct values between the ends of its reach.
    values: Vec<Vec<f64>>,
    intervals: Option<usize>,
}

impl<'a> Method<'a> for Penalised<'a> {
    fn advance(&mut self, budget: &Budget<'_>) -> Option<Candidate<'a>> {
        let mut best = Best::NONE;
        let limit = self.grow(&mut best, self.intervals, budget).unwrap_or_else(Some);
        let (net, assessment, _) = best.kept?;
        Some(Candidate::new(&self.prepared, Body::spline(SplineForm::Net(net)), assessment, limit))
    }
}

impl<'a> Penalised<'a> {
    pub fn new(prepared: &Arc<Prepared<'a>>) -> Result<Self> {
        let (rows, options) = (prepared.folds().all(), prepared.table.options);
        let (knowledge, axes) = (&options.knowledge, &prepared.source.coordinates.axes);
        check_inputs_vary(prepared)?;
        let sign = |input: usize| {
            f64::from(i8::from(knowledge.increasing.contains(&input)) - i8::from(knowledge.decreasing.contains(&input)))
        };
        let intervals =
            if let Some(Knots::Count(count)) = options.knots { Some(count.saturating_add(1)) } else { None };
        let this = Self {
            prepared: Arc::clone(prepared),
            degree: options.spline_degree.unwrap_or(3),
            signs: (0..rows.inputs()).map(sign).collect(),
            values: axes.iter().enumerate().map(|(index, axis)| distinct_values(rows, index, axis.reach())).collect(),
            intervals,
        };
        require!(
            this.affords(intervals.unwrap_or(1)),
            Option("knots"): "these knots need more than {MOST_UNKNOWNS} coefficients, or than max_params"
        );
        Ok(this)
    }

    fn affords(&self, intervals: usize) -> bool {
        let unknowns = self
            .values
            .iter()
            .fold(1usize, |count, values| count.saturating_mul(intervals.min(values.len() - 1) + self.degree));
        unknowns <= MOST_UNKNOWNS && unknowns * self.prepared.plan.outputs() <= self.prepared.plan.max_params
    }

    /// Returns the limit that ended it, if one did.
    fn grow(
        &self,
        best: &mut Best<Net<Spline>>,
        fixed: Option<usize>,
        budget: &Budget<'_>,
    ) -> Watched<Option<StopReason>> {
        let (folds, go_on, mut intervals) = (self.prepared.folds(), &|| budget.go_on(), fixed.unwrap_or(1));
        while self.affords(intervals) {
            let (untrained, all) = (self.untrained(intervals), folds.all());
            let (net, smoothing) = self.train(&untrained, all, None, go_on)?;
            let follow = |fold: usize, rows: &Rows| {
                Ok(if fold + 1 < folds.training.len() {
                    self.train(&untrained, rows, Some(&smoothing), go_on)?.0
                } else {
                    net.clone()
                })
            };
            let spare = |freedom: f64| {
                if self.prepared.plan.goal.validate { (1.0 - freedom / all.len() as f64).max(1e-3) } else { 1.0 }
            };
            let own = all.residuals(&net).into_iter().zip(&smoothing);
            let own: Vec<_> = own
                .map(|(residuals, &(_, freedom))| Errors::new(&residuals, all.weights()).scaled(spare(freedom).recip()))
                .collect();
            let assessment =
                Assessment::new(&self.prepared.plan.goal, Some(&own), folds.errors(&folds.each(follow)?).as_deref());
            let size = (net.n_params(), net.cells());
            best.offer(&self.prepared, budget, (net, assessment), size, 0.03);
            intervals += intervals.div_ceil(2);
            let is_too_fine = self.values.iter().all(|values| intervals > 3 * values.len() / 2);
            if fixed.is_some() || best.is_safe() || best.idle >= PATIENCE && intervals > 12 || is_too_fine {
                return Ok(fixed.map(|_| StopReason::FixedSize));
            }
        }
        Ok((best.idle == 0).then_some(StopReason::MaxParams))
    }

    fn untrained(&self, intervals: usize) -> Net<Spline> {
        let knots =
            self.values.iter().map(|values| KnotVector::spread(values, intervals.min(values.len() - 1))).collect();
        let (partition, inputs) =
            (Spline { degree: self.degree, knots, free_knots: false, mixing: None }, self.values.len());
        let constant = Polynomial::zero(Frame::unit(inputs), Terms::constant(inputs), self.prepared.plan.outputs());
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
        let work = &AtomicU64::new(0);
        let problem = LeastSquares::new(rows, 0.0, 0.0, work, go_on);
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
            let least = 1e-2 * self.prepared.plan.goal.tolerance[output].min(1e-6) / size as f64;
            for &((at, stride), sign) in &steps {
                c[at + stride] = c[at] + sign * (sign * (c[at + stride] - c[at])).max(least);
            }
            net.set_coefficients(output, c.iter().copied());
        }
        Ok((net, smoothing))
    }
}
