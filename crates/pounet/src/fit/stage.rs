//! Trains one candidate net, and estimates its error on points that it has not seen.

use super::errors::Errors;
use super::plan::Plan;
use super::sample::Sample;
use crate::net::{Evaluator, Net};
use crate::partition::{Partition, Rbf};
use crate::train::{Problem, Pruning, Rows, Solved, Watched, descend, leverages, prune, solve};

/// A trained net.
#[derive(Clone)]
pub(super) struct Stage {
    pub net: Net<Rbf>,
    /// For each output, over the training rows, each predicted as if it had been left out.
    pub errors: Vec<Errors>,
    /// For each output, the weighted RMS residual of the sample.
    pub fitted: Vec<f64>,
    /// For each row, its weighted share of each output's squared error, summed over the outputs.
    pub squares: Vec<f64>,
    /// How many standard errors the correlation between neighbours' errors is above zero.
    pub structure: f64,
    pub damping: f64,
    /// Whether the budget cost it terms that were worth keeping.
    pub capped: bool,
}

/// What every candidate of a round is trained with.
pub(super) struct Bench<'a> {
    pub plan: &'a Plan,
    pub rows: &'a Rows,
    pub sample: Sample,
    /// For each output, the error at which the search ends.
    pub goal: &'a [f64],
    pub go_on: &'a (dyn Fn() -> Watched<()> + Sync),
}

