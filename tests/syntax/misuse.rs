extern crate pgas_macros as pgas;
use pgas::{Pod, forall, shared, shared_array};

#[shared]
const NOT_A_STATIC: u64 = 0;

#[shared]
static mut MUTABLE: u64;

#[shared]
static NO_LENGTH: [u64];

#[shared(blocks = 4)]
static UNKNOWN_OPTION: [u64; 8];

#[shared(4)]
static BARE_NUMBER: [u64; 8];

#[shared(block)]
static NO_BLOCK_SIZE: [u64; 8];

#[shared(on)]
static NO_OWNER: [u64; 8];

#[shared(block = 0)]
static EMPTY_BLOCKS: [u64; 8];

#[shared(cyclic = 4)]
static VALUE_OF_A_LAYOUT: [u64; 8];

#[shared(atomic = true)]
static VALUE_OF_A_FLAG: u64;

#[shared(cyclic, blocked)]
static TWO_LAYOUTS: [u64; 8];

#[shared]
static SCALAR_FOR_A_ROW: [[u64; 8]; PES] = [1; _];

#[shared]
static LONG_LIST: [u64; 2] = [1, 2, 3];

#[shared]
static LONG_REPEAT: [u64; 2] = [1; 3];

fn arrays() {
    shared_array![world, u64, 8];
    shared_array![world; u64; 8; striped];
    shared_array![world; u64; 8; block];
    shared_array![world; u64; 8; atomic];
    shared_array![world; u64; 8; cyclic; on = 0];
}

fn loops() {
    forall!(i in layout => {});
    forall!((i, k); layout => {});
    forall!((i, k) in layout {});
}

#[derive(Clone, Copy, Pod)]
#[repr(u8)]
enum FewValues {
    One,
}

#[derive(Clone, Copy, Pod)]
#[repr(C)]
union Overlaid {
    byte: u8,
    word: u64,
}

#[derive(Clone, Copy, Pod)]
struct NoFixedLayout(u64);

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct MaybePadded<T>(u8, T);

#[derive(Clone, Copy, Pod)]
#[repr(C, packed(2))]
struct HalfPacked<T>(u8, T);

#[pgas::main(pes = 4)]
fn with_options(world: &mut Team) {}

#[pgas::main]
fn without_the_world() {}

#[pgas::main]
async fn asynchronous(world: &mut Team) {}

#[pgas::main]
fn generic<T>(world: &mut Team) {}

#[pgas::test(threads = 2)]
fn unknown_option(world: &mut Team) {}

#[pgas::test(pes = [0])]
fn no_pes(world: &mut Team) {}

#[pgas::test(pes = [])]
fn empty_list(world: &mut Team) {}

#[pgas::test(on = [two_nodes])]
fn unknown_placement(world: &mut Team) {}

#[pgas::test(pes = 2, on = mixed)]
fn no_job(world: &mut Team) {}

#[pgas::test]
#[should_panic]
fn expects_a_panic(world: &mut Team) {}

struct Service;

#[pgas::service]
fn not_a_block() {}

#[pgas::service]
impl Service {
    async fn waits(&self) {}
}

#[pgas::service]
impl Service {
    fn generic<T>(&self, _: T) {}
}

#[pgas::service]
impl Service {
    fn consumes(self) {}
}

#[pgas::service]
impl Service {
    fn fills(&self, _: &mut Vec<u8>) {}
}

#[pgas::service]
impl Service {
    fn lends(&self) -> &str {
        ""
    }
}

fn main() {}
