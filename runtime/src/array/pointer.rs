//! Pointers into shared arrays.
//!
//! Each array is given a range of 64-bit numbers that no other array of the job ever gets, one for each element, with
//! a gap after them. A pointer is such a number. So arithmetic needs no layout, and one subtraction and one comparison
//! tell whether a pointer belongs to an array.
#![allow(unsafe_code)]

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::{Add, AddAssign, Sub, SubAssign};

/// How far a pointer may stray past either end of its array before it could be taken for one into another.
pub(crate) const GAP: u64 = 1 << 20;

/// A pointer to an element of a shared array, valid on every member of the array's team.
///
/// It is 64 bits of plain data and null when zero, so it can be stored in shared memory and updated atomically. A view's
/// `ptr` makes one, and any of the array's views takes it as a position. Another array's views refuse it with a panic.
///
/// Arithmetic and ordering follow global indices, across blocks and PEs, as with UPC's pointers-to-shared.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let array = world.alloc::<f64>(100, Dist::BlockCyclic(3))?;
///     let pointer = array.ptr(10) + 4;
///     assert_eq!(array.index_of(pointer), Some(14));
///     assert_eq!(pointer.offset_from(array.ptr(20)), -6);
///     Ok(())
/// }
/// ```
#[repr(transparent)]
pub struct GlobalPtr<T>(u64, PhantomData<fn() -> T>);

// SAFETY: it is a `u64`.
unsafe impl<T> bytemuck::Zeroable for GlobalPtr<T> {}
// SAFETY: it is a `u64`, and every use checks it.
unsafe impl<T: 'static> bytemuck::Pod for GlobalPtr<T> {}

impl<T> GlobalPtr<T> {
    /// The pointer to nothing.
    pub const fn null() -> Self {
        Self::from_bits(0)
    }

    /// Whether it is null.
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The pointer that is `count` elements further on, or back if that is negative. It is checked when it is used.
    #[must_use]
    pub const fn offset(self, count: isize) -> Self {
        Self::from_bits(self.0.wrapping_add_signed(count as i64))
    }

    /// How many elements it is past `origin`, which should point into the same array.
    pub const fn offset_from(self, origin: Self) -> isize {
        self.0.wrapping_sub(origin.0) as isize
    }

    pub(crate) const fn from_bits(bits: u64) -> Self {
        Self(bits, PhantomData)
    }

    pub(crate) const fn bits(self) -> u64 {
        self.0
    }
}

impl<T> Add<usize> for GlobalPtr<T> {
    type Output = Self;

    fn add(self, count: usize) -> Self {
        self.offset(count as isize)
    }
}

impl<T> Sub<usize> for GlobalPtr<T> {
    type Output = Self;

    fn sub(self, count: usize) -> Self {
        self.offset((count as isize).wrapping_neg())
    }
}

impl<T> AddAssign<usize> for GlobalPtr<T> {
    fn add_assign(&mut self, count: usize) {
        *self = *self + count;
    }
}

impl<T> SubAssign<usize> for GlobalPtr<T> {
    fn sub_assign(&mut self, count: usize) {
        *self = *self - count;
    }
}

// Derived impls would ask for the same traits of `T`.

impl<T> Clone for GlobalPtr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for GlobalPtr<T> {}

impl<T> Default for GlobalPtr<T> {
    fn default() -> Self {
        Self::null()
    }
}

impl<T> PartialEq for GlobalPtr<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for GlobalPtr<T> {}

impl<T> PartialOrd for GlobalPtr<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for GlobalPtr<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> Hash for GlobalPtr<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for GlobalPtr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_null() { f.write_str("GlobalPtr(null)") } else { write!(f, "GlobalPtr({:#x})", self.0) }
    }
}
