//! On a rough surface, a polynomial does better if it copies the Gaussian process through its box's rows than if it
//! is fitted to them.

use super::grower::Grower;
use super::grown::{Grown, Leaf};
use crate::fit::methods::kriging::{KnownNoise, Process, Tuned, chebyshev};
use crate::net::{Body, Evaluator, PatchNet};
use crate::partition::Support;
use crate::report::StopReason;
use crate::train::{Rows, Watched};

/// By the number of inputs that vary, the most rows of one process.
const ROWS: [usize; 4] = [0, 0, 280, 560];
/// The error of the copy, over that of the process.
const FIDELITY: f64 = 0.15;
/// A process that starts with this many times the polynomials' error is not tuned.
const HOPELESS: f64 = 1.3;
/// Neighbourhoods on which the first prior is chosen, and the steps by which each patch adapts it.
const PLACES: usize = 6;
const STEPS: usize = 3;
/// Rows that are left out flatter places whose variance is over this many times theirs, as between scan lines.
const REMOTE: f64 = 1.5;

pub(super) fn most_rows(support: &Support) -> usize {
    ROWS.get(support.varying()).copied().unwrap_or(0)
}

/// The mean variance of a new row anywhere in a patch, over that of a row that is left out.
fn remoteness(process: &Process<'_>, left_out: &[f64], support: &Support) -> f64 {
    let (rows, extent) = (process.rows, &support.extent);
    // Multiples of the roots of primes spread evenly, and fall on no grid.
    let probe = |index: usize, input: usize| {
        let share = ((index + 1) as f64 * [2.0, 3.0, 5.0, 7.0, 11.0, 13.0_f64][input].sqrt()).fract();
        extent[input].0 + share * (extent[input].1 - extent[input].0)
    };
    let mean = |variances: &[f64], u: &dyn Fn(usize, usize) -> f64| {
        let weights = (0..variances.len()).map(|index| support.weight(|input| u(index, input)));
        weights.clone().zip(variances).map(|(weight, variance)| weight * variance).sum::<f64>() / weights.sum::<f64>()
    };
    mean(&process.variances_at(rows.len() / 2, probe), &probe) / mean(left_out, &|row, input| rows.u(row, input))
}

impl Grower<'_> {
    /// None if some share their inputs, since merging would hide their scatter.
    fn distinct_rows(&self, members: &[u32]) -> Option<Rows> {
        Some(self.cutter.source.grouped(members, |groups| self.cutter.source.means(groups)))
            .filter(|rows| rows.len() == members.len())
    }

    /// Tries a process in the place of each few small patches that fall short.
    pub fn with_kriging(&self, grown: &Grown, members: Vec<u32>, support: &Support) -> Grown {
        let (source, most) = (self.cutter.source, most_rows(support));
        let places = if most > 0 && self.is_wanting(grown) {
            source.neighbourhoods(&members, PLACES, most / 2, 0)
        } else {
            Vec::new()
        };
        match (!places.is_empty()).then(|| Tuned::new(&places, &KnownNoise::default(), self.go_on)) {
            Some(Ok(usual)) => self.krige(grown, members, support, &usual),
            _ => grown.clone(),
        }
    }

    fn is_wanting(&self, grown: &Grown) -> bool {
        grown.leaves().any(|leaf| leaf.short.is_some() && (self.suits_kriging || !self.is_noise(leaf)))
    }

    /// `usual` suits the table as a whole.
    fn krige(&self, grown: &Grown, members: Vec<u32>, support: &Support, usual: &Tuned) -> Grown {
        match grown {
            _ if !self.is_wanting(grown) || (self.go_on)().is_err() => grown.clone(),
            _ if members.len() <= most_rows(support) => {
                let kriged = self.kriged(&members, support, usual, self.log_error(&grown.errors()));
                kriged.ok().flatten().map_or_else(|| grown.clone(), Grown::Leaf)
            }
            Grown::Split(cut, halves) => self.in_halves(members, support, *cut, |side, members, support| {
                self.krige(&halves[side], members, support, usual)
            }),
            Grown::Leaf(_) => grown.clone(),
        }
    }

    /// A patch whose log_error is below `to_beat`, if there is one.
    fn kriged(&self, members: &[u32], support: &Support, usual: &Tuned, to_beat: f64) -> Watched<Option<Leaf>> {
        let Some(rows) = self.distinct_rows(members) else { return Ok(None) };
        let judged = |misses: &[Vec<f64>]| self.weighed(misses, &rows, support);
        if !self.suits_kriging {
            let first = Process::new(&rows, &usual.prior, self.go_on)?.left_out(self.go_on)?;
            if self.log_error(&judged(&first.misses)) > to_beat + HOPELESS.ln() * self.targets.len() as f64 {
                return Ok(None);
            }
        }
        let tuned = usual.retuned(std::slice::from_ref(&rows), &KnownNoise::default(), STEPS, self.go_on)?;
        let process = Process::new(&rows, &tuned.prior, self.go_on)?;
        let unseen = process.left_out(self.go_on)?;
        let (mut misses, factor) =
            (unseen.misses, (remoteness(&process, &unseen.variances, support) / REMOTE).max(1.0).sqrt());
        misses.iter_mut().flatten().for_each(|miss| *miss *= factor);
        let allowed: Vec<f64> = judged(&misses).iter().map(|errors| FIDELITY * errors.rms()).collect();
        let copy = chebyshev::copy(&Body::Kernels(Box::new(process.mean())), rows.len(), support, &allowed);
        let net = PatchNet { logits: Vec::new(), polynomials: vec![copy] };
        let residuals = rows.residuals(&Evaluator::new(net.clone().into_net()));
        for (output, (misses, residuals)) in misses.iter_mut().zip(residuals).enumerate() {
            for (row, (miss, residual)) in misses.iter_mut().zip(residuals).enumerate() {
                *miss = miss.hypot(residual.abs() - process.noise_at(row, output).abs());
            }
        }
        let errors = judged(&misses);
        let short = self.is_short(&errors).then_some(StopReason::TooFewRows);
        Ok((self.log_error(&errors) < to_beat).then_some(Leaf { net, errors, rows: members.len(), short }))
    }
}
