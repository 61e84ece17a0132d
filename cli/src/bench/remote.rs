//! `pgas bench remote`: remote calls and the distributed map. Each is timed in alternation with a baseline that does
//! the same work by simpler means.

use super::Failure;
use super::table::{Cell, Table};
use super::timing::between_barriers;
use super::yardstick::bounce;
use clap::Args;
use pgas::prelude::*;
use pgas::remote::{self, DistMap};
use pgas::sparse::{self, Batch, Route};
use std::hint::black_box;
use std::time::Duration;

/// Time remote calls and inserts into a distributed map, at 2 PEs
#[derive(Args)]
pub struct RemoteBench {
    /// How many distinct keys each PE inserts
    #[arg(long, default_value_t = 2_000_000, value_parser = clap::value_parser!(u32).range(1..=200_000_000))]
    keys: u32,
    /// How often each row takes turns with its reference
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

/// The least time of one turn of a row whose number of repeats is free.
const TURN: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Sum(u64);

#[pgas::service]
impl Sum {
    fn nothing(&self) -> () {}

    fn add(&mut self, number: u64) {
        self.0 = self.0.wrapping_add(number);
    }
}

/// `n` distinct numbers of full length, which differ from the other PE's too.
fn numbers(rank: usize, n: usize) -> impl Iterator<Item = u64> {
    (0..n).map(move |index| ((2 * index + rank) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

fn check_sum(world: &Team, n: usize, sum: u64) {
    assert!(numbers(1 - world.rank(), n).fold(0, u64::wrapping_add) == sum, "wrong result");
}

fn call_and_reply(world: &mut Team, n: usize) -> Duration {
    let calls = if world.rank() == 0 { n } else { 0 };
    between_barriers(world, |world| {
        remote::serve(world, &mut Sum(0), |all| (0..calls).for_each(|_| all.on(1).nothing().wait()));
    })
}

fn one_way(world: &mut Team, n: usize) -> Duration {
    let (me, mut sum) = (world.rank(), Sum(0));
    let time = between_barriers(world, |world| {
        remote::serve(world, &mut sum, |all| numbers(me, n).for_each(|number| all.on(1 - me).add(number)));
    });
    check_sum(world, n, sum.0);
    time
}

fn aggregate(world: &mut Team, n: usize) -> Duration {
    let (me, mut sum) = (world.rank(), Sum(0));
    let handler = |batch: Batch<u64>| batch.items().iter().for_each(|&number| sum.add(number));
    let time = between_barriers(world, |world| {
        sparse::aggregate(world, Route::Auto, handler, |items| {
            numbers(me, n).for_each(|number| items.push(1 - me, number));
        });
    });
    check_sum(world, n, sum.0);
    time
}

fn map_insert(world: &mut Team, n: usize) -> Duration {
    let (me, mut map) = (world.rank(), DistMap::new(world));
    let time = between_barriers(world, |world| {
        map.access(world, |map| numbers(me, n).for_each(|key| map.insert(key, key)));
    });
    assert!(map.len(world) == 2 * n, "wrong result");
    time
}

fn local_insert(world: &mut Team, n: usize) -> Duration {
    let (me, mut map) = (world.rank(), hashbrown::HashMap::new());
    let time = between_barriers(world, |_| numbers(me, n).for_each(|key| _ = map.insert(key, key)));
    assert!(black_box(map).len() == n, "wrong result");
    time
}

/// Times so many repeats. It gives the same on every PE.
type Timed<'a> = (&'static str, &'a mut dyn FnMut(&mut Team, usize) -> Duration);

impl RemoteBench {
    pub fn measure(&self, world: &mut Team) -> Result<Table, Failure> {
        if world.size() != 2 {
            return Err(format!(
                "this runs on 2 PEs, not {}: set PGAS_PES=2, or use a launcher",
                world.size()
            )
            .into());
        }
        let (me, mut words, mut pings) = (world.rank(), world.alloc_each(512)?, 0);
        let words = world.enter(words.as_atomics());
        let ping_pong =
            &mut |world: &mut Team, n| between_barriers(world, |_| bounce(words, me, &mut pings, n));

        let mut table =
            Table::new(world, &[("row", 14), ("ns", 10), ("reference", 14), ("its_ns", 10), ("percent", 8)]);
        table.print(self.compare(world, None, ("call_reply", &mut call_and_reply), ("ping_pong", ping_pong)));
        table.print(self.compare(world, None, ("one_way_8", &mut one_way), ("aggregate_8", &mut aggregate)));
        let keys = Some(self.keys as usize);
        table.print(self.compare(
            world,
            keys,
            ("map_insert", &mut map_insert),
            ("local_insert", &mut local_insert),
        ));
        Ok(table)
    }

    /// The medians of both times for one repeat, and of the rounds' own ratios of ours to the reference, in percent.
    fn compare(&self, world: &mut Team, repeats: Option<usize>, ours: Timed, reference: Timed) -> Vec<Cell> {
        // The first turn may have had to connect.
        ours.1(world, 1);
        let repeats = repeats.or_else(|| (4..).map(|power| 1 << power).find(|&n| ours.1(world, n) >= TURN));
        let repeats = repeats.expect("enough repeats take that long");
        let mut round = || {
            let times = [ours.1(world, repeats), reference.1(world, repeats)];
            let [ours, theirs] = times.map(|time| time.as_nanos() as f64 / repeats as f64);
            [ours, theirs, 100.0 * ours / theirs]
        };
        let mut rounds: Vec<[f64; 3]> = (0..self.rounds).map(|_| round()).collect();
        let [time, its_time, percent] = [0, 1, 2].map(|column| {
            rounds.sort_by(|a, b| a[column].total_cmp(&b[column]));
            Cell::Real(rounds[rounds.len() / 2][column])
        });
        vec![Cell::Text(ours.0.into()), time, Cell::Text(reference.0.into()), its_time, percent]
    }
}
