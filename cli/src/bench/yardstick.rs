//! `pgas bench yardstick`: the work of `benches/peers/yardstick.c`, with the same checks, through the safe API.

use super::Failure;
use super::table::{Cell, Table};
use super::timing::{Effort, between_barriers, median_nanoseconds};
use clap::Args;
use clap::builder::PossibleValuesParser;
use pgas::prelude::*;
use pgas::upc::{self, IN_MYSYNC, OUT_MYSYNC};
use std::time::Duration;

const MIB: usize = 1 << 20;
/// The words in 1 MiB, and in each PE's part of the table.
const WORDS: usize = MIB / 8;
const TABLE_WORDS: usize = 16 * MIB;
/// Offsets in `words`.
const COUNTER: usize = 0;
const FLAG: usize = 64;

/// Time the operations on which runtimes are compared, at 2 PEs
#[derive(Args)]
pub struct Yardstick {
    /// The rows to run [default: all]
    #[arg(value_name = "ROW", value_parser = PossibleValuesParser::new(ROWS.map(|row| row.name)))]
    rows: Vec<String>,
}

struct State<'a> {
    me: usize,
    other: usize,
    src: Window<'a, i64>,
    dst: Window<'a, i64>,
    /// What a hand-off fills and puts. It is symmetric, but in the local phase, since only its owner touches it.
    outbox: &'a mut [i64],
    words: Atomics<'a, i64>,
    table: Atomics<'a, i64>,
    /// How many fetch-adds, pings and random adds there have been, and the generator's state.
    fetched: i64,
    pings: i64,
    adds: i64,
    random: u64,
}

