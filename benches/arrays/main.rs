//! What a global index and `forall!` cost, each beside its baseline.
//!
//!     PGAS_PES=2 cargo bench -p pgas-benches [-- FILTER]
//!
//! Loops this short depend on where they fall in memory, so `benches/figures` builds them aligned.
//!
//! Everything measured is one-sided, so PE 0 alone runs criterion, and the others only lend their memory.

mod access;
mod comparison;
mod loops;

use comparison::Comparisons;
use pgas::prelude::*;

/// Block sizes that are and are not powers of two.
const DISTS: [(&str, Dist); 6] = [
    ("cyclic", Dist::Cyclic),
    ("block_3", Dist::BlockCyclic(3)),
    ("block_64", Dist::BlockCyclic(64)),
    ("block_1000", Dist::BlockCyclic(1000)),
    ("blocked", Dist::Blocked),
    ("on_0", Dist::On(0)),
];

#[pgas::main]
fn main(world: &mut Team) -> pgas::Result<()> {
    let mut comparisons = Comparisons::new(world);
    for (name, dist) in DISTS {
        access::measure(world, &mut comparisons, name, dist)?;
        loops::measure(world, &mut comparisons, name, dist)?;
    }
    // The last PE has half as much again as each of the others.
    let each = 2 * access::LEN / (2 * world.size() + 1);
    let mine = if world.rank() + 1 < world.size() { each } else { access::LEN - each * world.rank() };
    let uneven = world.alloc_parts::<u64>(mine)?.layout().dist();
    access::measure(world, &mut comparisons, "parts", uneven)?;
    comparisons.print();
    Ok(())
}
