//! Random programs in the simulator, against the [model](super::model).

use super::model::{self, LINES, MAX_STEPS, Op, PES, Program, Step};
use pgas::prelude::*;
use pgas_runtime::sim::Sim;

#[derive(Clone, Copy)]
struct Views<'a> {
    cells: Window<'a, u64>,
    flags: Atomics<'a, u64>,
}

#[track_caller]
fn access(Views { cells, flags }: Views<'_>, Step { op, target, element, flag, .. }: Step) {
    match op {
        Op::Put => cells.put((target, element), 1),
        Op::Get => _ = cells.get((target, element)),
        _ => cells.put_signal((target, element), &[1], flags, (target, flag), Signal::Set(1)),
    }
}

const FIRST_LINE: usize = line!() as usize + 2;
const ACCESSES: [fn(Views<'_>, Step); LINES] = [
    |views, step| access(views, step),
    |views, step| access(views, step),
    |views, step| access(views, step),
    |views, step| access(views, step),
    |views, step| access(views, step),
    |views, step| access(views, step),
    |views, step| access(views, step),
    |views, step| access(views, step),
];

fn run(world: &mut Team, program: &Program) {
    let (mut cells, mut flags) = (world.alloc_each(2).unwrap(), world.alloc_each(MAX_STEPS).unwrap());
    let (cells, flags) = world.enter((cells.as_window(), flags.as_atomics()));
    for &step in &program.steps {
        match step.op {
            Op::Barrier => world.barrier(),
            Op::Sync => _ = world.all_reduce(1, u8::max),
            _ if step.pe != world.rank() => {}
            Op::Fence => cells.fence(),
            Op::Quiet => cells.quiet(),
            Op::QuietToward => cells.quiet_toward(step.target),
            Op::Tell => flags.store((step.target, step.flag), 1),
            Op::Wait => _ = flags.wait_until(step.flag, |flag| flag == 1),
            _ => ACCESSES[step.line](Views { cells, flags }, step),
        }
    }
}

pub fn programs_agree_with_the_model() {
    model::compare(600, false, FIRST_LINE, |program, seed| {
        let sim = Sim { checks_races: true, ..Sim::new(PES, 1 + seed as usize / 12 % PES, seed) };
        sim.run(|world, _| run(world, program)).err().map_or(String::new(), |failure| failure.cause)
    });
}
