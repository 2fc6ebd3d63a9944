//! Fits a spline net: B-splines with free knots, merged into cells, times polynomials.
//!
//! Whichever of the knots and the degree is not given grows, by the step that gains more.

use std::sync::atomic::AtomicU64;

use rayon::prelude::*;

use super::errors::Errors;
use super::folds::Folds;
use super::goal::Goal;
use super::options::FitOptions;
use super::plan::Plan;
use super::sample::Sampler;
use super::table::Table;
use super::verdict::{Fitted, Listener, Standing, Verdict};
use crate::error::{Result, require};
use crate::limits::{MAX_DEGREE, MAX_TABLE, MAX_UNKNOWNS};
use crate::net::{Body, Net, SplineForm};
use crate::options::Knots;
use crate::partition::{KnotVector, Spline};
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::report::StopReason;
use crate::train::{GoOn, INITIAL_DAMPING, Influence, Problem, Rows, Watched, descend, settle};

const STEPS: usize = 40;
const ROWS_PER_UNKNOWN: usize = 24;
/// Larger sizes in a row that may fail to validate better.
const PATIENCE: usize = 3;

#[derive(Clone, Copy)]
struct Size {
    /// Along each input, unless the knots are given by place.
    intervals: usize,
    degree: usize,
}

/// What the options fix, in the net's units.
pub(super) struct SplinePlan<'a> {
    plan: &'a Plan,
    spline_degree: usize,
    given: Option<Vec<KnotVector>>,
    free_count: bool,
    first: Size,
}

struct Trained {
    net: Net<Spline>,
    errors: Vec<Errors>,
}

impl<'a> SplinePlan<'a> {
    pub fn new(table: &Table<'_>, plan: &'a Plan, options: &FitOptions) -> Result<Self> {
        let (spline_degree, inputs) = (options.spline_degree.unwrap_or(1), table.inputs.len());
        for (input, &levels) in table.inputs.iter().zip(&table.levels) {
            require!(levels > 1, "{:?} is constant, so a spline has no room for knots in it; leave it out", input.name);
        }
        let mut given = None;
        if let Some(Knots::At(places)) = &options.knots {
            require!(places.len() == inputs, "knots has {} lists for {inputs} inputs", places.len());
            for (input, places) in table.inputs.iter().zip(places) {
                let ((low, high), name) = (input.domain, &input.name);
                require!(
                    places.is_sorted() && places.iter().all(|&x| low < x && x < high),
                    "the knots of {name:?} must be in order, and strictly between {low:?} and {high:?}"
                );
                require!(
                    places.chunk_by(|a, b| a == b).all(|repeats| repeats.len() <= spline_degree + 1),
                    "a knot of {name:?} may be given at most {} times",
                    spline_degree + 1
                );
                let all = [low].into_iter().chain(places.iter().copied()).chain([high]);
                given.get_or_insert_with(Vec::new).push(KnotVector(all.map(|x| input.scaled(x)).collect()));
            }
        }
        let cells = plan.cells.unwrap_or(1);
        let intervals = match options.knots {
            Some(Knots::Count(count)) => count.saturating_add(1),
            _ => (1..).find(|intervals: &usize| (intervals + spline_degree).pow(inputs as u32) >= cells).unwrap_or(1),
        };
        require!(intervals <= MAX_UNKNOWNS, "knots must be fewer than {MAX_UNKNOWNS}");
        let first = Size { intervals, degree: plan.degree.unwrap_or(0) };
        let this = Self { plan, spline_degree, given, free_count: options.knots.is_none(), first };
        let (splines, unknowns, params) = this.count(first);
        require!(splines >= cells, "cells is {cells}, but these knots give only {splines} B-splines");
        require!(
            unknowns <= MAX_UNKNOWNS,
            "these knots, cells and degree need {unknowns} parameters an output, and the limit is {MAX_UNKNOWNS}"
        );
        require!(
            params <= plan.max_params,
            "these knots, cells and degree need {params} parameters, but max_params is {}",
            plan.max_params
        );
        require!(this.tabulates(first), "these knots and degrees make more than {MAX_TABLE} polynomial coefficients");
        Ok(this)
    }

    fn intervals(&self, size: Size) -> Vec<usize> {
        self.given.as_ref().map_or_else(
            || vec![size.intervals; self.plan.caps.len()],
            |given| given.iter().map(KnotVector::intervals).collect(),
        )
    }

    fn free_knots(&self) -> bool {
        // Steps give no slope to move a knot by.
        self.given.is_none() && self.spline_degree > 0
    }

