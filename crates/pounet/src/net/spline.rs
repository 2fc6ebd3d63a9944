//! Values and derivatives of a spline model, from the piecewise polynomial that it equals.

use std::sync::OnceLock;

use super::Net;
use super::evaluator::{Blockwise, Exchange, Quantity};
use crate::kernels::gathered::WIDTH;
use crate::kernels::{BLOCK, Block, Column};
use crate::limits::MAX_SPLINE_INPUTS;
use crate::partition::{Partition, Spline};
use crate::piecewise::{Axis, Chain, Continuity, Grid, Located, Piecewise, map_lines, places};
use crate::polynomial::series;

/// What was trained.
#[derive(Clone, Debug)]
pub(crate) enum SplineForm {
    /// B-splines of degree zero that are each a cell, with shared values and slopes.
    Chain(Chain),
    Net(Net<Spline>),
    /// Boxes that are each a cell, in one output.
    Grid(Grid),
}

#[derive(Clone, Debug)]
pub(crate) struct SplineEvaluator {
    pub form: SplineForm,
    pub axes: Vec<Axis>,
    /// A table for each output.
    pub values: Vec<Piecewise>,
    first: OnceLock<Vec<Piecewise>>,
    second: OnceLock<Vec<Piecewise>>,
}

impl SplineEvaluator {
    pub fn new(form: SplineForm) -> Self {
        let (axes, values) = match &form {
            SplineForm::Chain(chain) => chain.compile(),
            SplineForm::Net(net) => net.compile(),
            SplineForm::Grid(grid) => grid.compile(),
        };
        Self { form, axes, values, first: OnceLock::new(), second: OnceLock::new() }
    }

    /// The model of one input as a chain.
    pub fn chain(&self) -> Chain {
        let joints = match &self.form {
            SplineForm::Chain(chain) => return chain.clone(),
            SplineForm::Net(net) => net.joints(),
            SplineForm::Grid(grid) => {
                let meet = |pair: &[Vec<f64>]| {
                    (series::value(&pair[0], 1.0) - series::value(&pair[1], -1.0)).abs()
                        <= 1e-13 * series::size(&pair.concat())
                };
                grid.boxes.windows(2).map(|pair| if meet(pair) { Continuity::Kink } else { Continuity::Jump }).collect()
            }
        };
        let mut pieces = vec![Vec::new(); self.axes[0].len()];
        for table in &self.values {
            pieces.iter_mut().zip(table.boxes(&self.axes)).for_each(|(piece, (_, series))| piece.push(series));
        }
        Chain::new(self.axes[0].breaks.clone(), joints, &pieces)
    }

    /// A table for each of a row's results.
    #[inline]
    fn tables(&self, quantity: Quantity) -> &[Piecewise] {
        let differentiate = |tables: &[Piecewise]| {
            tables
                .iter()
                .flat_map(|table| (0..self.axes.len()).map(|input| table.derivative(&self.axes, input)))
                .collect()
        };
        match quantity {
            Quantity::Value | Quantity::Partition => &self.values,
            Quantity::Gradient => self.first.get_or_init(|| differentiate(&self.values)),
            Quantity::Hessian => self.second.get_or_init(|| differentiate(self.tables(Quantity::Gradient))),
        }
    }

    #[inline(never)]
    pub fn point(&self, quantity: Quantity, u: &mut dyn Iterator<Item = f64>, out: &mut [f64]) {
        let mut point = [0.0; MAX_SPLINE_INPUTS];
        point.iter_mut().zip(u).for_each(|(slot, u)| *slot = u);
        if quantity == Quantity::Partition {
            let (u, mut weights) = (point.map(|u| [u; BLOCK]), Block::zeros(out.len()));
            self.weights(&u[..self.axes.len()], &mut weights);
            return out.iter_mut().zip(weights.iter()).for_each(|(out, column)| *out = column[0]);
        }
        Piecewise::at_point(self.tables(quantity), &self.axes, &point, out);
    }

