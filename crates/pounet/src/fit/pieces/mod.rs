//! The default in one input: polynomial pieces whose breaks, degrees and continuity come from the rows.
//!
//! One number, the price of a parameter, sets how fine the pieces are. This module looks for the
//! highest price that meets the tolerance or, failing that, the one that validates best.

mod attempt;
mod condense;
mod join;
mod joint;
mod local;
mod segment;

use rayon::prelude::*;

use super::folds::Folds;
use super::goal::{Goal, ROUNDING};
use super::plan::Plan;
use super::table::Table;
use super::verdict::{Fitted, Listener, Standing, Verdict};
use crate::net::Body;
use crate::report::StopReason;
use crate::train::{GoOn, Rows, Watched};
use local::{Line, LocalFit, Workspace};

pub(crate) use attempt::Attempt;

/// The first price, over the noise's variance. The best is seldom above 20.
const CAUTIOUS_PRICE: f64 = 54.0;
/// Lower prices in a row that may fail to validate better.
const PATIENCE: usize = 2;
const MOST_PRICES: usize = 80;

/// One side of the validation: its rows, and the rows that judge it.
struct Side {
    rows: Rows,
    judges: Option<Rows>,
}

pub(super) fn fit(table: &Table<'_>, plan: &Plan, listener: &Listener<'_>) -> Watched<Fitted> {
    let folds = Folds::new(plan, table);
    let sides: Vec<Side> = (0..=folds.count)
        .map(|fold| Side { rows: folds.training(table, fold), judges: folds.judges(table, fold) })
        .collect();
    let (all, goal) = (&sides[folds.count].rows, Goal::new(plan, plan.aim(), table.n_groups()).errors);
    for stride in condense::strides(plan, all.len()) {
        let is_noisy = goal.iter().enumerate().any(|(output, goal)| noise(all, output) > *goal);
        let rows = sides.iter().map(|side| condense::condensed(&side.rows, stride, is_noisy)).collect::<Vec<_>>();
        let fitted = search(&sides, &rows.iter().collect::<Vec<_>>(), &folds, plan, listener)?;
        if condense::suffices(plan, &fitted, all) {
            return Ok(fitted);
        }
    }
    search(&sides, &sides.iter().map(|side| &side.rows).collect::<Vec<_>>(), &folds, plan, listener)
}

