//! Kriging: a Gaussian process through the rows, whose evidence says how smooth and how noisy they are.

mod curve;
mod hermite;
mod process;
mod scale;
mod stencils;
mod tuning;

use std::sync::Arc;

use super::{Budget, Method};
use crate::error::{Result, require};
use crate::fit::assess::{Assessment, Errors, errors_on};
use crate::fit::candidate::Candidate;
use crate::fit::prepare::{Prepared, Scaling, spread};
use crate::limits::MAX_KRIGING_ROWS;
use crate::net::Body;
use crate::train::{GoOn, Watched};

pub(crate) use process::{Prior, Process};
pub(crate) use tuning::{KnownNoise, Tuned};

/// The rows that it takes of a longer table, unless it was asked for by name.
pub(crate) const USUAL_ROWS: usize = 2500;
/// Points at which its variance over the region is measured.
const PROBES: usize = 256;
/// A noise that the caller gives is as sure as if it had been measured on so many rows.
const GIVEN_FREEDOM: f64 = 1000.0;

pub(crate) struct Kriging<'a>(Arc<Prepared<'a>>);

impl<'a> Kriging<'a> {
    pub fn new(prepared: &Arc<Prepared<'a>>) -> Result<Self> {
        let rows = prepared.len();
        require!(
            rows <= MAX_KRIGING_ROWS || prepared.table.options.partition.is_none(),
            Option("partition"): "kriging takes at most {MAX_KRIGING_ROWS} distinct rows, not {rows}"
        );
        Ok(Self(Arc::clone(prepared)))
    }

    fn fit(&self, go_on: GoOn<'_>) -> Watched<Candidate<'a>> {
        let (prepared, all) = (&*self.0, self.0.chosen(&|_| true));
        let most = if prepared.table.options.partition.is_some() { MAX_KRIGING_ROWS } else { USUAL_ROWS };
        let groups = spread(&Vec::from_iter(0..all.len() as u32), most, prepared.plan.seed).1;
        let rows = prepared.source.means(&groups.iter().map(|&group| all[group]).collect::<Vec<_>>());
        let noise = known_noise(prepared);
        let tuned = Tuned::new(&tuning::blocks(&rows), &noise, go_on)?;
        if std::env::var("TR").is_ok() { eprintln!("  {:.2?} {:.1e} {:.1e} s {:.1}", tuned.prior.kernel, tuned.prior.nugget, tuned.variances[0], tuned.surprise); } // TEMP
        let process = Process::new(&rows, &tuned.prior, go_on)?;
        let body = Body::Kernels(Box::new(process.mean()));
        let assessment = if prepared.plan.goal.validate {
            self.assess(&process, &groups, go_on)?
        } else {
            Assessment::new(&prepared.plan.goal, Some(&errors_on(&rows, &body)), None)
        };
        let candidate = Candidate::new(&self.0, body, assessment, None);
        Ok(if noise.is_zero() { candidate.with_noise(&vec![0.0; rows.outputs()]) } else { candidate })
    }

    /// The errors of rows that are left out, singly or by runs. The process's own variance says how much larger or
    /// smaller those in the region are. `groups` are the table's that its rows stand for.
    fn assess(&self, process: &Process<'_>, groups: &[usize], go_on: GoOn<'_>) -> Watched<Assessment> {
        let (prepared, rows, singly) = (&*self.0, process.rows, process.left_out(go_on)?);
        let (mut unseen, count) = (singly.clone(), if prepared.plan.goal.gaps.is_some() { prepared.division.count } else { 0 });
        let is_apart = |row: &usize| prepared.division.fold_of[groups[*row]] < count;
        let judged: Vec<usize> = (0..rows.len()).filter(|row| count == 0 || is_apart(row)).collect();
        for fold in 0..count {
            let members: Vec<usize> = (0..rows.len()).filter(|&row| prepared.division.fold_of[groups[row]] == fold).collect();
            let without = process.without(&members, go_on)?;
            let columns = unseen.misses.iter_mut().chain([&mut unseen.variances]);
            for (all, own) in columns.zip(without.misses.iter().chain([&without.variances])) {
                members.iter().zip(own).for_each(|(&row, &value)| all[row] = value);
            }
        }
        let weights = || judged.iter().map(|&row| rows.weight(row) * prepared.emphasis(groups[row]));
        let expected = judged.iter().zip(weights()).map(|(&row, weight)| weight * unseen.variances[row]).sum::<f64>()
            / weights().sum::<f64>();
        let probes = prepared.probes(PROBES);
        let in_region = process.variances_at(probes.len(), |probe, input| probes.u(probe, input));
        let ratio = (in_region.iter().sum::<f64>() / in_region.len() as f64 / expected).sqrt();
        // Named groups may differ in ways that the inputs do not show.
        let ratio = if prepared.table.data.groups.is_some() { ratio.max(1.0) } else { ratio };
        // The prior was chosen on the same rows.
        let optimism = 1.0 + (rows.inputs() + 1) as f64 / rows.len() as f64;
        let own = |misses: &Vec<f64>| Errors::new(misses, rows.weights()).scaled(optimism * ratio.min(1.0));
        let elsewhere = |misses: &Vec<f64>| {
            Errors::new(&judged.iter().map(|&row| misses[row]).collect::<Vec<_>>(), weights()).scaled(optimism * ratio)
        };
        let (own, elsewhere): (Vec<_>, Vec<_>) =
            (singly.misses.iter().map(own).collect(), unseen.misses.iter().map(elsewhere).collect());
        Ok(Assessment::new(&prepared.plan.goal, Some(&own), None).with_region(&prepared.plan.goal, &elsewhere))
    }
}

impl<'a> Method<'a> for Kriging<'a> {
    fn advance(&mut self, budget: &Budget<'_>) -> Option<Candidate<'a>> {
        let found = if self.0.view.scaling == Scaling::Exact {
            curve::fit(&self.0, budget)
        } else {
            self.fit(&|| budget.go_on())
        };
        found.ok().filter(|found| found.body().is_finite() && found.body().size().0 <= self.0.plan.max_params)
    }
}

/// What the caller says of the noise, or else what rows that share their inputs show.
fn known_noise(prepared: &Prepared<'_>) -> KnownNoise {
    let (goal, rows, distinct) = (&prepared.plan.goal, prepared.table.rows.len() as f64, prepared.len() as f64);
    match &goal.noise {
        Some(noise) => {
            KnownNoise { variances: noise.iter().map(|own| own * own * distinct / rows).collect(), freedom: GIVEN_FREEDOM }
        }
        // Copies of a row show nothing.
        None if goal.scatter.iter().any(|&scatter| scatter > 0.0) => KnownNoise {
            variances: goal.scatter.iter().map(|own| own * own * distinct / (rows - distinct)).collect(),
            freedom: (rows - distinct).min(GIVEN_FREEDOM),
        },
        None => KnownNoise::default(),
    }
}
