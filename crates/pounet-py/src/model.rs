//! A fitted model.

use std::path::PathBuf;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pounet::{InnerProduct, Quantity};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};

use crate::fit::Table;
use crate::to_python;
use pounet::plot::{self, View};

/// In the order of the Python package's constants.
const QUANTITIES: [Quantity; 4] = [Quantity::Value, Quantity::Gradient, Quantity::Hessian, Quantity::Partition];
/// Operations between two looks at Ctrl-C: about a tenth of a second.
const SLAB_OPERATIONS: usize = 1 << 31;
/// The most inputs that the short way for one point takes.
const SHORT: usize = 32;

type Bounds = Option<Vec<(f64, f64)>>;
/// For each output, its coefficients.
type Piece = Vec<Vec<f64>>;

#[pyclass(frozen, module = "pounet._core")]
pub struct Model(pub pounet::Model);

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| pounet::Model::load(path)).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        pounet::Model::from_bytes(bytes).map(Self).map_err(to_python)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(to_python)
    }

    fn export(&self, py: Python<'_>, path: PathBuf, name: Option<&str>, header: bool) -> PyResult<()> {
        py.detach(|| self.0.export(path, name, header)).map(drop).map_err(to_python)
    }

    /// The panels as JSON, and how many stand side by side.
    fn panels(
        &self,
        py: Python<'_>,
        inputs: Vec<String>,
        outputs: Vec<String>,
        at: Vec<(String, f64)>,
        table: Option<Table<'_>>,
    ) -> PyResult<(String, usize)> {
        let data = table.as_ref().map(Table::data).transpose()?;
        let panels = py.detach(|| self.0.panels(&View { inputs, outputs, at }, data.as_ref())).map_err(to_python)?;
        Ok((serde_json::json!(panels).to_string(), plot::columns(&panels)))
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn with_outside(&self, outside: &str) -> PyResult<Self> {
        Ok(Self(self.0.clone().with_outside(outside.parse().map_err(to_python)?)))
    }

    fn report_json(&self) -> String {
        self.0.report().to_json().to_string()
    }

    fn report_text(&self) -> String {
        self.0.report().to_string()
    }

    fn stop_reason_text(&self) -> String {
        self.0.report().cause()
    }

    #[getter]
    fn diverged(&self) -> bool {
        self.0.report().stop_reason == pounet::StopReason::Diverged
    }

    #[getter]
    fn trained(&self) -> bool {
        self.0.report().history.is_some()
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
    fn metric(&self) -> Option<String> {
        self.0.metric().map(|metric| metric.to_string())
    }

    #[getter]
    fn kind(&self) -> String {
        self.0.kind().to_string()
    }

    #[getter]
    fn knots(&self) -> Option<Vec<Vec<f64>>> {
        self.0.knots()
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

    /// The values and their errors.
    fn moment(&self, py: Python<'_>, powers: Vec<usize>, bounds: Bounds) -> PyResult<(Vec<f64>, Vec<f64>)> {
        py.detach(|| self.0.moment(&powers, bounds.as_deref()))
            .map(|integral| (integral.values, integral.errors))
            .map_err(to_python)
    }

    fn inner(&self, py: Python<'_>, other: &Self, with_gradients: bool, bounds: Bounds) -> PyResult<Vec<f64>> {
        let kind = if with_gradients { InnerProduct::H1 } else { InnerProduct::L2 };
        py.detach(|| self.0.inner(&other.0, kind, bounds.as_deref())).map_err(to_python)
    }

    fn derivative(&self) -> PyResult<Self> {
        self.0.derivative().map(Self).map_err(to_python)
    }

    fn antiderivative(&self) -> PyResult<Self> {
        self.0.antiderivative().map(Self).map_err(to_python)
    }

    fn roots(&self, py: Python<'_>, output: usize, level: f64) -> PyResult<Vec<f64>> {
        py.detach(|| self.0.roots(output, level)).map_err(to_python)
    }

    /// Each one's place and value, and whether it is a maximum.
    fn extrema(&self, py: Python<'_>, output: usize) -> PyResult<Vec<(f64, f64, bool)>> {
        let extrema = py.detach(|| self.0.extrema(output)).map_err(to_python)?;
        Ok(extrema.iter().map(|extremum| (extremum.x, extremum.value, extremum.is_maximum)).collect())
    }

    fn power_series(&self) -> PyResult<(Vec<f64>, Vec<Piece>)> {
        self.0.power_series().map(|series| (series.breaks, series.coefficients)).map_err(to_python)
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
            py.detach(|| self.0.evaluate_into(quantity, x, out, threads))
                .map_err(|error| to_python(error.after_rows(slab * rows)))?;
        }
        Ok(())
    }

    /// The standard deviations or, with a level, the lower and the upper ends.
    fn spreads<'py>(
        &self,
        py: Python<'py>,
        x: PyReadonlyArray2<'_, f64>,
        level: Option<f64>,
        threads: Option<usize>,
    ) -> PyResult<Vec<Bound<'py, PyArray1<f64>>>> {
        let x = x.as_slice()?;
        let spreads = py.detach(|| match level {
            Some(level) => self.0.interval(x, level, threads).map(|(low, high)| vec![low, high]),
            None => self.0.std(x, threads).map(|spreads| vec![spreads]),
        });
        Ok(spreads.map_err(to_python)?.into_iter().map(|values| PyArray1::from_vec(py, values)).collect())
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
