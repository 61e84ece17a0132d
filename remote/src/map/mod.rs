//! A hash map whose entries are spread over the members of a team.

mod access;
mod owner;
mod table;

pub use access::Access;

use crate::codec::Value;
use crate::record::Site;
use crate::service::serve_as;
use crate::target::Outlet;
use owner::{Combine, LOOK_UP, Lookup, Owner, Rule, Update};
use pgas_collectives::Collectives;
use pgas_collectives::batching::Route;
use pgas_runtime::support::Call;
use pgas_runtime::{Handle, Team, call};
use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;
use table::{Tables, hash_of, owner_of};

/// A hash map whose entries are spread over the members of a team, by a hash that all agree on. It grows as needed.
///
/// To change it, all members *open* it with [`access`](Self::access), [`combine`](Self::combine) or
/// [`update`](Self::update), and then each may reach any key. Otherwise a member sees only its own entries. A call is
/// collective exactly when it takes `&mut Team`, which is the team that the map was made for, and is complete when it
/// returns.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::remote::DistMap;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let mut counts = DistMap::<String, usize>::new(world);
///     counts.combine(world, |count, more| *count += more, |counts| {
///         "to be or not to be".split(' ').for_each(|word| counts.combine(word.into(), 1));
///     });
///     assert_eq!(counts.len(world), 4);
///     assert_eq!(counts.get_many(world, &["or".into(), "and".into()]), [Some(world.size()), None]);
///     let commonest = counts.top_k(world, 1, |a, b| a.1.cmp(b.1).then(b.0.cmp(a.0)));
///     assert_eq!(commonest, [("be".into(), 2 * world.size())]);
/// }
/// ```
#[derive(Clone)]
pub struct DistMap<K, V> {
    tables: Tables<K, V>,
    team: Handle,
}

impl<K, V> DistMap<K, V> {
    /// This member's part of an empty map. Not collective, but every member of `team` needs one.
    pub fn new(team: &Team) -> Self {
        Self { tables: Tables::default(), team: team.handle() }
    }

    /// The number of entries on all members. Collective.
    #[track_caller]
    pub fn len(&self, team: &mut Team) -> usize {
        self.check(team);
        team.all_reduce(self.local_len(), |a, b| a + b)
    }

    /// Whether no member has an entry. Collective.
    #[track_caller]
    pub fn is_empty(&self, team: &mut Team) -> bool {
        self.len(team) == 0
    }

    /// The number of this member's entries.
    pub fn local_len(&self) -> usize {
        self.tables.len()
    }

    /// This member's entries, in no order.
    pub fn local(&self) -> impl Iterator<Item = (&K, &V)> {
        self.tables.iter().map(|(key, value)| (key, value))
    }

    /// This member's entries, with values that can be changed.
    pub fn local_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.tables.iter_mut().map(|(key, value)| (&*key, value))
    }

    /// Gives up this member's entries.
    pub fn into_local(self) -> impl Iterator<Item = (K, V)> {
        self.tables.into_entries()
    }

    /// Removes those of this member's entries for which `keep` gives `false`.
    pub fn retain(&mut self, keep: impl FnMut(&K, &mut V) -> bool) {
        self.tables.retain(keep);
    }

    /// Removes this member's entries, and keeps their memory for the next.
    pub fn clear(&mut self) {
        self.tables.clear();
    }

    /// Another team would look for the keys on other PEs.
    #[track_caller]
    fn check(&self, team: &Team) {
        let is_same = (team.rank(), team.size()) == (self.team.rank(), self.team.size());
        assert!(is_same, "the map was made for {:?}, but is used with {team:?}", self.team);
    }
}

