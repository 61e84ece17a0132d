//! Applying updates to one PE's part of an array.
//!
//! In a large part the time goes to cache misses, so each element is prefetched well before it is needed. The PE also
//! pushes one update of its own for each that it applies, because that work overlaps with the miss.

use super::scattered::{LOOK_AHEAD, ask};
use bytemuck::Pod;
use pgas_runtime::support::{Lanes, Packed, QuickLayout};
use pgas_runtime::{Dist, Layout};

/// How many updates a loop sees at a time. It reads an offset as a word, which may reach into two more.
const WINDOW: usize = LOOK_AHEAD + 3;
/// How many indices ahead the list is asked for. The CPU's own prefetcher falls behind among so many misses.
const LIST_AHEAD: usize = 256;

/// Global indices, and a value for each.
pub(super) type List<'a, V> = (&'a [usize], &'a [V]);

/// The low `WIDTH` bytes of an offset, which are 3 to 7, and a value.
pub(super) type Update<const WIDTH: usize, V> = Packed<[u8; WIDTH], V>;

#[inline(always)]
pub(super) fn pack<const WIDTH: usize, V: Pod>(offset: usize, value: V) -> Update<WIDTH, V> {
    Packed(std::array::from_fn(|byte| (offset >> (8 * byte)) as u8), value)
}

#[inline(always)]
fn offset<const WIDTH: usize, V: Pod>(update: Update<WIDTH, V>) -> usize {
    let mut word = [0; 8];
    word[..WIDTH].copy_from_slice(&{ update.0 });
    u64::from_le_bytes(word) as usize
}

/// The offset of the first of three or more updates, by one load.
#[inline(always)]
fn first_offset<const WIDTH: usize, V: Pod>(updates: &[Update<WIDTH, V>]) -> usize {
    let word: u64 = bytemuck::pod_read_unaligned(&bytemuck::cast_slice(updates)[..8]);
    (u64::from_le(word) & ((1 << (8 * WIDTH)) - 1)) as usize
}

/// An update replaces one of the `elements` with `op` of it and the update's value.
pub(super) struct Part<'a, T, F> {
    pub elements: &'a mut [T],
    pub op: F,
}

impl<T: Pod, F> Part<'_, T, F> {
    /// Asks for the elements of the first updates.
    pub fn expect<const WIDTH: usize, V: Pod>(&self, updates: &[Update<WIDTH, V>]) {
        updates.iter().take(LOOK_AHEAD).for_each(|&update| ask(self.elements, offset(update)));
    }

    pub fn apply<const WIDTH: usize, V: Pod>(&mut self, mut updates: &[Update<WIDTH, V>])
    where
        F: Fn(T, V) -> T,
    {
        let (elements, op) = (&mut *self.elements, &self.op);
        while updates.len() >= WINDOW {
            ask(elements, first_offset(&updates[LOOK_AHEAD..]));
            let element = &mut elements[first_offset(updates)];
            *element = op(*element, updates[0].1);
            updates = &updates[1..];
        }
        for &update in updates {
            let element = &mut elements[offset(update)];
            *element = op(*element, update.1);
        }
    }

    /// Applies and removes one of `updates` for each entry of `list` that it pushes to its owner's lane, and gives how
    /// many that is. It stops near the end of either, and at an entry that is not quick to locate or finds no room.
    #[inline(always)]
    pub fn apply_and_push<const WIDTH: usize, V: Pod>(
        &mut self,
        updates: &mut &[Update<WIDTH, V>],
        layout: &Layout,
        list: List<'_, V>,
        lanes: &mut Lanes<Update<WIDTH, V>>,
    ) -> usize
    where
        F: Fn(T, V) -> T,
    {
        if updates.len() < WINDOW {
            return 0;
        }
        let (elements, op, quick) = (&mut *self.elements, &self.op, QuickLayout(*layout));
        let done = match layout.dist() {
            Dist::Cyclic => fuse(elements, op, updates, list, lanes, move |index| quick.cyclic(index)),
            Dist::Blocked => fuse(elements, op, updates, list, lanes, move |index| quick.blocked(index)),
            Dist::Parts(_) => fuse(elements, op, updates, list, lanes, move |index| quick.parts(index)),
            _ => fuse(elements, op, updates, list, lanes, move |index| quick.any(index)),
        };
        *updates = &updates[done..];
        done
    }
}

/// The loop of `apply_and_push`. It is out of line so as to have all the registers.
#[inline(never)]
fn fuse<const WIDTH: usize, T: Pod, V: Pod>(
    elements: &mut [T],
    op: impl Fn(T, V) -> T,
    updates: &[Update<WIDTH, V>],
    (indices, values): List<'_, V>,
    lanes: &mut Lanes<Update<WIDTH, V>>,
    locate: impl Fn(usize) -> Option<(usize, usize)>,
) -> usize {
    // Each entry is located one round before it is pushed, as the dealer wants.
    let Some(mut place) = indices.first().and_then(|&index| locate(index)) else { return 0 };
    let (indices, mut try_push) = (&indices[1..], lanes.dealer());
    let len = indices.len().min(values.len()).min(updates.len().saturating_sub(WINDOW - 1));
    let (indices, values) = (&indices[..len], &values[..len]);
    for done in 0..len {
        let window = &updates[done..][..WINDOW];
        ask(indices, done + LIST_AHEAD);
        let Some(next) = locate(indices[done]) else { return done };
        let (pe, offset) = std::mem::replace(&mut place, next);
        if !try_push(pe, pack(offset, values[done])) {
            return done;
        }
        ask(elements, first_offset(&window[LOOK_AHEAD..]));
        let element = &mut elements[first_offset(window)];
        *element = op(*element, window[0].1);
    }
    len
}
