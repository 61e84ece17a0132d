//! What `#[shared]`, `shared_array!`, `forall!` and `derive(Pod)` make.

use crate::model::{deal, dists, numbered};
use crate::refusal::refused;
use pgas::prelude::*;

const WIDTH: usize = 3;

#[shared]
static SCALAR: f64 = 2.5;
#[shared(atomic)]
static HITS: u64;
#[shared]
static CYCLIC: [u16; 2 * PES + 1];
#[shared(blocked)]
static BLOCKED: [i32; 10] = [-1; _];
#[shared(on = PES - 1, atomic)]
static ON_LAST: [u32; 4] = [PES as u32, 7];
#[shared(block = WIDTH * PES)]
static CUBE: [[[u8; WIDTH]; PES]; 2 * PES] = [[[1, 2]; _], [[9; 1]]];
#[shared]
static NOTHING: [u64; 0];

/// A number from the environment, by which a test can break the static below.
fn setting(name: &str) -> usize {
    std::env::var(name).map_or(0, |text| text.parse().unwrap())
}

#[shared(on = setting("OWNER"))]
static FRAGILE: [u8; 2 * PES] = [1; setting("LISTED")];

mod nested {
    /// Its name is one that the macro's own code could have taken.
    #[pgas::shared(cyclic)]
    pub static DECLARED: [super::Tree; 2] =
        [super::Tree { children: [pgas::GlobalPtr::null(); 2], key: 5 }; _];
}

macro_rules! declare {
    ($name:ident: $type:ty) => {
        #[shared]
        static $name: $type;
    };
}
declare!(FROM_A_MACRO: [u8; 5 * PES]);

#[derive(Clone, Copy, Debug, PartialEq, Pod)]
#[repr(C)]
pub struct Tree {
    children: [GlobalPtr<Self>; 2],
    key: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod)]
#[repr(C, packed)]
struct Packed<T>(u8, T);

#[derive(Clone, Copy, Debug, PartialEq, Pod)]
#[repr(transparent)]
struct Vector<const N: usize>([f32; N]);

#[derive(Clone, Copy, Debug, PartialEq, Pod)]
#[repr(C)]
struct Nested(Vector<2>, Packed<[u8; 3]>);

#[derive(Clone, Copy, Debug, PartialEq, Pod)]
#[repr(C)]
struct Key<const W: usize>([u64; W]);

#[derive(Clone, Copy, Debug, PartialEq, Pod)]
#[repr(C)]
struct Counted<const W: usize> {
    flags: [u8; 4],
    count: u32,
    words: [[u32; 2]; W],
    sum: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod)]
#[repr(C)]
struct Bounded<T, const N: usize>(T, [[T; N]; 2]);

#[pgas::test(pes = 2, on = one_node)]
fn generic_structs_that_are_never_padded_are_elements(world: &mut Team) {
    let counted = |count| Counted { flags: [1; 4], count, words: [[2, count]; 3], sum: 0.5 };
    let bounded = |word| Bounded(Key([word; 3]), [[Key([4, 5, word])]; 2]);
    assert_eq!(world.all_gather(counted(world.rank() as u32)), [0, 1].map(counted));
    assert_eq!(world.all_gather(bounded(world.rank() as u64)), [0, 1].map(bounded));
}

#[pgas::test(pes = [1, 3], on = [one_node, mixed])]
fn statics_have_their_layouts_and_initial_values(world: &mut Team) {
    let pes = world.size();
    let shown = |layout: pgas::Layout| (layout.len(), layout.dist());
    assert_eq!(shown(SCALAR.on(world).layout()), (1, Dist::On(0)));
    assert_eq!(shown(CYCLIC.on(world).layout()), (2 * pes + 1, Dist::Cyclic));
    assert_eq!(shown(BLOCKED.on(world).layout()), (10, Dist::Blocked));
    assert_eq!(shown(ON_LAST.on(world).layout()), (4, Dist::On(pes - 1)));
    assert_eq!(shown(CUBE.on(world).layout()), (6 * pes * pes, Dist::BlockCyclic(3 * pes)));
    assert_eq!((NOTHING.on(world).len(), FROM_A_MACRO.on(world).len()), (0, 5 * pes));

    assert_eq!((SCALAR.on(world).get(0), CYCLIC.on(world).get(2 * pes), HITS.on(world).load(0)), (2.5, 0, 0));
    assert!((0..10).all(|index| BLOCKED.on(world).get(index) == -1));
    assert_eq!([0, 1, 2, 3].map(|index| ON_LAST.on(world).load(index)), [pes as u32, 7, 0, 0]);
    assert_eq!(nested::DECLARED.on(world).get(1).key, 5);

    let (mut cube, mut expected) = (vec![0; 6 * pes * pes], [1, 2, 0].repeat(pes));
    expected.push(9);
    expected.resize(cube.len(), 0);
    CUBE.on(world).get_slice(0, &mut cube);
    assert_eq!((CUBE.shape(world), cube), ([2 * pes, pes, 3], expected));
    assert_eq!(CUBE.index(world, [1, pes - 1, 2]), 6 * pes - 1);
    let message = format!("[0, 0, 3] is out of range for CUBE, whose shape is [{}, {pes}, 3]", 2 * pes);
    refused(&message, || CUBE.index(world, [0, 0, 3]));
}