impl<K: Value + Hash + Eq, V: Value> DistMap<K, V> {
    /// The rank of the member that has `key`, or would.
    pub fn owner<Q: Hash + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        owner_of(hash_of(key), self.team.size())
    }

    /// The value of `key`, if it is among this member's entries.
    pub fn get_local<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.tables.get(key)
    }

    /// Opens the map while `body` inserts, removes and looks up, and gives what `body` does. Collective.
    #[track_caller]
    pub fn access<T>(&mut self, team: &mut Team, body: impl FnOnce(&mut Access<'_, K, V>) -> T) -> T {
        self.open(team, call!(<K> "DistMap::<{K}, _>::access(..)").of::<V>(), (), body)
    }

    /// As [`access`](Self::access), and `body` may also [`combine`](Access::combine) values by `op`. Collective.
    ///
    /// `op(old, new)` adds `new` to `old`. Values of equal keys are combined at their sender too, so it must be
    /// associative, and the same on every member.
    #[track_caller]
    pub fn combine<F: Fn(&mut V, V), T>(
        &mut self,
        team: &mut Team,
        op: F,
        body: impl FnOnce(&mut Access<'_, K, V, Combine<F>>) -> T,
    ) -> T {
        self.open(team, call!(<K> "DistMap::<{K}, _>::combine(..)").of::<V>(), Combine(op), body)
    }

    /// As [`access`](Self::access), and `body` may also [`update`](Access::update) entries by `change`. Collective.
    ///
    /// The key's owner runs its own `change(key, value, argument)`, which can see, set and remove the value.
    #[doc(alias = "visit")]
    #[track_caller]
    pub fn update<A: Value, F: FnMut(&K, &mut Option<V>, A), T>(
        &mut self,
        team: &mut Team,
        change: F,
        body: impl FnOnce(&mut Access<'_, K, V, Update<F, A>>) -> T,
    ) -> T {
        let call = call!(<K> "DistMap::<{K}, _>::update(..)").of::<V>().of::<A>();
        self.open(team, call, Update(change, PhantomData), body)
    }

    #[track_caller]
    fn open<R: Rule<K, V>, T>(
        &mut self,
        team: &mut Team,
        call: Call<0>,
        rule: R,
        body: impl FnOnce(&mut Access<'_, K, V, R>) -> T,
    ) -> T {
        self.check(team);
        let mut owner = Owner { tables: std::mem::take(&mut self.tables), rule };
        let result = serve_as(team, call, Route::Auto, &mut owner, |all| Access::run(all, body));
        self.tables = owner.tables;
        result
    }

    /// The value of each of `keys`, in their order. Collective. Each member gives its own keys, or none.
    #[track_caller]
    pub fn get_many<'k>(&self, team: &mut Team, keys: impl IntoIterator<Item = &'k K>) -> Vec<Option<V>> {
        self.check(team);
        let site = Site::here(LOOK_UP);
        let mut lookup = Lookup { tables: &self.tables, found: Vec::new(), site };
        serve_as(
            team,
            call!(<K> "DistMap::<{K}, _>::get_many(..)").of::<V>(),
            Route::Auto,
            &mut lookup,
            |all| {
                for (position, key) in keys.into_iter().enumerate() {
                    all.local(|lookup| lookup.found.push(None));
                    all.send(self.owner(key), site, None, |writer| {
                        writer.put(&position)?;
                        writer.put(key)
                    });
                }
            },
        );
        lookup.found
    }

    /// The `k` greatest entries by `compare`, greatest first, on every member. Collective.
    ///
    /// Which of the entries that compare equal are chosen depends on the size of the team, so break ties by the key.
    #[track_caller]
    pub fn top_k(
        &self,
        team: &mut Team,
        k: usize,
        compare: impl Fn((&K, &V), (&K, &V)) -> Ordering,
    ) -> Vec<(K, V)>
    where
        K: Clone,
        V: Clone,
    {
        self.check(team);
        let descending = |a: &(K, V), b: &(K, V)| compare((&b.0, &b.1), (&a.0, &a.1));
        // Candidates are cut back to the best k whenever there are twice as many, and the worst of those is the bar.
        let (mut best, mut bar) = (Vec::new(), None);
        for entry in self.tables.iter() {
            if bar.is_none_or(|bar| descending(entry, bar).is_lt()) {
                best.push(entry);
            }
            if best.len() > k.saturating_mul(2) {
                bar = Some(*best.select_nth_unstable_by(k, |a, b| descending(a, b)).1);
                best.truncate(k);
            }
        }
        let greatest = |mut entries: Vec<(K, V)>| {
            entries.sort_by(descending);
            entries.truncate(k);
            entries
        };
        let mine = greatest(best.into_iter().cloned().collect());
        team.all_reduce_serde(mine, |a, b| greatest(a.into_iter().chain(b).collect()))
    }
}

impl<K, V> fmt::Debug for DistMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistMap").field("team", &self.team).field("local_len", &self.local_len()).finish()
    }
}
