//! Patches: overlapping boxes with a polynomial in each, whose time grows only in proportion to the rows.

mod cuts;
mod first_look;
mod grow;
mod grower;
mod grown;
mod kriging;
mod leaf;
mod local_nets;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Budget, Method};
use crate::data::Data;
use crate::fit::assess::{Assessment, Errors, Noise, ROUNDING, Score, local_degree};
use crate::fit::candidate::Candidate;
use crate::fit::prepare::{Plan, Prepared, Source};
use crate::net::Body;
use crate::partition::{Extent, Support};
use crate::report::StopReason;
use crate::train::Progress;
use grower::Grower;
use grown::Leaf;

pub(crate) use cuts::Cutter;
pub(crate) use grown::Grown;

/// Places at which the noise is measured.
const PROBES: usize = 7;
/// Patches give up once those that are done would alone make their error so many times the best net's.
const HOPELESS: f64 = 3.0;

/// More than the rows that a rehearsal lacks can make up, in the log of the error.
const BEHIND: f64 = 0.2;

/// Times that patches on uneven rows may be grown again to a lower tolerance.
const RETRIES: usize = 2;

pub(crate) struct Patches<'a>(pub Arc<Prepared<'a>>);

impl<'a> Patches<'a> {
    /// The box of all patches.
    pub fn extent(&self) -> Extent {
        self.0.source.coordinates.axes.iter().map(|axis| axis.reach()).collect()
    }

    /// None if they gave up, or are too large.
    fn grown(&self, data: &Data<'_>, plan: &Plan, budget: &Budget<'_>) -> Option<Grown> {
        let source = Source {
            data,
            coordinates: self.0.source.coordinates.clone(),
            weight_unit: self.0.table.summary.mean_weight,
        };
        let (grown, is_beaten) = grow(&source, plan, &Support::new(self.extent()), true, budget);
        (!is_beaten && grown.n_params() <= plan.max_params).then_some(grown)
    }

    /// A patch leaves out one row at a time, which flatters it where rows are uneven. So patches are grown on the
    /// `training` rows first, and judged on the others.
    fn rehearsed(&self, training: &Data<'_>, plan: &Plan, budget: &Budget<'_>) -> Option<Candidate<'a>> {
        let (rehearsal, goal) = (self.grown(training, plan, budget)?, &self.0.plan.goal);
        let first = self.body(&rehearsal);
        let mut in_region = self.0.folds().errors([&first]).unwrap_or_default();
        let assess = |grown: &Grown, errors: &[Errors]| {
            Assessment::new(goal, Some(&grown.errors()), None).with_region(goal, errors)
        };
        let assessment = assess(&rehearsal, &in_region);
        if budget.go_on().is_err()
            || budget.to_beat.is_some_and(|best| best.score().beats(Score::new(&assessment.0, 1), BEHIND))
        {
            return budget.to_beat.is_none().then(|| self.judged(&rehearsal, assessment));
        }
        let last = self.grown(self.0.table.data, plan, budget)?;
        // Where no row is near, the two differ by about their errors.
        if let Some(remote) = &plan.remote {
            let [before, after] = [&first, &self.body(&last)].map(|body| remote.values(body, plan.outputs()));
            for ((errors, before), after) in in_region.iter_mut().zip(before).zip(after) {
                let differences: Vec<f64> = before.iter().zip(after).map(|(a, b)| a - b).collect();
                *errors = errors.no_better_than(Errors::new(&differences, remote.weights()));
            }
        }
        Some(self.judged(&last, assess(&last, &in_region)))
    }

    fn body(&self, grown: &Grown) -> Body {
        Body::Patched(Box::new(grown.patched(self.extent())))
    }

    pub fn candidate(&self, grown: &Grown) -> Candidate<'a> {
        self.judged(grown, Assessment::new(&self.0.plan.goal, Some(&grown.errors()), None))
    }

    fn judged(&self, grown: &Grown, assessment: Assessment) -> Candidate<'a> {
        let limit = grown.shortfall().filter(|&reason| reason != StopReason::TooFewRows);
        Candidate::new(&self.0, self.body(grown), assessment, limit)
    }
}

impl<'a> Method<'a> for Patches<'a> {
    fn advance(&mut self, budget: &Budget<'_>) -> Option<Candidate<'a>> {
        let (prepared, mut plan) = (&*self.0, self.0.plan.clone());
        if !prepared.is_uneven() {
            return Some(self.candidate(&self.grown(prepared.table.data, &plan, budget)?));
        }
        let weights = prepared.training_weights();
        let training = Data { weights: Some(&weights), ..prepared.table.data.clone() };
        let mut best = self.rehearsed(&training, &plan, budget)?;
        // Beside the rows a patch errs by many times as much as on them, so while they allow, it aims lower.
        for _ in (0..RETRIES).take_while(|_| !prepared.plan.goal.is_on_sheet && prepared.plan.max_params == usize::MAX)
        {
            let worst = best.assessment().0[best.assessment().worst()];
            let is_met =
                best.assessment().0.iter().zip(&plan.goal.tolerance).all(|(own, &tolerance)| own.on_rows < tolerance);
            if best.converged() || !is_met || budget.go_on().is_err() {
                break;
            }
            plan.goal.tolerance.iter_mut().for_each(|tolerance| *tolerance *= (0.1 / worst.share).max(1e-3));
            match self.rehearsed(&training, &plan, budget) {
                Some(next) if next.score() > best.score() => best = next,
                _ => break,
            }
        }
        Some(best)
    }
}

