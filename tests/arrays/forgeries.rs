//! Programs that know how calls are hashed, and pick arguments that make two different calls look alike.

use pgas::prelude::*;
use pgas_runtime::support::Call;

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
