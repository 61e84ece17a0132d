//! Large buffers in private memory.
#![allow(unsafe_code)]

use super::segments::HUGE_PAGE;
use bytemuck::Pod;

/// `len` zeros, on huge pages where the kernel allows. Faulting in small ones takes several times as long as filling them.
pub fn zeroed_vec<T: Pod>(len: usize) -> Vec<T> {
    let mut values = Vec::<T>::with_capacity(len);
    let start = values.as_mut_ptr().cast::<u8>();
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let whole = (len * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        // SAFETY: the range is within the allocation, and this advice changes no contents. A refusal does no harm.
        unsafe { libc::madvise(start.add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
    values.resize(len, T::zeroed());
    values
}
