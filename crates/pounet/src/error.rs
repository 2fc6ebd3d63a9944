//! The one error type of the library.

use std::path::PathBuf;

/// What went wrong, with the place where it did.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Data of the wrong shape or size, or an impossible option.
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

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
