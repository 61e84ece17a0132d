//! The sender's side of a link: finding a free buffer, filling it and handing it over.
#![allow(unsafe_code)]

use super::buffer::{Buffer, PREVIOUS, ROUND, TAG, capacity_for};
use super::{Link, LinkSet, Share, Stamp, State};
use crate::memory::Place;
use crate::memory::racy::Sink;
use crate::site::Site;
use crate::team::reclaim::Block;
use crate::transport::Operation;
use std::alloc::Layout;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// The buffers that a neighbour has granted.
#[derive(Default)]
pub(super) struct Slots {
    /// The one that was used last is at the end, so that the search starts where it is likely to succeed.
    all: Vec<Slot>,
    /// The offset of the newest, or 0.
    newest: usize,
}

#[derive(Clone, Copy)]
struct Slot {
    /// In the neighbour's segment.
    offset: usize,
    capacity: usize,
    /// What this PE packs into: that very buffer on the node, and otherwise a staging buffer.
    near: Buffer,
}

impl LinkSet {
    #[inline]
    pub(super) fn send(
        self: &Arc<Self>,
        state: &mut State,
        stamp: Stamp,
        item: Layout,
        share: Share,
        pack: &mut dyn FnMut(&mut [u8]),
    ) {
        let (pe, link) = (self.pe(), &self.links[share.link]);
        let slot = self.take_slot(state, stamp, share.link, capacity_for(item, share.count));
        let data = slot.near.data(pe, item, share.count);
        // SAFETY: the bytes are within the buffer, which stays allocated while `self` lives. Its header was seen to be 0,
        // so the receiver and the network are done with them, and `state` is locked, so no other round has taken it.
        pack(unsafe { std::slice::from_raw_parts_mut(data.as_ptr(), data.len()) });
        slot.near.header(pe)[TAG].store(stamp.tag, Relaxed);
        pe.tell_sent(link.pe, data.len());
        pe.tell_departure(link.pe, (self.id, stamp.round), pe.departure_time());
        match link.segment {
            Some(_) => self.publish(link, stamp.site, slot.offset + 8 * ROUND, stamp.round),
            None => self.write(share.link, stamp, slot.near, slot.offset, item, share.count),
        }
    }

    /// Waits for a free buffer of at least this `capacity`.
    #[inline]
    fn take_slot(&self, state: &mut State, stamp: Stamp, position: usize, capacity: usize) -> Slot {
        let (pe, link, slots) = (self.pe(), &self.links[position], &mut state.slots[position]);
        let is_free = |slot: &Slot| slot.capacity >= capacity && slot.near.round(pe) == 0;
        // The Acquire pairs with the grant, which follows the making of the buffer.
        let newest = || pe.word_at(pe.segments.own_index(), link.grants).load(Acquire) as usize;
        loop {
            if newest() != slots.newest {
                self.learn(slots, &mut state.block, link, stamp.site, newest());
            }
            if let Some(found) = slots.all.iter().position(is_free) {
                let slot = slots.all.remove(found);
                slots.all.push(slot);
                return slot;
            }
            // Neighbours may be waiting for this PE in the same way.
            self.report_releases(stamp.site);
            self.wait(link, stamp, || {
                self.take_early_releases(link);
                (newest() != slots.newest || slots.all.iter().any(is_free)).then_some(())
            });
        }
    }

    /// Adds the buffers that have been granted, from the `newest` back to those that are known.
    #[cold]
    fn learn(&self, slots: &mut Slots, block: &mut Block, link: &Link, site: Site, newest: usize) {
        let (known, mut offset) = (std::mem::replace(&mut slots.newest, newest), newest);
        while offset != known {
            let (at, mut words) = (offset + 8 * PREVIOUS, [0usize; 2]);
            match link.segment {
                Some(segment) => words = self.pe().segments.bytes(segment, at, 16).source().read(),
                None => self
                    .home(site)
                    .run(Place { pe: link.pe, offset: at }, Operation::Read(Sink::of(&mut words))),
            }
            let [previous, capacity] = words;
            let near = link
                .segment
                .map_or_else(|| Buffer::new(block, site, capacity), |segment| Buffer { segment, offset });
            slots.all.insert(0, Slot { offset, capacity, near });
            offset = previous;
        }
    }
}
