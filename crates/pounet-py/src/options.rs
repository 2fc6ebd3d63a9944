//! The library's options from a dict. The package has already put each value in the plain form of its slot.

use std::time::Duration;

use pounet::options::{Field, Options, Slot};
use pounet::{ApproximateOptions, FitOptions, Knots, SolveOptions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::to_python;

/// The name, form and help of each option of a verb.
#[pyfunction]
pub fn options_of(verb: &str) -> Vec<[&'static str; 3]> {
    fn listed<O: Options>() -> Vec<[&'static str; 3]> {
        O::default().fields().iter().map(|field| [field.name, field.slot.form(), field.help]).collect()
    }
    match verb {
        "fit" => listed::<FitOptions>(),
        "approximate" => listed::<ApproximateOptions>(),
        "solve" => listed::<SolveOptions>(),
        _ => Vec::new(),
    }
}

/// What the dict leaves out keeps its default.
pub fn read<O: Options>(given: &Bound<'_, PyDict>) -> PyResult<O> {
    let mut options = O::default();
    for Field { name, slot, .. } in options.fields() {
        let Some(value) = given.get_item(name)? else { continue };
        match slot {
            Slot::Choice(slot) => slot.choose(&value.extract::<String>()?).map_err(to_python)?,
            Slot::Flag(slot) => *slot = value.extract()?,
            Slot::Count(slot) => *slot = value.extract()?,
            Slot::Limit(slot) => *slot = value.extract()?,
            Slot::Seed(slot) => *slot = value.extract()?,
            Slot::Number(slot) => *slot = value.extract()?,
            Slot::Numbers(slot) => *slot = value.extract()?,
            Slot::Seconds(slot) => *slot = Some(duration(name, value.extract()?)?),
            Slot::Knots(slot) => {
                *slot = Some(value.extract().map(Knots::Count).or_else(|_| value.extract().map(Knots::At))?);
            }
            Slot::Domain(slot) => *slot = value.extract()?,
            Slot::Bounds(slot) => *slot = value.extract()?,
            Slot::Inputs(slot) => *slot = value.extract()?,
            Slot::ChosenInputs(slot) => *slot = value.extract()?,
            Slot::Periods(slot) => *slot = value.extract()?,
            Slot::Names(slot) => *slot = value.extract()?,
        }
    }
    Ok(options)
}

fn duration(name: &str, seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| PyValueError::new_err(format!("{name} must be a positive number of seconds, not {seconds}")))
}
