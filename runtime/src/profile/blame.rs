//! Finding the PEs that made the others wait.
//!
//! A PE knows only whom it was blocked on, which is often a leader or a neighbour that was itself waiting. So we sample
//! the waiting at a call site. A sample is a PE and a duration, its *height*, that is less than that PE's total waiting
//! there. It moves to one of the PEs that this one waited for, chosen in proportion to the time. It stops at the first
//! PE whose own total waiting is no more than the height, and that PE gets the blame. When all wait about equally, few
//! samples stop, and nobody is named.

use super::totals::{Share, Total};
use super::{Activity, Profile};
use crate::hash::hash_of;
use crate::units::{Percent, Seconds, some_ranks};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

/// How many samples are followed, and how far beyond the longest chain of PEs.
const SAMPLES: u64 = 1024;
const EXTRA_STEPS: usize = 64;
/// Less waiting than this share of all time is not worth a line.
const NOTABLE: f64 = 0.01;

/// The waiting at one site. It prints as a sentence.
pub struct Delay<'a> {
    /// Where.
    pub site: &'a Total<'a>,
    /// Of all PEs' time.
    pub share: f64,
    /// The PEs that caused most of it. Empty if there are no such few, and `None` if it cannot be told.
    pub culprits: Option<Vec<usize>>,
}

/// The sites with notable waiting, the longest first.
pub fn delays<'a>(profile: &'a Profile, sites: &'a [Total<'a>]) -> impl Iterator<Item = Delay<'a>> {
    let mut waits: Vec<_> =
        sites.iter().filter(|site| profile.share(site.times.waiting) >= NOTABLE).collect();
    waits.sort_by_key(|site| Reverse(site.times.waiting));
    waits.into_iter().map(|site| Delay {
        site,
        share: profile.share(site.times.waiting),
        culprits: culprits(profile, sites, site),
    })
}

