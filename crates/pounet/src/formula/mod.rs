//! Formulas such as `abs(sin(3*pi*x^2))`, evaluated in batches.

mod functions;
mod parse;

use crate::error::{Result, require};
use crate::kernels::{BLOCK, Column};
use crate::limits::MAX_FORMULA_LENGTH;
use functions::Operation;

#[derive(Clone, Copy, Debug)]
enum Step {
    Number(f64),
    Variable(usize),
    /// Replaces its arguments at the top of the stack.
    Apply(Operation),
}

/// A parsed formula in some named variables.
#[derive(Clone, Debug)]
pub struct Formula {
    variables: usize,
    steps: Vec<Step>,
    may_jump: bool,
}

impl Formula {
    /// Parses a formula. An error gives the character at fault.
    pub fn new(text: &str, variables: &[&str]) -> Result<Self> {
        require!(
            text.len() <= MAX_FORMULA_LENGTH,
            "a formula may have at most {MAX_FORMULA_LENGTH} bytes, and this one has {}",
            text.len()
        );
        for name in variables {
            let usable =
                name.chars().all(parse::is_in_name) && name.starts_with(|letter: char| !letter.is_ascii_digit());
            require!(usable, "{name:?} cannot be a variable; use letters, digits and _, and start with a letter");
        }
        let may_jump = text.contains(['<', '>', '=', '!', '%', '&', '|'])
            || text.split(|letter| !parse::is_in_name(letter)).any(|word| functions::JUMPY.contains(&word));
        Ok(Self { variables: variables.len(), steps: parse::parse(text, variables)?, may_jump })
    }

    pub(crate) fn is_constant(&self) -> bool {
        !self.steps.iter().any(|step| matches!(step, Step::Variable(_)))
    }

    /// Whether it holds an operation that is not continuous.
    pub(crate) fn may_jump(&self) -> bool {
        self.may_jump
    }

    /// The value at each row of `x`, which holds one number for each variable. With no variables there is one value.
    pub fn eval(&self, x: &[f64]) -> Result<Vec<f64>> {
        require!(
            x.len().is_multiple_of(self.variables),
            "x has {} values, which do not make rows of {}",
            x.len(),
            self.variables
        );
        let rows = x.len().checked_div(self.variables).unwrap_or(1);
        let (mut values, mut stack) = (Vec::with_capacity(rows), Vec::<Column>::new());
        for start in (0..rows).step_by(BLOCK) {
            let count = BLOCK.min(rows - start);
            for &step in &self.steps {
                match step {
                    Step::Number(number) => stack.push([number; BLOCK]),
                    Step::Variable(index) => {
                        stack.push(std::array::from_fn(|row| x[(start + row.min(count - 1)) * self.variables + index]))
                    }
                    Step::Apply(operation) => apply(operation, &mut stack, count),
                }
            }
            values.extend(stack.drain(..).flatten().take(count));
        }
        Ok(values)
    }
}

fn apply(operation: Operation, stack: &mut Vec<Column>, rows: usize) {
    let base = stack.len() - operation.arity();
    let (first, rest) = stack[base..].split_at_mut(1);
    let values = &mut first[0][..rows];
    match operation {
        Operation::One(function) => values.iter_mut().for_each(|value| *value = function(*value)),
        Operation::Two(function) => {
            values.iter_mut().zip(&rest[0]).for_each(|(value, other)| *value = function(*value, *other))
        }
        Operation::Columns(function) => function(values, &rest[0]),
        Operation::Choice => values
            .iter_mut()
            .enumerate()
            .filter(|(_, value)| !value.is_nan())
            .for_each(|(row, value)| *value = rest[usize::from(*value == 0.0)][row]),
    }
    stack.truncate(base + 1);
}
