//! Wrong calls end the job with a message that names the cause.

use pgas::prelude::*;
use pgas::sparse::{self, Batch, Protocol, Route};
use pgas_runtime::sim::Sim;

#[track_caller]
pub fn fails_with(text: &str, main: impl Fn(&mut Team) + Sync) {
    let cause = Sim::new(2, 1, 0).run(|world, _| main(world)).unwrap_err().cause;
    assert!(cause.contains(text), "{cause}");
}

#[test]
fn bad_arguments_are_named() {
    fails_with("destination 2 is out of range for a team of 2 PEs", |world| {
        sparse::exchange_varying(world, [(2, [0u8])], Protocol::Auto);
    });
    fails_with("the message for PE 1 has 1 elements, but `len` is 2", |world| {
        sparse::exchange(world, [(1, [0u8])], 2, Protocol::Auto);
    });
    fails_with("needs a radix of at least 2, but has 1", |world| {
        sparse::exchange_varying(world, [(0, [0u8])], Protocol::Bruck { radix: 1 });
    });
    fails_with("destination 3 is out of range for a team of 2 PEs", |world| {
        sparse::aggregate(
            world,
            Route::TwoHops,
            |mut batch: Batch<u8>| batch.push(3, 0),
            |items| items.push(0, 0),
        );
    });
    fails_with("index 5 is out of range for an array of length 5, at tests/sparse/misuse.rs", |world| {
        let mut array = world.alloc::<u64>(5, Dist::Cyclic).unwrap();
        sparse::add(world, &mut array, &[5], &[1]);
    });
    for dist in [Dist::Cyclic, Dist::Blocked, Dist::BlockCyclic(2)] {
        fails_with("index 9 is out of range for an array of length 5, at tests/sparse/misuse.rs", |world| {
            let (mut array, mut indices) = (world.alloc::<u64>(5, dist).unwrap(), vec![3; 50_000]);
            indices[40_000] = 9;
            sparse::count(world, &mut array, &indices);
        });
    }
    fails_with("there are 2 indices but 1 values", |world| {
        let mut array = world.alloc::<u64>(5, Dist::Cyclic).unwrap();
        sparse::add(world, &mut array, &[0, 1], &[1]);
    });
    fails_with("another team than the one that allocated the array", |world| {
        let mut array = world.alloc::<u64>(5, Dist::Cyclic).unwrap();
        let mut twin = world.split(Some(0), 0).unwrap().unwrap();
        sparse::gather(&mut twin, world.enter(array.as_frozen()), &[], &mut []);
    });
}

#[pgas::test(pes = 2, on = one_node, fails_with = [
    "PE 0 called sparse::exchange_varying::<u8>(Nbx)",
    "PE 1 called sparse::exchange_varying::<u8>(Bruck { radix: 2 })",
])]
fn different_protocols_are_a_mismatch(world: &mut Team) {
    let (rank, protocols) = (world.rank(), [Protocol::Nbx, Protocol::Bruck { radix: 2 }]);
    sparse::exchange_varying(world, [(1 - rank, [0u8])], protocols[rank]);
}
