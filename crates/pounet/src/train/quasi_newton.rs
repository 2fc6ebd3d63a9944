//! Variable projection for a loss that is no sum of squares: limited-memory BFGS steps on the partition
//! (Nocedal 1980), with the coefficients solved for after each.

use std::collections::VecDeque;

use faer::Col;

use super::adam::Learner;
use super::watch::Watched;
use crate::report::StopReason;

const MEMORY: usize = 30;
const HALVINGS: usize = 12;
/// The longest step in any one parameter. All are logarithms.
const LONGEST: f64 = 1.0;

pub(crate) struct QuasiNewton<L> {
    learner: L,
    /// The loss and its gradient where the learner stands.
    position: Option<(f64, Col<f64>)>,
    /// Recent steps, each with the change of gradient that it made.
    memory: VecDeque<(Col<f64>, Col<f64>)>,
}

impl<L: Learner + Clone> QuasiNewton<L> {
    pub fn new(learner: L) -> Self {
        Self { learner, position: None, memory: VecDeque::new() }
    }

    fn measure(learner: &mut L) -> Watched<(f64, Col<f64>)> {
        let mut gradient = vec![0.0; learner.sizes().0];
        learner.solve(0.0)?;
        Ok((learner.gradient(0, &mut gradient)?, Col::from_iter(gradient)))
    }

    /// Takes a step that lowers the loss, and returns that loss and the net.
    pub fn epoch(&mut self) -> Watched<(f64, L::Snapshot)> {
        let (loss, gradient) = self.position.take().map_or_else(|| Self::measure(&mut self.learner), Ok)?;
        loop {
            let mut step = self.direction(&gradient);
            step *= (LONGEST / step.norm_max()).min(if self.memory.is_empty() { 0.1 / step.norm_max() } else { 1.0 });
            for _ in (0..HALVINGS).take_while(|_| gradient.norm_max() > 0.0) {
                let mut trial = self.learner.clone();
                trial.step(&mut step.iter().copied().collect::<Vec<_>>());
                let (lower, slope) = Self::measure(&mut trial)?;
                if lower < loss + (1e-4 * (gradient.transpose() * &step)).min(-1e-14 * loss.abs()) {
                    let change = &slope - &gradient;
                    if change.transpose() * &step > 0.0 {
                        self.memory.push_front((step, change));
                        self.memory.truncate(MEMORY);
                    }
                    (self.learner, self.position) = (trial, Some((lower, slope)));
                    return Ok((lower, self.learner.snapshot()));
                }
                step *= 0.4;
            }
            if self.memory.is_empty() {
                return Err(StopReason::FixedSize);
            }
            self.memory.clear();
        }
    }

    fn direction(&self, gradient: &Col<f64>) -> Col<f64> {
        let (mut direction, mut shares) = (-gradient, Vec::new());
        for (step, change) in &self.memory {
            shares.push((step.transpose() * &direction) / (step.transpose() * change));
            direction -= change * shares[shares.len() - 1];
        }
        self.memory
            .front()
            .iter()
            .for_each(|(step, change)| direction *= (step.transpose() * change) / change.squared_norm_l2());
        for ((step, change), share) in self.memory.iter().zip(shares).rev() {
            direction += step * (share - (change.transpose() * &direction) / (step.transpose() * change));
        }
        direction
    }
}
