//! The protocols that count the senders: all-to-all, reduce-scatter and remote accumulate.

use super::notice::{LETTER, Message, Notice, send_each};
use crate::messages::Peers;
use pgas_runtime::support::{Link, Sink, Source, join, until};

/// How far round the ring `target` is from this member.
pub(super) fn distance(link: &Link, target: usize) -> usize {
    (target + link.size() - link.rank()) % link.size()
}

/// Every member gets a word from every other: the length of its message plus one, or 0 for none.
pub(super) fn all_to_all(link: &Link, messages: &[Message<'_>]) -> Vec<Notice> {
    let (peers, mut words, mut notices) = (Peers::all(link), vec![0; link.size()], Vec::new());
    messages.iter().for_each(|message| words[message.target] = message.bytes.len() + 1);
    let others = || (1..peers.count).map(|distance| peers.around(distance));
    let sending = async {
        for (target, _) in others() {
            link.send(target, Source::of(&words[target])).await;
        }
    };
    let receiving = async {
        for (_, source) in others() {
            if let Some(len) = link.receive_value::<usize>(source).await.checked_sub(1) {
                notices.push(Notice { source, target: peers.me, len, data: (len == 0).then(Vec::new) });
            }
        }
    };
    link.block_on(join(sending, receiving));
    notices
}

/// Sums a count for each member. They are kept by distance, and each round hands those at odd multiples of its step
/// to the member one step on. So half as many are left, and fewer than P are sent in all.
pub(super) fn reduce_scatter(link: &Link, messages: &[Message<'_>]) -> Vec<Notice> {
    link.block_on(send_each(link, messages));
    let (mut counts, mut step) = (vec![0u32; link.size()], 1);
    messages.iter().for_each(|message| counts[distance(link, message.target)] = 1);
    while counts.len() > 1 {
        let leaving: Vec<u32> = counts.iter().copied().skip(1).step_by(2).collect();
        let mut arriving = vec![0u32; leaving.len()];
        link.block_on(Peers::all(link).shift(step, Source::new(&leaving), Sink::new(&mut arriving)));
        counts = counts.into_iter().step_by(2).collect();
        counts.iter_mut().zip(arriving).for_each(|(count, theirs)| *count += theirs);
        step *= 2;
    }
    receive(link, counts[0] as usize)
}

pub(super) fn accumulate(link: &Link, messages: &[Message<'_>]) -> Vec<Notice> {
    link.block_on(send_each(link, messages));
    receive(link, link.count_senders(messages.iter().map(|message| message.target)))
}

/// Waits for `count` notices from anybody.
fn receive(link: &Link, count: usize) -> Vec<Notice> {
    let next = || link.try_take_letter(|_, _, mut body| Notice::read(&mut body, LETTER));
    (0..count).map(|_| link.block_on(until(next))).collect()
}
