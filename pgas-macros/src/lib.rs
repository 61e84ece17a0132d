//! The macros behind the `pgas` crate. Programs depend on `pgas`, which re-exports them.

mod entry;
mod forall;
mod layout;
mod pod;
mod service;
mod shared;
mod test;

use proc_macro::TokenStream;

/// Gives the expansion, or the error.
fn expand(result: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    result.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes `main` a PGAS program: it runs on every PE, and is given the world team.
///
/// It returns `()` or `Result<(), E>`. A panic or an `Err` on any PE ends the job. See `pgas::run`.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     println!("hello from PE {}", world.rank());
/// }
/// ```
#[proc_macro_attribute]
pub fn main(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(entry::main(arguments.into(), item.into()))
}

/// Makes `cargo test` tests that run a function on real PEs.
///
/// For each number of PEs there is a test on one node, one with every PE on a node of its own, and one with two nodes,
/// as far as those differ. Each starts the test binary again, once for each PE. It passes only if every PE runs to the
/// end, and shows each PE's output if it fails. Without libfabric, the tests on several nodes say so and are skipped.
///
/// | Option | Meaning | Default |
/// |---|---|---|
/// | `pes = [1, 2, 5]` | the numbers of PEs | `[1, 2, 3]` |
/// | `on = [one_node, all_network, mixed]` | which of the three to make | all |
/// | `timeout = 30` | the seconds after which the job is ended and has failed | 120 |
/// | `env = [("PGAS_HEAP_SIZE", "1M")]` | variables for the PEs | none |
/// | `check = races` | the job is checked for data races, and fails if it has one | no check |
/// | `fails_with = ["text"]` | the job must fail, and its output must hold each text | it must succeed |
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::test(pes = [1, 2, 3, 5])]
/// fn every_pe_is_counted(world: &mut Team) {
///     assert_eq!(world.all_reduce(1, |a, b| a + b), world.size());
/// }
/// ```
#[proc_macro_attribute]
pub fn test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(test::expand(arguments.into(), item.into()))
}

/// Makes the methods of an `impl` block callable from other PEs, during `pgas::remote::serve`.
///
/// Each method that takes `&self` or `&mut self` can be called remotely, with its own visibility, and still locally. Those
/// that should not be go in another block.
///
/// | In the method | For its caller |
/// |---|---|
/// | no `->` | a one-way call |
/// | `-> T`, which may be `()` | a `Reply<T>` |
/// | a parameter `T`, `&T`, `&[T]` or `&str`, where serde can write and read `T` | the same parameter |
/// | a parameter `&Calls<Self>`, through which the method makes calls of its own | none |
///
/// ```
/// use pgas::prelude::*;
///
/// struct Log(Vec<String>);
///
/// #[pgas::service]
/// impl Log {
///     fn note(&mut self, line: &str) {
///         self.0.push(line.to_owned());
///     }
/// }
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let mut log = Log(Vec::new());
///     pgas::remote::serve(world, &mut log, |all| all.on_all().note("started"));
///     assert_eq!(log.0.len(), world.size());
/// }
/// ```
#[proc_macro_attribute]
pub fn service(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(service::expand(arguments.into(), item.into()))
}

/// Declares a shared array or scalar, which is allocated on the world before `main`. It becomes a `pgas::Static`.
///
/// | Option | Meaning |
/// |---|---|
/// | `cyclic` | one element at a time, round robin; the default for an array |
/// | `blocked` | one block for each PE |
/// | `block = 64` | blocks of that many elements, round robin |
/// | `on = 1` | everything on that PE; a scalar is on PE 0 by default |
/// | `atomic` | its view is `Atomics`, and not a `Window` |
///
/// Lengths, options and the initial value may use `PES`, the number of PEs. Nested arrays are flattened row by row. The
/// initial value is optional: `[x; _]` repeats `x`, and a list that is too short is filled with zeros.
///
/// ```
/// use pgas::prelude::*;
///
/// #[shared(block = 64)]
/// static WEIGHTS: [f64; 1024 * PES] = [0.5; _];
/// #[shared(atomic)]
/// static HITS: u64;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     assert_eq!(WEIGHTS.on(world).get(1000), 0.5);
///     HITS.on(world).add(0, 1);
/// }
/// ```
#[proc_macro_attribute]
pub fn shared(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(shared::expand(arguments.into(), item.into()))
}

/// Short for `Team::alloc`: `shared_array![team; type; length; layout]`. Collective.
///
/// The layout is written as in [`macro@shared`], and is `cyclic` if it is left out. The length and the layout may use
/// `PES`, the size of the team.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let array = shared_array![world; f64; 100 * PES; block = 64]?;
///     assert_eq!(array.layout().dist(), Dist::BlockCyclic(64));
///     Ok(())
/// }
/// ```
#[proc_macro]
pub fn shared_array(input: TokenStream) -> TokenStream {
    expand(layout::shared_array(input.into()))
}

/// Runs a block for each element that this PE owns: `forall!((index, offset) in layout => { .. })`. Not collective.
///
/// It is UPC's `upc_forall` with an element's affinity, but steps through the PE's own blocks and tests no index.
/// `layout` is a `Layout`, an array or a view. `break` and `continue` work as in a `for` loop.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut squares = shared_array![world; usize; 100]?;
///     let layout = squares.layout();
///     let mine = world.enter(squares.as_local());
///     forall!((i, k) in layout => { mine[k] = i * i });
///     assert_eq!(world.enter(squares.as_frozen()).get(9), 81);
///     Ok(())
/// }
/// ```
#[proc_macro]
pub fn forall(input: TokenStream) -> TokenStream {
    expand(forall::expand(input.into()))
}

/// Lets a struct be an element of a shared array.
///
/// It must be `Copy` and `#[repr(C)]` or `#[repr(transparent)]`, with only `Pod` fields and no padding.
///
/// A generic struct must have no padding for any arguments. So it is `transparent` or `packed`, or its fields are all one
/// type or arrays of it, or its parameters are only the lengths of arrays.
///
/// A derive sees only the text of the struct, so its checks can be defeated on purpose in two ways: by a later attribute
/// macro that rewrites a generic struct, and by another crate that goes by the name `pgas`.
///
/// ```
/// use pgas::prelude::*;
///
/// #[derive(Clone, Copy, Pod)]
/// #[repr(C)]
/// struct Particle {
///     position: [f64; 3],
///     id: u64,
/// }
///
/// #[derive(Clone, Copy, Pod)]
/// #[repr(C)]
/// struct Key<const W: usize>([u64; W]);
/// ```
#[proc_macro_derive(Pod)]
pub fn derive_pod(input: TokenStream) -> TokenStream {
    expand(pod::expand(input.into()))
}
