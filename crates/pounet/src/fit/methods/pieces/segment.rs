//! Cuts a line into runs so as to lower the misfit plus a price for each parameter.
//!
//! Halving gives a start, which merging, moving, dissolving and adding cuts then improve. A kink
//! is where that cost has a needle-sharp minimum, so a cut lands beside it.

use std::collections::HashMap;
use std::ops::Range;

use super::local::{Line, LocalFit, Workspace};
use crate::fit::prepare::Plan;
use crate::train::{GoOn, Watched};

/// The highest degrees of a piece, when there can be more pieces and when there cannot. Each fills
/// whole vectors.
const HIGHEST: usize = 23;
const HIGHEST_WITH_FIXED_CELLS: usize = 63;
/// What a cut costs, in parameters.
const CUT: f64 = 1.0;
/// An even run whose misfit has fallen to this share is so smooth that a higher degree gains more than
/// the swings between its rows cost, up to so many roots of their number.
const RESOLVED: f64 = 1e-9;
const MOST_ROOTS: f64 = 3.0;
const LONG: usize = 4096;
const SWEEPS: usize = 6;

pub(super) struct Segmenter<'a> {
    pub line: &'a Line,
    plan: &'a Plan,
    /// The misfit that one parameter must remove.
    pub price: f64,
    shortest: usize,
    known: HashMap<Range<usize>, Choice>,
    pub workspace: Workspace,
    go_on: GoOn<'a>,
}

/// The best degree for a run.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub degree: usize,
    misfit: f64,
    cost: f64,
}

impl<'a> Segmenter<'a> {
    pub fn new(line: &'a Line, plan: &'a Plan, price: f64, go_on: GoOn<'a>) -> Self {
        let shortest = match (plan.degree, plan.goal.validate) {
            (Some(degree), validate) => degree + 1 + usize::from(validate),
            (None, true) => 4,
            (None, false) => 2,
        };
        Self { line, plan, price, shortest, known: HashMap::new(), workspace: Workspace::default(), go_on }
    }

    /// Least squares on evenly spread rows is stable up to a few roots of their number. A validated
    /// piece also keeps a row to spare, so that its misfit means something.
    /// Returns that limit, and the one for a resolved run.
    pub fn highest_degrees(&self, rows: Range<usize>) -> [usize; 2] {
        let count = rows.len();
        if let Some(degree) = self.plan.degree {
            return [degree.min(count - 1); 2];
        }
        let spare = usize::from(self.plan.goal.validate && count > 2);
        let most = (count - 1 - spare).min(if self.plan.cells.is_some() { HIGHEST_WITH_FIXED_CELLS } else { HIGHEST });
        let cautious = if self.plan.goal.validate { 2.0 } else { MOST_ROOTS };
        let resolved = if self.line.is_even(rows.clone()) { MOST_ROOTS } else { cautious };
        let root = self.line.effective_rows(rows).sqrt();
        [cautious, resolved].map(|roots| ((roots * root) as usize).min(most))
    }

    pub fn choice(&mut self, rows: Range<usize>) -> Choice {
        if let Some(&choice) = self.known.get(&rows) {
            return choice;
        }
        // Once halted, no cut gains, so that each search ends at once.
        if rows.len() * self.line.units.len() > LONG && (self.go_on)().is_err() {
            return Choice { degree: 0, misfit: 0.0, cost: 0.0 };
        }
        let (price, fixed) = (self.price, self.plan.degree.is_some());
        let [cautious, highest] = self.highest_degrees(rows.clone());
        let priced = |(degree, &misfit): (usize, &f64)| Choice {
            degree,
            misfit,
            cost: misfit + price * (degree as f64 + 1.0 + CUT),
        };
        // No higher degree can pay once the misfit is below the price, and few do after a long stall.
        let enough = |misfits: &[f64]| {
            let last = misfits.len() - 1;
            let stalled = last >= 6 && misfits[last - 6] - misfits[last] < 2.0 * price;
            let unsafe_to_raise =
                last >= cautious && misfits[last] > (RESOLVED * misfits[0]).min(0.5 * misfits[last.saturating_sub(2)]);
            !fixed && (misfits[last] < price || stalled || unsafe_to_raise)
        };

        let fit = LocalFit::new(self.line, rows.clone(), highest, &mut self.workspace, enough);
        // Between uneven rows a polynomial may swing far, by as much more than its misfit as its
        // leverage there is high. The degree below gives that misfit, since this one's may be luck.
        let (middle, weight) = self.line.widest_gap(rows.clone());
        let (mut leverage, mut choice) = (0.0, priced((0, &fit.misfits[0])));
        for (degree, basis) in fit.basis(middle, 0.0).enumerate() {
            leverage += weight * basis[0] * basis[0];
            let mut higher = priced((degree, &fit.misfits[degree]));
            higher.cost +=
                (leverage - 2.0).max(0.0) * fit.misfits[degree.saturating_sub(1)] / (rows.len() - degree) as f64;
            if fixed || higher.cost < choice.cost {
                choice = higher;
            }
        }
        self.known.insert(rows, choice);
        choice
    }

