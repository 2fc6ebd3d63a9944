//! Fits an RBF net: a contest, the last solve, and a second try where luck decides.

use super::contest::Contest;
use super::finish;
use super::plan::Plan;
use super::table::Table;
use super::verdict::{Fitted, Listener, Standing, Verdict};
use crate::net::{Body, Evaluator};
use crate::report::{StopReason, Validation};
use crate::train::Watched;

/// At a jump, a search can end with a stray cell, by the luck of a few rows. A cheap one is repeated.
const REPEATS: u64 = 2;

/// Says, from the multiplications so far and the best net, whether a search should give way to another kind of model.
pub(super) type GivesWay<'a> = &'a dyn Fn(u64, &Verdict) -> bool;

pub(super) fn fit(table: &Table<'_>, plan: &Plan, listener: &Listener<'_>, gives_way: GivesWay<'_>) -> Watched<Fitted> {
    let (contest, reason) = run_contest(table, plan, listener, gives_way)?;
    let validation = contest.validation;
    let may_repeat =
        plan.may_repeat && contest.was_cheap() && reason == StopReason::TooFewRows && validation == Validation::Holdout;
    let mut best = contest.into_best();
    if may_repeat {
        let rows = table.merged(|_| true);
        for repeat in 1..=REPEATS {
            if !finish::fails_in_few_rows(&best, &rows) {
                break;
            }
            let plan = Plan { seed: plan.seed.wrapping_add(repeat), ..plan.clone() };
            let Ok((rival, StopReason::TooFewRows)) = run_contest(table, &plan, listener, gives_way) else { break };
            finish::keep_closer(&mut best, rival.into_best(), &rows);
        }
    }
    Ok(Fitted { body: Body::Rbf(Evaluator::new(best.net)), verdict: best.verdict, reason, validation, history: None })
}

/// A contest that has ended, and why it did.
fn run_contest<'a>(
    table: &Table<'_>,
    plan: &'a Plan,
    listener: &Listener<'_>,
    gives_way: GivesWay<'_>,
) -> Watched<(Contest<'a>, StopReason)> {
    // The first net is a constant, which takes no time, unless the degree is fixed.
    let mut contest =
        Contest::new(plan, table, &|| if plan.degree.is_some() { listener.watch.unless_stopped() } else { Ok(()) })?;
    let go_on = || listener.watch.check();
    let mut grow = || loop {
        listener.publish(&contest.best.verdict, contest.best.net.n_params(), contest.best.net.cells());
        let is_outdone =
            contest.best.verdict.standing == Standing::Short && gives_way(contest.work(), &contest.best.verdict);
        if let Some(reason) = if is_outdone { Some(StopReason::MaxParams) } else { contest.round(&go_on)? } {
            if plan.validate {
                finish::use_every_row(&mut contest.best, &table.merged(|_| true), &go_on)?;
            }
            return Ok(reason);
        }
    };
    let (Ok(reason) | Err(reason)) = grow();
    Ok((contest, reason))
}
