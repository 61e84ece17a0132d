//! Puts, gets and atomics at offsets. Within a node they are inlined, as those of views are.

use crate::Context;
use crate::memory::Place;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::blocks::Blocks;
use crate::memory::racy::{Sink, Source};
use crate::observe::order::Order;
use crate::profile::Activity;
use crate::rma::inline::{Bases, Tables};
use crate::rma::lock::QueueLock;
use crate::rma::{InFlight, copy_blocks};
use crate::site::Site;
use crate::team::Handle;
use crate::team::members::Members;
use crate::transport::Operation;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

/// Longer copies go out of line, where the runtime chooses how to do them.
const INLINED: usize = 256;

/// Operations on the members of a team, on one context. No call on it is collective.
///
/// A `call` is the name of the program's routine, which is looked at only for reports. A method that takes a [`Target`]
/// is unsafe: its bytes must be symmetric, and a local buffer must be valid until the operation is complete.
pub struct Stream {
    members: Arc<Members>,
    tables: Tables,
    size: usize,
    /// Whether a quiet or a fence takes more than an instruction.
    syncs_far: bool,
    /// `None` stands for the contexts of all threads.
    context: Option<Context>,
}

/// A byte of a member.
#[derive(Clone, Copy)]
pub struct Target {
    /// The member's rank, which is below [`Stream::size`].
    pub rank: usize,
    /// From [`Space::offset`](super::Space::offset).
    pub offset: usize,
}

/// When an operation's local buffer is free.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    /// When the call returns.
    Blocking,
    /// After the next [`Stream::quiet`].
    Deferred,
}

/// What an atomic does to a word.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Update {
    Load,
    Store,
    Swap,
    CompareSwap { expected: u64 },
    Add,
    And,
    Or,
    Xor,
}

/// An atomic operation on an aligned word.
#[derive(Clone, Copy)]
pub struct Word(Atomic);

impl Word {
    /// `size` is 4 or 8. Values are zero-extended bits.
    #[inline(always)]
    pub fn new(update: Update, size: usize, operand: u64) -> Self {
        let kind = if size == 4 { Kind::U32 } else { Kind::U64 };
        let op = match update {
            Update::CompareSwap { expected } => return Self(Atomic::compare_swap(kind, expected, operand)),
            Update::Load => Op::Load,
            Update::Store => Op::Store,
            Update::Swap => Op::Swap,
            Update::Add => Op::Add,
            Update::And => Op::And,
            Update::Or => Op::Or,
            Update::Xor => Op::Xor,
        };
        Self(Atomic::new(op, kind, operand))
    }
}

#[allow(clippy::missing_safety_doc, reason = "the type's documentation states the one contract")]
impl Stream {
    /// Each thread uses its own context, and `quiet` covers them all.
    pub fn of_all_threads(team: &Handle) -> Self {
        Self {
            members: team.0.clone(),
            tables: team.0.tables.clone(),
            size: team.size(),
            syncs_far: team.0.pe.net.is_some() || team.0.pe.settings.races,
            context: None,
        }
    }

    /// All threads use one new context. If it `is_apart`, the program may not count on its atomics to exclude those of
    /// streams that are not.
    pub fn with_context(team: &Handle, is_apart: bool) -> Self {
        let mut context = team.context();
        context.number += u32::from(is_apart);
        Self { context: Some(context), ..Self::of_all_threads(team) }
    }

