//! The steps that the everyday collectives share.

use crate::arguments::check_root;
use crate::messages::{Peers, leaders, reductions};
use crate::movement::Movement;
use crate::tuning::{Algorithm, Operation, choose, choose_among_leaders};
use bytemuck::Pod;
use pgas_runtime::support::{self, Call, Communicator, Flow, Sequence, Sink, Source};
use pgas_runtime::{Pending, Team, call};

/// Runs a whole collective whose blocks have `len` bytes.
#[inline(always)]
pub(super) fn move_now<const N: usize>(
    team: &mut Team,
    call: Call<N>,
    movement: Movement,
    len: usize,
    dst: Sink<'_>,
    src: Source<'_>,
) {
    support::collective(team, call.flowing(movement.flow()), |comm| run(comm, movement, len, dst, src));
}

#[inline(always)]
pub(crate) fn run(comm: &Communicator, movement: Movement, len: usize, dst: Sink<'_>, src: Source<'_>) {
    fn by_messages(
        comm: &Communicator,
        movement: Movement,
        algorithm: Algorithm,
        len: usize,
        dst: Sink<'_>,
        src: Source<'_>,
    ) {
        comm.block_on(movement.by_messages(comm, algorithm, len, dst, src));
    }
    match choose(comm, movement.operation(), len, None) {
        Algorithm::Board => movement.by_board_now(comm, len, dst, src),
        algorithm => by_messages(comm, movement, algorithm, len, dst, src),
    }
}

/// Short blocks go in an all-to-all of few rounds, and are then combined in rank order.
pub(super) fn reduce_scatter<T: Pod>(
    comm: &Communicator,
    mine: &mut [T],
    all: &[T],
    op: &impl Fn(T, T) -> T,
) {
    let len = size_of_val(mine);
    if len == 0 || choose(comm, Operation::AllToAll, len, None) == Algorithm::Pairwise {
        return comm.block_on(reductions::reduce_scatter(Peers::all(comm), mine, all, op));
    }
    let mut blocks = all.to_vec();
    run(comm, Movement::AllToAll, len, Sink::new(&mut blocks), Source::new(all));
    let (first, rest) = blocks.split_at(mine.len());
    mine.copy_from_slice(first);
    rest.chunks(first.len()).for_each(|block| reductions::append(mine, block, op));
}

pub(crate) async fn all_reduce<T: Pod>(comm: &Communicator, values: &mut [T], op: &impl Fn(T, T) -> T) {
    match choose(comm, Operation::AllReduce, size_of_val(values), None) {
        Algorithm::Board => {
            let bytes = Sink::new(values);
            reductions::all_reduce_board(comm, Sequence::ByRank, bytes, bytes.source(), op).await;
        }
        Algorithm::Leaders => {
            let algorithm = choose_among_leaders(comm, Operation::AllReduce, size_of_val(values));
            leaders::reduce_for_all(comm, Sequence::ByRank, algorithm, values, op).await;
        }
        algorithm => reductions::all_reduce(Peers::all(comm), algorithm, values, op).await,
    }
}

#[track_caller]
pub(super) fn start_broadcast<T: Pod + Send, R: Send + 'static>(
    team: &mut Team,
    mut values: Vec<T>,
    root: usize,
    finish: fn(Vec<T>) -> R,
) -> Pending<R> {
    check_root(team, root);
    let len = values.len();
    support::start(
        team,
        call!(<T> "start_broadcast::<{T}>(len = {len}, root = {root})", len, root)
            .flowing(Flow::From(root as u32)),
        move |comm| async move {
            let bytes = Sink::new(&mut values);
            let algorithm = choose(&comm, Operation::Broadcast, bytes.len(), None);
            Movement::Broadcast { root }
                .by_messages(&comm, algorithm, bytes.len(), bytes, bytes.source())
                .await;
            finish(values)
        },
    )
}

#[track_caller]
pub(super) fn start_all_reduce<T: Pod + Send + Sync, R: Send + 'static>(
    team: &mut Team,
    mut values: Vec<T>,
    op: impl Fn(T, T) -> T + Send + Sync + 'static,
    finish: fn(Vec<T>) -> R,
) -> Pending<R> {
    let len = values.len();
    support::start(team, call!(<T> "start_all_reduce::<{T}>(len = {len})", len), move |comm| async move {
        all_reduce(&comm, &mut values, &op).await;
        finish(values)
    })
}
