//! Bad arguments.

use pgas::prelude::*;
use pgas::upc::{self, Add, Mode};
use std::panic::{AssertUnwindSafe, catch_unwind};

type Call<'a> = &'a dyn Fn(&mut Team);

#[pgas::test(pes = [3], on = [one_node, all_network])]
fn each_gets_a_clear_error_and_writes_nothing(world: &mut Team) -> pgas::Result<()> {
    world.end_job_on_panic(false);
    let (mut a, mut b) = (world.alloc_each::<u64>(10)?, world.alloc::<u64>(29, Dist::Cyclic)?);
    world.enter(a.as_local()).fill(1);
    let (a, b) = world.enter((a.as_window(), b.as_window()));
    let mode = Mode::default();
    let cases: [(&str, Call<'_>); 16] = [
        ("perm[0] and perm[2] are both 1", &|team| upc::permute(team, (b, 0), (a, 0), 1, &[1, 0, 1], mode)),
        ("perm[1] is 3, in a team of 3 PEs", &|team| upc::permute(team, (b, 0), (a, 0), 1, &[0, 3, 1], mode)),
        ("it has 2 entries for a team of 3", &|team| upc::permute(team, (b, 0), (a, 0), 1, &[0, 1], mode)),
        ("`dst` and `src` overlap", &|team| upc::broadcast(team, (b, 2), (b, 0), 3, 0, mode)),
        ("`dst` and `src` overlap", &|team| upc::all_reduce(team, (a, 1), (a, 0), 2, Add, mode)),
        ("`dst` and `src` overlap", &|team| upc::reduce(team, (a, 29), (a, 0), 30, Add, mode)),
        ("`dst` is too short: 10 elements from offset 0 are needed on rank 2, whose part has 9", &|team| {
            upc::broadcast(team, (b, 0), (a, 0), 10, 0, mode)
        }),
        ("`src` is too short: 12 elements", &|team| upc::scatter(team, (b, 0), (a, 0), 4, 1, mode)),
        ("`dst` is too short", &|team| upc::exchange(team, (b, usize::MAX), (a, 0), 1, mode)),
        ("`dst` is too short", &|team| upc::gather_all(team, (b, 0), (a, 0), usize::MAX / 2 + 1, mode)),
        ("`src` is too short: 31 elements from index 0", &|team| {
            upc::reduce(team, (b, 0), (a, 0), 31, Add, mode)
        }),
        ("`dst` must have the layout of `src`", &|team| {
            upc::prefix_reduce(team, (b, 0), (a, 0), 20, Add, mode)
        }),
        ("root 3 is out of range for a team of 3 PEs", &|team| upc::gather(team, (b, 0), (a, 0), 1, 3, mode)),
        ("root 7 is out of range", &|team| _ = team.broadcast(0u64, 7)),
        ("`outgoing` has 4 elements, but needs 2 for each of 3 PEs", &|team| _ = team.all_to_all(&[0u64; 4])),
        ("`all` has 2 elements", &|team| team.all_gather_slice(&mut [0u64; 2], &[0])),
    ];
    for (message, call) in cases {
        let panic = catch_unwind(AssertUnwindSafe(|| call(world))).expect_err(message);
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        assert!(text.is_some_and(|text| text.contains(message)), "{text:?} should say {message:?}");
    }
    world.barrier();
    assert!((0..29).all(|index| (a.get(index), b.get(index)) == (1, 0)));
    Ok(())
}
