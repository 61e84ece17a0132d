//! Who sends which cells to whom in a ghost update or a redistribution, computed once.
//!
//! Each member intersects the regions that it wants with the parts of their owners, and gives the list of those owners
//! to the neighbour exchange. From that each owner learns who wants its cells, and computes the same intersections. So
//! no indices are sent, and a PE does no work for PEs that are not its neighbours.

use crate::block::Buffers;
use crate::moves::Moves;
use crate::region::Region;
use crate::storage::Storage;
use pgas_collectives::neighbours::{Direction, Exchange, Neighbour};
use pgas_runtime::{Call, Team};

pub(crate) struct Plan {
    pub exchange: Exchange,
    /// From the owners to those who want their cells.
    pub forth: Route,
    /// The same cells, the other way.
    pub back: Route,
}

/// This member's share of a plan, in one direction.
pub(crate) struct Route {
    pub direction: Direction,
    /// For each neighbour that is sent to, what fills its message, piece after piece.
    pub packing: Vec<Vec<Moves>>,
    /// For each neighbour that sends, what empties its message.
    pub unpacking: Vec<Vec<Moves>>,
    /// What stays on this PE, and is copied directly.
    pub own: Vec<Moves>,
}

impl Plan {
    /// Collective. `wanted` gives the regions that a rank wants filled from the parts of `source`.
    pub fn new<const N: usize>(
        team: &mut Team,
        call: Call<N>,
        source: &Storage,
        wanted: &dyn Fn(usize) -> Vec<Region>,
    ) -> Self {
        let between = |part: &Region, wanted: &[Region]| -> Vec<Moves> {
            wanted.iter().filter_map(|region| part.moves_to(region)).collect()
        };
        let (me, part, mine) = (team.rank(), source.part(team.rank()), wanted(team.rank()));
        let mut owners: Vec<usize> = mine.iter().flat_map(|region| source.partition.owners(region)).collect();
        owners.retain(|&owner| owner != me);
        owners.sort_unstable();
        owners.dedup();

        let incoming: Vec<_> = owners.iter().map(|&owner| between(&source.part(owner), &mine)).collect();
        let counts = incoming.iter().map(|pieces| pieces.iter().map(Moves::len).sum());
        let targets = owners.iter().zip(counts).map(|(&rank, count)| Neighbour { rank, count }).collect();
        let exchange = Exchange::new(team, call, targets);
        let outgoing: Vec<_> = exchange.sources().iter().map(|to| between(&part, &wanted(to.rank))).collect();

        let forth = Route {
            direction: Direction::Reverse,
            packing: map(&outgoing, Moves::packing),
            unpacking: map(&incoming, Moves::unpacking),
            own: between(&part, &mine),
        };
        let back = Route {
            direction: Direction::Forward,
            packing: map(&forth.unpacking, Moves::reversed),
            unpacking: map(&forth.packing, Moves::reversed),
            own: forth.own.iter().map(Moves::reversed).collect(),
        };
        Self { exchange, forth, back }
    }
}

fn map(messages: &[Vec<Moves>], each: fn(&Moves) -> Moves) -> Vec<Vec<Moves>> {
    messages.iter().map(|pieces| pieces.iter().map(each).collect()).collect()
}

impl Route {
    /// Packs a neighbour's cells, of `size` bytes each, into the front of `message`, and moves that past them.
    pub fn pack(&self, neighbour: usize, size: usize, cells: &[u8], message: &mut &mut [u8]) {
        for moves in &self.packing[neighbour] {
            let piece =
                message.split_off_mut(..moves.len() * size).expect("the message has the planned length");
            moves.copy(size, Buffers::Apart { from: cells, to: piece });
        }
    }

    /// The inverse of `pack`.
    pub fn unpack(&self, neighbour: usize, size: usize, message: &mut &[u8], cells: &mut [u8]) {
        for moves in &self.unpacking[neighbour] {
            let piece = message.split_off(..moves.len() * size).expect("the message has the planned length");
            moves.copy(size, Buffers::Apart { from: piece, to: cells });
        }
    }
}
