//! `pounet._core`: flat arrays in and out. The Python package above it deals with shapes and types.

mod approximate;
mod fit;
mod model;
mod options;
mod solve;
mod supervise;
mod tiles;

use std::ffi::OsString;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

fn to_python(error: pounet::Error) -> PyErr {
    match error {
        // With an error number, OSError becomes the fitting subclass, such as FileNotFoundError.
        pounet::Error::Io { path, source } => {
            PyOSError::new_err((source.raw_os_error(), source.kind().to_string(), path.into_os_string()))
        }
        other => PyValueError::new_err(other.to_string()),
    }
}

/// Runs the `pounet` command and returns its exit status.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| pounet_cli::run(words))
}

/// The vector instructions that this machine runs pounet with.
#[pyfunction]
fn instruction_set() -> &'static str {
    pounet::plumbing::instruction_set()
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<model::Model>()?;
    module.add_function(wrap_pyfunction!(fit::fit, module)?)?;
    module.add_function(wrap_pyfunction!(approximate::approximate, module)?)?;
    module.add_function(wrap_pyfunction!(solve::solve, module)?)?;
    module.add_function(wrap_pyfunction!(fit::grid_rows, module)?)?;
    module.add_class::<tiles::Tiling>()?;
    module.add_function(wrap_pyfunction!(tiles::survey, module)?)?;
    module.add_function(wrap_pyfunction!(tiles::merge_surveys, module)?)?;
    module.add_function(wrap_pyfunction!(options::options_of, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(instruction_set, module)?)
}
