//! The table in which replies are kept until they are taken. A call that wants a reply carries the index of its entry,
//! its *ticket*.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

/// A place keeps a buffer up to this size for its next reply.
const KEPT: usize = 256;

/// The tickets of another thread.
#[derive(Clone, Default)]
pub(crate) struct SharedTickets(Arc<Mutex<Tickets>>);

impl SharedTickets {
    pub fn lock(&self) -> MutexGuard<'_, Tickets> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

enum State {
    Free,
    Awaited(Option<Waker>),
    Arrived,
    /// Nobody wants the reply any more.
    Abandoned,
    /// Another thread wants it, under a ticket of its own.
    Forwarded(SharedTickets, u32),
}

#[derive(Default)]
pub struct Tickets {
    places: Vec<(State, Vec<u8>)>,
    free: Vec<u32>,
}

impl Tickets {
    #[inline]
    pub(crate) fn issue(&mut self) -> u32 {
        let ticket = self.free.pop().unwrap_or_else(|| {
            self.places.push((State::Free, Vec::new()));
            u32::try_from(self.places.len() - 1).expect("fewer than 2^32 replies are awaited at once")
        });
        self.places[ticket as usize].0 = State::Awaited(None);
        ticket
    }

    /// A ticket whose reply goes on to another thread's.
    pub(crate) fn issue_for(&mut self, thread: &SharedTickets, theirs: u32) -> u32 {
        let ticket = self.issue();
        self.places[ticket as usize].0 = State::Forwarded(thread.clone(), theirs);
        ticket
    }

    /// `None` if no such reply is expected.
    #[inline]
    pub(crate) fn deliver(&mut self, ticket: u32, reply: &[u8]) -> Option<()> {
        let (state, bytes) = self.places.get_mut(ticket as usize)?;
        match std::mem::replace(state, State::Arrived) {
            State::Free | State::Arrived => return None,
            State::Awaited(waker) => {
                bytes.extend_from_slice(reply);
                waker.into_iter().for_each(Waker::wake);
            }
            State::Abandoned => self.give_up(ticket),
            State::Forwarded(thread, theirs) => {
                self.give_up(ticket);
                thread.lock().deliver(theirs, reply)?;
            }
        }
        Some(())
    }

    /// The reply, if it has come. If not, `waker` is woken when it does.
    #[inline]
    pub(crate) fn look(&mut self, ticket: u32, waker: Option<&Waker>) -> Option<&[u8]> {
        match &mut self.places[ticket as usize] {
            (State::Awaited(registered), _) => {
                waker.into_iter().for_each(|waker| *registered = Some(waker.clone()));
                None
            }
            (_, bytes) => Some(bytes),
        }
    }

    /// Frees a ticket, now or when its reply comes.
    #[inline]
    pub(crate) fn give_up(&mut self, ticket: u32) {
        let (state, bytes) = &mut self.places[ticket as usize];
        if let State::Awaited(_) = state {
            *state = State::Abandoned;
            return;
        }
        *state = State::Free;
        bytes.clear();
        bytes.shrink_to(KEPT);
        self.free.push(ticket);
    }
}
