//! What carries bytes to another PE: a ring in shared memory on its node, and beyond that an [`Endpoint`], behind which
//! is libfabric or the simulator.
//!
//! An endpoint's operations and messages may overtake each other freely, except as [`WriteOrder`] says.
#![allow(unsafe_code)]

pub(crate) mod doorbell;
pub mod fabric;
pub(crate) mod ring;

use crate::error::Result;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::racy::{Sink, Source};
use std::os::fd::OwnedFd;
use std::sync::Arc;

/// The longest message that every network takes. A write up to this size is copied, so its source is free at once.
pub(crate) const MAX_MESSAGE: usize = 16 << 10;
/// The longest name of an endpoint.
pub(crate) const MAX_NAME: usize = 128;

/// How a network behaves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    /// The target's CPU applies transfers anyway, so it is faster to send it many short ones in one message.
    pub combines: bool,
    /// The same for atomics.
    pub combines_atomics: bool,
    /// Its atomics are atomic with respect to the CPU's.
    pub cpu_atomics: bool,
    pub order: WriteOrder,
    /// Only memory that has pages can be registered, and it must keep them.
    pub pinned: bool,
    /// The longest write or read.
    pub max_transfer: usize,
}

impl Traits {
    /// The longest message. Over bare TCP each message costs system calls at both ends, so longer ones are faster.
    pub fn max_message(self) -> usize {
        if self.order == WriteOrder::Stream { 4 * MAX_MESSAGE } else { MAX_MESSAGE }
    }

    /// How many bytes of a write of `len` are posted in the next call, when `done` have been.
    ///
    /// Over bare TCP that call copies them into the socket, and nothing is received meanwhile. With a poll between pieces,
    /// what peers send is taken while it is still in the cache. The pieces are few enough to be all in flight at once.
    pub fn piece(self, len: usize, done: usize) -> usize {
        /// With its header it fills four of the kernel's buffers, which hold a little under 64 KiB.
        const PIECE: usize = 254 << 10;
        let (piece, left) = (PIECE * len.div_ceil(32 * PIECE), len - done);
        let is_split = self.order == WriteOrder::Stream && left > piece + piece / 4;
        if is_split { piece } else { left }.min(self.max_transfer)
    }
}

/// What cannot overtake a write to the same peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WriteOrder {
    None,
    /// An atomic that is posted as fenced.
    Fences,
    /// A message.
    BeforeMessages,
    /// A message. The write is reported as done once its source is free, and only the reply to such a message shows
    /// that it is complete. The bytes of one write land in order, and only during a call on the target's endpoint.
    Stream,
}

impl WriteOrder {
    pub fn holds_back_messages(self) -> bool {
        matches!(self, Self::BeforeMessages | Self::Stream)
    }
}

/// What the choice of a network and an adapter goes by.
#[derive(Default)]
pub(crate) struct Locality {
    /// Whether the whole job is on this host.
    pub one_host: bool,
    /// The NUMA nodes on which the PE may run, and its index among the host's PEs that have the same.
    pub numa_nodes: Vec<usize>,
    pub index: usize,
}

/// How a PE reaches other nodes.
#[derive(Clone)]
pub struct Route {
    /// libfabric's provider, on which all PEs must agree.
    pub provider: String,
    /// The adapter or interface.
    pub adapter: String,
    /// If it is TCP although the host has an RDMA adapter, a warning with the reason.
    pub fallback: Option<String>,
}

pub(crate) trait Transport: Send + Sync {
    fn traits(&self) -> Traits;
    fn route(&self) -> Route;
    /// Opens an endpoint that shares nothing with the others.
    fn open(&self) -> Result<Box<dyn Endpoint>>;
}

/// A peer, as one endpoint knows it.
pub(crate) type Address = u64;

/// How the network refers to a byte of registered memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    /// Adds a run of numbers. The target's CPU does that, so it is never posted to an endpoint.
    Accumulate(Kind, Source<'a>),
}

