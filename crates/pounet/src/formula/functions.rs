//! The names that a formula may use.

use std::f64::consts::{E, PI, TAU};

/// What a function or an operator does.
#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    One(fn(f64) -> f64),
    Two(fn(f64, f64) -> f64),
    /// As `Two`, on whole columns, for arithmetic that costs less than a call.
    Columns(fn(&mut [f64], &[f64])),
    /// `if(condition, then, else)`.
    Choice,
}

use Operation::{Choice, Columns, One, Two};

impl Operation {
    pub fn arity(self) -> usize {
        match self {
            One(_) => 1,
            Two(_) | Columns(_) => 2,
            Choice => 3,
        }
    }
}

pub(super) const CONSTANTS: [(&str, f64); 3] = [("pi", PI), ("tau", TAU), ("e", E)];

/// The words whose results can jump. `abs` can, as in `abs(x)/x`.
pub(super) const JUMPY: [&str; 13] =
    ["abs", "sign", "floor", "ceil", "round", "atan2", "arctan2", "mod", "if", "where", "and", "or", "not"];

pub(super) const FUNCTIONS: &[(&str, Operation)] = &[
    ("abs", One(f64::abs)),
    ("sign", One(|x| if x == 0.0 { 0.0 } else { x.signum() })),
    ("floor", One(f64::floor)),
    ("ceil", One(f64::ceil)),
    ("round", One(f64::round_ties_even)),
    ("sqrt", One(f64::sqrt)),
    ("cbrt", One(f64::cbrt)),
    ("exp", One(f64::exp)),
    ("expm1", One(f64::exp_m1)),
    ("log", One(f64::ln)),
    ("ln", One(f64::ln)),
    ("log2", One(f64::log2)),
    ("log10", One(f64::log10)),
    ("log1p", One(f64::ln_1p)),
    ("sin", One(f64::sin)),
    ("cos", One(f64::cos)),
    ("tan", One(f64::tan)),
    ("asin", One(f64::asin)),
    ("acos", One(f64::acos)),
    ("atan", One(f64::atan)),
    ("sinh", One(f64::sinh)),
    ("cosh", One(f64::cosh)),
    ("tanh", One(f64::tanh)),
    ("sech", One(|x| x.cosh().recip())),
    ("asinh", One(libm::asinh)),
    ("acosh", One(libm::acosh)),
    ("atanh", One(libm::atanh)),
    ("erf", One(libm::erf)),
    ("erfc", One(libm::erfc)),
    ("gamma", One(libm::tgamma)),
    ("atan2", Two(f64::atan2)),
    ("hypot", Two(f64::hypot)),
    ("pow", Two(f64::powf)),
    ("mod", Two(modulo)),
    ("min", Two(|a, b| if a < b || a.is_nan() { a } else { b })),
    ("max", Two(|a, b| if a > b || a.is_nan() { a } else { b })),
    ("if", Choice),
    ("where", Choice),
];

/// The remainder with the sign of the divisor.
pub(super) fn modulo(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    if remainder * b < 0.0 { remainder + b } else { remainder }
}

/// One or zero, unless an operand is NaN, which no test may hide.
pub(super) fn truth(holds: bool, a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { f64::from(u8::from(holds)) }
}
