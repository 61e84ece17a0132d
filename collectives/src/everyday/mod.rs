//! Collectives on ordinary values and slices.

mod encoded;
pub(crate) mod slices;
mod varying;

use crate::arguments::{check_len, check_root};
use crate::messages::{Peers, leaders, reductions};
use crate::movement::Movement;
use bytemuck::Pod;
use pgas_runtime::support::{self, Flow, MAX_FLAG, Sink, Source};
use pgas_runtime::{Pending, Team, call};
use serde::{Serialize, de::DeserializeOwned};
use slices::move_now;
use std::slice::{from_mut, from_ref};

mod sealed {
    pub trait Sealed {
        fn team(&mut self) -> &mut super::Team;
    }

    impl Sealed for super::Team {
        #[inline(always)]
        fn team(&mut self) -> &mut Self {
            self
        }
    }
}

impl Collectives for Team {}

/// The collectives of a [`Team`] on ordinary values and slices, which need not be in shared memory.
///
/// Every method is collective, and all members must give the same root, type and lengths. A call is complete for this
/// PE's buffers when it returns. It waits only for the members that it needs, so it is no barrier, and it completes no
/// puts or atomics. Long slices stream through a bounded amount of scratch memory.
///
/// A function `op` must be associative. It is applied in rank order, so it need not be commutative. A floating-point
/// result is the same on every PE, and from run to run with the same PEs on the same nodes.
///
/// The `_serde` methods take values that are not `Pod`. Those that start a collective give a [`Pending`], and several may be
/// in flight.
///
/// A root that is not in the team, or a slice of the wrong length, is a panic.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let (rank, size) = (world.rank(), world.size());
///     assert_eq!(world.broadcast(rank + 7, 0), 7);
///     assert_eq!(world.all_reduce(rank, usize::max), size - 1);
///     assert_eq!(world.exclusive_scan(2, |a, b| a + b).unwrap_or(0), 2 * rank);
///     assert_eq!(world.all_gather_varying(&vec![0u8; rank])[size - 1].len(), size - 1);
/// }
/// ```
pub trait Collectives: sealed::Sealed {
    /// Gives every member the root's `value`.
    #[track_caller]
    fn broadcast<T: Pod>(&mut self, mut value: T, root: usize) -> T {
        self.broadcast_slice(from_mut(&mut value), root);
        value
    }

    /// Copies the root's `values` to every member's.
    #[track_caller]
    fn broadcast_slice<T: Pod>(&mut self, values: &mut [T], root: usize) {
        let (team, len, bytes) = (self.team(), values.len(), Sink::new(values));
        check_root(team, root);
        let call = call!(<T> "broadcast::<{T}>(len = {len}, root = {root})", len, root);
        move_now(team, call, Movement::Broadcast { root }, bytes.len(), bytes, bytes.source());
    }

    /// Gives each member its element of the root's `values`, which has one for each. The others' are ignored.
    #[track_caller]
    fn scatter<T: Pod>(&mut self, values: &[T], root: usize) -> T {
        let mut mine = T::zeroed();
        self.scatter_slice(from_mut(&mut mine), values, root);
        mine
    }

    /// Fills each member's `mine` with its block of the root's `all`, which has one for each. The others' are ignored.
    #[track_caller]
    fn scatter_slice<T: Pod>(&mut self, mine: &mut [T], all: &[T], root: usize) {
        let (team, len) = (self.team(), mine.len());
        let all = if check_root(team, root) { &all[..check_len(team, "all", all.len(), len)] } else { &[] };
        let call = call!(<T> "scatter::<{T}>(len = {len}, root = {root})", len, root);
        move_now(
            team,
            call,
            Movement::Scatter { root },
            size_of_val(mine),
            Sink::new(mine),
            Source::new(all),
        );
    }

    /// Gives each member its entry of the root's `parts`, which has one for each, of any length. The others' are ignored.
    #[track_caller]
    fn scatter_varying<T: Pod>(&mut self, parts: &[impl AsRef<[T]>], root: usize) -> Vec<T> {
        let team = self.team();
        let parts =
            if check_root(team, root) { &parts[..check_len(team, "parts", parts.len(), 1)] } else { &[] };
        let parts: Vec<&[T]> = parts.iter().map(AsRef::as_ref).collect();
        let call = call!(<T> "scatter_varying::<{T}>(root = {root})", root).flowing(Flow::From(root as u32));
        support::collective(team, call, |comm| {
            varying::move_parts(comm, Movement::Scatter { root }, &parts, 1).remove(0)
        })
    }

