//! The distributed sort, against the standard library's on one PE.

use crate::model::noise;
use pgas::prelude::*;
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support::now;
use std::cmp::Ordering;

/// A key, and the element's place before the sort.
type Element = [u32; 2];
/// One type for every call, so that the sort is compiled once.
type Compare = fn(&Element, &Element) -> Ordering;

const BY_KEY: Compare = |a, b| a[0].cmp(&b[0]);

/// Random, all equal, mostly equal, few, rising and falling.
const KEYS: [fn(usize) -> u32; 6] = [
    |index| noise([index, 0, 0]) as u32,
    |_| 7,
    |index| if noise([index, 1, 0]).is_multiple_of(10) { noise([index, 2, 0]) as u32 } else { 1 << 31 },
    |index| noise([index, 3, 0]) as u32 % 3,
    |index| index as u32,
    |index| !index as u32,
];

fn input(len: usize, key: fn(usize) -> u32) -> Vec<Element> {
    (0..len).map(|index| [key(index), index as u32]).collect()
}

/// An unstable result is right if it has the model's keys in order, and the model's elements.
fn assert_sorted(mut found: Vec<Element>, mut model: Vec<Element>, is_stable: bool) {
    model.sort_by(BY_KEY);
    if !is_stable {
        assert!(found.is_sorted_by_key(|element| element[0]));
        found.sort_by((|a, b| a.cmp(b)) as Compare);
    }
    assert!(found == model);
}

fn sort(team: &mut Team, data: &mut impl pgas::Sortable<Element>, is_stable: bool) {
    if is_stable { team.sort_by(data, BY_KEY) } else { team.sort_unstable_by(data, BY_KEY) }
}

fn check(team: &mut Team, lens: &[usize]) {
    let (me, pes) = (team.rank(), team.size());
    for (case, (len, key)) in lens.iter().flat_map(|&len| KEYS.map(|key| (len, key))).enumerate() {
        let (all, pick) =
            (input(len, key), |what: usize, bound: usize| noise([case, what, pes]) as usize % bound);
        // Even, all on the last member, or ever longer.
        let start =
            |rank: usize| [len * rank / pes, len * (rank / pes), len * rank.pow(3) / pes.pow(3)][pick(0, 3)];
        let (mut mine, is_stable) = (all[start(me)..start(me + 1)].to_vec(), pick(1, 2) == 0);
        sort(team, &mut mine, is_stable);
        assert_eq!(mine.len(), len / pes + usize::from(me < len % pes));
        assert_sorted(team.all_gather_varying(&mine).concat(), all.clone(), is_stable);

        let dists = [Dist::Blocked, Dist::Cyclic, Dist::BlockCyclic(7), Dist::On(pes / 2)];
        let mut array = match dists.get(case % 5) {
            Some(&dist) => team.alloc::<Element>(len, dist).unwrap(),
            None => team.alloc_parts(start(me + 1) - start(me)).unwrap(),
        };
        array.layout().owned().for_each(|(index, offset)| array.local_mut()[offset] = all[index]);
        team.enter(array.as_window());
        sort(team, &mut array, is_stable);
        assert_eq!(array.local_mut().len(), array.layout().part_len(me));
        assert_sorted(team.enter(array.as_frozen()).iter().collect(), all, is_stable);
    }
}

#[pgas::test(pes = [3])]
fn vectors_and_arrays_of_every_layout_equal_the_model(world: &mut Team) {
    check(world, &[0, 2, 100, 50_001]);

    let mut names = vec![[b'a' + world.rank() as u8, b'x', b'y'], *b"b12"];
    world.sort_by_key(&mut names, |name| String::from_utf8_lossy(&name[..1]).into_owned());
    assert_eq!(names.concat(), [b"axyb12", b"bxyb12", b"b12cxy"][world.rank()]);
    let mut nothings = vec![(); 3 * world.rank()];
    world.sort_unstable_by_key(&mut nothings, |()| 0);
    assert_eq!(nothings.len(), 3);
}

#[test]
fn they_do_on_a_hostile_network() {
    for (seed, (pes, per_node)) in [(1, 1), (2, 1), (7, 3)].into_iter().enumerate() {
        Sim::new(pes, per_node, seed as u64).run(|world, _| check(world, &[1, 5, 33, 64, 500])).unwrap();
    }
}

#[test]
fn no_element_is_lost_when_the_members_disagree_on_the_order() {
    let sorted = Sim::new(2, 1, 0).run(|world, _| {
        let mut mine = input(1000, KEYS[0])[500 * world.rank()..][..500].to_vec();
        world.sort_by(&mut mine, [BY_KEY, |a, b| BY_KEY(b, a)][world.rank()]);
        mine
    });
    let mut all = sorted.unwrap().concat();
    all.sort_by((|a, b| a[1].cmp(&b[1])) as Compare);
    assert!(all == input(1000, KEYS[0]));
}

#[test]
fn the_rounds_are_logarithmic_whatever_the_keys() {
    let sim = Sim { network: Network::ROUNDS, ..Sim::new(8, 1, 0) };
    let rounds = sim.run(|world, _| {
        KEYS.map(|key| {
            let mut mine = input(1 << 15, key)[world.rank() << 12..][..1 << 12].to_vec();
            let start = now(world);
            world.sort_by(&mut mine, BY_KEY);
            (now(world) - start).as_micros()
        })
    });
    // A cut between two members takes a binary search of 12 steps in each, and as many again are allowed for the draws
    // that rule out the others. A step is two all-reduces of 3 rounds.
    assert!(rounds.as_ref().unwrap().concat().iter().all(|&rounds| rounds <= 3 * 12 * 2 * 3), "{rounds:?}");
}
