use pgas::prelude::*;
use pgas::upc::{self, IN_MYSYNC, IN_NOSYNC, OUT_ALLSYNC, OUT_MYSYNC};

#[shared]
static WINDOW: u64;

#[shared]
static WRONG_VALUE: [u64; 2] = [0.5; _]; //~ E0308

#[pgas::main]
fn returns_a_number(world: &mut Team) -> u8 { //~ E0277 must return `()` or `Result<(), E>`
    0
}

fn modes(world: &mut Team, window: Window<'_, u64>, frozen: Frozen<'_, u64>) {
    upc::broadcast(world, (window, 1), (window, 0), 1, 0, IN_NOSYNC | OUT_MYSYNC);
    IN_NOSYNC | IN_MYSYNC; //~ E0308
    OUT_MYSYNC | OUT_ALLSYNC; //~ E0308
    IN_NOSYNC | OUT_MYSYNC | IN_MYSYNC; //~ E0369
    upc::broadcast(world, (frozen, 1), (window, 0), 1, 0, IN_NOSYNC); //~ E0308
}

fn phases(world: &mut Team, frozen: Frozen<'_, u64>, floats: Atomics<'_, f64>, mut bytes: Shared<u8>) {
    frozen.put(0, 1); //~ E0599
    frozen.accumulate(0, &[1]); //~ E0599
    bytes.window().accumulate(0, &[1]); //~ E0599
    floats.put(0, 1.0); //~ E0599
    floats.xor(0, 1.0); //~ E0599
    WINDOW.on(world).add(0, 1); //~ E0599
    WINDOW.on(world).local(); //~ E0599
    bytes.get(0); //~ E0599
    bytes.as_atomics(); //~ E0277 `u8` has no atomic operations
    world.enter(&mut bytes); //~ E0277 expected `array.as_local()`
}

fn positions(window: Window<'_, u64>, pointer: GlobalPtr<f64>, mine: &[u64]) {
    window.get(pointer); //~ E0277 is not a position in an array of `u64`
    forall!((i, k) in 0..10 => {}); //~ E0277 give it a shared array, a view, or the array's `layout()`
    forall!((i, k) in mine => {}); //~ E0277 `forall!` cannot tell which PE owns the elements
}

fn threads(frozen: Frozen<'_, u64>) {
    pgas::nonblocking(|scope| std::thread::scope(|threads| _ = threads.spawn(|| drop(scope)))); //~ E0277
}
