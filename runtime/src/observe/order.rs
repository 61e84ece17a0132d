//! The events that order operations, and what the calling thread's operations are part of.

use crate::memory::Place;
use crate::site::Site;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Whose data reaches whom in a collective. Members are named by their ranks.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Flow {
    /// Anybody's may reach anybody.
    #[default]
    All,
    /// This member's reaches the others.
    From(u32),
    /// The others' reaches this member.
    To(u32),
    /// Each member's reaches those of higher rank.
    Upward,
}

/// The members that one half of a sync mode waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Awaits {
    /// `NOSYNC`.
    Nobody,
    /// `MYSYNC`.
    Owner,
    /// `ALLSYNC`.
    Everybody,
}

/// One member's part in one collective call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Part {
    pub team: u64,
    pub call: u64,
    pub rank: usize,
    pub size: usize,
    pub flow: Flow,
}

/// The values of a word with which a read would have given the program the same answer. They run upward from `first` to
/// `last`, and may wrap round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Alike {
    /// The first.
    pub first: u64,
    /// The last.
    pub last: u64,
}

/// A read of a word that acquires: a wait, a test, or a fetching atomic.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub site: Site,
    pub word: Place,
    pub size: usize,
    pub value: u64,
    pub alike: Alike,
    pub is_atomic: bool,
}

impl Reading {
    /// One whose `value` the program gets to see.
    pub fn of(site: Site, word: Place, size: usize, value: u64) -> Self {
        Self { site, word, size, value, alike: Alike { first: value, last: value }, is_atomic: false }
    }
}

/// This PE's part of an array.
pub(crate) struct Allocated {
    pub bytes: Range<usize>,
    /// For a report.
    pub name: String,
    pub element: usize,
    /// The global index of its first element, the length of its blocks, and the distance between their starts.
    pub indices: [usize; 3],
}

/// An event that releases is told before it takes effect, and any other one afterwards.
pub(crate) enum Order {
    /// The current context's operations are complete: those toward one PE, or all.
    Quiet(Option<usize>),
    QuietAllThreads,
    Fence,
    /// A request of `nonblocking` is complete, or the whole scope is.
    Finished(Option<u32>),
    Read(Reading),
    /// A lock, by a number that no other has, and whether it is only a share.
    Locked(u64, bool),
    Unlocking(u64, bool),
    /// A blocking collective begins, or a pending one.
    Arriving(Part),
    Starting(Part),
    /// What the member has done during a collective so far reaches the others too.
    Contributing(Part),
    /// A pending collective is complete, or a blocking one, and with it all the team's pending ones.
    Completed {
        team: u64,
        call: u64,
    },
    Leaving(Part),
    /// A message of a collective goes to one member, or has come from this PE.
    Sending(Part),
    Received(Part, usize),
    /// A collective writes and reads these offsets of this PE, under the two halves of a sync mode.
    Using {
        site: Site,
        part: Part,
        buffers: [Range<usize>; 2],
        mode: [Awaits; 2],
    },
    Allocated(Allocated),
    /// The array at this offset has entered a phase.
    Entered {
        start: usize,
        is_frozen: bool,
    },
}

/// What the calling thread's operations are part of. It is kept up only while somebody listens.
#[derive(Clone, Copy)]
pub(crate) struct Circumstances {
    /// The explicit context, by its number.
    pub context: Option<u32>,
    /// The request of `nonblocking`, by its number in its scope.
    pub request: Option<u32>,
    /// The word whose signal follows the puts.
    pub signal: Option<Place>,
    /// The program's call, where a closure keeps it from reaching the operation.
    pub site: Option<Site>,
    /// Whether they are the workings of something that is told of as a whole, such as a lock.
    pub are_internal: bool,
    pub may_race: bool,
}

thread_local! {
    static CURRENT: Cell<Circumstances> = const {
        Cell::new(Circumstances {
            context: None,
            request: None,
            signal: None,
            site: None,
            are_internal: false,
            may_race: false,
        })
    };
}

/// Tells a context from all others of the process. It is even, and not 0.
pub(crate) fn new_context_number() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    2 + 2 * (LAST.fetch_add(1, Relaxed) % (1 << 30))
}

/// One more than its number stands for a context whose atomics are in a domain of their own.
pub(crate) fn is_apart(context: u32) -> bool {
    context % 2 == 1
}

/// Restores the calling thread's circumstances when it is dropped.
pub struct Amendment(Circumstances);

impl Circumstances {
    #[inline]
    pub fn current() -> Self {
        CURRENT.get()
    }

    #[cold]
    #[inline(never)]
    pub fn amend(change: impl FnOnce(&mut Self)) -> Box<Amendment> {
        let mut amended = CURRENT.get();
        change(&mut amended);
        // In a box, it takes one register of a caller that nobody listens to.
        Box::new(Amendment(CURRENT.replace(amended)))
    }
}

impl Drop for Amendment {
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}
