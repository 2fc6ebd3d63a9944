//! The mean squared error on a table, as a loss for the gradient trainers.

use std::sync::atomic::AtomicU64;

use faer::{Col, Mat};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::adam::Learner;
use super::basis::{Basis, Monomials};
use super::design::LeastSquares;
use super::factor::Factor;
use super::linear::{normal_equations, solve_with};
use super::normalise::Normaliser;
use super::pass::{Pass, Shape};
use super::rows::Rows;
use super::watch::{GoOn, Watched};
use crate::kernels::BLOCK;
use crate::net::{Experts, Net};
use crate::partition::{Layers, Learned, Partition};

/// Rows that go through the net together. Fewer would spend longer on the sums across lanes.
const PASS: usize = 128;
/// Rows of a batch that are worth a task of their own, and the most tasks.
const TASK: usize = 512;
const MOST_TASKS: usize = 16;
/// Rows whose statistics are folded into a normalised network.
const FOLDING_ROWS: usize = 8192;
/// With no ridge, this share of the mean squared error still keeps the coefficients of an empty cell small.
const LEAST_RIDGE: f64 = 1e-6;

/// What is trained.
#[derive(Clone)]
pub(crate) enum Form {
    Blend(Learned, Experts),
    Baseline(Layers),
}

impl Form {
    fn layers(&self) -> Option<&Layers> {
        match self {
            Self::Blend(partition, _) => partition.layers(),
            Self::Baseline(layers) => Some(layers),
        }
    }

    fn layers_mut(&mut self) -> Option<&mut Layers> {
        match self {
            Self::Blend(Learned::ResNet(layers, ..), _) | Self::Baseline(layers) => Some(layers),
            Self::Blend(..) => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub batch_size: usize,
    pub basis: Basis,
    pub batch_norm: bool,
    pub crispness: f64,
}

pub(crate) struct Regression<'a> {
    rows: &'a Rows,
    pub(super) form: Form,
    settings: Settings,
    monomials: Option<Monomials>,
    pub(super) normaliser: Option<Normaliser>,
    /// The rows in this epoch's order.
    order: Vec<usize>,
    random: Xoshiro256PlusPlus,
    tasks: Vec<Task>,
    shape: Shape,
    /// The last epoch's loss, which sets the scale of the penalties, and this one's so far.
    losses: (f64, f64),
    /// What the penalty charges for each cell's weight, and what it repays for the squares of the weights.
    pub(super) penalty: (Vec<f64>, f64),
    go_on: GoOn<'a>,
}

/// One thread's part of a batch.
struct Task {
    passes: Vec<Pass>,
    gradient: Vec<f64>,
    /// Each cell's share of the rows so far in this epoch.
    usage: Vec<f64>,
}

impl<'a> Regression<'a> {
    /// The form's coefficients are read as those of the chosen basis.
    pub fn new(
        rows: &'a Rows,
        mut form: Form,
        settings: Settings,
        random: Xoshiro256PlusPlus,
        go_on: GoOn<'a>,
    ) -> Self {
        let (mut monomials, tape) = (None, form.layers().map_or(0, |layers| layers.architecture.tape_len()));
        let (cells, basis) = match &mut form {
            Form::Blend(partition, experts) => {
                monomials = (settings.basis == Basis::Taylor).then(|| Monomials::new(&experts.polynomials()[0].terms));
                monomials.iter().for_each(|monomials| monomials.to_chebyshev(&mut experts.coefficients));
                (partition.cells(), experts.basis_len())
            }
            Form::Baseline(_) => (rows.outputs(), 0),
        };
        let settings = Settings { batch_size: settings.batch_size.min(rows.len()), ..settings };
        let shape = Shape { inputs: rows.inputs(), outputs: rows.outputs(), cells, tape, basis };
        let count = if settings.batch_norm { 1 } else { (settings.batch_size / TASK).clamp(1, MOST_TASKS) };
        let task = |_| Task { passes: vec![Pass::new(shape)], gradient: Vec::new(), usage: vec![0.0; cells] };
        let mut this = Self {
            rows,
            form,
            settings,
            monomials,
            normaliser: None,
            order: (0..rows.len()).collect(),
            random,
            tasks: (0..count).map(task).collect(),
            shape,
            losses: (1.0, 1.0),
            penalty: (vec![0.0; cells], 0.0),
            go_on,
        };
        if settings.batch_norm {
            let count = this.load_for_folding();
            this.normaliser =
                this.form.layers_mut().map(|layers| Normaliser::new(layers, &mut this.tasks[0].passes[..count]));
        }
        this
    }

