//! Bytes that another thread, process or network adapter may be writing.
//!
//! No plain reference is made to such bytes. A scalar of 1, 2, 4 or 8 bytes is moved by a relaxed atomic. Anything
//! longer goes through [`copy`], which the optimiser cannot see into, so it can neither repeat a read nor assume that
//! two reads agree. Rust has no formal model of such a copy. On every machine that we know, a race leaves arbitrary
//! bits in the raced bytes, and `Pod` makes any bits a value.
//!
//! A scalar is loaded through an `&AtomicU64` or the like even when it comes from a `&T`. Nothing is written through
//! that reference, but Stacked Borrows rejects it. Stable Rust has no atomic load from a raw pointer, and a volatile
//! load would make a race undefined and keep a local value out of registers.
#![allow(unsafe_code)]

use super::blocks::Spacing;
use bytemuck::Pod;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::transmute_copy;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

/// Bytes that can be read for `'a`.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    start: *const u8,
    len: usize,
    borrow: PhantomData<&'a [u8]>,
}

/// Bytes that can be read and written for `'a`, by any number of copies of this value.
#[derive(Clone, Copy)]
pub struct Sink<'a> {
    start: *mut u8,
    len: usize,
    borrow: PhantomData<&'a [AtomicU8]>,
}

// SAFETY: both are used only for racy access, which is what sharing them between threads can lead to.
unsafe impl Send for Source<'_> {}
// SAFETY: as above.
unsafe impl Sync for Source<'_> {}
// SAFETY: as above.
unsafe impl Send for Sink<'_> {}
// SAFETY: as above.
unsafe impl Sync for Sink<'_> {}

impl<'a> Source<'a> {
    /// The bytes of `values`.
    #[inline]
    pub fn new<T: Pod>(values: &'a [T]) -> Self {
        Self { start: values.as_ptr().cast(), len: size_of_val(values), borrow: PhantomData }
    }

    /// The bytes of `value`.
    #[inline]
    pub fn of<T: Pod>(value: &'a T) -> Self {
        Self::new(std::slice::from_ref(value))
    }

    /// Hints that the byte at `offset`, if there is one, is about to be used. Its line comes only to the second
    /// cache, which can wait for several times as many lines as the first.
    #[inline(always)]
    pub fn prefetch(self, offset: usize) {
        let _line = self.start.wrapping_add(offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch may name any address.
        unsafe {
            std::arch::x86_64::_mm_prefetch(_line.cast(), std::arch::x86_64::_MM_HINT_T1);
        }
    }

    /// How many bytes there are.
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Some of the bytes. Panics if `range` is not within them.
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        Self { start: self.start.wrapping_add(range.start), len: range.len(), borrow: PhantomData }
    }

    /// The value that the bytes hold. Panics if they are not its size.
    #[inline]
    pub fn read<T: Pod>(self) -> T {
        let mut value = T::zeroed();
        Sink::of(&mut value).copy_from(self);
        value
    }

    /// Appends the bytes to `buffer`.
    #[inline]
    pub fn append_to(self, buffer: &mut Vec<u8>) {
        buffer.reserve(self.len);
        // SAFETY: `self` is readable, the room was just reserved, and the copy fills it.
        unsafe {
            copy(buffer.as_mut_ptr().add(buffer.len()), self.start, self.len);
            buffer.set_len(buffer.len() + self.len);
        }
    }

    /// Appends these `blocks` of the bytes to `buffer`, side by side.
    pub(crate) fn append_blocks_to(self, blocks: Spacing, buffer: &mut Vec<u8>) {
        if blocks.count == 1 {
            return self.slice(0..blocks.len).append_to(buffer);
        }
        let (start, (len, step)) = (buffer.len(), blocks.packed());
        buffer.resize(start + len, 0);
        Sink::new(&mut buffer[start..]).copy_blocks(step, self, blocks);
    }

    #[inline]
    pub(crate) fn as_ptr(self) -> *const u8 {
        self.start
    }
}

impl<'a> Sink<'a> {
    /// The bytes of `values`.
    #[inline]
    pub fn new<T: Pod>(values: &'a mut [T]) -> Self {
        Self { start: values.as_mut_ptr().cast(), len: size_of_val(values), borrow: PhantomData }
    }

    /// The bytes of `value`.
    #[inline]
    pub fn of<T: Pod>(value: &'a mut T) -> Self {
        Self::new(std::slice::from_mut(value))
    }

    /// # Safety
    /// The bytes stay mapped for `'a`, and no reference to them exists while the result is used to write.
    #[inline]
    pub(crate) unsafe fn from_raw(start: *mut u8, len: usize) -> Self {
        Self { start, len, borrow: PhantomData }
    }

