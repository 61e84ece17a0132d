//! Who is in a team, and the tables through which the inlined path reaches them.

use crate::pe::Pe;
use crate::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// For each member, the start of its segment. Null sends an operation out of line.
pub(crate) type Bases = [AtomicPtr<u8>];

pub(crate) struct Members {
    pub pe: Arc<Pe>,
    /// No other team or array of the job has it.
    pub id: u64,
    pub rank: usize,
    /// Each member's rank in the world.
    pub world: Arc<[u32]>,
    /// The ranks, in the order of the members' ranks in the world.
    by_world: Box<[u32]>,
    /// For puts and gets, and for atomics.
    pub bases: Box<Bases>,
    pub atomic_bases: Box<Bases>,
}

impl Members {
    /// `world` includes this PE.
    pub fn new(pe: &Arc<Pe>, id: u64, world: Arc<[u32]>) -> Arc<Self> {
        let mut by_world: Box<[u32]> = (0..world.len() as u32).collect();
        by_world.sort_unstable_by_key(|&rank| world[rank as usize]);
        let table = || world.iter().map(|_| AtomicPtr::default()).collect();
        let rank = world.iter().position(|&member| member as usize == pe.rank).expect("this PE is a member");
        let members = Arc::new(Self {
            pe: pe.clone(),
            id,
            rank,
            by_world,
            bases: table(),
            atomic_bases: table(),
            world,
        });
        let mut tables = pe.tables.0.lock();
        if tables.len() == tables.capacity() {
            // Leaving room for as many again keeps the cost of these sweeps constant for each team.
            tables.retain(|members| members.strong_count() > 0);
            let live = tables.len();
            tables.reserve(live);
        }
        tables.push(Arc::downgrade(&members));
        members.fill_tables();
        members
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.world.len()
    }

    /// The rank in this team of a PE of the world.
    pub fn rank_of(&self, pe: usize) -> Option<usize> {
        let found = self.by_world.binary_search_by_key(&pe, |&rank| self.world[rank as usize] as usize);
        found.ok().map(|index| self.by_world[index] as usize)
    }

    fn fill_tables(&self) {
        let pe = &self.pe;
        let inline = !pe.counters.are_on() && !pe.finished.load(Relaxed);
        for (rank, &member) in self.world.iter().enumerate() {
            let base = pe.neighbour(member as usize).filter(|_| inline).map(|index| pe.segments.base(index));
            self.bases[rank].store(base.unwrap_or_default(), Relaxed);
            self.atomic_bases[rank].store(base.filter(|_| pe.has_cpu_atomics()).unwrap_or_default(), Relaxed);
        }
    }
}

/// The tables of all of a PE's teams.
#[derive(Default)]
pub(crate) struct Tables(Mutex<Vec<Weak<Members>>>);

impl Tables {
    /// Opens or closes the inlined path, after counting has been switched or the job has ended.
    pub fn refresh(&self) {
        self.0.lock().iter().filter_map(Weak::upgrade).for_each(|members| members.fill_tables());
    }
}
