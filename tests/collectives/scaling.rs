//! The tables of docs/scale.md, as the simulator and the allocator count them. `--nocapture` shows them.
#![allow(unsafe_code)]

use pgas::prelude::*;
use pgas_runtime::sim::{Network, Probe, Sim};
use pgas_runtime::support::{now, wait_for_time};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

const DOCS: &str = include_str!("../../docs/scale.md");

thread_local! {
    /// The bytes that this thread has allocated, less those that it has freed.
    static HELD: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// What outlives a call.
#[derive(Default)]
struct Kept {
    team: Option<Team>,
    array: Option<Shared<u64>>,
}

type Call = fn(&mut Team, &mut Kept);

fn add(a: usize, b: usize) -> usize {
    a + b
}

fn ranks(team: &Team) -> Vec<usize> {
    (0..team.size()).collect()
}

/// One or two words.
fn part(rank: usize) -> &'static [u64] {
    &[7, 8][rank % 2..]
}

fn parts(team: &Team) -> Vec<&'static [u64]> {
    (0..team.size()).map(part).collect()
}

const CALLS: [(&str, Call); 16] = [
    ("`barrier`", |team, _| team.barrier()),
    ("`broadcast`", |team, _| assert_eq!(team.broadcast(team.rank(), 5), 5)),
    ("`scatter`", |team, _| assert_eq!(team.scatter(&ranks(team), 0), team.rank())),
    ("`gather`", |team, _| assert!(team.gather(team.rank(), 0).is_none_or(|all| all == ranks(team)))),
    ("`all_gather`", |team, _| assert!(team.all_gather(team.rank()) == ranks(team))),
    ("`all_to_all`", |team, _| assert!(team.all_to_all(&ranks(team)) == vec![team.rank(); team.size()])),
    ("`all_reduce`", |team, _| assert_eq!(team.all_reduce(1, add), team.size())),
    ("`all_reduce_slice` of 1 KiB", |team, _| {
        let mut values = [1; 128];
        team.all_reduce_slice(&mut values, add);
        assert_eq!(values, [team.size(); 128]);
    }),
    ("`inclusive_scan`", |team, _| assert_eq!(team.inclusive_scan(1, add), team.rank() + 1)),
    ("`scatter_varying`", |team, _| assert_eq!(team.scatter_varying(&parts(team), 0), part(team.rank()))),
    ("`gather_varying`", |team, _| {
        assert!(team.gather_varying(part(team.rank()), 0).is_none_or(|all| all == parts(team)))
    }),
    ("`all_gather_varying`", |team, _| assert!(team.all_gather_varying(part(team.rank())) == parts(team))),
    ("`all_to_all_varying`", |team, _| {
        assert!(team.all_to_all_varying(&parts(team)) == vec![part(team.rank()); team.size()])
    }),
    ("`split`", |team, kept| kept.team = team.split(Some(team.rank() as u32 % 2), 0).unwrap()),
    ("`alloc`", |team, kept| kept.array = Some(team.alloc_each(1).unwrap())),
    ("`barrier` after dropping an array", |team, kept| {
        kept.array = None;
        team.barrier();
    }),
];

/// What one PE has counted.
struct Counts {
    requests: usize,
    /// Its bytes at the start and after the calls, and those that its node shares.
    bytes: [isize; 3],
    /// The rounds and messages of each call.
    calls: [[u64; 2]; CALLS.len()],
}

fn count(world: &mut Team, probe: &Probe) -> Counts {
    let (at_start, mut kept, mut start) = (HELD.get(), Kept::default(), Duration::from_secs(1));
    wait_for_time(world, start);
    let calls = CALLS.map(|(_, call)| {
        let before = probe.traffic().messages;
        call(world, &mut kept);
        let rounds = (now(world) - start).as_micros() as u64;
        start += Duration::from_secs(1);
        // What this PE still does for the others counts too.
        wait_for_time(world, start - Duration::from_millis(1));
        let messages = probe.traffic().messages - before;
        wait_for_time(world, start);
        [rounds, messages]
    });
    Counts {
        requests: probe.launcher_requests(),
        bytes: [at_start, HELD.get(), probe.shared_bytes(world) as isize],
        calls,
    }
}

/// A job, and what each of its PEs has counted.
struct Job {
    nodes: Vec<usize>,
    pes: Vec<Counts>,
}

