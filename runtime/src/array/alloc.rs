//! Allocating arrays.

use crate::array::pointer::GAP;
use crate::array::shape::outline;
use crate::array::{Array, Dist, Layout, Parts, Shared};
use crate::call;
use crate::error::Result;
use crate::hash::keyed_hash;
use crate::observe::order::{Allocated, Order};
use crate::site::Site;
use crate::team::Team;
use crate::team::communicator::Communicator;
use crate::team::history::Call;
use crate::team::reclaim::Block;
use crate::team::reserve::Reservation;
use bytemuck::Pod;
use std::alloc;
use std::panic::Location;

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
    /// Panics if `dist` has a block size of 0 or a rank that is not in the team, or parts that do not add up to `len`.
    #[track_caller]
    pub fn alloc<T: Pod>(&mut self, len: usize, dist: Dist) -> Result<Shared<T>> {
        let (kind, parameter) = match dist {
            Dist::Blocked => (0, 0),
            Dist::Cyclic => (1, 0),
            Dist::BlockCyclic(block) => (2, block.min(LONGEST - 1)),
            Dist::On(pe) => (3, pe),
            Dist::Parts(_) => (0, 1),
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

    /// Makes a zeroed array of which this member holds `len` elements. Each member gives its own length, which may be 0.
    /// Global indices run through the parts in rank order. Otherwise as [`alloc`](Self::alloc). Collective.
    ///
    /// Finding the owner of a global index takes a binary search among the members. See also [`Parts`].
    ///
    /// ```
    /// use pgas::prelude::*;
    ///
    /// #[pgas::main]
    /// fn main(world: &mut Team) -> pgas::Result<()> {
    ///     let mut ranks = world.alloc_parts::<usize>(world.rank() + 1)?;
    ///     ranks.local_mut().fill(world.rank());
    ///     let mine = ranks.layout().part_range(world.rank());
    ///     assert_eq!(world.enter(ranks.as_frozen()).get(mine.end - 1), world.rank());
    ///     Ok(())
    /// }
    /// ```
    #[track_caller]
    pub fn alloc_parts<T: Pod>(&mut self, len: usize) -> Result<Shared<T>> {
        let (call, element) = (call!(<T> "alloc_parts::<{T}>(..)"), element::<T>());
        // The lengths travel under the call's seal, so all members have the same list.
        let array = self.guarded_collective(call, element, |comm, site| {
            let parts = Parts::new(&comm.all_gather_value(len), LONGEST);
            let layout = Layout::new(parts.total(), Dist::Parts(parts), comm.size(), comm.rank());
            comm.reserve_array(site, layout, element)
        })?;
        Ok(self.adopt(array))
    }

    #[track_caller]
    pub(crate) fn allocate<T: Pod, const N: usize>(
        &mut self,
        call: Call<N>,
        len: usize,
        dist: Dist,
    ) -> Result<Shared<T>> {
        let (layout, element) =
            (Layout::new(len.min(LONGEST), dist, self.size(), self.rank()), element::<T>());
        // All that decides where the elements are is compared, whatever `call` shows of it.
        let shape = (len, dist, element);
        let array =
            self.guarded_collective(call, shape, |comm, site| comm.reserve_array(site, layout, element))?;
        Ok(self.adopt(array))
    }

    /// Numbers a new array, and gives it its element type.
    #[track_caller]
    fn adopt<T: Pod>(&mut self, array: Array) -> Shared<T> {
        self.arrays += 1;
        let (array, at) = (Array { number: self.arrays, ..array }, Location::caller());
        array.tell_name(|| format!("the array allocated at {}:{}", at.file(), at.line()));
        Shared::new(array, at)
    }
}

impl Array {
    /// Tells whoever listens what to call it.
    pub(super) fn tell_name(&self, name: impl FnOnce() -> String) {
        self.pe().tell_order(|| {
            let (layout, rank, start) = (&self.layout, self.members.rank, self.block.extent.range.start);
            let (len, block) = (layout.part_len(rank), layout.block());
            let index = |offset| if offset < len { layout.global_index(rank, offset) } else { 0 };
            let indices = [index(0), block, index(block).saturating_sub(index(0))];
            let bytes = start..start + len * self.element;
            Order::Allocated(Allocated { bytes, name: name(), element: self.element, indices })
        });
    }
}

impl Communicator {
    /// Part of a guarded collective. The array has no number yet.
    fn reserve_array(&self, site: Site, layout: Layout, element: alloc::Layout) -> Result<Array> {
        let request = Reservation {
            bytes: &|rank| layout.part_len(rank).saturating_mul(element.size()),
            longest: layout.longest_part().saturating_mul(element.size()),
            align: element.align(),
            capped: true,
            ids: layout.len() as u64 + GAP,
        };
        let (extent, id) = self.reserve(site, &request)?;
        let members = self.members.clone();
        members.pe.heap.lock().outlines.insert(extent.range.start, outline(&layout, members.rank));
        let block = Block { pe: members.pe.clone(), extent };
        let seals = std::array::from_fn(|phase| keyed_hash(members.pe.secret, ("enter", id, phase)));
        Ok(Array { members, block, layout, element: element.size(), id, number: 0, seals })
    }
}

fn element<T>() -> alloc::Layout {
    const { assert!(size_of::<T>() > 0, "a shared array cannot hold a zero-sized type") };
    const { assert!(align_of::<T>() <= 2 << 20, "a shared array cannot hold a type aligned to more than 2 MiB") };
    alloc::Layout::new::<T>()
}

fn show_dist(word: u64) -> String {
    match (word & 3, word >> 2) {
        (0, 0) => "Dist::Blocked".to_owned(),
        (0, _) => "Dist::Parts(..)".to_owned(),
        (1, _) => "Dist::Cyclic".to_owned(),
        (2, block) => format!("Dist::BlockCyclic({block})"),
        (_, pe) => format!("Dist::On({pe})"),
    }
}
