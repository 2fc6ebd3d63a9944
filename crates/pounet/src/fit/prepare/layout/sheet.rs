//! Tells whether rows lie on a curve or a sheet, across which they show nothing of a function.

use super::hull::Hull;
use super::neighbours::Neighbours;
use crate::fit::assess::regress;
use crate::net::Form;
use crate::polynomial::{Frame, Terms};
use crate::train::{Row, Rows, UNINTERRUPTED, finished};

/// Cells that are looked at, and the most points of each.
const CELLS: usize = 15;
const POINTS: usize = 192;
/// A sheet is thinner than this share of the distance between neighbouring rows.
const THIN: f64 = 0.05;

/// The RMS distance of the rows from a smooth sheet, if most lie on one.
pub(super) fn thickness(points: &Neighbours, cells: &[(Hull, Vec<usize>)], spacing: f64) -> Option<f64> {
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
        let terms = Terms::total_degree(degree, &caps);
        Some(across.2 * finished(regress(&rows, Frame::unit(along.len()), terms, 1e-20, UNINTERRUPTED)).1[0].sqrt())
    };
    let each = cells.iter().step_by(cells.len().div_ceil(CELLS).max(1));
    let mut thicknesses: Vec<f64> = each.map(|cell| of_cell(cell).unwrap_or(f64::MAX)).collect();
    thicknesses.sort_unstable_by(f64::total_cmp);
    thicknesses.get(thicknesses.len() / 2).copied().filter(|&thickness| thickness < THIN * spacing)
}
