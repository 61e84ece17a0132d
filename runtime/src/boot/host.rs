//! How the PEs of a host find each other, using only the launcher's barrier and one published value.
//!
//! PE 0 publishes a secret, from which each host derives the name of a socket. The first PE on the host to bind that
//! socket collects an entry from each of the others, with its rank, its own socket and its CPUs. After a barrier it has
//! them all, and sends the whole list to each. The PE with the lowest rank is the host's *leader* from then on.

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
type HostEntry = [u64; 18];

/// The PEs of this host, during start-up.
pub(crate) struct Host<'a> {
    pub boot: &'a dyn Boot,
    /// A random number that all PEs of the job share.
    pub secret: u64,
    /// In rising order.
    pub pes: Ranks,
    entries: Vec<HostEntry>,
    listener: Listener,
}

fn token(secret: u64) -> u64 {
    keyed_hash(secret, "token")
}

impl<'a> Host<'a> {
    /// Collective. The PEs that give the same `fingerprint` are on one host.
    pub fn meet(boot: &'a dyn Boot, fingerprint: u64) -> Result<Self> {
        let mut mine: HostEntry = [0; 18];
        mine[..2].copy_from_slice(&[boot.rank() as u64, identity::random()]);
        cpus::allowed().into_iter().for_each(|cpu| mine[2 + cpu / 64 % 16] |= 1 << (cpu % 64));
        let listener = share::listen(mine[1]).or_cannot(MEET)?;
        let (secret, pes) = (identity::random(), Ranks::run(0..1));
        let mut host = Self { boot, secret, pes, entries: vec![mine], listener };
        if boot.size() == 1 {
            return Ok(host);
        }
        if boot.rank() == 0 {
            boot.put("secret", &secret.to_ne_bytes())?;
        }
        boot.publish()?;
        host.secret = (&boot.get(0, "secret")?[..]).unpack().ok_or_else(garbled)?;

        let name = keyed_hash(host.secret, ("host", fingerprint));
        host.entries = match host.hand_in(name).or_cannot(MEET)? {
            Some(listener) => host.collect(name, listener)?,
            None => {
                boot.barrier()?;
                let (bytes, _) = host.receive().or_cannot(MEET)?;
                bytes.chunks_exact(size_of::<HostEntry>()).map(bytemuck::pod_read_unaligned).collect()
            }
        };
        host.pes = host.entries.iter().map(|entry| entry[0] as usize).collect();
        Ok(host)
    }

    /// Sends this PE's entry to the socket `name`, or binds that if nobody has.
    fn hand_in(&self, name: u64) -> io::Result<Option<Listener>> {
        loop {
            match share::listen(name) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                listener => return listener.map(Some),
            }
            match share::send(name, token(self.secret), bytemuck::cast_slice(&self.entries), &[]) {
                // The socket has been bound, and does not listen yet.
                Err(error) if share::is_hang_up(&error) => std::thread::sleep(Duration::from_millis(1)),
                sent => return sent.map(|()| None),
            }
        }
    }

    /// Gives every entry, in rank order, after it has sent them to all. Another thread takes them in during the barrier,
    /// since the socket's backlog may be shorter than the host's list.
    fn collect(&self, name: u64, mut listener: Listener) -> Result<Vec<HostEntry>> {
        let (token, mut entries) = (token(self.secret), self.entries.clone());
        let collector = thread::spawn("pgas-meet", move || -> io::Result<Vec<HostEntry>> {
            while let Some(entry) = (&listener.receive(token)?.0[..]).unpack() {
                entries.push(entry);
            }
            Ok(entries)
        });
        let collector = collector.or_cannot("start a thread")?;
        let waited = self.boot.barrier();
        // An empty message ends the list.
        unless_gone(share::send(name, token, &[], &[])).or_cannot(MEET)?;
        let entries = collector.join().expect("it does not panic").or_cannot(MEET);
        let mut entries = waited.and(entries)?;
        entries.sort_unstable();
        // The leader comes first, so that its list is there before anything that the others send it.
        for entry in entries.iter().filter(|entry| entry[0] != self.boot.rank() as u64) {
            unless_gone(share::send(entry[1], token, bytemuck::cast_slice(&entries), &[])).or_cannot(MEET)?;
        }
        Ok(entries)
    }

    /// Sends to a PE of this host, unless it has gone.
    pub fn send(&self, pe: usize, bytes: &[u8], files: &[File]) -> io::Result<()> {
        let entry = self.entries[self.pes.index_of(pe).expect("it is on this host")];
        unless_gone(share::send(entry[1], token(self.secret), bytes, files))
    }

    /// Waits for the next message from any PE of this host.
    pub fn receive(&mut self) -> io::Result<(Vec<u8>, Vec<File>)> {
        self.listener.receive(token(self.secret))
    }

    /// The CPUs that each PE may use.
    pub fn allowed_cpus(&self) -> Vec<Vec<usize>> {
        let cpus = |entry: &HostEntry| {
            let words = entry[2..].iter().enumerate().filter(|(_, bits)| **bits != 0);
            let set = |(word, &bits): (usize, &u64)| {
                (0..64).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| 64 * word + bit)
            };
            words.flat_map(set).collect()
        };
        self.entries.iter().map(cpus).collect()
    }
}

fn unless_gone(sent: io::Result<()>) -> io::Result<()> {
    sent.or_else(|error| if share::is_hang_up(&error) { Ok(()) } else { Err(error) })
}

pub(super) fn garbled() -> Error {
    Error::launch("the launcher garbled what another PE published")
}