    /// Gives the root every member's `value`, in rank order.
    #[track_caller]
    fn gather<T: Pod>(&mut self, value: T, root: usize) -> Option<Vec<T>> {
        let mut all = (self.team().rank() == root).then(|| vec![value; self.team().size()]);
        self.gather_slice(all.as_deref_mut().unwrap_or_default(), from_ref(&value), root);
        all
    }

    /// Fills the root's `all` with every member's `mine`, in rank order. The others' `all` is ignored.
    #[track_caller]
    fn gather_slice<T: Pod>(&mut self, all: &mut [T], mine: &[T], root: usize) {
        let (team, len) = (self.team(), mine.len());
        let used = if check_root(team, root) { check_len(team, "all", all.len(), len) } else { 0 };
        let call = call!(<T> "gather::<{T}>(len = {len}, root = {root})", len, root);
        move_now(
            team,
            call,
            Movement::Gather { root },
            size_of_val(mine),
            Sink::new(&mut all[..used]),
            Source::new(mine),
        );
    }

    /// Gives the root every member's `mine`, in rank order. The lengths may differ.
    #[track_caller]
    fn gather_varying<T: Pod>(&mut self, mine: &[T], root: usize) -> Option<Vec<Vec<T>>> {
        let team = self.team();
        let is_root = check_root(team, root);
        let call = call!(<T> "gather_varying::<{T}>(root = {root})", root).flowing(Flow::To(root as u32));
        support::collective(team, call, |comm| {
            let count = if is_root { comm.size() } else { 0 };
            let parts = varying::move_parts(comm, Movement::Gather { root }, &[mine], count);
            is_root.then_some(parts)
        })
    }

    /// Gives every member every member's `value`, in rank order.
    #[track_caller]
    fn all_gather<T: Pod>(&mut self, value: T) -> Vec<T> {
        let mut all = vec![value; self.team().size()];
        self.all_gather_slice(&mut all, from_ref(&value));
        all
    }

    /// Fills every member's `all` with every member's `mine`, in rank order.
    #[track_caller]
    fn all_gather_slice<T: Pod>(&mut self, all: &mut [T], mine: &[T]) {
        let (team, len) = (self.team(), mine.len());
        check_len(team, "all", all.len(), len);
        let call = call!(<T> "all_gather::<{T}>(len = {len})", len);
        move_now(team, call, Movement::AllGather, size_of_val(mine), Sink::new(all), Source::new(mine));
    }

    /// Gives every member every member's `mine`, in rank order. The lengths may differ.
    #[track_caller]
    fn all_gather_varying<T: Pod>(&mut self, mine: &[T]) -> Vec<Vec<T>> {
        support::collective(self.team(), call!(<T> "all_gather_varying::<{T}>()"), |comm| {
            varying::all_gather(comm, mine)
        })
    }

    /// Sends each member its block of `outgoing`, which has an equal one for each. Gives the blocks that came, in rank
    /// order.
    #[track_caller]
    fn all_to_all<T: Pod>(&mut self, outgoing: &[T]) -> Vec<T> {
        let mut incoming = vec![T::zeroed(); outgoing.len()];
        self.all_to_all_slice(&mut incoming, outgoing);
        incoming
    }

    /// As [`all_to_all`](Self::all_to_all), into a slice of the same length.
    #[track_caller]
    fn all_to_all_slice<T: Pod>(&mut self, incoming: &mut [T], outgoing: &[T]) {
        let team = self.team();
        let len = outgoing.len().div_ceil(team.size());
        check_len(team, "outgoing", outgoing.len(), len);
        check_len(team, "incoming", incoming.len(), len);
        let call = call!(<T> "all_to_all::<{T}>(len = {len})", len);
        move_now(
            team,
            call,
            Movement::AllToAll,
            len * size_of::<T>(),
            Sink::new(incoming),
            Source::new(outgoing),
        );
    }

    /// Sends each member its entry of `outgoing`, which has one for each, of any length. Gives what came from each.
    #[track_caller]
    fn all_to_all_varying<T: Pod>(&mut self, outgoing: &[impl AsRef<[T]>]) -> Vec<Vec<T>> {
        let team = self.team();
        check_len(team, "outgoing", outgoing.len(), 1);
        let outgoing: Vec<&[T]> = outgoing.iter().map(AsRef::as_ref).collect();
        support::collective(team, call!(<T> "all_to_all_varying::<{T}>()"), |comm| {
            varying::move_parts(comm, Movement::AllToAll, &outgoing, comm.size())
        })
    }

