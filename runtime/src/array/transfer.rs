//! Moving runs of elements between a buffer and an array, in as few transfers as the layout allows.

use super::index::{Position, Start};
use super::{Array, Strided};
use crate::memory::racy::{Sink, Source};
use crate::profile::Activity;
use crate::rma::{InFlight, copy_blocks, cover};
use crate::site::Site;
use crate::transport::Operation;
use std::ops::Range;

impl Array {
    /// Counts and starts one operation at a checked position.
    #[inline(always)]
    pub(super) fn start<'env>(
        &'env self,
        in_flight: &InFlight<'env>,
        pe: usize,
        offset: usize,
        op: Operation<'env>,
    ) -> Range<u64> {
        in_flight.start(self.pe(), self.place(pe, offset), op)
    }

    /// Where `len` elements from `start` are, if they are side by side on one PE.
    pub(super) fn contiguous(&self, start: Start, len: usize) -> Option<(usize, usize)> {
        match start {
            Start::InPart(pe, offset) => Some((pe, offset)),
            Start::Global(_) if len == 0 => None,
            Start::Global(index) => {
                let (first, last) =
                    (self.layout.locate_valid(index), self.layout.locate_valid(index + len - 1));
                (last == (first.0, first.1 + len - 1)).then_some(first)
            }
        }
    }

    /// Puts or gets a whole buffer, and returns once it is free.
    #[track_caller]
    pub(super) fn transfer(&self, site: Site, position: Position, len: usize, buffer: Operation<'_>) {
        self.transfer_checked(site, self.check(position, len), len, buffer);
    }

    pub(super) fn transfer_checked(&self, site: Site, start: Start, len: usize, buffer: Operation<'_>) {
        match self.contiguous(start, len) {
            _ if len == 0 => {}
            Some((pe, offset)) => self.run(site, pe, offset, buffer),
            None => _ = InFlight::run(site, None, |in_flight| self.start_run(in_flight, start, len, buffer)),
        }
    }

    /// Starts moving `len` elements, and gives the tickets. Each PE's share is side by side in its part, so it takes
    /// one transfer.
    pub(super) fn start_run<'env>(
        &'env self,
        in_flight: &InFlight<'env>,
        start: Start,
        len: usize,
        buffer: Operation<'env>,
    ) -> Range<u64> {
        let index = match (self.contiguous(start, len), start) {
            _ if len == 0 => return 0..0,
            (None, Start::Global(index)) => index,
            (Some((pe, offset)), _) | (_, Start::InPart(pe, offset)) => {
                return self.start(in_flight, pe, offset, buffer);
            }
        };
        let _span = self.pe().call_span(Activity::Transfer, in_flight.site);
        let (layout, size) = (&self.layout, self.element);
        let (mut tickets, mut scattered) = (0..0, Vec::new());
        for (pe, share) in layout.shares(index..index + len) {
            let (from, place) = (layout.global_index(pe, share.start) - index, self.place(pe, share.start));
            let bytes = share.len() * size;
            if share.start / layout.block() == (share.end - 1) / layout.block() {
                let piece = buffer.slice(from * size..from * size + bytes);
                tickets = cover(tickets, self.start(in_flight, pe, share.start, piece));
                continue;
            }
            match (self.pe().nearby(place, bytes, buffer.writes()), buffer) {
                (Some(part), Operation::Write(_) | Operation::Read(_)) => {
                    self.pe().observe(in_flight.site, place, buffer.slice(0..bytes));
                    self.interleave(pe, share, index, part, buffer);
                }
                (None, Operation::Read(_)) => {
                    let unpack = move |packed: Sink<'_>| self.interleave(pe, share, index, packed, buffer);
                    tickets = cover(tickets, in_flight.start_staged(self.pe(), place, bytes, unpack));
                }
                _ => scattered.push((pe, share)),
            }
        }
        if !scattered.is_empty() {
            self.write_packed(in_flight, &scattered, index, buffer);
        }
        tickets
    }

    /// Puts or adds the shares that are scattered over the buffer, from packed copies.
    fn write_packed<'env>(
        &'env self,
        in_flight: &InFlight<'env>,
        shares: &[(usize, Range<usize>)],
        index: usize,
        buffer: Operation<'_>,
    ) {
        let mut copies: Vec<Vec<u8>> =
            shares.iter().map(|(_, share)| vec![0; share.len() * self.element]).collect();
        let context = self.pe().net.is_some().then(|| in_flight.choose_context(self.pe()));
        InFlight::run(in_flight.site, context, |in_flight| {
            for ((pe, share), copy) in shares.iter().zip(&mut copies) {
                let packed = Sink::new(copy);
                self.interleave(*pe, share.clone(), index, packed, buffer);
                let operation = match buffer {
                    Operation::Accumulate(kind, _) => Operation::Accumulate(kind, packed.source()),
                    _ => Operation::Write(packed.source()),
                };
                self.start(in_flight, *pe, share.start, operation);
            }
        });
    }

    /// Copies between `packed`, which holds `share` of `pe`'s part, and their places in a buffer that starts at the
    /// global `index`. The share is the end of a block, whole blocks, and the start of one.
    fn interleave(
        &self,
        pe: usize,
        share: Range<usize>,
        index: usize,
        packed: Sink<'_>,
        buffer: Operation<'_>,
    ) {
        let block = self.layout.block();
        let whole = share.start.next_multiple_of(block)..share.end / block * block;
        let runs =
            [(share.start..whole.start, 1), (whole.clone(), whole.len() / block), (whole.end..share.end, 1)];
        for (run, count) in runs.into_iter().filter(|(run, _)| !run.is_empty()) {
            let from = (self.layout.global_index(pe, run.start) - index) * self.element;
            let shape = Strided {
                count,
                block: run.len() / count,
                local_stride: block * self.layout.pes(),
                remote_stride: block,
            };
            let packed = packed.slice((run.start - share.start) * self.element..packed.len());
            copy_blocks(packed, buffer.slice(from..buffer.len()), self.in_bytes(shape));
        }
    }

    /// Copies `len` elements from `source`, as if all were read before any is written.
    pub(super) fn copy(&self, site: Site, to: Start, source: &Self, from: Start, len: usize) {
        let (here, there) = (self.contiguous(to, len), source.contiguous(from, len));
        let bytes = |array: &Self, at: Option<(usize, usize)>| at.map(|(pe, offset)| array.place(pe, offset));
        let nearby = |writes| move |place| self.pe().nearby(place, len * self.element, writes);
        // One copy of the CPU's handles overlap itself. Several pieces might not.
        let same = std::ptr::eq(self, source);
        // The race detector must see both sides, and so needs two transfers.
        if (!same || here.is_some() && there.is_some()) && !self.pe().settings.races {
            if let Some(sink) = bytes(self, here).and_then(nearby(true)) {
                return source.transfer_checked(site, from, len, Operation::Read(sink));
            }
            if let Some(sink) = bytes(source, there).and_then(nearby(false)) {
                return self.transfer_checked(site, to, len, Operation::Write(sink.source()));
            }
        }
        let (step, backwards) = match (to, from) {
            (Start::Global(to), Start::Global(from)) | (Start::InPart(_, to), Start::InPart(_, from)) => {
                (self.step(), to > from)
            }
            _ => (if same { len.max(1) } else { self.step() }, false),
        };
        let (mut buffer, steps) = (vec![0u8; step.min(len) * self.element], len.div_ceil(step));
        for done in (0..steps).map(|n| step * if backwards { steps - 1 - n } else { n }) {
            let len = step.min(len - done);
            let piece = Sink::new(&mut buffer[..len * self.element]);
            source.transfer_checked(site, from.add(done), len, Operation::Read(piece));
            self.transfer_checked(site, to.add(done), len, Operation::Write(piece.source()));
        }
    }

    /// Fills `len` elements with a `pattern` of whole elements.
    pub(super) fn fill(&self, site: Site, start: Start, len: usize, pattern: Source<'_>) {
        let step = pattern.len() / self.element;
        InFlight::run(site, None, |in_flight| {
            for done in (0..len).step_by(step.max(1)) {
                let len = step.min(len - done);
                self.start_run(
                    in_flight,
                    start.add(done),
                    len,
                    Operation::Write(pattern.slice(0..len * self.element)),
                );
            }
        });
    }

    /// How many elements to move at a time through a buffer of our own.
    pub(super) fn step(&self) -> usize {
        ((256 << 10) / self.element).max(1)
    }
}
