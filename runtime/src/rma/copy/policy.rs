//! How the cores of a node are divided among the copy threads of its PEs.

use std::collections::BTreeMap;
use std::ops::Range;

/// Each PE's own CPUs, given those that each PE of a host may use. PEs that may use the same ones divide them evenly. A
/// PE whose CPUs are partly another's gets only those that it does not share.
pub(super) fn static_shares(allowed: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut alike: BTreeMap<&[usize], Vec<usize>> = BTreeMap::new();
    allowed.iter().enumerate().for_each(|(pe, cpus)| alike.entry(cpus).or_default().push(pe));
    let mut sets_with: BTreeMap<usize, usize> = BTreeMap::new();
    alike.keys().copied().flatten().for_each(|&cpu| *sets_with.entry(cpu).or_default() += 1);
    let mut shares = vec![Vec::new(); allowed.len()];
    for (cpus, pes) in alike {
        let ours: Vec<usize> = cpus.iter().copied().filter(|cpu| sets_with[cpu] == 1).collect();
        let start = |position: usize| position * ours.len() / pes.len();
        pes.iter().enumerate().for_each(|(at, &pe)| shares[pe] = ours[start(at)..start(at + 1)].to_vec());
    }
    shares
}

/// What a PE has copied of late.
#[derive(Clone, Copy, Default)]
pub(super) struct CopyLoad {
    pub seconds: f64,
    pub bytes: f64,
}

/// The positions among `cores` that go to PE `me`, by the mean of its share of the time and its share of the bytes. If
/// nobody has copied, all get alike.
pub(super) fn speculative_share(cores: usize, loads: &[CopyLoad], me: usize) -> Range<usize> {
    let edge = |pe: usize| {
        let before = |measure: fn(&CopyLoad) -> f64| match loads.iter().map(measure).sum() {
            0.0 => pe as f64 / loads.len() as f64,
            total => loads[..pe].iter().map(measure).sum::<f64>() / total,
        };
        (cores as f64 * before(|load| load.seconds).midpoint(before(|load| load.bytes))).round() as usize
    };
    edge(me)..edge(me + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PES: [usize; 8] = [1, 2, 3, 5, 8, 64, 255, 300];

    #[test]
    fn unbound_pes_divide_every_core_evenly() {
        for (cores, pes) in
            (1..=256).flat_map(|cores| PES.map(|pes| (cores, pes))).filter(|(_, pes)| *pes <= 64)
        {
            let cpus: Vec<usize> = (0..cores).map(|core| 2 * core + 1).collect();
            let shares = static_shares(&vec![cpus.clone(); pes]);
            assert_eq!(shares.concat(), cpus);
            assert!(shares.iter().all(|share| (cores / pes..=cores.div_ceil(pes)).contains(&share.len())));
        }
    }

    #[test]
    fn bound_pes_keep_their_cores_and_never_take_anothers() {
        let sockets = [vec![0, 1, 2, 3], vec![4, 5, 6], vec![0, 1, 2, 3]];
        assert_eq!(static_shares(&sockets), [vec![0, 1], vec![4, 5, 6], vec![2, 3]]);
        assert_eq!(static_shares(&[vec![0, 1, 2], vec![2]]), [vec![0, 1], vec![]]);
    }

    #[test]
    fn speculative_shares_cover_the_cores_in_proportion() {
        for (cores, pes) in (1..=256).flat_map(|cores| PES.map(|pes| (cores, pes))) {
            for weight in
                [|_| 0.0, |pe| (pe % 3) as f64, |pe| f64::from(u8::from(pe == 0))] as [fn(usize) -> f64; 3]
            {
                let loads: Vec<_> =
                    (0..pes).map(|pe| CopyLoad { seconds: weight(pe), bytes: 1e9 * weight(pe) }).collect();
                let (total, mut next): (f64, _) = ((0..pes).map(weight).sum(), 0);
                for pe in 0..pes {
                    let share = speculative_share(cores, &loads, pe);
                    let fair =
                        cores as f64 * if total == 0.0 { 1.0 / pes as f64 } else { weight(pe) / total };
                    assert!(share.start == next && (share.len() as f64 - fair).abs() < 1.001);
                    next = share.end;
                }
                assert_eq!(next, cores);
            }
        }
    }

    #[test]
    fn time_and_size_weigh_alike() {
        let loads = [CopyLoad { seconds: 3.0, bytes: 1.0 }, CopyLoad { seconds: 1.0, bytes: 1.0 }];
        assert_eq!(speculative_share(8, &loads, 0), 0..5);
    }
}
