//! Bruck's algorithm of any radix, which delivers [notices](super::notice).
//!
//! Each round handles one digit of the distance that a notice has yet to travel, lowest first. A member sends a message
//! for each value of the digit, even an empty one, so that its peers know when the round is over.

use super::counts::distance;
use super::notice::{Combine, Message, NOTICE, Notice};
use crate::messages::Peers;
use pgas_runtime::support::{Communicator, MAX_BODY, Source, until};
use std::collections::BTreeMap;

/// The longest message that travels with its notice, through other members.
pub(super) const RELAYED: usize = 512;

/// The bundles that have begun to arrive, by sender, and whether each is whole. Some may be for later rounds.
type Arrivals = BTreeMap<usize, (Vec<u8>, bool)>;

pub(super) fn announce(
    comm: &Communicator,
    messages: &[Message<'_>],
    radix: usize,
    inline: usize,
    combine: Option<Combine<'_>>,
) -> Vec<Notice> {
    let mut held: Vec<Notice> = messages.iter().map(|message| Notice::of(comm, message, inline)).collect();
    let (peers, mut arrivals, mut unit) = (Peers::all(comm), Arrivals::new(), 1);
    while unit < peers.count {
        let digits = 1..radix.min(peers.count.div_ceil(unit));
        let mut bundles = vec![Vec::new(); digits.end];
        held.retain(|notice| {
            let digit = distance(comm, notice.target) / unit % radix;
            if digit > 0 {
                notice.write(&mut bundles[digit]);
            }
            digit == 0
        });
        digits
            .clone()
            .for_each(|digit| send(comm, peers.around(digit * unit).0, &bundles[digit], &mut arrivals));
        for digit in digits {
            let bundle = receive(comm, peers.around(digit * unit).1, &mut arrivals);
            let mut rest = Source::new(&bundle);
            while !rest.is_empty() {
                held.push(Notice::read(&mut rest, inline));
            }
        }
        combine.into_iter().for_each(|combine| fuse(&mut held, combine));
        unit = unit.saturating_mul(radix);
    }
    held
}

/// A bundle ends with its first message that is not full. The target may be waiting for this member's credit meanwhile.
fn send(comm: &Communicator, to: usize, bundle: &[u8], arrivals: &mut Arrivals) {
    for start in (0..=bundle.len()).step_by(MAX_BODY) {
        let piece = Source::new(&bundle[start..bundle.len().min(start + MAX_BODY)]);
        comm.block_on(until(|| {
            while comm.try_send_any(to, NOTICE, piece).is_none() {
                take(comm, arrivals)?;
            }
            Some(())
        }));
    }
}

fn take(comm: &Communicator, arrivals: &mut Arrivals) -> Option<()> {
    comm.try_take_any(1 << NOTICE, |sender, _, body| {
        let (bundle, whole) = arrivals.entry(sender).or_default();
        body.append_to(bundle);
        *whole = body.len() < MAX_BODY;
    })
}

/// No member sends to another in two rounds, so the sender names the bundle.
fn receive(comm: &Communicator, from: usize, arrivals: &mut Arrivals) -> Vec<u8> {
    comm.block_on(until(|| {
        while !arrivals.get(&from).is_some_and(|&(_, whole)| whole) {
            comm.block_on_member(from);
            take(comm, arrivals)?;
        }
        arrivals.remove(&from).map(|(bundle, _)| bundle)
    }))
}

/// Combines the blocks that are on their way to one member, so that nobody is swamped when all send to it.
///
/// Those that meet here come from a run of members round the ring, which may wrap but does not pass the target. So the
/// sources above the target are a run of ranks, as are those below it, and combining each run keeps rank order.
fn fuse(held: &mut Vec<Notice>, combine: Combine<'_>) {
    held.sort_unstable_by_key(|notice| (notice.target, notice.source));
    let run = |notice: &Notice| (notice.target, notice.source > notice.target);
    held.dedup_by(|right, left| {
        let blocks = (run(left) == run(right)).then_some(()).and(left.data.as_mut().zip(right.data.as_ref()));
        blocks.map(|(left, right)| combine(left, right)).is_some()
    });
}