fn culprits(profile: &Profile, sites: &[Total<'_>], site: &Total<'_>) -> Option<Vec<usize>> {
    // Members may make one collective call from different lines.
    let alike = sites.iter().filter(|other| other.name == site.name && site.activity == Activity::Collective);
    let mut shares: BTreeMap<usize, &Share> = BTreeMap::new();
    for (&pe, share) in std::iter::once(site).chain(alike).flat_map(|site| &site.shares) {
        shares.entry(pe).or_insert(share);
    }
    let (mut blamed, mut unknown) = (BTreeMap::new(), 0);
    for point in 0..SAMPLES {
        let heights = site.shares.iter().map(|(&pe, share)| (pe, share.times.waiting));
        let (pe, height) = pick(heights, site.times.waiting / (2 * SAMPLES) * (2 * point + 1))?;
        match follow(&shares, pe, height, point) {
            Some(Some(pe)) => *blamed.entry(pe).or_insert(0) += 1,
            Some(None) => {}
            None => unknown += 1,
        }
    }
    let most = blamed.values().copied().max().unwrap_or(0);
    blamed.retain(|_, samples| 4 * *samples >= most);
    // Of the samples that two PEs cause by turns, about half go round between those two.
    if 3 * blamed.values().sum::<u64>() < SAMPLES {
        return (2 * unknown < SAMPLES).then(Vec::new);
    }
    let mut culprits: Vec<usize> = blamed.keys().copied().collect();
    culprits.extend(equally_late(profile, site, *blamed.iter().find(|pe| *pe.1 == most)?.0));
    culprits.sort_unstable();
    culprits.dedup();
    Some(culprits)
}

/// Lays the weights end to end, and gives the one at `point`, and how far into it that is.
fn pick(weights: impl Iterator<Item = (usize, u64)>, mut point: u64) -> Option<(usize, u64)> {
    for (pe, weight) in weights {
        match point.checked_sub(weight) {
            Some(rest) => point = rest,
            None => return Some((pe, point)),
        }
    }
    None
}

/// The PE where a sample stops, if it does. The outer `None` is for one that does not know whom it waited for.
fn follow(shares: &BTreeMap<usize, &Share>, mut pe: usize, height: u64, seed: u64) -> Option<Option<usize>> {
    for step in 0..shares.len().min(4096) + EXTRA_STEPS {
        let Some(share) = shares.get(&pe).filter(|share| share.times.waiting > height) else {
            return Some(Some(pe));
        };
        let all = share.awaited.iter().fold(0u64, |sum, awaited| sum.saturating_add(awaited.1));
        pe = pick(share.awaited.iter().copied(), hash_of((seed, step)).checked_rem(all)?)?.0;
    }
    Some(None)
}

/// A PE that waits for several late ones sees only the first. The others have waited as little, and computed as much.
fn equally_late(profile: &Profile, site: &Total<'_>, culprit: usize) -> Vec<usize> {
    let waiting = |pe| site.shares.get(&pe).map_or(0, |share| share.times.waiting);
    let computing = |pe| profile.pe(pe).map_or(0, |pe| pe.times.computing);
    let lateness = site.shares.keys().map(|&pe| waiting(pe)).max().unwrap_or(0) - waiting(culprit);
    let is_alike = |&pe: &usize| {
        waiting(pe) <= waiting(culprit) + lateness / 8
            && computing(pe).abs_diff(computing(culprit)) <= lateness / 8
    };
    site.shares.keys().copied().filter(is_alike).filter(|_| site.activity == Activity::Collective).collect()
}

impl fmt::Display for Delay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { site, share, culprits } = self;
        write!(f, "PEs waited {} at {}", Seconds(site.times.waiting), site.location())?;
        match culprits.as_deref() {
            None => {}
            Some([]) => write!(f, ", for no PE in particular")?,
            Some(pes) => write!(f, ", mostly for {}", some_ranks(pes))?,
        }
        let call = if site.place.is_empty() { String::new() } else { format!("{}, ", site.name) };
        write!(f, " ({call}{} of all time).", Percent(*share))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{PeProfile, SiteProfile, Times, sites};
    use super::*;

    /// Each PE's milliseconds of waiting for others at one barrier, in a job of 100.
    fn blamed(pes: &[&[(usize, u64)]]) -> Option<Vec<usize>> {
        let pe = |(rank, awaited): (usize, &&[(usize, u64)])| {
            let awaited: Vec<_> = awaited.iter().map(|&(pe, time)| (pe, time * 1_000_000)).collect();
            let times = Times { waiting: awaited.iter().map(|pe| pe.1).sum(), ..Times::default() };
            let mut site =
                SiteProfile { activity: Activity::Collective, times, awaited, ..Default::default() };
            site.counts.timed = 1;
            let times = Times { computing: 100_000_000 - times.waiting, ..times };
            PeProfile { rank, times, sites: vec![site], ..Default::default() }
        };
        let pes: Vec<_> = pes.iter().enumerate().map(pe).collect();
        let profile = Profile { size: pes.len(), pes, ..Profile::default() };
        delays(&profile, &sites(&profile)).next().unwrap().culprits
    }

    #[test]
    fn blame_passes_through_leaders_and_along_chains() {
        assert_eq!(blamed(&[&[(2, 50)], &[(0, 51)], &[(3, 49)], &[(2, 1)]]), Some(vec![3]));
        assert_eq!(blamed(&[&[(1, 46)], &[(2, 47), (0, 1)], &[(3, 49)], &[(4, 50)], &[]]), Some(vec![4]));
    }

    #[test]
    fn pes_that_are_late_by_turns_or_together_are_all_named() {
        let turns = [(2, 40), (3, 40)];
        assert_eq!(
            blamed(&[&turns, &turns, &[(3, 40)], &[(2, 40)], &turns, &turns, &turns]),
            Some(vec![2, 3])
        );
        assert_eq!(blamed(&[&[(2, 50)], &[(2, 50)], &[], &[(2, 1)]]), Some(vec![2, 3]));
    }

    #[test]
    fn nobody_is_named_when_all_wait_alike() {
        assert_eq!(blamed(&[&[(1, 20), (2, 21)], &[(0, 20), (2, 22)], &[(0, 19), (1, 20)]]), Some(vec![]));
    }
}
