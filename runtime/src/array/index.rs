//! The ways to name an element, and the checks on them.

use super::{Array, GlobalPtr};

/// A position as it was given.
#[derive(Clone, Copy)]
pub enum Position {
    Global(usize),
    InPart(usize, usize),
    Pointer(u64),
}

pub trait Sealed<T>: Copy {
    fn position(self) -> Position;
}

/// A position in an array of `T`: a global index, a pair `(pe, offset)`, or a [`GlobalPtr`].
///
/// A slice at a global index or a pointer follows global order, across PEs. One at `(pe, offset)` stays in that PE's
/// part. `pe` is a rank in the team that allocated the array. A position out of range is a panic.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut array = world.alloc::<u32>(100, Dist::Blocked)?;
///     let window = world.enter(array.as_window());
///     window.put(0, 7);
///     assert_eq!([window.get((0, 0)), window.get(window.ptr(0))], [7, 7]);
///     Ok(())
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a position in an array of `{T}`",
    label = "expected a `usize`, a `(pe, offset)` pair of `usize`, or a `GlobalPtr<{T}>`"
)]
pub trait At<T>: Sealed<T> {}

impl<T> At<T> for usize {}
impl<T> Sealed<T> for usize {
    #[inline(always)]
    fn position(self) -> Position {
        Position::Global(self)
    }
}

impl<T> At<T> for (usize, usize) {}
impl<T> Sealed<T> for (usize, usize) {
    #[inline(always)]
    fn position(self) -> Position {
        Position::InPart(self.0, self.1)
    }
}

impl<T> At<T> for GlobalPtr<T> {}
impl<T> Sealed<T> for GlobalPtr<T> {
    #[inline(always)]
    fn position(self) -> Position {
        Position::Pointer(self.bits())
    }
}

/// The start of a run of elements that has been checked.
#[derive(Clone, Copy)]
pub(super) enum Start {
    Global(usize),
    InPart(usize, usize),
}

impl Start {
    pub fn add(self, elements: usize) -> Self {
        match self {
            Self::Global(index) => Self::Global(index + elements),
            Self::InPart(pe, offset) => Self::InPart(pe, offset + elements),
        }
    }
}

impl Array {
    /// Panics unless the array has `len` elements from `position` on.
    #[inline]
    #[track_caller]
    pub(super) fn check(&self, position: Position, len: usize) -> Start {
        let (start, from, limit) = match position {
            Position::Global(index) => (Start::Global(index), index, self.layout.len()),
            Position::Pointer(bits) => {
                let index = bits.wrapping_sub(self.id) as usize;
                (Start::Global(index), index, self.layout.len())
            }
            Position::InPart(pe, _) if pe >= self.layout.pes() => self.out_of_range(position, len),
            Position::InPart(pe, offset) => {
                (Start::InPart(pe, offset), offset, self.layout.part_len_of_any(pe))
            }
        };
        if from > limit || len > limit - from {
            self.out_of_range(position, len);
        }
        start
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    pub(super) fn out_of_range(&self, position: Position, len: usize) -> ! {
        let (total, pes) = (self.layout.len(), self.layout.pes());
        let what = |noun: &str, from: usize| match len {
            0 | 1 => format!("{noun} {from} is"),
            _ => format!("{len} elements from {noun} {from} are"),
        };
        match position {
            Position::Global(index) => {
                panic!("{} out of range for an array of length {total}", what("index", index))
            }
            Position::InPart(pe, _) if pe >= pes => panic!("PE {pe} is out of range for a team of {pes} PEs"),
            Position::InPart(pe, offset) => {
                let part = self.layout.part_len(pe);
                panic!("{} out of range for PE {pe}'s part, of length {part}", what("offset", offset))
            }
            Position::Pointer(0) => panic!("the GlobalPtr is null"),
            Position::Pointer(bits) => match bits.wrapping_sub(self.id) as usize {
                index if index <= total => self.out_of_range(Position::Global(index), len),
                _ => panic!(
                    "the GlobalPtr belongs to another array, or is out of range for this one, of length {total}"
                ),
            },
        }
    }
}
