//! One net of an ensemble: many small RBF cells, trained by Adam under a penalty on every parameter.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::adam::Learner;
use super::pass::{Pass, Shape};
use super::rows::Rows;
use super::watch::{GoOn, Watched};
use crate::kernels::{Block, dense, vectorised};
use crate::net::{Experts, Net};
use crate::partition::{Metric, Rbf};
use crate::polynomial::{Frame, Polynomial, Terms, terms};

/// How fast a cell's logit first falls with the squared distance, in all inputs together.
const STEEPNESS: f64 = 0.5;
/// By degree, a parameter's weight in the penalty.
const WEIGHTS: [f64; 3] = [0.1, 1.0, 1.0];

/// What every member of one ensemble has in common.
#[derive(Clone)]
pub(crate) struct Build {
    pub cells: usize,
    pub metric: Metric,
    /// In which the rows have zero mean and about unit spread.
    pub frame: Frame,
    pub varies: Vec<bool>,
    /// The penalty on the square of a parameter, beside the sum of squared errors.
    pub decay: f64,
    pub batch: usize,
}

pub(crate) struct Member<'a> {
    rows: &'a Rows,
    build: &'a Build,
    logits: Experts,
    experts: Experts,
    /// For each parameter, the curvature of its penalty.
    penalties: Vec<f64>,
    pass: Pass,
    basis: Block,
    order: Vec<usize>,
    random: Xoshiro256PlusPlus,
    go_on: GoOn<'a>,
}

impl<'a> Member<'a> {
    /// Each cell starts round and flat, at a random row.
    pub fn new(rows: &'a Rows, build: &'a Build, mut random: Xoshiro256PlusPlus, go_on: GoOn<'a>) -> Self {
        let Build { cells, metric, frame, varies, decay, .. } = build;
        let (gates, planes) = (
            metric.terms(varies),
            Terms::total_degree(1, &varies.iter().map(|&varies| 2 * u8::from(varies)).collect::<Vec<_>>()),
        );
        let (mut logits, mut experts, steepness) = (Vec::new(), Vec::new(), STEEPNESS / varies.len() as f64);
        for row in (0..*cells).map(|_| random.random_range(0..rows.len())) {
            let center: Vec<f64> = (0..rows.inputs())
                .map(|input| (rows.u(row, input) - frame.center[input]) / frame.radius[input])
                .collect();
            let of_term = |term: &Vec<u8>| match (terms::degree(term), term.iter().position(|&exponent| exponent == 1))
            {
                (0, _) => -steepness * center.iter().map(|t| t * t).sum::<f64>(),
                (1, Some(input)) => 2.0 * steepness * center[input],
                _ => 0.0,
            };
            logits.push(Polynomial {
                frame: frame.clone(),
                terms: gates.clone(),
                coefficients: vec![gates.list().iter().map(of_term).collect()],
            });
            let mut plane = Polynomial::zero(frame.clone(), planes.clone(), rows.outputs());
            plane
                .coefficients
                .iter_mut()
                .enumerate()
                .for_each(|(output, coefficients)| coefficients[0] = rows.y(row, output));
            experts.push(plane);
        }
        let strength = 2.0 * decay / (rows.len() * rows.outputs()) as f64;
        let on_gates =
            gates.list().iter().map(|term| strength * WEIGHTS[terms::degree(term)]).cycle().take(cells * gates.len());
        let on_planes = planes
            .list()
            .iter()
            .map(|term| strength * WEIGHTS[terms::degree(term)])
            .cycle()
            .take(cells * planes.len() * rows.outputs());
        let (logits, experts) = (Experts::new(&logits), Experts::new(&experts));
        let pass = Pass::new(Shape {
            inputs: rows.inputs(),
            outputs: rows.outputs(),
            cells: *cells,
            tape: 0,
            basis: experts.basis_len(),
        });
        let (penalties, basis) = (on_gates.chain(on_planes).collect(), Block::zeros(logits.basis_len()));
        Self { rows, build, logits, experts, penalties, pass, basis, order: (0..rows.len()).collect(), random, go_on }
    }

    pub fn net(&self) -> Net<Rbf> {
        Net {
            partition: Rbf::new(self.build.metric, self.logits.polynomials()),
            polynomials: self.experts.polynomials(),
        }
    }
}

impl Learner for Member<'_> {
    type Snapshot = ();

    fn sizes(&self) -> (usize, usize) {
        (self.logits.coefficients.len(), self.experts.coefficients.len())
    }

    fn begin_epoch(&mut self, _: f64) -> usize {
        self.order.shuffle(&mut self.random);
        self.build.batches(self.rows.len())
    }

    fn gradient(&mut self, batch: usize, gradient: &mut [f64]) -> Watched<f64> {
        (self.go_on)()?;
        let (pass, size) = (&mut self.pass, self.build.batch.min(self.order.len()));
        pass.load(self.rows, &self.order[batch * size..][..size], 1.0 / (size * self.rows.outputs()) as f64);
        let (own, rest) = gradient.split_at_mut(self.logits.coefficients.len());
        let (on_gates, on_planes) = self.penalties.split_at(own.len());
        for (gradient, penalties, values) in
            [(&mut *own, on_gates, &self.logits.coefficients), (&mut *rest, on_planes, &self.experts.coefficients)]
        {
            vectorised!(_ => gradient.iter_mut().zip(penalties).zip(values).for_each(|((slope, penalty), value)| *slope = penalty * value));
        }
        self.logits.fill(&pass.u, &mut self.basis, pass.rows);
        self.logits.values(0, &self.basis, &mut pass.weights, pass.rows);
        dense::softmax(&mut pass.weights, pass.rows);
        let loss = pass.blend(&self.experts, rest);
        self.logits.add_gradient(0, &self.basis, &pass.pulls, pass.rows, own);
        Ok(loss)
    }

    /// A solve would fit the noise that the penalty and the small steps keep out.
    fn solve(&mut self, _: f64) -> Watched<()> {
        Ok(())
    }

    fn step(&mut self, step: &mut [f64]) {
        let (own, rest) = step.split_at(self.logits.coefficients.len());
        for (values, step) in [(&mut self.logits.coefficients, own), (&mut self.experts.coefficients, rest)] {
            vectorised!(_ => values.iter_mut().zip(step).for_each(|(value, step)| *value += step));
        }
    }

    fn snapshot(&mut self) {}
}

impl Build {
    /// Whole batches in an epoch. The rows left over differ from one to the next.
    pub fn batches(&self, rows: usize) -> usize {
        (rows / self.batch).clamp(1, 64)
    }
}
