//! A Pratt parser from text to steps for a stack machine.

use super::Step;
use super::functions::Operation::{self, Columns, One, Two};
use super::functions::{CONSTANTS, FUNCTIONS, modulo, truth};
use crate::error::{Error, Result};
use crate::limits::MAX_FORMULA_NESTING;

/// Binding powers, from the loosest.
const OR: u8 = 1;
const AND: u8 = 2;
const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const SUM: u8 = 5;
const PRODUCT: u8 = 6;
const SIGN: u8 = 7;
const POWER: u8 = 8;

/// Characters on each side of a fault that its message shows.
const CONTEXT: usize = 36;

fn infix(token: &str) -> Option<(u8, Operation)> {
    Some(match token {
        "or" | "||" => (OR, Two(|a, b| truth(a != 0.0 || b != 0.0, a, b))),
        "and" | "&&" => (AND, Two(|a, b| truth(a != 0.0 && b != 0.0, a, b))),
        "<" => (COMPARISON, Two(|a, b| truth(a < b, a, b))),
        "<=" => (COMPARISON, Two(|a, b| truth(a <= b, a, b))),
        ">" => (COMPARISON, Two(|a, b| truth(a > b, a, b))),
        ">=" => (COMPARISON, Two(|a, b| truth(a >= b, a, b))),
        "==" => (COMPARISON, Two(|a, b| truth(a == b, a, b))),
        "!=" => (COMPARISON, Two(|a, b| truth(a != b, a, b))),
        "+" => (SUM, Columns(|a, b| a.iter_mut().zip(b).for_each(|(a, b)| *a += b))),
        "-" | "−" => (SUM, Columns(|a, b| a.iter_mut().zip(b).for_each(|(a, b)| *a -= b))),
        "*" => (PRODUCT, Columns(|a, b| a.iter_mut().zip(b).for_each(|(a, b)| *a *= b))),
        "/" => (PRODUCT, Columns(|a, b| a.iter_mut().zip(b).for_each(|(a, b)| *a /= b))),
        "%" => (PRODUCT, Two(modulo)),
        "^" | "**" => (
            POWER,
            Columns(|a, b| a.iter_mut().zip(b).for_each(|(a, &b)| *a = if b == 2.0 { *a * *a } else { a.powf(b) })),
        ),
        _ => return None,
    })
}

pub(super) fn parse(text: &str, variables: &[&str]) -> Result<Vec<Step>> {
    let mut parser = Parser { text, variables, at: 0, steps: Vec::new() };
    parser.expression(0, 0)?;
    match parser.peek() {
        "" => Ok(parser.steps),
        ")" => Err(parser.fault(parser.at, "this \")\" closes nothing")),
        _ => Err(parser.expected("an operator such as *")),
    }
}

struct Parser<'a> {
    text: &'a str,
    variables: &'a [&'a str],
    /// The byte at which the next token, or the space before it, starts.
    at: usize,
    steps: Vec<Step>,
}

impl<'a> Parser<'a> {
    /// Passes over space, and returns the next token without taking it. At the end it is empty.
    fn peek(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        let run = |from: usize, belongs: fn(char) -> bool| {
            rest[from..].find(|letter| !belongs(letter)).map_or(rest.len(), |end| from + end)
        };
        let length = match rest.chars().next() {
            None => 0,
            Some('0'..='9' | '.') => {
                let mantissa = run(0, |letter| letter.is_ascii_digit() || letter == '.');
                let exponent =
                    rest[mantissa..].strip_prefix(['e', 'E']).map(|tail| tail.strip_prefix(['+', '-']).unwrap_or(tail));
                exponent
                    .filter(|tail| tail.starts_with(|letter: char| letter.is_ascii_digit()))
                    .map_or(mantissa, |tail| run(rest.len() - tail.len(), |letter| letter.is_ascii_digit()))
            }
            Some(letter) if is_in_name(letter) => run(0, is_in_name),
            Some(_) if ["**", "<=", ">=", "==", "!=", "&&", "||"].iter().any(|pair| rest.starts_with(pair)) => 2,
            Some(letter) => letter.len_utf8(),
        };
        &rest[..length]
    }

    fn takes(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.at += if found { token.len() } else { 0 };
        found
    }

