//! What may be claimed of a net.

use super::errors::Errors;
use super::goal::Goal;
use crate::report::Norm;

/// The share of the tolerance that leaves no reason to go on.
const SAFE: f64 = 0.8;

/// The weight of the log of the error far from the rows, which is known only roughly, beside that near them.
const REGION: f64 = 0.25;

/// The better of two close nets has been lucky with the rows that judge it, by about this factor. Their mean has not.
const HEDGED: f64 = 0.96;

/// How a net stands to the tolerance.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Standing {
    Short,
    Converged,
    /// Converged with room to spare.
    Safe,
}

/// One output's errors at fresh points.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    /// These two are reported, and lean toward caution.
    pub rms: f64,
    pub max: f64,
    /// The RMS error at points that fall as the rows do.
    pub on_rows: f64,
    /// The most of its tolerance that the output may be using.
    pub share: f64,
    pub standing: Standing,
    /// The likeliest error in the tolerance's norm, which nets are compared by.
    pub likely: f64,
    /// How many equal errors would give an estimate as uncertain as this.
    pub effective_rows: f64,
}

impl Estimate {
    /// The worse of a net's own estimate from its training rows, and its errors on held-out rows.
    pub fn new(goal: &Goal, output: usize, own: Option<Errors>, held_out: Option<Errors>) -> Self {
        let (tolerance, both) = (goal.tolerance[output], own.unwrap_or_default().pooled(held_out.unwrap_or_default()));
        let own_rms = own.map_or(0.0, |own| own.rms().hypot(goal.scatter[output]));
        let rms = held_out.map_or(0.0, |held_out| held_out.rms_within(&own.unwrap_or(held_out))).max(own_rms);
        // In one input, a row or two that hold most of the error stand beside a cusp, which is worse.
        let beside_cusp =
            own.filter(|own| goal.inputs == 1 && own.effective_rows() < 6.0).map_or(0.0, |own| 2.5 * own.rms());
        let bound = match goal.norm {
            Norm::Rms if goal.validate => rms.max(both.rms_bound()).max(beside_cusp),
            Norm::Rms => rms,
            Norm::Max => both.max,
        };
        let own_measure = own.map(|own| if goal.norm == Norm::Max { own.max } else { own_rms }.hypot(0.5 * tolerance));
        let likely = match (held_out, own_measure) {
            // A search flatters its own estimate, so held-out rows count for more, unless their own chance is the larger error.
            (Some(held_out), Some(own)) => {
                let share = held_out.share_of(&both);
                let weight = if share > 0.4 { 0.75 } else { share.max(100.0 / held_out.effective_rows()).min(0.75) };
                held_out.measure(goal.norm).hypot(0.5 * tolerance).powf(weight) * own.powf(1.0 - weight)
            }
            (held_out, own) => {
                own.unwrap_or_else(|| held_out.unwrap_or_default().measure(goal.norm).hypot(0.5 * tolerance))
            }
        };
        let share = bound / (goal.claimable() * tolerance);
        let standing = match share {
            _ if share <= if goal.validate { SAFE } else { 1.0 } => Standing::Safe,
            ..=1.0 => Standing::Converged,
            _ => Standing::Short,
        };
        Self {
            rms,
            max: both.max,
            on_rows: rms,
            share,
            standing,
            likely,
            effective_rows: own.unwrap_or(both).effective_rows(),
        }
    }

    /// Of the mean of two nets whose RMS difference is known. Its squared error is the mean of theirs, less a
    /// quarter of the square of that difference (Krogh and Vedelsby 1995).
    pub fn mean(&self, other: &Self, difference: f64) -> Self {
        // A difference that is as large as the errors says that one net is worse than it seemed.
        let mean = |a: f64, b: f64| {
            (0.5 * (a * a + b * b) - 0.25 * difference * difference)
                .max(0.25 * difference * difference)
                .max(0.75 * a.min(b).powi(2))
                .sqrt()
        };
        Self {
            rms: mean(self.rms, other.rms),
            on_rows: mean(self.on_rows, other.on_rows),
            likely: HEDGED * mean(self.likely, other.likely),
            ..self.or_worse(*other)
        }
    }

    /// The worse of two estimates of one error, in each respect.
    pub fn or_worse(self, other: Self) -> Self {
        Self {
            rms: self.rms.max(other.rms),
            max: self.max.max(other.max),
            share: self.share.max(other.share),
            standing: if other.standing < self.standing { other.standing } else { self.standing },
            likely: self.likely.max(other.likely),
            ..self
        }
    }
}

/// An estimate for each output.
#[derive(Clone, Debug)]
pub(crate) struct Assessment(pub Vec<Estimate>);

impl Assessment {
    /// See [`Estimate::new`]. At least one of the two must be there.
    pub fn new(goal: &Goal, own: Option<&[Errors]>, held_out: Option<&[Errors]>) -> Self {
        let of = |errors: Option<&[Errors]>, output: usize| errors.map(|errors| errors[output]);
        Self(
            (0..goal.tolerance.len())
                .map(|output| Estimate::new(goal, output, of(own, output), of(held_out, output)))
                .collect(),
        )
    }

    /// The same, with any errors of each output all over the region, where its rows say little. Nets are then compared on
    /// both. Users ask between runs, and otherwise mostly where the rows are.
    pub fn with_region(self, goal: &Goal, errors: &[Errors]) -> Self {
        let both = |(output, own): (usize, Estimate)| {
            let Some(&errors) = errors.get(output) else { return own };
            let worse = own.or_worse(Estimate::new(goal, output, Some(errors), None));
            let likely = match goal.gaps {
                Some(_) => own.likely.hypot(worse.likely) / 2f64.sqrt(),
                None => own.likely * (worse.likely / own.likely).powf(REGION),
            };
            Estimate { likely, ..worse }
        };
        Self(self.0.into_iter().enumerate().map(both).collect())
    }

    /// The output that is furthest from its tolerance.
    pub fn worst(&self) -> usize {
        (0..self.0.len()).max_by(|&a, &b| self.0[a].share.total_cmp(&self.0[b].share)).unwrap_or_default()
    }

    pub fn standing(&self) -> Standing {
        self.0[self.worst()].standing
    }

    pub fn share(&self) -> f64 {
        self.0[self.worst()].share
    }
}
