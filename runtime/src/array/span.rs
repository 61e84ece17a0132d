//! Windows as collectives use them: as bytes, by the ranks of the team that is calling.

use super::{Array, Layout, Window};
use crate::memory::Place;
use crate::memory::racy::{Sink, Source};
use crate::observe::order::{Awaits, Order, Part};
use crate::rma::InFlight;
use crate::site::Site;
use crate::team::Handle;
use crate::team::communicator::Communicator;
use crate::team::history::Call;
use crate::transport::Operation;
use bytemuck::Pod;
use std::ops::Range;
use std::sync::Arc;

/// The bytes of a copy within the node that are done between two polls of the network.
const BETWEEN_POLLS: usize = 128 << 10;

/// The same bytes of every member's part of a window. A member's part is checked when it is used.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    array: &'a Arc<Array>,
    start: usize,
    len: usize,
}

impl<'a> Span<'a> {
    /// `len` elements from `offset` on.
    #[inline]
    pub fn new<T>(window: Window<'a, T>, offset: usize, len: usize) -> Self {
        let size = size_of::<T>();
        Self { array: window.0.array, start: offset.saturating_mul(size), len: len.saturating_mul(size) }
    }

    /// Other elements of the same window.
    #[inline]
    pub fn at(self, offset: usize, len: usize) -> Self {
        let size = self.array.element;
        Self { array: self.array, start: offset.saturating_mul(size), len: len.saturating_mul(size) }
    }

    /// The array's layout.
    pub fn layout(self) -> &'a Layout {
        &self.array.layout
    }

    /// The offset of the first byte.
    #[inline]
    pub fn start(self) -> usize {
        self.start
    }

    /// The number of bytes.
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Some of the bytes.
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        Self { array: self.array, start: self.start + range.start, len: range.len() }
    }

    /// A word that stands for the array and the start, for members to compare.
    #[inline]
    pub fn fingerprint(self) -> u64 {
        [self.array.id, self.start as u64].into_iter().fold(0, crate::hash::fold)
    }

    /// Whether the two have a byte in common, on a member that uses both.
    #[inline]
    pub fn overlaps(self, other: Span<'_>) -> bool {
        let ends = |span: Span<'_>| span.start.saturating_add(span.len);
        Arc::ptr_eq(self.array, other.array) && self.start.max(other.start) < ends(self).min(ends(other))
    }

    /// Whether the same team allocated both arrays.
    pub fn shares_team_with(self, other: Span<'_>) -> bool {
        Arc::ptr_eq(&self.array.members, &other.array.members)
    }

    /// The rank in `team` of the array's member `owner`.
    pub fn member(self, team: &Handle, owner: usize) -> Option<usize> {
        team.0.rank_of(self.array.members.world.get(owner))
    }

    /// The rank in the array's team of `team`'s member `rank`.
    #[inline]
    pub fn owner(self, team: &Handle, rank: usize) -> Option<usize> {
        self.rank_in_array(&team.0, rank)
    }

    #[inline]
    fn rank_in_array(self, members: &crate::team::members::Members, rank: usize) -> Option<usize> {
        let ours = &*self.array.members;
        if std::ptr::eq(ours, members) { Some(rank) } else { ours.rank_of(members.world.get(rank)) }
    }

    /// Whether the part of the array's member `owner` has all the bytes.
    #[inline]
    pub fn fits(self, owner: usize) -> bool {
        self.len == 0
            || self.start.saturating_add(self.len) <= self.array.layout.part_len(owner) * self.array.element
    }

    /// Whether `team` allocated the array, and every member's part has all the bytes.
    #[inline]
    pub fn fits_all(self, team: &Handle) -> bool {
        let shortest = self.array.layout.shortest_part() * self.array.element;
        Arc::ptr_eq(&self.array.members, &team.0) && self.start.saturating_add(self.len) <= shortest
    }

    /// Makes the span outlive its view.
    pub fn lease(self) -> Lease {
        Lease { array: self.array.clone(), start: self.start, len: self.len }
    }
}

/// A [`Span`] that keeps its array in the window phase, and its memory from being reused, for a pending collective.
pub struct Lease {
    array: Arc<Array>,
    start: usize,
    len: usize,
}

impl Lease {
    /// The span again.
    pub fn span(&self) -> Span<'_> {
        Span { array: &self.array, start: self.start, len: self.len }
    }
}

impl Communicator {
    #[inline]
    fn locate(&self, span: Span<'_>, member: usize) -> Place {
        let owner = span.rank_in_array(&self.members, member).filter(|&owner| span.fits(owner));
        span.array.place(owner.expect("the member's part has the bytes"), 0).add(if span.len == 0 {
            0
        } else {
            span.start
        })
    }

