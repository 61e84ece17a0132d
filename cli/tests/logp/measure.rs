//! The measurement: on simulated links whose parameters are known, and on real ones.

use crate::assert_within;
use pgas::logp::{self, Buffers, Model, Options, ReceiveMode, SendMode};
use pgas::prelude::*;
use pgas_runtime::sim::{Network, Sim};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const LATENCY: u64 = 20_000;
const OVERHEAD: u64 = 1500;
/// Where the planted curve jumps, and where it gets steeper.
const STEP: usize = 1500;
const KINK: usize = 50_000;
/// What a put with signal adds to its bytes on the wire, and the longest that goes in one piece.
const ENVELOPE: usize = 64;
const COMBINED: usize = 4096;

fn straight(bytes: usize) -> u64 {
    4000 + bytes as u64
}

fn bent(bytes: usize) -> u64 {
    straight(bytes) + if bytes > STEP { 5000 } else { 0 } + 4 * bytes.saturating_sub(KINK) as u64
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 * 1e-9
}

/// g(m) by the protocol: a long put is acknowledged before its signal is sent.
fn true_gap(gap: fn(usize) -> u64, bytes: usize) -> f64 {
    seconds(if bytes <= COMBINED { gap(bytes + ENVELOPE) } else { gap(bytes) + 2 * LATENCY + gap(ENVELOPE) })
}

fn simulate(gap: fn(usize) -> u64, adjust: fn(&mut Options)) -> Model {
    let network = Network { latency: LATENCY, overhead: OVERHEAD, gap, hostile: false };
    let mut options = Options::default();
    adjust(&mut options);
    let sim = Sim { network, software: true, ..Sim::new(3, 1, 1) };
    let models = sim.run(|world, _| logp::measure(world, [2, 1], &options).unwrap()).unwrap();
    assert!(models.iter().all(|model| *model == models[0]));
    models[0].clone()
}

fn sizes(model: &Model) -> Vec<usize> {
    model.rows().iter().map(|row| row.bytes).collect()
}

#[test]
fn it_recovers_the_parameters_of_a_simulated_link() {
    let model = simulate(bent, |_| ());
    // The L of this model includes the receiver's overhead, and that of LogGP adds what the gap has beyond the sender's.
    assert_within(0.05, model.latency(), seconds(LATENCY + OVERHEAD), "L");
    assert_within(0.05, model.to_loggp().overhead, seconds(OVERHEAD), "o");
    for row in model.rows() {
        assert_within(0.05, row.gap, true_gap(bent, row.bytes), &format!("g({})", row.bytes));
        assert_within(0.05, row.receive_overhead.mean, seconds(OVERHEAD), &format!("or({})", row.bytes));
        if row.bytes <= COMBINED {
            assert_within(0.05, row.send_overhead.mean, seconds(OVERHEAD), &format!("os({})", row.bytes));
        }
    }
    for bytes in [3, 700, 1400, 1600, 3000, 5000, 30_000, 70_000, 200_000, 3_000_000] {
        assert_within(
            0.05,
            model.gap(bytes),
            true_gap(bent, bytes),
            &format!("g({bytes}), which was not measured,"),
        );
    }
}

#[test]
fn it_adds_sizes_where_the_curve_bends_and_nowhere_else() {
    let (with, without) = (sizes(&simulate(bent, |_| ())), sizes(&simulate(straight, |_| ())));
    let around = |sizes: &[usize], bend: usize| {
        let next = sizes.partition_point(|&size| size <= bend);
        sizes[next] - sizes[next - 1]
    };
    assert!(around(&with, STEP - ENVELOPE) <= 32 && around(&with, KINK) <= 8192, "{with:?}");
    assert_eq!((around(&without, STEP), around(&without, KINK)), (1024, 32768), "{without:?}");
}

#[test]
fn a_passing_disturbance_leaves_no_spike() {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    let disturbed = |bytes| {
        let is_hit = bytes == 1024 + ENVELOPE && SEEN.fetch_add(1, Relaxed) < 16;
        straight(bytes) + if is_hit { 20_000 } else { 0 }
    };
    let model = simulate(disturbed, |options| options.max_size = 4096);
    assert!(sizes(&model).contains(&992), "the disturbance looked like a bend");
    assert_within(0.05, model.gap(1024), true_gap(straight, 1024), "g(1024)");
}

#[test]
fn each_size_is_reported_once_as_the_model_has_it() {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    let gap = |bytes| {
        let is_hit = bytes == 1024 + ENVELOPE && SEEN.fetch_add(1, Relaxed) < 16;
        straight(bytes) + if is_hit { 20_000 } else { 0 }
    };
    for flood in [false, true] {
        SEEN.store(0, Relaxed);
        let mut options = Options::default();
        (options.max_size, options.flood) = (4096, flood);
        let network = Network { latency: LATENCY, overhead: OVERHEAD, gap, hostile: false };
        let runs = Sim { network, software: true, ..Sim::new(2, 1, 1) }.run(|world, probe| {
            let mut reports = Vec::new();
            let record = |progress| reports.push((progress, probe.traffic().messages));
            (logp::measure_with_progress(world, [0, 1], &options, record).unwrap(), reports)
        });
        let (model, reports) = runs.unwrap().remove(0);
        assert_eq!(reports.iter().map(|(progress, _)| progress.row).collect::<Vec<_>>(), model.rows());
        assert!(reports.is_sorted_by_key(|(progress, _)| progress.done));
        let [first, last] = [0, reports.len() - 1].map(|index| reports[index].1);
        assert!(first < last, "the reports came only at the end");
    }
}