    /// The B-splines, the parameters that bear on one output, and all parameters.
    fn count(&self, size: Size) -> (usize, usize, usize) {
        let intervals = self.intervals(size);
        let splines =
            intervals.iter().fold(1usize, |count, intervals| count.saturating_mul(intervals + self.spline_degree));
        let mixing = self.plan.cells.map_or(0, |cells| cells.saturating_mul(splines));
        let partition = mixing.saturating_add(if self.free_knots() { intervals.iter().sum() } else { 0 });
        let terms =
            Terms::count_total_degree(size.degree, &self.plan.caps).saturating_mul(self.plan.cells.unwrap_or(splines));
        (
            splines,
            terms.saturating_add(partition),
            terms.saturating_mul(self.plan.tolerance.len()).saturating_add(partition),
        )
    }

    /// The terms and the partition's parameters of [`Self::first_net`].
    pub fn first_size(&self) -> (usize, usize) {
        let (splines, unknowns, _) = self.count(self.first);
        let terms = Terms::count_total_degree(self.first.degree, &self.plan.caps) * self.plan.cells.unwrap_or(splines);
        (terms, unknowns - terms)
    }

    /// The untrained net of the size that the options give.
    pub fn first_net(&self, rows: &Rows) -> Net<Spline> {
        self.untrained(self.first, rows, None)
    }

    fn tabulates(&self, size: Size) -> bool {
        let order = size.degree + self.spline_degree + 1;
        self.intervals(size)
            .iter()
            .fold(self.plan.tolerance.len(), |count, intervals| count.saturating_mul(intervals * order))
            <= MAX_TABLE
    }

    pub fn fit(&self, table: &Table<'_>, listener: &Listener<'_>, until_stopped: GoOn<'_>) -> Watched<Fitted> {
        let (plan, folds) = (self.plan, Folds::new(self.plan, table));
        let sides: Vec<_> =
            (0..=folds.count).map(|fold| (folds.training(table, fold), folds.judges(table, fold))).collect();
        let (all, go_on) = (&sides[folds.count].0, || listener.watch.check());
        let judge = |trained: &[Trained]| {
            let judged =
                sides.iter().zip(trained).filter_map(|((_, judges), trained)| Some((judges.as_ref()?, &trained.net)));
            Verdict::new(plan, judged, &trained[folds.count].errors, trained[folds.count].net.unknowns())
        };
        let mut size = self.first;
        let mut trained = sides
            .par_iter()
            .map(|(rows, _)| self.train(size, rows, None, &go_on, until_stopped))
            .collect::<Watched<Vec<_>>>()?;
        let (mut best, mut idle) = ((trained[folds.count].net.clone(), judge(&trained)), 0);

        let mut grow = || loop {
            listener.publish(&best.1, best.0.n_params(), best.0.cells());
            go_on()?;
            let finer = Size { intervals: size.intervals + size.intervals.div_ceil(2), ..size };
            let steps = [
                self.free_count.then_some(finer),
                (plan.degree.is_none() && size.degree < MAX_DEGREE).then_some(Size { degree: size.degree + 1, ..size }),
            ];
            let affordable = |&size: &Size| {
                self.count(size).1 <= plan.max_unknowns && self.count(size).2 <= plan.max_params && self.tabulates(size)
            };
            let open: Vec<Size> = steps.into_iter().flatten().filter(affordable).collect();
            let determinable: Vec<Size> = open
                .iter()
                .copied()
                .filter(|&size| self.count(size).1 <= all.len() * if plan.validate { 1 } else { 4 })
                .collect();
            match () {
                () if best.1.standing == Standing::Safe => return Ok(StopReason::Tolerance),
                () if idle >= PATIENCE
                    && (plan.validate && best.1.errors.iter().all(|&(rms, _)| rms < 0.9) || idle >= 4 * PATIENCE) =>
                {
                    return Ok(StopReason::NoiseFloor);
                }
                () if steps.iter().all(Option::is_none) => return Ok(StopReason::FixedSize),
                () if open.is_empty() => return Ok(StopReason::MaxParams),
                () if determinable.is_empty() => return Ok(StopReason::TooFewRows),
                () => {}
            }
            let log_error = |trained: &Trained| {
                trained
                    .errors
                    .iter()
                    .zip(&plan.tolerance)
                    .map(|(errors, tolerance)| errors.rms().hypot(0.3 * tolerance).ln())
                    .sum::<f64>()
            };
            let before = &trained[folds.count];
            let rate = |after: &Trained| {
                (log_error(before) - log_error(after))
                    / (after.net.unknowns() as f64 / before.net.unknowns() as f64).ln().max(0.1)
            };
            let rivals = determinable
                .par_iter()
                .map(|&size| Ok((size, self.train(size, all, Some(&before.net), &go_on, &go_on)?)))
                .collect::<Watched<Vec<_>>>()?;
            let Some((larger, leader)) = rivals.into_iter().max_by(|a, b| rate(&a.1).total_cmp(&rate(&b.1))) else {
                return Ok(StopReason::FixedSize);
            };
            let followers = sides[..folds.count]
                .par_iter()
                .zip(&trained)
                .map(|((rows, _), before)| self.train(larger, rows, Some(&before.net), &go_on, &go_on));
            (size, trained) = (larger, followers.collect::<Watched<Vec<_>>>()?.into_iter().chain([leader]).collect());
            let verdict = judge(&trained);
            idle = if verdict.beats(&best.1, 0.05) { 0 } else { idle + 1 };
            if verdict.beats(&best.1, 0.0) {
                best = (trained[folds.count].net.clone(), verdict);
            }
        };
        let (Ok(reason) | Err(reason)) = grow();
        Ok(Fitted {
            body: Body::spline(SplineForm::Net(best.0)),
            verdict: best.1,
            reason,
            validation: folds.validation,
            history: None,
        })
    }

