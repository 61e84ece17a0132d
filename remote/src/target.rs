//! Whom a call goes to. The methods that `#[pgas::service]` writes are generic over that.

use crate::codec::{Value, Writer, Written};
use crate::record::Site;
use crate::reply::{Port, Replies, Reply};
use crate::scope::refuse;

/// Where a thread's calls go.
pub trait Outlet: Port + Sized {
    /// Queues a call, with the ticket for its reply if it has one.
    fn send(
        &self,
        target: usize,
        site: Site,
        ticket: Option<u32>,
        write: impl FnOnce(&mut Writer<'_>) -> Written,
    );
}

/// Queues a call that has a reply.
#[inline]
pub(crate) fn ask<'a, T: Value>(
    outlet: &'a impl Outlet,
    target: usize,
    site: Site,
    write: impl FnOnce(&mut Writer<'_>) -> Written,
) -> Reply<'a, T> {
    let mut ticket = 0;
    outlet.tickets(&mut |tickets| ticket = tickets.issue());
    outlet.send(target, site, Some(ticket), write);
    Reply::new(outlet, ticket, target, site.at)
}

/// One member or all.
pub trait Target {
    /// What a call with a result gives.
    type Reply<T>;
    /// Makes a one-way call.
    fn tell(&self, method: u16, write: impl FnOnce(&mut Writer<'_>) -> Written);
    /// Makes a call with a result.
    fn ask<T: Value>(&self, method: u16, write: impl FnOnce(&mut Writer<'_>) -> Written) -> Self::Reply<T>;
}

/// One member.
pub struct One<'a, O>(pub(crate) &'a O, pub(crate) usize);

impl<'a, O: Outlet> Target for One<'a, O> {
    type Reply<T> = Reply<'a, T>;

    #[inline(always)]
    #[track_caller]
    fn tell(&self, method: u16, write: impl FnOnce(&mut Writer<'_>) -> Written) {
        self.0.send(self.1, Site::here(method), None, write);
    }

    #[inline]
    #[track_caller]
    fn ask<T: Value>(&self, method: u16, write: impl FnOnce(&mut Writer<'_>) -> Written) -> Reply<'a, T> {
        ask(self.0, self.1, Site::here(method), write)
    }
}

/// Every member. Each gets a call of its own, which so keeps its place among the caller's others.
pub struct All<'a, O>(pub(crate) &'a O);

impl<O: Outlet> All<'_, O> {
    fn written(&self, site: Site, write: impl FnOnce(&mut Writer<'_>) -> Written) -> Vec<u8> {
        let mut bytes = Vec::new();
        write(&mut Writer::new(&mut bytes)).unwrap_or_else(|cause| refuse(self.0.comm(), None, site, cause));
        bytes
    }
}

impl<'a, O: Outlet> Target for All<'a, O> {
    type Reply<T> = Replies<'a, T>;

    #[track_caller]
    fn tell(&self, method: u16, write: impl FnOnce(&mut Writer<'_>) -> Written) {
        let (site, comm) = (Site::here(method), self.0.comm());
        let bytes = self.written(site, write);
        // Each member starts with its next, so that they do not all call the same one at once.
        for target in (comm.rank() + 1..comm.size()).chain(0..=comm.rank()) {
            self.0.send(target, site, None, |writer| writer.put_raw(&bytes));
        }
    }

    #[track_caller]
    fn ask<T: Value>(&self, method: u16, write: impl FnOnce(&mut Writer<'_>) -> Written) -> Replies<'a, T> {
        let site = Site::here(method);
        let bytes = self.written(site, write);
        let each = |target| ask(self.0, target, site, |writer| writer.put_raw(&bytes));
        Replies::new((0..self.0.comm().size()).map(each).collect())
    }
}
