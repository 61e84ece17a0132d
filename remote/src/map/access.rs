//! Operations on a map inside one of its scopes.
//!
//! An insert or a combine first waits at its sender, in a small direct-mapped cache. A later one with the same key is
//! merged with it there. One with another key in the same slot evicts it, and it is then sent. So a frequent key is
//! sent about once in as many operations as there are slots.

use super::owner::{COMBINE, Combine, GET, INSERT, Owner, REMOVE, Rule, UPDATE, Update};
use super::table::{hash_of, owner_of};
use crate::codec::Value;
use crate::record::Site;
use crate::reply::Reply;
use crate::service::Calls;
use crate::target::{Outlet, ask};
use std::fmt;
use std::hash::Hash;
use std::panic::Location;

const SLOTS: usize = 2048;

/// An insert or a combine that has not been sent.
struct Pending<K, V> {
    key: K,
    value: V,
    at: &'static Location<'static>,
    owner: u32,
    method: u16,
}

/// Reaches every entry of a [`DistMap`](super::DistMap) that all members have opened. No call on it is collective.
///
/// Operations are queued, and all have been applied when the map is closed. One member's operations on one key are applied
/// in order. `R` stands for the closure that the map was opened with, if any.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::remote::DistMap;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let (rank, mut names) = (world.rank(), DistMap::<usize, String>::new(world));
///     names.access(world, |names| {
///         names.insert(rank, format!("PE {rank}"));
///         assert_eq!(names.get(&rank).wait(), Some(format!("PE {rank}")));
///         names.remove(&rank);
///     });
///     assert!(names.is_empty(world));
/// }
/// ```
pub struct Access<'a, K, V, R = ()> {
    all: &'a Calls<'a, Owner<K, V, R>>,
    /// It has no slots until the first is needed.
    pending: Vec<Option<Pending<K, V>>>,
}

impl<'a, K: Value + Hash + Eq, V: Value, R: Rule<K, V>> Access<'a, K, V, R> {
    pub(super) fn run<T>(all: &'a Calls<'a, Owner<K, V, R>>, body: impl FnOnce(&mut Self) -> T) -> T {
        let mut access = Self { all, pending: Vec::new() };
        let result = body(&mut access);
        std::mem::take(&mut access.pending).into_iter().flatten().for_each(|pending| access.send(pending));
        result
    }

    /// Sets the value of `key`. Of several members that do so, any one may be the last.
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, key: K, value: V) {
        self.hold(key, value, INSERT);
    }

    /// Removes `key`, if it is there.
    #[track_caller]
    pub fn remove(&mut self, key: &K) {
        let owner = self.release(key);
        self.all.send(owner, Site::here(REMOVE), None, |writer| writer.put(key));
    }

    /// The value of `key` after this member's operations so far, and any of the others'.
    ///
    /// Lookups share batches until one is waited for. [`DistMap::get_many`](super::DistMap::get_many) is faster still.
    #[track_caller]
    pub fn get(&mut self, key: &K) -> Reply<'a, Option<V>> {
        let owner = self.release(key);
        ask(self.all, owner, Site::here(GET), |writer| writer.put(key))
    }

    /// Applies the operations that have come, without waiting. A body that computes for long calls it, so as not to hold
    /// up the others.
    #[track_caller]
    pub fn poll(&mut self) {
        self.all.poll();
    }

    #[inline(always)]
    #[track_caller]
    fn hold(&mut self, key: K, value: V, method: u16) {
        if self.pending.is_empty() {
            self.pending.resize_with(SLOTS, || None);
        }
        let hash = hash_of(&key);
        match &mut self.pending[hash as usize % SLOTS] {
            Some(pending) if pending.key == key && method == INSERT => {
                (pending.value, pending.method) = (value, INSERT);
            }
            Some(pending) if pending.key == key => {
                self.all.local(|owner| owner.rule.combine(&mut pending.value, value));
            }
            slot => {
                let owner = owner_of(hash, self.all.size()) as u32;
                if let Some(old) = slot.replace(Pending { key, value, at: Location::caller(), owner, method })
                {
                    self.send(old);
                }
            }
        }
    }

    /// Sends what is pending for `key`, so that another operation can follow it. Gives the key's owner.
    fn release(&mut self, key: &K) -> usize {
        let hash = hash_of(key);
        let slot = self.pending.get_mut(hash as usize % SLOTS);
        if let Some(pending) = slot.and_then(|slot| slot.take_if(|pending| pending.key == *key)) {
            self.send(pending);
        }
        owner_of(hash, self.all.size())
    }

    #[inline(always)]
    fn send(&self, Pending { key, value, at, owner, method }: Pending<K, V>) {
        self.all.send(
            owner as usize,
            Site { method, at },
            None,
            #[inline(always)]
            |writer| {
                writer.put(&key)?;
                writer.put(&value)
            },
        );
    }
}

impl<K: Value + Hash + Eq, V: Value, F: Fn(&mut V, V)> Access<'_, K, V, Combine<F>> {
    /// Inserts `value` if `key` is not there, and otherwise has the map's closure add it to the key's value.
    #[inline]
    #[track_caller]
    pub fn combine(&mut self, key: K, value: V) {
        self.hold(key, value, COMBINE);
    }
}

impl<K: Value + Hash + Eq, V: Value, A: Value, F: FnMut(&K, &mut Option<V>, A)>
    Access<'_, K, V, Update<F, A>>
{
    /// Has the owner of `key` run the map's closure on its entry and `argument`.
    #[inline]
    #[track_caller]
    pub fn update(&mut self, key: K, argument: A) {
        let owner = self.release(&key);
        self.all.send(owner, Site::here(UPDATE), None, |writer| {
            writer.put(&key)?;
            writer.put(&argument)
        });
    }
}

impl<K, V, R> fmt::Debug for Access<'_, K, V, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Access").field(self.all).finish()
    }
}
