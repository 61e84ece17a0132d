//! A distributed collection with no order and no keys.

use crate::codec::{Reader, Undecodable, Value};
use crate::record::Site;
use crate::service::{Calls, Handlers, serve_as};
use crate::target::Outlet;
use pgas_collectives::Collectives;
use pgas_collectives::batching::Route;
use pgas_runtime::support::Call;
use pgas_runtime::{Team, call};

/// Items that are spread over the members of a team, in no order. Each member holds a `Vec` of its own.
///
/// A call is collective exactly when it takes `&mut Team`, and is complete when it returns. A bag is tied to no team.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::remote::DistBag;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let mut names = DistBag::new();
///     if world.rank() == 0 {
///         names.extend((0..10 * world.size()).map(|number| format!("sample {number}")));
///     }
///     names.rebalance(world);
///     assert_eq!(names.local().len(), 10);
///     assert_eq!(names.len(world), 10 * world.size());
/// }
/// ```
#[derive(Clone, Debug)]
pub struct DistBag<T>(Vec<T>);

impl<T> DistBag<T> {
    /// An empty bag.
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// Adds an item to this member's.
    pub fn push(&mut self, item: T) {
        self.0.push(item);
    }

    /// This member's items.
    pub fn local(&self) -> &[T] {
        &self.0
    }

    /// This member's items, to change or remove.
    pub fn local_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }

    /// Gives up this member's items.
    pub fn into_local(self) -> Vec<T> {
        self.0
    }

    /// The number of items on all members. Collective.
    #[track_caller]
    pub fn len(&self, team: &mut Team) -> usize {
        team.all_reduce(self.0.len(), |a, b| a + b)
    }

    /// Whether no member has an item. Collective.
    #[track_caller]
    pub fn is_empty(&self, team: &mut Team) -> bool {
        self.len(team) == 0
    }
}

impl<T: Value> DistBag<T> {
    /// Moves items until the members' counts differ by at most one, the lower ranks having more. Collective.
    ///
    /// Only a member that has too many sends any, and only those.
    #[track_caller]
    pub fn rebalance(&mut self, team: &mut Team) {
        let (counts, rank) = (team.all_gather(self.0.len()), team.rank());
        let total: usize = counts.iter().sum();
        let share = |member: usize| total / counts.len() + usize::from(member < total % counts.len());
        // The surplus items, in rank order, fill the vacant places, in rank order.
        let mut taken: usize = (0..rank).map(|member| counts[member].saturating_sub(share(member))).sum();
        let vacancies = counts.iter().enumerate().flat_map(|(member, &count)| {
            let vacant = share(member).saturating_sub(count);
            let filled = vacant.min(taken);
            taken -= filled;
            std::iter::repeat_n(member, vacant - filled)
        });
        let surplus = self.0.split_off(share(rank).min(self.0.len()));
        self.deal(team, call!(<T> "DistBag::<{T}>::rebalance()"), vacancies.zip(surplus));
    }

    /// Moves each item to the member that `rank_of` gives for it. Collective. Panics if the team has no such member.
    #[track_caller]
    pub fn redistribute(&mut self, team: &mut Team, mut rank_of: impl FnMut(&T) -> usize) {
        let items = std::mem::take(&mut self.0).into_iter().map(|item| (rank_of(&item), item));
        self.deal(team, call!(<T> "DistBag::<{T}>::redistribute(..)"), items);
    }

    #[track_caller]
    fn deal(&mut self, team: &mut Team, call: Call<0>, items: impl Iterator<Item = (usize, T)>) {
        let site = Site::here(0);
        serve_as(team, call, Route::Auto, &mut Arrivals(&mut self.0), |all| {
            items.for_each(|(rank, item)| all.send(rank, site, None, |writer| writer.put(&item)));
        });
    }
}

struct Arrivals<'a, T>(&'a mut Vec<T>);

impl<T: Value> Handlers for Arrivals<'_, T> {
    const METHODS: &'static [&'static str] = &["DistBag"];

    fn dispatch(&mut self, _: &Calls<'_, Self>, _: u16, mut items: Reader<'_>) -> Result<usize, Undecodable> {
        let mut count = 0;
        while items.has_more() {
            count += 1;
            self.0.push(items.get()?);
        }
        Ok(count)
    }
}

impl<T> Default for DistBag<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Extend<T> for DistBag<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        self.0.extend(items);
    }
}

impl<T> FromIterator<T> for DistBag<T> {
    /// A bag in which this member has these items.
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Vec::from_iter(items))
    }
}
