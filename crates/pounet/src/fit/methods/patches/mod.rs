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

pub(crate) struct Patches<'a>(pub Arc<Prepared<'a>>);

impl<'a> Patches<'a> {
    /// The box of all patches.
    pub fn extent(&self) -> Extent {
        self.0.source.coordinates.axes.iter().map(|axis| axis.reach()).collect()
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
        let Prepared { source, plan, table, .. } = &*self.0;
        let source = Source { weight_unit: table.summary.mean_weight, ..source.clone() };
        let grown = |source: &Source<'_>| {
            let (grown, is_beaten) = grow(source, plan, &Support::new(self.extent()), true, budget);
            (!is_beaten && grown.n_params() <= plan.max_params).then_some(grown)
        };
        // A patch leaves out one row at a time, which flatters it where rows are uneven. Others then judge a rehearsal.
        if !self.0.is_uneven() {
            return Some(self.candidate(&grown(&source)?));
        }
        let weights = self.0.training_weights();
        let rehearsal = grown(&Source { data: &Data { weights: Some(&weights), ..source.data.clone() }, ..source.clone() })?;
        let (first, mut errors) = (self.body(&rehearsal), rehearsal.errors());
        let held_out = self.0.folds().errors([&first]).unwrap_or_default();
        let assess = |errors: &[Errors]| Assessment::new(&plan.goal, Some(errors), None).with_region(&plan.goal, &held_out);
        if budget.go_on().is_err() || budget.to_beat.is_some_and(|best| best.score().beats(Score::new(&assess(&errors).0, 1), BEHIND)) {
            return budget.to_beat.is_none().then(|| self.judged(&rehearsal, assess(&errors)));
        }
        let last = grown(&source)?;
        errors = last.errors();
        // Where no row is near, the two differ by about their errors.
        let differences = plan.remote.iter().flat_map(|remote| {
            let each = remote.values(&first, errors.len()).into_iter().zip(remote.values(&self.body(&last), errors.len()));
            each.map(|(a, b)| Errors::new(&a.iter().zip(b).map(|(a, b)| a - b).collect::<Vec<_>>(), remote.weights()))
        });
        let worse = held_out.iter().zip(differences).map(|(own, apart)| own.no_better_than(apart)).chain(held_out.iter().copied());
        let assessment = Assessment::new(&plan.goal, Some(&errors), None).with_region(&plan.goal, &worse.collect::<Vec<_>>());
        Some(self.judged(&last, assessment))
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
    let given = |known: Vec<Noise>| (0..).zip(known).map(|(output, own)| Noise { is_rough: is_rough(output), ..own }).collect();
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