    /// Gives the root the combination of every member's `value`.
    #[track_caller]
    fn reduce<T: Pod>(&mut self, mut value: T, root: usize, op: impl Fn(T, T) -> T) -> Option<T> {
        self.reduce_slice(from_mut(&mut value), root, op);
        (self.team().rank() == root).then_some(value)
    }

    /// Combines the members' `values` element by element, into the root's. The others' stay as they were.
    #[track_caller]
    fn reduce_slice<T: Pod>(&mut self, values: &mut [T], root: usize, op: impl Fn(T, T) -> T) {
        let (team, len) = (self.team(), values.len());
        check_root(team, root);
        support::collective(
            team,
            call!(<T> "reduce::<{T}>(len = {len}, root = {root})", len, root).flowing(Flow::To(root as u32)),
            |comm| {
                comm.block_on(reductions::reduce(Peers::all(comm), root, values, &op));
            },
        );
    }

    /// Gives every member the combination of every member's `value`.
    #[inline]
    #[track_caller]
    fn all_reduce<T: Pod>(&mut self, mut value: T, op: impl Fn(T, T) -> T) -> T {
        if size_of::<T>() > MAX_FLAG {
            self.all_reduce_slice(from_mut(&mut value), op);
            return value;
        }
        support::collective(self.team(), call!(<T> "all_reduce::<{T}>(..)"), |comm| comm.agree_now(value, op))
    }

    /// Combines the members' `values` element by element, into every member's.
    #[track_caller]
    fn all_reduce_slice<T: Pod>(&mut self, values: &mut [T], op: impl Fn(T, T) -> T) {
        let len = values.len();
        support::collective(self.team(), call!(<T> "all_reduce_slice::<{T}>(len = {len})", len), |comm| {
            comm.block_on(slices::all_reduce(comm, values, &op));
        });
    }

    /// Combines the members' `all` element by element, and fills each member's `mine` with its block of the result.
    #[track_caller]
    fn reduce_scatter<T: Pod>(&mut self, mine: &mut [T], all: &[T], op: impl Fn(T, T) -> T) {
        let (team, len) = (self.team(), mine.len());
        check_len(team, "all", all.len(), len);
        support::collective(team, call!(<T> "reduce_scatter::<{T}>(len = {len})", len), |comm| {
            slices::reduce_scatter(comm, mine, all, &op);
        });
    }

    /// Gives each member the combination of the values of the members up to and including itself.
    #[track_caller]
    fn inclusive_scan<T: Pod>(&mut self, mut value: T, op: impl Fn(T, T) -> T) -> T {
        self.inclusive_scan_slice(from_mut(&mut value), op);
        value
    }

    /// As [`inclusive_scan`](Self::inclusive_scan), element by element and in place.
    #[track_caller]
    fn inclusive_scan_slice<T: Pod>(&mut self, values: &mut [T], op: impl Fn(T, T) -> T) {
        let len = values.len();
        let call = call!(<T> "inclusive_scan::<{T}>(len = {len})", len).flowing(Flow::Upward);
        support::collective(self.team(), call, |comm| {
            for values in values.chunks_mut(reductions::segment::<T>()) {
                comm.block_on(leaders::scan_team(comm, values, &op));
            }
        });
    }

    /// Gives each member the combination of the values of the members before it, and rank 0 `None`.
    #[track_caller]
    fn exclusive_scan<T: Pod>(&mut self, mut value: T, op: impl Fn(T, T) -> T) -> Option<T> {
        self.exclusive_scan_slice(from_mut(&mut value), op);
        (self.team().rank() > 0).then_some(value)
    }

    /// As [`exclusive_scan`](Self::exclusive_scan), element by element and in place. Rank 0's values stay as they were.
    #[track_caller]
    fn exclusive_scan_slice<T: Pod>(&mut self, values: &mut [T], op: impl Fn(T, T) -> T) {
        let len = values.len();
        let call = call!(<T> "exclusive_scan::<{T}>(len = {len})", len).flowing(Flow::Upward);
        support::collective(self.team(), call, |comm| {
            for values in values.chunks_mut(reductions::segment::<T>()) {
                let before = comm.block_on(leaders::scan_team(comm, values, &op));
                before.iter().for_each(|before| values.copy_from_slice(before));
            }
        });
    }

