//! Random sequences of allocation, drop and split on overlapping teams, against a serial model.
//!
//! Every PE draws the whole sequence, and takes part in the steps of its own teams. Members drop an array or a team at
//! different steps. Each array holds a stamp of its own, which another array in the same memory would overwrite.

use crate::model::{Random, assert_holds, for_seeds};
use crate::teams::assert_members;
use pgas::prelude::*;

everywhere! {
    pes = [1, 2, 5];
    arrays_keep_apart_and_all_memory_comes_back,
}

/// A team or an array: what every PE knows of it, and the thing itself on those that still have it.
struct Entry<T> {
    /// Ranks in the world.
    members: Vec<usize>,
    /// Whether no member has dropped it.
    intact: bool,
    mine: Option<T>,
}

impl<T> Entry<T> {
    /// Has about two in three of the PEs drop it.
    fn drop_on_some(&mut self, random: &mut Random, me: usize) {
        self.intact = false;
        if Random(random.word() ^ me as u64).below(3) > 0 {
            self.mine = None;
        }
    }
}

fn run(world: &mut Team, random: &mut Random) -> pgas::Result<()> {
    let (me, handle) = (world.rank(), world.handle());
    let everyone = Vec::from_iter(0..world.size());
    let mut teams = vec![Entry { members: everyone, intact: true, mine: world.split(Some(0), 0)? }];
    // Each with its team and its contents.
    let mut arrays: Vec<(Entry<Shared<u64>>, usize, Vec<u64>)> = Vec::new();
    for stamp in 1..=60 {
        let usable = Vec::from_iter((0..teams.len()).filter(|&team| teams[team].intact));
        let number = usable[random.below(usable.len())];
        let Entry { members, mine: team, .. } = &mut teams[number];
        match random.below(10) {
            0 | 1 => {
                let choices =
                    Vec::from_iter(members.iter().map(|&pe| (pe, random.below(5) / 2, random.below(3))));
                let mut child = None;
                if let Some(team) = team {
                    let (_, color, key) = choices[team.rank()];
                    child = team.split((color < 2).then_some(color as u32), key as i64)?;
                }
                for color in 0..2 {
                    let mut chosen = Vec::from_iter(choices.iter().filter(|choice| choice.1 == color));
                    chosen.sort_by_key(|choice| choice.2);
                    let members = Vec::from_iter(chosen.iter().map(|choice| choice.0));
                    let mut mine = child.take_if(|_| members.contains(&me));
                    assert_eq!(mine.is_some(), members.contains(&me));
                    mine.iter_mut().try_for_each(|team| assert_members(team, &handle, &members))?;
                    teams.push(Entry { intact: !members.is_empty(), members, mine });
                }
                assert!(child.is_none());
            }
            2..=5 => {
                let (len, dist) = (random.size(5000), random.dist(members.len()));
                let (writer, mut mine) = (random.below(members.len()), None);
                if let Some(team) = team {
                    let array = mine.insert(team.alloc(len, dist)?);
                    assert_holds(team, array, &vec![0; len]);
                    // This may still be on its way when the array is dropped.
                    team.enter(array.as_window()).fill(0, if team.rank() == writer { len } else { 0 }, stamp);
                }
                arrays.push((
                    Entry { members: members.clone(), intact: true, mine },
                    number,
                    vec![stamp; len],
                ));
            }
            6 if number > 0 => teams[number].drop_on_some(random, me),
            _ if arrays.is_empty() => {}
            _ => {
                let chosen = random.below(arrays.len());
                arrays[chosen].0.drop_on_some(random, me);
            }
        }
    }
    for (array, team, contents) in &mut arrays {
        let whole = array.intact && teams[*team].intact;
        if let (true, Some(array), Some(team)) = (whole, &mut array.mine, &mut teams[*team].mine) {
            assert_holds(team, array, contents);
        }
    }
    Ok(())
}

/// Where an array goes that is larger than everything in a sequence. Any block that is left over pushes it on.
fn first_free_address(world: &mut Team) -> pgas::Result<usize> {
    world.barrier();
    let mut probe = world.alloc_each::<u8>(1_900_000)?;
    Ok(world.enter(probe.as_local()).as_ptr().addr())
}

fn arrays_keep_apart_and_all_memory_comes_back(world: &mut Team) -> pgas::Result<()> {
    let before = first_free_address(world)?;
    for_seeds(world, 5, run)?;
    assert_eq!(first_free_address(world)?, before);
    Ok(())
}
