//! A problem that has been checked, and what its data show before anything is solved.

mod datum;
mod geometry;
mod jumps;
mod tabulate;

use super::problem::{Bounds, Condition, Problem};
use crate::data::checked_names;
use crate::error::{Result, require};

pub(super) use datum::Datum;
pub(super) use geometry::{Face, Geometry, add_knot, measure, side_of};
pub(super) use tabulate::{Tabulated, grid_points, tabulate};

/// A boundary entry. With no `alpha` it is Dirichlet's.
pub(super) struct Entry<'a> {
    pub value: Datum<'a>,
    pub alpha: Option<Datum<'a>>,
}

pub(super) struct Setting<'a> {
    pub names: Vec<String>,
    pub geometry: Geometry,
    pub solids: Vec<Bounds>,
    pub faces: Vec<Face>,
    /// One, or one for each input.
    pub diffusion: Vec<Datum<'a>>,
    pub reaction: Datum<'a>,
    pub source: Datum<'a>,
    pub exact: Option<Datum<'a>>,
    pub entries: Vec<Entry<'a>>,
}

impl<'a> Setting<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Result<Self> {
        static ZERO: super::Field<'_> = super::Field::Number(0.0);
        let (geometry, inputs) =
            (Geometry::new(problem)?, problem.domain.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>());
        let count = problem.diffusion.len();
        require!([1, inputs.len()].contains(&count), Problem: "diffusion has {count} values for {} inputs", inputs.len());
        let datum = |field, place: &str| Datum::new(field, place.into(), &inputs, place == "diffusion");
        let entry = |(number, entry): (usize, &'a super::Boundary<'a>)| {
            let (name, value, alpha) = match &entry.condition {
                Condition::Dirichlet(value) => ("dirichlet", value, None),
                Condition::Neumann(value) => ("neumann", value, Some(&ZERO)),
                Condition::Robin { alpha, value } => ("robin", value, Some(alpha)),
            };
            let alpha = alpha.map(|alpha| datum(alpha, &format!("boundary {number}, robin alpha"))).transpose()?;
            Ok(Entry { value: datum(value, &format!("boundary {number}, {name}"))?, alpha })
        };
        let setting = Self {
            names: checked_names("input", inputs.iter().map(|&name| name.into()).collect(), inputs.len())?,
            solids: geometry.solids(),
            faces: geometry.faces(),
            geometry,
            diffusion: problem.diffusion.iter().map(|field| datum(field, "diffusion")).collect::<Result<_>>()?,
            reaction: datum(&problem.reaction, "reaction")?,
            source: datum(&problem.source, "source")?,
            exact: problem.exact.as_ref().map(|field| datum(field, "exact")).transpose()?,
            entries: (1..).zip(&problem.boundary).map(entry).collect::<Result<_>>()?,
        };
        // Diffusion may vanish on a side of zero flux, as it does on an axis of symmetry, but not where u is held.
        let held = setting.faces.iter().filter(|face| setting.is_dirichlet(face.entry));
        let middles: Vec<f64> =
            held.flat_map(|face| face.bounds.iter().map(|(low, high)| 0.5 * (low + high))).collect();
        for diffusion in &setting.diffusion {
            let values = diffusion.unchecked(&middles)?.into_iter().zip(middles.chunks(inputs.len()));
            values.filter(|(value, _)| *value <= 0.0).try_for_each(|(value, point)| diffusion.check(value, point))?;
        }
        Ok(setting)
    }

    pub fn inputs(&self) -> usize {
        self.names.len()
    }

    pub fn is_dirichlet(&self, entry: usize) -> bool {
        self.entries[entry].alpha.is_none()
    }

    /// Every datum that varies, with the boxes that it applies on.
    pub fn varying(&self) -> Vec<(&Datum<'a>, Vec<Bounds>)> {
        let volume =
            self.diffusion.iter().chain([&self.reaction, &self.source]).map(|datum| (datum, self.solids.clone()));
        let surface = self.entries.iter().enumerate().flat_map(|(index, entry)| {
            let faces: Vec<Bounds> =
                self.faces.iter().filter(|face| face.entry == index).map(|face| face.bounds.clone()).collect();
            entry.alpha.iter().chain([&entry.value]).map(move |datum| (datum, faces.clone()))
        });
        volume.chain(surface).filter(|(datum, boxes)| datum.constant().is_none() && !boxes.is_empty()).collect()
    }
}
