//! A seeded network simulator, which runs the real protocols on many PEs in one process.
//!
//! Each PE is a thread, but only one runs at a time, and which one depends on the seed alone. So a failure repeats. The
//! network delays, reorders, splits and refuses operations as far as the transport's contract allows. PEs of one node
//! share real memory. Time is simulated: see [`support::now`](crate::support::now).

mod cpu;
mod endpoint;
mod world;

use crate::boot::{Boot, MAX_VALUE, Scheduler};
use crate::error::Result;
use crate::job::{self, StartUp, start};
use crate::limits::Limit;
use crate::local::in_handler;
use crate::memory::segments::Segments;
use crate::progress::Awaited;
use crate::settings::Settings;
use crate::site::Site;
use crate::team::Team;
use crate::transport::{Locality, Traits, Transport, WriteOrder};
use cpu::SharedCpu;
use std::collections::btree_map::Entry;
use std::fmt;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;
use world::{Stopped, World};

/// A job to simulate.
#[derive(Clone, Debug)]
pub struct Sim {
    /// The node of each PE, as any number.
    pub nodes: Vec<usize>,
    /// Decides everything that is left to chance.
    pub seed: u64,
    /// The network's timing.
    pub network: Network,
    /// Whether it behaves as a software provider does, and not as hardware.
    pub software: bool,
    /// Whether a software provider's messages stay behind its writes, as over TCP.
    pub ordered: bool,
    /// Which kind of hardware it is otherwise.
    pub hardware: Hardware,
    /// Whether a waiting PE sleeps until it is woken or its sleep times out, rather than spinning on the node's memory.
    pub sleeps: bool,
    /// Whether it is checked as by `PGAS_CHECK=races`. A job that has races fails at its end, with their reports.
    pub checks_races: bool,
}

/// What an adapter does beyond writes and reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hardware {
    /// It applies atomics, and orders nothing.
    Unordered,
    /// It also keeps a fenced atomic behind earlier writes, as Slingshot does.
    Fencing,
    /// It leaves atomics to the CPU, and keeps messages behind writes, as InfiniBand does under `ofi_rxm`.
    Ordered,
}

/// A network's timing, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Network {
    /// From the end of sending to arrival.
    pub latency: u64,
    /// The time that a PE spends on sending a message, and on receiving one.
    pub overhead: u64,
    /// How long a message of so many bytes keeps its sender's link busy, and its receiver's. For the time beyond that of an
    /// empty one it also occupies their nodes' adapters.
    pub gap: fn(usize) -> u64,
    /// Whether operations are also delayed at random, split and refused.
    pub hostile: bool,
}

impl Network {
    /// A network that does the worst that it may.
    pub const HOSTILE: Self = Self { latency: 1000, overhead: 0, gap: |_| 0, hostile: true };
    /// A network on which every message takes a microsecond, so that time counts rounds.
    pub const ROUNDS: Self = Self { hostile: false, ..Self::HOSTILE };
}

/// What one PE has put on the network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Messages, writes, reads and atomics.
    pub messages: u64,
    /// Their bytes.
    pub bytes: u64,
}

/// Why a simulated job failed.
pub struct Failure {
    /// The seed with which it fails again.
    pub seed: u64,
    /// The first panic or report.
    pub cause: String,
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the simulation failed with seed {}: {}", self.seed, self.cause)
    }
}

/// One PE's access to the simulator.
#[derive(Clone)]
pub struct Probe {
    world: Arc<World>,
    rank: usize,
}

impl Probe {
    /// What this PE has sent so far.
    pub fn traffic(&self) -> Traffic {
        self.world.lock().pes[self.rank].traffic
    }

    /// The puts, gets and barriers that this PE has asked of the launcher, with values cut as PMI-1 has them.
    pub fn launcher_requests(&self) -> usize {
        self.world.lock().pes[self.rank].requests
    }

    /// The bytes of the tables that the PEs of this node share.
    pub fn shared_bytes(&self, team: &Team) -> usize {
        team.comm.pe().net.as_ref().map_or(0, |net| net.homes.table.bytes().len())
    }

    fn count_requests(&self, bytes: usize) {
        self.world.lock().pes[self.rank].requests += bytes.div_ceil(MAX_VALUE / 2 - 1).max(1);
    }
}

impl Sim {
    /// `pes` PEs, `per_node` to a node, on the hostile network. The seed also picks the kind of provider.
    pub fn new(pes: usize, per_node: usize, seed: u64) -> Self {
        let nodes = (0..pes).map(|pe| pe / per_node).collect();
        Self {
            nodes,
            seed,
            network: Network::HOSTILE,
            software: seed.is_multiple_of(2),
            ordered: seed.is_multiple_of(4),
            hardware: match seed % 6 {
                3 => Hardware::Ordered,
                5 => Hardware::Fencing,
                _ => Hardware::Unordered,
            },
            sleeps: false,
            checks_races: false,
        }
    }