    /// Loads an even choice of the rows, and says how many passes hold them.
    fn load_for_folding(&mut self) -> usize {
        let step = self.rows.len().div_ceil(FOLDING_ROWS.max(self.settings.batch_size));
        load_all(
            &mut self.tasks[0].passes,
            self.shape,
            self.rows,
            &(0..self.rows.len()).step_by(step).collect::<Vec<_>>(),
            0.0,
        )
    }

    /// From a network's outputs to the pulls on them, or for other partitions all the way.
    fn head(
        form: &Form,
        pass: &mut Pass,
        (prices, sharing): &(Vec<f64>, f64),
        usage: &mut [f64],
        gradient: (&mut [f64], &mut [f64]),
    ) -> f64 {
        let Form::Blend(partition, experts) = form else { return pass.compare() };
        match partition {
            Learned::ResNet(_, gate, _) => gate.apply(&mut pass.weights, pass.rows),
            _ => partition.weights(&pass.u, &mut pass.weights),
        }
        let loss = pass.blend(experts, gradient.1);
        if *sharing > 0.0 {
            pass.penalise(prices, *sharing, usage);
        }
        match partition {
            Learned::ResNet(_, gate, _) => gate.pull_back(&pass.weights, &mut pass.pulls, pass.rows),
            _ => partition.add_gradient(&pass.u, &pass.weights, &pass.pulls, pass.rows, gradient.0),
        }
        loss
    }
}

fn load_all(passes: &mut Vec<Pass>, shape: Shape, rows: &Rows, picks: &[usize], factor: f64) -> usize {
    let count = picks.len().div_ceil(BLOCK);
    passes.resize_with(passes.len().max(count), || Pass::new(shape));
    passes.iter_mut().zip(picks.chunks(BLOCK)).for_each(|(pass, picks)| pass.load(rows, picks, factor));
    count
}

impl Learner for Regression<'_> {
    type Snapshot = Form;

    fn sizes(&self) -> (usize, usize) {
        let gains = self.normaliser.as_ref().map_or(0, |normaliser| normaliser.gains.len());
        match &self.form {
            Form::Blend(partition, experts) => (partition.n_params() + gains, experts.coefficients.len()),
            Form::Baseline(layers) => (layers.parameters.len() + gains, 0),
        }
    }

    fn begin_epoch(&mut self, done: f64) -> usize {
        let batches = self.rows.len().div_ceil(self.settings.batch_size);
        if batches > 1 {
            self.order.shuffle(&mut self.random);
        }
        self.losses = (self.losses.1, 0.0);
        // The penalty is `1 − Σ φ²` at each row, plus the root of each cell's share of the rows, here
        // linearised. Its strength follows the loss, so that it never outweighs the fit, and it sets in
        // after a third of the run, when the cells have found their places.
        let strength = self.settings.crispness * self.losses.0.min(1.0) * (3.0 * done - 1.0).clamp(0.0, 1.0);
        let mut usage = vec![0.0; self.shape.cells];
        for task in &mut self.tasks {
            usage.iter_mut().zip(&mut task.usage).for_each(|(total, part)| *total += std::mem::take(part));
        }
        let all = usage.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        self.penalty = (usage.iter().map(|used| 0.5 * strength / (used / all + 1e-6).sqrt()).collect(), strength);
        batches
    }

    fn gradient(&mut self, batch: usize, gradient: &mut [f64]) -> Watched<f64> {
        let (size, own, shape) = (self.settings.batch_size, self.sizes().0, self.shape);
        let Self { rows, form, penalty, go_on, order, tasks, normaliser, monomials, losses, .. } = self;
        let picks = &order[batch * size..order.len().min((batch + 1) * size)];
        let factor = 1.0 / (picks.len() * rows.outputs()) as f64;
        let add_part = |task: &mut Task, picks: &[usize], gradient: &mut [f64]| {
            let (pass, (own, coefficients), mut loss) = (&mut task.passes[0], gradient.split_at_mut(own), 0.0);
            for picks in picks.chunks(PASS) {
                go_on()?;
                pass.load(rows, picks, factor);
                form.layers()
                    .iter()
                    .for_each(|layers| layers.forward(&pass.u, &mut pass.tape, &mut pass.weights, pass.rows));
                loss += Self::head(form, pass, penalty, &mut task.usage, (own, coefficients));
                form.layers()
                    .iter()
                    .for_each(|layers| layers.add_gradient(&mut pass.tape, &mut pass.pulls, pass.rows, own));
            }
            Ok(loss)
        };
        gradient.fill(0.0);
        let mut loss = 0.0;
        if let (Some(normaliser), Some(layers)) = (normaliser, form.layers()) {
            go_on()?;
            let (Task { passes, usage, .. }, (own, coefficients)) = (&mut tasks[0], gradient.split_at_mut(own));
            let count = load_all(passes, shape, rows, picks, factor);
            normaliser.forward(layers, &mut passes[..count]);
            loss = passes[..count]
                .iter_mut()
                .map(|pass| Self::head(form, pass, penalty, usage, (own, coefficients)))
                .sum();
            normaliser.add_gradient(layers, &mut passes[..count], own);
        } else if let [task] = &mut tasks[..] {
            loss = add_part(task, picks, gradient)?;
        } else {
            let each = picks.len().div_ceil(tasks.len()).next_multiple_of(PASS);
            let part = |(task, picks): (&mut Task, &[usize])| {
                let mut part = std::mem::take(&mut task.gradient);
                part.clear();
                part.resize(gradient.len(), 0.0);
                let loss = add_part(task, picks, &mut part);
                task.gradient = part;
                loss
            };
            let losses: Vec<Watched<f64>> = tasks.par_iter_mut().zip(picks.par_chunks(each)).map(part).collect();
            for (task, part) in tasks.iter().zip(losses) {
                loss += part?;
                gradient.iter_mut().zip(&task.gradient).for_each(|(total, part)| *total += part);
            }
        }
        if let Some(monomials) = monomials.as_ref().filter(|_| gradient.len() > own) {
            monomials.pull_back(&mut gradient[own..]);
        }
        loss *= picks.len() as f64 / rows.len() as f64;
        losses.1 += loss;
        Ok(loss)
    }

