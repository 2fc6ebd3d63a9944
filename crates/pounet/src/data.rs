//! A table of inputs and outputs, borrowed from the caller.

use std::collections::HashSet;

use crate::error::{Error, Result, require};
use crate::limits::{MAX_INPUTS, MAX_OUTPUTS, MAX_TILE_ROWS, MAX_VALUE};

/// Rows of inputs and outputs, each stored row after row, with optional weights and names.
#[derive(Clone, Debug)]
pub struct Data<'a> {
    pub(crate) x: &'a [f64],
    pub(crate) y: &'a [f64],
    pub(crate) weights: Option<&'a [f64]>,
    pub(crate) groups: Option<&'a [u64]>,
    pub(crate) input_names: Vec<String>,
    pub(crate) output_names: Vec<String>,
    pub(crate) output_axis: bool,
    pub(crate) validation: Option<(&'a [f64], &'a [f64])>,
    pub(crate) gradients: Option<&'a [f64]>,
    /// Rows that were given no weight, and that the domain still covers.
    pub(crate) outliers: &'a [usize],
    pub(crate) weight_name: String,
}

impl<'a> Data<'a> {
    /// A table with `inputs` numbers a row in `x` and `outputs` numbers a row in `y`.
    ///
    /// The columns are called `x0`, `x1`, … and `y0`, `y1`, …, or `x` and `y` where there is one.
    pub fn new(x: &'a [f64], inputs: usize, y: &'a [f64], outputs: usize) -> Result<Self> {
        require!((1..=MAX_INPUTS).contains(&inputs), Data: "there must be from 1 to {MAX_INPUTS} inputs, not {inputs}");
        require!((1..=MAX_OUTPUTS).contains(&outputs), Data: "there must be from 1 to {MAX_OUTPUTS} outputs, not {outputs}");
        require!(x.len().is_multiple_of(inputs), Data: "x has {} values, which do not make rows of {inputs}", x.len());
        require!(y.len().is_multiple_of(outputs), Data: "y has {} values, which do not make rows of {outputs}", y.len());
        require!(
            x.len() / inputs == y.len() / outputs,
            Data: "x has {} rows but y has {}",
            x.len() / inputs,
            y.len() / outputs
        );
        require!(x.len() / inputs <= MAX_TILE_ROWS, Data: "a table in memory may have at most {MAX_TILE_ROWS} rows");
        require!(!x.is_empty(), Data: "the table has no rows");
        let names = |stem: &str, count| {
            (0..count).map(|i| if count == 1 { stem.to_owned() } else { format!("{stem}{i}") }).collect()
        };
        Ok(Self {
            x,
            y,
            weights: None,
            groups: None,
            validation: None,
            gradients: None,
            outliers: &[],
            input_names: names("x", inputs),
            output_names: names("y", outputs),
            output_axis: outputs > 1,
            weight_name: "weights".into(),
        })
    }

    /// Gives each row a weight: one of weight 2 counts as two, and one of weight 0 is ignored.
    pub fn with_weights(mut self, weights: &'a [f64]) -> Result<Self> {
        require!(weights.len() == self.rows(), Data: "there are {} weights for {} rows", weights.len(), self.rows());
        self.weights = Some(weights);
        Ok(self)
    }

    /// Gives each row the number of its run or track. The rows of a group are held out together.
    pub fn with_groups(self, groups: &'a [u64]) -> Result<Self> {
        require!(groups.len() == self.rows(), Data: "groups has {} labels for {} rows", groups.len(), self.rows());
        Ok(Self { groups: Some(groups), ..self })
    }

    /// Gives other rows to measure the errors on, so that every row of the table is trained on.
    pub fn with_validation(self, x: &'a [f64], y: &'a [f64]) -> Result<Self> {
        Self::new(x, self.inputs(), y, self.outputs()).map_err(in_validation)?;
        Ok(Self { validation: Some((x, y)), ..self })
    }

    /// Gives each row's derivatives too: for each output, one for each input.
    pub fn with_gradients(self, gradients: &'a [f64]) -> Result<Self> {
        let width = self.inputs() * self.outputs();
        require!(
            gradients.len() == self.rows() * width,
            Data: "gradients has {} values, not {width} for each of {} rows",
            gradients.len(),
            self.rows()
        );
        if let Some(at) = gradients.iter().position(|slope| slope.is_nan() || slope.abs() > MAX_VALUE) {
            return Err(Error::Value {
                row: at / width,
                column: "gradients".into(),
                problem: format!("{} is not a finite number", gradients[at]),
            });
        }
        Ok(Self { gradients: Some(gradients), ..self })
    }

