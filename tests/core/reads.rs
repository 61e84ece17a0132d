//! Many reads cost one request for each owner, by the simulator's counts.

use pgas::prelude::*;
use pgas_runtime::raw::{Blocks, Completion, Stream, Target, Update, Word};
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support::{now, wait_for_time};
use std::time::Duration;

const LEN: usize = 60_000;
/// One message to each of the three other PEs, and one round trip.
const ONE_EACH: (u64, u64) = (3, 2);

/// The messages that PE 0 of four sends in `idiom` on a network like TCP, and the rounds until it returns. The array's
/// elements hold their indices.
fn cost(
    dist: Dist,
    idiom: &(impl Fn(&Team, Window<'_, usize>, Atomics<'_, usize>) + Sync + ?Sized),
) -> (u64, u64) {
    let sim = Sim { network: Network::ROUNDS, software: true, ordered: true, ..Sim::new(4, 1, 0) };
    let run = sim.run(|world, probe| {
        let [mut data, mut words] = [LEN, LEN].map(|len| world.alloc(len, dist).unwrap());
        forall!((i, k) in data.layout() => { data.local_mut()[k] = i });
        let (data, words) = world.enter((data.as_window(), words.as_atomics()));
        // The first operation toward a PE may also connect to it.
        (0..4).filter(|&pe| data.layout().part_len(pe) > 0).for_each(|pe| _ = data.get((pe, 0)));
        let start = Duration::from_secs(1);
        wait_for_time(world, start);
        let before = probe.traffic().messages;
        if world.rank() == 0 {
            idiom(world, data, words);
        }
        let cost = (probe.traffic().messages - before, (now(world) - start).as_micros() as u64);
        wait_for_time(world, 2 * start);
        cost
    });
    run.unwrap()[0]
}

fn scattered(count: usize) -> Vec<usize> {
    (0..count).map(|n| n * 7919 % LEN).collect()
}

fn gather(data: Window<'_, usize>, count: usize) {
    let (indices, mut found) = (scattered(count), vec![0; count]);
    data.gather(&indices, &mut found);
    assert_eq!(found, indices);
}

#[test]
fn a_gather_is_one_request_for_each_owner_until_that_fills_a_message() {
    assert_eq!(cost(Dist::Cyclic, &|_, data, _| gather(data, 8000)), ONE_EACH);
    // Each owner is asked for 5,000 words, of which 2,043 fit in a message.
    assert_eq!(cost(Dist::Cyclic, &|_, data, _| gather(data, 20_000)), (9, 2));
}

#[test]
fn a_strided_get_is_one_request_for_each_owner() {
    for (dist, count, block) in
        [(Dist::Blocked, 20_000, 1), (Dist::Cyclic, 8000, 1), (Dist::BlockCyclic(2), 200, 20)]
    {
        let shape = Strided { count, block, local_stride: block, remote_stride: 3 * block };
        let idiom = |_: &Team, data: Window<'_, usize>, _: Atomics<'_, usize>| {
            let mut found = vec![0; count * block];
            data.get_strided(0, &mut found, shape);
            assert!(found.into_iter().eq((0..count * block).map(|n| n / block * 3 * block + n % block)));
        };
        assert_eq!(cost(dist, &idiom), ONE_EACH, "{dist:?}");
    }
}

#[test]
fn a_slice_of_a_cyclic_array_is_one_request_for_each_owner() {
    let idiom = |_: &Team, data: Window<'_, usize>, _: Atomics<'_, usize>| {
        let mut found = vec![0; LEN];
        data.get_slice(0, &mut found);
        assert!(found.into_iter().eq(0..LEN));
    };
    assert_eq!(cost(Dist::Cyclic, &idiom), ONE_EACH);
}

