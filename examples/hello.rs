//! Each PE greets, and leaves its rank with the next one.
//!
//!     PGAS_PES=4 cargo run --example hello

use pgas::prelude::*;

#[pgas::main]
fn main(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    println!("hello from PE {me} of {pes}");

    let mut inbox = world.alloc_each::<usize>(1)?;
    world.enter(inbox.as_window()).put(((me + 1) % pes, 0), me);
    assert_eq!(world.enter(inbox.as_local())[0], (me + pes - 1) % pes);

    world.barrier();
    if me == 0 {
        println!("verified");
    }
    Ok(())
}
