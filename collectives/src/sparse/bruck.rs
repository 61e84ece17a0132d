//! Bruck's algorithm of any radix, on notices.
//!
//! Each round deals with one digit of the distance that a notice has yet to go, lowest first. A member sends a bundle
//! for each value of the digit, even an empty one, so its peers know when the round is over.

use super::counts::distance;
use super::notice::{Combine, Message, Notice};
use crate::messages::{Peers, pieces};
use pgas_runtime::support::{Link, MAX_NOTE, Source, until};
use std::collections::BTreeMap;

/// The longest message that travels with its notice, through other members.
pub(super) const RELAYED: usize = 512;

/// The label of a bundle's letters: whether this is the last.
const LAST: u16 = 1;

/// The bundles that have begun to arrive, by sender, and whether each is whole. Some may be for later rounds.
type Arrivals = BTreeMap<usize, (Vec<u8>, bool)>;

pub(super) fn announce(
    link: &Link,
    messages: &[Message<'_>],
    radix: usize,
    inline: usize,
    combine: Option<Combine<'_>>,
) -> Vec<Notice> {
    let mut held: Vec<Notice> = messages.iter().map(|message| Notice::of(link, message, inline)).collect();
    let (peers, mut arrivals, mut unit) = (Peers::all(link), Arrivals::new(), 1);
    while unit < peers.count {
        let digits = 1..radix.min(peers.count.div_ceil(unit));
        let mut bundles = vec![Vec::new(); digits.end];
        held.retain(|notice| {
            let digit = distance(link, notice.target) / unit % radix;
            if digit > 0 {
                notice.write(&mut bundles[digit]);
            }
            digit == 0
        });
        digits.clone().for_each(|digit| send(link, peers.around(digit * unit).0, &bundles[digit]));
        for digit in digits {
            let bundle = receive(link, peers.around(digit * unit).1, &mut arrivals);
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

fn send(link: &Link, to: usize, bundle: &[u8]) {
    for piece in pieces(bundle.len(), MAX_NOTE).chain(bundle.is_empty().then_some(0..0)) {
        let label = if piece.end == bundle.len() { LAST } else { 0 };
        link.block_on(until(|| link.try_send_letter(to, label, Source::new(&bundle[piece.clone()]))));
    }
}

/// No member sends to another in two rounds, so the sender names the bundle.
fn receive(link: &Link, from: usize, arrivals: &mut Arrivals) -> Vec<u8> {
    link.block_on(until(|| {
        while !arrivals.get(&from).is_some_and(|&(_, whole)| whole) {
            link.await_letter_of(from);
            link.try_take_letter(|sender, label, body| {
                let (bundle, whole) = arrivals.entry(sender).or_default();
                body.append_to(bundle);
                *whole = label == LAST;
            })?;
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
