//! Estimates a net's errors on points that it has not seen, from its training rows alone.
//!
//! Rows outside the sample count as they are. Rows in it count as if they had been left out. The
//! corners of the domain, and the gaps between runs or the levels of a grid, add what no row can show.

use super::corners::Corners;
use super::stage::Stage;
use crate::fit::assess::Errors;
use crate::fit::methods::sample::Sample;
use crate::fit::prepare::Plan;
use crate::fit::prepare::inner_levels;
use crate::net::Evaluator;
use crate::partition::Rbf;
use crate::train::{Influence, LeastSquares, Rows, Solved, Watched, evidence};

/// A row or a level with less independence than this is interpolated, and its residual says nothing.
/// It keeps the error that it had before.
const INTERPOLATED_ROW: f64 = 3e-3;
const INTERPOLATED_LEVEL: f64 = 1e-3;
/// The error between two levels, over that in the middle of a gap twice as wide: about the ratio of a
/// second-order method.
const HALF_GAP: f64 = 0.2;
/// Of more runs than this, a search counts less of the error on those that are left out, down to a share. A few runs
/// at the edge hold that error, and it rises with a new term before it falls.
const LENIENCY: (f64, f64) = (60.0, 0.3);
/// Up to so many levels, a partition can match them all in ways that no linearisation shows.
const FEW_LEVELS: usize = 32;

pub(super) struct Estimator<'a> {
    pub plan: &'a Plan,
    pub rows: &'a Rows,
    pub corners: Option<&'a Corners>,
    pub sample: &'a Sample,
    pub target: &'a [f64],
}

/// One output's errors, as they are worked out.
struct Output {
    at_rows: Vec<f64>,
    at_probes: Vec<f64>,
    /// The RMS of `at_rows` before any allowance for a grid.
    singly: f64,
}