    pub(crate) fn validation_data(&self) -> Option<Self> {
        self.validation.map(|(x, y)| Self {
            x,
            y,
            weights: None,
            groups: None,
            validation: None,
            gradients: None,
            ..self.clone()
        })
    }

    /// Names the weights, for error messages.
    #[must_use]
    pub fn with_weight_name(self, name: impl Into<String>) -> Self {
        Self { weight_name: name.into(), ..self }
    }

    /// Records that a single output came as a column of a matrix: see [`Model::output_axis`](crate::Model::output_axis).
    #[must_use]
    pub fn with_output_axis(self) -> Self {
        Self { output_axis: true, ..self }
    }

    /// Names the inputs.
    pub fn with_input_names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        self.input_names = checked_names("input", names.into_iter().map(Into::into).collect(), self.inputs())?;
        Ok(self)
    }

    /// Names the outputs.
    pub fn with_output_names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        self.output_names = checked_names("output", names.into_iter().map(Into::into).collect(), self.outputs())?;
        Ok(self)
    }

    pub(crate) fn inputs(&self) -> usize {
        self.input_names.len()
    }

    pub(crate) fn outputs(&self) -> usize {
        self.output_names.len()
    }

    pub(crate) fn rows(&self) -> usize {
        self.x.len() / self.inputs()
    }

    pub(crate) fn x(&self, row: usize) -> &'a [f64] {
        &self.x[row * self.inputs()..][..self.inputs()]
    }

    pub(crate) fn y(&self, row: usize) -> &'a [f64] {
        &self.y[row * self.outputs()..][..self.outputs()]
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    #[inline]
    pub(crate) fn is_usable(&self, row: usize) -> bool {
        let weight = self.weight(row);
        weight > 0.0 && self.x(row).iter().chain(self.y(row)).chain([&weight]).all(|value| value.abs() <= MAX_VALUE)
    }

    /// Whether a row that is not usable is dropped for a missing value, and not for having no weight.
    pub(crate) fn is_missing(&self, row: usize, drop_missing: bool) -> Result<bool> {
        let (weight, refuse) =
            (self.weight(row), |column: &str, problem| Err(Error::Value { row, column: column.to_owned(), problem }));
        if weight < 0.0 {
            return refuse(&self.weight_name, format!("a weight cannot be negative, but this one is {weight}"));
        }
        let names = self.input_names.iter().chain(&self.output_names).chain([&self.weight_name]);
        let mut cells = self.x(row).iter().chain(self.y(row)).chain([&weight]).zip(names);
        match cells.find(|(value, _)| value.is_nan() || value.abs() > MAX_VALUE) {
            Some((value, name)) if value.is_finite() => refuse(name, format!("{value:e} is beyond ±{MAX_VALUE:e}")),
            Some((value, name)) if !drop_missing => refuse(name, format!("{value} is not a finite number")),
            found => Ok(found.is_some()),
        }
    }

    /// The rows of positive weight with no missing value.
    pub(crate) fn usable(&self) -> Vec<u32> {
        let mut rows = Vec::with_capacity(self.rows());
        rows.extend((0..self.rows() as u32).filter(|&row| self.is_usable(row as usize)));
        rows
    }

    /// The same, and how many others were dropped for a missing value. Refuses the first bad one.
    pub(crate) fn usable_rows(&self, drop_missing: bool) -> Result<(Vec<u32>, usize)> {
        let (usable, mut dropped) = (self.usable(), 0);
        for row in (0..self.rows()).filter(|&row| usable.len() < self.rows() && !self.is_usable(row)) {
            dropped += usize::from(self.is_missing(row, drop_missing)?);
        }
        Ok((usable, dropped))
    }

    /// Refuses a table that has no usable rows, after so many were dropped.
    pub(crate) fn check_any(&self, (usable, dropped): &(Vec<u32>, usize)) -> Result<()> {
        require!(*dropped < self.rows(), Data: "every row has a missing value");
        require!(!usable.is_empty(), Data: "all weights are zero");
        Ok(())
    }
}

pub(crate) fn in_validation(error: Error) -> Error {
    Error::Data(format!("in the validation rows: {error}"))
}

/// Refuses names that are too many, too few or repeated.
pub(crate) fn checked_names(kind: &str, names: Vec<String>, expected: usize) -> Result<Vec<String>> {
    require!(names.len() == expected, Data: "there are {} {kind} names for {expected} {kind}s", names.len());
    let mut seen = HashSet::new();
    for name in &names {
        require!(seen.insert(name), Data: "two {kind}s are called {name:?}");
    }
    Ok(names)
}
