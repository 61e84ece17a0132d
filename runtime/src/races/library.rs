//! What the C library tells the detector beside the hook.

use super::Detector;
use super::entry::{Block, Bytes, Change, Entry, Kind, Means, NONE, Name, Read};
use super::foreign::ROUTINE;
use super::log::THREAD;
use crate::hash::hash_of;
use crate::observe::order::{Alike, Amendment, Circumstances, Order, Part};
use crate::site::{Caller, Origin, Site};
use crate::team::Team;
use crate::team::history::Call;
use std::ops::Range;
use std::sync::Arc;

/// The race detector, as the C library uses it. An address is one of the calling process.
pub struct Races(pub(crate) Arc<Detector>);

fn routine() -> Caller {
    Site::here("").caller()
}

impl Races {
    /// Says of the routine that the calling thread has entered what tells its type from others of the same size, and whether
    /// it is non-blocking.
    pub fn enter_routine(number: u8, is_deferred: bool) {
        ROUTINE.set((number, is_deferred));
    }

    /// Until the result is dropped, the calling thread's operations are the library's own.
    pub fn internally(&self) -> Box<Amendment> {
        self.0.take_plain_accesses();
        Circumstances::amend(|now| now.are_internal = true)
    }

    /// Until the result is dropped, the calling thread's accesses are not checked.
    pub fn allow() -> Box<Amendment> {
        Circumstances::amend(|now| now.may_race = true)
    }

    /// Until the result is dropped, the thread is in the team's next collective, whose buffers it [names](Self::use_buffer).
    #[cold]
    pub fn arrive<const N: usize>(&self, team: &Team, call: Call<N>) -> Box<impl Sized + use<'_, N>> {
        struct Arrived<'a>(
            &'a Detector,
            Part,
            #[expect(dead_code, reason = "it is kept until the drop")] Box<Amendment>,
        );
        impl Drop for Arrived<'_> {
            fn drop(&mut self) {
                self.0.order(&Order::Leaving(self.1), NONE);
            }
        }
        let (part, internal) = (team.comm.next_part(call.flow), self.internally());
        self.0.order(&Order::Arriving(part), NONE);
        Box::new(Arrived(&self.0, part, internal))
    }

    /// The current collective reads or `writes` these addresses.
    pub fn use_buffer(&self, addresses: Range<usize>, writes: bool) {
        self.0
            .locate(addresses)
            .inspect(|&bytes| self.0.touch(routine(), Kind::Collective { writes }, bytes));
    }

    /// The routine has allocated these offsets.
    pub fn name_block(&self, Range { start, end }: Range<usize>) {
        self.0.add_at(Some(routine()), |site| Entry::Block {
            block: Block { start, end, name: Name::Heap { site } },
        });
    }

    /// A wait or a test has read `value` from a word.
    pub fn wait(&self, addresses: Range<usize>, value: u64, Alike { first, last }: Alike) {
        self.0.take_plain_accesses();
        let Some(word) = self.0.locate(addresses.clone()) else { return };
        self.0.unless_repeated(word, value, || {
            self.0.touch(routine(), Kind::Wait { size: addresses.len() as u8 }, word);
            self.0.acquire(Read { word, is_known: true, value, first, last, context: NONE });
        });
    }

    /// The routine uses the lock at this offset, which has words on each of the `pes`.
    pub fn use_lock(&self, offset: usize, pes: usize) {
        self.0.take_plain_accesses();
        (0..pes).for_each(|pe| self.0.touch(routine(), Kind::Lock, Bytes::symmetric(pe, offset..offset + 8)));
    }

    /// The thread has got the lock at this offset.
    pub fn lock(&self, offset: usize) {
        self.0.order(&Order::Locked(offset as u64, false), 0);
    }

    /// It has completed its operations, and is about to pass it on.
    pub fn unlock(&self, offset: usize) {
        self.0.order(&Order::Quiet(None), 0);
        self.0.order(&Order::Unlocking(offset as u64, false), 0);
    }

    /// Whether accesses to these addresses can race, and if so whether they are another PE's.
    pub fn is_remote(&self, addresses: Range<usize>) -> Option<bool> {
        self.0.locate(addresses).map(|bytes| bytes.pe as usize != self.0.rank)
    }

    /// The program's own `call`, which returns to `from`, has read these addresses or `writes` them.
    pub fn access(&self, call: &'static str, from: usize, addresses: Range<usize>, writes: bool) {
        let (caller, kind) =
            (Caller { call, at: Origin::Foreign(from) }, if writes { Kind::Store } else { Kind::Load });
        self.0.locate(addresses).inspect(|&bytes| self.0.touch(caller, kind, bytes));
    }

    /// What has been told so far comes before whatever the thread does next, for other PEs too.
    pub fn publish(&self) {
        self.0.publish();
    }

    /// An atomic of the program's own is about to start. It releases if it `writes`.
    pub fn begin_atomic(&self, from: usize, addresses: Range<usize>, writes: bool) {
        let Some(word) = self.0.locate(addresses) else { return };
        let call = if writes { "an atomic update" } else { "an atomic load" };
        self.0.touch(Caller { call, at: Origin::Foreign(from) }, Kind::CpuAtomic { writes }, word);
        if writes && word.is_private {
            self.release(word.start);
        } else if writes {
            self.0.add(Entry::Update { word, context: 0, change: Change::Other });
            self.0.publish();
        }
    }

    /// It has read its word, and so acquires.
    pub fn end_atomic(&self, addresses: Range<usize>) {
        match self.0.locate(addresses) {
            Some(word) if word.is_private => self.acquire(word.start),
            word => word.into_iter().for_each(|word| self.0.read_anything(word)),
        }
    }

    /// These private addresses are about to be used for something else.
    pub fn forget(&self, addresses: Range<usize>) {
        self.0
            .locate(addresses)
            .filter(|bytes| bytes.is_private)
            .inspect(|&bytes| self.0.add(Entry::Forget { bytes }));
    }

    /// What the thread has done comes before whatever follows a later [`acquire`](Self::acquire) of `key` on this PE.
    pub fn release(&self, key: usize) {
        self.0.add(Entry::Release { key: hash_of((self.0.rank, key)), means: Means::Thread, context: NONE });
    }

    /// See [`release`](Self::release).
    pub fn acquire(&self, key: usize) {
        self.0.add(Entry::Acquire { key: hash_of((self.0.rank, key)) });
    }

    /// Gives the calling thread a number, or none, so that it is not followed. A number's next user comes after its last.
    pub fn become_thread(number: Option<u32>) {
        THREAD.set(number.unwrap_or(NONE));
    }

    /// The program has more than one thread.
    pub fn expect_threads(&self) {
        self.0.watch_private();
    }

    /// The thread comes after all that the others have done so far.
    pub fn follow_all(&self) {
        self.0.add(Entry::FollowsAll);
    }

    /// The thread's number is free.
    pub fn end_thread(&self) {
        self.0.add(Entry::Idle);
    }
}