    /// The cost of the runs between some cuts.
    fn cost(&mut self, cuts: &[usize]) -> f64 {
        cuts.windows(2).map(|ends| self.choice(ends[0]..ends[1]).cost).sum()
    }

    /// Improves on some cuts, which start with zero and end with the number of rows.
    pub fn improve(&mut self, start: &[usize]) -> Watched<Vec<usize>> {
        let mut cuts = vec![0];
        for ends in start.windows(2) {
            self.halve(ends[0]..ends[1], &mut cuts)?;
        }
        for _ in 0..SWEEPS {
            let before = cuts.clone();
            cuts = self.sweep(&cuts)?;
            if cuts == before {
                break;
            }
        }
        if let Some(cells) = self.plan.cells {
            self.force_count(&mut cuts, cells.min(self.line.len()))?;
        }
        (self.go_on)().map(|()| cuts)
    }

    fn may_split(&mut self, rows: Range<usize>) -> bool {
        rows.len() >= 2 * self.shortest
            && (self.choice(rows.clone()).misfit > 2.0 * self.price || self.choice(rows).degree > 6)
    }

    /// Appends the ends of the best runs that halving again and again can give, and returns their cost.
    fn halve(&mut self, rows: Range<usize>, cuts: &mut Vec<usize>) -> Watched<f64> {
        (self.go_on)()?;
        let (whole, count, middle) = (self.choice(rows.clone()), cuts.len(), rows.start + rows.len() / 2);
        if self.may_split(rows.clone()) {
            let halves = self.halve(rows.start..middle, cuts)? + self.halve(middle..rows.end, cuts)?;
            if halves < whole.cost {
                return Ok(halves);
            }
        }
        cuts.truncate(count);
        cuts.push(rows.end);
        Ok(whole.cost)
    }

    /// Takes the runs one by one, and improves the last few each time.
    fn sweep(&mut self, old: &[usize]) -> Watched<Vec<usize>> {
        let mut merged = vec![0];
        for &end in &old[1..] {
            (self.go_on)()?;
            merged.push(end);
            self.merge_last(&mut merged);
        }
        let mut cuts = vec![0];
        for &end in &merged[1..] {
            (self.go_on)()?;
            cuts.push(end);
            if let [.., first, second, third, last] = cuts[..]
                && !(self.is_needle(first, second, third)
                    && self.is_needle(second, third, last)
                    && third - second > 8 * self.shortest)
                && (last - first <= LONG || 4 * (third - second) < (last - first))
            {
                let single = self.best_cut(first..last, (second + third) / 2, (third - second) / 2);
                if self.cost(&[first, single, last]) < self.cost(&[first, second, third, last]) {
                    cuts.splice(cuts.len() - 3.., [single, last]);
                }
            }
            if let [.., first, ref mut cut, last] = cuts[..] {
                *cut = self.best_cut(first..last, *cut, (*cut - first).min(last - *cut) / 2);
            }
            self.merge_last(&mut cuts);
        }
        let mut split = vec![0];
        for ends in cuts.windows(2) {
            (self.go_on)()?;
            let rows = ends[0]..ends[1];
            if self.may_split(rows.clone()) && self.is_near_a_gain(rows.clone()) {
                let cut = self.best_cut(rows.clone(), rows.start + rows.len() / 2, rows.len() / 4);
                split.extend((self.cost(&[rows.start, cut, rows.end]) < self.cost(ends)).then_some(cut));
            }
            split.push(rows.end);
        }
        Ok(split)
    }

