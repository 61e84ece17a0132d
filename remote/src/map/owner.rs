//! What the owner of a key does with the operations that come for it.

use super::table::Tables;
use crate::codec::{Reader, Undecodable, Value, Writer};
use crate::record::Site;
use crate::service::{Calls, Handlers};
use crate::target::Outlet;
use std::hash::Hash;
use std::marker::PhantomData;

pub(super) const INSERT: u16 = 0;
pub(super) const COMBINE: u16 = 1;
pub(super) const UPDATE: u16 = 2;
pub(super) const REMOVE: u16 = 3;
pub(super) const GET: u16 = 4;
/// The two methods of a batched lookup, which carry the key's position in place of a ticket.
pub(super) const LOOK_UP: u16 = 0;
const FOUND: u16 = 1;

/// The closure that the members have opened a map with. Code cannot travel, so each runs its own.
pub trait Rule<K, V> {
    /// Adds `new` to `old`. Only [`Combine`] is asked to.
    fn combine(&self, _old: &mut V, _new: V) {}

    /// Reads an argument, and changes `value` by it. Only [`Update`] is asked to.
    fn update(&mut self, _key: &K, _value: &mut Option<V>, _: &mut Reader<'_>) -> Result<(), Undecodable> {
        Ok(())
    }
}

impl<K, V> Rule<K, V> for () {}

/// The rule of [`DistMap::combine`](super::DistMap::combine).
pub struct Combine<F>(pub(super) F);

impl<K, V, F: Fn(&mut V, V)> Rule<K, V> for Combine<F> {
    #[inline]
    fn combine(&self, old: &mut V, new: V) {
        self.0(old, new);
    }
}

/// The rule of [`DistMap::update`](super::DistMap::update).
pub struct Update<F, A>(pub(super) F, pub(super) PhantomData<fn(A)>);

impl<K, V, A: Value, F: FnMut(&K, &mut Option<V>, A)> Rule<K, V> for Update<F, A> {
    #[inline]
    fn update(
        &mut self,
        key: &K,
        value: &mut Option<V>,
        argument: &mut Reader<'_>,
    ) -> Result<(), Undecodable> {
        argument.get().map(|argument| self.0(key, value, argument))
    }
}

pub(super) struct Owner<K, V, R> {
    pub tables: Tables<K, V>,
    pub rule: R,
}

impl<K: Value + Hash + Eq, V: Value, R: Rule<K, V>> Handlers for Owner<K, V, R> {
    const METHODS: &'static [&'static str] =
        &["DistMap's insert", "DistMap's combine", "DistMap's update", "DistMap's remove", "DistMap's get"];

    fn dispatch(
        &mut self,
        all: &Calls<'_, Self>,
        method: u16,
        mut calls: Reader<'_>,
    ) -> Result<usize, Undecodable> {
        let Self { tables, rule } = self;
        let mut count = 0;
        while calls.has_more() {
            count += 1;
            match method {
                INSERT => tables.merge(calls.get()?, calls.get()?, |old, new| *old = new),
                COMBINE => tables.merge(calls.get()?, calls.get()?, |old, new| rule.combine(old, new)),
                UPDATE => {
                    let mut outcome = Ok(());
                    tables.update(calls.get()?, |key, value| outcome = rule.update(key, value, &mut calls));
                    outcome?;
                }
                REMOVE => tables.update(calls.get()?, |_, value| *value = None),
                _ => {
                    let (ticket, key): (u32, K) = (calls.get()?, calls.get()?);
                    all.reply_with(ticket, |writer| writer.put_serialised(&tables.get(&key)));
                }
            }
        }
        Ok(count)
    }
}

/// A member during a batched lookup.
pub(super) struct Lookup<'a, K, V> {
    pub tables: &'a Tables<K, V>,
    pub found: Vec<Option<V>>,
    pub site: Site,
}

impl<K: Value + Hash + Eq, V: Value> Handlers for Lookup<'_, K, V> {
    const METHODS: &'static [&'static str] = &["DistMap::get_many"; 2];

    fn dispatch(
        &mut self,
        all: &Calls<'_, Self>,
        method: u16,
        mut calls: Reader<'_>,
    ) -> Result<usize, Undecodable> {
        let mut count = 0;
        while calls.has_more() {
            count += 1;
            let position: usize = calls.get()?;
            if method == FOUND {
                self.found[position] = Some(calls.get()?);
            } else if let Some(value) = self.tables.get::<K>(&calls.get()?) {
                let write = |writer: &mut Writer<'_>| writer.put(&position).and_then(|()| writer.put(value));
                all.send(all.caller(), Site { method: FOUND, ..self.site }, None, write);
            }
        }
        Ok(count)
    }
}
