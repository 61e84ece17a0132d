//! When a flag or a signal leaves: at once, unless holding it has been saving more time than it costs.

use pgas::prelude::*;
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support::{compute_until, now, wait_for_time};
use std::time::Duration;

const MICROSECOND: Duration = Duration::from_micros(1);
const ROWS: usize = 3000;

/// Like TCP, where a message costs its sender several microseconds.
fn tcp(pes: usize) -> Sim {
    Sim {
        network: Network { overhead: 4000, ..Network::ROUNDS },
        software: true,
        ordered: true,
        ..Sim::new(pes, 1, 0)
    }
}

/// Gives a PE the value of a row, and then says that it has `row + 1` of them.
type Give = fn(Window<'_, u64>, Atomics<'_, u64>, (usize, usize), u64);

const BY_FLAG: Give = |data, count, (pe, row), value| {
    data.put((pe, row), value);
    data.fence();
    count.store((pe, 0), row as u64 + 1);
};
const BY_SIGNAL: Give =
    |data, count, (pe, row), value| data.put_signal((pe, row), &[value], count, (pe, 0), Signal::Add(1));

/// Each PE adds 1 to each row's value, and passes it on. PE 0 computes for `pause(row)` after each row. Gives when each
/// row came to this PE.
fn pipeline(world: &mut Team, give: Give, pause: impl Fn(usize) -> Duration) -> Vec<Duration> {
    let (mut data, mut count) = (world.alloc_each::<u64>(ROWS).unwrap(), world.alloc_each::<u64>(1).unwrap());
    let ((data, count), me) = (world.enter((data.as_window(), count.as_atomics())), world.rank());
    let step = |row: usize| {
        if me > 0 {
            count.wait_until(0, |count| count > row as u64);
            assert_eq!(data.get((me, row)), (row + me) as u64);
        }
        let time = now(world);
        if me + 1 < world.size() {
            give(data, count, (me + 1, row), (row + me + 1) as u64);
        }
        if me == 0 {
            compute_until(world, now(world) + pause(row));
            if pause(row) > MICROSECOND {
                // The simulator has no service thread, which would take in the credit meanwhile.
                count.test(0, |_| true);
            }
        }
        time
    };
    let times = (0..ROWS).map(step).collect();
    world.barrier();
    times
}

fn a_pipeline_passes_on_every_row(world: &mut Team) {
    for give in [BY_FLAG, BY_SIGNAL] {
        pipeline(world, give, |_| Duration::ZERO);
    }
}

on_every_transport!(a_pipeline_passes_on_every_row, pes = [3]);

/// After each burst PE 0 only reads its own memory, which sends nothing, until PE 1 has seen the last row.
#[pgas::test(pes = [2], on = [all_network], timeout = 60)]
fn the_last_flag_of_a_burst_arrives_without_any_further_call(world: &mut Team) -> pgas::Result<()> {
    let (mut data, mut count) = (world.alloc_each::<u64>(ROWS)?, world.alloc_each::<u64>(1)?);
    let (data, count) = world.enter((data.as_window(), count.as_atomics()));
    for (burst, give) in [BY_FLAG, BY_SIGNAL].into_iter().cycle().take(6).enumerate() {
        let rows = burst * ROWS / 6..(burst + 1) * ROWS / 6;
        if world.rank() == 0 {
            rows.clone().for_each(|row| give(data, count, (1, row), row as u64));
            while data.get((0, 0)) != rows.end as u64 {
                std::thread::sleep(Duration::from_millis(1));
            }
        } else {
            count.wait_until(0, |count| count == rows.end as u64);
            assert!(rows.clone().all(|row| data.get((1, row)) == row as u64));
            data.put((0, 0), rows.end as u64);
        }
    }
    Ok(())
}

#[test]
fn a_pipeline_passes_on_every_row_on_a_hostile_network_where_messages_are_costly() {
    for seed in 0..6 {
        let sim = Sim { network: Network { overhead: 4000, ..Network::HOSTILE }, ..Sim::new(3, 1, seed) };
        sim.run(|world, _| a_pipeline_passes_on_every_row(world)).unwrap();
    }
}

