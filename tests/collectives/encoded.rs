//! The collectives on values that serde encodes.

use crate::model::noise;
use pgas::prelude::*;
use pgas_runtime::sim::Sim;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Config {
    title: String,
    limits: BTreeMap<String, Option<f64>>,
    verbose: bool,
}

/// A third of the texts are empty.
fn text(pe: usize, len: usize) -> String {
    (0..(pe + 1) % 3 * len).map(|n| char::from(b'a' + (noise([pe, n, len]) % 26) as u8)).collect()
}

fn check(team: &mut Team, lens: impl IntoIterator<Item = usize>) {
    let (me, pes) = (team.rank(), team.size());
    let config =
        || Config { title: "Größe".into(), limits: [("dt".into(), Some(0.5))].into(), verbose: true };
    assert_eq!(
        team.broadcast_serde(if me == pes - 1 { config() } else { Config::default() }, pes - 1),
        config()
    );
    assert_eq!(team.all_reduce_serde(me != 1, |a, b| a && b), pes == 1);
    let least =
        team.all_reduce_serde((me.abs_diff(pes / 2) as f64, me), |a, b| if b.0 < a.0 { b } else { a });
    assert_eq!(least, (0.0, pes / 2));
    assert_eq!(team.all_gather_serde(()).len(), pes);

    for len in lens {
        let (all, root): (Vec<_>, _) = ((0..pes).map(|pe| text(pe, len)).collect(), len % pes);
        assert!(team.broadcast_serde(all[me].clone(), root) == all[root]);
        assert!(team.all_gather_serde(all[me].clone()) == all);
        assert!(team.all_reduce_serde(all[me].clone(), |a, b| a + &b) == all.concat());
        assert!(team.gather_serde(all[me].clone(), root) == (me == root).then_some(all));
    }
}

#[pgas::test(pes = [1, 3])]
fn values_of_any_size_arrive_in_rank_order(world: &mut Team) {
    check(world, [0, 1, 19, 39, 20_000, 300_000]);
}

#[test]
fn they_do_on_a_hostile_network() {
    // Every length around that at which a value no longer fits in its first message.
    for (seed, (pes, per_node)) in [(2, 1), (4, 4), (7, 3)].into_iter().enumerate() {
        Sim::new(pes, per_node, seed as u64).run(|world, _| check(world, (0..45).chain([70_000]))).unwrap();
    }
    Sim::new(21, 2, 3).run(|world, _| check(world, [3, 100])).unwrap();
}

#[pgas::test(pes = 2, on = one_node, fails_with = ["mismatch", "all_reduce_serde::<bool>", "all_reduce_serde::<u8>"])]
fn types_with_the_same_encoding_are_a_mismatch(world: &mut Team) {
    match world.rank() {
        0 => _ = world.all_reduce_serde(true, |a, _| a),
        _ => _ = world.all_reduce_serde(1u8, |a, _| a),
    }
}

#[derive(Serialize, Deserialize)]
enum Awkward {
    Fine,
    Untagged(Untagged),
    Skipping(#[serde(skip_serializing_if = "Option::is_none")] Option<u8>, u8),
    Unread(#[serde(skip_deserializing)] u8, u8),
    #[serde(skip)]
    Unwritable,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Number(u8),
}

#[pgas::test(pes = 3, on = one_node)]
fn a_value_that_cannot_travel_is_a_panic_that_names_its_rank_and_the_cause(world: &mut Team) {
    world.end_job_on_panic(false);
    type Make = fn() -> Awkward;
    let cases: [(Make, &str); 4] = [
        (|| Awkward::Unwritable, "encoded: its `Serialize` gave an error"),
        (|| Awkward::Untagged(Untagged::Number(1)), "decoded: it needs a format that describes itself"),
        (|| Awkward::Skipping(None, 0), "decoded: its `Deserialize` does not read what"),
        (|| Awkward::Unread(1, 2), "decoded: its `Deserialize` does not read what"),
    ];
    let calls: [fn(&mut Team, Awkward); 4] = [
        |team, value| _ = team.gather_serde(value, 0),
        |team, value| _ = team.broadcast_serde(value, 2),
        |team, value| _ = team.all_gather_serde(value),
        |team, value| _ = team.all_reduce_serde(value, |a, _| a),
    ];
    for (bad, cause) in cases {
        for (index, call) in calls.iter().enumerate() {
            let value = if world.rank() == 2 { bad() } else { Awkward::Fine };
            let panic = catch_unwind(AssertUnwindSafe(|| call(world, value))).err();
            assert_eq!(panic.is_some(), index > 0 || world.rank() == 0);
            if let Some(text) = panic.map(|panic| panic.downcast::<String>().unwrap()) {
                assert!(text.contains(&format!("Awkward` from rank 2 cannot be {cause}")), "{text}");
            }
        }
    }
}
