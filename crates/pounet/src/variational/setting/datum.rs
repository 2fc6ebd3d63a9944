//! A field that is ready to be sampled, and whose faults name it and the point.

use rayon::prelude::*;

use crate::error::{Error, Result, require};
use crate::formula::Formula;
use crate::limits::MAX_VALUE;
use crate::variational::problem::{Field, FieldFunction};

/// Points of a formula that one thread takes at a time.
const TASK: usize = 4096;

enum Source<'a> {
    Number(f64),
    Formula(Formula),
    Function(&'a FieldFunction<'a>),
}

pub(in crate::variational) struct Datum<'a> {
    place: String,
    inputs: Vec<&'a str>,
    source: Source<'a>,
    positive: bool,
}

impl<'a> Datum<'a> {
    pub fn new(field: &'a Field<'a>, place: String, inputs: &[&'a str], positive: bool) -> Result<Self> {
        let source = match field {
            Field::Number(number) => Source::Number(*number),
            Field::Function(function) => Source::Function(function),
            Field::Formula(text) => {
                let formula =
                    Formula::new(text, inputs).map_err(|cause| Error::Problem(format!("{place}: {cause}")))?;
                if formula.is_constant() {
                    Source::Number(formula.eval(&vec![0.0; inputs.len()])?[0])
                } else {
                    Source::Formula(formula)
                }
            }
        };
        let datum = Self { place, inputs: inputs.to_vec(), source, positive };
        datum.constant().map_or(Ok(()), |value| datum.check(value, &[]))?;
        Ok(datum)
    }

    pub fn constant(&self) -> Option<f64> {
        if let Source::Number(number) = self.source { Some(number) } else { None }
    }

    pub fn may_jump(&self) -> bool {
        match &self.source {
            Source::Number(_) => false,
            Source::Formula(formula) => formula.may_jump(),
            Source::Function(_) => true,
        }
    }

    /// The values at some points, whatever they are.
    pub fn unchecked(&self, x: &[f64]) -> Result<Vec<f64>> {
        let (inputs, points) = (self.inputs.len(), x.len() / self.inputs.len());
        let values = match &self.source {
            _ if points == 0 => Vec::new(),
            Source::Number(number) => vec![*number; points],
            Source::Formula(formula) if points <= TASK => formula.eval(x)?,
            Source::Formula(formula) => {
                x.par_chunks(TASK * inputs).map(|x| formula.eval(x)).collect::<Result<Vec<_>>>()?.concat()
            }
            Source::Function(function) => function(x).map_err(Error::Function)?,
        };
        require!(values.len() == points, Problem: "{} gave {} values for {points} points", self.place, values.len());
        Ok(values)
    }

    pub fn at(&self, x: &[f64]) -> Result<Vec<f64>> {
        let values = self.unchecked(x)?;
        let stray = values.iter().position(|&value| !self.allows(value));
        stray.map_or(Ok(()), |point| self.check(values[point], &x[point * self.inputs.len()..]))?;
        Ok(values)
    }

    fn allows(&self, value: f64) -> bool {
        value.abs() <= MAX_VALUE.sqrt() && (value > 0.0 || !self.positive)
    }

    pub fn check(&self, value: f64, point: &[f64]) -> Result<()> {
        let at: Vec<String> = self.inputs.iter().zip(point).map(|(name, x)| format!("{name} = {x:?}")).collect();
        let at = if at.is_empty() { String::new() } else { format!(" at {}", at.join(", ")) };
        let needed = if value <= 0.0 && self.positive { "positive" } else { "finite, and within ±1e150" };
        require!(self.allows(value), Problem: "{} must be {needed}, but is {value:?}{at}", self.place);
        Ok(())
    }
}
