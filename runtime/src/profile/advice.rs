//! Recognising common performance mistakes in a profile, and suggesting remedies.

use super::blame::Delay;
use super::totals::Total;
use super::{Activity, Counts, Profile};
use crate::units::{Bytes, Percent, Seconds, some_ranks};

/// A trap is named if it takes this share of all time.
const COSTLY: f64 = 0.1;
/// So many calls on each PE are many, and transfers up to this length are small.
const MANY: u64 = 100;
const SMALL: u64 = 256;
/// A call that takes less than this is all latency.
const BRIEF: u64 = 500_000;

/// The traps that the job has fallen into, the costliest first, each as a finding and its remedy.
pub fn advice(profile: &Profile, sites: &[Total<'_>], delays: &[Delay<'_>]) -> Vec<String> {
    let mut found: Vec<_> = sites.iter().filter_map(|site| trap(profile, site)).collect();
    found.extend(delays.iter().find_map(|delay| imbalance(profile, delay)));
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut advice: Vec<String> = found.into_iter().map(|found| found.1).collect();
    if profile.pes.iter().any(|pe| pe.oversubscribed) {
        advice.push(
            "There are more PEs than CPUs, so times include waiting for a CPU. Run fewer PEs on a host."
                .into(),
        );
    }
    if profile.is_debug_build {
        advice.push("This is a debug build. Profile one that is built with --release.".into());
    }
    advice
}

fn trap(profile: &Profile, site: &Total<'_>) -> Option<(f64, String)> {
    let Counts { timed, transfers, bytes, far_transfers: far, .. } = site.counts;
    let (name, at, pes) = (site.name, site.location(), site.pes() as u64);
    let (share, each) = (profile.share(site.times.total()), bytes / transfers.max(1));
    let is_frequent = share >= COSTLY && timed >= MANY * pes;
    let are_small = site.activity == Activity::Transfer && far >= MANY * pes && each <= SMALL;
    let (is_blocking, is_get) = (2 * timed >= far, name.contains("get") || name.ends_with("_g"));
    let remedy = |rust, c| if name.starts_with("shmem_") { c } else { rust };
    let (size, cost) = (Bytes(each), Percent(share));
    // Those that are held for a batch are not timed, and take some tens of nanoseconds each.
    let batched_share = share + profile.share(30 * far);
    let text = match site.activity {
        _ if are_small && is_frequent && is_blocking && is_get => format!(
            "{at} makes many small blocking gets across nodes: {far} of {size}, in {cost} of all time. Each waits for \
             a round trip. {}",
            remedy(
                "Fetch them together, with get_slice, gather or a sparse::Plan.",
                "Fetch them together with shmem_getmem, or start them all with shmem_get_nbi before one shmem_quiet."
            )
        ),
        _ if are_small && is_frequent && is_blocking => format!(
            "{at} makes many small blocking operations across nodes: {far} calls of {name}, in {cost} of all time. {}",
            remedy(
                "Use a form that fetches nothing, overlap them in pgas::nonblocking, or send the work to the owner.",
                "Use a form that fetches nothing, or the _nbi form and one shmem_quiet for many."
            )
        ),
        _ if are_small && batched_share >= COSTLY && !matches!(name, "gather" | "nonblocking") => {
            let remedy = remedy(
                "Move whole slices, or use sparse::add or sparse::aggregate.",
                "Collect them by target, and move whole buffers with shmem_putmem or shmem_getmem.",
            );
            let text = format!("{at} makes many small transfers across nodes: {far} of {size}. {remedy}");
            return Some((batched_share, text));
        }
        Activity::Transfer if is_frequent && (name.contains("quiet") || name.contains("fence")) => format!(
            "{at} calls {name} {timed} times, in {cost} of all time. Each waits for a round trip. Complete many \
             operations at once, or put with a signal."
        ),
        Activity::Lock if share >= COSTLY => format!(
            "{at} spends {cost} of all time on a lock. Hold it for less time, use one for each part of the data, or \
             use atomics."
        ),
        Activity::Collective if is_frequent && site.times.total() / timed < BRIEF && is_even(site) => {
            format!(
                "{at} calls {name} {} times on each PE, in {cost} of all time. {}",
                timed / pes,
                remedy(
                    "Do more between the calls, combine several in one, or overlap them with work by a start_ form.",
                    "Do more between the calls, combine several in one, or wait only for neighbours with signals."
                )
            )
        }
        _ => return None,
    };
    Some((share, text))
}

/// Whether every PE spends at least half of the mean there, so that no late PE is the cause.
fn is_even(site: &Total<'_>) -> bool {
    site.shares.values().all(|share| 2 * share.times.total() >= site.times.total() / site.pes() as u64)
}

fn imbalance(profile: &Profile, delay: &Delay<'_>) -> Option<(f64, String)> {
    let culprits = delay.culprits.as_deref().filter(|pes| !pes.is_empty() && delay.share >= COSTLY)?;
    let mean = |are_culprits: bool| {
        let pes = profile.pes.iter().filter(|pe| culprits.binary_search(&pe.rank).is_ok() == are_culprits);
        pes.clone().map(|pe| pe.times.computing).sum::<u64>().checked_div(pes.count() as u64)
    };
    let (theirs, others) = (mean(true)?, mean(false)?);
    let text = format!(
        "The work is uneven: {} computed for {}, and the others for {} on average. Divide it by its cost, or hand it \
         out as PEs become free.",
        some_ranks(culprits),
        Seconds(theirs),
        Seconds(others)
    );
    (theirs > others + others / 10).then_some((delay.share, text))
}
