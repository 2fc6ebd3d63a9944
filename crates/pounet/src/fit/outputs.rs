//! Decides which outputs share a partition. One that misses its tolerance there is fitted alone too, until a sample
//! of such fits shows that sharing costs nothing.

use std::sync::Arc;

use rayon::prelude::*;

use super::assess::Standing;
use super::candidate::Candidate;
use super::finish::Part;
use super::policy::{Effort, Method};
use super::prepare::Table;
use super::run::Run;
use crate::error::Result;
use crate::train::Watch;

/// Outputs that are fitted alone at once. With no more than this, the shared net gets only a first look.
const PROBES: usize = 4;

/// How much sharing costs an output.
#[derive(PartialEq)]
enum Cost {
    None,
    /// Enough to give it a net of its own.
    Small,
    /// Enough to doubt the outputs that have not been fitted alone.
    Large,
}

pub(super) fn fit<'a>(
    table: &Arc<Table<'a>>,
    first: Method,
    effort: Effort,
    watch: &'a Watch<'a>,
) -> Result<Vec<Part<'a>>> {
    let count = table.data.outputs();
    let may_part = count > 1 && first.may_part_outputs(table.options);
    let run = Run::start(table, first, (0..count).collect(), watch)?;
    let is_first_look = may_part && count <= PROBES;
    let run = if is_first_look { run } else { run.complete(effort)? };
    let (history, best) = (run.history(), { run }.best);
    // A first look keeps an output only if a full fit of it did no better, so its budget is not to blame.
    let shared = if is_first_look { best.unlimited() } else { best };
    let (estimates, diagnoses) = (&shared.assessment().0, shared.diagnoses());
    let mut doubtful: Vec<usize> =
        (0..count).filter(|&output| may_part && estimates[output].standing == Standing::Short).collect();
    doubtful.sort_by(|&a, &b| {
        diagnoses[a].is_noise.cmp(&diagnoses[b].is_noise).then(estimates[a].rms.total_cmp(&estimates[b].rms))
    });
    // The easiest outputs and the hardest have the most to lose, so the probes come from both ends.
    let inward = |turn: usize| doubtful[if turn.is_multiple_of(2) { turn / 2 } else { doubtful.len() - 1 - turn / 2 }];
    let (doubtful, mut parts) = (Vec::from_iter((0..doubtful.len()).map(inward)), Vec::new());
    let mut has_spoilt = false;
    for probes in doubtful.chunks(PROBES).take_while(|_| watch.check().is_ok()) {
        let probe = |&output: &usize| {
            let alone = Run::start(table, first, vec![output], watch)?.complete(effort)?.best;
            Ok((cost(&shared, output, &alone), alone))
        };
        let fits = probes.par_iter().with_max_len(1).map(probe).collect::<Result<Vec<_>>>()?;
        // A net that has spoilt one output is doubted until it serves all the probes.
        has_spoilt |= fits.iter().any(|(cost, _)| *cost == Cost::Large);
        let is_harmless = !has_spoilt || fits.iter().all(|(cost, _)| *cost == Cost::None);
        parts.extend(fits.into_iter().filter(|(cost, _)| *cost != Cost::None).map(|(_, alone)| Part::whole(alone)));
        if is_harmless {
            break;
        }
    }
    let is_alone = |output: &usize| parts.iter().any(|part| part.candidate.prepared().view.outputs == [*output]);
    let places: Vec<usize> = (0..count).filter(|output| !is_alone(output)).collect();
    parts.extend((!places.is_empty()).then_some(Part { candidate: shared, places, history }));
    Ok(parts)
}

fn cost(shared: &Candidate<'_>, output: usize, alone: &Candidate<'_>) -> Cost {
    let ratio = shared.assessment().0[output].likely / alone.assessment().0[0].likely;
    // Noise hides the models' own errors. That of least squares is the noise times the root of the parameters over
    // the rows, and a net that differs from it by much less is about as good.
    let (rows, diagnosis) = (alone.prepared().table.summary.rows as f64, alone.diagnoses()[0]);
    let usual = diagnosis.noise * ((1.5 * alone.size() as f64 + 10.0) / rows).min(0.2).sqrt();
    let apart = if diagnosis.is_noise && ratio > 0.98 { alone.differences(shared, &[output])[0] / usual } else { 0.0 };
    match () {
        () if alone.converged() || alone.interpolates && !shared.interpolates || ratio > 1.6 || apart > 1.5 => {
            Cost::Large
        }
        () if ratio > 1.1 || apart > 0.5 && alone.size() <= shared.size() => Cost::Small,
        () => Cost::None,
    }
}
