use pgas::prelude::*;

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct PaddedInside(u8, u64); //~ E0080 `PaddedInside` has padding, so it cannot be `Pod`: reorder its fields

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct PaddedAtTheEnd(u64, u8); //~ E0080 has padding

#[derive(Clone, Copy, Pod)]
#[repr(C, align(16))]
struct PaddedByAlignment(u64); //~ E0080 has padding

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct Fields {
    fine: u64,
    pointer: *const u8, //~ E0277 `*const u8` cannot be in shared memory
    reference: &'static u8, //~ E0277 cannot be in shared memory
    function: fn(), //~ E0277 cannot be in shared memory
    letter: char, //~ E0277 use an integer, a float, a `GlobalPtr`
    flags: [bool; 4], //~ E0277 cannot be in shared memory
}

#[derive(Pod)]
#[repr(C)]
struct NotCopy(u64); //~ E0277 Copy

#[derive(Clone, Copy, Pod)]
#[repr(transparent)]
struct Wrapper<T>(T);

#[derive(Clone, Copy)]
#[repr(C)]
struct NotDerived(u64);

#[shared]
static FLAGS: [bool; 8]; //~ E0277 `bool` cannot be in shared memory

#[shared(atomic)]
static BYTE: u8; //~ E0277 `u8` has no atomic operations

fn allocate(world: &mut Team) {
    world.alloc_each::<Wrapper<u8>>(1);
    world.alloc_each::<Wrapper<bool>>(1); //~ E0277 Pod
    world.alloc_each::<(u8, u64)>(1); //~ E0277 Pod
    world.alloc_each::<Box<u64>>(1); //~ E0277 Pod
    world.alloc_each::<*mut u64>(1); //~ E0277 Pod
    world.alloc_each::<std::num::NonZeroU64>(1); //~ E0277 Pod
    shared_array![world; NotDerived; 1]; //~ E0277 Pod
    world.broadcast("text", 0); //~ E0277 Pod
}
