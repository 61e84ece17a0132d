//! Sums over all PEs.

use super::{Activity, Counts, PeProfile, Profile, Times};
use crate::units::{Seconds, some_ranks};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::AddAssign;

/// A site or a region, on all PEs.
pub struct Total<'a> {
    /// What it does.
    pub activity: Activity,
    /// The call, or the region's name.
    pub name: &'a str,
    /// As in `main.rs:12`, or empty.
    pub place: &'a str,
    /// The sums.
    pub counts: Counts,
    /// Likewise.
    pub times: Times,
    /// By rank, for the PEs that have it.
    pub(super) shares: BTreeMap<usize, Share>,
}

#[derive(Default)]
pub(super) struct Share {
    pub times: Times,
    pub awaited: Vec<(usize, u64)>,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.timed += other.timed;
        self.transfers += other.transfers;
        self.bytes += other.bytes;
        self.far_transfers += other.far_transfers;
        self.far_bytes += other.far_bytes;
    }
}

impl Total<'_> {
    /// How often it was called. Short operations are not timed, so those are counted by their transfers.
    pub fn calls(&self) -> u64 {
        let is_by_transfers = matches!(self.activity, Activity::Transfer | Activity::Handler);
        if is_by_transfers && self.counts.transfers > 0 { self.counts.transfers } else { self.counts.timed }
    }

    /// The name, and what it is unless that is a call.
    pub fn title(&self) -> String {
        format!("{}{}", self.name, if self.activity == Activity::Handler { " handler" } else { "" })
    }

    /// The place, or the name if it has none.
    pub(super) fn location(&self) -> &str {
        if self.place.is_empty() { self.name } else { self.place }
    }

    /// The PE that has computed longest in it, and for how long.
    pub fn busiest(&self) -> (usize, u64) {
        let computing = self.shares.iter().map(|(&pe, share)| (pe, share.times.computing));
        computing.rev().max_by_key(|pe| pe.1).unwrap_or_default()
    }

    /// The number of PEs that have it.
    pub fn pes(&self) -> usize {
        self.shares.len()
    }
}

fn totals(profile: &Profile, regions: bool) -> Vec<Total<'_>> {
    let mut totals = BTreeMap::new();
    for pe in &profile.pes {
        for site in pe.sites.iter().filter(|site| (site.activity == Activity::Region) == regions) {
            // A region is known by its name alone.
            let (activity, name, place) = (site.activity, &*site.name, &*site.place);
            let total =
                totals.entry((if regions { "" } else { place }, name, activity)).or_insert_with(|| {
                    let (counts, times, shares) = Default::default();
                    Total { activity, name, place, counts, times, shares }
                });
            total.counts += site.counts;
            total.times += site.times;
            let share = total.shares.entry(pe.rank).or_default();
            share.times += site.times;
            share.awaited.extend(&site.awaited);
        }
    }
    let mut totals: Vec<_> = totals.into_values().filter(|total| total.calls() > 0).collect();
    totals.sort_by_key(|total| Reverse(cost(total)));
    totals
}

/// For ranking only: a transfer that was not timed is taken to cost this much on its node and beyond it.
fn cost(total: &Total<'_>) -> u64 {
    let Counts { timed, transfers, far_transfers, .. } = total.counts;
    let untimed = 3 * transfers.saturating_sub(timed) + 30 * far_transfers.saturating_sub(timed);
    total.times.total() + if total.activity == Activity::Transfer { untimed } else { 0 }
}

/// The call sites, the costliest first.
pub fn sites(profile: &Profile) -> Vec<Total<'_>> {
    totals(profile, false)
}

/// The regions, the longest first.
pub fn regions(profile: &Profile) -> Vec<Total<'_>> {
    totals(profile, true)
}

impl Profile {
    /// The sum over all PEs.
    pub fn times(&self) -> Times {
        let mut sum = Times::default();
        self.pes.iter().for_each(|pe| sum += pe.times);
        sum
    }

    /// `time` as a share of all PEs' time.
    pub fn share(&self, time: u64) -> f64 {
        time as f64 / self.times().total().max(1) as f64
    }

    pub(super) fn pe(&self, rank: usize) -> Option<&PeProfile> {
        self.pes.binary_search_by_key(&rank, |pe| pe.rank).ok().map(|index| &self.pes[index])
    }

    /// As in "4 PEs on 2 nodes, 1.20 s".
    pub fn extent(&self) -> String {
        let nodes = self.pes.iter().map(|pe| pe.node).collect::<std::collections::BTreeSet<_>>().len();
        let longest = self.pes.iter().map(|pe| pe.times.total()).max().unwrap_or(0);
        let plural = |count| if count == 1 { "" } else { "s" };
        format!(
            "{} PE{} on {nodes} node{}, {}",
            self.size,
            plural(self.size),
            plural(nodes),
            Seconds(longest)
        )
    }

    /// What is missing from it, in sentences.
    pub fn omissions(&self) -> Vec<String> {
        let absent: Vec<usize> = (0..self.size).filter(|&rank| self.pe(rank).is_none()).collect();
        let dropped: u64 = self.pes.iter().map(|pe| pe.dropped).sum();
        let absent = (!absent.is_empty()).then(|| format!("There is nothing from {}.", some_ranks(&absent)));
        let dropped = (dropped > 0).then(|| {
            format!(
                "{dropped} events were dropped from the middle of the timeline. The totals include them. Raise \
                 PGAS_TRACE_SIZE to keep more."
            )
        });
        absent.into_iter().chain(dropped).collect()
    }
}