impl Estimator<'_> {
    pub fn assess(&self, problem: &LeastSquares<'_>, solved: Solved<Rbf>, parent: &Stage) -> Watched<Stage> {
        let evaluator = Evaluator::new(solved.net.clone());
        let mut surprises = self.corners.map(|corners| corners.surprises(&evaluator, self.rows)).into_iter().flatten();
        let start = |at_rows: Vec<f64>| Output {
            singly: self.rms(&at_rows),
            at_rows,
            at_probes: surprises.next().unwrap_or_default(),
        };
        let mut outputs: Vec<Output> = self.rows.residuals(&evaluator).into_iter().map(start).collect();
        let resurfaces = outputs.iter().flat_map(|output| &output.at_probes).any(|&surprise| surprise > 0.0);
        let of_sample = |output: &Output| {
            let picked: Vec<f64> = self.sample.sources.iter().map(|&row| output.at_rows[row]).collect();
            Errors::new(&picked, self.sample.rows.weights()).rms()
        };
        let fitted = outputs.iter().map(of_sample).collect();
        if self.plan.goal.validate {
            self.leave_out(problem, &solved, parent, &mut outputs)?;
        }

        let (mut errors, mut squares, mut structure) = (Vec::new(), vec![0.0; self.rows.len()], 0.0f64);
        // Errors far from the rows rise with every new term before they fall, so they would stall a search. They judge its nets.
        let mut remote = Vec::new();
        for (output, &target) in outputs.iter().zip(self.target) {
            let in_corners = self.corners.map(|corners| Errors::new(&output.at_probes, corners.weights()));
            let all = Errors::new(&output.at_rows, self.rows.weights())
                .pooled(in_corners.filter(|_| self.plan.remote.is_none()).unwrap_or_default());
            remote.extend(in_corners.filter(|_| self.plan.remote.is_some()));
            let scale = (all.rms() * (target / all.measure(self.plan.goal.norm)).max(1.0)).max(1e-100);
            for ((square, error), weight) in squares.iter_mut().zip(&output.at_rows).zip(self.rows.weights()) {
                *square += weight * (error / scale).powi(2);
            }
            if all.measure(self.plan.goal.norm) > target {
                structure = structure.max(Errors::agreement(&output.at_rows, |_| true));
            }
            errors.push(all);
        }
        Ok(Stage {
            ridge: (0..outputs.len()).map(|output| evidence(problem, &solved, output).ridge).collect(),
            net: solved.net,
            errors,
            remote,
            at_rows: outputs.iter().map(|output| output.singly).collect(),
            fitted,
            misses: outputs
                .iter()
                .map(|output| output.at_rows.iter().map(|error| error.abs() as f32).collect())
                .collect(),
            squares,
            structure,
            resurfaces,
            damping: parent.damping,
            capped: false,
        })
    }

    fn rms(&self, errors: &[f64]) -> f64 {
        Errors::new(errors, self.rows.weights()).rms()
    }

    /// Turns residuals into the errors of nets that had not seen the rows.
    fn leave_out(
        &self,
        problem: &LeastSquares<'_>,
        solved: &Solved<Rbf>,
        parent: &Stage,
        outputs: &mut [Output],
    ) -> Watched<()> {
        let Sample { rows: sample, sources } = self.sample;
        let gridded = self.plan.dividers.iter().enumerate().filter(|(_, dividers)| !dividers.is_empty());
        let levels: Vec<_> = gridded
            .flat_map(|(input, dividers)| {
                inner_levels(dividers, (0..sample.len()).map(move |row| sample.u(row, input)))
            })
            .collect();
        let mut runs = std::collections::BTreeMap::<u64, Vec<usize>>::new();
        sample.runs.iter().flatten().enumerate().for_each(|(row, &run)| runs.entry(run).or_default().push(row));
        let coarse = self.plan.dividers.iter().any(|dividers| (1..FEW_LEVELS).contains(&dividers.len()));
        let root_weights: Vec<f64> = sample.weights().map(f64::sqrt).collect();
        Influence::of_each_output(
            problem,
            solved,
            self.corners.map(|corners| &corners.probes),
            !levels.is_empty() || !runs.is_empty(),
            |index, influence| {
                let Output { at_rows, at_probes, singly } = &mut outputs[index];
                let before =
                    |row: usize| parent.misses.get(index).map_or(0.0, |misses| f64::from(misses[sources[row]]));

                let sudden = coarse && solved.net.cells() > 1 && *singly < 1e-3 * parent.errors[index].rms();
                let mut between = vec![0.0f64; sources.len()];
                let left_out = |group: &Vec<usize>| {
                    (problem.go_on)()?;
                    let residuals = group.iter().map(|&row| root_weights[row] * at_rows[sources[row]]).collect();
                    Ok(influence.without_group(group, &residuals))
                };
                let without = levels.iter().chain(runs.values()).map(left_out).collect::<Watched<Vec<_>>>()?;
                let squares: f64 = without[levels.len()..].iter().map(|(errors, _)| errors.squared_norm_l2()).sum();
                let apart = (squares / sample.weights().sum::<f64>()).sqrt();
                let of_runs = self.plan.goal.gaps.map_or(1.0, |gaps| gaps.share(*singly, apart));
                // The last runs in the corners are often interpolated and seldom wrong, as single rows are.
                let interpolated = without[levels.len()..].iter().filter(|own| own.1 < INTERPOLATED_LEVEL).count();
                let of_runs = (
                    (LENIENCY.0 / runs.len() as f64).clamp(LENIENCY.1, 1.0) * of_runs,
                    if 10 * interpolated <= runs.len() { 0.25 } else { 1.5 },
                );
                let shares =
                    levels.iter().map(|level| (level, (HALF_GAP, 1.5))).chain(runs.values().map(|run| (run, of_runs)));
                for ((group, (share, memory)), (errors, independence)) in shares.zip(without) {
                    for (&row, error) in group.iter().zip(errors.iter()) {
                        let floor =
                            if sudden || independence < INTERPOLATED_LEVEL { memory * before(row) } else { 0.0 };
                        between[row] = between[row].max(floor).max(share * error.abs() / root_weights[row]);
                    }
                }
                if let Some(corners) = self.corners {
                    let independence =
                        |row: usize| sources.binary_search(&row).map_or(1.0, |row| influence.independence(row));
                    let products: f64 = at_rows.windows(2).map(|pair| pair[0] * pair[1]).sum();
                    let correlation =
                        products / at_rows.iter().map(|own| own * own).sum::<f64>().max(f64::MIN_POSITIVE);
                    let shared = correlation.max(0.0) * at_rows.len() as f64 / solved.net.unknowns() as f64;
                    let uncertainties = corners.uncertainties(&influence.at_probes, shared, |row| {
                        (at_rows[row].powi(2) / independence(row)).max(singly.powi(2))
                    });
                    at_probes
                        .iter_mut()
                        .zip(uncertainties)
                        .for_each(|(error, uncertainty)| *error = error.max(uncertainty));
                }
                // The last row in a corner is often interpolated and seldom wrong. A cluster of such rows
                // is a feature that the rows do not resolve.
                let interpolated =
                    (0..sources.len()).filter(|&row| influence.independence(row) < INTERPOLATED_ROW).count();
                let memory = if interpolated <= 2 * sample.inputs() { 0.25 } else { 1.0 };
                for (row, &source) in sources.iter().enumerate() {
                    let floor = if influence.independence(row) < INTERPOLATED_ROW { memory * before(row) } else { 0.0 };
                    at_rows[source] =
                        (at_rows[source].abs() / influence.independence(row)).max(floor).copysign(at_rows[source]);
                }
                *singly = self.rms(at_rows);
                for (row, &source) in sources.iter().enumerate() {
                    // A sampled row speaks for those of its level that were not sampled.
                    let (own, stands_for) =
                        (at_rows[source].powi(2), root_weights[row].powi(2) / self.rows.weight(source));
                    at_rows[source] =
                        (own + (between[row].powi(2) - own).max(0.0) * stands_for).sqrt().copysign(at_rows[source]);
                }
                Ok(())
            },
        )
    }
}
