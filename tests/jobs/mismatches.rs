//! PEs that disagree on a collective get one report, which shows both sides and where each is in the program.

use crate::harness::Launcher::{self, *};
use crate::harness::{Outcome, Program, Suite, pe};
use pgas::prelude::*;
use pgas::upc::{self, IN_ALLSYNC, IN_MYSYNC, OUT_ALLSYNC};

pub const PROGRAMS: &[Program] = &[("disagree", disagree)];

/// What the PEs disagree on, what the report says of the others and of the odd one, and what is on those lines here.
type Case = (&'static str, [&'static str; 2], [&'static str; 2]);

const CASES: &[Case] = &[
    ("operation", ["barrier()", "all_reduce::<u64>"], ["barrier()", "all_reduce("]),
    ("array", ["enter(array #1.as_local())", "enter(array #2.as_local())"], ["a.as_local", "b.as_local"]),
    ("phase", ["array #1.as_window()", "array #1.as_frozen()"], ["a.as_window", "a.as_frozen"]),
    ("type", ["all_reduce::<i32>", "all_reduce::<f32>"], ["1i32", "1f32"]),
    ("length", ["(len = 3, root = 0)", "(len = 2, root = 0)"], ["[0u8; 3]", "[0u8; 2]"]),
    (
        "allocation",
        ["alloc::<u64>(8, Dist::Blocked)", "alloc::<u64>(8, Dist::Cyclic)"],
        ["Blocked", "Cyclic"],
    ),
    // Each waits for the other.
    ("root", ["root = 3)", "root = 1)"], ["(7u8, odd)", "(7u8, 1)"]),
    // Nobody waits, and nothing follows.
    ("last_root", ["root = 0)", "root = 3)"], ["(9u8, 0)", "(9u8, odd)"]),
    ("mode", ["IN_ALLSYNC", "IN_MYSYNC"], ["IN_ALLSYNC", "IN_MYSYNC"]),
    ("window", ["upc::broadcast", "upc::broadcast"], ["(a, 1)", "(b, 1)"]),
    ("pending", ["barrier()", "start_all_reduce"], ["barrier()", "start_all_reduce"]),
    ("subteam", ["barrier()", "all_gather::<u8>"], ["team.barrier()", "team.all_gather"]),
    ("last_on_subteam", ["root = 0)", "root = 1)"], ["(5u8, 0)", "(5u8, 1)"]),
    ("early_return", ["barrier()", "returned from main, after it had called"], ["barrier()", "world.enter"]),
];

/// The PE that differs, of five.
const ODD: usize = 3;

pub fn tests(suite: &mut Suite) {
    let everywhere = CASES.iter().flat_map(|case| [1, 2, 5].map(|nodes| (case, PgasRun, nodes)));
    let foreign = Launcher::ALL.into_iter().filter(|by| !by.is_ours()).map(|by| (&CASES[0], by, 2));
    for (case, launcher, nodes) in everywhere.chain(foreign) {
        suite.add(format!("mismatches::{}::{launcher:?}::{nodes}_nodes", case.0), move |sandbox| {
            check(&sandbox.job(launcher, 5).nodes(nodes).program("disagree").args(&[case.0]).run(), case);
        });
    }
}

fn check(outcome: &Outcome, &(name, calls, code): &Case) {
    outcome.failed().reported(1, &["mismatch", if name == "window" { "differ in the arrays" } else { "" }]);
    let sides: Vec<&str> = outcome.stderr.lines().filter(|line| line.starts_with("  PE ")).collect();
    let is_odd = |side: &str| side.starts_with(&format!("  PE {ODD} "));
    outcome.check(sides.len() == 2 && is_odd(sides[0]) != is_odd(sides[1]), "it does not show both sides");
    for side in sides {
        let (call, code) = (calls[usize::from(is_odd(side))], code[usize::from(is_odd(side))]);
        outcome.check(side.contains(call), &format!("a side lacks {call:?}"));
        outcome.names_line(side, include_str!("mismatches.rs"), code);
    }
}

#[pgas::main]
fn disagree(world: &mut Team) -> pgas::Result<()> {
    let (mut a, mut b) = (world.alloc_each::<u64>(2)?, world.alloc_each::<u64>(2)?);
    let mut team = world.split(Some(world.rank() as u32 % 2), 0)?.unwrap();
    let odd = ODD;
    // More calls than the history keeps come first.
    (0..200).for_each(|_| _ = world.broadcast(0u8, 0));
    let (name, is_odd) = (pe::argument(), world.rank() == ODD);
    match (name.as_str(), is_odd) {
        ("operation" | "pending", false) => world.barrier(),
        ("operation", true) => _ = world.all_reduce(1u64, u64::max),
        ("pending", true) => _ = world.start_all_reduce(1u64, u64::max).wait(),
        ("array", false) => _ = world.enter(a.as_local()),
        ("array", true) => _ = world.enter(b.as_local()),
        ("phase", false) => _ = world.enter(a.as_window()),
        ("phase", true) => _ = world.enter(a.as_frozen()),
        ("type", false) => _ = world.all_reduce(1i32, i32::max),
        ("type", true) => _ = world.all_reduce(1f32, f32::max),
        ("length", false) => world.broadcast_slice(&mut [0u8; 3], 0),
        ("length", true) => world.broadcast_slice(&mut [0u8; 2], 0),
        ("allocation", false) => _ = world.alloc::<u64>(8, Dist::Blocked)?,
        ("allocation", true) => _ = world.alloc::<u64>(8, Dist::Cyclic)?,
        ("root", false) => _ = world.broadcast(7u8, odd),
        ("root", true) => _ = world.broadcast(7u8, 1),
        ("last_root", false) => _ = world.broadcast(9u8, 0),
        ("last_root", true) => _ = world.broadcast(9u8, odd),
        ("subteam", false) => team.barrier(),
        ("subteam", true) => _ = team.all_gather(1u8),
        ("last_on_subteam", false) => _ = team.broadcast(5u8, 0),
        ("last_on_subteam", true) => _ = team.broadcast(5u8, 1),
        (name, _) => {
            let (a, b) = world.enter((a.as_window(), b.as_window()));
            match (name, is_odd) {
                ("mode", true) => upc::broadcast(world, (a, 1), (a, 0), 1, 0, IN_MYSYNC | OUT_ALLSYNC),
                ("window", true) => upc::broadcast(world, (b, 1), (a, 0), 1, 0, IN_ALLSYNC | OUT_ALLSYNC),
                ("early_return", true) => {}
                ("early_return", false) => world.barrier(),
                _ => upc::broadcast(world, (a, 1), (a, 0), 1, 0, IN_ALLSYNC | OUT_ALLSYNC),
            }
        }
    }
    Ok(())
}
