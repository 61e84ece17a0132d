//! Where in the program something is done.

use std::panic::Location;

/// The call that an operation or a wait is part of.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub call: &'static str,
    pub at: &'static Location<'static>,
}

impl Site {
    /// The `call` of the operations that the runtime does for itself, in a collective or a report.
    pub const COLLECTIVE: &str = "a collective";
    pub const REPORT: &str = "a report";

    #[inline(always)]
    #[track_caller]
    pub const fn here(call: &'static str) -> Self {
        Self { call, at: Location::caller() }
    }
}
