//! On a rough surface, a polynomial does better if it copies the Gaussian process through its box's rows than if it
//! is fitted to them.

use super::grower::Grower;
use super::grown::{Grown, Leaf};
use super::process::Process;
use crate::net::{Evaluator, PatchNet};
use crate::partition::Support;
use crate::report::StopReason;
use crate::train::Rows;

/// By the number of inputs that vary, the most rows of one process.
const ROWS: [usize; 4] = [0, 0, 280, 560];
/// The error of the copy, over that of the process.
const FIDELITY: f64 = 0.15;
/// A process that starts with this many times the polynomials' error is not tuned.
const HOPELESS: f64 = 1.3;
/// Rows that are left out flatter places whose variance is over this many times theirs, as between scan lines.
const REMOTE: f64 = 1.5;

pub(super) fn most_rows(support: &Support) -> usize {
    ROWS.get(support.varying()).copied().unwrap_or(0)
}

fn fresh_misses(process: &Process<'_>) -> Vec<Vec<f64>> {
    let (mut misses, factor) = (process.left_out(), (process.remoteness() / REMOTE).max(1.0).sqrt());
    misses.iter_mut().flatten().for_each(|miss| *miss *= factor);
    misses
}

impl Grower<'_> {
    /// None if some share their inputs, since merging would hide their scatter.
    fn distinct_rows(&self, members: &[u32]) -> Option<Rows> {
        Some(self.cutter.source.grouped(members, |groups| self.cutter.source.means(groups)))
            .filter(|rows| rows.len() == members.len())
    }

    /// Tries a process in the place of each few small patches that fall short.
    pub fn with_kriging(&self, grown: &Grown, members: Vec<u32>, support: &Support) -> Grown {
        let is_wanting =
            grown.leaves().any(|leaf| leaf.short.is_some() && (self.suits_kriging || !self.is_noise(leaf)));
        let most = most_rows(support);
        match grown {
            _ if !is_wanting || most == 0 || (self.go_on)().is_err() => grown.clone(),
            _ if members.len() <= most => self
                .kriged(&members, support, self.log_error(&grown.errors()))
                .map_or_else(|| grown.clone(), Grown::Leaf),
            Grown::Split(cut, halves) => self.in_halves(members, support, *cut, |side, members, support| {
                self.with_kriging(&halves[side], members, support)
            }),
            Grown::Leaf(_) => grown.clone(),
        }
    }

    /// A patch whose log_error is below `to_beat`, if there is one.
    fn kriged(&self, members: &[u32], support: &Support, to_beat: f64) -> Option<Leaf> {
        let rows = self.distinct_rows(members)?;
        let judged = |misses: &[Vec<f64>]| self.weighed(misses, &rows, support);
        let first = Process::first(&rows, support);
        let leeway = HOPELESS.ln() * self.targets.len() as f64;
        let is_hopeless = !self.suits_kriging && self.log_error(&judged(&first.left_out())) > to_beat + leeway;
        if is_hopeless {
            return None;
        }
        let process = first.tuned();
        let mut misses = fresh_misses(&process);
        let allowed: Vec<f64> = judged(&misses).iter().map(|errors| FIDELITY * errors.rms()).collect();
        let net = PatchNet { logits: Vec::new(), polynomials: vec![process.copy(&allowed)] };
        let residuals = rows.residuals(&Evaluator::new(net.clone().into_net()));
        for (output, (misses, residuals)) in misses.iter_mut().zip(residuals).enumerate() {
            for (row, (miss, residual)) in misses.iter_mut().zip(residuals).enumerate() {
                *miss = miss.hypot(residual.abs() - process.noise_at(row, output).abs());
            }
        }
        let errors = judged(&misses);
        let short = self.is_short(&errors).then_some(StopReason::TooFewRows);
        (self.log_error(&errors) < to_beat).then_some(Leaf {
            net,
            errors,
            rows: members.len(),
            short,
            overshoots: false,
        })
    }
}