    /// A member's bytes, if it is on this node.
    #[inline]
    pub fn nearby<'a>(&self, span: Span<'a>, member: usize) -> Option<Sink<'a>> {
        span.array.pe().nearby(self.locate(span, member), span.len, true)
    }

    /// As `nearby`, for bytes that are about to be read once.
    #[inline]
    pub fn nearby_source<'a>(&self, span: Span<'a>, member: usize) -> Option<Source<'a>> {
        let bytes = self.nearby(span, member)?;
        if self.pe().observers.any() && member != self.rank() {
            self.pe().tell_read(self.world_rank(member), span.len);
        }
        Some(bytes.source())
    }

    /// As `nearby`, for bytes that are about to be written once.
    #[inline]
    pub fn nearby_sink<'a>(&self, span: Span<'a>, member: usize) -> Option<Sink<'a>> {
        let bytes = self.nearby(span, member)?;
        if self.pe().observers.any() && member != self.rank() {
            self.pe().tell_sent(self.world_rank(member), span.len);
        }
        Some(bytes)
    }

    /// This member's bytes.
    #[inline(always)]
    pub fn own<'a>(&self, span: Span<'a>) -> Sink<'a> {
        let array = span.array;
        assert!(span.fits(array.members.rank), "this member's part has the bytes");
        let start = array.block.extent.range.start + if span.len == 0 { 0 } else { span.start };
        array.pe().segments.own(start..start + span.len)
    }

    /// This member's `len` elements from `offset` on, if this team allocated the window and every member has those. It may
    /// also give `None` for no reason that the caller can see.
    #[inline(always)]
    pub fn own_of_all<'a, T: Pod>(
        &self,
        window: Window<'a, T>,
        offset: usize,
        len: usize,
    ) -> Option<Sink<'a>> {
        Arc::ptr_eq(&window.0.array.members, &self.members).then_some(())?;
        window.0.common_bytes(self.rank(), offset, len)
    }

    /// Does the puts and gets that `body` starts, and completes them at their targets. That waits for the network, but
    /// never for another member to call.
    pub fn transfer<'a>(&'a self, body: impl FnOnce(&Transfers<'_, 'a>)) {
        let site = Site::here(Site::COLLECTIVE);
        let home = self.pe().all_contexts(site).next().filter(|_| self.nodes().count() > 1);
        InFlight::run(site, home, |in_flight| body(&Transfers { comm: self, in_flight }));
        home.into_iter().for_each(|home| home.quiet(None));
    }

    /// Tells observers that the current collective, `call`, writes this member's bytes of the first span and reads those of
    /// the second, under the two halves of a sync mode.
    #[inline(always)]
    pub fn tell_buffers<'a, const N: usize>(
        &self,
        call: Call<N>,
        mode: [Awaits; 2],
        spans: impl FnOnce() -> [Span<'a>; 2],
    ) {
        let (at, flow) = (call.at, call.flow);
        self.tell_current(move |part| {
            let offsets = |span: Span<'_>| span.array.block.extent.range.start.saturating_add(span.start);
            let buffers = spans().map(|span| offsets(span)..offsets(span).saturating_add(span.len));
            Order::Using {
                site: Site { call: "a collective", at },
                part: Part { flow, ..part },
                buffers,
                mode,
            }
        });
    }

    /// Completes the operations that any thread of this PE has issued, as a sync mode may demand.
    #[inline]
    pub fn drain(&self) {
        self.pe().drain(Site::here(Site::COLLECTIVE));
    }
}

/// Starts the puts and gets of [`Communicator::transfer`].
pub struct Transfers<'b, 'a> {
    comm: &'a Communicator,
    in_flight: &'b InFlight<'a>,
}

impl<'a> Transfers<'_, 'a> {
    /// Writes a member's bytes.
    pub fn put(&self, span: Span<'a>, member: usize, data: Source<'a>) {
        self.start(span, member, Operation::Write(data));
    }

    /// Reads a member's bytes.
    pub fn get(&self, into: Sink<'a>, span: Span<'a>, member: usize) {
        self.start(span, member, Operation::Read(into));
    }

    fn start(&self, span: Span<'a>, member: usize, operation: Operation<'a>) {
        assert_eq!(span.len, operation.len());
        let (pe, place) = (span.array.pe(), self.comm.locate(span, member));
        // A network in software stands still during a copy, unless it is polled.
        match self
            .in_flight
            .context
            .get()
            .filter(|home| home.net.traits.combines && pe.neighbour(place.pe).is_some())
        {
            Some(home) => (0..span.len).step_by(BETWEEN_POLLS).for_each(|done| {
                pe.poll(home.endpoint);
                self.in_flight.start(
                    pe,
                    place.add(done),
                    operation.slice(done..span.len.min(done + BETWEEN_POLLS)),
                );
            }),
            None => _ = self.in_flight.start(pe, place, operation),
        }
    }
}