    /// Reads operands joined by operators that bind at least so tightly.
    fn expression(&mut self, loosest: u8, depth: usize) -> Result<()> {
        if depth > MAX_FORMULA_NESTING {
            return Err(self.fault(self.at, &format!("the formula is nested more than {MAX_FORMULA_NESTING} deep")));
        }
        self.operand(depth)?;
        let mut previous = 0;
        while let Some((power, operation)) = infix(self.peek()).filter(|&(power, _)| power >= loosest) {
            if power == COMPARISON && previous == COMPARISON {
                return Err(self.fault(self.at, "comparisons do not chain; join them with \"and\""));
            }
            self.at += self.peek().len();
            // Powers group from the right, and all else from the left.
            self.expression(if power == POWER { power } else { power + 1 }, depth + 1)?;
            self.steps.push(Step::Apply(operation));
            previous = power;
        }
        Ok(())
    }

    fn operand(&mut self, depth: usize) -> Result<()> {
        let (token, start) = (self.peek(), self.at);
        let prefix = match token {
            "-" | "−" => Some((SIGN, One(|x| -x))),
            "+" => Some((SIGN, One(|x| x))),
            "not" | "!" => Some((NOT, One(|x| truth(x == 0.0, x, x)))),
            _ => None,
        };
        if prefix.is_none() && !token.starts_with(|letter| letter == '(' || letter == '.' || is_in_name(letter)) {
            return Err(self.expected("a number, a name or \"(\""));
        }
        self.at += token.len();
        if let Some((power, operation)) = prefix {
            self.expression(power, depth + 1)?;
            self.steps.push(Step::Apply(operation));
        } else if token == "(" {
            self.expression(0, depth + 1)?;
            self.close()?;
        } else if token.starts_with(|letter: char| letter == '.' || letter.is_ascii_digit()) {
            let number = token.parse().ok().filter(|number: &f64| number.is_finite());
            self.steps.push(Step::Number(
                number.ok_or_else(|| self.fault(start, &format!("{token:?} is not a finite number")))?,
            ));
        } else if self.takes("(") {
            self.call(token, start, depth)?;
        } else {
            let variable = self.variables.iter().position(|&name| name == token).map(Step::Variable);
            let constant = || CONSTANTS.iter().find(|(name, _)| *name == token).map(|&(_, value)| Step::Number(value));
            let unknown = || {
                self.fault(
                    start,
                    &format!(
                        "{token:?} is not a variable; there are {}, and the constants pi, tau and e",
                        self.variables.join(", ")
                    ),
                )
            };
            self.steps.push(variable.or_else(constant).ok_or_else(unknown)?);
        }
        Ok(())
    }

    fn call(&mut self, name: &str, start: usize, depth: usize) -> Result<()> {
        let known = name.strip_prefix("arc").map_or_else(|| name.to_owned(), |rest| format!("a{rest}"));
        let Some(&(_, operation)) = FUNCTIONS.iter().find(|(name, _)| *name == known) else {
            let names: Vec<&str> = FUNCTIONS.iter().map(|&(name, _)| name).collect();
            return Err(self.fault(start, &format!("{name:?} is not a function; there are {}", names.join(", "))));
        };
        let mut count = 0;
        while count == 0 || self.takes(",") {
            self.expression(0, depth + 1)?;
            count += 1;
            if count == operation.arity() && matches!(name, "min" | "max" | "hypot") && self.peek() == "," {
                self.steps.push(Step::Apply(operation));
                count = 1;
            }
        }
        self.close()?;
        if count != operation.arity() {
            return Err(
                self.fault(start, &format!("{name} is given {count} arguments, but takes {}", operation.arity()))
            );
        }
        self.steps.push(Step::Apply(operation));
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        if self.takes(")") { Ok(()) } else { Err(self.expected("\")\"")) }
    }

    fn expected(&mut self, what: &str) -> Error {
        let found = if self.peek().is_empty() { "the end".to_owned() } else { format!("{:?}", self.peek()) };
        self.fault(self.at, &format!("expected {what}, but found {found}"))
    }

    fn fault(&self, at: usize, problem: &str) -> Error {
        let position = self.text[..at].chars().count();
        let skipped = position.saturating_sub(CONTEXT);
        let shown: String = self
            .text
            .chars()
            .skip(skipped)
            .take(2 * CONTEXT)
            .map(|letter| if letter.is_control() { ' ' } else { letter })
            .collect();
        Error::Formula {
            position: position + 1,
            message: format!("{problem}\n  {shown}\n  {}^", " ".repeat(position - skipped)),
        }
    }
}

pub(super) fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}