    fn weights(&self, u: &[Column], weights: &mut [Column]) {
        match &self.form {
            // In the margin, B-splines would go below zero.
            SplineForm::Net(net) => {
                let clamp = |(u, axis): (&Column, &Axis)| u.map(|u| u.clamp(axis.breaks[0], axis.breaks[axis.len()]));
                net.partition.weights(&u.iter().zip(&self.axes).map(clamp).collect::<Vec<_>>(), weights);
            }
            SplineForm::Grid(grid) => {
                weights.fill([0.0; BLOCK]);
                let cells: Vec<usize> = (0..grid.boxes.len()).filter(|&slot| !grid.boxes[slot].is_empty()).collect();
                for row in 0..BLOCK {
                    let slot =
                        self.axes.iter().zip(u).fold(0, |slot, (axis, u)| slot * axis.len() + axis.locate(u[row]).0);
                    cells.binary_search(&slot).into_iter().for_each(|cell| weights[cell][row] = 1.0);
                }
            }
            SplineForm::Chain(_) => {
                weights.fill([0.0; BLOCK]);
                u[0].iter().enumerate().for_each(|(row, &u)| weights[self.axes[0].locate(u).0][row] = 1.0);
            }
        }
    }
}

impl Blockwise for SplineEvaluator {
    fn blocks(&self, quantity: Quantity, u: &mut [Column], out: &mut [Column], exchange: Exchange<'_>) {
        let mut located = [Located::default(); BLOCK / WIDTH];
        while exchange(u, out) {
            if quantity == Quantity::Partition {
                self.weights(u, out);
                continue;
            }
            Located::find(&mut located, &self.axes, |input| &u[input]);
            self.tables(quantity).iter().zip(&mut *out).for_each(|(table, out)| table.values(&located, out));
        }
    }
}

/// Values alone, for a net that is not worth compiling.
impl Blockwise for Net<Spline> {
    fn blocks(&self, quantity: Quantity, u: &mut [Column], out: &mut [Column], exchange: Exchange<'_>) {
        debug_assert_eq!(quantity, Quantity::Value);
        while exchange(u, out) {
            out.copy_from_slice(&self.values(u));
        }
    }
}

impl Net<Spline> {
    /// The coefficients of the piecewise polynomial that the net equals.
    pub fn table_size(&self) -> usize {
        let order = self.partition.degree + self.degree() + 1;
        self.partition.knots.iter().fold(self.outputs(), |size, knots| size.saturating_mul(knots.intervals() * order))
    }

    /// In one input, the continuity at each distinct inner knot.
    pub fn joints(&self) -> Vec<Continuity> {
        let knots = &self.partition.knots[0].0;
        let repeats = knots[1..knots.len() - 1].chunk_by(|a, b| a == b);
        repeats
            .map(|repeats| Continuity::of_conditions((self.partition.degree + 1).saturating_sub(repeats.len())))
            .collect()
    }

    /// On each box the net is a polynomial, so interpolation at enough nodes recovers it.
    fn compile(&self) -> (Vec<Axis>, Vec<Piecewise>) {
        let distinct = |knots: &Vec<f64>| knots.chunk_by(|a, b| a == b).map(|repeats| repeats[0]).collect();
        let axes: Vec<Axis> = self.partition.knots.iter().map(|knots| Axis::new(distinct(&knots.0))).collect();
        let order = |input: usize| {
            self.polynomials.iter().map(|polynomial| polynomial.terms.degree_in(input)).max().unwrap_or_default()
                + self.partition.degree
                + 1
        };
        let orders: Vec<usize> = (0..axes.len()).map(order).collect();
        let (nodes, cardinals): (Vec<_>, Vec<_>) =
            orders.iter().map(|&order| (series::nodes(order), series::cardinals(order))).unzip();
        let node_places: Vec<_> = places(orders.clone()).collect();

        let mut u = vec![Vec::new(); axes.len()];
        for place in places(axes.iter().map(Axis::len).collect()) {
            for (input, u) in u.iter_mut().enumerate() {
                let (center, radius) = axes[input].frame(place[input]);
                u.extend(node_places.iter().map(|node| center + radius * nodes[input][node[input]]));
            }
        }
        let count = u[0].len();
        let of_block = |start: usize| {
            let columns: Vec<Column> =
                u.iter().map(|u| std::array::from_fn(|row| u[(start + row).min(count - 1)])).collect();
            self.values(&columns)
        };
        let blocks: Vec<Vec<Column>> = (0..count).step_by(BLOCK).map(of_block).collect();
        let table = |output: usize| {
            let values: Vec<f64> = blocks.iter().flat_map(|block| block[output]).take(count).collect();
            let interpolate = |values: &[f64]| {
                (0..axes.len()).fold(values.to_vec(), |tensor, input| {
                    map_lines(&tensor, &orders, input, |line| series::combination(line, &cardinals[input]))
                })
            };
            Piecewise::new(orders.clone(), values.chunks(node_places.len()).map(interpolate))
        };
        let tables = (0..self.outputs()).map(table).collect();
        (axes, tables)
    }
}
