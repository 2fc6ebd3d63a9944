//! The sizes that a spline net may have, and its untrained form at each.

use super::{check_inputs_vary, distinct_values};
use crate::error::{Result, require};
use crate::fit::prepare::{Plan, Prepared};
use crate::limits::{MAX_TABLE, MAX_UNKNOWNS};
use crate::net::Net;
use crate::options::Knots;
use crate::partition::{KnotVector, Spline};
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::train::Rows;

#[derive(Clone, Copy)]
pub(super) struct Size {
    /// Along each input, unless the knots are given by place.
    pub intervals: usize,
    pub degree: usize,
}

/// What the options fix, in the net's units.
pub(crate) struct SplineSizes {
    plan: Plan,
    spline_degree: usize,
    given: Option<Vec<KnotVector>>,
    pub(super) free_count: bool,
    pub(super) first: Size,
}

impl SplineSizes {
    pub fn new(prepared: &Prepared<'_>, plan: &Plan) -> Result<Self> {
        let (options, coordinates) = (prepared.table.options, &prepared.source.coordinates);
        let (spline_degree, inputs) = (options.spline_degree.unwrap_or(1), plan.caps.len());
        check_inputs_vary(prepared)?;
        let mut given = None;
        if let Some(Knots::At(places)) = &options.knots {
            require!(places.len() == inputs, Option("knots"): "knots has {} lists for {inputs} inputs", places.len());
            for ((input, axis), places) in coordinates.inputs.iter().zip(&coordinates.axes).zip(places) {
                let ((low, high), name) = (input.domain, &input.name);
                require!(
                    places.is_sorted() && places.iter().all(|&x| low < x && x < high),
                    Option("knots"): "the knots of {name:?} must be in order, and strictly between {low:?} and {high:?}"
                );
                require!(
                    places.chunk_by(|a, b| a == b).all(|repeats| repeats.len() <= spline_degree + 1),
                    Option("knots"): "a knot of {name:?} may be given at most {} times",
                    spline_degree + 1
                );
                let all = [low].into_iter().chain(places.iter().copied()).chain([high]);
                given
                    .get_or_insert_with(Vec::new)
                    .push(KnotVector(all.map(|x| axis.scaled.scaled(axis.mapped(x))).collect()));
            }
        }
        let cells = plan.cells.unwrap_or(1);
        let intervals = match options.knots {
            Some(Knots::Count(count)) => count.saturating_add(1),
            _ => (1..).find(|intervals: &usize| (intervals + spline_degree).pow(inputs as u32) >= cells).unwrap_or(1),
        };
        require!(intervals <= MAX_UNKNOWNS, Option("knots"): "knots must be fewer than {MAX_UNKNOWNS}");
        let first = Size { intervals, degree: plan.degree.unwrap_or(0) };
        let this = Self { plan: plan.clone(), spline_degree, given, free_count: options.knots.is_none(), first };
        let ((splines, ..), (terms, partition)) = (this.count(first), this.first_size());
        require!(splines >= cells, Option("knots"): "cells is {cells}, but these knots give only {splines} B-splines");
        plan.check_size(terms, partition, partition)?;
        require!(this.tabulates(first), Option("knots"): "these knots and degrees make more than {MAX_TABLE} polynomial coefficients");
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

    /// The B-splines, the terms, and the partition's parameters.
    fn count(&self, size: Size) -> (usize, usize, usize) {
        let intervals = self.intervals(size);
        let splines =
            intervals.iter().fold(1usize, |count, intervals| count.saturating_mul(intervals + self.spline_degree));
        let mixing = self.plan.cells.map_or(0, |cells| cells.saturating_mul(splines));
        let partition = mixing.saturating_add(if self.free_knots() { intervals.iter().sum() } else { 0 });
        let terms =
            Terms::count_total_degree(size.degree, &self.plan.caps).saturating_mul(self.plan.cells.unwrap_or(splines));
        (splines, terms, partition)
    }

    /// The terms and the partition's parameters of [`Self::first_net`].
    pub fn first_size(&self) -> (usize, usize) {
        (self.count(self.first).1, self.count(self.first).2)
    }

    /// The parameters that bear on one output, if the limits allow this size.
    pub(super) fn unknowns(&self, size: Size) -> Option<usize> {
        let (_, terms, partition) = self.count(size);
        let is_allowed = self.plan.check_size(terms, partition, partition).is_ok() && self.tabulates(size);
        is_allowed.then(|| terms + partition).filter(|&unknowns| unknowns <= self.plan.max_unknowns)
    }

    /// The untrained net of the size that the options give.
    pub fn first_net(&self, rows: &Rows) -> Net<Spline> {
        self.untrained(self.first, rows, None)
    }

    fn tabulates(&self, size: Size) -> bool {
        let order = size.degree + self.spline_degree + 1;
        self.intervals(size)
            .iter()
            .fold(self.plan.outputs(), |count, intervals| count.saturating_mul(intervals * order))
            <= MAX_TABLE
    }

    /// A net whose knots are spread as those of an earlier one were, or else as the rows are.
    pub(super) fn untrained(&self, size: Size, rows: &Rows, before: Option<&Net<Spline>>) -> Net<Spline> {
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
