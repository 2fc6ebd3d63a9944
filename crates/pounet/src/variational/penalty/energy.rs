//! The penalised energy of a net of hats, as a loss for the trainers.

use faer::linalg::matmul::matmul;
use faer::{Accum, Col, Mat, Par};

use super::patch::{Patch, Points};
use crate::model::{Input, Output};
use crate::partition::{Partition, Spline};
use crate::polynomial::{Terms, series};
use crate::train::{Factor, GoOn, Learner, Watched};

/// A knot's step in its central difference, as a share of the shorter interval beside it.
const STEP: f64 = 1e-5;
/// Points whose basis functions are formed at once.
const CHUNK: usize = 128;

/// A function's value, then its slope in each input.
type Jet = [f64; 4];

#[derive(Clone)]
pub(super) struct State {
    pub partition: Spline,
    /// Cell after cell, in the unit frame.
    pub coefficients: Vec<f64>,
}

#[derive(Clone)]
pub(super) struct Energy<'a> {
    pub patches: &'a [Patch],
    pub inputs: &'a [Input],
    pub output: &'a Output,
    pub terms: &'a Terms,
    /// What the energy is divided by, to be of order one.
    pub unit: f64,
    pub state: State,
    pub go_on: GoOn<'a>,
}

/// What is not zero at one point.
#[derive(Default)]
struct Local {
    hats: Vec<(usize, Jet)>,
    terms: Vec<Jet>,
    powers: Vec<(f64, f64)>,
}

fn times(a: Jet, b: Jet) -> Jet {
    std::array::from_fn(|k| if k == 0 { a[0] * b[0] } else { a[0] * b[k] + a[k] * b[0] })
}

fn along(input: usize, value: f64, slope: f64) -> Jet {
    std::array::from_fn(|k| {
        if k == 0 {
            value
        } else if k == input + 1 {
            slope
        } else {
            0.0
        }
    })
}