    /// Whether a cut in the middle costs so little that one elsewhere might gain.
    fn is_near_a_gain(&mut self, rows: Range<usize>) -> bool {
        let whole = self.choice(rows.clone());
        let halves = self.cost(&[rows.start, rows.start + rows.len() / 2, rows.end]);
        halves < whole.cost + self.price * (2.0 + 0.25 * whole.degree as f64)
    }

    fn merge_last(&mut self, cuts: &mut Vec<usize>) {
        while let [.., first, cut, last] = cuts[..]
            && self.cost(&[first, last]) <= self.cost(&[first, cut, last])
        {
            cuts.remove(cuts.len() - 2);
        }
    }

    /// Whether a cut is at a kink or a jump, so that there is nothing better nearby. A row on the kink
    /// itself suits both sides, so this looks two rows away.
    fn is_needle(&mut self, first: usize, cut: usize, last: usize) -> bool {
        let (here, margin) = (self.cost(&[first, cut, last]), self.shortest + 2);
        let mut at = |cut: usize| self.cost(&[first, cut, last]);
        let bounded = cut - first >= margin && last - cut >= margin;
        bounded
            && [cut - 2, cut + 2].into_iter().all(|cut| at(cut) > 100.0 * here)
            && [cut - 1, cut + 1].into_iter().all(|cut| at(cut) > 0.999 * here)
    }

    /// A pattern search for one cut in some rows.
    fn best_cut(&mut self, rows: Range<usize>, mut cut: usize, step: usize) -> usize {
        let mut step = if self.is_needle(rows.start, cut, rows.end) { 0 } else { step.max(1) };
        let (allowed, price) = (rows.start + self.shortest..=rows.end.saturating_sub(self.shortest), self.price);
        let mut cost =
            |cut: usize| if allowed.contains(&cut) { self.cost(&[rows.start, cut, rows.end]) } else { f64::INFINITY };
        let mut least = cost(cut);
        // A long run is dear to fit, so it gets no step longer than one that already does clear harm.
        let mut harmless = if rows.len() > LONG { 1 } else { step };
        while harmless < step && cost(cut.saturating_sub(harmless)).min(cost(cut + harmless)) < least + 8.0 * price {
            harmless *= 8;
        }
        step = step.min(harmless / if rows.len() > LONG { 2 } else { 1 });
        while step > 0 {
            let trials = [cut.saturating_sub(step), cut + step].map(|trial| (cost(trial), trial));
            match if trials[0].0 <= trials[1].0 { trials[0] } else { trials[1] } {
                (cost, trial) if cost < least => (least, cut) = (cost, trial),
                // Where long steps change next to nothing, short ones will not either.
                _ if step > 8 && trials[0].0.max(trials[1].0) < least + 2.0 * price => break,
                _ => step /= 2,
            }
        }
        cut
    }

    /// Merges or halves where that costs least, until there are so many runs.
    fn force_count(&mut self, cuts: &mut Vec<usize>, runs: usize) -> Watched<()> {
        while cuts.len() > runs + 1 {
            (self.go_on)()?;
            // Many at a time while there are far too many, since each look goes over them all.
            let mut losses: Vec<_> = (1..cuts.len() - 1)
                .map(|at| (self.cost(&[cuts[at - 1], cuts[at + 1]]) - self.cost(&cuts[at - 1..=at + 1]), at))
                .collect();
            losses.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut goes = vec![false; cuts.len()];
            for &(_, at) in &losses[..(cuts.len() - runs - 1).div_ceil(8)] {
                goes[at] = !goes[at - 1] && !goes[at + 1];
            }
            let mut goes = goes.into_iter();
            cuts.retain(|_| goes.next() == Some(false));
        }
        while cuts.len() < runs + 1 {
            (self.go_on)()?;
            let longest = (1..cuts.len()).max_by_key(|&at| cuts[at] - cuts[at - 1]).unwrap_or(1);
            cuts.insert(longest, (cuts[longest - 1] + cuts[longest]) / 2);
        }
        for at in (0..SWEEPS).flat_map(|_| 1..runs) {
            (self.go_on)()?;
            let (first, cut, last) = (cuts[at - 1], cuts[at], cuts[at + 1]);
            // Only a clear gain is taken, lest pieces that are all good enough crowd together to save a degree.
            let moved = self.best_cut(first..last, cut, (cut - first).min(last - cut) / 2);
            if self.cost(&[first, moved, last]) < self.cost(&[first, cut, last]) - 4.0 * self.price {
                cuts[at] = moved;
            }
        }
        Ok(())
    }
}
