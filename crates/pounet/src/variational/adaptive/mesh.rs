//! A grid of boxes, with a degree for each interval along each input.

use crate::error::Result;
use crate::variational::setting::{Setting, add_knot, tabulate};

/// The share of its size to which a datum is resolved before anything is solved.
const RESOLVED: f64 = 1e-4;
/// By the number of inputs: the degree to start from, and the highest.
const FIRST_DEGREE: [usize; 3] = [6, 4, 4];
const HIGHEST_DEGREE: [usize; 3] = [24, 20, 12];
/// Across an interface that cuts through boxes, a higher degree gains no more than smaller boxes do, and costs more.
const HIGHEST_IF_CURVED: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::variational) struct Interval {
    pub low: f64,
    pub high: f64,
    pub degree: usize,
    /// If it is the innermost of some layers, whether they shrink toward its upper end.
    pub tip: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::variational) struct Mesh {
    pub axes: Vec<Vec<Interval>>,
    /// The highest degree that refinement may give an interval.
    pub highest: usize,
}

impl Mesh {
    /// The coarsest mesh that follows the geometry and resolves the data, with the degrees that they need for `accuracy`.
    pub fn first(setting: &Setting<'_>, accuracy: f64) -> Result<Self> {
        let (mut knots, mut tables) = (setting.geometry.knots.clone(), Vec::new());
        for (datum, boxes) in setting.varying() {
            tables.extend(tabulate(datum, &boxes, RESOLVED, accuracy.min(1e-3))?);
        }
        let inputs = knots.len();
        let highest =
            if tables.iter().any(|table| table.curved) { HIGHEST_IF_CURVED } else { HIGHEST_DEGREE[inputs - 1] };
        let axis = |(input, knots): (usize, &mut Vec<f64>)| {
            tables.iter().flat_map(|table| &table.knots[input]).for_each(|&at| _ = add_knot(knots, at));
            let interval = |ends: &[f64]| {
                let pieces = tables.iter().flat_map(|table| table.knots[input].windows(2).zip(&table.degrees[input]));
                let around = pieces.filter(|(piece, _)| (piece[0]..piece[1]).contains(&(0.5 * (ends[0] + ends[1]))));
                // A part of a piece needs a lower degree than the whole.
                let needed = around.map(|(piece, &degree)| {
                    (degree as f64 * ((ends[1] - ends[0]) / (piece[1] - piece[0])).powf(0.3)).round() as usize
                });
                Interval {
                    low: ends[0],
                    high: ends[1],
                    degree: needed.max().unwrap_or(0).max(FIRST_DEGREE[inputs - 1]).min(highest),
                    tip: None,
                }
            };
            knots.windows(2).map(interval).collect()
        };
        Ok(Self { axes: knots.iter_mut().enumerate().map(axis).collect(), highest })
    }

    pub fn with_degrees(&self, degree: impl Fn(&Interval) -> usize) -> Self {
        Self {
            axes: self
                .axes
                .iter()
                .map(|axis| axis.iter().map(|interval| Interval { degree: degree(interval), ..*interval }).collect())
                .collect(),
            ..*self
        }
    }

    /// The mesh that this one's error is measured against. A singularity needs more to show what is missing.
    pub fn richer(&self) -> Self {
        self.with_degrees(|interval| (interval.degree + if interval.tip.is_some() { 3 } else { 2 }).max(5))
    }

    /// Whether the data jump within boxes, so that the error falls only as fast as their width over their degree.
    pub fn is_cut(&self) -> bool {
        self.highest == HIGHEST_IF_CURVED
    }

    pub fn knots(&self) -> Vec<Vec<f64>> {
        self.axes
            .iter()
            .map(|axis| [axis[0].low].into_iter().chain(axis.iter().map(|interval| interval.high)).collect())
            .collect()
    }

    /// About how many numbers a factorisation on this mesh holds, or its model's table if that is more.
    pub fn cost(&self) -> f64 {
        let product = |of: &dyn Fn(&[Interval]) -> f64| self.axes.iter().map(|axis| of(axis)).product::<f64>();
        let unknowns = product(&|axis| axis.iter().map(|interval| interval.degree as f64).sum());
        let inside = product(&|axis| axis.iter().map(|interval| (interval.degree as f64).powi(2)).sum());
        let between =
            [200.0 * unknowns, 8.0 * unknowns * unknowns.log2(), 7.0 * unknowns.powf(4.0 / 3.0)][self.axes.len() - 1];
        let table =
            product(&|axis| (axis.len() * axis.iter().map(|interval| interval.degree + 1).max().unwrap_or(1)) as f64);
        (inside + between).max(4.0 * table)
    }
}
