//! Solves a boundary value problem.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use numpy::{PyArray1, PyReadonlyArray1};
use pounet::{FieldFunction, Problem, SolveOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::model::Model;
use crate::supervise::{Supervisor, supervise};
use crate::{options, to_python};

#[derive(FromPyObject)]
pub enum Source {
    /// JSON, and the functions that it refers to, each of which takes flat points.
    Text(String, Vec<Py<PyAny>>),
    File(PathBuf),
}

#[pyfunction]
pub fn solve(
    py: Python<'_>,
    source: Source,
    options: &Bound<'_, PyDict>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Model> {
    let options: SolveOptions = options::read(options)?;
    let stop = AtomicBool::new(false);
    let outcome = supervise(py, &stop, progress.as_ref(), |supervisor| {
        let problem = match &source {
            Source::Text(text, functions) => {
                Problem::from_json(text, functions.iter().map(|callable| field(supervisor, callable)).collect())?
            }
            Source::File(path) => Problem::load(path)?,
        };
        pounet::solve_with_progress(&problem, &options, |news| supervisor.report(news))
    });
    outcome?.map(Model).map_err(to_python)
}

fn field<'a: 'b, 'b>(supervisor: &'b Supervisor<'a>, callable: &'a Py<PyAny>) -> FieldFunction<'b> {
    Box::new(move |x| {
        let x = x.to_vec();
        let call = move |py: Python<'_>| {
            Ok(callable
                .bind(py)
                .call1((PyArray1::from_vec(py, x),))?
                .extract::<PyReadonlyArray1<'_, f64>>()?
                .as_array()
                .to_vec())
        };
        supervisor.ask(call).ok_or_else(|| "it raised".into())
    })
}
