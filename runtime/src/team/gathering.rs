//! The all-gather in logarithmic rounds, by Bruck's algorithm: each round doubles what a participant knows.
//!
//! The participants are the members, taken node by node, or else the nodes' leaders. A leader first collects its node's
//! parts, and at the end passes the whole down a binomial tree within the node.

use super::communicator::Communicator;
use crate::future::join;
use crate::memory::racy::{Sink, Source};
use bytemuck::Pod;

impl Communicator {
    /// Fills `part(rank)` for every other member with what that member has in its own. Parts may differ in length.
    pub async fn all_gather<'a>(&self, by_leaders: bool, part: impl Fn(usize) -> Sink<'a>) {
        let (nodes, rank) = (self.nodes(), self.rank());
        let (count, me, index) = match by_leaders {
            true => (nodes.count(), nodes.part_of(rank), self.index),
            false => (self.size(), nodes.position_of(rank), 0),
        };
        // The ranks that the participant `distance` places after this one stands for.
        let ranks = |distance: usize| {
            let at = if me + distance < count { me + distance } else { me + distance - count };
            if by_leaders { nodes.positions(at) } else { at..at + 1 }.map(|position| nodes.rank_at(position))
        };
        let nth = |distance: usize, index: usize| ranks(distance).nth(index).expect("it has so many");

        // The parts lie side by side, from this participant's on round the ring.
        let mut starts = Vec::with_capacity(count + 1);
        starts.push(0);
        (0..count)
            .for_each(|at| starts.push(starts[at] + ranks(at).map(|rank| part(rank).len()).sum::<usize>()));
        let mut all = vec![0u8; starts[count]];
        let all = Sink::new(&mut all);
        let mut end = 0;
        if index == 0 {
            for member in ranks(0) {
                let place = all.slice(end..end + part(member).len());
                match member == rank {
                    true => place.copy_from(part(rank).source()),
                    false => self.receive(member, place).await,
                }
                end += place.len();
            }
            for known in (0..count.next_power_of_two().ilog2()).map(|round| 1 << round) {
                let fresh = (count - known).min(known);
                let sending = self.send(nth(count - known, 0), all.slice(0..starts[fresh]).source());
                join(sending, self.receive(nth(known, 0), all.slice(starts[known]..starts[known + fresh])))
                    .await;
            }
        } else {
            self.send(nth(0, 0), part(rank).source()).await;
            self.receive(nth(0, index & (index - 1)), all).await;
        }
        let here = ranks(0).len();
        for bit in (0..(index | here.next_power_of_two()).trailing_zeros()).rev() {
            if index + (1 << bit) < here {
                self.send(nth(0, index + (1 << bit)), all.source()).await;
            }
        }
        end = 0;
        for into in (0..count).flat_map(ranks).map(part) {
            into.copy_from(all.slice(end..end + into.len()).source());
            end += into.len();
        }
    }

    /// Every member's `value`, in rank order. It blocks.
    pub(crate) fn all_gather_value<T: Pod>(&self, value: T) -> Vec<T> {
        let (mut values, len) = (vec![value; self.size()], Source::of(&value).len());
        let all = Sink::new(&mut values);
        self.block_on(
            self.all_gather(self.nodes().count() > 1, |rank| all.slice(rank * len..(rank + 1) * len)),
        );
        values
    }
}
