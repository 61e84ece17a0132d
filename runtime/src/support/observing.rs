//! Telling profiles and counters what the other crates do.

pub use crate::message::OpenSpan;
pub use crate::profile::Activity;
pub use crate::site::RemoteCall;

use crate::observe::Event;
use crate::observe::span::Span;
use crate::site::Site;
use crate::team::Runtime;
use crate::team::history::Call;
use crate::{Handle, Team};
use std::io::{self, Read};
use std::marker::PhantomData;
use std::sync::Arc;

/// As [`OpenSpan`], but it does not borrow the team.
#[must_use]
pub struct TeamSpan(Option<(Arc<Runtime>, bool)>, PhantomData<*const ()>);

impl Drop for TeamSpan {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((pe, outer)) = &self.0 {
            pe.end_span(*outer);
        }
    }
}

/// Makes all that follows count as `call`, however many collectives that takes, until the result is dropped.
#[inline(always)]
pub fn enclose<const N: usize>(team: &Team, call: Call<N>, activity: Activity) -> TeamSpan {
    let pe = &team.as_ref().0.pe;
    let outer = if pe.observers.any() { pe.begin_span(&call.span(activity)) } else { None };
    TeamSpan(outer.map(|outer| (pe.clone(), outer)), PhantomData)
}

/// Marks the program's own code in a collective: its body and its handler.
pub struct ProgramCode(Handle, Site);

impl ProgramCode {
    /// For the caller's caller.
    #[track_caller]
    pub fn new(team: &Team, call: &'static str) -> Self {
        Self(team.handle(), Site::here(call))
    }

    /// The span of the body.
    #[inline]
    pub fn body(&self) -> OpenSpan<'_> {
        self.0.0.pe.span(|| Span::Body(self.1.at))
    }

    /// The span of a handler for so many items from the member `source`.
    #[inline]
    pub fn handler(&self, source: usize, items: usize, bytes: usize) -> OpenSpan<'_> {
        let (pe, world) = (&self.0.0.pe, &self.0.0.world);
        let span = pe.call_span(Activity::Handler, self.1);
        pe.tell(|| Event::Handled { pe: world.get(source), calls: items, bytes });
        span
    }
}

/// Tells of bytes that this PE has read from a file, or written to one.
pub fn note_file_bytes(team: &impl AsRef<Handle>, bytes: usize) {
    team.as_ref().0.pe.tell(|| Event::File { bytes });
}

/// A file whose reads are told as the program's `call`.
pub struct ObservedFile<R>(R, Handle, Site);

impl<R> ObservedFile<R> {
    /// For the caller's caller.
    #[track_caller]
    pub fn new(team: &Team, call: &'static str, file: R) -> Self {
        Self(file, team.handle(), Site::here(call))
    }
}

impl<R: Read> Read for ObservedFile<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let _span = self.1.0.pe.call_span(Activity::File, self.2);
        self.0.read(buffer).inspect(|&bytes| note_file_bytes(&self.1, bytes))
    }
}
