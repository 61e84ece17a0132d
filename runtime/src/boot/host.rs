//! How the PEs of a host find each other, with no help from the launcher but its barrier.
//!
//! PE 0 publishes a secret, from which each host derives the name of a socket. The first PE there to bind it collects a
//! card from each of the others. After a barrier it has them all, and sends the whole list to each. The PE with the lowest
//! rank is the host's *leader* from then on.

use super::Boot;
use crate::error::{Error, OrCannot, Result};
use crate::hash::keyed_hash;
use crate::memory::share::{self, Listener};
use crate::os::{cpus, identity, thread};
use crate::topology::Ranks;
use crate::wire::Unpack;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::time::Duration;

const MEET: &str = "meet the other PEs of this host";

/// A PE's rank, the name of its socket, and a bit for each CPU that it may use.
type Card = [u64; 18];

/// The PEs of this host, during start-up.
pub(crate) struct Host<'a> {
    pub boot: &'a dyn Boot,
    /// A random number that all PEs of the job share.
    pub secret: u64,
    /// In rising order.
    pub pes: Ranks,
    cards: Vec<Card>,
    listener: Listener,
}

fn token(secret: u64) -> u64 {
    keyed_hash(secret, "token")
}

impl<'a> Host<'a> {
    /// Collective. The PEs that give the same `fingerprint` are on one host.
    pub fn meet(boot: &'a dyn Boot, fingerprint: u64) -> Result<Self> {
        let mut mine: Card = [0; 18];
        mine[..2].copy_from_slice(&[boot.rank() as u64, identity::random()]);
        cpus::allowed().into_iter().for_each(|cpu| mine[2 + cpu / 64 % 16] |= 1 << (cpu % 64));
        let listener = share::listen(mine[1]).or_cannot(MEET)?;
        let (secret, pes) = (identity::random(), Ranks::run(0..1));
        let mut host = Self { boot, secret, pes, cards: vec![mine], listener };
        if boot.size() == 1 {
            return Ok(host);
        }
        if boot.rank() == 0 {
            boot.put("secret", &secret.to_ne_bytes())?;
        }
        boot.publish()?;
        host.secret = (&boot.get(0, "secret")?[..]).unpack().ok_or_else(garbled)?;

        let name = keyed_hash(host.secret, ("host", fingerprint));
        host.cards = match host.hand_in(name).or_cannot(MEET)? {
            Some(listener) => host.collect(name, listener)?,
            None => {
                boot.barrier()?;
                let (bytes, _) = host.receive().or_cannot(MEET)?;
                bytes.chunks_exact(size_of::<Card>()).map(bytemuck::pod_read_unaligned).collect()
            }
        };
        host.pes = host.cards.iter().map(|card| card[0] as usize).collect();
        Ok(host)
    }

    /// Sends this PE's card to the socket `name`, or binds that if nobody has.
    fn hand_in(&self, name: u64) -> io::Result<Option<Listener>> {
        loop {
            match share::listen(name) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                listener => return listener.map(Some),
            }
            match share::send(name, token(self.secret), bytemuck::cast_slice(&self.cards), &[]) {
                // The socket has been bound, and does not listen yet.
                Err(error) if share::is_hang_up(&error) => std::thread::sleep(Duration::from_millis(1)),
                sent => return sent.map(|()| None),
            }
        }
    }

    /// Gives every card, in rank order, after it has sent them to all. Another thread takes them in during the barrier,
    /// since the socket's backlog may be shorter than the host's list.
    fn collect(&self, name: u64, mut listener: Listener) -> Result<Vec<Card>> {
        let (token, mut cards) = (token(self.secret), self.cards.clone());
        let collector = thread::spawn("pgas-meet", move || -> io::Result<Vec<Card>> {
            while let Some(card) = (&listener.receive(token)?.0[..]).unpack() {
                cards.push(card);
            }
            Ok(cards)
        });
        let collector = collector.or_cannot("start a thread")?;
        let waited = self.boot.barrier();
        // An empty message ends the list.
        unless_gone(share::send(name, token, &[], &[])).or_cannot(MEET)?;
        let cards = collector.join().expect("it does not panic").or_cannot(MEET);
        let mut cards = waited.and(cards)?;
        cards.sort_unstable();
        // The leader comes first, so that its list is there before anything that the others send it.
        for card in cards.iter().filter(|card| card[0] != self.boot.rank() as u64) {
            unless_gone(share::send(card[1], token, bytemuck::cast_slice(&cards), &[])).or_cannot(MEET)?;
        }
        Ok(cards)
    }

    /// Sends to a PE of this host, unless it has gone.
    pub fn send(&self, pe: usize, bytes: &[u8], files: &[File]) -> io::Result<()> {
        let card = self.cards[self.pes.index_of(pe).expect("it is on this host")];
        unless_gone(share::send(card[1], token(self.secret), bytes, files))
    }

    /// Waits for the next message from any PE of this host.
    pub fn receive(&mut self) -> io::Result<(Vec<u8>, Vec<File>)> {
        self.listener.receive(token(self.secret))
    }

    /// The CPUs that each PE may use.
    pub fn allowed_cpus(&self) -> Vec<Vec<usize>> {
        let cpus = |card: &Card| {
            let words = card[2..].iter().enumerate().filter(|(_, bits)| **bits != 0);
            let set = |(word, &bits): (usize, &u64)| {
                (0..64).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| 64 * word + bit)
            };
            words.flat_map(set).collect()
        };
        self.cards.iter().map(cpus).collect()
    }
}

fn unless_gone(sent: io::Result<()>) -> io::Result<()> {
    sent.or_else(|error| if share::is_hang_up(&error) { Ok(()) } else { Err(error) })
}

pub(super) fn garbled() -> Error {
    Error::launch("the launcher garbled what another PE published")
}
