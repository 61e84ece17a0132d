//! Spans: the intervals that a thread spends in one call.
//!
//! Spans nest. Observers are not told of a span that the library opens inside another of its own, so a call is one span
//! however it is implemented. The program's code may run inside a call, as a handler or as the body of a scope, and
//! observers are told of the calls that it makes there.

use crate::profile::Activity;
use crate::site::{RemoteCall, Site};
use std::cell::Cell;
use std::ops::Range;
use std::panic::Location;

thread_local! {
    /// Whether the thread's innermost span is the library's.
    static IN_LIBRARY: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy)]
pub(crate) enum Span<'a> {
    Call(Activity, Site),
    /// Its text is what `describe` makes of the `arguments`.
    Collective {
        activity: Activity,
        at: Line,
        describe: fn(&[u64; 8]) -> String,
        arguments: [u64; 8],
    },
    /// More work for the collective that was called there.
    Rest(Line),
    /// The program's code in the collective that was called there.
    Body(Line),
    Remote(&'a RemoteCall),
    /// The wait for the other PEs after `main`.
    Ending,
}

type Line = &'static Location<'static>;

/// What ends the waits of a span that is no collective.
#[derive(Clone)]
pub(crate) enum Cause {
    Pe(usize),
    /// A write to these offsets.
    Words(Range<usize>),
    /// The last message that is taken in it.
    Message,
}

impl Span<'_> {
    /// Makes it the thread's innermost, and gives what [`leave`] needs. `None` if it is not to be told.
    pub fn enter(&self) -> Option<bool> {
        let is_library = !matches!(self, Self::Body(_) | Self::Remote(_) | Self::Call(Activity::Handler, _));
        (!is_library || !IN_LIBRARY.get()).then(|| IN_LIBRARY.replace(is_library))
    }
}

pub(crate) fn leave(was_in_library: bool) {
    IN_LIBRARY.set(was_in_library);
}
