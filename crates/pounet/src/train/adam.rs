//! The two trainers that follow gradients: Adam on every parameter, and LSGD (Cyr et al. 2020), which
//! solves for the coefficients and gives Adam the partition alone.

use super::watch::Watched;
use crate::kernels::vectorised;

/// Kingma and Ba's constants.
const MEAN_DECAY: f64 = 0.9;
const SQUARE_DECAY: f64 = 0.999;
const EPSILON: f64 = 1e-8;
/// Keeps the moments of an idle parameter from decaying into subnormal numbers, which are slow.
const FLOOR: f64 = 1e-140;
/// An annealed learning rate ends at this share of its start.
const ANNEALED: f64 = 1e-3;

/// Keeps the coefficients that a steady run starts from small.
const FIRST_RIDGE: f64 = 0.1;

/// A loss that is quadratic in the coefficients, with the net that is being trained on it. Parameters
/// are the partition's, then the coefficients.
pub(crate) trait Learner {
    type Snapshot;
    /// How many parameters the partition has, and how many coefficients there are.
    fn sizes(&self) -> (usize, usize);
    /// Starts an epoch when this share of the run is done, and says how many batches it has.
    fn begin_epoch(&mut self, done: f64) -> usize;
    /// Writes the gradient of one batch in as many parameters as there is room for, and returns that
    /// batch's share of the epoch's loss.
    fn gradient(&mut self, batch: usize, gradient: &mut [f64]) -> Watched<f64>;
    /// Sets the coefficients that minimise the loss plus `ridge` times the sum of their squares.
    fn solve(&mut self, ridge: f64) -> Watched<()>;
    /// Adds `step` to the first parameters.
    fn step(&mut self, step: &mut [f64]);
    fn snapshot(&mut self) -> Self::Snapshot;
}

/// LSGD's two phases: a ridge that shrinks whenever the loss stalls, and then none.
#[derive(Clone, Copy)]
pub(crate) struct Phases {
    pub ridge: f64,
    pub decay: f64,
    pub patience: usize,
    /// The length of the first phase.
    pub epochs: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub epochs: usize,
    pub learning_rate: f64,
    /// Whether the rate rises over the first epochs, and falls over the second half, and Adam starts
    /// and ends with a solve.
    pub steady: bool,
    /// With these it is LSGD.
    pub phases: Option<Phases>,
}

/// A run of either trainer.
pub(crate) struct Descent<L> {
    pub learner: L,
    schedule: Schedule,
    epoch: usize,
    /// The least loss so far, and the epochs since it or since the ridge last shrank.
    record: (f64, usize),
    gradient: Vec<f64>,
    moments: Moments,
}

impl<L: Learner> Descent<L> {
    pub fn new(learner: L, schedule: Schedule) -> Self {
        let (partition, coefficients) = learner.sizes();
        let zeros = vec![0.0; partition + if schedule.phases.is_some() { 0 } else { coefficients }];
        let moments = Moments { mean: zeros.clone(), square: zeros.clone(), unseen: (1.0, 1.0) };
        Self { learner, schedule, epoch: 0, record: (f64::INFINITY, 0), gradient: zeros, moments }
    }

    /// Runs an epoch, and returns its loss and the net that it ends with.
    pub fn epoch(&mut self) -> Watched<(f64, L::Snapshot)> {
        let done = (self.epoch + 1) as f64 / self.schedule.epochs as f64;
        let (rate, batches, mut loss) = (self.rate(done), self.learner.begin_epoch(done), 0.0);
        if let Some(Phases { ridge, epochs, .. }) = self.schedule.phases {
            // The step comes first, so that an epoch ends on coefficients that suit its partition.
            if self.epoch > 0 {
                self.step(rate);
            }
            self.learner.solve(if self.epoch < epochs { ridge } else { 0.0 })?;
            loss = self.learner.gradient(0, &mut self.gradient)?;
        } else {
            if self.schedule.steady && self.epoch == 0 {
                self.learner.solve(FIRST_RIDGE)?;
            }
            for batch in 0..batches {
                loss += self.learner.gradient(batch, &mut self.gradient)?;
                self.step(rate);
            }
            if self.schedule.steady && done >= 1.0 {
                self.learner.solve(0.0)?;
            }
        }
        self.epoch += 1;
        self.record = if loss < self.record.0 { (loss, 0) } else { (self.record.0, self.record.1 + 1) };
        if let Some(phases) = self.schedule.phases.as_mut().filter(|phases| self.record.1 >= phases.patience) {
            (phases.ridge, self.record.1) = (phases.ridge * phases.decay, 0);
        }
        Ok((loss, self.learner.snapshot()))
    }

    fn rate(&self, done: f64) -> f64 {
        let share = (20.0 * done).min(1.0) * ANNEALED.powf((2.0 * done - 1.0).max(0.0).powi(2));
        self.schedule.learning_rate * if self.schedule.steady { share } else { 1.0 }
    }

    fn step(&mut self, rate: f64) {
        self.moments.turn_into_step(&mut self.gradient, rate);
        self.learner.step(&mut self.gradient);
    }
}

struct Moments {
    mean: Vec<f64>,
    square: Vec<f64>,
    /// The weight that each average still gives to its start at zero.
    unseen: (f64, f64),
}

impl Moments {
    fn turn_into_step(&mut self, gradient: &mut [f64], rate: f64) {
        self.unseen = ((self.unseen.0 * MEAN_DECAY).max(FLOOR), (self.unseen.1 * SQUARE_DECAY).max(FLOOR));
        let root = (1.0 - self.unseen.1).sqrt();
        let (scale, epsilon) = (-rate * root / (1.0 - self.unseen.0), EPSILON * root);
        vectorised!(_ => for ((slope, mean), square) in gradient.iter_mut().zip(&mut self.mean).zip(&mut self.square) {
            let lifted = *slope + FLOOR;
            *mean += (1.0 - MEAN_DECAY) * (lifted - *mean);
            *square += (1.0 - SQUARE_DECAY) * (lifted * lifted - *square);
            *slope = scale * *mean / (square.sqrt() + epsilon);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_follow_the_published_formula() {
        let mut moments = Moments { mean: vec![0.0], square: vec![0.0], unseen: (1.0, 1.0) };
        let (mut mean, mut square) = (0.0, 0.0);
        for count in 1..50 {
            let slope = 1e-6 * f64::from(count).sin();
            (mean, square) = (0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope * slope);
            let expected =
                -0.05 * mean / (1.0 - 0.9f64.powi(count)) / ((square / (1.0 - 0.999f64.powi(count))).sqrt() + 1e-8);
            let mut step = [slope];
            moments.turn_into_step(&mut step, 0.05);
            assert!((step[0] - expected).abs() < 1e-13);
        }
    }
}
