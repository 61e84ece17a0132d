//! Registering the heap with the network.
//!
//! Most software providers register addresses, so the whole segment is registered once. Hardware registers pages.
//! There the segment is registered a region at a time as arrays reach it. Each region's address and key go in a
//! directory in the first region, from which a peer reads them the first time it needs them.
#![allow(unsafe_code)]

use super::ContextRef;
use crate::error::{OrCannot, Result};
use crate::memory::racy::{Sink, Source};
use crate::memory::segments::{MAX_LEN, REGION, Segments};
use crate::memory::{Place, map};
use crate::transport::{Endpoint, Operation, Remote, Traits};
use std::ops::Range;

/// An address and a key.
type RegionKey = [u64; 2];

const _: () = assert!(entry(MAX_LEN / REGION).start <= map::DOORBELLS);

const fn entry(region: usize) -> Range<usize> {
    let start = map::DIRECTORY + region * size_of::<RegionKey>();
    start..start + size_of::<RegionKey>()
}

/// The result must not be used once `segments` is dropped.
pub(crate) fn expose_first(
    endpoint: &mut dyn Endpoint,
    traits: Traits,
    segments: &Segments,
) -> Result<Remote> {
    if traits.pinned {
        segments.commit(map::DIRECTORY..REGION).or_cannot("allocate the start of the heap")?;
    }
    // SAFETY: a PE drops its endpoints before its segments.
    unsafe { endpoint.expose(segments.own(0..if traits.pinned { REGION } else { segments.len() })) }
}

impl ContextRef<'_> {
    /// On the home endpoint: makes sure that peers can reach `range`, which has pages.
    pub fn expose(self, range: Range<usize>) -> bool {
        if !self.net.traits.pinned || range.is_empty() {
            return true;
        }
        let (me, segments) = (self.rma.rank, &self.rma.segments);
        (range.start / REGION..range.end.div_ceil(REGION)).filter(|&region| region > 0).all(|region| {
            let exposed = self.with(|streams| {
                if streams.regions.contains_key(&(me, region)) {
                    return Ok(true);
                }
                // SAFETY: as in `expose_first`.
                let remote =
                    unsafe { streams.endpoint.expose(segments.own(region * REGION..(region + 1) * REGION)) };
                let Ok(remote) = remote else { return Ok(false) };
                segments.own(entry(region)).copy_from(Source::of::<RegionKey>(&[remote.address, remote.key]));
                streams.regions.insert((me, region), remote);
                Ok(true)
            });
            exposed == Some(true)
        })
    }

    /// How the network refers to `at`, and how many bytes from there one operation may reach.
    #[inline]
    pub(super) fn locate(self, at: Place) -> (Remote, usize) {
        let first = self.net.homes.memory(at.pe);
        if !self.net.traits.pinned {
            return (first.add(at.offset), self.rma.segments.len());
        }
        let (region, within) = (at.offset / REGION, at.offset % REGION);
        let start = if region == 0 { first } else { self.look_up(at.pe, region) };
        (start.add(within), REGION - within)
    }

    fn look_up(self, pe: usize, region: usize) -> Remote {
        self.with(|streams| Ok(streams.regions.get(&(pe, region)).copied())).flatten().unwrap_or_else(|| {
            let mut found: RegionKey = [0; 2];
            self.run(Place { pe, offset: entry(region).start }, Operation::Read(Sink::of(&mut found)));
            let remote = Remote { address: found[0], key: found[1] };
            self.with(|streams| Ok(streams.regions.insert((pe, region), remote)));
            remote
        })
    }
}
