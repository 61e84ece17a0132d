//! What the runtime needs of a network. libfabric is behind it, or the simulator in tests.
//!
//! Nothing is ordered: operations and messages may overtake each other freely. The layers above add what they need.
#![allow(unsafe_code)]

use crate::error::Result;
use crate::memory::atomic::Atomic;
use crate::memory::racy::{Sink, Source};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

/// The longest message. A write up to this size is copied, so its source is free at once.
pub(crate) const MAX_MESSAGE: usize = 16 << 10;
/// The longest name of an endpoint.
pub(crate) const MAX_NAME: usize = 128;

/// How a network behaves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    /// The target's CPU applies operations anyway, so it is faster to send it many in one message.
    pub combines: bool,
    /// Its atomics are atomic with respect to the CPU's.
    pub cpu_atomics: bool,
    /// Only memory that has pages can be registered, and it must keep them.
    pub pinned: bool,
    /// The longest write or read.
    pub max_transfer: usize,
}

pub(crate) trait Transport: Send + Sync {
    fn traits(&self) -> Traits;
    /// Opens an endpoint that shares nothing with the others.
    fn open(&self) -> Result<Box<dyn Endpoint>>;
}

/// A peer, as one endpoint knows it.
pub(crate) type Address = u64;

/// How the network refers to a byte of registered memory.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Remote {
    pub address: u64,
    pub key: u64,
}

impl Remote {
    pub fn add(self, bytes: usize) -> Self {
        Self { address: self.address.wrapping_add(bytes as u64), key: self.key }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Operation<'a> {
    Write(Source<'a>),
    Read(Sink<'a>),
    /// With the place for the old value, if it is wanted.
    Atomic(Atomic, Option<Sink<'a>>),
}

impl Operation<'_> {
    /// The bytes that it touches at the target.
    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Self::Write(source) => source.len(),
            Self::Read(sink) => sink.len(),
            Self::Atomic(atomic, _) => atomic.kind.size(),
        }
    }

    /// The same transfer, of part of its buffer.
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        match self {
            Self::Write(source) => Self::Write(source.slice(range)),
            Self::Read(sink) => Self::Read(sink.slice(range)),
            Self::Atomic(..) => self,
        }
    }

    /// Whether it uses the caller's buffer until it is done.
    #[inline(always)]
    pub fn borrows(self) -> bool {
        match self {
            Self::Write(source) => source.len() > MAX_MESSAGE,
            Self::Read(_) => true,
            Self::Atomic(_, old) => old.is_some(),
        }
    }
}

pub(crate) enum Event<'a> {
    /// The operation with this ticket is complete at its target.
    Done(u64),
    /// The operation with this ticket, or a message, has failed.
    Failed(Option<u64>, String),
    Message(&'a [u8]),
}

/// Whether a thread that serves an endpoint may block.
pub(crate) enum Rest {
    /// Until this descriptor is readable, and at most for this long.
    Until(Arc<OwnedFd>, Duration),
    /// Not now: there is work.
    No,
    /// Only briefly: the network cannot say when there is work.
    Briefly,
}

pub(crate) trait Endpoint: Send {
    fn name(&self) -> &[u8];
    fn resolve(&mut self, name: &[u8]) -> Result<Address>;
    fn supports(&self, atomic: Atomic) -> bool;

    /// Lets peers access `memory`.
    ///
    /// # Safety
    /// It stays mapped until the endpoint is dropped.
    unsafe fn expose(&mut self, memory: Sink<'_>) -> Result<Remote>;

    /// Starts an operation. `false` means that there is no room for it now: poll and try again.
    ///
    /// # Safety
    /// If the operation [borrows](Operation::borrows) a buffer, that stays valid until `poll` reports `ticket` or the
    /// endpoint is dropped.
    unsafe fn post(&mut self, to: Address, at: Remote, operation: Operation<'_>, ticket: u64)
    -> Result<bool>;

    /// Sends a copy of `message`. Nothing reports its arrival. `false` is as for `post`.
    fn send(&mut self, to: Address, message: &[u8]) -> Result<bool>;

    /// Makes progress, also on what peers have aimed at this endpoint.
    fn poll(&mut self, handle: &mut dyn FnMut(Event<'_>)) -> Result<()>;

    fn rest(&mut self) -> Rest;
}
