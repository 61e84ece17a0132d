//! The all-to-all of a sort.

use crate::everyday::slices::run;
use crate::messages::{Peers, all};
use crate::movement::Movement;
use bytemuck::Pod;
use pgas_runtime::support::{Communicator, Sink, Source, zeroed_vec};

/// Sends each member what `outgoing` gives for it. Gives what has come, side by side in rank order, and the lengths.
pub(super) fn all_to_all<'a, T: Pod>(
    comm: &Communicator,
    outgoing: impl Fn(usize) -> &'a [T],
) -> (Vec<T>, Vec<usize>) {
    let outgoing: Vec<&[T]> = (0..comm.size()).map(outgoing).collect();
    let (ours, mut lens): (Vec<usize>, _) =
        (outgoing.iter().map(|piece| piece.len()).collect(), vec![0; comm.size()]);
    run(comm, Movement::AllToAll, size_of::<usize>(), Sink::new(&mut lens), Source::new(&ours));
    let mut incoming = zeroed_vec(lens.iter().sum());
    let mut rest = &mut incoming[..];
    let sinks: Vec<_> =
        lens.iter().map(|&len| Sink::new(rest.split_off_mut(..len).expect("they add up"))).collect();
    transfer(comm, &sinks, &outgoing.into_iter().map(Source::new).collect::<Vec<_>>());
    (incoming, lens)
}

fn transfer(comm: &Communicator, incoming: &[Sink<'_>], outgoing: &[Source<'_>]) {
    comm.block_on(all::all_to_all_pairwise(Peers::all(comm), |rank| incoming[rank], |rank| outgoing[rank]));
}
