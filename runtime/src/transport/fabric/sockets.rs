//! The TCP sockets that a provider opens as peers connect, and tells us nothing of.

use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::os::descriptors::{hide_from_children, is_readable};
use nix::errno::Errno;
use nix::sys::socket::{SockaddrStorage, getpeername, getsockname};
use std::collections::HashSet;
use std::os::fd::RawFd;
use std::time::{Duration, Instant};

/// How often it is checked that a connection could be accepted, and how often that must fail in a row.
const PERIOD: Duration = Duration::from_secs(1);
const STRIKES: u32 = 3;

pub(super) struct Sockets {
    /// The port and IP address of this endpoint, and of each that it has resolved.
    own: Vec<u8>,
    peers: HashSet<Vec<u8>>,
    listener: Option<RawFd>,
    checked: Instant,
    strikes: u32,
}

/// The part of a `sockaddr` that tells one listener from another.
fn port_and_ip(name: &[u8]) -> Vec<u8> {
    let ip = super::info::ip_of(name).map_or(String::new(), |ip| ip.to_string());
    [name.get(2..4).unwrap_or_default(), ip.as_bytes()].concat()
}

fn of_socket(address: nix::Result<SockaddrStorage>) -> Option<Vec<u8>> {
    let address = address.ok()?;
    let v4 = address.as_sockaddr_in().map(|v4| (v4.port(), v4.ip().to_string()));
    let (port, ip) = v4.or_else(|| address.as_sockaddr_in6().map(|v6| (v6.port(), v6.ip().to_string())))?;
    Some([&port.to_be_bytes(), ip.as_bytes()].concat())
}

fn descriptors() -> impl Iterator<Item = RawFd> {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

impl Sockets {
    /// For an endpoint whose `name` is a `sockaddr`.
    pub fn new(name: &[u8]) -> Self {
        let own = port_and_ip(name);
        let listener = descriptors().find(|&fd| of_socket(getsockname(fd)).as_ref() == Some(&own));
        Self { own, peers: HashSet::new(), listener, checked: Instant::now(), strikes: 0 }
    }

    pub fn add_peer(&mut self, name: &[u8]) {
        self.peers.insert(port_and_ip(name));
    }

    /// Makes the endpoint's connections close-on-exec, and leaves the program's own sockets as they are.
    pub fn hide(&self) {
        let is_ours = |fd| {
            of_socket(getsockname(fd)).is_some_and(|local| {
                local == self.own || of_socket(getpeername(fd)).is_some_and(|peer| self.peers.contains(&peer))
            })
        };
        descriptors().for_each(|fd| hide_from_children(fd, || is_ours(fd)));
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
