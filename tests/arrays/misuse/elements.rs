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

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct PaddedAtOddLengths<const W: usize>([u32; W], u64); //~ E0080 `PaddedAtOddLengths` has padding at some lengths

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct PaddedAtOddRows<const W: usize>(u64, [[u8; 4]; W]); //~ E0080 has padding at some lengths

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct PaddedBefore<const W: usize>(u32, [u64; W], u32); //~ E0080 has padding at some lengths

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct PaddedAfter<const W: usize>([u64; W], u32); //~ E0080 has padding at some lengths

/// Outside the struct, the parameter's name means this.
const W: usize = 2;

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct Shadowing<const W: usize>([[u32; r#W]; 1], u64); //~ E0080 has padding at some lengths

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct Pair<T>(T, [T; 2]);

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
    world.alloc_each::<Pair<bool>>(1); //~ E0277 Pod
    world.alloc_each::<(u8, u64)>(1); //~ E0277 Pod
    world.alloc_each::<Box<u64>>(1); //~ E0277 Pod
    world.alloc_each::<*mut u64>(1); //~ E0277 Pod
    world.alloc_each::<std::num::NonZeroU64>(1); //~ E0277 Pod
    shared_array![world; NotDerived; 1]; //~ E0277 Pod
    world.broadcast("text", 0); //~ E0277 Pod
}
