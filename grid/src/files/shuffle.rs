//! Moving cells between their owners and the members that serve their chunks of the file.
//!
//! Sender and receiver both compute which cells they have in common, so no indices are sent. A member sends to one peer
//! at a time and receives from one, in the order of their distance round the ring of ranks. That cannot deadlock, since
//! the unfinished pair at the least distance is always ready.
//!
//! So a member needs only two buffers of at most a chunk, however many peers want its cells. A round of the neighbour
//! exchange would need one for each peer.

use super::placement::{Placement, Toward};
use crate::block::Buffers;
use pgas_runtime::support::{Sink, Source, collective, join};
use pgas_runtime::{Team, call};

/// This member's side of all rounds of one transfer.
pub(super) struct Shuffle<'a> {
    placement: &'a Placement,
    toward: Toward,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
}

impl<'a> Shuffle<'a> {
    pub fn new(placement: &'a Placement, toward: Toward) -> Self {
        Self { placement, toward, outgoing: Vec::new(), incoming: Vec::new() }
    }

    /// Moves the cells of a round. Of `from` and `to`, one is this member's part and the other has the whole cells of its
    /// chunk. Collective.
    #[track_caller]
    pub fn run(&mut self, team: &mut Team, round: usize, from: &[u8], to: &mut [u8]) {
        let Self { placement, toward, ref mut outgoing, ref mut incoming } = *self;
        let (me, members, size) = (team.rank(), team.size(), placement.size);
        let (owners, servers) = (placement.owners(me, round), placement.servers(me));
        let (mut receivers, mut senders) =
            if toward == Toward::File { (servers, owners) } else { (owners, servers) };
        receivers.sort_by_key(|&receiver| (receiver + members - me) % members);
        senders.sort_by_key(|&sender| (me + members - sender) % members);

        for piece in placement.pieces(toward, round, me, me) {
            piece.moves.copy(size, Buffers::Apart { from: &from[piece.from..], to: &mut to[piece.to..] });
        }
        collective(team, call!("a transfer of a file (round {round})", round), |comm| {
            let sending = async {
                for &receiver in receivers.iter().filter(|&&receiver| receiver != me) {
                    for piece in placement.pieces(toward, round, me, receiver) {
                        let message = room(outgoing, piece.moves.len() * size);
                        piece
                            .moves
                            .packing()
                            .copy(size, Buffers::Apart { from: &from[piece.from..], to: message });
                        comm.send(receiver, Source::new(message)).await;
                    }
                }
            };
            let receiving = async {
                for &sender in senders.iter().filter(|&&sender| sender != me) {
                    for piece in placement.pieces(toward, round, sender, me) {
                        let message = room(incoming, piece.moves.len() * size);
                        comm.receive(sender, Sink::new(message)).await;
                        piece
                            .moves
                            .unpacking()
                            .copy(size, Buffers::Apart { from: message, to: &mut to[piece.to..] });
                    }
                }
            };
            comm.block_on(join(sending, receiving));
        });
    }
}

/// The first `len` bytes of a buffer, which grows to just that if it must. Its contents may be lost.
pub(super) fn room(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        *buffer = vec![0; len];
    }
    &mut buffer[..len]
}