struct Row {
    name: &'static str,
    run: fn(&mut Team, &mut State<'_>, usize),
    /// A PE, and the offset and the value that the row must leave in its `dst`.
    leaves: Option<(usize, usize, i64)>,
}

const ROWS: [Row; 17] = [
    Row { name: "put_8", run: put_8, leaves: Some((1, 0, 1)) },
    Row { name: "get_8", run: get_8, leaves: None },
    Row { name: "fetch_add_8", run: fetch_add_8, leaves: None },
    Row { name: "put_stream_8", run: put_stream_8, leaves: Some((1, 2, 1)) },
    Row { name: "ping_pong", run: ping_pong, leaves: None },
    Row { name: "barrier", run: |world, _, n| (0..n).for_each(|_| world.barrier()), leaves: None },
    Row { name: "sum_8", run: sum::<1>, leaves: None },
    Row { name: "broadcast_8", run: broadcast::<1>, leaves: Some((0, 0, 2)) },
    Row { name: "exchange_8", run: exchange::<1>, leaves: Some((1, 0, 1)) },
    Row { name: "put_1m", run: put::<WORDS>, leaves: Some((1, WORDS - 1, 1)) },
    Row { name: "put_16m", run: put::<{ 16 * WORDS }>, leaves: Some((1, 16 * WORDS - 1, 1)) },
    Row { name: "sum_1m", run: sum::<WORDS>, leaves: Some((1, WORDS - 1, 3)) },
    Row { name: "broadcast_1m", run: broadcast::<WORDS>, leaves: Some((0, WORDS - 1, 2)) },
    Row { name: "exchange_1m", run: exchange::<WORDS>, leaves: Some((1, WORDS - 1, 1)) },
    Row { name: "random_add", run: random_add, leaves: None },
    Row { name: "handoff_1k", run: handoff::<128>, leaves: None },
    Row { name: "handoff_8m", run: handoff::<{ 8 * WORDS }>, leaves: None },
];

/// The repeats of a row in which only PE 0 works.
fn on_first(state: &State<'_>, n: usize) -> std::ops::Range<usize> {
    0..if state.me == 0 { n } else { 0 }
}

fn put_8(_: &mut Team, state: &mut State<'_>, n: usize) {
    let State { me, other, src, dst, .. } = *state;
    for _ in on_first(state, n) {
        dst.put((other, 0), src.get((me, 0)));
        dst.quiet();
    }
}

fn get_8(_: &mut Team, state: &mut State<'_>, n: usize) {
    let State { me, other, src, dst, .. } = *state;
    for _ in on_first(state, n) {
        let value = src.get((other, 0));
        dst.put((me, 0), value);
        assert!(value == 2, "wrong result in get_8");
    }
}

fn fetch_add_8(_: &mut Team, state: &mut State<'_>, n: usize) {
    let State { other, words, .. } = *state;
    for _ in on_first(state, n) {
        assert!(words.fetch_add((other, COUNTER), 1) == state.fetched, "wrong result in fetch_add_8");
        state.fetched += 1;
    }
}

fn put_stream_8(_: &mut Team, state: &mut State<'_>, n: usize) {
    let State { me, other, src, dst, .. } = *state;
    for i in on_first(state, n) {
        dst.put((other, i % 4096 * 2), src.get((me, 0)));
        if i % 4096 == 4095 {
            dst.quiet();
        }
    }
}

fn ping_pong(_: &mut Team, state: &mut State<'_>, n: usize) {
    bounce(state.words, state.me, &mut state.pings, n);
}

/// Sends a flag there and back `n` times. It has done so `pings` times before.
pub fn bounce(words: Atomics<'_, i64>, me: usize, pings: &mut i64, n: usize) {
    for ping in (*pings + 1..).take(n) {
        if me == 1 {
            words.wait_until(FLAG, |flag| flag >= ping);
        }
        words.store((1 - me, FLAG), ping);
        if me == 0 {
            words.wait_until(FLAG, |flag| flag >= ping);
        }
    }
    *pings += n as i64;
}

fn handoff<const LEN: usize>(_: &mut Team, state: &mut State<'_>, n: usize) {
    let State { me, other, dst, words, pings, .. } = *state;
    let outbox = &mut state.outbox[..LEN];
    // A window has no slices, so its owner reads it in pieces that stay in the first-level cache.
    let piece = &mut [0; 1024][..LEN.min(1024)];
    let mut consume = |ping: i64| {
        words.wait_until(FLAG, |flag| flag >= ping);
        let sum = |start: usize| {
            dst.get_slice((me, start), piece);
            piece.iter().sum::<i64>()
        };
        let total: i64 = (0..LEN).step_by(1024).map(sum).sum();
        assert!(total == (LEN * (other + 1)) as i64, "wrong result in a hand-off");
    };
    for ping in (pings + 1..).take(n) {
        if me == 1 {
            consume(ping);
        }
        outbox.fill(me as i64 + 1);
        dst.put_slice((other, 0), outbox);
        dst.fence();
        words.store((other, FLAG), ping);
        if me == 0 {
            consume(ping);
        }
    }
    state.pings += n as i64;
}

fn sum<const LEN: usize>(world: &mut Team, state: &mut State<'_>, n: usize) {
    let State { me, src, dst, .. } = *state;
    (0..n).for_each(|_| upc::all_reduce(world, (dst, 0), (src, 0), LEN, upc::Add, IN_MYSYNC | OUT_MYSYNC));
    assert!(dst.get((me, LEN - 1)) == 3, "wrong result in a sum");
}

fn broadcast<const LEN: usize>(world: &mut Team, state: &mut State<'_>, n: usize) {
    let State { src, dst, .. } = *state;
    (0..n).for_each(|i| upc::broadcast(world, (dst, 0), (src, 0), LEN, i % 2, IN_MYSYNC | OUT_MYSYNC));
}

fn exchange<const LEN: usize>(world: &mut Team, state: &mut State<'_>, n: usize) {
    let State { me, src, dst, .. } = *state;
    (0..n).for_each(|_| upc::exchange(world, (dst, 0), (src, 0), LEN, IN_MYSYNC | OUT_MYSYNC));
    assert!(dst.get((me, LEN)) == 2, "wrong result in an exchange");
}

fn put<const LEN: usize>(_: &mut Team, state: &mut State<'_>, n: usize) {
    let State { me, other, src, dst, .. } = *state;
    for _ in on_first(state, n) {
        dst.copy_from((other, 0), src, (me, 0), LEN);
        dst.quiet();
    }
}

fn random_add(_: &mut Team, state: &mut State<'_>, n: usize) {
    let State { table, random: mut r, .. } = *state;
    for i in 0..n {
        r ^= r << 13;
        r ^= r >> 7;
        r ^= r << 17;
        table.add(((r >> 63) as usize, r as usize % TABLE_WORDS), 1);
        if i % 1024 == 1023 {
            table.quiet();
        }
    }
    (state.random, state.adds) = (r, state.adds + n as i64);
}

impl Yardstick {
    pub fn measure(&self, world: &mut Team) -> Result<Table, Failure> {
        if world.size() != 2 {
            return Err(format!(
                "the yardstick runs on 2 PEs, not {}: set PGAS_PES=2, or use a launcher",
                world.size()
            )
            .into());
        }
        let me = world.rank();
        let (mut src, mut dst) = (world.alloc_each(16 * WORDS)?, world.alloc_each(16 * WORDS)?);
        let (mut words, mut table) = (world.alloc_each(512)?, world.alloc_each(TABLE_WORDS)?);
        let mut outbox = world.alloc_each(8 * WORDS)?;
        world.enter(src.as_local()).fill(me as i64 + 1);
        let (src, dst, words, counts) =
            world.enter((src.as_window(), dst.as_window(), words.as_atomics(), table.as_atomics()));
        let random = 0x9e37_79b9_7f4a_7c15u64.wrapping_mul(me as u64 + 1);
        let mut state = State {
            me,
            other: 1 - me,
            src,
            dst,
            outbox: world.enter(outbox.as_local()),
            words,
            table: counts,
            fetched: 0,
            pings: 0,
            adds: 0,
            random,
        };

        let mut results = Table::new(world, &[("row", 14), ("ns", 12)]);
        for row in
            ROWS.iter().filter(|row| self.rows.is_empty() || self.rows.iter().any(|name| name == row.name))
        {
            let time = median_nanoseconds(
                world,
                Effort { batch: Duration::from_millis(20), batches: 7 },
                |world, n| {
                    dst.put((me, row.leaves.map_or(0, |(_, offset, _)| offset)), 0);
                    let time = between_barriers(world, |world| (row.run)(world, &mut state, n));
                    if let Some((_, offset, value)) = row.leaves.filter(|&(pe, ..)| pe == me) {
                        assert!(dst.get((me, offset)) == value, "wrong result in {}", row.name);
                    }
                    time
                },
            );
            if me == 0 {
                println!("{:14} {time:12.1} ns", row.name);
            }
            results.record(vec![Cell::Text(row.name.into()), Cell::Real(time)]);
        }
        let adds = state.adds;
        let total: i64 = world.enter(table.as_local()).iter().sum();
        assert!(world.all_reduce(total, |a, b| a + b) == 2 * adds, "wrong result in random_add");
        Ok(results)
    }
}
