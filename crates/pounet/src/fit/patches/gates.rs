//! Puts a small RBF net in the place of a few patches, where polynomials do badly: its cells can follow a kink or a ridge.

use super::grower::Grower;
use super::grown::{Grown, Leaf};
use super::members::spread;
use super::rough::caps;
use crate::fit::plan::Plan;
use crate::fit::search::Search;
use crate::net::{Evaluator, PatchNet};
use crate::partition::{Metric, Support};
use crate::report::StopReason;
use crate::train::{Row, Rows, Watched};

/// The most parameters that a net has for each output, and the most rows that it is trained on.
const UNKNOWNS: usize = 280;
const ROWS: usize = 6000;
/// Multiplications after which its search ends.
const WORK: u64 = 6_000_000_000;
/// One row in so many is kept back to judge it.
const KEPT_BACK: usize = 12;
/// Patches stand at a kink if fewer than this share of their rows hold their error.
const CONCENTRATED: f64 = 0.02;

impl Grower<'_> {
    /// `plan` is that of the whole table.
    pub fn with_gates(&self, grown: &Grown, members: Vec<u32>, support: &Support, plan: &Plan) -> Grown {
        let is_wanting = |leaf: &Leaf| matches!(leaf.short, Some(StopReason::TooFewRows | StopReason::MaxParams));
        if !grown.leaves().any(is_wanting) || (self.go_on)().is_err() {
            return grown.clone();
        }
        let is_priced = grown.shortfall() == Some(StopReason::MaxParams);
        let is_small = if is_priced { grown.n_params() <= UNKNOWNS * self.goals.len() } else { members.len() <= ROWS };
        if let (Grown::Split(cut, halves), false) = (grown, is_small) {
            return self.in_halves(members, support, *cut, |side, members, support| {
                self.with_gates(&halves[side], members, support, plan)
            });
        }
        let errors = grown.errors();
        let has_kink = errors.iter().any(|errors| errors.effective_rows() < CONCENTRATED * members.len() as f64);
        let plan = Plan {
            tolerance: self.goals.iter().map(|goal| goal / plan.aim()).collect(),
            degree: (is_priced && !has_kink).then_some(2),
            metric: Metric::Full,
            edges: Vec::new(),
            dividers: vec![Vec::new(); support.extent.len()],
            domain: vec![(-1.0, 1.0); support.extent.len()],
            max_params: grown.n_params(),
            max_unknowns: UNKNOWNS,
            ..plan.clone()
        };
        let is_worth_trying = (is_priced || has_kink)
            && members.len() > 8 * KEPT_BACK
            && grown.n_params() > 8 * support.extent.len().pow(2);
        let rival = is_worth_trying.then(|| self.gated(&members, support, plan).ok()).flatten();
        match rival.filter(|leaf| self.demerit(&leaf.errors) < self.demerit(&errors)) {
            Some(leaf) => Grown::Leaf(Leaf { short: leaf.short.and(grown.shortfall()), ..leaf }),
            None => grown.clone(),
        }
    }

    fn gated(&self, members: &[u32], support: &Support, plan: Plan) -> Watched<Leaf> {
        let (picks, frame) = (spread(members, ROWS, self.seed).0, support.frame());
        let rows = self.table.merged(&picks);
        let (kept_back, trained): (Vec<_>, Vec<_>) = (0..rows.len())
            .map(|row| (row, 1.0))
            .partition(|(row, _)| self.validate && row % KEPT_BACK == KEPT_BACK / 2);
        let (judges, rows) = (rows.select(&kept_back), rows.select(&trained));
        // A search expects its rows to fill the unit box.
        let local = Rows::build(rows.inputs(), rows.outputs(), rows.len(), |row, Row { u, y, weight }| {
            u.iter_mut()
                .enumerate()
                .for_each(|(input, u)| *u = (rows.u(row, input) - frame.center[input]) / frame.radius[input]);
            y.iter_mut().enumerate().for_each(|(output, y)| *y = rows.y(row, output));
            *weight = rows.weight(row);
        });
        let plan = Plan { caps: caps(&rows), ..plan };
        let mut search = Search::new(&plan, local, plan.aim(), self.go_on)?;
        while !search.finished() && search.work() < WORK {
            search.round(self.go_on)?;
        }
        let net = PatchNet::of(search.best().net.clone()).within(&frame).into_net();
        let misses: Vec<Vec<f64>> =
            search.best().misses.iter().map(|misses| misses.iter().map(|&miss| miss.into()).collect()).collect();
        let fresh = self.weighed(&judges.residuals(&Evaluator::new(net.clone())), &judges, support);
        let on_all = self.judge(&net, members.iter().copied(), support);
        let each = on_all.into_iter().zip(self.weighed(&misses, &rows, support)).zip(fresh);
        let errors: Vec<_> = each.map(|((all, own), fresh)| all.no_better_than(own).no_better_than(fresh)).collect();
        Ok(self.judged_leaf(net, errors, &rows, members, support))
    }
}
