//! Programs that know how calls are hashed and carried, and try to make two different calls look alike.

use pgas::prelude::*;
use pgas_runtime::call;
use pgas_runtime::sim::Sim;
use pgas_runtime::support::{self, Call, Span};
use std::time::Duration;

/// The runtime's hash. It is no secret, and the last word can steer it to any value.
fn fold(state: u64, word: u64) -> u64 {
    let product = (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}

/// A PE that thinks the array longer would write past its end on the other.
#[pgas::test(pes = 2, on = one_node, fails_with = ["mismatch", "Dist::Cyclic", "Dist::BlockCyclic"])]
fn members_cannot_allocate_different_lengths(world: &mut Team) {
    let name = Call::hash_text("alloc::<{T}>({len}, {shown})");
    let dist_for = |len: u64| fold(name, 8) ^ 1 ^ fold(name, len);
    let len = (100_000..).find(|&len| dist_for(len) % 4 == 2).unwrap();
    let calls = [(8, Dist::Cyclic), (len as usize, Dist::BlockCyclic(dist_for(len) as usize / 4))];
    let (len, dist) = calls[world.rank()];
    panic!("it gave {:?}", world.alloc::<u8>(len, dist));
}

#[pgas::test(pes = 2, on = one_node, fails_with = ["mismatch", "as_window", "split_2d"])]
fn no_other_call_passes_for_enter(world: &mut Team) -> pgas::Result<()> {
    // A team of its own, on which it is the first array.
    let mut team = world.split(Some(0), 0)?.unwrap();
    let mut array = team.alloc_each::<u64>(1)?;
    let entering = [1 << 2 | 2, 0, 0, 0, 0, 0, 0, 0].into_iter().fold(Call::hash_text("enter"), fold);
    let columns = Call::hash_text("split_2d({columns})") ^ entering ^ bytemuck::cast::<_, u64>(array.ptr(0));
    let mine = team.enter(array.as_local());
    if team.rank() == 0 {
        team.split_2d(columns as usize)?;
        mine[0] = 1;
        return Ok(());
    }
    panic!("it gave {:?} while PE 0 holds its slice", team.enter(array.as_window()));
}

/// Flipping the top bit of a word flips the same two bits of `fold` from any state, and the next word can undo that.
#[pgas::test(pes = 2, on = one_node, fails_with = ["collective mismatch", "(8, Dist::BlockCyclic(1))"])]
fn a_pair_of_allocations_that_collide_from_every_state_is_a_mismatch(world: &mut Team) {
    let flipped = (fold(0, 1 << 63) >> 2) as usize;
    let (len, block) = [(8, 1), (8 ^ 1 << 63, 1 ^ flipped)][world.rank()];
    panic!("it gave {:?}", world.alloc::<u8>(len, Dist::BlockCyclic(block)));
}

/// PE 0 leads PE 1 and is one post ahead of it, so its arrival is where PE 1 looks for the release.
#[test]
fn members_whose_posts_are_out_of_step_do_not_leave_enter() {
    let failure = Sim::new(3, 2, 0).run(|world, _| {
        let mut array = world.alloc_each::<u8>(1).unwrap();
        support::collective(world, call!("uneven()"), |comm| {
            if comm.rank() == 0 {
                comm.block_on(comm.set_flag(()));
            }
        });
        if world.rank() == 2 {
            support::wait_for_time(world, support::now(world) + Duration::from_millis(1));
        }
        world.enter(array.as_local());
        panic!("PE {} got through", world.rank());
    });
    let cause = failure.unwrap_err().cause;
    assert!(cause.contains("mismatch"), "{cause}");
}

/// PE 0's `enter` waits for a lease, with which another thread could still write. That thread answers in its place.
#[pgas::test(pes = 2, on = one_node, fails_with = ["kept its communicator"])]
fn a_communicator_cannot_be_kept_to_answer_for_enter(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u8>(1)?;
    let window = world.enter(array.as_window());
    let comm = support::defer(world, call!("keep()"), |comm| async { comm }).wait();
    if world.rank() == 0 {
        std::mem::forget(Span::new(window, 0, 1).lease());
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(200));
            comm.synchronise_now();
        });
    }
    panic!("it gave {:?}", world.enter(array.as_local()));
}
