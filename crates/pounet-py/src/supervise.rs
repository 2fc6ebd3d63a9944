//! Runs long work on other threads, while the calling one listens for Ctrl-C and runs all Python callbacks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::Duration;

use pounet::{Control, Progress};
use pyo3::prelude::*;

/// How long Ctrl-C may go unnoticed.
const POLL: Duration = Duration::from_millis(20);

/// An error, or `true`, stops the work.
type Errand<'a> = Box<dyn FnOnce(Python<'_>) -> PyResult<bool> + Send + 'a>;

/// The worker's line to the calling thread.
pub struct Supervisor<'a> {
    errands: SyncSender<Errand<'a>>,
    stop: &'a AtomicBool,
    /// Takes the error, the tolerance, the parameters and the cells.
    progress: Option<&'a Py<PyAny>>,
}

impl<'a> Supervisor<'a> {
    pub fn report(&self, news: &Progress) -> Control {
        if let Some(callback) = self.progress {
            let news = (news.error, news.tolerance, news.n_params, news.cells);
            // A listener that is still busy misses this one.
            let _ = self.errands.try_send(Box::new(move |py| callback.call1(py, news)?.is_truthy(py)));
        }
        if self.stop.load(Ordering::Relaxed) { Control::Stop } else { Control::Continue }
    }

    /// Runs Python code on the calling thread. There is no answer once anything has raised.
    pub fn ask<T: Send + 'a>(&self, question: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'a) -> Option<T> {
        let (sender, answer) = mpsc::channel();
        self.errands.send(Box::new(move |py| Ok(sender.send(question(py)?).is_err()))).ok()?;
        answer.recv().ok()
    }
}

/// The work's result, unless Ctrl-C or a callback raised.
pub fn supervise<'a, T: Send>(
    py: Python<'_>,
    stop: &'a AtomicBool,
    progress: Option<&'a Py<PyAny>>,
    work: impl FnOnce(&Supervisor<'a>) -> T + Send,
) -> PyResult<T> {
    py.detach(|| {
        std::thread::scope(|scope| {
            let (errands, inbox) = mpsc::sync_channel(1);
            let worker = scope.spawn(move || work(&Supervisor { errands, stop, progress }));
            let outcome = loop {
                let errand = match inbox.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Disconnected) => break Ok(()),
                    errand => errand.ok(),
                };
                match Python::attach(|py| {
                    py.check_signals().and_then(|()| errand.map_or(Ok(false), |errand: Errand<'_>| errand(py)))
                }) {
                    Ok(stops) => stop.fetch_or(stops, Ordering::Relaxed),
                    Err(error) => break Err(error),
                };
            };
            stop.store(true, Ordering::Relaxed);
            drop(inbox);
            let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.map(|()| result)
        })
    })
}
