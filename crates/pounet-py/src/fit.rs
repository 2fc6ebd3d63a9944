//! Fits a table.

use std::sync::atomic::AtomicBool;

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pounet::Data;
use pounet::plumbing::GridRows;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::model::Model;
use crate::supervise::supervise;
use crate::{options, to_python};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Table<'py> {
    x: PyReadonlyArray2<'py, f64>,
    y: PyReadonlyArray2<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    groups: Option<PyReadonlyArray1<'py, u64>>,
    validation: Option<(PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>)>,
    gradients: Option<PyReadonlyArray2<'py, f64>>,
    input_names: Option<Vec<String>>,
    output_names: Option<Vec<String>>,
    output_axis: bool,
}

impl Table<'_> {
    pub fn data(&self) -> PyResult<Data<'_>> {
        let (x, y) = (self.x.as_slice()?, self.y.as_slice()?);
        let weights = self.weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let groups = self.groups.as_ref().map(|groups| groups.as_slice()).transpose()?;
        let validation =
            self.validation.as_ref().map(|(x, y)| PyResult::Ok((x.as_slice()?, y.as_slice()?))).transpose()?;
        let gradients = self.gradients.as_ref().map(|gradients| gradients.as_slice()).transpose()?;
        let describe = || {
            let mut data = Data::new(x, self.x.shape()[1], y, self.y.shape()[1])?;
            if self.output_axis {
                data = data.with_output_axis();
            }
            if let Some(weights) = weights {
                data = data.with_weights(weights)?;
            }
            if let Some(groups) = groups {
                data = data.with_groups(groups)?;
            }
            if let Some((x, y)) = validation {
                data = data.with_validation(x, y)?;
            }
            if let Some(gradients) = gradients {
                data = data.with_gradients(gradients)?;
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

#[pyfunction]
pub fn fit(
    py: Python<'_>,
    table: Table<'_>,
    options: &Bound<'_, PyDict>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Model> {
    let (data, options) = (table.data()?, options::read(options)?);
    let stop = AtomicBool::new(false);
    let fitted = supervise(py, &stop, progress.as_ref(), |supervisor| {
        pounet::fit_with_progress(&data, &options, |news| supervisor.report(news))
    });
    fitted?.map(Model).map_err(to_python)
}

/// A lookup table's flat points and outputs.
#[pyfunction]
pub fn grid_rows<'py>(
    py: Python<'py>,
    axes: Vec<Vec<f64>>,
    values: PyReadonlyArray1<'py, f64>,
    outputs: usize,
) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
    let GridRows { x, y } =
        GridRows::new(&axes.iter().map(Vec::as_slice).collect::<Vec<_>>(), values.as_slice()?, outputs)
            .map_err(to_python)?;
    Ok([x, y].map(|values| PyArray1::from_vec(py, values)))
}
