//! Why a solve on one mesh gave no result.

use crate::error::Error;
use crate::report::StopReason;

pub(super) enum Halt {
    Failed(Error),
    Stopped(StopReason),
    /// The matrix is not positive definite.
    Indefinite,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<StopReason> for Halt {
    fn from(reason: StopReason) -> Self {
        Self::Stopped(reason)
    }
}
