//! A wrong call ends the job with a report that names both PEs and the line.

use pgas::prelude::*;
use pgas::remote::{self, Calls, DistMap};
use pgas_runtime::sim::Sim;
use serde::{Deserialize, Serialize};
use std::panic::Location;
use std::pin::pin;
use std::task::{Context, Waker};

/// It writes a field that it does not read.
#[derive(Serialize, Deserialize)]
struct Lopsided(u32, #[serde(skip_deserializing)] u32);

/// Postcard cannot write a map whose length is not known.
#[derive(Default, Serialize, Deserialize)]
struct Flattened {
    #[serde(flatten)]
    rest: std::collections::BTreeMap<String, u8>,
}

#[derive(Default)]
struct Faulty(Option<Team>);

#[pgas::service]
impl Faulty {
    fn divide(&self, by: u32) -> u32 {
        1 / by
    }

    fn take(&self, _: Lopsided) {}

    fn give(&self) -> Lopsided {
        Lopsided(1, 2)
    }

    fn flatten(&self, _: Flattened) {}

    fn keep(&self, _: &[u8]) {}

    fn flood(&self) -> Vec<u8> {
        vec![0; remote::MAX_MESSAGE + 1]
    }

    fn block(&mut self, all: &Calls<Self>, how: u8) {
        match how {
            0 => _ = all.on(0).divide(1).wait(),
            1 => _ = all.block_on(all.on(0).divide(1)),
            2 => all.quiesce(),
            3 => all.wait_until(|_| true),
            4 => all.local(|_| ()),
            5 => _ = pin!(all.on(0).divide(1)).poll(&mut Context::from_waker(Waker::noop())),
            _ => self.0.as_mut().unwrap().barrier(),
        }
    }

    fn stall(&self) -> () {
        std::thread::sleep(std::time::Duration::from_secs(60));
    }
}

struct Other;

#[pgas::service]
impl Other {}

/// PE 0 runs `body`, which is on the caller's line. `HERE` in a text stands for that.
#[track_caller]
fn fails_with(texts: &[&str], body: fn(&Calls<Faulty>)) {
    let main = |world: &mut Team, _: &_| {
        let mut faulty = Faulty(world.split(Some(0), 0).unwrap());
        remote::serve(world, &mut faulty, |all| (all.rank() == 0).then(|| body(all)));
    };
    let (cause, at) = (Sim::new(2, 1, 0).run(main).unwrap_err().cause, Location::caller());
    let here = format!("{}:{}:", at.file(), at.line());
    assert!(texts.iter().all(|text| cause.contains(&text.replace("HERE", &here))), "{cause}");
}

#[test]
fn a_panic_or_a_value_that_cannot_be_decoded_names_both_sides() {
    let texts = ["PE 1 panicked", "divide by zero", "in `Faulty::divide`, which PE 0 called at HERE"];
    fails_with(&texts, |all| drop(all.on(1).divide(0)));
    let texts = ["PE 1: cannot decode a `remote::failures::Lopsided`", "which PE 0 called at HERE"];
    fails_with(&texts, |all| all.on(1).take(Lopsided(1, 2)));
    let texts = ["PE 0: cannot decode a `remote::failures::Lopsided`", "reply of PE 1 to the call at HERE"];
    fails_with(&texts, |all| _ = all.on(1).give().wait());
}

#[test]
fn a_call_that_cannot_be_sent_is_refused_at_its_sender() {
    let texts = ["PE 0: the call at HERE", "cannot be sent to PE 1: it is longer than 1"];
    fails_with(&texts, |all| all.on(1).keep(&vec![0; remote::MAX_MESSAGE + 1]));
    let texts = ["PE 1: a result cannot be sent to PE 0: it is longer than 1", "PE 0 called at HERE"];
    fails_with(&texts, |all| drop(all.on(1).flood()));
    let texts = ["PE 0: the call at HERE", "to all: a `remote::failures::Flattened` cannot be serialised"];
    fails_with(&texts, |all| all.on_all().flatten(Flattened::default()));
    fails_with(&["rank 2 is out of range for a team of 2 PEs, at HERE"], |all| all.on(2).keep(&[]));
}

#[test]
fn a_wait_or_a_collective_in_a_handler_is_reported() {
    let texts =
        |call| [call, "would deadlock inside a handler", "`Faulty::block`, which PE 0 called at HERE"];
    fails_with(&texts("PE 1: `wait` at tests/remote/failures.rs"), |all| all.on(1).block(0));
    fails_with(&texts("PE 1: `block_on` at"), |all| all.on(1).block(1));
    fails_with(&texts("PE 1: `quiesce` at"), |all| all.on(1).block(2));
    fails_with(&texts("PE 1: `wait_until` at"), |all| all.on(1).block(3));
    fails_with(&texts("PE 1: `local` at"), |all| all.on(1).block(4));
    fails_with(&texts("PE 1: `.await` at tests/remote/failures.rs"), |all| all.on(1).block(5));
    let texts = ["PE 1: a handler may not call a collective", "which PE 0 called at HERE"];
    fails_with(&texts, |all| all.on(1).block(6));
    fails_with(&["PE 0: `flush` at HERE", "would deadlock"], |all| all.local(|_| all.flush()));
    fails_with(&["PE 0: `quiesce` at HERE", "another member has left the scope"], |all| all.quiesce());
}

#[test]
fn a_map_is_refused_on_another_team() {
    let main = |world: &mut Team, _: &_| {
        let mut reversed = world.split(Some(0), -(world.rank() as i64)).unwrap().unwrap();
        DistMap::<u64, u64>::new(world).len(&mut reversed)
    };
    assert!(Sim::new(2, 1, 0).run(main).unwrap_err().cause.contains("the map was made for"));
}

#[pgas::test(pes = 3, on = mixed, fails_with = [
    "attempt to divide by zero",
    "PE 2 panicked at tests/remote/failures.rs",
    "in `Faulty::divide`, which PE 1 called at tests/remote/failures.rs",
])]
fn a_panic_on_a_real_process_names_the_caller_by_its_rank_in_the_world(world: &mut Team) {
    let mut reversed = world.split(Some(0), -(world.rank() as i64)).unwrap().unwrap();
    remote::serve(&mut reversed, &mut Faulty(None), |all| all.on(0).divide(all.rank() as u32 ^ 1).wait());
}

#[pgas::test(pes = 2, on = one_node, fails_with = [
    "PE 0 called remote::serve::<remote::failures::Faulty>(..) at tests/remote/failures.rs",
    "PE 1 called remote::serve::<remote::failures::Other>(..) at tests/remote/failures.rs",
])]
fn members_that_serve_different_types_are_a_mismatch(world: &mut Team) {
    match world.rank() {
        0 => _ = remote::serve(world, &mut Faulty(None), |all| all.on(1).divide(1).wait()),
        _ => remote::serve(world, &mut Other, |_| ()),
    }
}

#[pgas::test(pes = 2, on = one_node, env = [("PGAS_TIMEOUT", "1")], fails_with = [
    "called wait at tests/remote/failures.rs",
    "after it had called remote::serve::<remote::failures::Faulty>(..)",
])]
fn the_stall_report_shows_a_wait_for_a_reply(world: &mut Team) {
    remote::serve(world, &mut Faulty(None), |all| (all.rank() == 0).then(|| all.on(1).stall().wait()));
}