#[pgas::test(pes = 3, on = [one_node, mixed])]
fn statics_are_shared_by_all_teams_threads_and_crates(world: &mut Team) -> pgas::Result<()> {
    let (me, alone) = (world.rank(), world.split(Some(world.rank() as u32), 0)?.unwrap());
    CYCLIC.on(&alone).put(((me + 1) % 3, 0), me as u16);
    let handle = world.handle();
    std::thread::spawn(move || HITS.on(&handle).add(0, 1)).join().unwrap();
    world.barrier();
    assert_eq!((CYCLIC.on(world).get(me), HITS.on(world).load(0)), ((me as u16 + 2) % 3, 3));

    let mut tickets = world.all_gather(pgas_test_library::ticket(world));
    tickets.sort();
    assert_eq!(tickets, [100, 101, 102]);
    Ok(())
}

#[pgas::test(pes = 2, on = one_node, env = [("OWNER", "2")], fails_with = "FRAGILE cannot have On(2) on 2 PEs")]
fn a_static_on_a_missing_pe_ends_the_job(_: &mut Team) {}

#[pgas::test(pes = 2, on = one_node, env = [("LISTED", "5")], fails_with = "FRAGILE lists 5 entries where 4 fit")]
fn a_long_initial_value_ends_the_job(_: &mut Team) {}

everywhere! {
    pes = [1, 3];
    shared_array_is_short_for_alloc,
    forall_visits_exactly_the_owned_elements,
    derived_elements_travel_whole,
}

fn shared_array_is_short_for_alloc(world: &mut Team) -> pgas::Result<()> {
    let (pes, len, dist) = (world.size(), 7, 2);
    let arrays = [
        (shared_array![world; u64; 3 * PES]?, 3 * pes, Dist::Cyclic),
        (shared_array![world; u64; world.size(); cyclic]?, pes, Dist::Cyclic),
        (shared_array![world; u64; len; blocked]?, 7, Dist::Blocked),
        (shared_array![world; u64; len; block = dist * PES]?, 7, Dist::BlockCyclic(2 * pes)),
        (shared_array![world; u64; 1; on = PES - 1]?, 1, Dist::On(pes - 1)),
    ];
    for (array, len, dist) in arrays {
        assert_eq!((array.len(), array.layout().dist()), (len, dist));
    }

    let mut teams = [world.split(Some(0), 0)?.unwrap(), world.split(Some(world.rank() as u32), 0)?.unwrap()];
    let mut teams = teams.iter_mut();
    assert_eq!(shared_array![teams.next().unwrap(); u64; PES]?.len(), pes);
    assert_eq!(teams.len(), 1, "the team is evaluated once");
    Ok(())
}

fn forall_visits_exactly_the_owned_elements(world: &mut Team) -> pgas::Result<()> {
    for dist in dists(world) {
        let mut array = numbered(world, 50, dist)?;
        let (frozen, mut visited) = (world.enter(array.as_frozen()), Vec::new());
        let owned = &deal(50, dist, world.size())[world.rank()];
        forall!((i, k) in frozen => visited.push((i, frozen.local()[k] as usize)));
        assert!(visited.into_iter().eq(owned.iter().map(|&index| (index, index))));

        let mut some = Vec::new();
        forall!((i, _) in array.layout() => {
            match i {
                40.. => break,
                _ if i % 2 == 0 => continue,
                _ => some.push(i),
            }
        });
        assert!(some.iter().eq(owned.iter().filter(|&&index| index < 40 && index % 2 == 1)));
    }
    Ok(())
}

fn derived_elements_travel_whole(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let value = |pe: usize| Nested(Vector([0.5, pe as f32]), Packed(1, [2, 3, pe as u8]));
    let mut array = shared_array![world; Nested; PES]?;
    world.enter(array.as_window()).put((me + 1) % pes, value(me));
    assert_eq!(world.enter(array.as_local()), [value((me + pes - 1) % pes)]);
    Ok(())
}
