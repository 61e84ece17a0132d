//! Allocating arrays.

use crate::array::pointer::GAP;
use crate::array::{Array, Dist, Layout, Shared};
use crate::call;
use crate::error::Result;
use crate::hash::keyed_hash;
use crate::team::Team;
use crate::team::history::Call;
use crate::team::reclaim::Block;
use crate::team::reserve::Reservation;
use bytemuck::Pod;
use std::alloc;

/// No machine has the memory for so many elements, so a longer array fails as this one would.
const LONGEST: usize = 1 << 62;

impl Team {
    /// Makes a zeroed array of `len` elements, dealt to the members as `dist` says. It is in the local phase.
    /// Collective.
    ///
    /// If any member lacks the memory, every member gets the same [`Error::OutOfMemory`](crate::Error::OutOfMemory), and
    /// the program can go on. Otherwise the memory is there, and touching it cannot fail. Each part is aligned for
    /// `T` and to 128 bytes.
    ///
    /// Panics if `dist` has a block size of 0 or a rank that is not in the team.
    #[track_caller]
    pub fn alloc<T: Pod>(&mut self, len: usize, dist: Dist) -> Result<Shared<T>> {
        let (kind, parameter) = match dist {
            Dist::Blocked => (0, 0),
            Dist::Cyclic => (1, 0),
            Dist::BlockCyclic(block) => (2, block.min(LONGEST - 1)),
            Dist::On(pe) => (3, pe),
        };
        let shown = parameter << 2 | kind;
        self.allocate(call!(<T> "alloc::<{T}>({len}, {shown})", len, shown: show_dist), len, dist)
    }

    /// Makes a zeroed array with `len_per_pe` elements on every member, in blocks. Otherwise as [`alloc`](Self::alloc).
    /// Collective.
    #[track_caller]
    pub fn alloc_each<T: Pod>(&mut self, len_per_pe: usize) -> Result<Shared<T>> {
        let call = call!(<T> "alloc_each::<{T}>({len_per_pe})", len_per_pe);
        self.allocate(call, len_per_pe.saturating_mul(self.size()), Dist::Blocked)
    }

    #[track_caller]
    pub(crate) fn allocate<T: Pod, const N: usize>(
        &mut self,
        call: Call<N>,
        len: usize,
        dist: Dist,
    ) -> Result<Shared<T>> {
        const { assert!(size_of::<T>() > 0, "a shared array cannot hold a zero-sized type") };
        const {
            assert!(
                align_of::<T>() <= 2 << 20,
                "a shared array cannot hold a type aligned to more than 2 MiB"
            )
        };
        self.allocate_untyped(call, len, dist, alloc::Layout::new::<T>())
            .map(|array| Shared::new(array, call.at))
    }

    #[track_caller]
    fn allocate_untyped<const N: usize>(
        &mut self,
        call: Call<N>,
        len: usize,
        dist: Dist,
        element: alloc::Layout,
    ) -> Result<Array> {
        let layout = Layout::new(len.min(LONGEST), dist, self.size(), self.rank());
        let request = Reservation {
            bytes: &|rank| layout.part_len(rank).saturating_mul(element.size()),
            longest: layout.longest_part().saturating_mul(element.size()),
            align: element.align(),
            capped: true,
            ids: layout.len() as u64 + GAP,
        };
        // All that decides where the elements are is compared, whatever `call` shows of it.
        let shape = (len, dist, element);
        let (extent, id) = self.guarded_collective(call, shape, |comm, site| comm.reserve(site, &request))?;
        self.arrays += 1;
        let members = self.comm.members.clone();
        let block = Block { pe: members.pe.clone(), extent };
        let seals = std::array::from_fn(|phase| keyed_hash(members.pe.secret, ("enter", id, phase)));
        Ok(Array { members, block, layout, element: element.size(), id, number: self.arrays, seals })
    }
}

fn show_dist(word: u64) -> String {
    let parameter = (word >> 2) as usize;
    format!(
        "Dist::{:?}",
        [Dist::Blocked, Dist::Cyclic, Dist::BlockCyclic(parameter), Dist::On(parameter)][word as usize & 3]
    )
}