/// Grows patches in a box, from a table of the rows in it, and says whether they gave up on beating the best net.
/// With `is_last`, no more rows will come, so those that fall short are worked on further.
pub(crate) fn grow(
    source: &Source<'_>,
    plan: &Plan,
    support: &Support,
    is_last: bool,
    budget: &Budget<'_>,
) -> (Grown, bool) {
    let (members, goal, is_limited) = (source.data.usable(), &plan.goal, plan.max_params < usize::MAX);
    let count = members.len() as f64;
    // The least, over the outputs, of a squared error over that of the best net on all rows.
    let share_of_best = |errors: &[Errors]| {
        let shares = budget.to_beat.map(|best| errors.iter().zip(&best.assessment().0));
        shares.map_or(0.0, |shares| {
            shares.map(|(own, best)| own.squares() / (count * best.rms * best.rms)).fold(1e3, f64::min)
        })
    };
    // The shares are in millionths, since a sum of integers does not depend on its order.
    let (spent, rows_done) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let is_beaten = || !is_limited && spent.load(Ordering::Relaxed) as f64 > 1e6 * HOPELESS * HOPELESS;
    let go_on = &|| if is_beaten() { Err(StopReason::Stopped) } else { budget.go_on() };
    let done = &|leaf: &Leaf| {
        spent.fetch_add((1e6 * share_of_best(&leaf.errors)) as usize, Ordering::Relaxed);
        // There is no error to tell of until the end, so the share of the rows that is done stands for it.
        let rows = rows_done.fetch_add(leaf.rows, Ordering::Relaxed) + leaf.rows;
        let (error, tolerance, left) =
            (f64::INFINITY, goal.tolerance[0], Some(1.0 - (rows as f64 / (1.5 * count)).min(1.0)));
        budget.watch.publish(Progress { error, tolerance, n_params: 0, cells: 0, start: 1.0, left });
    };
    let degree = local_degree(support.varying());
    let places = || source.neighbourhoods(&members, PROBES, Noise::rows_needed(support.varying(), degree), plan.seed);
    let noise = goal.validate.then(|| Noise::measure(&places(), degree, go_on).ok()).flatten();
    let is_rough = |output: usize| noise.as_ref().is_some_and(|noise| noise[output].is_rough);
    let given =
        |known: Vec<Noise>| (0..).zip(known).map(|(output, own)| Noise { is_rough: is_rough(output), ..own }).collect();
    let noise = Noise::known(goal).map(given).or(noise);
    let mut noise = noise.unwrap_or(vec![Noise::default(); plan.outputs()]);
    let known = budget.to_beat.map_or(&[][..], Candidate::diagnoses);
    for (noise, known) in noise.iter_mut().zip(known).filter(|(_, known)| known.is_noise) {
        *noise = Noise { least: known.noise, most: known.noise, is_rough: false };
    }
    let targets: Vec<f64> = goal.tolerance.iter().map(|tolerance| (goal.aim() * tolerance).max(ROUNDING)).collect();
    let may_krige = is_last && goal.validate && !is_limited;
    let suits_kriging =
        may_krige && noise.iter().zip(&targets).all(|(noise, target)| noise.is_rough && noise.most > *target);
    let is_noise_sure = noise.iter().all(|noise| noise.least > 0.6 * noise.most);
    let (cutter, noise) = (Cutter::new(source, is_limited), noise.iter().map(|noise| noise.least).collect());
    let mut grower = Grower {
        cutter,
        plan,
        price: 0.0,
        noise,
        is_noise_sure,
        suits_kriging,
        targets,
        distinct_rows: count as usize,
        go_on,
        done,
    };
    let mut grown = if is_limited {
        grower.grow_within(plan.max_params as f64, &members, support)
    } else {
        grower.grow(members, support)
    };
    if may_krige && grown.shortfall().is_some() {
        grown = grower.with_kriging(&grown, source.data.usable(), support);
    }
    // Local nets are dear, and seldom make up for patches that are behind one net.
    if is_last && grown.shortfall().is_some() && share_of_best(&grown.errors()) < 1.0 {
        grown = grower.with_local_nets(&grown, source.data.usable(), support, is_limited);
    }
    (grown, is_beaten())
}