impl Energy<'_> {
    /// In the user's units.
    fn knots(&self, state: &State) -> Vec<Vec<f64>> {
        state
            .partition
            .knots
            .iter()
            .zip(self.inputs)
            .map(|(knots, input)| knots.0.iter().map(|&u| input.unscaled(u)).collect())
            .collect()
    }

    fn locate(&self, knots: &[Vec<f64>], point: &[f64], local: &mut Local) {
        let order = self.terms.degree() + 1;
        local.hats.clear();
        local.hats.push((0, along(0, 1.0, 0.0)));
        local.powers.clear();
        for (input, ((knots, &x), Input { center, radius, .. })) in knots.iter().zip(point).zip(self.inputs).enumerate()
        {
            let piece = knots[1..knots.len() - 1].partition_point(|&knot| knot <= x);
            let slope = 1.0 / (knots[piece + 1] - knots[piece]);
            let share = (x - knots[piece]) * slope;
            for at in 0..local.hats.len() {
                let (index, jet) = local.hats[at];
                local.hats[at] = (index * knots.len() + piece, times(jet, along(input, 1.0 - share, -slope)));
                local.hats.push((index * knots.len() + piece + 1, times(jet, along(input, share, slope))));
            }
            local.powers.extend(
                series::basis_with_slopes((x - center) / radius)
                    .take(order)
                    .map(|(value, slope)| (value, slope / radius)),
            );
        }
        let term = |term: &Vec<u8>| {
            let factors = term
                .iter()
                .enumerate()
                .map(|(input, &degree)| (input, local.powers[input * order + usize::from(degree)]));
            factors.fold(along(0, 1.0, 0.0), |jet, (input, (value, slope))| times(jet, along(input, value, slope)))
        };
        local.terms.clear();
        local.terms.extend(self.terms.list().iter().map(term));
    }

    /// Calls `visit` with each cell that a hat is part of, and its share.
    fn each_share(state: &State, hat: usize, mut visit: impl FnMut(usize, f64)) {
        match &state.partition.mixing {
            Some(mixing) => mixing[hat].iter().enumerate().for_each(|(cell, &share)| visit(cell, share)),
            None => visit(hat, 1.0),
        }
    }

    /// For each hat, the coefficients of the polynomial that it multiplies.
    fn merged(&self, state: &State) -> Vec<f64> {
        let (count, mut merged) = (self.terms.len(), vec![0.0; state.partition.splines() * self.terms.len()]);
        for (hat, merged) in merged.chunks_mut(count).enumerate() {
            Self::each_share(state, hat, |cell, share| {
                merged.iter_mut().zip(&state.coefficients[cell * count..]).for_each(|(sum, c)| *sum += share * c)
            });
        }
        merged
    }

    /// The energy of some points. `visit` hears of each, with the derivatives of its energy in `u` and its slopes.
    fn sum(&self, points: &Points, knots: &[Vec<f64>], merged: &[f64], mut visit: impl FnMut(&Local, Jet)) -> f64 {
        let (mut local, mut energy) = (Local::default(), 0.0);
        for (at, (point, weight)) in points.x.chunks(knots.len()).zip(&points.weights).enumerate() {
            self.locate(knots, point, &mut local);
            let mut u = along(0, self.output.offset, 0.0);
            for &(hat, jet) in &local.hats {
                let mut polynomial = [0.0; 4];
                for (term, c) in local.terms.iter().zip(&merged[hat * self.terms.len()..]) {
                    polynomial = std::array::from_fn(|k| polynomial[k] + c * term[k]);
                }
                let product = times(jet, polynomial);
                u = std::array::from_fn(|k| u[k] + self.output.scale * product[k]);
            }
            let datum = |which: usize| points.data.get(which).map_or(0.0, |values| weight * values[at]);
            let (excess, load) = (u[0] - points.data[1][at], datum(2));
            let pulls: Jet =
                std::array::from_fn(|k| if k == 0 { datum(0) * excess - load } else { datum(2 + k) * u[k] });
            energy += 0.5 * (datum(0) * excess * excess + (1..4).map(|k| pulls[k] * u[k]).sum::<f64>()) - load * u[0];
            visit(&local, pulls);
        }
        energy
    }

    /// The energy, and the flux through each of so many entries.
    pub fn balance(&self, state: &State, entries: usize) -> (f64, Vec<f64>) {
        let (knots, merged, mut fluxes) = (self.knots(state), self.merged(state), vec![0.0; entries]);
        let each = self.patches.iter().filter_map(|patch| Some((patch.entry, patch.points(&knots, None)?)));
        let energy = each
            .map(|(entry, points)| {
                self.sum(&points, &knots, &merged, |_, pulls| entry.iter().for_each(|&entry| fluxes[entry] -= pulls[0]))
            })
            .sum();
        (energy, fluxes)
    }

    /// The energy over `unit`, with its derivatives in [`Self::merged`] and in the coefficients.
    fn slopes(&self) -> (f64, Vec<f64>, Vec<f64>) {
        let (knots, merged, count) = (self.knots(&self.state), self.merged(&self.state), self.terms.len());
        let (mut on_hats, mut on_cells) = (vec![0.0; merged.len()], vec![0.0; self.state.coefficients.len()]);
        let mut add = |local: &Local, pulls: Jet| {
            for &(hat, jet) in &local.hats {
                for (slope, &term) in on_hats[hat * count..].iter_mut().zip(&local.terms) {
                    *slope += self.output.scale / self.unit
                        * times(jet, term).iter().zip(pulls).map(|(value, pull)| value * pull).sum::<f64>();
                }
            }
        };
        let energy: f64 = self
            .patches
            .iter()
            .filter_map(|patch| patch.points(&knots, None))
            .map(|points| self.sum(&points, &knots, &merged, &mut add))
            .sum();
        for (hat, slopes) in on_hats.chunks(count).enumerate() {
            Self::each_share(&self.state, hat, |cell, share| {
                on_cells[cell * count..].iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += share * slope)
            });
        }
        (energy / self.unit, on_hats, on_cells)
    }

    /// The second derivatives of the energy over `unit` in the coefficients.
    fn curvature(&self) -> Watched<Mat<f64>> {
        let (knots, count, size) = (self.knots(&self.state), self.terms.len(), self.state.coefficients.len());
        let (mut matrix, mut local, mut cells) =
            (Mat::zeros(size, size), Local::default(), vec![[0.0; 4]; size / count]);
        for points in self.patches.iter().filter_map(|patch| patch.points(&knots, None)) {
            // The parts of the jet that the energy squares, each with its datum.
            let parts: Vec<(usize, &Vec<f64>)> = [&points.data[0]]
                .into_iter()
                .chain(&points.data[3..])
                .enumerate()
                .filter(|(_, data)| data.iter().any(|&datum| datum != 0.0))
                .collect();
            for (first, x) in (0..).step_by(CHUNK).zip(points.x.chunks(CHUNK * knots.len())) {
                (self.go_on)()?;
                let (mut basis, mut weights) = (Mat::zeros(size, x.len() / knots.len() * parts.len()), Vec::new());
                for (at, point) in (first..).zip(x.chunks(knots.len())) {
                    self.locate(&knots, point, &mut local);
                    cells.fill([0.0; 4]);
                    for &(hat, jet) in &local.hats {
                        Self::each_share(&self.state, hat, |cell, share| {
                            cells[cell] = std::array::from_fn(|k| cells[cell][k] + share * jet[k])
                        });
                    }
                    for &(k, data) in &parts {
                        for (slots, cell) in basis.col_as_slice_mut(weights.len()).chunks_mut(count).zip(&cells) {
                            slots.iter_mut().zip(&local.terms).for_each(|(slot, term)| {
                                *slot = cell[0] * term[k] + if k > 0 { cell[k] * term[0] } else { 0.0 }
                            });
                        }
                        weights.push(points.weights[at] * data[at] * self.output.scale.powi(2) / self.unit);
                    }
                }
                matmul(
                    &mut matrix,
                    Accum::Add,
                    &basis * Col::from_iter(weights).as_diagonal(),
                    basis.transpose(),
                    1.0,
                    Par::Seq,
                );
            }
        }
        Ok(matrix)
    }

    /// A knot carries a kink along, so its derivative is a central difference over the two intervals beside it.
    fn knot_slope(&self, knots: &[Vec<f64>], merged: &[f64], input: usize, knot: usize) -> f64 {
        let [before, at, after] = [knot - 1, knot, knot + 1].map(|index| knots[input][index]);
        let step = STEP * (at - before).min(after - at);
        let [lower, higher] = [-step, step].map(|step| {
            let mut knots = knots.to_vec();
            knots[input][knot] += step;
            let near = self.patches.iter().filter_map(|patch| patch.points(&knots, Some((input, (before, after)))));
            near.map(|points| self.sum(&points, &knots, merged, |_, _| {})).sum::<f64>()
        });
        (higher - lower) / (2.0 * step) * self.inputs[input].radius / self.unit
    }
}

