//! A polynomial on each box of a grid, with a degree for each interval: what the adaptive solver makes.

use serde::{Deserialize, Serialize};

use super::{Axis, Piecewise, places};
use crate::kernels::tensor::resized;
use crate::limits::{MAX_DEGREE, MAX_SPLINE_INPUTS, MAX_TABLE};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grid {
    /// For each input, increasing, with both ends.
    pub breaks: Vec<Vec<f64>>,
    /// For each input and each interval.
    pub degrees: Vec<Vec<usize>>,
    /// Each box's Chebyshev coefficients, the last input fastest both among boxes and within one. A box that
    /// is cut out has none.
    pub boxes: Vec<Vec<f64>>,
}

impl Grid {
    /// The coefficients, the boxes that have any, and the highest degree in one input.
    pub fn size(&self) -> (usize, usize, usize) {
        let cells = self.boxes.iter().filter(|series| !series.is_empty()).count();
        (self.boxes.iter().map(Vec::len).sum(), cells, self.orders().into_iter().max().unwrap_or(1) - 1)
    }

    fn orders(&self) -> Vec<usize> {
        self.degrees.iter().map(|degrees| degrees.iter().max().map_or(1, |degree| degree.saturating_add(1))).collect()
    }

    /// Each box's orders, with its coefficients.
    fn each(&self) -> impl Iterator<Item = (Vec<usize>, &Vec<f64>)> {
        let orders =
            |place: Vec<usize>| self.degrees.iter().zip(place).map(|(degrees, piece)| degrees[piece] + 1).collect();
        places(self.degrees.iter().map(Vec::len).collect()).map(orders).zip(&self.boxes)
    }

    pub fn compile(&self) -> (Vec<Axis>, Vec<Piecewise>) {
        let orders = self.orders();
        let widened = |(own, series): (Vec<usize>, &Vec<f64>)| resized(series, &own, &orders);
        (
            self.breaks.iter().cloned().map(Axis::new).collect(),
            vec![Piecewise::new(orders.clone(), self.each().map(widened))],
        )
    }

    /// Names the first way in which a grid from a file does not fit together.
    pub fn check(&self, inputs: usize, outputs: usize) -> Result<(), String> {
        if outputs != 1 || inputs > MAX_SPLINE_INPUTS || [self.breaks.len(), self.degrees.len()] != [inputs; 2] {
            return Err(format!("its grid does not have {inputs} inputs and {outputs} outputs"));
        }
        let rises = |ends: &[f64]| (ends[1] - ends[0]).is_normal() && ends[0] < ends[1];
        if !self.breaks.iter().zip(&self.degrees).all(|(breaks, degrees)| {
            breaks.len() == degrees.len() + 1 && breaks.len() > 1 && breaks.windows(2).all(rises)
        }) {
            return Err("its breaks do not increase, or do not match its degrees".into());
        }
        let table = self
            .degrees
            .iter()
            .zip(self.orders())
            .fold(1usize, |size, (degrees, order)| size.saturating_mul(degrees.len()).saturating_mul(order));
        if table > MAX_TABLE || self.size().2 > MAX_DEGREE {
            return Err(format!("its degrees are too high, or its pieces have more than {MAX_TABLE} coefficients"));
        }
        let fits = |(orders, series): (Vec<usize>, &Vec<f64>)| {
            series.is_empty() || series.len() == orders.iter().product::<usize>()
        };
        if self.boxes.len() != self.degrees.iter().map(Vec::len).product::<usize>()
            || !self.each().all(fits)
            || self.size().1 == 0
        {
            return Err("its boxes do not have the coefficients that its degrees call for".into());
        }
        Ok(())
    }
}
