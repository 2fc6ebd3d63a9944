//! Problem files.

use std::path::Path;

use toml::{Table, Value};

use super::problem::{Boundary, Bounds, Condition, Field, FieldFunction, Problem};
use crate::error::{Error, Result, require};
use crate::formula::Formula;
use crate::limits::MAX_PROBLEM_BYTES;

impl<'a> Problem<'a> {
    /// Reads the text of a problem file.
    pub fn from_toml(text: &str) -> Result<Self> {
        require!(text.len() <= MAX_PROBLEM_BYTES, Problem: "a problem may have at most {MAX_PROBLEM_BYTES} bytes");
        let table =
            text.parse().map_err(|cause: toml::de::Error| Error::Problem(cause.to_string().trim_end().into()))?;
        Reader { functions: Vec::new() }.problem(&Value::Table(table))
    }

    /// Reads a problem file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut text) = (path.as_ref(), String::new());
        let read = std::fs::File::open(path).and_then(|file| {
            use std::io::Read;
            encoding_rs_io::DecodeReaderBytes::new(file).take(MAX_PROBLEM_BYTES as u64 + 4).read_to_string(&mut text)
        });
        let named = |cause: &dyn std::fmt::Display| Error::Problem(format!("{}: {cause}", path.display()));
        match read {
            Err(cause) if cause.kind() == std::io::ErrorKind::InvalidData => {
                Err(named(&"it is not UTF-8 or UTF-16 text"))
            }
            Err(source) => Err(Error::Io { path: path.to_owned(), source }),
            Ok(_) => Self::from_toml(&text).map_err(|cause| named(&cause)),
        }
    }

    /// Reads the same structure from JSON, in which `{"function": i}` stands for one of `functions`.
    pub fn from_json(text: &str, functions: Vec<FieldFunction<'a>>) -> Result<Self> {
        let value =
            serde_json::from_str(text).map_err(|cause| Error::Problem(format!("the problem is malformed: {cause}")))?;
        Reader { functions: functions.into_iter().map(Some).collect() }.problem(&value)
    }
}

struct Reader<'a> {
    functions: Vec<Option<FieldFunction<'a>>>,
}

impl<'a> Reader<'a> {
    fn problem(&mut self, value: &Value) -> Result<Problem<'a>> {
        let [domain, equation, boundary] = keys(value, "the problem", ["domain", "equation", "boundary"])?;
        let domain = table(domain.ok_or_else(|| Error::Problem("the problem has no domain".into()))?, "domain")?;
        let (removed, inputs): (Vec<_>, Vec<_>) =
            domain.iter().partition(|(name, _)| name.eq_ignore_ascii_case("remove"));
        let mut problem = Problem::on(&[]);
        for (name, value) in inputs {
            require!(
                value.as_array().is_some_and(|ends| ends.len() == 2),
                Problem: "domain: {name:?} must be an input's [low, high], or remove"
            );
            problem.domain.push((name.clone(), range(value, &format!("domain, {name}"))?));
        }
        for (number, value) in (1..).zip(removed.into_iter().flat_map(|(_, value)| several(value))) {
            problem.remove.push(bounds(value, &problem, &format!("domain, remove {number}"))?);
        }
        let names = ["diffusion", "reaction", "source", "exact"];
        let [diffusion, reaction, source, exact] =
            equation.map_or(Ok([None; 4]), |value| keys(value, "equation", names))?;
        if let Some(value) = diffusion {
            let by_name = value.as_table().filter(|table| !table.contains_key("function"));
            let each = by_name.map(|_| by_input(value, &problem, "diffusion")).transpose()?;
            require!(each.iter().flatten().all(Option::is_some), Problem: "diffusion must name every input");
            let each = each
                .map_or_else(|| several(value).iter().collect(), |each| each.into_iter().flatten().collect::<Vec<_>>());
            problem.diffusion = each.into_iter().map(|value| self.field(value, "diffusion")).collect::<Result<_>>()?;
        }
        problem.reaction = reaction.map_or(Ok(0.0.into()), |value| self.field(value, "reaction"))?;
        problem.source = source.map_or(Ok(0.0.into()), |value| self.field(value, "source"))?;
        problem.exact = exact.map(|value| self.field(value, "exact")).transpose()?;
        for (number, value) in (1..).zip(boundary.into_iter().flat_map(several)) {
            let entry = self.boundary(value, &problem, &format!("boundary {number}"))?;
            problem.boundary.push(entry);
        }
        Ok(problem)
    }

    fn boundary(&mut self, value: &Value, problem: &Problem<'_>, place: &str) -> Result<Boundary<'a>> {
        let [on, dirichlet, neumann, robin] = keys(value, place, ["on", "dirichlet", "neumann", "robin"])?;
        let on = match on {
            Some(Value::String(word)) if word.trim().eq_ignore_ascii_case("all") => Vec::new(),
            Some(value) if several(value).first().is_some_and(Value::is_table) => several(value)
                .iter()
                .map(|value| bounds(value, problem, &format!("{place}, on")))
                .collect::<Result<_>>()?,
            _ => return Err(Error::Problem(format!("{place}: on must be \"all\" or a flat box, such as {{ x = 0 }}"))),
        };
        let condition = match (dirichlet, neumann, robin) {
            (Some(value), None, None) => Condition::Dirichlet(self.field(value, &format!("{place}, dirichlet"))?),
            (None, Some(value), None) => Condition::Neumann(self.field(value, &format!("{place}, neumann"))?),
            (None, None, Some(value)) => {
                let place = &format!("{place}, robin");
                let [Some(alpha), Some(value)] = keys(value, place, ["alpha", "value"])? else {
                    return Err(Error::Problem(format!("{place} needs both alpha and value")));
                };
                Condition::Robin { alpha: self.field(alpha, place)?, value: self.field(value, place)? }
            }
            _ => return Err(Error::Problem(format!("{place} must have exactly one of dirichlet, neumann and robin"))),
        };
        Ok(Boundary { on, condition })
    }

    fn field(&mut self, value: &Value, place: &str) -> Result<Field<'a>> {
        let index = value.get("function").and_then(Value::as_integer).and_then(|index| usize::try_from(index).ok());
        match (value, index.and_then(|index| self.functions.get_mut(index)?.take())) {
            (_, Some(function)) => Ok(Field::Function(function)),
            (Value::String(formula), _) => Ok(formula.as_str().into()),
            _ => number(value, place).map(Field::Number),
        }
    }
}

