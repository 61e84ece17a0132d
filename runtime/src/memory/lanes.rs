//! Pushing items to many vectors, called *lanes*, one item at a time.
//!
//! Where speculative store bypass is disabled, as under many hypervisors, a load waits until the addresses of all
//! earlier stores are known. An item's address depends on two loads, of its lane's number and of that lane's cursor, so
//! plain pushes cannot overlap. Here a small item is stored only during the next push, by which time its address is
//! known.
#![allow(unsafe_code)]

use bytemuck::Pod;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

/// A longer item costs more to copy twice than its wait does.
const MAX_LATE: usize = 16;

/// Vectors, called lanes, that take items up to their capacities.
pub struct Lanes<T> {
    /// Each one's length is as it was when it came. Its items reach up to its cursor, except for the late one.
    vectors: Vec<Vec<T>>,
    /// One for each vector: what is left of its spare capacity.
    cursors: Vec<Cursor<T>>,
    /// The latest item, and the place behind a cursor where it has yet to be stored, or null.
    late: (T, *mut MaybeUninit<T>),
}

type Cursor<T> = std::ops::Range<*mut MaybeUninit<T>>;

// SAFETY: the pointers are into vectors that it owns.
unsafe impl<T: Send> Send for Lanes<T> {}
// SAFETY: nothing is reached through `&self`.
unsafe impl<T: Sync> Sync for Lanes<T> {}

impl<T: Pod> Default for Lanes<T> {
    /// No lane has room.
    fn default() -> Self {
        const { assert!(size_of::<T>() > 0) };
        Self { vectors: Vec::new(), cursors: Vec::new(), late: (T::zeroed(), null_mut()) }
    }
}

impl<T: Pod> Lanes<T> {
    /// Adds an item to a lane. `false` if that has no room.
    #[inline(always)]
    pub fn try_push(&mut self, lane: usize, item: T) -> bool {
        if size_of::<T>() > MAX_LATE {
            return self.dealer()(lane, item);
        }
        let Some(place) = claim(&mut self.cursors, lane) else { return false };
        self.store_late();
        self.late = (item, place);
        true
    }

    /// Gives a function like `try_push` for a tight loop. It holds no item back, so the loop should know each one's lane
    /// well before it pushes.
    #[inline(always)]
    pub fn dealer(&mut self) -> impl FnMut(usize, T) -> bool {
        let cursors = &mut self.cursors[..];
        move |lane, item| {
            // SAFETY: the place is in a vector's spare capacity.
            claim(cursors, lane).map(|place| unsafe { place.write(MaybeUninit::new(item)) }).is_some()
        }
    }

    /// Makes `vector` a lane's, and gives back the one that it had, with all that was pushed to it.
    pub fn replace(&mut self, lane: usize, vector: Vec<T>) -> Vec<T> {
        self.store_late();
        self.late.1 = null_mut();
        while self.vectors.len() <= lane {
            self.vectors.push(Vec::new());
            self.cursors.push(null_mut()..null_mut());
        }
        let mut old = std::mem::replace(&mut self.vectors[lane], vector);
        let room = self.vectors[lane].spare_capacity_mut().as_mut_ptr_range();
        let left = std::mem::replace(&mut self.cursors[lane], room);
        // SAFETY: the cursor ends where the capacity does, and every place that it has passed is now written.
        unsafe { old.set_len(old.capacity() - (left.end.addr() - left.start.addr()) / size_of::<T>()) };
        old
    }

    #[inline(always)]
    fn store_late(&mut self) {
        let (item, place) = self.late;
        if !place.is_null() {
            // SAFETY: the place is in a vector's spare capacity, and is forgotten before any vector leaves.
            unsafe { place.write(MaybeUninit::new(item)) };
        }
    }
}

/// Moves a lane's cursor past a place, which the caller must write.
#[inline(always)]
fn claim<T>(cursors: &mut [Cursor<T>], lane: usize) -> Option<*mut MaybeUninit<T>> {
    let cursor = cursors.get_mut(lane).filter(|cursor| cursor.start != cursor.end)?;
    let place = cursor.start;
    cursor.start = place.wrapping_add(1);
    Some(place)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    /// A step is a kind, a lane and a number.
    fn check<const BYTES: usize>(steps: &[(u8, usize, u8)]) {
        let mut lanes = Lanes::<[u8; BYTES]>::default();
        let mut model: [(Vec<[u8; BYTES]>, usize); 4] = Default::default();
        for &(kind, lane, number) in steps {
            let (item, (items, capacity)) = ([number; BYTES], &mut model[lane]);
            if kind == 0 {
                let mut next = Vec::with_capacity(usize::from(number % 8));
                next.extend((number % 3 == 0).then_some(item));
                *capacity = next.capacity();
                let old = std::mem::replace(items, next.clone());
                assert_eq!(lanes.replace(lane, next), old);
            } else {
                let pushed = if kind == 1 { lanes.dealer()(lane, item) } else { lanes.try_push(lane, item) };
                assert_eq!(pushed, items.len() < *capacity);
                items.extend(pushed.then_some(item));
            }
        }
        for (lane, (items, _)) in model.iter().enumerate() {
            assert_eq!(&lanes.replace(lane, Vec::new()), items);
        }
    }

    proptest! {
        #[test]
        fn lanes_equal_vectors_that_never_grow(steps in vec((0..5u8, 0..4usize, any::<u8>()), 0..200)) {
            check::<3>(&steps);
            check::<{ MAX_LATE + 1 }>(&steps);
        }
    }
}
