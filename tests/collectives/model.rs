//! What each collective on windows must leave, written out serially from UPC's definitions.

use pgas::prelude::*;
use pgas::upc::{self, Mode, NonCommFunc};
use pgas_collectives::tuning::{Algorithm, Operation};
use pgas_runtime::support::{now, wait_for_time};
use std::time::Duration;

/// A number that looks random, and that every PE can compute.
pub fn noise(words: [usize; 3]) -> u64 {
    words.into_iter().fold(1, |state: u64, word| {
        let mixed = (state ^ word as u64).wrapping_add(0x9e37_79b9).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed ^ mixed >> 29
    })
}

/// Composes two maps `x -> a x + b` on 32 bits, which is associative and not commutative. Every `a` is made odd, so
/// that no operand is forgotten.
pub fn compose(left: u64, right: u64) -> u64 {
    let [(a, b), (c, d)] = [left, right].map(|map| ((map >> 32) as u32 | 1, map as u32));
    u64::from(a.wrapping_mul(c)) << 32 | u64::from(c.wrapping_mul(b).wrapping_add(d))
}

/// Lets time pass, real or simulated.
pub fn linger(team: &Team, microseconds: u64) {
    wait_for_time(team, now(team) + Duration::from_micros(microseconds));
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Collective {
    Broadcast,
    Scatter,
    Gather,
    GatherAll,
    Exchange,
    Permute,
    AllReduce,
    Reduce,
    PrefixReduce,
}

use Collective::*;

impl Collective {
    pub const ALL: [Self; 9] =
        [Broadcast, Scatter, Gather, GatherAll, Exchange, Permute, AllReduce, Reduce, PrefixReduce];

    /// Each algorithm that can be forced on it, and `None` for its own choice.
    pub fn algorithms(self) -> impl Iterator<Item = Option<Algorithm>> {
        use Operation as O;
        let operations =
            [O::Broadcast, O::Scatter, O::Gather, O::AllGather, O::AllToAll, O::Permute, O::AllReduce];
        let algorithms = operations.get(self as usize).map_or(&[][..], |operation| operation.algorithms());
        algorithms.iter().copied().map(Some).chain([None])
    }
}

/// The arrays are dealt in blocks of this many, and each buffer starts after one.
pub const BLOCK: usize = 3;
/// What `dst` holds beforehand.
pub const UNTOUCHED: u64 = 0xdead;

/// One call, on a team that allocated both windows.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub collective: Collective,
    pub mode: Mode,
    pub len: usize,
    pub pes: usize,
    /// Decides the root, the permutation and the data.
    pub seed: usize,
}

impl Case {
    /// Arrays in which blocks of up to `len` fit.
    pub fn array(team: &mut Team, len: usize) -> Shared<u64> {
        let part = (len * team.size() + 2 * BLOCK).next_multiple_of(BLOCK);
        team.alloc(part * team.size(), Dist::BlockCyclic(BLOCK)).unwrap()
    }

    pub fn root(self) -> usize {
        noise([self.seed, 0, 1]) as usize % self.pes
    }

    fn perm(self) -> Vec<usize> {
        let mut perm: Vec<usize> = (0..self.pes).collect();
        perm.sort_by_key(|&pe| noise([self.seed, pe, 2]));
        perm
    }

    /// How much of each part the call could have any business with, and one element more.
    fn extent(self) -> usize {
        let all = matches!(self.collective, Scatter | Gather | GatherAll | Exchange);
        (self.len * if all { self.pes } else { 1 }).next_multiple_of(BLOCK) + 2 * BLOCK
    }

    fn value(self, pe: usize, offset: usize) -> u64 {
        noise([self.seed, pe, 3 + offset])
    }

    pub fn source(self, pe: usize) -> Vec<u64> {
        (0..self.extent()).map(|offset| self.value(pe, offset)).collect()
    }

    pub fn blank(self) -> Vec<u64> {
        vec![UNTOUCHED; self.extent()]
    }

    pub fn read(self, window: Window<'_, u64>, pe: usize) -> Vec<u64> {
        let mut part = self.blank();
        window.get_slice((pe, 0), &mut part);
        part
    }

    pub fn expected(self, pe: usize) -> Vec<u64> {
        let Self { len, pes, .. } = self;
        let (root, mut part) = (self.root(), self.blank());
        let block =
            |from: usize, index: usize| (0..len).map(move |n| self.value(from, BLOCK + index * len + n));
        let place = |index: usize| (index / BLOCK % pes, index / (BLOCK * pes) * BLOCK + index % BLOCK);
        let prefixes = (1..=len * pes).map(place).scan(None, |sum, (owner, offset)| {
            let value = self.value(owner, offset);
            *sum = Some(sum.map_or(value, |sum| compose(sum, value)));
            Some(((owner, offset), (*sum)?))
        });
        let written: Vec<u64> = match self.collective {
            Broadcast => block(root, 0).collect(),
            Scatter => block(root, pe).collect(),
            Gather if pe != root => Vec::new(),
            Gather | GatherAll => (0..pes).flat_map(|from| block(from, 0)).collect(),
            Exchange => (0..pes).flat_map(|from| block(from, pe)).collect(),
            Permute => block(self.perm().iter().position(|&to| to == pe).unwrap(), 0).collect(),
            AllReduce => (0..len)
                .flat_map(|n| (0..pes).map(|from| self.value(from, BLOCK + n)).reduce(compose))
                .collect(),
            Reduce => prefixes.last().filter(|_| pe == root).map(|(_, total)| total).into_iter().collect(),
            PrefixReduce => {
                prefixes
                    .filter(|((owner, _), _)| *owner == pe)
                    .for_each(|((_, offset), sum)| part[offset] = sum);
                Vec::new()
            }
        };
        part[BLOCK..][..written.len()].copy_from_slice(&written);
        part
    }

    pub fn call(self, team: &mut Team, dst: Window<'_, u64>, src: Window<'_, u64>) {
        let (Self { len, mode, pes, .. }, root, op) = (self, self.root(), NonCommFunc(compose));
        let (to, from) = ((dst, BLOCK), (src, BLOCK));
        match self.collective {
            Broadcast => upc::broadcast(team, to, from, len, root, mode),
            Scatter => upc::scatter(team, to, from, len, root, mode),
            Gather => upc::gather(team, to, from, len, root, mode),
            GatherAll => upc::gather_all(team, to, from, len, mode),
            Exchange => upc::exchange(team, to, from, len, mode),
            Permute => upc::permute(team, to, from, len, &self.perm(), mode),
            AllReduce => upc::all_reduce(team, to, from, len, op, mode),
            Reduce => upc::reduce(team, (dst, BLOCK * (pes + root)), (src, 1), len * pes, op, mode),
            PrefixReduce => upc::prefix_reduce(team, (dst, 1), (src, 1), len * pes, op, mode),
        }
    }
}
