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
    pub error: f64,
    /// The tolerance of that output.
    pub tolerance: f64,
    /// Parameters of the best model so far.
    pub n_params: usize,
    /// Cells of the best model so far.
    pub cells: usize,
    /// The error of a constant, on the same scale.
    pub(crate) start: f64,
}

impl Progress {
    /// How far the error has come toward the tolerance, in digits, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        if self.error <= self.tolerance {
            1.0
        } else {
            ((self.start / self.error).ln() / (self.start / self.tolerance).ln()).clamp(0.0, 1.0)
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

/// Asked between blocks of rows whether to go on.
pub(crate) type GoOn<'a> = &'a (dyn Fn() -> Watched<()> + Sync);

pub(crate) type Callback<'a> = &'a mut (dyn FnMut(&Progress) -> Control + Send);

/// Shared by all threads of a fit, which ask it between blocks of rows.
pub(crate) struct Watch<'a> {
    deadline: Option<Instant>,
    halted: OnceLock<StopReason>,
    listener: Mutex<Listener<'a>>,
}

struct Listener<'a> {
    callback: Option<Callback<'a>>,
    progress: Option<Progress>,
    next_call: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(deadline: Option<Instant>, callback: Option<Callback<'a>>) -> Self {
        Self {
            deadline,
            halted: OnceLock::new(),
            listener: Mutex::new(Listener { callback, progress: None, next_call: Instant::now() }),
        }
    }

    /// Sets what the callback is told from now on.
    pub fn publish(&self, progress: Progress) {
        self.listener.lock().unwrap_or_else(PoisonError::into_inner).progress = Some(progress);
    }

    pub fn check(&self) -> Watched<()> {
        let now = Instant::now();
        if self.deadline.is_some_and(|deadline| now >= deadline) {
            self.halted.get_or_init(|| StopReason::TimeLimit);
        }
        if let Ok(mut listener) = self.listener.try_lock()
            && let Listener { callback: Some(callback), progress: Some(progress), next_call } = &mut *listener
            && now >= *next_call
            && self.halted.get().is_none()
        {
            *next_call = now + INTERVAL;
            if callback(progress) == Control::Stop {
                self.halted.get_or_init(|| StopReason::Stopped);
            }
        }
        self.halted.get().map_or(Ok(()), |&reason| Err(reason))
    }
}
