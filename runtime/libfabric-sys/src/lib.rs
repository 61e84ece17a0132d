//! The part of libfabric's ABI that `pgas` uses, for API versions 1.15 to 1.18.
//!
//! These are declarations only. Nothing links against the library: the runtime loads it when a job spans nodes.
//! Every name is libfabric's own, so its manual pages are the documentation. A table of operations ends at the last
//! entry that is used, and an unused entry is an [`Unused`]. `tests/layout.rs` checks it all against the C headers.
#![no_std]
#![allow(non_camel_case_types, missing_docs)]

/// Declares C structs, and lists the offset of each field in `$table`.
macro_rules! structs {
    ($table:ident; $($name:ident { $($field:ident: $ty:ty),* $(,)? })*) => {
        $(#[repr(C)] #[derive(Clone, Copy)] pub struct $name { $(pub $field: $ty),* })*
        pub const $table: &[crate::Field] = &[$($(crate::Field {
            of: stringify!($name),
            name: stringify!($field),
            offset: core::mem::offset_of!($name, $field),
            size: size_of::<$ty>(),
        }),*),*];
    };
}

mod constants;
mod data;
mod objects;

pub use constants::*;
pub use data::*;
pub use objects::*;

/// A pointer that `pgas` never follows.
pub type Unused = *const core::ffi::c_void;

/// Where a field lies in its struct.
pub struct Field {
    pub of: &'static str,
    pub name: &'static str,
    pub offset: usize,
    pub size: usize,
}
