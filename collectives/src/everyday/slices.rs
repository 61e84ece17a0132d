//! The steps that the everyday collectives share.

use crate::arguments::check_root;
use crate::messages::{Peers, reductions};
use crate::movement::Movement;
use crate::tuning::{Algorithm, Operation, choose};
use bytemuck::Pod;
use pgas_runtime::support::{self, Call, Communicator, Sink, Source};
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
    support::collective(team, call, |comm| run(comm, movement, len, dst, src));
}

#[inline(always)]
pub(super) fn run(comm: &Communicator, movement: Movement, len: usize, dst: Sink<'_>, src: Source<'_>) {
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

/// Moves the lengths of a collective with unequal parts. This member gets `count` of them.
pub(crate) fn move_lengths(
    comm: &Communicator,
    movement: Movement,
    mine: impl IntoIterator<Item = usize>,
    count: usize,
) -> Vec<usize> {
    let (mine, mut lens): (Vec<usize>, _) = (mine.into_iter().collect(), vec![0; count]);
    run(comm, movement, size_of::<usize>(), Sink::new(&mut lens), Source::new(&mine));
    lens
}

/// Makes parts of these lengths, and has `fill` fill them.
pub(super) fn fill_parts<T: Pod>(lens: &[usize], fill: impl FnOnce(&[Sink<'_>])) -> Vec<Vec<T>> {
    let mut parts: Vec<Vec<T>> = lens.iter().map(|&len| vec![T::zeroed(); len]).collect();
    fill(&parts.iter_mut().map(|part| Sink::new(part)).collect::<Vec<_>>());
    parts
}

pub(crate) async fn all_reduce<T: Pod>(comm: &Communicator, values: &mut [T], op: &impl Fn(T, T) -> T) {
    match choose(comm, Operation::AllReduce, size_of_val(values), None) {
        Algorithm::Board => {
            let bytes = Sink::new(values);
            reductions::all_reduce_board(comm, bytes, bytes.source(), op).await;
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
        call!(<T> "start_broadcast::<{T}>(len = {len}, root = {root})", len, root),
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
