//! The model of a link.

pub use crate::logp::{Estimate, LogGp, Model, Row};
pub use crate::team::tuning::tune;

/// An [`Error::LogP`](crate::Error::LogP).
pub fn logp_error(reason: String) -> crate::Error {
    crate::Error::logp(reason)
}
