//! Grids against a serial model: for many seeds in the simulator, and for a few on real PEs.

mod boxes;
mod files;
mod ghosts;
mod layouts;
mod misuse;
mod model;
mod redistribution;
mod traffic;

use model::Rng;
use pgas::Team;
use pgas_runtime::sim::Sim;

type Property = fn(&mut Team, &mut Rng);

macro_rules! for_1_to_4_axes {
    ($module:ident::$property:ident) => {
        [$module::$property::<1>, $module::$property::<2>, $module::$property::<3>, $module::$property::<4>]
    };
}

const BOXES: [Property; 4] = for_1_to_4_axes!(boxes::transfers_match_the_model);
const GHOSTS: [Property; 4] = for_1_to_4_axes!(ghosts::updates_match_the_model);
const CONTRIBUTIONS: [Property; 4] = for_1_to_4_axes!(ghosts::contributions_match_the_model);
const REDISTRIBUTIONS: [Property; 4] = for_1_to_4_axes!(redistribution::copies_match_the_model);

/// How many jobs each property gets in the simulator. `GRID_SEEDS` asks for more.
fn seeds() -> u64 {
    std::env::var("GRID_SEEDS").map_or(16, |seeds| seeds.parse().expect("GRID_SEEDS is a number"))
}

fn check(team: &mut Team, properties: &[Property], seed: u64, cases: usize) {
    let mut rng = Rng(seed);
    for _ in 0..cases {
        properties.iter().for_each(|property| property(team, &mut rng));
    }
}

fn simulate(properties: &[Property]) {
    for seed in 0..seeds() {
        let mut rng = Rng(!seed);
        let pes = [1, 2, 3, 4, 6, 7, 8, 12][seed as usize % 8];
        let sim = Sim::new(pes, 1 + rng.below(pes), rng.below(1 << 30) as u64);
        sim.run(|world, _| check(world, properties, seed, 3)).unwrap();
    }
}

#[test]
fn any_box_is_got_put_and_accumulated() {
    simulate(&BOXES);
}

#[test]
fn ghosts_are_copies_of_their_cells() {
    simulate(&GHOSTS);
}

#[test]
fn contributions_reach_their_cells() {
    simulate(&CONTRIBUTIONS);
}

#[test]
fn redistributions_move_every_cell() {
    simulate(&REDISTRIBUTIONS);
}

#[pgas::test(pes = [3, 4])]
fn all_of_it_holds_on_real_pes_and_on_part_of_them(world: &mut Team) -> pgas::Result<()> {
    let properties = [BOXES, GHOSTS, CONTRIBUTIONS, REDISTRIBUTIONS].concat();
    check(world, &properties, 1000, 2);
    let mut half = world.split(Some(world.rank() as u32 % 2), -(world.rank() as i64))?.unwrap();
    check(&mut half, &properties, 2000 + world.rank() as u64 % 2, 1);
    boxes::large_boxes_arrive(world);
    redistribution::large_pencils_are_transposed(world);
    Ok(())
}
