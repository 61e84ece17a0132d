//! Seeded patterns of messages. Any PE can work out any other's, which makes the serial model.

use pgas::sparse::Protocol;

pub const PROTOCOLS: [Protocol; 9] = [
    Protocol::Auto,
    Protocol::AllToAll,
    Protocol::ReduceScatter,
    Protocol::Accumulate,
    Protocol::Nbx,
    Protocol::Bruck { radix: 2 },
    Protocol::Bruck { radix: 3 },
    Protocol::Bruck { radix: 7 },
    Protocol::Bruck { radix: usize::MAX },
];

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn new(seed: u64, pe: usize) -> Self {
        Self(Self(Self(seed).word() ^ pe as u64).word())
    }

    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.word() as usize % bound
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    Nobody,
    AllToOne,
    AllToAll,
    /// Up to 7 destinations, which may repeat and may be the sender.
    Random,
}

impl Pattern {
    pub const ALL: [Self; 4] = [Self::Nobody, Self::AllToOne, Self::AllToAll, Self::Random];

    /// The destinations of `pe`'s messages, each with a seed for its contents.
    pub fn targets(self, seed: u64, pe: usize, pes: usize) -> Vec<(usize, u64)> {
        let mut random = Random::new(seed, pe);
        let targets: Vec<usize> = match self {
            Self::Nobody => Vec::new(),
            Self::AllToOne => vec![seed as usize % pes],
            Self::AllToAll => (0..pes).rev().collect(),
            Self::Random => (0..random.below(8)).map(|_| random.below(pes)).collect(),
        };
        targets.into_iter().map(|target| (target, random.word())).collect()
    }
}
