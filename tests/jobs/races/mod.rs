//! `PGAS_CHECK=races`.

mod cases;
mod model;
mod random;
mod reports;

use crate::harness::Launcher::{Oshrun, PgasRun};
use crate::harness::{Program, Sandbox, Suite, pe};
use pgas::prelude::*;

pub const PROGRAMS: &[Program] =
    &[("race_cases", cases::all), ("many_ranges", many_ranges), ("race_and_panic", race_and_panic)];

pub fn tests(suite: &mut Suite) {
    for nodes in [1, 2, 3] {
        suite.add(format!("races::each_is_reported_and_no_twin_is::{nodes}_nodes"), move |sandbox| {
            let run = |version| {
                sandbox
                    .job(PgasRun, 3)
                    .nodes(nodes)
                    .env("PGAS_CHECK=races")
                    .program("race_cases")
                    .args(&[version])
                    .run()
            };
            let racy = run("racy");
            assert_eq!(reports::check_cases(&racy.stdout, &racy.stderr), cases::COUNT);
            racy.has_status(66).check(
                racy.stderr.contains(&format!("{} races were found", cases::COUNT)),
                "there is no count",
            );
            run("fixed").was_clean();
        });
    }
    suite.add("races::another_launcher_gets_the_status", |sandbox| {
        sandbox
            .job(Oshrun, 3)
            .env("PGAS_CHECK=races")
            .program("race_cases")
            .args(&["racy"])
            .run()
            .has_status(66);
    });
    suite.add_heavy("races::random_programs_agree_with_the_model", |_| {
        random::programs_agree_with_the_model()
    });
    suite.add("races::barriers_bound_the_memory_and_the_limit_is_reported", limit);
    suite.add("races::a_race_is_reported_before_the_failure_that_it_causes", |sandbox| {
        let outcome =
            sandbox.job(PgasRun, 3).nodes(2).env("PGAS_CHECK=races").program("race_and_panic").run();
        outcome
            .has_status(101)
            .check(reports::reports(&outcome.stderr).len() == 1, "the race is not reported");
    });
}

/// Each PE puts to 100 separate places, in 200 rounds that have new ones.
#[pgas::main]
fn many_ranges(world: &mut Team) -> pgas::Result<()> {
    let (mut array, has_barriers) = (world.alloc_each::<u8>(40_000)?, pe::argument() == "barriers");
    let (window, next) = (world.enter(array.as_window()), (world.rank() + 1) % world.size());
    for round in 0..200 {
        (0..100).for_each(|n| window.put((next, 200 * round + 2 * n), 1));
        has_barriers.then(|| world.barrier());
    }
    Ok(())
}

fn limit(sandbox: &Sandbox) {
    let job = || {
        sandbox
            .job(PgasRun, 3)
            .nodes(2)
            .env("PGAS_CHECK=races")
            .env("PGAS_CHECK_LIMIT=2000")
            .program("many_ranges")
    };
    job().args(&["barriers"]).run().was_clean();
    job()
        .args(&["none"])
        .run()
        .succeeded()
        .reported(1, &["the check for races has stopped", "more than 2000"]);
}

#[pgas::main]
fn race_and_panic(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u8>(1)?;
    let window = world.enter(array.as_window());
    (world.rank() == 1).then(|| window.put(0, 1));
    world.all_reduce(1, u8::max);
    assert!(world.rank() != 2 || window.get(0) == 2, "on purpose");
    world.barrier();
    Ok(())
}
