//! Approximates a function of one input by pieces, halving the gaps beside the rows that are
//! predicted worst. That finds kinks, brackets jumps, and grades toward singularities.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::run::{Draft, Points, Run};
use crate::error::Result;
use crate::fit::Outcome;
use crate::fit::assess::Standing;
use crate::fit::methods::pieces::Segmentation;
use crate::fit::prepare::{Prepared, Scaling};
use crate::net::Body;
use crate::report::{Norm, StopReason};
use crate::train::{Rows, Watch, finished};

/// Even samples at the start. With the check, they see the tails of a peak a thousandth of the domain wide.
const SCAN: usize = 256;
/// Rounds of sampling that gain nothing, before the function is tested for noise.
const SUSPICIOUS_ROUNDS: usize = 2;
/// With more samples than this, a fit costs enough that each round should do more.
const MANY: usize = 4000;
/// The narrowest gap, as a share of the domain.
const FINEST: f64 = 1e-60;

struct Refinement {
    /// In order. The ends are never sampled, since a function may be singular there.
    x: Vec<f64>,
    /// Scales the price of a parameter.
    thrift: f64,
    starts: Vec<f64>,
    /// For each output, the function's own noise in its units, once measured.
    noise: Option<Vec<f64>>,
    most_samples: usize,
    random: Xoshiro256PlusPlus,
}

/// What one fit says of its rows.
struct Needs {
    /// For each row, its share of the error over what may be left.
    rows: Vec<f64>,
    met: bool,
    capped: bool,
    halted: Option<StopReason>,
}

pub(super) fn approximate(run: &mut Run<'_>) -> Result<Outcome> {
    let (low, high) = run.domain[0];
    let scan = SCAN.min(run.caller.budget / 2);
    let mut x: Vec<f64> = (0..scan).map(|index| low + (high - low) * (index as f64 + 0.5) / scan as f64).collect();
    x.extend(run.caller.samples.x().iter().filter(|&&x| low < x && x < high));
    let mut state = Refinement {
        x: Vec::new(),
        thrift: 1.0,
        starts: Vec::new(),
        noise: None,
        most_samples: usize::MAX,
        random: Xoshiro256PlusPlus::seed_from_u64(run.options.seed),
    };
    state.add(x);
    let (mut least, mut suspicious) = (f64::MAX, 0);
    loop {
        let (draft, needs) = state.fit(run)?;
        let more = if needs.met { Vec::new() } else { state.between(&needs.rows, run) };
        let error = draft.errors.iter().map(|errors| errors.rms()).fold(0.0, f64::max);
        suspicious = if error > 0.5 * least && 4 * more.len() > state.x.len() { suspicious + 1 } else { 0 };
        least = least.min(error);
        if suspicious == SUSPICIOUS_ROUNDS && state.noise.is_none() && run.caller.allowance() > 100 {
            state.measure_noise(run)?;
            continue;
        }
        let obstacle = needs.halted.or(run.watch.check().err()).or(needs.capped.then_some(StopReason::MaxParams));
        if obstacle.is_none() && !more.is_empty() {
            state.add(more);
            continue;
        }
        let points = state.fresh_points(run, &draft);
        let assessment = run.check(&draft, &points)?;
        // A check that is far worse than the estimate has found something new.
        let surprised = assessment.0.iter().zip(&draft.errors).any(|(checked, own)| checked.rms > 1.5 * own.rms());
        let reason = obstacle.or((run.caller.allowance() == 0).then_some(StopReason::MaxCalls));
        let reason = reason.or((state.x.len() >= state.most_samples).then_some(StopReason::NoiseFloor));
        if assessment.standing() == Standing::Safe
            || reason.is_some()
            || !(surprised || needs.met && state.noise.is_none() && state.thrift > 1e-4)
        {
            return Ok(draft.finish(assessment, reason.unwrap_or(StopReason::NoiseFloor)));
        }
        state.thrift *= if surprised { 1.0 } else { 0.25 };
        state.add(points.x);
    }
}

impl Refinement {
    fn add(&mut self, more: Vec<f64>) {
        self.x.extend(more);
        self.x.sort_by(f64::total_cmp);
        self.x.dedup();
    }

