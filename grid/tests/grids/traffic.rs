//! What goes over the network.

use pgas::grid::{self, Edge, Ghosts, Grid, Layout};
use pgas_runtime::sim::{Network, Sim};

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
