//! The descriptor on which a thread sleeps until an endpoint has work.
//!
//! A provider's descriptor is readable while there is work. That of `net` stays readable for good once there has been
//! any, so there we sleep until it is *rung* again, through an edge-triggered epoll. No edge announces work that the
//! provider has put off, such as accepting a connection, so for a while after each edge the sleep is short.

use crate::net::transport::Rest;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Twice the longest that `ofi_rxm` leaves a connection request alone by default.
const AFTERMATH: Duration = Duration::from_millis(20);
const SHORT_SLEEP: Duration = Duration::from_millis(1);

pub(super) struct Doorbell {
    descriptor: Arc<OwnedFd>,
    edges: Option<Edges>,
}

struct Edges {
    epoll: Epoll,
    latest: Instant,
    _watched: OwnedFd,
}

impl Doorbell {
    /// `sticks` says that the provider never clears its descriptor.
    pub fn new(providers: OwnedFd, sticks: bool) -> io::Result<Self> {
        if !sticks {
            return Ok(Self { descriptor: Arc::new(providers), edges: None });
        }
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        epoll.add(&providers, EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0))?;
        let descriptor = Arc::new(epoll.0.try_clone()?);
        Ok(Self { descriptor, edges: Some(Edges { epoll, latest: Instant::now(), _watched: providers }) })
    }

    /// Once the provider has agreed to a sleep. `has_events` makes progress, and says whether the queue holds anything.
    pub fn rest(&mut self, has_events: impl FnOnce() -> bool) -> Rest {
        let Some(edges) = &mut self.edges else { return Rest::Until(self.descriptor.clone(), Duration::MAX) };
        if edges.epoll.wait(&mut [EpollEvent::empty()], EpollTimeout::ZERO) != Ok(0) {
            edges.latest = Instant::now();
        }
        // What rang before this point is served here, and what comes later rings again.
        if has_events() {
            return Rest::No;
        }
        let longest = if edges.latest.elapsed() < AFTERMATH { SHORT_SLEEP } else { Duration::MAX };
        Rest::Until(self.descriptor.clone(), longest)
    }
}
