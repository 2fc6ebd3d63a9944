//! The one place that decides whether work goes on: progress, the time limit and interruption.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::report::StopReason;

/// The callback hears from a running fit about this often.
const INTERVAL: Duration = Duration::from_millis(20);

/// The state of a running fit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The best error so far, in the tolerance's norm and scale, of the output furthest from it.
    /// It is infinite until there is a model.
    pub error: f64,
    /// The tolerance of that output.
    pub tolerance: f64,
    /// Parameters of the best model so far.
    pub n_params: usize,
    /// Cells of the best model so far.
    pub cells: usize,
    /// The error of a constant, on the same scale.
    pub(crate) start: f64,
    /// The share of the work that is left, where that says more than the error.
    pub(crate) left: Option<f64>,
}

impl Progress {
    /// How far the error has come toward the tolerance, in digits, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        if let Some(left) = self.left {
            1.0 - left
        } else if self.error <= self.tolerance {
            1.0
        } else {
            ((self.start / self.error).ln() / (self.start / self.tolerance).ln()).clamp(0.0, 1.0).max(0.0)
        }
    }
}

/// A progress callback's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// Go on.
    Continue,
    /// Return the best model so far.
    Stop,
}

/// The result of work that may be cut short.
pub(crate) type Watched<T> = Result<T, StopReason>;

/// The result of work that was always told to go on.
pub(crate) fn finished<T>(result: Watched<T>) -> T {
    result.unwrap_or_else(|_| unreachable!("nothing stops this work"))
}

/// Asked between blocks of rows whether to go on.
pub(crate) type GoOn<'a> = &'a (dyn Fn() -> Watched<()> + Sync);

/// For work that is too short to be worth stopping.
pub(crate) const UNINTERRUPTED: GoOn<'static> = &|| Ok(());

/// Shared by all threads of a fit, which ask it between blocks of rows.
pub(crate) struct Watch<'a> {
    deadline: Option<Instant>,
    callback: &'a (dyn Fn(&Progress) -> Control + Sync),
    halted: OnceLock<StopReason>,
    /// What the callback is told, and when it is next due.
    news: Mutex<(Progress, Instant)>,
}

/// Runs `work` under a watch.
pub(crate) fn watched<R>(
    started: Instant,
    time_limit: Option<Duration>,
    callback: impl FnMut(&Progress) -> Control + Send,
    work: impl FnOnce(&Watch<'_>) -> R,
) -> R {
    let callback = Mutex::new(callback);
    let nothing_yet =
        Progress { error: f64::INFINITY, tolerance: 0.0, n_params: 0, cells: 0, start: f64::INFINITY, left: None };
    work(&Watch {
        deadline: time_limit.and_then(|limit| started.checked_add(limit)),
        callback: &|progress| callback.lock().unwrap_or_else(PoisonError::into_inner)(progress),
        halted: OnceLock::new(),
        news: Mutex::new((nothing_yet, started)),
    })
}

impl Watch<'_> {
    /// Sets what the callback is told from now on.
    pub fn publish(&self, progress: Progress) {
        self.news.lock().unwrap_or_else(PoisonError::into_inner).0 = progress;
    }

    pub fn check(&self) -> Watched<()> {
        let now = Instant::now();
        if self.deadline.is_some_and(|deadline| now >= deadline) {
            self.halted.get_or_init(|| StopReason::TimeLimit);
        }
        if let Ok(mut news) = self.news.try_lock()
            && now >= news.1
            && self.halted.get() != Some(&StopReason::Stopped)
        {
            news.1 = now + INTERVAL;
            if (self.callback)(&news.0) == Control::Stop {
                self.halted.get_or_init(|| StopReason::Stopped);
                return Err(StopReason::Stopped);
            }
        }
        self.halted.get().map_or(Ok(()), |&reason| Err(reason))
    }

    /// For work that a model cannot do without: the time limit does not end it.
    pub fn unless_stopped(&self) -> Watched<()> {
        self.check().or_else(|reason| if reason == StopReason::Stopped { Err(reason) } else { Ok(()) })
    }
}
