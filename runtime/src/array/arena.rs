//! Allocating the elements of an array one at a time, on any PE and without that PE's help.
//!
//! The free lists are in a second array, which the program cannot reach. There each PE has a stack of freed slots, a
//! count of the slots that have ever been taken, and a word for each slot: `TAKEN`, or its link in the stack. The
//! stack's head carries a version against the ABA problem.

use super::view::View;
use super::{Atomics, Dist, GlobalPtr, Layout, Shared};
use crate::call;
use crate::error::Result;
use crate::team::Team;
use std::fmt;

const HEAD: usize = 0;
const USED: usize = 1;
const SLOTS: usize = 2;
const TAKEN: u64 = u64::MAX;
/// The bits of a head or a link that hold a slot's offset plus one, or 0. The rest of a head is its version.
const LINK: u64 = u32::MAX as u64;

/// An allocator for the elements of one array, from which any member allocates and frees without the others.
/// [`Team::new_arena`] makes one. Threads may share it, and no call on it is collective.
///
/// It only hands out pointers. The elements are reached through the array's views, in whatever phase it is in. A slot
/// keeps its old contents, so a pointer that is used after `free` gives stale data, and nothing worse.
///
/// ```
/// use pgas::prelude::*;
///
/// #[derive(Clone, Copy, Pod)]
/// #[repr(C)]
/// struct Node {
///     value: u64,
///     next: GlobalPtr<Node>,
/// }
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut nodes = world.alloc_each::<Node>(100)?;
///     let arena = world.new_arena(&nodes)?;
///     let nodes = world.enter(nodes.as_window());
///
///     let node = arena.alloc().expect("there are 100 slots");
///     nodes.put(node, Node { value: 7, next: GlobalPtr::null() });
///     assert_eq!(nodes.get(node).value, 7);
///     arena.free(node);
///     Ok(())
/// }
/// ```
pub struct Arena<T> {
    /// In the atomics phase for life.
    free_lists: Shared<u64>,
    /// Of the array whose elements are handed out.
    layout: Layout,
    first: GlobalPtr<T>,
}

impl Team {
    /// Makes an arena in which every element of `array` is a free slot. Collective.
    ///
    /// It takes 8 bytes for each slot. Panics if another team allocated the array, or a PE has 2^32 - 1 elements or more.
    #[track_caller]
    pub fn new_arena<T>(&mut self, array: &Shared<T>) -> Result<Arena<T>> {
        let (layout, number) = (array.layout(), array.array.number);
        let slots = layout.longest_part();
        assert!(array.array.members.id == self.as_ref().0.id, "another team allocated the arena's array");
        assert!(
            slots < LINK as usize,
            "an arena takes fewer than {LINK} slots on each PE, and this one has {slots}"
        );
        let call = call!("new_arena(array #{number})", number);
        let free_lists = self.allocate(call, (SLOTS + slots) * self.size(), Dist::Blocked)?;
        Ok(Arena { free_lists, layout, first: array.ptr(0) })
    }
}

impl<T> Arena<T> {
    fn free_lists(&self) -> Atomics<'_, u64> {
        Atomics(View::new(&self.free_lists.array, true))
    }

    /// Takes a slot on this PE. `None` if all are taken.
    #[track_caller]
    pub fn alloc(&self) -> Option<GlobalPtr<T>> {
        self.alloc_on(self.free_lists.array.members.rank)
    }

    /// Takes a slot on `pe`. `None` if all are taken.
    #[track_caller]
    pub fn alloc_on(&self, pe: usize) -> Option<GlobalPtr<T>> {
        let free_lists = self.free_lists();
        let mut head = free_lists.load((pe, HEAD));
        let slot = loop {
            let Some(top) = (head & LINK).checked_sub(1) else {
                break Some(free_lists.fetch_add((pe, USED), 1) as usize)
                    .filter(|&slot| slot < self.layout.part_len(pe))?;
            };
            let below = free_lists.load((pe, SLOTS + top as usize)) & LINK;
            match free_lists.compare_exchange((pe, HEAD), head, next_head(head, below)) {
                Ok(_) => break top as usize,
                Err(found) => head = found,
            }
        };
        // A swap is complete on return, so any PE can free the slot at once.
        free_lists.swap((pe, SLOTS + slot), TAKEN);
        Some(self.first + self.layout.global_index(pe, slot))
    }

    /// Gives a slot back, whichever PE took it, once the calling thread's operations are complete. Null is ignored.
    ///
    /// Panics if the slot is not taken, or the pointer is not into this arena's array.
    #[track_caller]
    pub fn free(&self, pointer: GlobalPtr<T>) {
        if pointer.is_null() {
            return;
        }
        let index = pointer.offset_from(self.first) as usize;
        assert!(index < self.layout.len(), "the GlobalPtr does not point into this arena's array");
        let (free_lists, (pe, slot)) = (self.free_lists(), self.layout.locate(index));
        free_lists.quiet();
        let mut head = free_lists.load((pe, HEAD));
        let was_taken = free_lists.compare_exchange((pe, SLOTS + slot), TAKEN, head & LINK).is_ok();
        assert!(was_taken, "double free: slot {index} of the arena is not allocated");
        while let Err(found) = free_lists.compare_exchange((pe, HEAD), head, next_head(head, slot as u64 + 1))
        {
            head = found;
            free_lists.swap((pe, SLOTS + slot), head & LINK);
        }
    }
}

/// The head that follows `head`, with `link` on top.
fn next_head(head: u64, link: u64) -> u64 {
    (head | LINK).wrapping_add(1) | link
}

impl<T> fmt::Debug for Arena<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Arena").field(&self.layout).finish()
    }
}
