//! Logging a C program, by OpenSHMEM's rules.
//!
//! Its one-sided operations come through the hook. The C library tells the rest to [`Races`](super::Races): its waits, locks and collectives,
//! and, if the program was built for it, the plain accesses and the synchronisation of its threads.

use super::Detector;
use super::entry::{Access, Block, Bytes, Completion, Entry, Kind, Name};
use crate::memory::atomic::Op;
use crate::observe::order::{Circumstances, is_apart};
use crate::observe::{Action, Observed};
use crate::site::Caller;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

thread_local! {
    /// Of the routine that the thread is in: what tells its type from others of its size, and whether it is non-blocking.
    pub(super) static ROUTINE: Cell<(u8, bool)> = const { Cell::new((0, false)) };
}

/// Addresses that stand for a PE's offsets from `offset` on.
pub(crate) struct MappedRange {
    pub addresses: Range<usize>,
    pub pe: usize,
    pub offset: usize,
}

pub(crate) struct Program {
    regions: Vec<MappedRange>,
    /// Has the calling thread tell of the plain accesses that it has collected.
    flush: Option<extern "C" fn()>,
    /// Private memory cannot race until there is a second thread, or a non-blocking routine has used some.
    watches_private: AtomicBool,
}

impl Program {
    pub fn new(regions: Vec<MappedRange>, flush: Option<extern "C" fn()>) -> Self {
        Self { regions, flush, watches_private: false.into() }
    }
}

impl Detector {
    /// Tells of the executable's variables, which have these offsets and these addresses in its symbol table.
    pub fn follow(&self, program: Program, variables: Vec<(Range<usize>, usize)>) {
        self.program.get_or_init(|| program);
        self.take_plain_accesses();
        let path = std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
        for (Range { start, end }, address) in variables {
            self.add(Entry::Block {
                block: Block { start, end, name: Name::Variables { path: path.clone(), address } },
            });
        }
    }

    /// Comes before every other entry of the calling thread's.
    pub fn take_plain_accesses(&self) {
        self.program.get().and_then(|program| program.flush).inspect(|flush| flush());
    }

    pub(super) fn watch_private(&self) {
        self.program.get().inspect(|program| program.watches_private.store(true, Relaxed));
    }

    /// `None` if they cannot race.
    pub(super) fn locate(&self, addresses: Range<usize>) -> Option<Bytes> {
        let (program, Range { start, end }) =
            (self.program.get().filter(|_| !addresses.is_empty())?, addresses);
        match program.regions.iter().find(|region| region.addresses.contains(&start)) {
            Some(MappedRange { addresses, pe, offset }) => {
                let [start, end] =
                    [start, end.min(addresses.end)].map(|address| address - addresses.start + offset);
                Some(Bytes::symmetric(*pe, start..end))
            }
            None => {
                let bytes = Bytes { pe: self.rank as u32, is_private: true, start, end };
                program.watches_private.load(Relaxed).then_some(bytes)
            }
        }
    }

    /// Logs an access that is complete on return.
    pub(super) fn touch(&self, caller: Caller, kind: Kind, bytes: Bytes) {
        if !Circumstances::current().may_race {
            let (context, target, completion, token) = (0, bytes.pe, Completion::Return, 0);
            self.add_at(Some(caller), |site| Entry::Access {
                access: Access { site, kind, bytes, context, target, completion, token },
            });
        }
    }

    pub(super) fn foreign_operation(&self, operation: &Observed, now: Circumstances) {
        let (remote, context) = (Bytes::symmetric(operation.pe, operation.range.clone()), self.context(now));
        let ((number, is_deferred), writes, len) = (ROUTINE.get(), operation.writes, operation.range.len());
        self.take_plain_accesses();
        let kind = match (operation.atomic, operation.action) {
            _ if len == 0 => return,
            (Some(atomic), _) if now.signal.is_some() => Kind::Signal { adds: atomic.op == Op::Add },
            (Some(_), _) => Kind::Atomic { writes, number, size: len as u8, is_apart: is_apart(context) },
            (_, Action::Get) => Kind::Get,
            _ => Kind::Put,
        };
        let fetches = kind != Kind::Put && operation.buffer.is_some();
        if is_deferred {
            self.watch_private();
        }
        let signal = now.signal.filter(|_| kind == Kind::Put);
        let token = signal.map_or(0, |word| Bytes::symmetric(word.pe, word.offset..word.offset).token());
        let access = |kind, bytes, is_open: bool, is_fenced| {
            let completion = if is_open { Completion::Quiet { is_fenced } } else { Completion::Return };
            self.add_at(Some(operation.site.caller()), |site| Entry::Access {
                access: Access { site, kind, bytes, context, target: remote.pe, completion, token },
            });
        };
        if !now.may_race {
            let buffer = operation.buffer.filter(|_| is_deferred || operation.atomic.is_none());
            if let Some(buffer) = buffer.and_then(|start| self.locate(start..start + len)) {
                access(Kind::Buffer { writes: fetches }, buffer, is_deferred, !fetches);
            }
            access(kind, remote, is_deferred || !fetches, kind != Kind::Get);
        }
        match operation.atomic {
            Some(atomic) => self.update(remote, context, atomic),
            // It may be a flag, unless it has one.
            None if kind == Kind::Put && now.signal.is_none() => _ = self.publish(),
            None => {}
        }
        if is_deferred && fetches && operation.atomic.is_some() {
            self.await_fetch(context, remote);
        }
    }
}