    fn fit(&mut self, run: &mut Run<'_>) -> Result<(Draft, Needs)> {
        let mut points = weighted(self.x.clone(), run.domain[0]);
        if run.options.norm == Norm::Max {
            points.weights.fill(1.0);
        }
        let watch = run.watch;
        run.draft(&points, Scaling::Exact, |rows, prepared| {
            let (attempt, needs) = self.attempt(&rows, prepared, watch);
            (Body::Spline(attempt.evaluator), attempt.errors, needs)
        })
    }

    fn attempt(&mut self, rows: &Rows, prepared: &Prepared<'_>, watch: &Watch<'_>) -> (Segmentation, Needs) {
        let plan = &prepared.plan;
        let mut goal = plan.goal.targets(plan.goal.aim());
        if let Some(noise) = &self.noise {
            goal.iter_mut()
                .zip(noise)
                .zip(&prepared.source.coordinates.outputs)
                .for_each(|((goal, noise), target)| *goal = goal.max(3.0 * noise / target.output.scale));
        }
        let pieces = self.starts.len() as f64 + 2.0;
        let mut price =
            self.thrift * if plan.goal.norm == Norm::Max { 0.1 } else { rows.len() as f64 / (16.0 * pieces) };
        // One fit always finishes, so that there is a model to return.
        let fit =
            |price: f64, starts: &[f64]| finished(Segmentation::new(plan, rows, &goal, price, starts, &|| Ok(())));
        let (mut attempt, mut capped) = (fit(price, &self.starts), false);
        while attempt.n_params > plan.max_params && price < 1e100 {
            (price, capped) = (4.0 * price, true);
            attempt = fit(price, &attempt.starts);
        }
        self.starts.clone_from(&attempt.starts);

        let weights: Vec<f64> = rows.weights().collect();
        let need = |row: usize| {
            let squares = attempt.misses.iter().zip(&goal).map(|(misses, goal)| (misses[row] / goal).powi(2));
            if plan.goal.norm == Norm::Max {
                squares.fold(0.0, f64::max)
            } else {
                squares.sum::<f64>() * weights[row] / rows.len() as f64
            }
        };
        let met = attempt.errors.iter().zip(&goal).all(|(errors, goal)| errors.measure(plan.goal.norm) <= *goal);
        let needs = Needs { rows: (0..rows.len()).map(need).collect(), met, capped, halted: watch.check().err() };
        (attempt, needs)
    }

    /// New points beside the neediest rows, the most needed first, within the budget.
    fn between(&mut self, needs: &[f64], run: &Run<'_>) -> Vec<f64> {
        let (low, high) = run.domain[0];
        // A gap is numbered by the row on its right.
        let point = |gap: usize| {
            let (from, to) =
                (gap.checked_sub(1).map_or(low, |row| self.x[row]), self.x.get(gap).copied().unwrap_or(high));
            let share = if gap == 0 {
                0.4
            } else if gap == self.x.len() {
                0.6
            } else {
                0.5
            };
            Some(from + share * (to - from)).filter(|&x| from < x && x < to && to - from > FINEST * (high - low))
        };
        let is_stuck = |row: usize| needs[row] > 0.5 && point(row).and(point(row + 1)).is_none();
        if (0..needs.len()).any(is_stuck) {
            // The tolerance is out of reach, as at a pole, so the rest gets only so much more.
            self.most_samples = self.most_samples.min(2 * self.x.len());
        }
        let mut order: Vec<usize> = (0..needs.len()).filter(|&row| !is_stuck(row)).collect();
        order.sort_by(|&a, &b| needs[a].total_cmp(&needs[b]));
        // Rows far below the worst can wait: their fit may yet change with it.
        let add = |sum: f64, need: f64| if run.options.norm == Norm::Max { sum.max(need) } else { sum + need };
        let bearable = (if self.x.len() > MANY { 1e-4 } else { 0.02 }
            * order.iter().map(|&row| needs[row]).fold(0.0, add))
        .max(0.5);
        let sums = order.iter().scan(0.0, |sum, &row| {
            *sum = add(*sum, needs[row]);
            Some(*sum)
        });
        let content = sums.take_while(|&sum| sum < bearable).count();
        let mut taken = vec![false; self.x.len() + 1];
        let gaps = order[content..]
            .iter()
            .rev()
            .flat_map(|&row| [row, row + 1])
            .filter(|&gap| !std::mem::replace(&mut taken[gap], true));
        gaps.filter_map(point)
            .take(run.caller.allowance().min(self.most_samples.saturating_sub(self.x.len())))
            .collect()
    }

