//! Puts a small RBF net in the place of a few patches where polynomials do badly: its cells can follow a kink or a ridge.

use std::mem::take;
use std::sync::Arc;

use super::grower::Grower;
use super::grown::{Grown, Leaf};
use crate::fit::assess::{Goal, degree_caps};
use crate::fit::methods::rbf::Search;
use crate::fit::prepare::{Plan, spread};
use crate::net::{Evaluator, PatchNet};
use crate::partition::{Metric, Support};
use crate::report::StopReason;
use crate::train::{Row, Rows, Watched};

/// The most parameters that a net has for each output, and the most rows that it is trained on.
const UNKNOWNS: usize = 280;
const ROWS: usize = 6000;
/// Multiplications after which its search ends.
const WORK: u64 = 6_000_000_000;
/// One row in so many is held out to judge it.
const HELD_OUT: usize = 12;
/// A gain in the log of the error.
const PAYS: f64 = 0.15;

impl Grower<'_> {
    /// Until nets have proved their worth, the worse side of a cut goes first, and the other follows only if that paid.
    pub fn with_local_nets(&self, grown: &Grown, members: Vec<u32>, support: &Support, is_proven: bool) -> Grown {
        if grown.shortfall().is_none() || (self.go_on)().is_err() {
            return grown.clone();
        }
        let is_priced = grown.shortfall() == Some(StopReason::MaxParams);
        let is_small =
            if is_priced { grown.n_params() <= UNKNOWNS * self.targets.len() } else { members.len() <= ROWS };
        if let (Grown::Split(cut, halves), false) = (grown, is_small) {
            if is_proven {
                let each = |side: usize, members, support: &Support| {
                    self.with_local_nets(&halves[side], members, support, true)
                };
                return self.in_halves(members, support, *cut, each);
            }
            let (mut members, supports) = (self.cutter.split(members, *cut), support.halves(*cut));
            let (mut halves, before) = (halves.clone(), halves.each_ref().map(|half| self.log_error(&half.errors())));
            let worse = usize::from(before[1] > before[0]);
            for (side, is_proven) in [(worse, false), (1 - worse, true)] {
                if !is_proven || self.log_error(&halves[worse].errors()) < before[worse] - PAYS {
                    halves[side] =
                        self.with_local_nets(&halves[side], take(&mut members[side]), &supports[side], is_proven);
                }
            }
            return Grown::Split(*cut, halves);
        }
        let (errors, inputs) = (grown.errors(), support.extent.len());
        let has_kink = errors.iter().any(|errors| errors.effective_rows() < 0.02 * members.len() as f64);
        let is_worth_trying =
            (is_priced || has_kink) && members.len() > 8 * HELD_OUT && grown.n_params() > 8 * inputs.pow(2);
        let degree = (is_priced && !has_kink).then_some(2);
        match is_worth_trying.then(|| self.local_net(&members, support, degree, grown.n_params())) {
            Some(Ok(leaf)) if self.log_error(&leaf.errors) < self.log_error(&errors) => {
                Grown::Leaf(Leaf { short: leaf.short.and(grown.shortfall()), ..leaf })
            }
            _ => grown.clone(),
        }
    }

    fn local_net(&self, members: &[u32], support: &Support, degree: Option<usize>, max_params: usize) -> Watched<Leaf> {
        let (source, frame, goal) = (self.cutter.source, support.frame(), &self.plan.goal);
        let rows = source.grouped(&spread(members, ROWS, self.plan.seed).0, |groups| source.means(groups));
        let (held_out, trained): (Vec<_>, Vec<_>) =
            (0..rows.len()).map(|row| (row, 1.0)).partition(|(row, _)| goal.validate && row % HELD_OUT == HELD_OUT / 2);
        let (held_out, rows, inputs) = (rows.select(&held_out), rows.select(&trained), rows.inputs());
        // A search expects its rows to fill the unit box.
        let local = Rows::build(inputs, rows.outputs(), rows.len(), |row, Row { u, y, weight }| {
            (0..inputs).for_each(|input| u[input] = (rows.u(row, input) - frame.center[input]) / frame.radius[input]);
            y.iter_mut().enumerate().for_each(|(output, y)| *y = rows.y(row, output));
            *weight = rows.weight(row);
        });
        let plan = Plan {
            goal: Goal { scatter: vec![0.0; rows.outputs()], ..goal.clone() },
            degree,
            metric: Metric::Full,
            caps: degree_caps(&rows),
            edges: Vec::new(),
            remote: None,
            dividers: vec![Vec::new(); inputs],
            max_params,
            max_unknowns: UNKNOWNS,
            ..self.plan.clone()
        };
        let mut search = Search::new(&plan, Arc::new(local), goal.aim(), None, self.go_on)?;
        while !search.has_ended() && search.work() < WORK {
            search.round(self.go_on)?;
        }
        let net = PatchNet::of(search.best().net.clone()).within(&frame).into_net();
        let misses: Vec<Vec<f64>> =
            search.best().misses.iter().map(|own| own.iter().map(|&miss| miss.into()).collect()).collect();
        let fresh = self.weighed(&held_out.residuals(&Evaluator::new(net.clone())), &held_out, support);
        let each = self
            .judge(&net, members.iter().copied(), support)
            .into_iter()
            .zip(self.weighed(&misses, &rows, support))
            .zip(fresh);
        let errors: Vec<_> = each.map(|((all, own), fresh)| all.no_better_than(own).no_better_than(fresh)).collect();
        let short = self.is_short(&errors).then_some(StopReason::TooFewRows);
        Ok(Leaf { net: PatchNet::of(net), errors, rows: members.len(), short })
    }
}
