//! A pair that travels without padding.
#![allow(unsafe_code)]

use bytemuck::{Pod, Zeroable};

/// The bytes of one value and then those of another, at any address.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Packed<A: Pod, B: Pod>(pub A, pub B);

// SAFETY: both fields may be all zeros.
unsafe impl<A: Pod, B: Pod> Zeroable for Packed<A, B> {}
// SAFETY: both fields are `Pod`, and packing leaves no padding.
unsafe impl<A: Pod, B: Pod> Pod for Packed<A, B> {}