    /// Gives every member the root's `value`, which may be of any type that serde can encode, and of any size.
    ///
    /// The others' `value` is ignored, so they may give a default, or `None` if `T` is an `Option`. Every member, the root
    /// too, gets what the encoded value decodes to. A value that cannot be encoded or decoded is a panic on each member
    /// that should have got it.
    ///
    /// The encoding is postcard's, which does not describe itself. It cannot carry `#[serde(untagged)]`, `tag`, `flatten`,
    /// `skip_serializing_if`, or `skip` on a variant that is not the last. The last two may also decode to another value.
    ///
    /// ```
    /// use pgas::prelude::*;
    ///
    /// #[pgas::main]
    /// fn main(world: &mut Team) {
    ///     let input = (world.rank() == 0).then(|| ("mesh.npy".to_owned(), 1e-9));
    ///     let (path, tolerance) = world.broadcast_serde(input, 0).expect("the root has one");
    ///     assert_eq!((&*path, tolerance), ("mesh.npy", 1e-9));
    /// }
    /// ```
    #[track_caller]
    fn broadcast_serde<T: Serialize + DeserializeOwned + 'static>(&mut self, value: T, root: usize) -> T {
        encoded::broadcast(self.team(), value, root)
    }

    /// Gives the root every member's `value`, in rank order. Values travel as in [`broadcast_serde`](Self::broadcast_serde).
    #[track_caller]
    fn gather_serde<T: Serialize + DeserializeOwned + 'static>(
        &mut self,
        value: T,
        root: usize,
    ) -> Option<Vec<T>> {
        encoded::gather(self.team(), value, root)
    }

    /// Gives every member every member's `value`, in rank order. Values travel as in
    /// [`broadcast_serde`](Self::broadcast_serde).
    #[track_caller]
    fn all_gather_serde<T: Serialize + DeserializeOwned + 'static>(&mut self, value: T) -> Vec<T> {
        encoded::all_gather(self.team(), value)
    }

    /// Gives every member the combination of every member's `value`. Values travel as in
    /// [`broadcast_serde`](Self::broadcast_serde).
    ///
    /// The result is computed once and then broadcast, so all get the same even if `op` depends on a hash table's order.
    ///
    /// ```
    /// use pgas::prelude::*;
    ///
    /// #[pgas::main]
    /// fn main(world: &mut Team) {
    ///     let error = 1.0 / (1 + world.rank()) as f64;
    ///     let worst = world.all_reduce_serde((error, world.rank()), |a, b| if b.0 > a.0 { b } else { a });
    ///     assert_eq!(worst, (1.0, 0));
    ///     assert!(!world.all_reduce_serde(error < 1.0, |a, b| a && b));
    /// }
    /// ```
    #[track_caller]
    fn all_reduce_serde<T: Serialize + DeserializeOwned + 'static>(
        &mut self,
        value: T,
        op: impl Fn(T, T) -> T,
    ) -> T {
        encoded::all_reduce(self.team(), value, op)
    }

    /// Starts a [`broadcast`](Self::broadcast), and returns at once. For a barrier, see [`Team::notify`].
    #[track_caller]
    fn start_broadcast<T: Pod + Send>(&mut self, value: T, root: usize) -> Pending<T> {
        slices::start_broadcast(self.team(), vec![value], root, |values| values[0])
    }

    /// Starts a [`broadcast_slice`](Self::broadcast_slice) of `values`, and returns at once. They come back filled.
    #[track_caller]
    fn start_broadcast_vec<T: Pod + Send>(&mut self, values: Vec<T>, root: usize) -> Pending<Vec<T>> {
        slices::start_broadcast(self.team(), values, root, |values| values)
    }

    /// Starts an [`all_reduce`](Self::all_reduce), and returns at once. Any thread of this PE may run `op`.
    #[track_caller]
    fn start_all_reduce<T: Pod + Send + Sync>(
        &mut self,
        value: T,
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Pending<T> {
        slices::start_all_reduce(self.team(), vec![value], op, |values| values[0])
    }

    /// Starts an [`all_reduce_slice`](Self::all_reduce_slice) of `values`, and returns at once. They come back combined.
    #[track_caller]
    fn start_all_reduce_vec<T: Pod + Send + Sync>(
        &mut self,
        values: Vec<T>,
        op: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Pending<Vec<T>> {
        slices::start_all_reduce(self.team(), values, op, |values| values)
    }
}