fn table<'v>(value: &'v Value, place: &str) -> Result<&'v Table> {
    value
        .as_table()
        .ok_or_else(|| Error::Problem(format!("{place} must be a table, but its type is {}", value.type_str())))
}

/// A list, or one thing that stands alone.
fn several(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn keys<'v, const N: usize>(value: &'v Value, place: &str, known: [&str; N]) -> Result<[Option<&'v Value>; N]> {
    let found = by_key(value, place, &known)?;
    Ok(std::array::from_fn(|index| found[index]))
}

fn by_input<'v>(value: &'v Value, problem: &Problem<'_>, place: &str) -> Result<Vec<Option<&'v Value>>> {
    by_key(value, place, &problem.domain.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())
}

/// The value of each known key, in any letter case. Any other key is an error.
fn by_key<'v>(value: &'v Value, place: &str, known: &[&str]) -> Result<Vec<Option<&'v Value>>> {
    let mut found = vec![None; known.len()];
    for (key, value) in table(value, place)? {
        let index = known
            .iter()
            .position(|name| name == key)
            .or_else(|| known.iter().position(|name| name.eq_ignore_ascii_case(key)));
        let index = index.ok_or_else(|| {
            Error::Problem(format!("{place}: {key:?} is not a key here; there are {}", known.join(", ")))
        })?;
        require!(found[index].replace(value).is_none(), Problem: "{place}: {key:?} is given twice");
    }
    Ok(found)
}

fn number(value: &Value, place: &str) -> Result<f64> {
    match value {
        Value::Integer(number) => Ok(*number as f64),
        Value::Float(number) => Ok(*number),
        Value::String(text) => {
            Ok(Formula::new(text, &[]).map_err(|cause| Error::Problem(format!("{place}: {cause}")))?.eval(&[])?[0])
        }
        _ => {
            Err(Error::Problem(format!("{place} must be a number or a formula, but its type is {}", value.type_str())))
        }
    }
}

fn range(value: &Value, place: &str) -> Result<(f64, f64)> {
    match several(value) {
        [only] => Ok((number(only, place)?, number(only, place)?)),
        [low, high] => Ok((number(low, place)?, number(high, place)?)),
        _ => Err(Error::Problem(format!("{place} must be one number or [low, high]"))),
    }
}

/// A box, which spans the domain in the inputs that it does not name.
fn bounds(value: &Value, problem: &Problem<'_>, place: &str) -> Result<Bounds> {
    let each = by_input(value, problem, place)?.into_iter().zip(&problem.domain);
    each.map(|(value, (name, whole))| value.map_or(Ok(*whole), |value| range(value, &format!("{place}, {name}"))))
        .collect()
}
