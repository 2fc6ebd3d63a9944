//! Tells whether rows lie on a curve or a sheet, across which they show nothing of a function.

use super::hull::Hull;
use super::neighbours::Neighbours;
use crate::fit::assess::regress;
use crate::net::Form;
use crate::polynomial::{Frame, Terms};
use crate::train::{Row, Rows, UNINTERRUPTED, finished};

/// Cells that are looked at, and the most points of each.
const CELLS: usize = 60;
const POINTS: usize = 192;
/// A sheet is thinner than this share of its cell, or its cell is thinner than this share of its length.
const THIN: (f64, f64) = (0.15, 0.05);

/// The slope that a function is taken to have across a sheet, in its spreads and in a box whose sides are 2 long.
const SLOPE: f64 = 2.0;

/// A lone curve or sheet of rows, which the region around it is thicker than.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sheet {
    /// The RMS distance from it of the region's points, and of the rows where that is their own scatter.
    across: f64,
    scatter: f64,
}

impl Sheet {
    /// The error beside it of a net that misses the rows by so much. Their scatter shows the slope across it.
    pub fn error_beside(&self, misfit: f64) -> f64 {
        (SLOPE * self.across).min(misfit * self.across / self.scatter + SLOPE * self.across * self.across)
    }
}

/// There is one if, in most cells, a polynomial in the other directions tells where the rows are in the thinnest.
/// `remoteness` is the RMS distance of the region's points from the nearest row.
pub(super) fn find(points: &Neighbours, cells: &[(Hull, Vec<usize>)], remoteness: f64) -> Option<Sheet> {
    let of_cell = |(hull, members): &(Hull, Vec<usize>)| {
        let (across, along) = hull.axes.split_first()?;
        let (count, caps) = (members.len().min(POINTS), vec![u8::MAX; along.len()]);
        let local = |form: &Form, point: &[f64]| (form.along(point) - form.1) / form.2;
        let rows = Rows::build(along.len(), 1, count, |index, Row { u, y, weight }| {
            let point = points.point(members[index * members.len() / count]);
            u.iter_mut().zip(along).for_each(|(u, form)| *u = local(form, point));
            (y[0], *weight) = (local(across, point), 1.0);
        });
        let degree = (0..=7).rfind(|&degree| 3 * Terms::count_total_degree(degree, &caps) <= 2 * count)?;
        let misfit = |degree: usize| {
            let terms = Terms::total_degree(degree, &caps);
            across.2 * finished(regress(&rows, Frame::unit(along.len()), terms, 1e-20, UNINTERRUPTED)).1[0].sqrt()
        };
        // A misfit that falls with the degree is the sheet's shape, and not the scatter of its rows.
        let (least, rougher) = (misfit(degree), misfit(degree.saturating_sub(1)));
        Some([
            (least / across.2 / THIN.0).min(across.2 / along.last()?.2 / THIN.1),
            if least > 0.7 * rougher { least } else { 0.0 },
        ])
    };
    let each = cells.iter().step_by(cells.len().div_ceil(CELLS).max(1));
    let each: Vec<(f64, [f64; 2])> =
        each.map(|cell| (cell.0.volume, of_cell(cell).unwrap_or([f64::MAX, 0.0]))).collect();
    let median = |which: usize, weight: fn(f64) -> f64| {
        let (mut each, mut left) = (each.clone(), 0.5 * each.iter().map(|own| weight(own.0)).sum::<f64>());
        each.sort_unstable_by(|a, b| a.1[which].total_cmp(&b.1[which]));
        let passes = |own: &&(f64, _)| {
            left -= weight(own.0);
            left <= 0.0
        };
        each.iter().find(passes).map(|own| own.1[which])
    };
    // Most cells may be thin, or the few large ones that hold most of the region.
    let is_thin = median(0, |_| 1.0)?.min(median(0, |volume| volume)?) < 1.0;
    let square = |hull: &Hull| hull.axes.first().map_or(remoteness, |axis| (0.5 * axis.2).min(remoteness)).powi(2);
    let mean = |of: &dyn Fn(&Hull) -> f64| cells.iter().map(|(hull, _)| hull.volume * of(hull)).sum::<f64>();
    let scatter = median(1, |volume| volume)?.min(median(1, |_| 1.0)?);
    is_thin.then_some(Sheet { across: (mean(&square) / mean(&|_| 1.0)).sqrt(), scatter })
}