impl Learner for Energy<'_> {
    type Snapshot = State;

    fn sizes(&self) -> (usize, usize) {
        (self.state.partition.n_params(), self.state.coefficients.len())
    }

    fn begin_epoch(&mut self, _: f64) -> usize {
        1
    }

    fn gradient(&mut self, _: usize, gradient: &mut [f64]) -> Watched<f64> {
        use rayon::prelude::*;
        (self.go_on)()?;
        let (knots, merged, (energy, on_hats, on_cells)) =
            (self.knots(&self.state), self.merged(&self.state), self.slopes());
        let (State { partition, coefficients }, count) = (&self.state, self.terms.len());
        let (own, rest) = gradient.split_at_mut(partition.n_params());
        rest.iter_mut().zip(on_cells).for_each(|(slot, slope)| *slot = slope);
        own.fill(0.0);
        let inner: Vec<(usize, usize)> = knots
            .iter()
            .enumerate()
            .flat_map(|(input, knots)| (1..knots.len() - 1).map(move |knot| (input, knot)))
            .collect();
        let slopes: Vec<f64> =
            inner.par_iter().map(|&(input, knot)| self.knot_slope(&knots, &merged, input, knot)).collect();
        for (&(input, knot), slope) in inner.iter().zip(slopes) {
            partition.stretch(input, knot, |parameter, rate| own[parameter] += slope * rate);
        }
        let (first, dot) = (knots.iter().map(|knots| knots.len() - 1).sum::<usize>(), |a: &[f64], b: &[f64]| {
            a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>()
        });
        for (hat, (shares, slots)) in
            partition.mixing.iter().flatten().zip(own[first..].chunks_mut(partition.cells())).enumerate()
        {
            let slopes = &on_hats[hat * count..][..count];
            for ((slot, share), cell) in slots.iter_mut().zip(shares).zip(coefficients.chunks(count)) {
                *slot = share * (dot(slopes, cell) - dot(slopes, &merged[hat * count..]));
            }
        }
        Ok(energy)
    }

    fn solve(&mut self, ridge: f64) -> Watched<()> {
        let matrix = self.curvature()?;
        // Hats times polynomials are linearly dependent, and a hat in a cut-out has no energy at all.
        let least = 1e-14 * matrix.diagonal().column_vector().norm_max();
        let factor = Factor::new(matrix.as_ref(), |_| 2.0 * ridge + least);
        self.state.coefficients.fill(0.0);
        let (loads, mut solution) = (-Col::from_iter(self.slopes().2), Col::zeros(matrix.nrows()));
        for _ in 0..3 {
            solution += factor.solve((&loads - &matrix * &solution - &solution * (2.0 * ridge)).as_ref());
        }
        self.state.coefficients = solution.iter().copied().collect();
        Ok(())
    }

    fn step(&mut self, step: &mut [f64]) {
        let (own, rest) = step.split_at(self.state.partition.n_params());
        self.state.partition = self.state.partition.stepped(own);
        self.state.coefficients.iter_mut().zip(rest).for_each(|(coefficient, step)| *coefficient += step);
    }

    fn snapshot(&mut self) -> State {
        self.state.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::variational::setting::Setting;
    use crate::variational::{Problem, SolveOptions};

    #[test]
    fn the_gradient_matches_differences_and_vanishes_after_a_solve() {
        let text = "domain = { x = [0, 2], y = [1, 2], remove = { x = [1.1, 2], y = [1.6, 2] } }
            equation = { diffusion = ['1 + x', 2], reaction = 'y', source = 'sin(x*y)' }
            boundary = [{ on = 'all', dirichlet = 'x*y' }, { on = { x = 0 }, robin = { alpha = 'y', value = 3 } }]";
        let problem = Problem::from_toml(text).unwrap();
        let setting = Setting::new(&problem).unwrap();
        let (patches, inputs) = (Patch::all(&setting, 10.0, 3, 1e-12).unwrap(), super::super::inputs(&setting));
        let (output, terms) = (Output::new("u".into(), 0.3, 2.0), Terms::total_degree(2, &[2, 2]));
        let partition = super::super::first_partition(
            &SolveOptions { cells: Some(3), knots: Some(2), ..SolveOptions::default() },
            2,
        );
        let state = State { partition, coefficients: (0..18).map(|at| f64::from(at).sin()).collect() };
        let energy = || Energy {
            patches: &patches,
            inputs: &inputs,
            output: &output,
            terms: &terms,
            unit: 7.0,
            state: state.clone(),
            go_on: &|| Ok(()),
        };
        let (own, zeros) = (energy().sizes().0, vec![0.0; energy().sizes().0 + 18]);
        let mut gradient = zeros.clone();
        energy().gradient(0, &mut gradient).unwrap();
        for (parameter, exact) in gradient.iter().enumerate() {
            let after = |size: f64| {
                let (mut energy, mut step) = (energy(), zeros.clone());
                step[parameter] = size;
                energy.step(&mut step);
                energy.slopes().0
            };
            assert!(((after(1e-5) - after(-1e-5)) / 2e-5 - exact).abs() < 1e-6 * (1.0 + exact.abs()), "{parameter}");
        }
        let mut solved = energy();
        solved.solve(0.0).unwrap();
        solved.gradient(0, &mut gradient).unwrap();
        assert!(gradient[own..].iter().all(|slope| slope.abs() < 1e-8));
    }
}
