//! The values that a function has given, and the one place that asks it for more.

use std::collections::HashMap;

use crate::error::{Error, Result, require};
use crate::limits::MAX_OUTPUTS;

/// Why a function failed.
pub type FunctionError = Box<dyn std::error::Error + Send + Sync>;

/// A function of batches. It gets points one after another, and pushes a row of outputs for each in
/// turn. Rows that it pushes before it fails are kept.
pub type BatchFunction<'a> = &'a mut (dyn FnMut(&[f64], &mut Batch) -> Result<(), FunctionError> + Send);

/// The outputs of one call.
#[derive(Debug, Default)]
pub struct Batch {
    values: Vec<f64>,
    widths: Vec<usize>,
}

impl Batch {
    /// Adds the outputs at the next point.
    pub fn push(&mut self, outputs: &[f64]) {
        self.values.extend_from_slice(outputs);
        self.widths.push(outputs.len());
    }
}

/// Points at which a function is known. A run adds to them as it goes, whether it succeeds or not, and
/// never asks for one that is here already.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    x: Vec<f64>,
    y: Vec<f64>,
    /// The row of each point, by its bits.
    rows: HashMap<Vec<u64>, usize>,
}

fn key(point: &[f64]) -> Vec<u64> {
    point.iter().map(|x| (x + 0.0).to_bits()).collect()
}

impl Samples {
    /// No samples yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Records the outputs at a point, unless it is known.
    pub fn insert(&mut self, point: &[f64], outputs: &[f64]) -> Result<()> {
        let (shape, expected) = ((point.len(), outputs.len()), self.shape().unwrap_or((point.len(), outputs.len())));
        require!(
            shape == expected,
            Data: "the inputs and outputs at {point:?} number {shape:?}, but at earlier points {expected:?}"
        );
        require!(
            (1..=MAX_OUTPUTS).contains(&outputs.len()),
            Data: "a function must have from 1 to {MAX_OUTPUTS} outputs, not {}",
            outputs.len()
        );
        require!(
            point.iter().chain(outputs).all(|value| value.is_finite()),
            Data: "the sample {outputs:?} at {point:?} is not finite"
        );
        let row = self.len();
        if *self.rows.entry(key(point)).or_insert(row) == row {
            self.x.extend_from_slice(point);
            self.y.extend_from_slice(outputs);
        }
        Ok(())
    }

    /// How many points there are.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// How many inputs and outputs each point has, once there is one.
    pub fn shape(&self) -> Option<(usize, usize)> {
        self.x.len().checked_div(self.len()).zip(self.y.len().checked_div(self.len()))
    }

    /// The points, one after another.
    pub fn x(&self) -> &[f64] {
        &self.x
    }

    /// Their outputs, one row after another.
    pub fn y(&self) -> &[f64] {
        &self.y
    }

    pub(super) fn get(&self, point: &[f64]) -> Option<&[f64]> {
        let (_, outputs) = self.shape()?;
        Some(&self.y[self.rows.get(&key(point))? * outputs..][..outputs])
    }
}

/// Asks a function for what is not known yet, and counts what that costs.
pub(super) struct Caller<'a> {
    pub function: BatchFunction<'a>,
    pub samples: &'a mut Samples,
    pub names: &'a [String],
    pub calls: usize,
    pub budget: usize,
}

impl Caller<'_> {
    /// Points that are kept back for the last check.
    pub fn reserve(&self) -> usize {
        (self.budget / 6).min(128 * self.names.len())
    }

    /// Points that may still be asked for, apart from the reserve.
    pub fn allowance(&self) -> usize {
        (self.budget - self.calls).saturating_sub(self.reserve())
    }

    /// The outputs at distinct points, one row after another.
    pub fn values(&mut self, x: &[f64]) -> Result<Vec<f64>> {
        let inputs = self.names.len();
        let unknown: Vec<f64> =
            x.chunks(inputs).filter(|point| self.samples.get(point).is_none()).flatten().copied().collect();
        if !unknown.is_empty() {
            self.ask(&unknown)?;
        }
        Ok(x.chunks(inputs).filter_map(|point| self.samples.get(point)).flatten().copied().collect())
    }

    fn ask(&mut self, x: &[f64]) -> Result<()> {
        let (mut batch, count) = (Batch::default(), x.len() / self.names.len());
        self.calls += count;
        let outcome = (self.function)(x, &mut batch).map_err(Error::Function);
        // Of a batch with too many rows, nobody can say which belongs where.
        require!(batch.widths.len() <= count, Data: "the function gave {} values for {count} points", batch.widths.len());
        let (mut rest, mut first_fault) = (batch.values.as_slice(), Ok(()));
        for (point, &width) in x.chunks(self.names.len()).zip(&batch.widths) {
            let outputs = rest.split_off(..width).unwrap_or_default();
            let place = || {
                self.names.iter().zip(point).map(|(name, x)| format!("{name} = {x:?}")).collect::<Vec<_>>().join(", ")
            };
            first_fault = first_fault.and(
                match outputs.iter().find(|value| value.is_nan() || value.abs() > crate::limits::MAX_VALUE) {
                    Some(value) => Err(Error::Data(format!("the function gave {value:?} at {}", place()))),
                    None => self.samples.insert(point, outputs),
                },
            );
        }
        outcome.and(first_fault)?;
        require!(batch.widths.len() == count, Data: "the function gave {} values for {count} points", batch.widths.len());
        Ok(())
    }
}
