//! A boundary value problem, as its author states it.

use crate::approximate::FunctionError;

/// `(low, high)` for each input. A box is flat in an input where the two are equal.
pub type Bounds = Vec<(f64, f64)>;

/// Takes points, row after row, and returns a value for each.
pub type FieldFunction<'a> = Box<dyn Fn(&[f64]) -> Result<Vec<f64>, FunctionError> + Send + Sync + 'a>;

/// A coefficient or a boundary value.
pub enum Field<'a> {
    /// The same everywhere.
    Number(f64),
    /// A formula in the inputs' names.
    Formula(String),
    /// Any function, of batches of points.
    Function(FieldFunction<'a>),
}

impl From<f64> for Field<'_> {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Field<'_> {
    fn from(formula: &str) -> Self {
        Self::Formula(formula.into())
    }
}

/// What holds on a part of the boundary, whose normal `n` points outward.
pub enum Condition<'a> {
    /// `u` is given.
    Dirichlet(Field<'a>),
    /// `k ∂u/∂n` is given.
    Neumann(Field<'a>),
    /// `k ∂u/∂n + alpha · u` is given.
    Robin {
        /// The factor on `u`.
        alpha: Field<'a>,
        /// What the sum equals.
        value: Field<'a>,
    },
}

/// A condition, and where it holds. On an inner line, any but Dirichlet's makes a crack, and holds on both sides.
pub struct Boundary<'a> {
    /// Boxes that are each flat in one input. With none, it is the whole outline, that of the cut-outs included.
    pub on: Vec<Bounds>,
    /// What holds there.
    pub condition: Condition<'a>,
}

/// `−∇·(k∇u) + c·u = f` on a box with boxes cut out.
pub struct Problem<'a> {
    /// The name and the range of each of one to three inputs.
    pub domain: Vec<(String, (f64, f64))>,
    /// The cut-outs.
    pub remove: Vec<Bounds>,
    /// `k`: one, or one for each input.
    pub diffusion: Vec<Field<'a>>,
    /// `c`.
    pub reaction: Field<'a>,
    /// `f`.
    pub source: Field<'a>,
    /// The solution, if it is known. It serves the report alone.
    pub exact: Option<Field<'a>>,
    /// Later entries win, and what none names has zero flux.
    pub boundary: Vec<Boundary<'a>>,
}

impl Problem<'_> {
    /// Laplace's equation on a box, with no conditions yet.
    pub fn on(domain: &[(&str, (f64, f64))]) -> Self {
        Self {
            domain: domain.iter().map(|&(name, range)| (name.to_owned(), range)).collect(),
            remove: Vec::new(),
            diffusion: vec![1.0.into()],
            reaction: 0.0.into(),
            source: 0.0.into(),
            exact: None,
            boundary: Vec::new(),
        }
    }
}
