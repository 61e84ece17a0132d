//! Locating scattered elements of an array, and prefetching them.

use bytemuck::Pod;
use pgas_runtime::Layout;
use pgas_runtime::support::Source;
use std::panic::Location;

/// How many entries of a list ahead an element is asked for.
pub(super) const LOOK_AHEAD: usize = 128;

/// The owner and offset of an element. A closure cannot track its caller, so the panic names the program's line.
#[inline(always)]
pub(super) fn locate(layout: &Layout, index: usize, caller: &Location<'_>) -> (usize, usize) {
    let len = layout.len();
    assert!(index < len, "index {} is out of range for an array of length {}, at {}", { index }, { len }, {
        caller
    });
    layout.locate(index)
}

/// Asks for the cache line of an element, which may be past the end.
#[inline(always)]
pub(super) fn ask<T: Pod>(elements: &[T], offset: usize) {
    Source::new(elements).prefetch(offset * size_of::<T>());
}
