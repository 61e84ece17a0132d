//! A persistent exchange with neighbours: the one mechanism under gather plans, ghost cells and redistributions.
//!
//! It is made once from who sends how much to whom. A *round* packs for each neighbour straight into the buffer that
//! travels, and unpacks from each in rank order. On a node that buffer is the very memory that the neighbour unpacks
//! from. Between nodes it is one message or one write. A round has no barrier, and talks to no other member.

use super::exchange::deliver;
use bytemuck::Pod;
use pgas_runtime::Team;
use pgas_runtime::support::{self, Arrivals, Call, Links, Share};
use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;

/// A member at the other end, and the number of items that go to it or come from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neighbour {
    /// Its rank in the team.
    pub rank: usize,
    /// The number of items.
    pub count: usize,
}

/// Which way the items of a round travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// To the [targets](Exchange::targets), and from the [sources](Exchange::sources).
    Forward,
    /// The same numbers of items go to the sources, and come from the targets.
    Reverse,
}

/// Who sends how many items to whom. It has no element type.
///
/// The first round that needs a buffer makes it, and so waits for the neighbours to start too. Buffers are kept until all
/// members have dropped the exchange. If there is no memory for one, the job ends with a report.
///
/// ```
/// use pgas::prelude::*;
/// use pgas_collectives::neighbours::{Direction, Exchange, Neighbour};
/// use pgas_runtime::call;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let (rank, next) = (world.rank(), (world.rank() + 1) % world.size());
///     let ring = Exchange::new(world, call!("ring()"), vec![Neighbour { rank: next, count: 3 }]);
///     let round = ring.start(world, call!("shift()"), Direction::Forward, 1, |_, buffer| buffer.fill(rank));
///     round.finish(|position, data| assert_eq!(data, [ring.sources()[position].rank; 3]));
/// }
/// ```
pub struct Exchange {
    links: Links,
    /// The targets, and then the sources.
    neighbours: [Vec<Neighbour>; 2],
    shares: [Vec<Share>; 2],
}

impl Exchange {
    /// Finds out who sends to this member. Collective, and shown in reports as `call`.
    ///
    /// `targets` may be empty, and may include this member. Panics unless they ascend by rank and have items.
    #[track_caller]
    pub fn new<const N: usize>(team: &mut Team, call: Call<N>, targets: Vec<Neighbour>) -> Self {
        let is_valid = |target: &Neighbour| target.rank < team.size() && target.count > 0;
        assert!(
            targets.is_sorted_by(|a, b| a.rank < b.rank) && targets.iter().all(is_valid),
            "the targets must be members in ascending order, each with items: {targets:?}"
        );
        let counts = targets.iter().map(|target| (target.rank, std::slice::from_ref(&target.count)));
        let counts = support::collective(team, call, |comm| deliver(comm, counts));
        let sources: Vec<_> =
            counts.iter().map(|(rank, count)| Neighbour { rank, count: count[0] }).collect();
        let mut ranks: Vec<usize> = targets.iter().chain(&sources).map(|neighbour| neighbour.rank).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let share =
            |&Neighbour { rank, count }| Share { link: ranks.partition_point(|&its| its < rank), count };
        let shares = [&targets, &sources].map(|side| side.iter().map(share).collect());
        Self { links: Links::new(team, call, &ranks), neighbours: [targets, sources], shares }
    }

    /// The members that this one has named.
    pub fn targets(&self) -> &[Neighbour] {
        &self.neighbours[0]
    }

    /// The members that have named this one, in ascending rank.
    pub fn sources(&self) -> &[Neighbour] {
        &self.neighbours[1]
    }

    /// Starts a round in which an item is `width` elements. Collective, but it talks only to neighbours.
    ///
    /// `pack` is called once for each neighbour that is sent to, in no fixed order. It gets that neighbour's position among
    /// the targets, or in reverse among the sources, and must fill the buffer, which holds old data and is aligned to 64
    /// bytes. A panic in it ends the job. All is packed and on its way when this returns.
    ///
    /// Neighbours compare `call`, the exchange, `T`, `direction` and `width`. Panics if another team made the exchange.
    #[inline]
    #[track_caller]
    pub fn start<T: Pod, const N: usize>(
        &self,
        team: &mut Team,
        call: Call<N>,
        direction: Direction,
        width: usize,
        mut pack: impl FnMut(usize, &mut [T]),
    ) -> Round<'_, T> {
        const { assert!(size_of::<T>() > 0, "a zero-sized type cannot be exchanged") };
        const { assert!(align_of::<T>() <= 2 << 20, "a type aligned to more than 2 MiB cannot be exchanged") };
        assert!(
            self.links.are_of(team),
            "this was planned on another team than the one that it is called on"
        );
        let item = Layout::array::<T>(width).expect("an item fits in memory");
        let call = call.of::<T>().and(2 * width as u64 + direction as u64);
        let shares = [&*self.shares[direction as usize], &self.shares[1 - direction as usize]];
        let mut pack = |position, bytes: &mut [u8]| pack(position, bytemuck::cast_slice_mut(bytes));
        Round { arrivals: self.links.start(team, call, item, shares, &mut pack), element: PhantomData }
    }
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange")
            .field("targets", &self.targets())
            .field("sources", &self.sources())
            .finish()
    }
}

/// A round that has been started. No call on it is collective.
///
/// Any number may be in flight, also across other collectives, and they may be finished in any order. Dropping one discards
/// its data. Forgetting one only keeps its buffers in use.
#[must_use = "what the neighbours have sent is lost unless the round is finished"]
pub struct Round<'a, T> {
    arrivals: Arrivals<'a>,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Round<'_, T> {
    /// Waits for each neighbour that sends, in ascending rank, and gives `unpack` its position and its elements.
    #[inline]
    pub fn finish(self, mut unpack: impl FnMut(usize, &[T])) {
        self.arrivals.finish(&mut |position, bytes| unpack(position, bytemuck::cast_slice(bytes)));
    }

    /// Whether [`finish`](Self::finish) would return at once.
    #[track_caller]
    pub fn is_complete(&self) -> bool {
        self.arrivals.is_complete()
    }
}

impl<T> fmt::Debug for Round<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Round").finish_non_exhaustive()
    }
}
