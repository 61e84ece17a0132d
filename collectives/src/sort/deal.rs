//! Redistributing an array between its own layout and one with consecutive indices on each member, in rank order. Each
//! member keeps its number of elements. Nothing moves if the parts are consecutive already.

use super::exchange::all_to_all;
use bytemuck::Pod;
use pgas_runtime::Layout;
use pgas_runtime::support::{Communicator, zeroed_vec};

pub(super) struct Deal<'a> {
    layout: &'a Layout,
    /// The first index of each member's run, and then the array's length.
    pub starts: Vec<usize>,
    parts_are_runs: bool,
}

impl<'a> Deal<'a> {
    pub fn new(layout: &'a Layout, members: usize) -> Self {
        let (mut starts, mut parts_are_runs) = (vec![0], true);
        for rank in 0..members {
            let (start, len) = (starts[rank], layout.part_len(rank));
            // The earlier parts have taken all lower indices, and a part's indices rise.
            parts_are_runs &= len == 0 || layout.global_index(rank, len - 1) == start + len - 1;
            starts.push(start + len);
        }
        Self { layout, starts, parts_are_runs }
    }

    /// The member whose part has each index of this member's run.
    fn owners(&self, comm: &Communicator) -> impl Iterator<Item = usize> {
        (self.starts[comm.rank()]..self.starts[comm.rank() + 1]).map(|index| self.layout.owner(index))
    }

    /// Replaces this member's part by its run.
    pub fn collect<T: Pod>(&self, comm: &Communicator, mine: &mut [T]) {
        if self.parts_are_runs {
            return;
        }
        let (mut indices, mut cuts) = (self.layout.owned().map(|(index, _)| index).peekable(), vec![0]);
        for (rank, &end) in self.starts[1..].iter().enumerate() {
            cuts.push(cuts[rank] + std::iter::from_fn(|| indices.next_if(|&index| index < end)).count());
        }
        let (incoming, lens) = all_to_all(comm, |rank| &mine[cuts[rank]..cuts[rank + 1]]);
        let mut next = starts_of(&lens);
        for (element, owner) in mine.iter_mut().zip(self.owners(comm)) {
            *element = incoming[next[owner]];
            next[owner] += 1;
        }
    }

    /// Replaces this member's run by its part.
    pub fn deal<T: Pod>(&self, comm: &Communicator, mine: &mut [T]) {
        if self.parts_are_runs {
            return;
        }
        let mut lens = vec![0; comm.size()];
        self.owners(comm).for_each(|owner| lens[owner] += 1);
        let (mut outgoing, mut next) = (zeroed_vec(mine.len()), starts_of(&lens));
        for (&element, owner) in mine.iter().zip(self.owners(comm)) {
            outgoing[next[owner]] = element;
            next[owner] += 1;
        }
        mine.copy_from_slice(&all_to_all(comm, |rank| &outgoing[next[rank] - lens[rank]..next[rank]]).0);
    }
}

/// Where pieces of these lengths start, side by side.
fn starts_of(lens: &[usize]) -> Vec<usize> {
    lens.iter().scan(0, |sum, len| Some(std::mem::replace(sum, *sum + len))).collect()
}