#[test]
fn the_gets_and_fetching_atomics_of_a_scope_share_one_request_for_each_owner() {
    let idiom = |_: &Team, data: Window<'_, usize>, words: Atomics<'_, usize>| {
        let (mut singles, mut slices, mut column, mut tickets) = ([0; 400], [0; 2000], [0; 400], [0; 1200]);
        pgas::nonblocking(|scope| {
            singles.iter_mut().zip(0..).for_each(|(slot, n)| _ = scope.get(data, n, slot));
            slices.chunks_mut(20).zip(0..).for_each(|(slice, n)| _ = scope.get_slice(data, 20 * n, slice));
            scope.get_strided(
                data,
                0,
                &mut column,
                Strided { count: 400, block: 1, local_stride: 1, remote_stride: 5 },
            );
            tickets.iter_mut().zip(0..).for_each(|(old, n)| _ = scope.fetch_add(words, n % 4, 1, old));
        });
        assert!(singles.into_iter().eq(0..400) && slices.into_iter().eq(0..2000));
        assert!(
            column.into_iter().eq((0..2000).step_by(5)) && tickets.into_iter().eq((0..1200).map(|n| n / 4))
        );
    };
    assert_eq!(cost(Dist::Cyclic, &idiom), ONE_EACH);
}

/// The calls under `shmem_iget`, `shmem_ibget`, `shmem_get_nbi` and `shmem_atomic_fetch_nbi`.
#[test]
#[allow(unsafe_code)]
fn the_c_librarys_reads_are_one_request_for_each_owner() {
    // The first array of a job is at the start of the heap.
    let word = |rank, n: usize| Target { rank, offset: (2 << 20) + 8 * n };
    let strided = |world: &Team, _: Window<'_, usize>, _: Atomics<'_, usize>| {
        let (stream, mut found) = (Stream::of_all_threads(world.as_ref()), vec![0usize; 14_000]);
        let backwards = Blocks { count: 7000, len: 16, local_step: 16, remote_step: -16 };
        // SAFETY: the part has 15,000 words, and `found` has the blocks.
        unsafe { stream.strided::<false>("ibget", word(1, 13_998), found.as_mut_ptr().cast(), backwards) };
        assert!(found.into_iter().eq((0..14_000).map(|n| LEN / 4 + ((13_999 - n) ^ 1))));
    };
    assert_eq!(cost(Dist::Blocked, &strided), (1, 2));

    let deferred = |world: &Team, _: Window<'_, usize>, _: Atomics<'_, usize>| {
        let (stream, mut found) = (Stream::of_all_threads(world.as_ref()), vec![0usize; 2400]);
        for (n, slot) in found.iter_mut().enumerate() {
            let (at, slot, load) =
                (word(n % 4, n / 4), std::ptr::from_mut(slot).cast(), Word::new(Update::Load, 8, 0));
            // SAFETY: the part has the word, and `found` outlives the `quiet`.
            unsafe {
                match n % 3 {
                    0 => stream.fetch_into("fetch_nbi", at, load, slot, Completion::Deferred),
                    _ => stream.get("get_nbi", at, slot, 8, Completion::Deferred),
                }
            }
        }
        stream.quiet("quiet", None);
        assert!(found.into_iter().eq(0..2400));
    };
    assert_eq!(cost(Dist::Cyclic, &deferred), ONE_EACH);
}

#[test]
fn a_strided_put_and_its_signal_are_one_message() {
    let sim = Sim { network: Network::ROUNDS, software: true, ordered: true, ..Sim::new(2, 1, 0) };
    let run = sim.run(|world, probe| {
        let [mut data, mut flags] = [3000, 1].map(|len| world.alloc_each::<u64>(len).unwrap());
        let (data, flags) = world.enter((data.as_window(), flags.as_atomics()));
        let (other, before) = ((1 - world.rank(), 0), probe.traffic().messages);
        let column = Strided { count: 1000, block: 1, local_stride: 1, remote_stride: 3 };
        data.put_strided_signal(other, &[7; 1000], column, flags, other, Signal::Add(1));
        flags.wait_until(0, |flag| flag == 1);
        (probe.traffic().messages - before, data.get((world.rank(), 2997)))
    });
    assert_eq!(run.unwrap(), [(1, 7); 2]);
}

/// More replies than an endpoint awaits at once must not leave it asking for one word at a time.
#[test]
fn a_gather_of_any_length_fills_its_messages() {
    let (messages, _) = cost(Dist::On(1), &|_, data, _| gather(data, 300_000));
    assert!(messages < 2 * 300_000 / 2043, "{messages} messages");
}
