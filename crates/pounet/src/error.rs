//! The one error type of the library.

use std::path::PathBuf;

/// What went wrong, with the place where it did.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option has an impossible value, or one that the table cannot support.
    #[error("{message}")]
    Option {
        /// The option's name.
        option: &'static str,
        /// What is wrong with it.
        message: String,
    },
    /// An option does not go with another, or with the method that the others choose.
    #[error("{message}")]
    Conflict {
        /// The option that cannot be honoured.
        option: &'static str,
        /// What it does not go with.
        message: String,
    },
    /// A table of the wrong shape or size, or one that no model fits.
    #[error("{0}")]
    Data(String),
    /// A PDE that is malformed or has no solution.
    #[error("{0}")]
    Problem(String),
    /// This kind of model cannot do what was asked.
    #[error("{0}")]
    Unsupported(String),
    /// The progress callback asked to stop before there was a model.
    #[error("the work was stopped before it had a model")]
    Stopped,
    /// Any other impossible argument, such as a point with too few inputs.
    #[error("{0}")]
    Invalid(String),
    /// One unusable value. Callers that read a file can turn `row` into a line number.
    #[error("row {row}, column {column:?}: {problem}")]
    Value {
        /// The row, counted from zero.
        row: usize,
        /// The name of the column.
        column: String,
        /// What is wrong with the value.
        problem: String,
    },
    /// Text that is not a model which this release can read.
    #[error("not a usable pounet model: {0}")]
    Format(String),
    /// A formula that cannot be read.
    #[error("formula, character {position}: {message}")]
    Formula {
        /// The character at fault, counted from one.
        position: usize,
        /// What is wrong, then the text around the place with a mark under it.
        message: String,
    },
    /// The error of a function that was being approximated.
    #[error("the function failed: {0}")]
    Function(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// A file that could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The operating system's reason.
        source: std::io::Error,
    },
}

impl Error {
    /// The same error, for rows that stand after so many others.
    #[must_use]
    pub fn after_rows(self, earlier: usize) -> Self {
        match self {
            Self::Value { row, column, problem } => Self::Value { row: earlier + row, column, problem },
            other => other,
        }
    }
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an error with the formatted message unless the condition holds. The message may follow a variant, as
/// in `Data: "…"` or `Option("tol"): "…"`, and the error is otherwise [`Error::Invalid`].
macro_rules! require {
    (@unless $condition:expr, $error:expr) => {
        let holds: bool = $condition;
        if !holds {
            return Err($error);
        }
    };
    ($condition:expr, $kind:ident($option:expr): $($message:tt)+) => {
        require!(@unless $condition, $crate::Error::$kind { option: $option, message: format!($($message)+) })
    };
    ($condition:expr, $kind:ident: $($message:tt)+) => {
        require!(@unless $condition, $crate::Error::$kind(format!($($message)+)))
    };
    ($condition:expr, $($message:tt)+) => {
        require!($condition, Invalid: $($message)+)
    };
}
pub(crate) use require;