impl Bench<'_> {
    /// The problem for a net that grew from `parent`.
    pub fn problem(&self, parent: &Stage) -> Problem<'_> {
        let total: f64 = self.sample.rows.weights().sum();
        let enough = (0..self.goal.len()).map(|output| {
            let optimism = (parent.fitted[output] / self.plan.measure(&parent.errors[output])).min(1.0).max(0.02);
            total * (crate::knob("ENOUGH", 0.6) * optimism * self.goal[output]).powi(2)
        });
        let variance: Vec<f64> = parent.fitted.iter().map(|rms| (rms * rms).max(1e-34)).collect();
        let precise = self.goal.iter().any(|&goal| goal < crate::knob("PRECISE", 2e-9));
        Problem { rows: &self.sample.rows, variance, enough: enough.collect(), precise, go_on: self.go_on }
    }

    /// Trains a net that grew from `parent`, with at most `steps` steps on its partition.
    pub fn train(&self, parent: &Stage, net: Net<Rbf>, prune_first: bool, steps: usize) -> Watched<Stage> {
        let mut problem = self.problem(parent);
        let mut damping = parent.damping.clamp(crate::knob("MUMIN", 1e-3), 1.0);
        let mut capped = false;
        let mut solved = self.settle(&mut problem, net)?;
        if prune_first {
            solved = self.slim(&mut problem, solved, &mut capped)?;
        }
        solved = descend(&problem, solved, steps, &mut damping)?;
        if !prune_first || solved.net.partition.n_params() > 0 && crate::knob("PRUNE2", 0.0) > 0.0 {
            solved = self.slim(&mut problem, solved, &mut capped)?;
        }
        if self.tighten_ridge(&mut problem, &solved) {
            solved = self.settle(&mut problem, solved.net)?;
        }
        Ok(Stage { damping, capped, ..self.assess(&problem, solved, parent)? })
    }

    /// Solves, and solves again for as long as the residual calls for a much weaker ridge.
    fn settle(&self, problem: &mut Problem<'_>, net: Net<Rbf>) -> Watched<Solved<Rbf>> {
        let mut solved = solve(problem, net)?;
        while self.tighten_ridge(problem, &solved) {
            solved = solve(problem, solved.net)?;
        }
        Ok(solved)
    }

    /// Lowers the expected residuals to those of `solved` if any is far lower, and says so.
    fn tighten_ridge(&self, problem: &mut Problem<'_>, solved: &Solved<Rbf>) -> bool {
        let rows = problem.rows.len() as f64;
        let spare = (1.0 - solved.net.unknowns() as f64 / rows).max(0.05) * problem.rows.weights().sum::<f64>();
        let seen: Vec<f64> = solved.loss.iter().map(|loss| (loss / spare).max(1e-34)).collect();
        let stale = seen.iter().zip(&problem.variance).any(|(seen, expected)| crate::knob("STALE", 30.0) * seen < *expected);
        if stale {
            problem.variance.iter_mut().zip(seen).for_each(|(expected, seen)| *expected = expected.min(seen));
        }
        stale
    }

    /// Removes the terms that are not worth their cost, or that the budget has no room for.
    fn slim(&self, problem: &mut Problem<'_>, solved: Solved<Rbf>, capped: &mut bool) -> Watched<Solved<Rbf>> {
        if self.plan.degree.is_some() {
            return Ok(solved);
        }
        let (net, rows) = (&solved.net, problem.rows.len());
        let spare_rows = rows.saturating_sub(net.unknowns()).max(1) as f64;
        let chance = if self.plan.validate { crate::knob("SIGNIF", 3.0) / spare_rows } else { 0.0 };
        let threshold = (crate::knob("ETA", 1.0) / (net.unknowns() as f64 + crate::knob("P0", 30.0))).max(chance);
        let affordable = self.plan.affordable_terms(net, self.plan.cells.unwrap_or(net.cells()));
        let pruning = Pruning { threshold, max_terms: affordable.min(self.plan.determinable_terms(net, self.rows.len())) };
        let slimmed = match prune(problem, &solved, &pruning)? {
            Some(net) => self.settle(problem, net)?,
            None => solved,
        };
        *capped = slimmed.net.n_terms() >= affordable;
        Ok(slimmed)
    }

    fn assess(&self, problem: &Problem<'_>, solved: Solved<Rbf>, parent: &Stage) -> Watched<Stage> {
        let mut residuals = self.rows.residuals(&Evaluator::new(solved.net.clone()));
        let of_sample = |residuals: &Vec<f64>| {
            let picked: Vec<f64> = self.sample.sources.iter().map(|&row| residuals[row]).collect();
            Errors::new(&picked, self.sample.rows.weights()).rms()
        };
        let fitted = residuals.iter().map(of_sample).collect();
        if self.plan.validate {
            for (residuals, leverages) in residuals.iter_mut().zip(leverages(problem, &solved)?) {
                for (&row, leverage) in self.sample.sources.iter().zip(leverages) {
                    residuals[row] /= (1.0 - leverage).max(crate::knob("HCLAMP", 1e-3));
                }
            }
        }
        let errors: Vec<_> = residuals.iter().map(|residuals| Errors::new(residuals, self.rows.weights())).collect();
        let (mut squares, mut structure) = (vec![0.0; self.rows.len()], 0.0f64);
        for ((residuals, errors), &goal) in residuals.iter().zip(&errors).zip(self.goal) {
            let scale = errors.rms().max(goal * errors.rms() / self.plan.measure(errors)).max(1e-100);
            for ((square, residual), weight) in squares.iter_mut().zip(residuals).zip(self.rows.weights()) {
                *square += weight * (residual / scale).powi(2);
            }
            if self.plan.measure(errors) > goal {
                structure = structure.max(neighbour_correlation(residuals));
            }
        }
        Ok(Stage { net: solved.net, errors, fitted, squares, structure, damping: parent.damping, capped: false })
    }
}

/// A test of whether errors of rows that are next in order, and so close in space, agree in sign.
fn neighbour_correlation(residuals: &[f64]) -> f64 {
    let signs = residuals.windows(2).map(|pair| pair[0] * pair[1]).map(|product| f64::from(i8::from(product > 0.0) - i8::from(product < 0.0)));
    signs.sum::<f64>() / (residuals.len() as f64).sqrt()
}

impl Stage {
    /// What stands before the first net: errors as large as the outputs' spread.
    pub fn untrained(net: Net<Rbf>, damping: f64) -> Self {
        let errors = vec![Errors::new(&[1.0], std::iter::once(1.0)); net.outputs()];
        Self { fitted: vec![1.0; net.outputs()], net, errors, squares: Vec::new(), structure: 0.0, damping, capped: false }
    }
}
