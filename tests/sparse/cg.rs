//! The solver of the `npb_cg` example, on a matrix whose rows need only the PEs on either side.

#[path = "../../examples/npb_cg/solver.rs"]
mod solver;

use pgas::prelude::*;
use pgas_runtime::sim::{Network, Sim};
use solver::{Matrix, Solver};

const PES: usize = 8;
const ORDER: usize = 200;

#[test]
fn a_step_sends_one_message_to_each_neighbour_and_makes_two_sums_and_so_has_no_barrier() {
    let run = Sim { network: Network::ROUNDS, ..Sim::new(PES, 1, 0) }.run(|world, probe| {
        let [mut b, mut x] = [(); 2].map(|()| world.alloc::<f64>(ORDER, Dist::Blocked).unwrap());
        let row = |(i, _)| vec![(i, 3.0), ((i + 1) % ORDER, -1.0), ((i + ORDER - 1) % ORDER, -1.0)];
        let rows: Vec<_> = x.layout().owned().map(row).collect();
        let (mut matrix, mut solver) =
            (Matrix::new(world, &x, &rows), Solver::new(world, &x, 1e-13).unwrap());
        b.local_mut()[0] = 1.0;

        let mut messages = |work: &mut dyn FnMut(&mut Team)| {
            let before = probe.traffic().messages;
            work(world);
            probe.traffic().messages - before
        };
        messages(&mut |team| assert!(solver.solve(team, &mut matrix, &b, &mut x, 40) < 1e-12));
        let [short, long] =
            [1, 4].map(|steps| messages(&mut |team| _ = solver.solve(team, &mut matrix, &b, &mut x, steps)));
        let sum = messages(&mut |team| _ = team.all_reduce(1.0, |a: f64, b| a + b));
        assert!(messages(&mut |team| team.barrier()) > 0);
        assert_eq!(long - short, 3 * (2 + 2 * sum));
    });
    run.unwrap();
}