    /// The number of members.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    fn inlined(bases: Bases<'_>, at: Target) -> Option<*mut u8> {
        bases.address(at.rank, at.offset)
    }

    fn place(&self, at: Target) -> Place {
        Place { pe: self.members.world.get(at.rank), offset: at.offset }
    }

    #[inline]
    fn on_context(&self, body: impl FnOnce()) {
        match &self.context {
            Some(context) => context.run(body),
            None => body(),
        }
    }

    #[inline(never)]
    unsafe fn far(
        &self,
        call: impl Into<&'static str>,
        at: Target,
        operation: Operation<'_>,
        when: Completion,
    ) {
        let (pe, place, site) = (&self.members.pe, self.place(at), Site::here(call.into()));
        self.on_context(|| match when {
            Completion::Blocking => pe.run(site, place, operation),
            _ if pe.try_nearby(site, place, operation) => {}
            // SAFETY: the buffer is valid until `quiet`, which waits for every ticket.
            Completion::Deferred => _ = unsafe { pe.context(site).start(place, operation) },
        });
    }

    /// Writes `len` bytes from `from`.
    #[inline(always)]
    pub unsafe fn put(
        &self,
        call: impl Into<&'static str>,
        at: Target,
        from: *const u8,
        len: usize,
        when: Completion,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match Self::inlined(self.tables.puts(), at) {
                Some(to) if len <= INLINED => Sink::from_raw(to, len).copy_from(source(from, len)),
                _ => self.far(call, at, Operation::Write(source(from, len)), when),
            }
        }
    }

    /// Reads `len` bytes into `to`.
    #[inline(always)]
    pub unsafe fn get(
        &self,
        call: impl Into<&'static str>,
        at: Target,
        to: *mut u8,
        len: usize,
        when: Completion,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match Self::inlined(self.tables.gets(), at) {
                Some(from) if len <= INLINED => Sink::from_raw(to, len).copy_from(source(from, len)),
                _ => self.far(call, at, Operation::Read(Sink::from_raw(to, len)), when),
            }
        }
    }

    /// Writes blocks from `local` if `PUT`, or reads them into it. There is at least one, and it is not empty. Returns
    /// once `local` is free.
    pub unsafe fn strided<const PUT: bool>(
        &self,
        call: &'static str,
        at: Target,
        local: *mut u8,
        blocks: Blocks,
    ) {
        // From the first block of each side to the start of its extent.
        let [local_lead, remote_lead] = [blocks.local(), blocks.remote()].map(|side| side.nth(0).start);
        let at = Target { offset: at.offset - remote_lead, ..at };
        // SAFETY: the caller's promise covers every block, and nothing between them is touched.
        let buffer = unsafe { Sink::from_raw(local.wrapping_sub(local_lead), blocks.local().extent()) };
        let operation = if PUT { Operation::Write(buffer.source()) } else { Operation::Read(buffer) };
        if let Some(remote) = Self::inlined(self.tables.puts(), at) {
            // SAFETY: as above.
            return copy_blocks(
                unsafe { Sink::from_raw(remote, blocks.remote().extent()) },
                operation,
                blocks,
            );
        }
        let (pe, place) = (&*self.members.pe, self.place(at));
        self.on_context(|| {
            InFlight::run(Site::here(call), None, |in_flight| match blocks.count {
                1 => in_flight.start(pe, place, operation),
                _ => in_flight.start_blocks(pe, place, operation, blocks),
            });
        });
    }

    /// Does an atomic whose old value is not wanted.
    #[inline(always)]
    pub unsafe fn update(&self, call: impl Into<&'static str>, at: Target, Word(atomic): Word) {
        // SAFETY: the caller's promise.
        unsafe {
            match Self::inlined(self.tables.atomics(), at) {
                Some(word) => _ = atomic.apply_at(word),
                None => self.far(call, at, Operation::Atomic(atomic, None), Completion::Blocking),
            }
        }
    }

    /// Does an atomic, and gives the old value.
    #[inline(always)]
    pub unsafe fn fetch(&self, call: impl Into<&'static str>, at: Target, word: Word) -> u64 {
        // SAFETY: the caller's promise. `old` outlives a blocking call.
        unsafe {
            if let Some(address) = Self::inlined(self.tables.atomics(), at) {
                return word.0.apply_at(address);
            }
            let mut old = 0u64;
            self.fetch_far(call, at, word, &mut old);
            // Pairs with the fence in the `quiet` before the write that was read.
            fence(Ordering::Acquire);
            old
        }
    }

    #[inline(never)]
    unsafe fn fetch_far(&self, call: impl Into<&'static str>, at: Target, word: Word, old: &mut u64) {
        let (pe, call) = (&self.members.pe, call.into());
        // SAFETY: the caller's promise.
        unsafe { self.fetch_into(call, at, word, (&raw mut *old).cast(), Completion::Blocking) };
        if pe.observers.any() {
            self.on_context(|| pe.tell_fetched(Site::here(call), self.place(at), word.0.kind.size(), *old));
        }
    }

    /// Does an atomic, and writes the old value to `old`.
    #[inline]
    pub unsafe fn fetch_into(
        &self,
        call: impl Into<&'static str>,
        at: Target,
        Word(atomic): Word,
        old: *mut u8,
        when: Completion,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            self.far(call, at, Operation::Atomic(atomic, Some(Sink::from_raw(old, atomic.kind.size()))), when)
        }
    }

    /// Writes `data`, and once that has arrived applies `signal` at the offset `word` of the same member. Returns once
    /// `data` is free.
    pub unsafe fn put_signal(
        &self,
        call: &'static str,
        at: Target,
        data: *const [u8],
        word: usize,
        signal: Word,
    ) {
        // SAFETY: the caller's promise.
        let (pe, place, data) =
            (&self.members.pe, self.place(at), unsafe { source(data.cast(), data.len()) });
        let word = Place { offset: word, ..place };
        let _signalling = pe.amend(move |now| now.signal = Some(word));
        self.on_context(|| pe.put_signal(Site::here(call), place, data, word, signal.0));
    }

    /// Sends what the network holds back in the hope of combining it, because somebody is waiting for it.
    pub fn flush(&self) {
        self.on_context(|| self.members.pe.send_what_is_held());
    }

    /// Completes the operations toward the member `only`, or toward all, and this PE's own stores.
    #[inline(always)]
    pub fn quiet(&self, call: impl Into<&'static str>, only: Option<usize>) {
        if self.syncs_far {
            self.complete(call, only);
        }
        // Pairs with the acquiring read of whatever is written next.
        fence(Ordering::SeqCst);
    }

    /// Orders earlier operations before later writes to the same member.
    #[inline(always)]
    pub fn fence(&self, call: impl Into<&'static str>) {
        if self.syncs_far {
            self.order(call);
        }
        // As in `quiet`.
        fence(Ordering::Release);
    }

    #[inline(never)]
    fn complete(&self, call: impl Into<&'static str>, only: Option<usize>) {
        let only = only.map(|rank| self.members.world.get(rank));
        self.drain(Site::here(call.into()), only);
        self.tell(Order::Quiet(only));
    }

    fn tell(&self, order: Order) {
        if self.members.pe.observers.any() {
            self.on_context(|| self.members.pe.tell_order(|| order));
        }
    }

    fn drain(&self, site: Site, only: Option<usize>) {
        let pe = &self.members.pe;
        let _span = pe.call_span(Activity::Transfer, site);
        match &self.context {
            Some(context) => context.run(|| pe.quiet(site, only)),
            None => pe.all_contexts(site).for_each(|contexts| contexts.quiet(only)),
        }
    }

    #[inline(never)]
    fn order(&self, call: impl Into<&'static str>) {
        let (pe, site) = (&self.members.pe, Site::here(call.into()));
        // One endpoint knows nothing of another's operations, so with several only completion orders them.
        match pe.all_contexts(site).nth(1).is_some() || self.context.is_some() {
            true => self.drain(site, None),
            false => pe.all_contexts(site).for_each(|contexts| _ = contexts.fence(false)),
        }
        self.tell(Order::Fence);
    }

    /// The lock in the 8 bytes at `offset` of every member, which are symmetric and aligned. The locks of an array have
    /// their tails on different members.
    pub unsafe fn lock_at(&self, call: &'static str, offset: usize) -> QueueLock<'_> {
        let Members { pe, world, rank, .. } = &*self.members;
        QueueLock {
            rma: pe,
            site: Site::here(call),
            members: world,
            rank: *rank,
            tail: offset / 8 % world.len(),
            offset,
        }
    }
}

/// # Safety
/// The bytes are readable for as long as the result is used.
#[inline(always)]
unsafe fn source<'a>(start: *const u8, len: usize) -> Source<'a> {
    // SAFETY: the caller's promise, and nothing is written.
    unsafe { Sink::from_raw(start.cast_mut(), len) }.source()
}
