//! What goes over the network.

use pgas::grid::Split::{Blocks, Cyclic};
use pgas::grid::ndarray::Array3;
use pgas::grid::{self, Edge, Ghosts, Grid, Layout};
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support::{now, wait_for_time};
use std::time::Duration;

/// Each PE on a node of its own, with a provider that works in software.
fn quiet_network(pes: usize) -> Sim {
    Sim { network: Network::ROUNDS, ..Sim::new(pes, 1, 0) }
}

#[test]
fn an_update_of_several_grids_is_one_message_to_each_neighbour() {
    const UPDATES: u64 = 10;
    let ghosts = Ghosts::new(1, Edge::Periodic);
    for (ghosts, neighbours) in [(ghosts, 8), (ghosts.without_corners(), 4)] {
        let messages = quiet_network(16).run(|world, probe| {
            let layout = Layout::blocks(world, [16, 16]);
            let mut first = Grid::<u64, 2>::with_ghosts(world, &layout, ghosts).unwrap();
            let mut second = Grid::<[u8; 3], 2>::with_ghosts(world, &layout, ghosts).unwrap();
            let mut sent_after = |updates| {
                (0..updates).for_each(|_| grid::update_ghosts(world, (&mut first, &mut second)));
                probe.traffic().messages
            };
            let before = sent_after(4);
            sent_after(UPDATES) - before
        });
        assert_eq!(messages.unwrap(), [neighbours * UPDATES; 16]);
    }
}

#[test]
fn a_box_is_one_message_to_each_owner() {
    for splits in [[Blocks, Blocks, Blocks], [Cyclic(1), Cyclic(2), Cyclic(3)]] {
        let messages = quiet_network(8).run(|world, probe| {
            let mut grid = Grid::<u64, 3>::new(world, &Layout::new(world, [16; 3], splits.clone())).unwrap();
            world.enter(grid.as_window());
            if world.rank() > 0 {
                // A barrier would send messages to rank 0.
                wait_for_time(world, now(world) + Duration::from_millis(50));
                return [0; 3];
            }
            let sent_by = |operation: &dyn Fn()| {
                wait_for_time(world, now(world) + Duration::from_millis(5));
                let before = probe.traffic().messages;
                operation();
                grid.quiet();
                probe.traffic().messages - before
            };
            let values = Array3::ones((10, 10, 10));
            let get = sent_by(&|| _ = grid.get([3..13, 3..13, 3..13]));
            [get, sent_by(&|| grid.put([3; 3], &values)), sent_by(&|| grid.accumulate([3; 3], &values))]
        });
        assert_eq!(messages.unwrap()[0], [7; 3], "{splits:?}");
    }
}
