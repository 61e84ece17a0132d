//! `pgas bench rma-mt`: the method and the output of the RMA-MT benchmarks (Dosanjh and others, CCGrid 2016).
//!
//! An MPI window is an array and a context here, so threads that share a window share a context.

mod crew;
mod epoch;
mod options;
mod row;
mod traffic;

pub use options::RmaMt;

use super::Failure;
use super::table::{Cell, Table};
use epoch::Epochs;
use options::{Sync, Test, name};
use pgas::RwLock;
use pgas::prelude::*;
use row::{Row, Teams, Times, WARM_UP};
use std::time::Duration;
use traffic::{Lane, stride};

/// The arrays and the locks behind one window.
struct Memory {
    bytes: Shared<u8>,
    words: Shared<u64>,
    signals: Shared<u64>,
    locks: Vec<RwLock>,
}

impl RmaMt {
    fn banner(&self, pes: usize) -> String {
        let yes_or_no = |flag: bool| if flag { "yes" } else { "no" };
        let title = ["Bandwidth", "Bi-directional Bandwidth", "Latency"][self.test as usize];
        let (pairs, polling) = match self.test {
            Test::Lat => (
                None,
                Some(format!(
                    "Ibarrier: {}, sleep interval: {}ns",
                    yes_or_no(self.busy_loop),
                    self.sleep_interval
                )),
            ),
            _ => (Some(format!("Number of process pairs: {}", pes / 2)), None),
        };
        let facts = [
            Some(format!("Operation: {}", name(self.operation))),
            Some(format!("Sync: {}", name(self.sync))),
            Some(format!("Thread count: {}", self.threads())),
            pairs,
            Some(format!("Iterations: {}", self.iterations)),
            polling,
            Some(format!("Bind worker threads: {}", yes_or_no(self.bind_threads))),
            Some(format!("Number of windows: {}", self.windows())),
        ];
        let (rule, facts) = ("#".repeat(42), facts.into_iter().flatten().collect::<Vec<_>>().join("\n# "));
        format!("{rule}\n# RMA-MT {title}\n#\n# {facts}\n{rule}")
    }

    /// A row's figures, from this PE's threads. Collective.
    fn figures(&self, world: &mut Team, size: usize, times: &[Times]) -> Vec<f64> {
        let iterations = self.iterations as f64;
        if self.test != Test::Lat {
            let rate = times.iter().map(|times| iterations / times.whole.as_secs_f64()).sum();
            let rate: f64 = world.all_reduce(rate, |a, b| a + b);
            return vec![rate * size as f64 / f64::from(1 << 20), rate];
        }
        let issuing = times.iter().map(|times| times.issuing).sum::<Duration>() / self.threads() as u32;
        let syncing = times.iter().map(|times| times.syncing);
        let syncing = match self.threads_are_apart() {
            true => syncing.sum::<Duration>() / self.threads() as u32,
            false => syncing.max().unwrap_or_default(),
        };
        vec![(issuing + syncing).as_secs_f64() * 1e6 / iterations]
    }

    /// Returns once the origins have finished a row. Nothing here completes an operation for them.
    fn await_origins(&self, world: &mut Team) {
        let pending = world.start_all_reduce(0u8, |a, _| a);
        while self.busy_loop && !pending.is_complete() {
            std::thread::sleep(Duration::from_nanos(self.sleep_interval));
        }
        pending.wait();
    }

