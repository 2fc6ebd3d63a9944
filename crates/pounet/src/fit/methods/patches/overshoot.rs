//! Tells whether a patch blows up where it has no rows.

use crate::kernels::tensor::places;
use crate::net::{Evaluator, Net};
use crate::partition::{Rbf, Support};
use crate::polynomial::series;
use crate::train::{Row, Rows};

/// By the number of inputs, the points along each at which a patch is looked at.
const PROBES: [usize; 7] = [0, 17, 7, 4, 3, 2, 2];

/// Whether a net strays from the range of its rows by more than that range, and the output's spread.
pub(super) fn overshoots(net: &Net<Rbf>, rows: &Rows, support: &Support) -> bool {
    let limits = |output: usize| {
        let (low, high) = range((0..rows.len()).map(|row| rows.y(row, output)));
        (0.5 * (low + high), 0.5 * (high - low) + (high - low).max(1.0))
    };
    let limits: Vec<(f64, f64)> = (0..rows.outputs()).map(limits).collect();
    let is_small = |(own, (middle, allowed)): (&Vec<f64>, &(f64, f64))| {
        (own[0] - middle).abs() + series::size(&own[1..]) <= *allowed
    };
    if let [polynomial] = &net.polynomials[..]
        && polynomial.coefficients.iter().zip(&limits).all(is_small)
    {
        return false;
    }
    let side = PROBES[rows.inputs()];
    let grid: Vec<Vec<usize>> = places(vec![side; rows.inputs()]).collect();
    let probes = Rows::build(rows.inputs(), 0, grid.len(), |index, Row { u, weight, .. }| {
        for ((u, &step), (low, high)) in u.iter_mut().zip(&grid[index]).zip(&support.extent) {
            *u = low + (high - low) * (0.01 + 0.98 * step as f64 / (side - 1) as f64);
        }
        *weight = support.weight(|input| u[input]);
    });
    probes.values(&Evaluator::new(net.clone()), rows.outputs()).iter().zip(limits).any(|(values, (middle, allowed))| {
        values.iter().zip(probes.weights()).any(|(value, weight)| weight.sqrt() * (value - middle).abs() > allowed)
    })
}

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}
