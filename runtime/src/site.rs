//! Where in the program something is done.

use std::cell::Cell;
use std::panic::Location;

thread_local! {
    /// The thread's latest call from another language.
    static FOREIGN: Cell<Option<Caller>> = const { Cell::new(None) };
}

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

    /// The program's call that the calling thread is in. In a C program, a site is only a place in the library.
    #[inline]
    #[allow(dead_code)]
    pub fn caller(self) -> Caller {
        FOREIGN.get().unwrap_or(Caller { call: self.call, at: Origin::Rust(self.at) })
    }
}

/// A call that the program has made, in any language.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Caller {
    pub call: &'static str,
    pub at: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Rust(&'static Location<'static>),
    /// The address that the call returns to.
    Foreign(usize),
}

/// Says that what the calling thread does from now on is for the routine `call`, which returns to `address`.
#[inline]
pub fn called_from(call: &'static str, address: usize) {
    FOREIGN.set(Some(Caller { call, at: Origin::Foreign(address) }));
}