    /// Runs `main` on every PE, and gives what each returned.
    pub fn run<R: Send>(&self, main: impl Fn(&mut Team, &Probe) -> R + Sync) -> Result<Vec<R>, Failure> {
        // Each PE keeps a few descriptors.
        Limit::OpenFiles.raise();
        let (world, cpu) = (Arc::new(World::new(self)), &SharedCpu::least_used());
        let results: Vec<Option<R>> = std::thread::scope(|scope| {
            let spawn = |rank| {
                let (probe, main) = (Probe { world: world.clone(), rank }, &main);
                scope.spawn(move || self.run_pe(&probe, cpu, main))
            };
            let threads: Vec<_> = (0..self.nodes.len()).map(spawn).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect()
        });
        let failure = world.lock().failure.take();
        failure.map_or(Ok(results.into_iter().flatten().collect()), |cause| {
            Err(Failure { seed: self.seed, cause })
        })
    }

    fn run_pe<R>(&self, probe: &Probe, cpu: &SharedCpu, main: impl Fn(&mut Team, &Probe) -> R) -> Option<R> {
        let Probe { world, rank } = probe.clone();
        let cpu_atomics = self.software || self.hardware == Hardware::Ordered;
        let order = match (self.software, self.hardware) {
            (true, _) if self.ordered => WriteOrder::Stream,
            (false, Hardware::Ordered) => WriteOrder::BeforeMessages,
            (false, Hardware::Fencing) => WriteOrder::Fences,
            _ => WriteOrder::None,
        };
        let traits = Traits {
            combines: self.software,
            combines_atomics: cpu_atomics,
            cpu_atomics,
            order,
            pinned: false,
            max_transfer: 1 << 20,
        };
        let connect =
            |_: &Locality| Ok(Box::new(endpoint::SimTransport(probe.clone(), traits)) as Box<dyn Transport>);
        let (boot, host) = (Arc::new(probe.clone()), self.nodes[rank] as u64);
        // The PEs of a node share one mapping, or a large job would need more than a process may have.
        let map = |files: &[File], me: usize, len: usize| {
            let mut mappings = world.mappings.lock();
            if let Entry::Vacant(node) = mappings.entry(host) {
                node.insert(Segments::map(files, me, len)?);
            }
            mappings[&host].for_neighbour(files, me)
        };
        let mut settings = Settings::default();
        settings.races = self.checks_races;
        let pe = start(StartUp { boot, settings, host, max_segment: 4 << 30, map: &map, connect: &connect });
        let pe = pe.unwrap_or_else(|refusal| panic!("PE {rank} did not start: {}", refusal.error));

        cpu.enter();
        let mut result = None;
        let lived = catch_unwind(AssertUnwindSafe(|| {
            world.arrive(rank);
            job::live(&pe, |team| result = Some(main(team, probe)));
            // As under a launcher, nobody closes its endpoint before all have finished.
            world.finish();
            pe.wait(Awaited::Call(Site::here("the end")), || world.all_finished().then_some(()));
        }));
        let cause = lived.err().filter(|panic| !panic.is::<Stopped>()).map(|panic| {
            let message =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            format!("PE {rank} panicked: {}{}", message.unwrap_or_default(), in_handler())
        });
        world.leave(rank, cause);
        job::retire(&pe);
        result
    }
}

impl Boot for Probe {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.world.lock().pes.len()
    }

    fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        self.count_requests(bytes.len());
        self.world.store.lock().insert((self.rank, key.into()), bytes.to_vec());
        Ok(())
    }

    fn get(&self, pe: usize, key: &str) -> Result<Vec<u8>> {
        let bytes = self.world.store.lock()[&(pe, key.into())].clone();
        self.count_requests(bytes.len());
        Ok(bytes)
    }

    fn barrier(&self) -> Result<()> {
        self.count_requests(0);
        self.world.meeting.wait();
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self, _: u8, report: &str) -> ! {
        self.world.fail(report.to_owned());
        resume_unwind(Box::new(Stopped))
    }

    fn scheduler(&self) -> Option<&dyn Scheduler> {
        Some(self)
    }
}

impl Scheduler for Probe {
    fn pause(&self, progressed: bool) {
        self.world.pause(self.rank, progressed);
    }

    fn wake(&self, index: usize) {
        self.world.lock().wake_sleeper(self.rank, index);
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(self.world.lock().pes[self.rank].clock)
    }

    fn set_alarm(&self, time: Duration) {
        self.world.lock().wake_at(self.rank, time.as_nanos() as u64);
    }
}
