//! Runs a fit on other threads, while the calling one listens for Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pounet::{Control, Data, FitOptions, Progress};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::model::Model;
use crate::to_python;

/// How long Ctrl-C may go unnoticed.
const POLL: Duration = Duration::from_millis(20);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Table<'py> {
    x: PyReadonlyArray2<'py, f64>,
    y: PyReadonlyArray2<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    input_names: Option<Vec<String>>,
    output_names: Option<Vec<String>>,
    output_axis: bool,
}

impl Table<'_> {
    fn data(&self) -> PyResult<Data<'_>> {
        let (x, y) = (self.x.as_slice()?, self.y.as_slice()?);
        let weights = self.weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let describe = || {
            let mut data = Data::new(x, self.x.shape()[1], y, self.y.shape()[1])?;
            if self.output_axis {
                data = data.with_output_axis();
            }
            if let Some(weights) = weights {
                data = data.with_weights(weights)?;
            }
            if let Some(names) = &self.input_names {
                data = data.with_input_names(names)?;
            }
            if let Some(names) = &self.output_names {
                data = data.with_output_names(names)?;
            }
            Ok(data)
        };
        describe().map_err(to_python)
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    tol: Option<f64>,
    atol: Option<Vec<f64>>,
    norm: String,
    max_params: Option<usize>,
    time_limit: Option<f64>,
    cells: Option<usize>,
    degree: Option<usize>,
    metric: Option<String>,
    validate: bool,
    domain: Option<Vec<(f64, f64)>>,
    outside: String,
    drop_missing: bool,
    seed: u64,
    threads: Option<usize>,
}

impl TryFrom<Options> for FitOptions {
    type Error = PyErr;

    fn try_from(options: Options) -> PyResult<Self> {
        let duration = |seconds: f64| {
            Duration::try_from_secs_f64(seconds).map_err(|_| {
                PyValueError::new_err(format!("time_limit must be a positive number of seconds, not {seconds}"))
            })
        };
        Ok(Self {
            tol: options.tol,
            atol: options.atol,
            norm: options.norm.parse().map_err(to_python)?,
            max_params: options.max_params,
            time_limit: options.time_limit.map(duration).transpose()?,
            cells: options.cells,
            degree: options.degree,
            metric: options.metric.map(|name| name.parse()).transpose().map_err(to_python)?,
            validate: options.validate,
            domain: options.domain,
            outside: options.outside.parse().map_err(to_python)?,
            drop_missing: options.drop_missing,
            seed: options.seed,
            threads: options.threads,
        })
    }
}

/// `progress` is called with the error, the tolerance, the parameters and the cells, and stops the
/// fit by returning true.
#[pyfunction]
pub fn fit(py: Python<'_>, table: Table<'_>, options: Options, progress: Option<Py<PyAny>>) -> PyResult<Model> {
    let (data, options) = (table.data()?, FitOptions::try_from(options)?);
    let listen = |news: Option<Progress>| {
        Python::attach(|py| {
            py.check_signals()?;
            let Some((callback, news)) = progress.as_ref().zip(news) else { return Ok(false) };
            callback.call1(py, (news.error, news.tolerance, news.n_params, news.cells))?.is_truthy(py)
        })
    };
    let stop = &AtomicBool::new(false);
    let supervise = || {
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::sync_channel(1);
            let report = move |news: &Progress| {
                // A listener that is still busy misses this one.
                let _ = sender.try_send(*news);
                if stop.load(Ordering::Relaxed) { Control::Stop } else { Control::Continue }
            };
            let worker = scope.spawn(|| pounet::fit_with_progress(&data, &options, report));
            let mut heard = Ok(false);
            while matches!(heard, Ok(false)) {
                heard = match receiver.recv_timeout(POLL) {
                    Err(mpsc::RecvTimeoutError::Disconnected) => break,
                    news => listen(news.ok()),
                };
            }
            stop.store(true, Ordering::Relaxed);
            let fitted = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            heard.and(fitted.map_err(to_python))
        })
    };
    py.detach(supervise).map(Model)
}