    pub fn measure(&self, world: &mut Team) -> Result<Table, Failure> {
        let (me, pes, threads, sizes) =
            (world.rank(), world.size(), self.threads(), self.sizes(world.size())?);
        let (is_origin, is_target) =
            [(me % 2 == 0, me % 2 == 1), (true, true)][usize::from(self.test == Test::Bibw)];
        let mut origins = world.split(is_origin.then_some(0), 0)?;
        let cpus = if self.bind_threads { crew::share_of_cpus(world, is_origin)? } else { Vec::new() };

        let (mut memories, lanes_each) = (Vec::new(), threads / self.windows());
        for _ in 0..self.windows() {
            memories.push(Memory {
                bytes: world.alloc_each(lanes_each * stride(sizes[sizes.len() - 1]))?,
                words: world.alloc_each(lanes_each * stride(8) / 8)?,
                signals: world.alloc_each(2)?,
                locks: (0..pes).map(|_| world.new_rw_lock()).collect::<Result<_, _>>()?,
            });
        }
        let (mut views, mut windows) = (Vec::new(), Vec::new());
        for Memory { bytes, words, signals, locks } in &mut memories {
            let (bytes, words, signals) =
                world.enter((bytes.as_window(), words.as_atomics(), signals.as_atomics()));
            let context = (is_origin && self.sync != Sync::AllFlush).then(|| world.context());
            views.push((bytes, words));
            windows.push(Epochs { mode: self.sync, partner: me ^ 1, context, locks, signals });
        }
        let standing = || windows.iter().filter(|_| is_origin).filter_map(Epochs::standing_lock);

        let (per_thread, by_threads) = (format!("BpT({threads})"), format!("BxT({threads})"));
        let figures = if self.test == Test::Lat {
            &["Latency(us)"][..]
        } else {
            &["Bandwidth(MiB/s)", "Message_Rate(M/s)"]
        };
        let columns = [&[&*per_thread, &*by_threads], figures].concat();
        let mut table = Table::new(world, &columns.iter().map(|&column| (column, 0)).collect::<Vec<_>>());
        let (mut file, mut slowest) = (String::new(), Duration::ZERO);
        let mut print = |cells: &[&str]| {
            (me == 0).then(|| println!("{}", cells.join("\t")));
            file += &(cells.join(",") + "\n");
        };
        print(&[&self.banner(pes)]);
        print(&columns);

        standing().for_each(RwLock::lock_shared);
        for (&size, epochs_before) in sizes.iter().zip((0..).step_by(self.epochs() as usize)) {
            let lane = |thread: usize| {
                let ((bytes, words), seed) =
                    (views[thread % views.len()], if self.contend { 0 } else { thread });
                Lane { operation: self.operation, bytes, words, index: seed % lanes_each, size, seed, me }
            };
            let lanes: Vec<Lane<'_>> = (0..threads).map(lane).collect();
            let row = Row { options: self, windows: &windows, lanes: &lanes, cpus: &cpus, epochs_before };
            lanes.iter().for_each(Lane::prepare);
            world.barrier();
            let times = origins.as_mut().map(|origins| row.originate(Teams { world, origins }));
            times.is_none().then(|| row.serve(world));
            self.await_origins(world);
            matches!(self.sync, Sync::FlushLocal | Sync::FlushLocalAll).then(|| world.barrier());
            let adds = (WARM_UP + self.iterations) * if self.contend { threads as u64 } else { 1 };
            lanes.iter().filter(|_| is_target).for_each(|lane| lane.check(adds));

            let times = times.unwrap_or_default();
            slowest = times.iter().map(|times| times.start).fold(slowest, Duration::max);
            let (counts, figures) = ([size, size * threads], self.figures(world, size, &times));
            let text = counts
                .iter()
                .map(usize::to_string)
                .chain(figures.iter().map(|figure| format!("{figure:.6}")));
            print(&text.collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>());
            table.record(
                counts
                    .map(|count| Cell::Count(count as u64))
                    .into_iter()
                    .chain(figures.into_iter().map(Cell::Real))
                    .collect(),
            );
        }
        standing().for_each(RwLock::unlock_shared);

        if self.test == Test::Lat {
            print(&[&format!("# Slowest thread start: {} ns", slowest.as_nanos())]);
        }
        if let Some(path) = self.result.as_ref().filter(|_| me == 0) {
            std::fs::write(path, file)
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        Ok(table)
    }
}
