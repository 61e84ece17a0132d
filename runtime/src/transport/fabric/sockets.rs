//! The TCP sockets that a provider opens as peers connect. libfabric does not expose them, so they are found by their
//! addresses.

use super::info::socket_address;
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::os::descriptors::{self, hide_from_children, is_readable};
use nix::errno::Errno;
use nix::sys::socket::{SockaddrStorage, getpeername, getsockname};
use std::collections::HashSet;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::time::{Duration, Instant};

/// How often it is checked that a connection could be accepted, and how often that must fail in a row.
const PERIOD: Duration = Duration::from_secs(1);
const STRIKES: u32 = 3;

pub(super) struct Sockets {
    /// Where this endpoint listens, and each that it has resolved.
    own: SocketAddr,
    peers: HashSet<SocketAddr>,
    listener: Option<RawFd>,
    checked: Instant,
    strikes: u32,
}

fn of_socket(address: nix::Result<SockaddrStorage>) -> Option<SocketAddr> {
    let address = address.ok()?;
    let v4 = address.as_sockaddr_in().map(|v4| (v4.ip(), v4.port()).into());
    v4.or_else(|| address.as_sockaddr_in6().map(|v6| (v6.ip(), v6.port()).into()))
}

impl Sockets {
    pub fn new(own: SocketAddr) -> Self {
        let listener = descriptors::all().find(|&fd| of_socket(getsockname(fd)) == Some(own));
        Self { own, peers: HashSet::new(), listener, checked: Instant::now(), strikes: 0 }
    }

    pub fn add_peer(&mut self, name: &[u8]) {
        self.peers.extend(socket_address(name));
    }

    /// Makes the endpoint's connections close-on-exec, and leaves the program's own sockets as they are.
    pub fn hide(&self) {
        let is_ours = |fd| {
            of_socket(getsockname(fd)).is_some_and(|local| {
                local == self.own || of_socket(getpeername(fd)).is_some_and(|peer| self.peers.contains(&peer))
            })
        };
        descriptors::all().for_each(|fd| hide_from_children(fd, || is_ours(fd)));
    }

    /// Fails if a peer has long been waiting to be accepted, for lack of a descriptor. The provider only tries again.
    pub fn check_accepts(&mut self) -> Result<()> {
        if let Some(listener) = self.listener.filter(|_| self.checked.elapsed() >= PERIOD) {
            let is_full = std::fs::File::open("/dev/null")
                .is_err_and(|error| error.raw_os_error() == Some(Errno::EMFILE as i32));
            let is_stuck = is_full && is_readable(listener);
            (self.checked, self.strikes) = (Instant::now(), if is_stuck { self.strikes + 1 } else { 0 });
        }
        if self.strikes < STRIKES {
            Ok(())
        } else {
            Err(Error::network(format!(
                "cannot accept a peer: Too many open files{}",
                Limit::OpenFiles.advice()
            )))
        }
    }
}
