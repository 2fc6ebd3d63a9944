//! Lookup tables on a grid.

use crate::error::{Result, require};
use crate::kernels::tensor::{places, transform};
use crate::limits::{MAX_INPUTS, MAX_TABLE};

/// An axis with fewer levels says nothing of what lies between them, so it gets so many from the polynomial through its own.
const LEVELS: usize = 5;

/// A lookup table as rows.
#[derive(Clone, Debug, PartialEq)]
pub struct GridRows {
    /// The points, row after row.
    pub x: Vec<f64>,
    /// The outputs there.
    pub y: Vec<f64>,
}

impl GridRows {
    /// `values` holds the outputs at each point, the last axis fastest. An axis of two to four levels gains
    /// levels between them, from the line or the polynomial through its own.
    pub fn new(axes: &[&[f64]], values: &[f64], outputs: usize) -> Result<Self> {
        require!(
            (1..=MAX_INPUTS).contains(&axes.len()) && outputs > 0,
            Data: "there must be from 1 to {MAX_INPUTS} axes, and an output"
        );
        for (index, axis) in axes.iter().enumerate() {
            let ordered = axis.is_sorted_by(|a, b| a < b) || axis.is_sorted_by(|a, b| a > b);
            require!(
                !axis.is_empty() && ordered && axis.iter().all(|x| x.is_finite()),
                Data: "axis {index} must be finite numbers that strictly rise or fall"
            );
        }
        let expected = axes.iter().fold(outputs, |count, axis| count.saturating_mul(axis.len()));
        require!(values.len() == expected, Data: "there are {} values, but the axes call for {expected}", values.len());
        let filled = |axis: &&[f64]| -> Vec<f64> {
            let parts = if axis.len() < LEVELS { (LEVELS - 1).div_ceil(axis.len().max(2) - 1) } else { 1 };
            let between = axis.windows(2).flat_map(|pair| {
                (0..parts).map(move |part| pair[0] + (pair[1] - pair[0]) * part as f64 / parts as f64)
            });
            between.chain(axis.last().copied()).collect()
        };
        let levels: Vec<Vec<f64>> = axes.iter().map(filled).collect();
        let count = levels.iter().fold(outputs, |count, levels| count.saturating_mul(levels.len()));
        require!(
            count <= MAX_TABLE.max(expected),
            Data: "so many short axes would make {count} values, and the limit is {MAX_TABLE}"
        );
        let (mut y, mut inner) = (values.to_vec(), expected);
        for (axis, levels) in axes.iter().zip(&levels) {
            inner /= axis.len();
            if levels.len() > axis.len() {
                let lagrange = |level: usize, own: usize| {
                    (0..axis.len())
                        .filter(|&other| other != own)
                        .map(|other| (levels[level] - axis[other]) / (axis[own] - axis[other]))
                        .product()
                };
                let matrix = faer::Mat::from_fn(levels.len(), axis.len(), lagrange);
                let slab = |slab: &[f64]| {
                    let turned = transform(&[matrix.as_ref()], slab);
                    (0..turned.len()).map(|at| turned[at % inner * levels.len() + at / inner]).collect::<Vec<_>>()
                };
                y = y.chunks(axis.len() * inner).flat_map(slab).collect();
            }
        }
        let x = places(levels.iter().map(Vec::len).collect())
            .flat_map(|place| place.into_iter().zip(&levels).map(|(index, levels)| levels[index]))
            .collect();
        Ok(Self { x, y })
    }
}
