//! A fitted model.

use std::path::PathBuf;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pounet::Quantity;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};

use crate::to_python;

/// In the order of the Python package's constants.
const QUANTITIES: [Quantity; 4] = [Quantity::Value, Quantity::Gradient, Quantity::Hessian, Quantity::Partition];
/// Operations between two looks at Ctrl-C: about a tenth of a second.
const SLAB_OPERATIONS: usize = 1 << 31;
/// The most inputs that the short way for one point takes.
const SHORT: usize = 32;

#[pyclass(frozen, module = "pounet._core")]
pub struct Model(pub pounet::Model);

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| pounet::Model::load(path)).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        pounet::Model::from_json(text).map(Self).map_err(to_python)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(to_python)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn with_outside(&self, outside: &str) -> PyResult<Self> {
        Ok(Self(self.0.clone().with_outside(outside.parse().map_err(to_python)?)))
    }

    fn report_json(&self) -> String {
        serde_json::json!(self.0.report()).to_string()
    }

    fn report_text(&self) -> String {
        self.0.report().to_string()
    }

    fn stop_reason_text(&self) -> String {
        self.0.report().stop_reason.to_string()
    }

    #[getter]
    fn input_names(&self) -> Vec<&str> {
        self.0.input_names()
    }

    #[getter]
    fn output_names(&self) -> Vec<&str> {
        self.0.output_names()
    }

    #[getter]
    fn output_axis(&self) -> bool {
        self.0.output_axis()
    }

    #[getter]
    fn domain(&self) -> Vec<(f64, f64)> {
        self.0.domain()
    }

    #[getter]
    fn outside(&self) -> String {
        self.0.outside().to_string()
    }

    #[getter]
    fn metric(&self) -> String {
        self.0.metric().to_string()
    }

    #[getter]
    fn cells(&self) -> usize {
        self.0.cells()
    }

    #[getter]
    fn n_params(&self) -> usize {
        self.0.n_params()
    }

    #[getter]
    fn operations(&self) -> usize {
        self.0.operations()
    }

    /// The value at `x` if that is plainly one point, and otherwise `None`.
    fn value_at<'py>(&self, x: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if self.0.output_axis() {
            return self.vector_at(x, Quantity::Value);
        }
        let (mut point, mut value) = ([0.0; SHORT], [0.0]);
        let Some(point) = self.plain_point(x, &mut point) else { return Ok(None) };
        self.0.eval_point(point, &mut value).map_err(to_python)?;
        Ok(Some(PyFloat::new(x.py(), value[0]).into_any()))
    }

    /// The flat gradient at `x` if that is plainly one point, and otherwise `None`.
    fn gradient_at<'py>(&self, x: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.vector_at(x, Quantity::Gradient)
    }

    fn evaluate_into(
        &self,
        py: Python<'_>,
        quantity: usize,
        x: PyReadonlyArray2<'_, f64>,
        mut out: PyReadwriteArray2<'_, f64>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let quantity = QUANTITIES[quantity];
        let (inputs, width) = (self.0.n_inputs(), self.0.width(quantity));
        let rows = (SLAB_OPERATIONS / ((self.0.operations() + 32) * width.div_ceil(self.0.n_outputs()))).max(1024);
        let slabs = x.as_slice()?.chunks(rows * inputs).zip(out.as_slice_mut()?.chunks_mut(rows * width));
        for (slab, (x, out)) in slabs.enumerate() {
            py.check_signals()?;
            py.detach(|| self.0.evaluate_into(quantity, x, out, threads)).map_err(|error| match error {
                pounet::Error::Value { row, column, problem } => {
                    to_python(pounet::Error::Value { row: slab * rows + row, column, problem })
                }
                other => to_python(other),
            })?;
        }
        Ok(())
    }

    fn inside<'py>(&self, py: Python<'py>, x: PyReadonlyArray2<'_, f64>) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let x = x.as_slice()?;
        Ok(PyArray1::from_vec(py, py.detach(|| self.0.inside(x)).map_err(to_python)?))
    }
}

impl Model {
    fn vector_at<'py>(&self, x: &Bound<'py, PyAny>, quantity: Quantity) -> PyResult<Option<Bound<'py, PyAny>>> {
        let mut point = [0.0; SHORT];
        let Some(point) = self.plain_point(x, &mut point) else { return Ok(None) };
        let mut values = vec![0.0; self.0.width(quantity)];
        self.0.evaluate_point(quantity, point, &mut values).map_err(to_python)?;
        Ok(Some(PyArray1::from_slice(x.py(), &values).into_any()))
    }

    /// Reads a number, or in several inputs a list, tuple or plain array with one for each.
    fn plain_point<'a>(&self, x: &Bound<'_, PyAny>, buffer: &'a mut [f64]) -> Option<&'a [f64]> {
        let number = |item: &Bound<'_, PyAny>| {
            (item.is_instance_of::<PyFloat>() || item.is_instance_of::<PyInt>()).then(|| item.extract().ok())?
        };
        let point = buffer.get_mut(..self.0.n_inputs())?;
        if let [only] = point {
            *only = number(x)?;
        } else if x.is_exact_instance_of::<PyList>() || x.is_exact_instance_of::<PyTuple>() {
            (x.len().ok()? == point.len()).then_some(())?;
            for (index, value) in point.iter_mut().enumerate() {
                *value = number(&x.get_item(index).ok()?)?;
            }
        } else {
            let array = x
                .cast_exact::<PyArray1<f64>>()
                .ok()
                .filter(|array| array.len() == point.len() && array.is_aligned())?;
            for (index, value) in point.iter_mut().enumerate() {
                *value = array.get_owned([index])?;
            }
        }
        Some(point)
    }
}
