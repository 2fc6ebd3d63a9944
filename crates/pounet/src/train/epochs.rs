//! Runs any trainer epoch by epoch: records the losses, keeps the best net, and notices divergence.

use super::watch::Watched;
use crate::report::{History, StopReason};

/// A loss this many times the first, and the variance, has diverged.
const DIVERGED: f64 = 1e5;

/// How a net does on the rows that judge it.
pub(crate) struct Losses {
    pub loss: f64,
    /// What the best net is chosen by: the loss, or more if there is reason to doubt it.
    pub risk: f64,
    pub good_enough: bool,
}

pub(crate) struct Training<S> {
    pub best: S,
    pub history: History,
    pub reason: StopReason,
}

/// Trains from `start`. `epoch` gives a training loss and a net, or the reason to end. Each `stretch` of epochs
/// is judged while the next one runs, and `improved` hears of each new best net.
pub(crate) fn run_epochs<S: Send + Sync>(
    start: S,
    (epochs, stretch): (usize, usize),
    mut epoch: impl FnMut() -> Watched<(f64, S)> + Send,
    judge: impl Fn(&S) -> Losses + Sync,
    mut improved: impl FnMut(&S, f64),
) -> Training<S> {
    let mut least = judge(&start).risk;
    let limit = DIVERGED * least.max(1.0);
    let mut run = Training { best: start, history: History::default(), reason: StopReason::Epochs };
    let (mut left, mut unjudged) = (epochs, Vec::new());
    while left > 0 || !unjudged.is_empty() {
        let train = || {
            let mut trained = Vec::new();
            while left > 0 && trained.len() < stretch {
                let outcome =
                    epoch().and_then(|done| if done.0 <= limit { Ok(done) } else { Err(StopReason::Diverged) });
                left = outcome.as_ref().map_or(0, |_| left - 1);
                outcome.map(|done| trained.push(done)).unwrap_or_else(|reason| run.reason = reason);
            }
            trained
        };
        let (trained, scores) = rayon::join(train, || unjudged.iter().map(|(_, net)| judge(net)).collect::<Vec<_>>());
        for ((loss, net), score) in std::mem::replace(&mut unjudged, trained).into_iter().zip(scores) {
            if !score.loss.is_finite() {
                return Training { reason: StopReason::Diverged, ..run };
            }
            run.history.training.push(loss);
            run.history.validation.push(score.loss);
            if score.good_enough {
                return Training { best: net, reason: StopReason::Tolerance, ..run };
            }
            if score.risk < least || least.is_nan() {
                improved(&net, score.loss);
                (least, run.best) = (score.risk, net);
            }
        }
    }
    run
}
