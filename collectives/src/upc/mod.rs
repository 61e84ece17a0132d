//! UPC's collectives, on windows, each with a sync [`Mode`].
//!
//! Every function is collective on `team`, and every member must give the same arguments. The team need not be the one
//! that allocated the windows, as long as the members that hold data belong to both. A root is a rank in `team`.
//!
//! <div class="warning">
//!
//! A buffer is a pair `(window, n)`, and `n` has two meanings:
//!
//! | In | `n` is | The buffer is |
//! |---|---|---|
//! | [`broadcast`], [`scatter`], [`gather`], [`gather_all`], [`exchange`], [`permute`], [`all_reduce`] | an **offset** | the elements from `n` on in each member's own part, whatever the array's layout |
//! | [`reduce`], [`prefix_reduce`] | a **global index** | one run of the whole array, across the members |
//!
//! </div>
//!
//! A *block* is `len` elements.
//!
//! A bad argument is a panic on every member, before anything is written. A wrong mode gives stale data at worst.
//!
//! ```
//! use pgas::prelude::*;
//! use pgas::upc::{self, IN_MYSYNC, OUT_MYSYNC};
//!
//! #[pgas::main]
//! fn main(world: &mut Team) -> pgas::Result<()> {
//!     let mut array = world.alloc_each::<u32>(8)?;
//!     let window = world.enter(array.as_window());
//!     window.put_slice((world.rank(), 0), &[1, 2, 3, world.rank() as u32]);
//!
//!     // Offsets 0 to 3 of rank 0 go to offsets 4 to 7 of everybody.
//!     upc::broadcast(world, (window, 4), (window, 0), 4, 0, IN_MYSYNC | OUT_MYSYNC);
//!     assert_eq!(window.get((world.rank(), 7)), 0);
//!     Ok(())
//! }
//! ```

mod elementwise;
mod frame;
mod moves;
mod operator;
mod ordered;
mod quick;

pub use crate::mode::{
    IN_ALLSYNC, IN_MYSYNC, IN_NOSYNC, InSync, Mode, OUT_ALLSYNC, OUT_MYSYNC, OUT_NOSYNC, OutSync,
};
pub use operator::{Add, And, Func, LogAnd, LogOr, Max, Min, Mult, NonCommFunc, Operator, Or, Xor};

use crate::algorithm::Operation;
use crate::arguments::check_root;
use crate::messages::reductions;
use crate::movement::Movement;
use bytemuck::Pod;
use frame::{check_apart, check_span, execute};
use ordered::Run;
use pgas_runtime::support::{Call, Span};
use pgas_runtime::{Team, Window, call};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;

