//! What the expected values come from: elements dealt out by hand, and numbers that every PE draws alike.

use pgas::prelude::*;

/// Each PE's global indices, in order.
pub fn deal(len: usize, dist: Dist, pes: usize) -> Vec<Vec<usize>> {
    let (mut pe, block) = match dist {
        Dist::Blocked => (0, len.div_ceil(pes)),
        Dist::Cyclic => (0, 1),
        Dist::BlockCyclic(block) => (0, block),
        Dist::On(pe) => (pe, len),
        other => panic!("the model does not know {other:?}"),
    };
    let mut parts = vec![Vec::new(); pes];
    for index in 0..len {
        parts[pe].push(index);
        if (index + 1) % block == 0 {
            pe = (pe + 1) % pes;
        }
    }
    parts
}

/// One distribution of each kind.
pub fn dists(world: &Team) -> [Dist; 4] {
    [Dist::Blocked, Dist::Cyclic, Dist::BlockCyclic(3), Dist::On(world.size() - 1)]
}

/// An array whose elements hold their indices.
pub fn numbered(world: &mut Team, len: usize, dist: Dist) -> pgas::Result<Shared<u64>> {
    let mut array = world.alloc(len, dist)?;
    let indices = &deal(len, dist, world.size())[world.rank()];
    world.enter(array.as_local()).iter_mut().zip(indices).for_each(|(slot, &index)| *slot = index as u64);
    Ok(array)
}

/// Panics unless the array holds `expected`. Each PE looks at its own part, so no transfer can hide another's fault.
#[track_caller]
pub fn assert_holds<T: Pod + PartialEq + std::fmt::Debug>(
    world: &mut Team,
    array: &mut Shared<T>,
    expected: &[T],
) {
    let layout = array.layout();
    let indices = &deal(expected.len(), layout.dist(), world.size())[world.rank()];
    let mine = world.enter(array.as_local());
    assert_eq!(mine.len(), indices.len(), "{layout:?}");
    for (value, &index) in mine.iter().zip(indices) {
        assert_eq!(*value, expected[index], "element {index} of {layout:?}");
    }
}

/// Steele, Lea and Flood's SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.word() as usize % bound
    }

    /// From 0 to `most`, with small numbers as likely as large ones.
    pub fn size(&mut self, most: usize) -> usize {
        let bits = self.below((most + 1).ilog2() as usize + 2);
        self.below((most + 1).min(2 << bits))
    }

    pub fn dist(&mut self, pes: usize) -> Dist {
        [Dist::Blocked, Dist::Cyclic, Dist::BlockCyclic(1 + self.size(200)), Dist::On(self.below(pes))]
            [self.below(4)]
    }
}

/// Says which seed was being tried, if that panics.
struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the program's seed was {}", self.0);
        }
    }
}

/// Runs `case` with `count` seeds, which differ with the size of the team.
pub fn for_seeds(
    world: &mut Team,
    count: u64,
    case: impl Fn(&mut Team, &mut Random) -> pgas::Result<()>,
) -> pgas::Result<()> {
    // Lets a panic unwind as far as the seed.
    world.end_job_on_panic(false);
    let first = 1000 * world.size() as u64;
    (first..first + count).map(Seed).try_for_each(|seed| case(world, &mut Random(seed.0)))
}