impl<'a> Operation<'a> {
    /// The bytes that it touches at the target.
    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Self::Write(source) | Self::Accumulate(_, source) => source.len(),
            Self::Read(sink) => sink.len(),
            Self::Atomic(atomic, _) => atomic.kind.size(),
        }
    }

    /// Whether it may change those bytes.
    #[inline(always)]
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read(_) | Self::Atomic(Atomic { op: Op::Load, .. }, _))
    }

    /// The same transfer, of part of its buffer.
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        match self {
            Self::Write(source) => Self::Write(source.slice(range)),
            Self::Read(sink) => Self::Read(sink.slice(range)),
            Self::Atomic(..) => self,
            Self::Accumulate(kind, source) => Self::Accumulate(kind, source.slice(range)),
        }
    }

    /// The buffer that it fills, if it fetches anything.
    #[inline(always)]
    pub fn fetches(self) -> Option<Sink<'a>> {
        match self {
            Self::Read(sink) => Some(sink),
            Self::Atomic(_, old) => old,
            Self::Write(_) | Self::Accumulate(..) => None,
        }
    }

    /// # Safety
    /// The result is used only while its buffer is valid.
    pub unsafe fn unbound(self) -> Operation<'static> {
        // SAFETY: the caller's promise. Only the lifetime changes.
        unsafe { std::mem::transmute::<Self, Operation<'static>>(self) }
    }

    /// Whether it uses the caller's buffer until it is done.
    #[inline(always)]
    pub fn borrows(self) -> bool {
        match self {
            Self::Write(source) => source.len() > MAX_MESSAGE,
            _ => self.fetches().is_some(),
        }
    }
}

pub(crate) enum NetEvent<'a> {
    /// The operation with this ticket is complete at its target.
    Done(u64),
    /// The operation with this ticket, or a message, has failed.
    Failed(Option<u64>, String),
    Message(&'a [u8]),
}

/// Whether a thread that serves an endpoint may sleep.
pub(crate) enum Sleep {
    /// Until this descriptor is readable.
    Until(Arc<OwnedFd>),
    /// Not now: there is work.
    No,
    /// Only briefly: the network cannot say when there is work.
    Briefly,
}

pub(crate) trait Endpoint: Send {
    fn name(&self) -> &[u8];
    fn resolve(&mut self, name: &[u8]) -> Result<Address>;
    fn supports(&self, atomic: Atomic) -> bool;
    /// Called once for each peer, after the first message has gone or come.
    fn connected(&mut self) {}

    /// Lets peers access `memory`.
    ///
    /// # Safety
    /// It stays valid until it is withdrawn or the endpoint is dropped.
    unsafe fn expose(&mut self, memory: Sink<'_>) -> Result<Remote>;

    /// Takes back one `expose`.
    fn withdraw(&mut self, memory: Remote);

    /// Starts an operation. `false` means that there is no room for it now: poll and try again. Only an atomic can be
    /// `fenced`, and only under [`WriteOrder::Fences`].
    ///
    /// # Safety
    /// If the operation [borrows](Operation::borrows) a buffer, that stays valid until `poll` reports `ticket` or the
    /// endpoint is dropped.
    unsafe fn post(
        &mut self,
        to: Address,
        at: Remote,
        operation: Operation<'_>,
        ticket: u64,
        fenced: bool,
    ) -> Result<bool>;

    /// Sends a copy of `message`. Nothing reports its arrival. `false` is as for `post`.
    fn send(&mut self, to: Address, message: &[u8]) -> Result<bool>;

    /// Makes progress, also on what peers have aimed at this endpoint.
    fn poll(&mut self, handle: &mut dyn FnMut(NetEvent<'_>)) -> Result<()>;

    fn may_sleep(&mut self) -> Result<Sleep>;
}

/// The low `len` bytes of a value.
pub(crate) fn word(value: &u64, len: usize) -> Source<'_> {
    Source::of(value).slice(0..len)
}