/// Runs a movement.
#[inline(always)]
#[track_caller]
fn run_move<T: Pod, const N: usize>(
    team: &mut Team,
    call: Call<N>,
    movement: Movement,
    [dst, src]: [(Window<'_, T>, usize); 2],
    len: usize,
    mode: Mode,
) {
    let (all, bytes) = (len.saturating_mul(team.size()), len.saturating_mul(size_of::<T>()));
    let (dst_len, src_len) = match movement {
        Movement::Broadcast { .. } | Movement::Permute { .. } => (len, len),
        Movement::Scatter { .. } => (len, all),
        Movement::Gather { .. } | Movement::AllGather => (all, len),
        Movement::AllToAll => (all, all),
    };
    if let Some(root) = movement.root() {
        check_root(team, root);
    }
    let buffers = [(dst.0, dst.1, dst_len), (src.0, src.1, src_len)];
    if !quick::run(
        team,
        call,
        movement.operation(),
        buffers,
        len,
        mode,
        #[inline(always)]
        |comm, dst, src| movement.by_board_now(comm, bytes, dst, src),
    ) {
        let (dst, src) = (Span::new(dst.0, dst.1, dst_len), Span::new(src.0, src.1, src_len));
        check_and_move::<T, N>(team, call, dst, src, mode, moves::Move { movement, len: bytes });
    }
}

#[inline(never)]
#[track_caller]
fn check_and_move<T, const N: usize>(
    team: &mut Team,
    call: Call<N>,
    dst: Span<'_>,
    src: Span<'_>,
    mode: Mode,
    work: moves::Move,
) {
    // Only the root has the `dst` of a gather, and the `src` of the others that have one.
    let (root, gathers) = (work.movement.root(), matches!(work.movement, Movement::Gather { .. }));
    check_span::<T>(team, "dst", dst, root.filter(|_| gathers));
    check_span::<T>(team, "src", src, root.filter(|_| !gathers));
    check_apart(dst, src);
    execute(team, call, dst, src, mode, work);
}

/// Copies the block in the root's `src` to every member's `dst`, the root's included.
///
/// The numbers in `dst` and `src` are **offsets** in each member's part, not global indices.
#[inline(always)]
#[track_caller]
pub fn broadcast<T: Pod>(
    team: &mut Team,
    dst: (Window<'_, T>, usize),
    src: (Window<'_, T>, usize),
    len: usize,
    root: usize,
    mode: impl Into<Mode>,
) {
    let mode = mode.into();
    let sync = mode.code();
    let call = call!(<T> "upc::broadcast::<{T}>(len = {len}, root = {root}, {sync})", len, root, sync: Mode::from_code);
    run_move(team, call, Movement::Broadcast { root }, [dst, src], len, mode);
}

/// Copies block `i` of the root's `src` to the `dst` of member `i`.
///
/// The numbers in `dst` and `src` are **offsets** in each member's part, not global indices.
#[inline(always)]
#[track_caller]
pub fn scatter<T: Pod>(
    team: &mut Team,
    dst: (Window<'_, T>, usize),
    src: (Window<'_, T>, usize),
    len: usize,
    root: usize,
    mode: impl Into<Mode>,
) {
    let mode = mode.into();
    let sync = mode.code();
    let call = call!(<T> "upc::scatter::<{T}>(len = {len}, root = {root}, {sync})", len, root, sync: Mode::from_code);
    run_move(team, call, Movement::Scatter { root }, [dst, src], len, mode);
}

/// Copies the block in the `src` of member `i` to block `i` of the root's `dst`.
///
/// The numbers in `dst` and `src` are **offsets** in each member's part, not global indices.
#[inline(always)]
#[track_caller]
pub fn gather<T: Pod>(
    team: &mut Team,
    dst: (Window<'_, T>, usize),
    src: (Window<'_, T>, usize),
    len: usize,
    root: usize,
    mode: impl Into<Mode>,
) {
    let mode = mode.into();
    let sync = mode.code();
    let call =
        call!(<T> "upc::gather::<{T}>(len = {len}, root = {root}, {sync})", len, root, sync: Mode::from_code);
    run_move(team, call, Movement::Gather { root }, [dst, src], len, mode);
}

/// Copies the block in the `src` of member `i` to block `i` of every member's `dst`.
///
/// The numbers in `dst` and `src` are **offsets** in each member's part, not global indices.
#[inline(always)]
#[track_caller]
pub fn gather_all<T: Pod>(
    team: &mut Team,
    dst: (Window<'_, T>, usize),
    src: (Window<'_, T>, usize),
    len: usize,
    mode: impl Into<Mode>,
) {
    let mode = mode.into();
    let sync = mode.code();
    let call = call!(<T> "upc::gather_all::<{T}>(len = {len}, {sync})", len, sync: Mode::from_code);
    run_move(team, call, Movement::AllGather, [dst, src], len, mode);
}

/// Copies block `j` of the `src` of member `i` to block `i` of the `dst` of member `j`.
///
/// The numbers in `dst` and `src` are **offsets** in each member's part, not global indices.
#[inline(always)]
#[track_caller]
pub fn exchange<T: Pod>(
    team: &mut Team,
    dst: (Window<'_, T>, usize),
    src: (Window<'_, T>, usize),
    len: usize,
    mode: impl Into<Mode>,
) {
    let mode = mode.into();
    let sync = mode.code();
    let call = call!(<T> "upc::exchange::<{T}>(len = {len}, {sync})", len, sync: Mode::from_code);
    run_move(team, call, Movement::AllToAll, [dst, src], len, mode);
}

/// Copies the block in the `src` of member `i` to the `dst` of member `perm[i]`. `perm` must name every rank once.
///
/// The numbers in `dst` and `src` are **offsets** in each member's part, not global indices.
#[track_caller]
pub fn permute<T: Pod>(
    team: &mut Team,
    dst: (Window<'_, T>, usize),
    src: (Window<'_, T>, usize),
    len: usize,
    perm: &[usize],
    mode: impl Into<Mode>,
) {
    let (size, mode) = (team.size(), mode.into());
    assert!(
        perm.len() == size,
        "`perm` is not a permutation: it has {} entries for a team of {size} PEs",
        perm.len()
    );
    let mut sources = vec![None; size];
    for (from, &to) in perm.iter().enumerate() {
        assert!(to < size, "`perm` is not a permutation: perm[{from}] is {to}, in a team of {size} PEs");
        if let Some(other) = sources[to].replace(from) {
            panic!("`perm` is not a permutation: perm[{other}] and perm[{from}] are both {to}");
        }
    }
    let mut hasher = DefaultHasher::new();
    perm.hash(&mut hasher);
    let (digest, sync) = (hasher.finish(), mode.code());
    let call = call!(<T> "upc::permute::<{T}>(len = {len}, perm = #{digest:x}, {sync})", len, digest, sync: Mode::from_code);
    let movement =
        Movement::Permute { to: perm[team.rank()], from: sources[team.rank()].expect("every rank is named") };
    run_move(team, call, movement, [dst, src], len, mode);
}

/// Combines the members' `src` blocks element by element, in rank order, into every member's `dst`. `dst` may be
/// exactly `src`. UPC lacks this one.
///
/// The numbers in `dst` and `src` are **offsets** in each member's part, not global indices.
#[inline(always)]
#[track_caller]
pub fn all_reduce<T: Pod + Send + Sync, O: Operator<T>>(
    team: &mut Team,
    dst: (Window<'_, T>, usize),
    src: (Window<'_, T>, usize),
    len: usize,
    op: O,
    mode: impl Into<Mode>,
) {
    #[inline(never)]
    #[track_caller]
    fn check_and_reduce<T: Pod + Send + Sync>(
        team: &mut Team,
        call: Call<3>,
        dst: Span<'_>,
        src: Span<'_>,
        mode: Mode,
        op: impl Operator<T>,
    ) {
        check_span::<T>(team, "dst", dst, None);
        check_span::<T>(team, "src", src, None);
        if dst.start() != src.start() {
            check_apart(dst, src);
        }
        execute(team, call, dst, src, mode, elementwise::AllReduce(op, PhantomData));
    }
    let mode = mode.into();
    let (code, sync) = (O::CODE, mode.code());
    let call = call!(<T> "upc::all_reduce::<{T}>(len = {len}, {code}, {sync})", len, code: operator::name, sync: Mode::from_code);
    let buffers = [(dst.0, dst.1, len), (src.0, src.1, len)];
    if !quick::run(
        team,
        call,
        Operation::AllReduce,
        buffers,
        len,
        mode,
        #[inline(always)]
        |comm, dst, src| {
            reductions::all_reduce_board_now(comm, operator::sequence(&op), dst, src, &|a, b| op.apply(a, b))
        },
    ) {
        check_and_reduce(team, call, Span::new(dst.0, dst.1, len), Span::new(src.0, src.1, len), mode, op);
    }
}

/// The `len` elements from the global index `start` of a window. Panics unless members of `team` hold them all.
#[track_caller]
fn run_of<T>(team: &Team, name: &str, (window, start): (Window<'_, T>, usize), len: usize) -> Run {
    let total = window.len();
    assert!(
        start <= total && len <= total - start,
        "`{name}` is too short: {len} elements from index {start} are needed, and its length is {total}"
    );
    let member = |owner| Span::new(window, 0, 0).member(team.as_ref(), owner);
    match Run::new(window.layout(), start..start + len, team.rank(), member) {
        Ok(run) => run,
        Err(owner) => panic!("PE {owner} of `{name}` holds some of the elements, and is not in this team"),
    }
}

/// Panics if `dst_len` elements from one global index overlap `src_len` from another.
#[track_caller]
fn check_runs_apart<T>(
    dst: (Window<'_, T>, usize),
    dst_len: usize,
    src: (Window<'_, T>, usize),
    src_len: usize,
) {
    // Spans compare as ranges do, whether those are of offsets or of global indices.
    check_apart(Span::new(dst.0, dst.1, dst_len), Span::new(src.0, src.1, src_len));
}

/// Combines the `len` elements of `src` from a global index on, and writes the result to the one element of `dst` at a
/// global index. With no elements, nothing is written.
///
/// <div class="warning">
///
/// The numbers in `dst` and `src` are **global indices**, not offsets as in the collectives that move blocks and in
/// [`all_reduce`].
///
/// </div>
///
/// A [`NonCommFunc`] is applied in index order. A floating-point result is the same from run to run on the same layout.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::upc::{self, Mode};
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut array = world.alloc::<u64>(101, Dist::BlockCyclic(3))?;
///     let window = world.enter(array.as_window());
///     forall!((i, _) in window => { window.put(i, i as u64) });
///     upc::reduce(world, (window, 0), (window, 1), 100, upc::Add, Mode::default());
///     assert_eq!(window.get(0), 5050);
///     Ok(())
/// }
/// ```
#[track_caller]
pub fn reduce<T: Pod + Send + Sync, O: Operator<T>>(
    team: &mut Team,
    dst: (Window<'_, T>, usize),
    src: (Window<'_, T>, usize),
    len: usize,
    op: O,
    mode: impl Into<Mode>,
) {
    let (run, mode) = (run_of(team, "src", src, len), mode.into());
    let target = run_of(team, "dst", dst, 1).first_holder();
    check_runs_apart(dst, 1, src, len);
    let (to, from, code, sync) = (dst.1, src.1, O::CODE, mode.code());
    let call = call!(
        <T> "upc::reduce::<{T}>(dst at {to}, src at {from}, len = {len}, {code}, {sync})",
        to, from, len, code: operator::name, sync: Mode::from_code,
    );
    let (dst, src) = (Span::new(dst.0, dst.0.layout().locate(to).1, 1), Span::new(src.0, 0, 0));
    execute(team, call, dst, src, mode, ordered::Reduce { run, target, op, element: PhantomData });
}

/// For each `i` below `len`, combines the first `i + 1` elements of `src` from a global index on, and writes the result
/// to element `i` of `dst` from a global index on.
///
/// <div class="warning">
///
/// The numbers in `dst` and `src` are **global indices**, not offsets as in the collectives that move blocks and in
/// [`all_reduce`].
///
/// </div>
///
/// Each element of `dst` must be on the same PE as its element of `src`. The operator is applied in index order.
#[track_caller]
pub fn prefix_reduce<T: Pod + Send + Sync, O: Operator<T>>(
    team: &mut Team,
    dst: (Window<'_, T>, usize),
    src: (Window<'_, T>, usize),
    len: usize,
    op: O,
    mode: impl Into<Mode>,
) {
    let (run, mode) = (run_of(team, "src", src, len), mode.into());
    run_of(team, "dst", dst, len);
    check_runs_apart(dst, len, src, len);
    let (to, from, code, sync) = (dst.1, src.1, O::CODE, mode.code());
    let (dst, src) = (Span::new(dst.0, 0, 0), Span::new(src.0, 0, 0));
    assert!(
        dst.shares_team_with(src) && run.lines_up_with(dst.layout(), to),
        "`dst` must have the layout of `src`, and start on the same PE and at the same phase"
    );
    let call = call!(
        <T> "upc::prefix_reduce::<{T}>(dst at {to}, src at {from}, len = {len}, {code}, {sync})",
        to, from, len, code: operator::name, sync: Mode::from_code,
    );
    execute(
        team,
        call,
        dst,
        src,
        mode,
        ordered::PrefixReduce { run, dst_start: to, op, element: PhantomData },
    );
}
