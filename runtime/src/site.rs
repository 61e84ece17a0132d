//! Where in the program something is done.

use std::cell::Cell;
use std::fmt;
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
    /// The address that the call returns to, or 0 if the program has not made it itself.
    Foreign(usize),
}

/// A call that another PE has made.
pub struct RemoteCall {
    /// The method's name.
    pub method: &'static str,
    /// The caller's rank in the world.
    pub pe: usize,
    /// Where it was made, as `Location` prints that.
    pub at: String,
}

impl fmt::Display for RemoteCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`, which PE {} called at {}", self.method, self.pe, self.at)
    }
}

/// Says that what the calling thread does from now on is for the routine `call`, which returns to `address`.
#[inline]
pub fn called_from(call: &'static str, address: usize) {
    FOREIGN.set(Some(Caller { call, at: Origin::Foreign(address) }));
}