    /// Random points: one in each of some equal parts of the domain, one in each piece, and one in each
    /// gap around a break, where a polynomial swings most.
    fn fresh_points(&mut self, run: &Run<'_>, draft: &Draft) -> Points {
        let (low, high) = run.domain[0];
        let parts = run.caller.reserve();
        let mut ranges: Vec<(f64, f64)> = (0..parts)
            .map(|part| [part, part + 1].map(|part| low + (high - low) * part as f64 / parts as f64).into())
            .collect();
        if let Body::Spline(spline) = &draft.body {
            let breaks: Vec<f64> =
                spline.axes[0].breaks.iter().map(|&u| draft.coordinates.inputs[0].unscaled(u)).collect();
            let gaps_around = |&at: &f64| {
                let next = self.x.partition_point(|&x| x < at);
                self.x[next.saturating_sub(2)..self.x.len().min(next + 2)]
                    .windows(2)
                    .map(|ends| (0.7 * ends[0] + 0.3 * ends[1], 0.3 * ends[0] + 0.7 * ends[1]))
            };
            let suspects = breaks.windows(2).map(|ends| (ends[0], ends[1])).chain(breaks.iter().flat_map(gaps_around));
            ranges.extend(suspects.take(run.caller.allowance()));
        }
        let mut x = Vec::new();
        for (from, to) in ranges {
            // A resumed run draws the same points again, and has trained on them.
            let mut draws = (0..64).map(|_| from + self.random.random::<f64>() * (to - from));
            x.extend(draws.find(|&x| low < x && x < high && run.caller.samples.get(&[x]).is_none()));
        }
        x.sort_by(f64::total_cmp);
        x.dedup();
        // Only if every number in the domain has been sampled.
        weighted(if x.is_empty() { self.x.clone() } else { x }, (low, high))
    }

    /// Fourth differences over steps so short that only noise shows in them.
    fn measure_noise(&mut self, run: &mut Run<'_>) -> Result<()> {
        const PLACES: usize = 12;
        let (low, high) = run.domain[0];
        let step = (1e-7 * (high - low)).max(64.0 * (high.abs().max(low.abs()) * f64::EPSILON));
        // A power of two keeps the steps exactly equal.
        let step = step.log2().round().exp2().min((high - low) / 1e3);
        let first = |place: usize| ((low + (high - low) * (place as f64 + 0.4142) / PLACES as f64) / step).round();
        let x: Vec<f64> =
            (0..PLACES).flat_map(|place| (0..5).map(move |index| (first(place) + f64::from(index)) * step)).collect();
        let y = run.caller.values(&x)?;
        let outputs = y.len() / x.len();
        let noise = |output: usize| {
            let difference = |rows: &[f64]| {
                rows[output..]
                    .iter()
                    .step_by(outputs)
                    .zip([1.0, -4.0, 6.0, -4.0, 1.0])
                    .map(|(y, factor)| factor * y)
                    .sum::<f64>()
                    .abs()
            };
            let mut sizes: Vec<f64> = y.chunks(5 * outputs).map(difference).collect();
            sizes.sort_by(f64::total_cmp);
            sizes[2 * PLACES / 3] / 70f64.sqrt()
        };
        self.noise = Some((0..outputs).map(noise).collect());
        Ok(())
    }
}

/// Sorted points, each standing for the part of the domain that is nearest to it.
fn weighted(x: Vec<f64>, (low, high): (f64, f64)) -> Points {
    let before = |row: usize| if row == 0 { x[0] - low } else { 0.5 * (x[row] - x[row - 1]) };
    let after = |row: usize| x.get(row + 1).map_or(high - x[row], |next| 0.5 * (next - x[row]));
    Points { weights: (0..x.len()).map(|row| (before(row) + after(row)) / (high - low)).collect(), x }
}