    /// How many bytes there are.
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The same bytes, for reading.
    #[inline]
    pub fn source(self) -> Source<'a> {
        Source { start: self.start, len: self.len, borrow: PhantomData }
    }

    /// Some of the bytes. Panics if `range` is not within them.
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        let part = self.source().slice(range);
        Self { start: part.start.cast_mut(), len: part.len, borrow: PhantomData }
    }

    /// Overwrites the bytes with `source`, which may overlap them. Panics if the lengths differ.
    #[inline(always)]
    pub fn copy_from(self, source: Source<'_>) {
        assert_eq!(self.len, source.len);
        // SAFETY: both are valid for that length.
        unsafe { copy(self.start, source.start, self.len) }
    }

    /// Copies in the `blocks` of `source`, to places that are `step` apart here. Panics unless each side has its extent.
    pub(crate) fn copy_blocks(self, step: isize, source: Source<'_>, blocks: Spacing) {
        let places = Spacing { step, ..blocks };
        assert!(places.extent() <= self.len && blocks.extent() <= source.len);
        let (to, from) = (self.slice(places.nth(0)).start, source.slice(blocks.nth(0)).start);
        let all = |len| {
            // SAFETY: every block lies within its side's extent, which was just checked.
            (0..blocks.count as isize)
                .for_each(|n| unsafe { copy(to.offset(n * step), from.offset(n * blocks.step), len) })
        };
        // A constant length makes each copy one load and one store.
        match blocks.len {
            8 => all(8),
            4 => all(4),
            len => all(len),
        }
    }

    #[inline]
    pub(crate) fn as_ptr(self) -> *mut u8 {
        self.start
    }

    /// # Safety
    /// The result is not used once the bytes are gone or borrowed again.
    #[inline]
    pub(crate) unsafe fn unbound(self) -> Sink<'static> {
        Sink { start: self.start, len: self.len, borrow: PhantomData }
    }
}

/// Copies `len` bytes, which may overlap and may be raced on. An aligned scalar is never torn.
///
/// # Safety
/// `from` is readable and `to` is writable for `len` bytes.
#[inline(always)]
unsafe fn copy(to: *mut u8, from: *const u8, len: usize) {
    let aligned = (to.addr() | from.addr()) & len.wrapping_sub(1) == 0;
    // SAFETY: the caller's promise, and the scalars are aligned.
    unsafe {
        match len {
            0 => {}
            8 if aligned => store(to.cast(), load::<u64>(from.cast())),
            4 if aligned => store(to.cast(), load::<u32>(from.cast())),
            2 if aligned => store(to.cast(), load::<u16>(from.cast())),
            1..=PIECE => memmove(to, from, len),
            _ => copy_long(to, from, len),
        }
    }
}

/// glibc copies anything longer with `rep movsb`, unless it is very long.
const PIECE: usize = 2048;

/// On AMD's Zen 3, `rep movsb` is fifteen times slower if `to` is up to 31 bytes further into its page than `from`. A get
/// into a large `Vec` is just that case, so it goes in pieces.
///
/// # Safety
/// As for [`copy`].
#[inline(never)]
unsafe fn copy_long(to: *mut u8, from: *const u8, len: usize) {
    let is_slow = (1..32).contains(&(to.addr().wrapping_sub(from.addr()) % 4096));
    let piece = if is_slow && to.addr().abs_diff(from.addr()) >= len { PIECE } else { len };
    for start in (0..len).step_by(piece) {
        // SAFETY: the caller's promise. Bytes that overlap are in one piece.
        unsafe { memmove(to.add(start), from.add(start), piece.min(len - start)) }
    }
}

/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn memmove(to: *mut u8, from: *const u8, len: usize) {
    static MEMMOVE: unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void = libc::memmove;
    // SAFETY: the caller's promise. The volatile read hides which function is called.
    unsafe { (&raw const MEMMOVE).read_volatile()(to.cast(), from.cast(), len) };
}

/// Reads one value.
///
/// # Safety
/// `from` is readable. If the size of `T` is 2, 4 or 8, it is aligned to that.
#[inline(always)]
pub(crate) unsafe fn load<T: Pod>(from: *const T) -> T {
    let from = from.cast_mut();
    // SAFETY: the caller's promise. Each integer has the size of `T`, and any bits are a `T`.
    unsafe {
        match size_of::<T>() {
            1 => transmute_copy(&AtomicU8::from_ptr(from.cast()).load(Relaxed)),
            2 => transmute_copy(&AtomicU16::from_ptr(from.cast()).load(Relaxed)),
            4 => transmute_copy(&AtomicU32::from_ptr(from.cast()).load(Relaxed)),
            8 => transmute_copy(&AtomicU64::from_ptr(from.cast()).load(Relaxed)),
            len => Sink::from_raw(from.cast(), len).source().read(),
        }
    }
}

/// Writes one value.
///
/// # Safety
/// `to` is writable. If the size of `T` is 2, 4 or 8, it is aligned to that.
#[inline(always)]
pub(crate) unsafe fn store<T: Pod>(to: *mut T, value: T) {
    // SAFETY: the caller's promise. Each integer has the size of `T`, which has no padding.
    unsafe {
        match size_of::<T>() {
            1 => AtomicU8::from_ptr(to.cast()).store(transmute_copy(&value), Relaxed),
            2 => AtomicU16::from_ptr(to.cast()).store(transmute_copy(&value), Relaxed),
            4 => AtomicU32::from_ptr(to.cast()).store(transmute_copy(&value), Relaxed),
            8 => AtomicU64::from_ptr(to.cast()).store(transmute_copy(&value), Relaxed),
            len => Sink::from_raw(to.cast(), len).copy_from(Source::of(&value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{PIECE, Sink};

    #[test]
    fn long_copies_are_exact_at_every_distance_within_a_page_whether_or_not_they_overlap() {
        let start: Vec<u8> = (0..32768).map(|n| (n % 251) as u8).collect();
        for to in [0, 8192, 12288, 20480].into_iter().flat_map(|page| page..page + 40) {
            for len in [PIECE, PIECE + 1, 3 * PIECE, 3 * PIECE + 5] {
                let (mut actual, mut expected) = (start.clone(), start.clone());
                let all = Sink::new(&mut actual);
                all.slice(to..to + len).copy_from(all.source().slice(12288..12288 + len));
                expected.copy_within(12288..12288 + len, to);
                assert!(actual == expected, "{len} bytes to {to}");
            }
        }
    }
}
