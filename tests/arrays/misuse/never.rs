#![allow(dependency_on_unit_never_type_fallback)]
use pgas::Pod;

trait Function {
    type Output;
}

impl<T> Function for fn() -> T {
    type Output = T;
}

type Never = <fn() -> ! as Function>::Output;

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct Uninhabited(u64, Never); //~ E0277 `!` cannot be in shared memory