#[test]
fn the_range_extends_while_the_link_is_still_speeding_up() {
    let last = |gap| *sizes(&simulate(gap, |options| options.max_size = 64 << 10)).last().unwrap();
    assert_eq!(last(straight), 64 << 10);
    assert_eq!(last(|bytes| straight(bytes.min(32 << 10))), 128 << 10);
    assert_eq!(last(|bytes| 4000 + 1000 * bytes.isqrt() as u64), 512 << 10);
}

#[test]
fn sizes_double_from_the_least_and_end_at_the_greatest() {
    let model = simulate(straight, |options| (options.min_size, options.max_size) = (100, 1000));
    assert_eq!(sizes(&model), [0, 100, 200, 400, 800, 1000]);
    assert_eq!(
        sizes(&simulate(straight, |options| (options.min_size, options.max_size) = (0, 2))),
        [0, 1, 2]
    );
}

#[test]
fn each_send_mode_times_what_it_says() {
    let started = simulate(straight, |options| options.send = SendMode::Isend);
    assert_within(0.05, started.send_overhead(100_000), seconds(OVERHEAD), "os of a long put's start");
    let completed = simulate(straight, |options| options.send = SendMode::Ssend);
    assert!(completed.send_overhead(8) > seconds(2 * LATENCY));
    assert_eq!([started.description(), completed.description()], ["pgas.Isend.Recv", "pgas.Ssend.Recv"]);
}

#[test]
fn flooding_agrees_with_the_fast_method() {
    let model = simulate(bent, |options| (options.flood, options.max_size) = (true, 2048));
    for row in model.rows() {
        assert_within(0.05, row.gap, true_gap(bent, row.bytes), &format!("g({})", row.bytes));
    }
}

#[test]
fn noisy_timings_are_repeated_up_to_the_limit() {
    let messages = |network: Network, max_iterations: usize| {
        let mut options = Options::default();
        (options.max_size, options.max_iterations) = (1, max_iterations);
        let sim = Sim { network, ..Sim::new(2, 1, 2) };
        let run =
            sim.run(|world, probe| logp::measure(world, [0, 1], &options).map(|_| probe.traffic().messages));
        run.unwrap().remove(0).unwrap()
    };
    assert_eq!(messages(Network::ROUNDS, 3), messages(Network::ROUNDS, 18));
    assert!(messages(Network::HOSTILE, 18) > messages(Network::HOSTILE, 3) + 50);
}

#[test]
fn every_mode_survives_a_hostile_network() {
    for (seed, send) in (0..6).zip([SendMode::Send, SendMode::Isend, SendMode::Ssend].into_iter().cycle()) {
        let mut options = Options::default();
        (options.min_size, options.max_size, options.max_iterations, options.send) = (4000, 8000, 3, send);
        let models =
            Sim::new(2, 1, seed).run(|world, _| logp::measure(world, [0, 1], &options).unwrap()).unwrap();
        assert!(models[1].round_trip(4000) >= 2e-6, "{}", models[1]);
    }
}

#[pgas::test(pes = 3, on = [one_node, all_network])]
fn every_member_gets_the_model_of_a_real_link_or_the_same_error(world: &mut Team) {
    let modes = [
        (SendMode::Send, ReceiveMode::Recv, Buffers::Dynamic),
        (SendMode::Isend, ReceiveMode::Irecv, Buffers::Static),
        (SendMode::Ssend, ReceiveMode::Recv, Buffers::Dynamic),
    ];
    for (from, (send, receive, buffers)) in modes.into_iter().enumerate() {
        let mut options = Options::default();
        (options.min_size, options.max_size, options.max_iterations, options.max_difference) =
            (2048, 8192, 3, 100.0);
        (options.send, options.receive, options.buffers, options.epsilon) = (send, receive, buffers, 0.3);
        let mut reported = Vec::new();
        let model = logp::measure_with_progress(world, [from, (from + 1) % 3], &options, |progress| {
            reported.push(progress.row)
        });
        let model = model.unwrap();
        reported.sort_by_key(|row| row.bytes);
        assert_eq!(reported, if world.rank() == from { model.rows() } else { &[] });
        assert!([0, 2048, 4096, 8192].iter().all(|size| sizes(&model).contains(size)));
        assert!(
            model.rows().iter().all(|row| row.gap > 0.0 && row.send_overhead.min <= row.send_overhead.mean)
        );
        assert!(model.to_string().lines().all(|line| line.len() < 127));
        assert_eq!(world.all_gather(model.gap(5000)), [model.gap(5000); 3]);
    }

    let rank = world.rank();
    let mut refusal = |pes, adjust: fn(&mut Options)| {
        let mut options = Options::default();
        if rank == 0 {
            adjust(&mut options);
        }
        logp::measure(world, pes, &options).unwrap_err().to_string()
    };
    assert!(refusal([1, 1], |_| ()).contains("two different PEs"));
    assert!(refusal([0, 3], |_| ()).contains("which has 3"));
    assert!(refusal([0, 1], |options| options.epsilon = f64::NAN).contains("epsilon"));
    assert!(
        refusal([0, 1], |options| options.max_size = usize::MAX).contains("maximum size must be from 1 to")
    );
    assert!(refusal([0, 1], |options| options.min_iterations = 19).contains("from 1 to 18, not 19"));
}