impl Job {
    fn run(pes: usize, node_of: impl Fn(usize) -> usize) -> Self {
        let sim = Sim {
            nodes: (0..pes).map(node_of).collect(),
            network: Network::ROUNDS,
            sleeps: true,
            ..Sim::new(pes, 1, 0)
        };
        Self { pes: sim.run(count).unwrap(), nodes: sim.nodes }
    }

    fn node_count(&self) -> usize {
        self.nodes[self.nodes.len() - 1] + 1
    }

    /// The highest sum over the PEs of a node.
    fn busiest_node(&self, figure: impl Fn(&Counts) -> u64) -> u64 {
        let mut sums = vec![0; self.node_count()];
        self.nodes.iter().zip(&self.pes).for_each(|(&node, counts)| sums[node] += figure(counts));
        sums.into_iter().max().unwrap()
    }

    fn requests(&self) -> f64 {
        self.busiest_node(|counts| counts.requests as u64) as f64
    }

    /// A message is freed by another thread than the one that made it, so only the mean means anything.
    fn bytes(&self, which: usize) -> f64 {
        self.pes.iter().map(|counts| counts.bytes[which]).sum::<isize>() as f64 / self.pes.len() as f64
    }
}

/// Prints a row, and says whether the docs have it.
fn has_row(name: &str, cells: impl Iterator<Item = String>) -> bool {
    let row = cells.fold(format!("| {name} |"), |row, cell| format!("{row} {cell} |"));
    println!("{row}");
    DOCS.lines().any(|line| line == row)
}

/// The same for sizes, which the docs give in KiB to within a tenth.
fn has_sizes(name: &str, sizes: &[f64]) -> bool {
    has_row(name, sizes.iter().map(|bytes| format!("{:.0}", bytes / 1024.0)));
    let row = DOCS.lines().find_map(|line| line.strip_prefix(&format!("| {name} |"))).unwrap_or_default();
    let cells: Vec<f64> = row.split('|').filter_map(|cell| cell.trim().parse().ok()).collect();
    cells.len() == sizes.len()
        && cells.iter().zip(sizes).all(|(kib, bytes)| (bytes / 1024.0 - kib).abs() <= 0.1 * kib)
}

#[test]
fn requests_tables_rounds_and_messages_are_as_the_docs_say() {
    let blocks =
        [1, 16, 128].into_iter().flat_map(|each| [256, 1024].map(|pes| Job::run(pes, |pe| pe / each)));
    let jobs: Vec<Job> = blocks.chain([Job::run(1024, |pe| pe % 8)]).collect();

    let mut is_true =
        has_row("Launcher requests of a node", jobs.iter().map(|job| job.requests().to_string()));
    for (which, name) in
        ["KiB of a PE at the start", "KiB of a PE after the calls below", "KiB that a node shares"]
            .iter()
            .enumerate()
    {
        is_true &= has_sizes(name, &jobs.iter().map(|job| job.bytes(which)).collect::<Vec<_>>());
    }
    for (call, (name, _)) in CALLS.iter().enumerate() {
        let cell = |job: &Job| {
            let rounds = job.pes.iter().map(|counts| counts.calls[call][0]).max().unwrap();
            format!("{rounds} / {}", job.busiest_node(|counts| counts.calls[call][1]))
        };
        is_true &= has_row(name, jobs.iter().map(cell));
    }

    for pair in jobs.chunks_exact(2) {
        let [small, large] = [0, 1].map(|index| pair[index].requests() / pair[index].node_count() as f64);
        assert!(large <= small, "a node's requests grow faster than the nodes");
    }
    // From 2 and 8 nodes of 128 to 1,000, along a straight line.
    let project = |figure: &dyn Fn(&Job) -> f64| {
        figure(&jobs[5]) + (figure(&jobs[5]) - figure(&jobs[4])).max(0.0) * 992.0 / 6.0
    };
    let (own, shared) = (project(&|job| job.bytes(0)), project(&|job| job.bytes(2)));
    is_true &=
        has_row("Launcher requests of a node", [format!("{:.0}", project(&Job::requests))].into_iter());
    is_true &= has_sizes("KiB of tables for a PE, with its share of the node's", &[own + shared / 128.0]);
    assert!(own + shared / 128.0 < f64::from(2 << 20));
    assert!(is_true, "docs/scale.md differs from the rows above");
}
