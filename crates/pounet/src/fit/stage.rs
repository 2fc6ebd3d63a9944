//! Trains one candidate net, and estimates its error on points that it has not seen.

use super::errors::Errors;
use super::plan::Plan;
use super::sample::Sample;
use crate::net::{Evaluator, Net};
use crate::partition::{Partition, Rbf};
use crate::train::{Problem, Pruning, Rows, Solved, Watched, Influence, challenge, descend, evidence, prune, relax, solve};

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
    /// For each output, the strength of penalty that its residuals call for.
    pub ridge: Vec<f64>,
    pub at_rows: Vec<f64>,
    misses: Vec<Vec<f32>>,
    pub damping: f64,
    /// Whether the budget cost it terms that were worth keeping.
    pub capped: bool,
}

/// What every candidate of a round is trained with.
pub(super) struct Bench<'a> {
    pub plan: &'a Plan,
    pub rows: &'a Rows,
    pub corners: Option<&'a super::corners::Corners>,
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
        let precise = self.goal.iter().zip(&parent.fitted).any(|(&goal, &rms)| goal < crate::knob("PRECISE", 2e-9) && rms < crate::knob("PAT", 1e-7));
        Problem { rows: &self.sample.rows, variance, ridge: parent.ridge.clone(), ceiling: if self.plan.validate { parent.ceiling() } else { 1e-3 }, enough: enough.collect(), precise, go_on: self.go_on }
    }

    /// Trains a net that grew from `parent`, with at most `steps` steps on its partition.
    pub fn train(&self, parent: &Stage, net: Net<Rbf>, prune_first: bool, steps: usize) -> Watched<Stage> {
        let mut problem = self.problem(parent);
        let mut damping = parent.damping.clamp(crate::knob("MUMIN", 1e-4), crate::knob("MUMAX", 1e-3));
        let mut capped = false;
        let mut solved = self.settle(&mut problem, net)?;
        let prune_first = prune_first && crate::knob("PFIRST", 1.0) > 0.0;
        if prune_first {
            solved = self.slim(&mut problem, solved, &mut capped)?;
        }
        solved = descend(&mut problem, solved, steps, &mut damping)?;
        if !prune_first || solved.net.partition.n_params() > 0 && crate::knob("PRUNE2", 0.0) > 0.0 {
            solved = self.slim(&mut problem, solved, &mut capped)?;
        }
        Ok(Stage { damping, capped, ..self.assess(&problem, solved, parent)? })
    }

    /// Solves for a net as it is.
    pub fn accept(&self, parent: &Stage, net: Net<Rbf>) -> Watched<Stage> {
        let mut problem = self.problem(parent);
        let solved = self.settle(&mut problem, net)?;
        self.assess(&problem, solved, parent)
    }

    /// A smaller net than `parent`, whose loss may be up to `slack` times as large.
    pub fn trim(&self, parent: &Stage, slack: &[f64]) -> Watched<Option<Stage>> {
        let mut problem = self.problem(parent);
        let solved = self.settle(&mut problem, parent.net.clone())?;
        problem.enough = solved.loss.iter().zip(slack).map(|(loss, slack)| loss * slack).collect();
        let room = slack.iter().map(|slack| 1.0 - 1.0 / slack).fold(1.0, f64::min);
        let pruning = Pruning { threshold: f64::INFINITY, budget: crate::knob("TRIM", 1.0) * room, max_terms: usize::MAX };
        let Some(solved) = prune(&problem, &solved, &pruning)? else { return Ok(None) };
        let solved = descend(&mut problem, solved, 6, &mut parent.damping.clamp(1e-3, 1.0))?;
        self.assess(&problem, solved, parent).map(Some)
    }

    fn settle(&self, problem: &mut Problem<'_>, net: Net<Rbf>) -> Watched<Solved<Rbf>> {
        let solved = solve(problem, net)?;
        let solved = relax(problem, solved)?;
        let solved = challenge(problem, solved)?;
        relax(problem, solved)
    }

    /// Removes the terms that are not worth their cost, or that the budget has no room for.
    fn slim(&self, problem: &mut Problem<'_>, solved: Solved<Rbf>, capped: &mut bool) -> Watched<Solved<Rbf>> {
        if self.plan.degree.is_some() {
            return Ok(solved);
        }
        let (net, rows) = (&solved.net, problem.rows.len());
        let spare_rows = rows.saturating_sub(net.unknowns()).max(1) as f64;
        let chance = if self.plan.validate { crate::knob("SIGNIF", 3.0) / spare_rows } else { 0.0 };
        let threshold = (crate::knob("ETA", 0.4) / (net.unknowns() as f64 + crate::knob("P0", 30.0))).max(chance);
        let affordable = self.plan.affordable_terms(net, self.plan.cells.unwrap_or(net.cells()));
        let pruning = Pruning { threshold, budget: f64::INFINITY, max_terms: affordable.min(self.plan.determinable_terms(net, self.rows.len())) };
        let slimmed = match prune(problem, &solved, &pruning)? {
            Some(slimmed) => relax(problem, slimmed)?,
            None => solved,
        };
        *capped = slimmed.net.n_terms() >= affordable;
        Ok(slimmed)
    }

    /// Turns the residuals of sampled rows into the errors of nets that had not seen them.
    fn leave_out(&self, problem: &Problem<'_>, solved: &Solved<Rbf>, parent: &Stage, residuals: &mut [Vec<f64>], at_probes: &mut [Vec<f64>]) -> Watched<Vec<f64>> {
        let (sample, sources) = (&self.sample.rows, &self.sample.sources);
        let gridded = self.plan.dividers.iter().enumerate().filter(|(_, dividers)| !dividers.is_empty());
        let levels: Vec<_> = gridded.flat_map(|(input, dividers)| super::levels::inner_levels(dividers, (0..sample.len()).map(move |row| sample.u(row, input)))).collect();
        let (root_weights, weights): (Vec<f64>, Vec<f64>) = (sample.weights().map(f64::sqrt).collect(), self.rows.weights().collect());
        let mut at_rows = vec![0.0; residuals.len()];
        Influence::of_each_output(problem, solved, self.corners.map(|corners| &corners.probes), !levels.is_empty(), |output, influence| {
            let residuals = &mut residuals[output];
            // A partition can match a few levels exactly in ways that no linearisation shows.
            let coarse = self.plan.dividers.iter().any(|dividers| (1..32).contains(&dividers.len()));
            let sudden = coarse && solved.net.cells() > 1 && Errors::new(residuals, self.rows.weights()).rms() < 1e-3 * parent.errors[output].rms();
            let mut between = vec![0.0f64; sources.len()];
            for level in &levels {
                (self.go_on)()?;
                let own = level.iter().map(|&row| root_weights[row] * residuals[sources[row]]).collect();
                let (errors, independence) = influence.without_group(level, &own);
                for (&row, error) in level.iter().zip(errors.iter()) {
                    if let Some(misses) = parent.misses.get(output).filter(|_| independence < crate::knob("INTERP2", 1e-3) || sudden) {
                        between[row] = between[row].max(f64::from(misses[sources[row]]));
                    }
                    between[row] = between[row].max(crate::knob("BETWEEN", 0.2) * error.abs() / root_weights[row]);
                }
            }
            if let Some(corners) = self.corners {
                let overall = Errors::new(residuals, self.rows.weights()).rms().powi(2);
                let variance = |row: usize| (residuals[row].powi(2) / sources.binary_search(&row).map_or(1.0, |row| influence.independence(row))).max(overall);
                for (error, uncertainty) in at_probes[output].iter_mut().zip(corners.uncertainties(&influence.at_probes, variance)) {
                    *error = error.max(crate::knob("CORNER", 1.0) * uncertainty);
                }
            }
            for (row, &source) in sources.iter().enumerate() {
                residuals[source] /= influence.independence(row);
                if let Some(misses) = parent.misses.get(output).filter(|_| influence.independence(row) < crate::knob("INTERP", 0.003)) {
                    residuals[source] = residuals[source].abs().max(f64::from(misses[source])).copysign(residuals[source]);
                }
            }
            at_rows[output] = Errors::new(residuals, self.rows.weights()).rms();
            for (row, &source) in sources.iter().enumerate() {
                let (own, stands_for) = (residuals[source].powi(2), root_weights[row].powi(2) / weights[source]);
                residuals[source] = (own + (between[row].powi(2) - own).max(0.0) * stands_for).sqrt().copysign(residuals[source]);
            }
            Ok(())
        })?;
        Ok(at_rows)
    }

    fn assess(&self, problem: &Problem<'_>, solved: Solved<Rbf>, parent: &Stage) -> Watched<Stage> {
        let evaluator = Evaluator::new(solved.net.clone());
        let mut residuals = self.rows.residuals(&evaluator);
        let mut at_probes = self.corners.map_or(Vec::new(), |corners| corners.surprises(&evaluator, self.rows));
        let of_sample = |residuals: &Vec<f64>| {
            let picked: Vec<f64> = self.sample.sources.iter().map(|&row| residuals[row]).collect();
            Errors::new(&picked, self.sample.rows.weights()).rms()
        };
        let fitted = residuals.iter().map(of_sample).collect();
        let mut at_rows = Vec::new();
        if self.plan.validate {
            at_rows = self.leave_out(problem, &solved, parent, &mut residuals, &mut at_probes)?;
        }
        let mut errors: Vec<_> = residuals.iter().map(|residuals| Errors::new(residuals, self.rows.weights())).collect();
        if let Some(corners) = self.corners {
            errors.iter_mut().zip(&at_probes).for_each(|(errors, at_probes)| *errors = errors.pooled(Errors::new(at_probes, corners.weights())));
        }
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
        let ridge = (0..self.goal.len()).map(|output| evidence(problem, &solved, output).1).collect();
        let at_rows = if at_rows.is_empty() { errors.iter().map(Errors::rms).collect() } else { at_rows };
        let misses = residuals.iter().map(|residuals| residuals.iter().map(|residual| residual.abs() as f32).collect()).collect();
        Ok(Stage { at_rows, misses, ridge, net: solved.net, errors, fitted, squares, structure, damping: parent.damping, capped: false })
    }
}

/// A test of whether errors of rows that are next in order, and so close in space, agree in sign.
fn neighbour_correlation(residuals: &[f64]) -> f64 {
    let products = || residuals.windows(2).map(|pair| pair[0] * pair[1]);
    products().sum::<f64>() / products().map(|product| product * product).sum::<f64>().sqrt().max(f64::MIN_POSITIVE)
}

impl Stage {
    /// While the errors are not noise, no penalty may hide a term: a wave lives in high degrees alone.
    pub fn ceiling(&self) -> f64 {
        if self.structure > 4.0 { crate::knob("CEIL", 0.1) } else { f64::INFINITY }
    }

    /// What stands before the first net: errors as large as the outputs' spread.
    pub fn untrained(net: Net<Rbf>, damping: f64) -> Self {
        let errors = vec![Errors::new(&[1.0], std::iter::once(1.0)); net.outputs()];
        Self { at_rows: vec![1.0; net.outputs()], misses: Vec::new(), ridge: vec![1e-3; net.outputs()], fitted: vec![1.0; net.outputs()], net, errors, squares: Vec::new(), structure: 0.0, damping, capped: false }
    }
}