    fn solve(&mut self, ridge: f64) -> Watched<()> {
        let Form::Blend(partition, experts) = self.snapshot() else { return Ok(()) };
        let (net, outputs) = (Net { partition, polynomials: experts.polynomials() }, self.rows.outputs());
        let (terms, work) = (net.n_terms(), &AtomicU64::new(0));
        let least = vec![LEAST_RIDGE * self.losses.0.min(1.0); outputs];
        let problem = LeastSquares {
            rows: self.rows,
            ridge: least,
            ceiling: 1.0,
            enough: Vec::new(),
            precise: false,
            work,
            go_on: self.go_on,
        };
        let coefficients = if ridge > 0.0 {
            let (gram, targets) = normal_equations(&problem, &net)?;
            let in_basis = |mut values: Vec<f64>| {
                self.monomials.iter().for_each(|monomials| monomials.pull_back(&mut values));
                values
            };
            let half = in_basis(
                (0..terms * terms)
                    .map(|at| gram[((at % terms).max(at / terms), (at % terms).min(at / terms))])
                    .collect(),
            );
            let gram = in_basis((0..terms * terms).map(|at| half[at % terms * terms + at / terms]).collect());
            let factor = Factor::new(Mat::from_fn(terms, terms, |i, j| gram[j * terms + i]).as_ref(), |_| ridge);
            let of_output = |output| {
                factor.solve(Col::from_iter(in_basis(targets.col_as_slice(output)[..terms].to_vec())).as_ref())
            };
            let mut coefficients: Vec<f64> =
                (0..outputs).flat_map(|output| of_output(output).iter().copied().collect::<Vec<_>>()).collect();
            self.monomials.iter().for_each(|monomials| monomials.to_chebyshev(&mut coefficients));
            coefficients
        } else {
            let solved = solve_with(&problem, net, Some(&Col::ones(terms)))?;
            (0..outputs).flat_map(|output| solved.net.coefficients(output)).collect()
        };
        if let Form::Blend(_, experts) = &mut self.form {
            experts.coefficients = coefficients;
        }
        Ok(())
    }

    fn step(&mut self, step: &mut [f64]) {
        let (mut own, coefficients) = step.split_at_mut(self.sizes().0);
        if let Some(Normaliser { gains, .. }) = &mut self.normaliser {
            let on_gains;
            (own, on_gains) = own.split_at_mut(own.len() - gains.len());
            gains.iter_mut().zip(on_gains).for_each(|(gain, step)| *gain += *step);
        }
        match &mut self.form {
            Form::Blend(partition, experts) => {
                partition.step(own);
                self.monomials.iter().for_each(|monomials| monomials.to_chebyshev(coefficients));
                experts.coefficients.iter_mut().zip(coefficients).for_each(|(coefficient, step)| *coefficient += *step);
            }
            Form::Baseline(layers) => layers.step(0, own),
        }
    }

    fn snapshot(&mut self) -> Form {
        let mut form = self.form.clone();
        if self.normaliser.is_some() {
            let count = self.load_for_folding();
            if let (Some(normaliser), Some(layers)) = (&mut self.normaliser, form.layers_mut()) {
                *layers = normaliser.forward(layers, &mut self.tasks[0].passes[..count]);
            }
        }
        form
    }
}
