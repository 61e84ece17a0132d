//! `PGAS_TUNING`, and the rules that hold whatever the model says.

use crate::{SHM, TCP};
use pgas::logp::Model;
use pgas::prelude::*;
use pgas::upc::{IN_ALLSYNC, IN_MYSYNC, IN_NOSYNC, Mode, OUT_ALLSYNC, OUT_MYSYNC};
use pgas_collectives::tuning::{Algorithm, Machine, Operation};
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::{call, support};

/// L and g(m) in seconds, with no overheads.
fn made_up(latency: f64, empty: f64, mebibyte: f64) -> Model {
    let rows = format!("0 0 0 0 0 0 0 0 {empty}\n0 1048576 0 0 0 0 0 0 {mebibyte}\n");
    format!("# LogP network performance data:\n# Latency = {latency}\n{rows}").parse().unwrap()
}

#[pgas::test(pes = 5, on = [one_node, mixed], env = [("PGAS_TUNING", TCP)])]
fn every_pe_and_team_has_the_model_of_pgas_tuning(world: &mut Team) {
    let mut half = world.split(Some(world.rank() as u32 % 2), 0).unwrap().unwrap();
    let model = support::collective(&mut half, call!("look()"), |comm| comm.tuning().cloned());
    assert_eq!(model, Model::load(TCP).ok());
    for len in [1, 100, 100_000] {
        let mut values = vec![world.rank(); len];
        world.all_reduce_slice(&mut values, |a, b| a + b);
        assert_eq!(values, vec![10; len]);
    }
}

#[pgas::test(pes = 3, on = one_node, env = [("PGAS_TUNING", "/dev/null")],
    fails_with = "PGAS_TUNING: /dev/null: line 1: the file is cut short")]
fn a_bad_tuning_file_stops_the_job_from_starting(_: &mut Team) {}

#[test]
fn the_model_that_only_pe_0_has_changes_the_algorithm_on_all() {
    let sent = |model: Model| {
        let run = Sim { network: Network::ROUNDS, ..Sim::new(8, 1, 0) }.run(|world, probe| {
            support::tune(world, (world.rank() == 0).then_some(&model));
            let before = probe.traffic().messages;
            let expected: Vec<_> = (0..8).map(|from| [from, world.rank()]).collect();
            let outgoing: Vec<_> = (0..8).map(|to| [world.rank(), to]).collect();
            assert_eq!(world.all_to_all(&outgoing), expected);
            probe.traffic().messages - before
        });
        run.unwrap()
    };
    assert_eq!(sent(made_up(1e-3, 0.0, 1e-3)), [3; 8], "a long latency calls for log P rounds");
    assert_eq!(sent(made_up(0.0, 0.0, 1.0)), [7; 8], "a thin link calls for the fewest bytes");
}

#[test]
fn no_model_makes_a_weak_sync_mode_wait_for_strangers() {
    let models =
        [Model::load(SHM).unwrap(), made_up(1.0, 0.0, 0.0), made_up(0.0, 0.0, 1.0), made_up(0.0, 0.0, 0.0)];
    for model in models.iter().map(Some).chain([None]) {
        for (pes, nodes) in [(3, 1), (4, 4), (16, 1)] {
            let choice =
                |operation, bytes, mode| Machine::new(model, pes, nodes).choice(operation, bytes, Some(mode));
            for operation in [Operation::Broadcast, Operation::Scatter, Operation::Gather, Operation::Permute]
            {
                assert_eq!(choice(operation, 8, IN_NOSYNC | OUT_MYSYNC), Algorithm::Direct);
                assert_ne!(choice(operation, 200, IN_MYSYNC | OUT_MYSYNC), Algorithm::Direct);
                for mode in Mode::all().filter(|&mode| mode != IN_ALLSYNC | OUT_ALLSYNC) {
                    assert!(matches!(
                        choice(operation, 1 << 20, mode),
                        Algorithm::Direct | Algorithm::Linear
                    ));
                }
            }
        }
    }
}

#[test]
fn every_case_has_a_choice_with_a_finite_time() {
    let models = [Model::load(SHM).unwrap(), made_up(86_400.0, 86_400.0, 0.0), made_up(0.0, 0.0, 0.0)];
    for model in models.iter().map(Some).chain([None]) {
        for (pes, nodes) in
            [(1, 1), (2, 1), (2, 2), (5, 3), (7, 7), (1 << 20, 1), (1_000_000, 7813), (1 << 20, 1 << 20)]
        {
            let machine = Machine::new(model, pes, nodes);
            for bytes in [0, 1, 48, 49, 257, 20_000, 1 << 40] {
                for operation in Operation::ALL {
                    for mode in Mode::all().map(Some).chain([None]) {
                        let time =
                            machine.time(operation, machine.choice(operation, bytes, mode), bytes, mode);
                        assert!(
                            (0.0..f64::INFINITY).contains(&time),
                            "{operation:?} of {bytes} on {pes}: {time}"
                        );
                    }
                }
                assert!(
                    (0.0..f64::INFINITY).contains(&machine.exchange_time(machine.protocol(bytes), bytes))
                );
            }
        }
    }
}