    /// If `may_descend` says to stop, the net keeps the knots that it started with.
    fn train(
        &self,
        size: Size,
        rows: &Rows,
        before: Option<&Net<Spline>>,
        may_descend: GoOn<'_>,
        go_on: GoOn<'_>,
    ) -> Watched<Trained> {
        let net = self.untrained(size, rows, before);
        let (sample, work) = (
            Sampler::new(rows.len(), self.plan.seed).sample(rows, ROWS_PER_UNKNOWN * (net.unknowns() + 200)),
            &AtomicU64::new(0),
        );
        let enough = Goal::new(self.plan, self.plan.aim(), rows.len())
            .errors
            .iter()
            .map(|goal| rows.len() as f64 * (0.3 * goal).powi(2))
            .collect();
        let mut problem = Problem {
            rows: &sample.rows,
            ridge: vec![1e-3; net.outputs()],
            ceiling: 0.1,
            enough,
            precise: false,
            work,
            go_on,
        };
        let start = settle(&mut problem, net)?;
        let untrained = start.net.clone();
        problem.go_on = may_descend;
        let descended = descend(&mut problem, start, STEPS, &mut { INITIAL_DAMPING });
        problem.go_on = go_on;
        let solved = descended.or_else(|_| settle(&mut problem, untrained))?;
        let mut misses = rows.residuals(&solved.net);
        if self.plan.validate {
            Influence::of_each_output(&problem, &solved, None, false, |output, influence| {
                sample
                    .sources
                    .iter()
                    .enumerate()
                    .for_each(|(row, &source)| misses[output][source] /= influence.independence(row));
                Ok(())
            })?;
        }
        Ok(Trained {
            net: solved.net,
            errors: misses.iter().map(|misses| Errors::new(misses, rows.weights())).collect(),
        })
    }

    /// A net whose knots are spread as those of an earlier one were, or else as the rows are.
    fn untrained(&self, size: Size, rows: &Rows, before: Option<&Net<Spline>>) -> Net<Spline> {
        let spread = |input: usize| {
            let (low, high) = self.plan.domain[input];
            let guide = before
                .map(|net| &net.partition.knots[input])
                .filter(|knots| knots.intervals() > 1 && self.free_knots());
            let guide = guide.map_or_else(|| distinct_values(rows, input, (low, high)), |knots| knots.0.clone());
            KnotVector::spread(&guide, size.intervals)
        };
        let knots = self.given.clone().unwrap_or_else(|| (0..rows.inputs()).map(spread).collect());
        let (partition, members) = Spline::evenly_merged(self.spline_degree, knots, self.free_knots(), self.plan.cells);
        let terms = Terms::total_degree(size.degree, &self.plan.caps);
        let polynomial = |members: &Vec<Vec<usize>>| {
            let range = |(input, knots): (usize, &KnotVector)| {
                let supports = members.iter().map(|place| knots.support(place[input], self.spline_degree));
                let (low, high) = supports
                    .fold((f64::MAX, f64::MIN), |(low, high), support| (support.0.min(low), support.1.max(high)));
                // A cell that training can move must be able to go anywhere.
                let (low, high) =
                    if self.plan.cells.is_some() && size.degree > 3 { self.plan.domain[input] } else { (low, high) };
                (0.5 * (low + high), 0.5 * (high - low))
            };
            let (center, radius) = partition.knots.iter().enumerate().map(range).unzip();
            Polynomial::zero(Frame { center, radius }, terms.clone(), rows.outputs())
        };
        Net { polynomials: members.iter().map(polynomial).collect(), partition }
    }
}

/// One input's values in order, with the two ends.
pub(super) fn distinct_values(rows: &Rows, input: usize, (low, high): (f64, f64)) -> Vec<f64> {
    let mut values: Vec<f64> = (0..rows.len()).map(|row| rows.u(row, input)).chain([low, high]).collect();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values
}
