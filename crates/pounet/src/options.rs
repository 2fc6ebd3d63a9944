//! Each verb's options by name, for front ends.
//!
//! An option is declared once, as a field with its documentation and its default. The command and the Python
//! package list the [`Field`]s, and fill in each [`Slot`] by its type.
//!
//! ```
//! use pounet::FitOptions;
//! use pounet::options::{Options, Slot};
//!
//! let mut options = FitOptions::default();
//! for field in options.fields() {
//!     if let ("rtol", Slot::Number(slot)) = (field.name, field.slot) {
//!         *slot = Some(1e-4);
//!     }
//! }
//! assert_eq!(options.knowledge.rtol, Some(1e-4));
//! ```

use std::time::Duration;

use crate::choice::Named;
use crate::error::Result;

/// The inner knots of a spline partition.
#[derive(Clone, Debug, PartialEq)]
pub enum Knots {
    /// So many along each input, at places that are trained.
    Count(usize),
    /// For each input, their places, which stay. Each repeat lowers the continuity there by one order.
    At(Vec<Vec<f64>>),
}

/// A struct of options.
pub trait Options: Default {
    /// Every option, those of nested structs included.
    fn fields(&mut self) -> Vec<Field<'_>>;
}

/// One option.
pub struct Field<'a> {
    /// As in Rust and Python. The command has hyphens for the underscores.
    pub name: &'static str,
    /// The heading that it is listed under.
    pub topic: &'static str,
    /// Its documentation, in which other options stand between backticks.
    pub help: &'static str,
    /// Its value.
    pub slot: Slot<'a>,
}

/// An option that is one of a few names.
pub trait Choice {
    /// The names that it takes.
    fn names(&self) -> &'static [&'static str];
    /// Sets it, or says which names there are.
    fn choose(&mut self, name: &str) -> Result<()>;
}

impl<T: Named> Choice for T {
    fn names(&self) -> &'static [&'static str] {
        T::NAMES
    }

    fn choose(&mut self, name: &str) -> Result<()> {
        name.parse().map(|choice| *self = choice)
    }
}

impl<T: Named> Choice for Option<T> {
    fn names(&self) -> &'static [&'static str] {
        T::NAMES
    }

    fn choose(&mut self, name: &str) -> Result<()> {
        name.parse().map(|choice| *self = Some(choice))
    }
}

/// What a field of a struct of options adds to the list.
pub(crate) trait Listed {
    fn list(&mut self, name: &'static str, topic: &'static str, help: &'static str) -> Vec<Field<'_>>;
}

macro_rules! slots {
    ($($(#[$about:meta])* $variant:ident($type:ty),)+) => {
        /// Where an option's value goes. Inputs are counted from zero.
        pub enum Slot<'a> {
            /// One of a few names.
            Choice(&'a mut dyn Choice),
            $($(#[$about])* $variant(&'a mut $type),)+
        }

        impl Slot<'_> {
            /// The name of the variant.
            pub fn form(&self) -> &'static str {
                match self {
                    Self::Choice(_) => "Choice",
                    $(Self::$variant(_) => stringify!($variant),)+
                }
            }
        }

        $(impl Listed for $type {
            fn list(&mut self, name: &'static str, topic: &'static str, help: &'static str) -> Vec<Field<'_>> {
                vec![Field { name, topic, help, slot: Slot::$variant(self) }]
            }
        })+
    };
}

slots! {
    /// On or off.
    Flag(bool),
    /// A whole number, or none.
    Count(Option<usize>),
    /// A whole number that has a default.
    Limit(usize),
    /// A seed.
    Seed(u64),
    /// A real number, or none.
    Number(Option<f64>),
    /// One number for all outputs, or one for each.
    Numbers(Option<Vec<f64>>),
    /// A length of time.
    Seconds(Option<Duration>),
    /// A count of knots, or their places.
    Knots(Option<Knots>),
    /// A range for each input.
    Domain(Option<Vec<(f64, f64)>>),
    /// One range for all outputs, or one for each. A side may be infinite.
    Bounds(Vec<(f64, f64)>),
    /// Some inputs.
    Inputs(Vec<usize>),
    /// Some inputs, which the fit chooses unless they are given.
    ChosenInputs(Option<Vec<usize>>),
    /// Some inputs, each with a period.
    Periods(Vec<(usize, f64)>),
    /// The names of columns.
    Names(Option<Vec<String>>),
}

impl<T: Choice> Listed for T {
    fn list(&mut self, name: &'static str, topic: &'static str, help: &'static str) -> Vec<Field<'_>> {
        vec![Field { name, topic, help, slot: Slot::Choice(self) }]
    }
}

/// Declares a struct of public options, grouped by topic. A field's default follows its type, unless it is the
/// type's own. A nested struct may be followed by the only fields of it that apply.
macro_rules! options {
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            $($topic:literal {
                $($(#[doc = $help:literal])+ $field:ident: $type:ty $(= $default:expr)? $(=> [$($only:ident),+])?,)+
            })+
        }
    ) => {
        #[derive(Clone, Debug, PartialEq)]
        $(#[$meta])*
        pub struct $name {
            $($($(#[doc = $help])+ pub $field: $type,)+)+
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($($field: $crate::options::options!(@default $($default)?),)+)+ }
            }
        }

        impl $crate::options::Options for $name {
            fn fields(&mut self) -> Vec<$crate::options::Field<'_>> {
                let mut fields = Vec::new();
                $($(fields.extend(
                    $crate::options::Listed::list(&mut self.$field, stringify!($field), $topic, concat!($($help),+))
                        $(.into_iter().filter(|field| [$(stringify!($only)),+].contains(&field.name)))?
                );)+)+
                fields
            }
        }

        impl $crate::options::Listed for $name {
            fn list(&mut self, _: &'static str, _: &'static str, _: &'static str) -> Vec<$crate::options::Field<'_>> {
                $crate::options::Options::fields(self)
            }
        }
    };
}
pub(crate) use options;
