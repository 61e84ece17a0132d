//! The protocols that count the senders: all-to-all, reduce-scatter and remote accumulate.

use super::notice::{INLINE, Message, NOTICE, Notice, send_each};
use crate::messages::Peers;
use pgas_runtime::support::{Communicator, Sink, Source, join, until};

/// How far round the ring `target` is from this member.
pub(super) fn distance(comm: &Communicator, target: usize) -> usize {
    (target + comm.size() - comm.rank()) % comm.size()
}

/// Every member gets a word from every other: the length of its message plus one, or 0 for none.
pub(super) fn all_to_all(comm: &Communicator, messages: &[Message<'_>]) -> Vec<Notice> {
    let (peers, mut words, mut notices) = (Peers::all(comm), vec![0; comm.size()], Vec::new());
    messages.iter().for_each(|message| words[message.target] = message.bytes.len() + 1);
    let others = || (1..peers.count).map(|distance| peers.around(distance));
    let sending = async {
        for (target, _) in others() {
            comm.send(target, Source::of(&words[target])).await;
        }
    };
    let receiving = async {
        for (_, source) in others() {
            if let Some(len) = comm.receive_value::<usize>(source).await.checked_sub(1) {
                notices.push(Notice { source, target: peers.me, len, data: (len == 0).then(Vec::new) });
            }
        }
    };
    comm.block_on(join(sending, receiving));
    notices
}

/// Sums a count for each member. They are kept by distance, and each round hands those at odd multiples of its step
/// to the member one step on. So half as many are left, and fewer than P are sent in all.
pub(super) fn reduce_scatter(comm: &Communicator, messages: &[Message<'_>]) -> Vec<Notice> {
    comm.block_on(send_each(comm, messages));
    let (mut counts, mut step) = (vec![0u32; comm.size()], 1);
    messages.iter().for_each(|message| counts[distance(comm, message.target)] = 1);
    while counts.len() > 1 {
        let leaving: Vec<u32> = counts.iter().copied().skip(1).step_by(2).collect();
        let mut arriving = vec![0u32; leaving.len()];
        comm.block_on(Peers::all(comm).shift(step, Source::new(&leaving), Sink::new(&mut arriving)));
        counts = counts.into_iter().step_by(2).collect();
        counts.iter_mut().zip(arriving).for_each(|(count, theirs)| *count += theirs);
        step *= 2;
    }
    receive(comm, counts[0] as usize)
}

pub(super) fn accumulate(comm: &Communicator, messages: &[Message<'_>]) -> Vec<Notice> {
    comm.block_on(send_each(comm, messages));
    receive(comm, comm.count_senders(messages.iter().map(|message| message.target)))
}

/// Waits for `count` notices from anybody.
fn receive(comm: &Communicator, count: usize) -> Vec<Notice> {
    let next = || comm.try_take_any(1 << NOTICE, |_, _, mut body| Notice::read(&mut body, INLINE));
    (0..count).map(|_| comm.block_on(until(next))).collect()
}
