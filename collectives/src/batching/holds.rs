//! Back-pressure for the last generation, whose backlog credit cannot bound.
//!
//! Batches of the last generation are always handled, or members could deadlock. So its handlers can queue batches
//! faster than a slow member takes them. A handler must not wait, so we stop the program's own code, the *body*, on the
//! members from which the traffic starts.
//!
//! A member with a long backlog is *congested*. It answers each batch with a *hold*, a message that names it. A member
//! that gets a hold asks the congested member for a *release*, which is sent once the backlog has drained. Until then
//! its body waits, and it answers the batches that it gets with the same hold. So a hold travels back along a chain of
//! handlers of any length. This cannot deadlock, because a release waits only for a backlog, which always drains. A
//! hold may be dropped, since the next batch brings another.

use pgas_runtime::support::{Communicator, Source};
use std::collections::VecDeque;

/// The label of their channel.
pub(super) const HOLDS: u8 = 16;
/// A message is one of these, or else a hold with the rank of the congested member.
const ASK: u32 = u32::MAX;
const RELEASE: u32 = u32::MAX - 1;

#[derive(Default)]
pub(super) struct Holds {
    /// The congested member whose release this one waits for.
    pub held_by: Option<usize>,
    /// How many releases it has had.
    pub releases: u64,
    /// Those who wait for this member's release.
    askers: Vec<usize>,
    /// Requests and releases that have found no room yet.
    unsent: VecDeque<(usize, u32)>,
}

impl Holds {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.askers.is_empty() && self.unsent.is_empty()
    }

    /// Answers a batch from `peer` with a hold, if there is cause. `true` if one was sent.
    #[inline]
    pub fn answer(&self, comm: &Communicator, peer: usize, is_congested: bool) -> bool {
        let cause = if is_congested { Some(comm.rank()) } else { self.held_by };
        cause.is_some_and(|cause| cause != peer && try_send(comm, peer, cause as u32))
    }

    /// `None` if the message makes no sense.
    pub fn receive(&mut self, comm: &Communicator, peer: usize, message: Source<'_>) -> Option<()> {
        match (message.len() == size_of::<u32>()).then(|| message.read())? {
            ASK => self.askers.push(peer),
            RELEASE => (self.held_by, self.releases) = (None, self.releases + 1),
            cause if cause as usize >= comm.size() => return None,
            cause if self.held_by.is_none() => {
                self.held_by = Some(cause as usize);
                self.unsent.push_back((cause as usize, ASK));
            }
            _ => {}
        }
        Some(())
    }

    /// Sends what it can, and gives how many messages that was.
    pub fn send(&mut self, comm: &Communicator, has_backlog: bool) -> u64 {
        if !has_backlog {
            self.unsent.extend(self.askers.drain(..).map(|asker| (asker, RELEASE)));
        }
        let before = self.unsent.len();
        self.unsent.retain(|&(peer, message)| !try_send(comm, peer, message));
        (before - self.unsent.len()) as u64
    }
}

fn try_send(comm: &Communicator, peer: usize, message: u32) -> bool {
    comm.try_send_any(peer, HOLDS, Source::of(&message)).is_some()
}
