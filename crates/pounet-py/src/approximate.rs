//! Approximates a Python function or formulas.

use std::sync::atomic::AtomicBool;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray2};
use pounet::{ApproximateOptions, Batch, Samples};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::model::Model;
use crate::supervise::{Supervisor, supervise};
use crate::{options, to_python};

#[derive(FromPyObject)]
pub enum Function {
    Formulas(Vec<String>),
    /// Takes flat points. Returns a row for each that it finished, and whether it then failed.
    Callable(Py<PyAny>),
}

/// `keep` gets the flat points and values of all samples, however the run ends.
#[pyfunction]
pub fn approximate(
    py: Python<'_>,
    function: Function,
    domain: Vec<(f64, f64)>,
    options: &Bound<'_, PyDict>,
    known: (PyReadonlyArray2<'_, f64>, PyReadonlyArray2<'_, f64>),
    keep: &Bound<'_, PyAny>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Model> {
    let mut samples = Samples::new();
    for (x, y) in known.0.as_array().rows().into_iter().zip(known.1.as_array().rows()) {
        samples.insert(&x.to_vec(), &y.to_vec()).map_err(to_python)?;
    }
    let options: ApproximateOptions = options::read(options)?;
    let stop = AtomicBool::new(false);
    let outcome = supervise(py, &stop, progress.as_ref(), |supervisor| {
        let report = |news: &_| supervisor.report(news);
        match &function {
            Function::Formulas(formulas) => pounet::approximate_formulas(
                &formulas.iter().map(String::as_str).collect::<Vec<_>>(),
                &domain,
                &options,
                &mut samples,
                report,
            ),
            Function::Callable(callable) => {
                let mut batches = |x: &[f64], batch: &mut Batch| {
                    if call(supervisor, callable, x, batch) { Ok(()) } else { Err("it raised".into()) }
                };
                pounet::approximate_batches(&mut batches, &domain, &options, &mut samples, report)
            }
        }
    });
    if let Some((inputs, outputs)) = samples.shape() {
        let rows = |values, width| PyArray1::from_slice(py, values).reshape([samples.len(), width]);
        keep.call1((rows(samples.x(), inputs)?, rows(samples.y(), outputs)?))?;
    }
    outcome?.map(Model).map_err(to_python)
}

/// Says whether the function gave all that it was asked for.
fn call<'a>(supervisor: &Supervisor<'a>, callable: &'a Py<PyAny>, x: &[f64], batch: &mut Batch) -> bool {
    let x = x.to_vec();
    let answer = supervisor.ask(move |py| {
        let (rows, failed): (PyReadonlyArray2<'_, f64>, bool) =
            callable.bind(py).call1((PyArray1::from_vec(py, x),))?.extract()?;
        Ok((rows.as_array().rows().into_iter().map(|row| row.to_vec()).collect::<Vec<_>>(), failed))
    });
    answer.is_some_and(|(rows, failed)| {
        rows.iter().for_each(|row| batch.push(row));
        !failed
    })
}
