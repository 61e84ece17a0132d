extern crate rewriter;
use pgas::Pod;
use rewriter::becomes;

#[derive(Clone, Copy, Pod)]
#[becomes(#[repr(C)] struct Longer(u8, bool);)]
#[repr(C)]
struct Longer(u8); //~ E0080 has padding

#[derive(Copy, Pod)]
#[becomes(#[derive(Clone)] #[repr(C)] struct Changed(bool);)]
#[repr(C)]
struct Changed(u8); //~ E0277 `bool` cannot be in shared memory

#[derive(Copy, Pod)] //~ E0063 missing field
#[becomes(#[derive(Clone)] #[repr(C, packed)] struct LongerGeneric<T>(T, bool);)]
#[repr(C, packed)]
struct LongerGeneric<T>(T);

#[derive(Copy, Pod)] //~ E0277 `bool` cannot be in shared memory
#[becomes(#[derive(Clone)] #[repr(C, packed)] struct ChangedGeneric<T>(T, bool);)]
#[repr(C, packed)]
struct ChangedGeneric<T>(T, u8);

#[derive(Copy, Pod)]
#[becomes(#[derive(Clone)] #[repr(C)] struct Renamed { flag: bool })]
#[repr(C)]
struct Renamed { byte: u8 } //~ E0026 byte

struct Target {
    byte: u8,
}

impl std::ops::Deref for Renamed {
    type Target = Target;

    fn deref(&self) -> &Target {
        &Target { byte: 0 }
    }
}

#[derive(Copy, Pod)]
#[becomes(#[derive(Clone)] #[repr(C)] struct Uninhabited { byte: u8, never: std::convert::Infallible })]
#[repr(C)]
struct Uninhabited { byte: u8 } //~ E0027 never