#[test]
fn flags_that_come_faster_than_messages_can_be_sent_share_them() {
    for give in [BY_FLAG, BY_SIGNAL] {
        let run = tcp(2).run(|world, probe| (pipeline(world, give, |_| MICROSECOND), probe.traffic()));
        let [(sent, traffic), (came, _)] = &run.unwrap()[..] else { panic!() };
        assert!(traffic.messages < ROWS as u64 / 10, "{traffic:?}");
        // A flag is held while 8 messages could be sent. It is then sent and received, after at most 2 messages with credit.
        // A row and the latency take a microsecond each.
        let longest = sent.iter().zip(came).map(|(&sent, &came)| came - sent).max().unwrap();
        assert!(longest <= (4 * (8 + 2 + 2) + 2) * MICROSECOND, "{longest:?}");
    }
}

#[test]
fn they_do_in_every_stage_of_a_pipeline() {
    for give in [BY_FLAG, BY_SIGNAL] {
        let run = tcp(5).run(|world, probe| (pipeline(world, give, |_| MICROSECOND), probe.traffic()).1);
        run.unwrap().iter().for_each(|traffic| assert!(traffic.messages < ROWS as u64 / 10, "{traffic:?}"));
    }
}

/// Each PE sends its neighbour two flags in a step, which is longer on PE 1. So PE 1's wait never blocks.
#[test]
fn a_halo_exchange_sends_one_message_for_each_step_and_hardly_ever_holds_it_while_computing() {
    let step = 30 * MICROSECOND;
    let run = tcp(2).run(|world, probe| {
        let mut flags = world.alloc_each::<u64>(2).unwrap();
        let (flags, me) = (world.enter(flags.as_atomics()), world.rank());
        let mut held = 0;
        for number in 1..=ROWS as u64 {
            let before = probe.traffic().messages;
            flags.fence();
            (0..2).for_each(|side| flags.store((1 - me, side), number));
            flags.wait_until_all(0..2, |_, flag| flag >= number);
            held += usize::from(probe.traffic().messages == before);
            compute_until(world, now(world) + step * me as u32);
            // As above, in place of the service thread.
            flags.test(0, |_| true);
        }
        (probe.traffic().messages, held)
    });
    for (messages, held) in run.unwrap() {
        assert!(messages < ROWS as u64 * 11 / 10 && held < ROWS / 100, "{messages} {held}");
    }
}

/// How many rows from `first` on reach PE 1 only after the pause of PE 0 that follows them.
fn late_rows(give: Give, first: usize) -> usize {
    let pause = 500 * MICROSECOND;
    let times =
        tcp(2).run(|world, _| pipeline(world, give, |row| if row < first { MICROSECOND } else { pause }));
    let [sent, came] = &times.unwrap()[..] else { panic!() };
    (first..ROWS).filter(|&row| came[row] - sent[row] >= pause).count()
}

#[test]
fn a_program_that_computes_after_each_flag_has_hardly_any_held() {
    for give in [BY_FLAG, BY_SIGNAL] {
        // One is held as a trial. It takes 4000 messages to earn its delay back.
        assert_eq!(late_rows(give, 0), 1);
        // A phase of fast flags earns at most 2 ms.
        assert!((1..=5).contains(&late_rows(give, ROWS / 2)));
    }
}

#[test]
fn after_a_fence_the_flag_for_each_neighbour_leaves_at_once() {
    let start = Duration::from_secs(1);
    let run = tcp(4).run(|world, _| {
        let (mut data, mut flag) = (world.alloc_each::<u64>(1).unwrap(), world.alloc_each::<u64>(1).unwrap());
        let (data, flag) = world.enter((data.as_window(), flag.as_atomics()));
        wait_for_time(world, start);
        if world.rank() > 0 {
            flag.wait_until(0, |flag| flag == 1);
            assert_eq!(data.get((world.rank(), 0)), 7);
            return now(world) - start;
        }
        (1..4).for_each(|pe| data.put((pe, 0), 7));
        data.fence();
        (1..4).for_each(|pe| flag.store((pe, 0), 1));
        compute_until(world, 2 * start);
        Duration::ZERO
    });
    assert!(run.unwrap().iter().all(|&waited| waited < 100 * MICROSECOND));
}