/// Trains each side on the given rows.
fn search(sides: &[Side], rows: &[&Rows], folds: &Folds, plan: &Plan, listener: &Listener<'_>) -> Watched<Fitted> {
    let (all, mut starts) = (rows[folds.count], vec![Vec::new(); sides.len()]);
    let (count, goal) = (all.len() as f64, Goal::new(plan, plan.aim(), all.len()).errors);
    let noise: Vec<f64> = (0..goal.len()).map(|output| if plan.validate { noise(all, output) } else { 0.0 }).collect();
    // In these units, a price of one suits either a few pieces that share the tolerance, or the noise.
    let units: Vec<f64> = goal
        .iter()
        .zip(&noise)
        .map(|(goal, noise)| (goal * (count / 32.0).sqrt()).max(noise * CAUTIOUS_PRICE.sqrt()))
        .collect();
    let noisy = noise.iter().zip(&goal).any(|(noise, goal)| noise > goal);

    let mut try_price = |price: f64, go_on: GoOn<'_>| {
        // Each side starts from where it last cut.
        let attempt = |(rows, starts): (&&Rows, &mut Vec<f64>)| {
            Attempt::new(plan, rows, &units, price, starts, go_on).inspect(|attempt| starts.clone_from(&attempt.starts))
        };
        let mut attempts = rows.par_iter().zip(&mut starts).map(attempt).collect::<Watched<Vec<_>>>()?;
        let judged =
            sides.iter().zip(&attempts).filter_map(|(side, attempt)| Some((side.judges.as_ref()?, &attempt.evaluator)));
        let verdict = Verdict::new(plan, judged, &attempts[folds.count].errors, attempts[folds.count].n_params);
        Ok((attempts.swap_remove(folds.count), verdict))
    };
    let go_on = || listener.watch.check();
    let (mut best, mut halted): (Option<(Attempt, Verdict)>, _) = (None, None);
    // The lowest price known to miss the tolerance, and the highest known to meet it or to cost too much.
    let (mut coarse, mut fine, mut price, mut idle, mut capped) = (None::<f64>, None::<f64>, 1.0f64, 0, false);
    for _ in 0..MOST_PRICES {
        let (attempt, verdict) = match try_price(price, &go_on) {
            Ok(result) => result,
            Err(reason) => {
                halted = Some(reason);
                break;
            }
        };
        let (affordable, met, share) =
            (attempt.n_params <= plan.max_params, verdict.standing == Standing::Safe, verdict.share);
        let smallest = attempt.starts.len() + 1 == plan.cells.unwrap_or(1) && price > 1e6;
        capped |= !affordable;
        idle += 1;
        let better = |(old, standing): &(Attempt, Verdict)| {
            if met && standing.standing == Standing::Safe {
                attempt.n_params < old.n_params
            } else {
                verdict.beats(standing, 1e-3)
            }
        };
        if affordable && best.as_ref().is_none_or(better) {
            listener.publish(&verdict, attempt.n_params, attempt.starts.len() + 1);
            (best, idle) = (Some((attempt, verdict)), 0);
        }
        *(if met || !affordable { &mut fine } else { &mut coarse }) = Some(price);
        price = match (coarse, fine) {
            _ if met && affordable && (plan.validate || share > 0.99 || smallest) => break,
            (Some(coarse), Some(fine)) if coarse < fine * if plan.validate { 1.3 } else { 1.03 } => break,
            (Some(coarse), Some(fine)) => (coarse * fine).sqrt(),
            (None, _) => price * if affordable { (1.2 / share).powi(2).min(1e3) } else { 16.0 },
            _ if plan.validate && idle >= PATIENCE
                || units.iter().all(|unit| price * unit * unit < ROUNDING * ROUNDING) =>
            {
                break;
            }
            _ => price * (0.7 / share).powi(2).clamp(if noisy { 1.0 / 3.0 } else { 1.0 / 16.0 }, 0.6),
        };
    }
    // Whatever stopped the search, the dearest price gives a model at once.
    let (attempt, verdict) = best.map_or_else(|| try_price(1e200, &|| Ok(())), Ok)?;
    let in_few_rows =
        attempt.errors.iter().all(|errors| errors.effective_rows() < 0.05 * count && errors.rms() > 1e3 * ROUNDING);
    let reason = halted.unwrap_or(match () {
        () if capped => StopReason::MaxParams,
        () if plan.cells.is_some() && (plan.degree.is_some() || !noisy) => StopReason::FixedSize,
        () if (in_few_rows || 3.0 * attempt.n_params as f64 > count)
            && plan.scatter.iter().all(|&scatter| scatter == 0.0) =>
        {
            StopReason::TooFewRows
        }
        () => StopReason::NoiseFloor,
    });
    Ok(Fitted { body: Body::Spline(attempt.evaluator), verdict, reason, validation: folds.validation, history: None })
}

/// The usual spread of one output's rows about a curve through a few neighbours. It is too high where
/// they do not resolve the data.
fn noise(rows: &Rows, output: usize) -> f64 {
    let units: Vec<f64> = (0..rows.outputs()).map(|other| if other == output { 1.0 } else { f64::INFINITY }).collect();
    let (line, width, workspace) = (Line::new(rows, &units), rows.len().min(16), &mut Workspace::default());
    if width < 3 {
        return 0.0;
    }
    let variance = |start: usize| {
        let fit = LocalFit::new(&line, start..start + width, width / 2, workspace, |_| false);
        fit.misfits[fit.degree()] / (width - fit.degree() - 1) as f64
    };
    let mut variances: Vec<f64> =
        (0..=rows.len() - width).step_by((rows.len() / 64).max(width / 2)).map(variance).collect();
    variances.sort_by(f64::total_cmp);
    variances[variances.len() / 2].sqrt()
}
