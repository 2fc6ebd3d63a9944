//! The steps of a fit by tiles. What passes between them is bytes, so that any scheduler can carry it.

use std::time::{Duration, Instant};

use numpy::{PyArray1, PyReadonlyArray2};
use pounet::Control;
use pounet::tiles::{self, Message, Survey, Tile};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::fit::Table;
use crate::model::Model;
use crate::{options, to_python};

/// `first_row` is where the rows stand in the whole table.
#[pyfunction]
pub fn survey(py: Python<'_>, table: Table<'_>, options: &Bound<'_, PyDict>, first_row: usize) -> PyResult<Vec<u8>> {
    let (data, options) = (table.data()?, options::read(options)?);
    py.detach(|| Survey::of(&data, &options))
        .map(|survey| survey.to_bytes())
        .map_err(|error| to_python(error.after_rows(first_row)))
}

#[pyfunction]
pub fn merge_surveys(py: Python<'_>, first: &[u8], second: &[u8]) -> PyResult<Vec<u8>> {
    py.detach(|| Ok(Survey::from_bytes(first)?.merge(Survey::from_bytes(second)?)?.to_bytes())).map_err(to_python)
}

#[pyclass(frozen, module = "pounet._core")]
pub struct Tiling(tiles::Tiling);

#[pymethods]
impl Tiling {
    /// There are at least `fewest` tiles, if the rows allow.
    #[new]
    fn new(
        py: Python<'_>,
        survey: &[u8],
        options: &Bound<'_, PyDict>,
        validation: Option<(PyReadonlyArray2<'_, f64>, PyReadonlyArray2<'_, f64>)>,
        rows_per_tile: usize,
        fewest: usize,
    ) -> PyResult<Self> {
        let (survey, options) = (Survey::from_bytes(survey).map_err(to_python)?, options::read(options)?);
        let validation = validation.as_ref().map(|(x, y)| PyResult::Ok((x.as_slice()?, y.as_slice()?))).transpose()?;
        let rows = rows_per_tile.min((3 * survey.rows() / 2).div_ceil(fewest.max(1)).max(50_000));
        py.detach(|| tiles::Tiling::new(survey, &options, validation, rows)).map(Self).map_err(to_python)
    }

    /// The inputs on a log scale.
    #[getter]
    fn log(&self) -> Option<Vec<usize>> {
        self.0.options().knowledge.log.clone()
    }

    #[getter]
    fn tiles(&self) -> usize {
        self.0.tiles()
    }

    fn assign<'py>(&self, py: Python<'py>, x: PyReadonlyArray2<'_, f64>) -> PyResult<Vec<Bound<'py, PyArray1<usize>>>> {
        let x = x.as_slice()?;
        Ok(py.detach(|| self.0.assign(x)).into_iter().map(|rows| PyArray1::from_vec(py, rows)).collect())
    }

    /// `numbers` holds each row's number in the whole table, if the fit is robust.
    fn fit_tile(&self, py: Python<'_>, tile: usize, table: Table<'_>, numbers: Vec<usize>) -> PyResult<Vec<u8>> {
        let data = table.data()?;
        let mut tile = py.detach(|| self.0.fit_tile(tile, &data, |_| Control::Continue)).map_err(to_python)?;
        tile.outliers = tile.outliers.iter().filter_map(|&row| numbers.get(row).copied()).collect();
        Ok(tile.to_bytes())
    }

    fn join(&self, py: Python<'_>, tiles: Vec<Vec<u8>>, seconds: f64) -> PyResult<Model> {
        let started =
            Instant::now().checked_sub(Duration::from_secs_f64(seconds.max(0.0))).unwrap_or_else(Instant::now);
        py.detach(|| self.0.join(tiles.iter().map(|bytes| Tile::from_bytes(bytes)).collect::<Result<_, _>>()?, started))
            .map(Model)
            .map_err(to_python)
    }
}
