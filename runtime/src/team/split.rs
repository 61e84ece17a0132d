//! Making teams from teams.

use super::Team;
use super::communicator::{Communicator, LAST_TAGS, SYNC_BYTES};
use super::members::Members;
use super::reserve::Reservation;
use crate::call;
use crate::error::Result;
use crate::memory::Place;
use crate::site::Site;
use crate::team::reclaim::{Block, Extent, parent};
use std::ops::Range;

impl Communicator {
    /// Part of a collective. Each member gives the ranks of its new team, in order, or none.
    fn form(&self, site: Site, ranks: &[usize]) -> Result<Option<Team>> {
        let ids = self.size() as u64;
        let request =
            Reservation { bytes: &|_| SYNC_BYTES, longest: SYNC_BYTES, align: 128, capped: false, ids };
        let (extent, first_id) = self.reserve(site, &request)?;
        let pe = &self.members.pe;
        let Some(&first) = ranks.first() else {
            pe.free(extent.range, 0);
            return Ok(None);
        };
        let members =
            Members::new(pe, first_id + first as u64, ranks.iter().map(|&r| self.world_rank(r)).collect());
        let extent = Extent {
            members: members.world.clone(),
            nodes: members.nodes.clone(),
            team: Some(members.id),
            ..extent
        };
        let origin =
            (members.world.clone(), self.history.foreign(self.history.latest()).is_none().then_some(site.at));
        let comm = Communicator::new(
            members,
            extent.range.start,
            Some(Block { pe: pe.clone(), extent }),
            Some(origin),
        );
        let (nodes, offset) = (comm.nodes(), comm.lines + LAST_TAGS);
        let node = nodes.part_of(comm.rank());
        let above = parent(node).filter(|_| comm.rank() == nodes.member(node, 0));
        let word = |node| Place { pe: comm.world_rank(nodes.member(node, 0)), offset };
        *comm.history.last_tags.lock() = above.into_iter().chain([node]).map(word).collect();
        Ok(Some(Team::new(comm)))
    }

    fn form_with_all(&self, site: Site, ranks: impl Iterator<Item = usize>) -> Result<Team> {
        self.form(site, &ranks.collect::<Vec<_>>()).map(|team| team.expect("this PE is among the ranks"))
    }
}

impl Team {
    /// Makes a team of the members that give the same `color`, ranked by `key` and then by their rank here. A member
    /// that gives no colour joins none. Collective.
    ///
    /// There is no limit on the number of teams but memory, and a team's memory is reused once all its members have
    /// dropped it.
    ///
    /// ```
    /// use pgas::prelude::*;
    ///
    /// #[pgas::main]
    /// fn main(world: &mut Team) -> pgas::Result<()> {
    ///     let parity = world.rank() as u32 % 2;
    ///     let half = world.split(Some(parity), 0)?.unwrap();
    ///     assert_eq!(half.rank(), world.rank() / 2);
    ///     Ok(())
    /// }
    /// ```
    #[track_caller]
    pub fn split(&mut self, color: Option<u32>, key: i64) -> Result<Option<Team>> {
        self.guarded_collective(call!("split(..)"), (), |comm, site| {
            let all = comm.all_gather_value([color.map_or(-1, i64::from), key]);
            let mut ranks: Vec<usize> =
                (0..all.len()).filter(|&rank| Some(all[rank][0]) == color.map(i64::from)).collect();
            ranks.sort_by_key(|&rank| all[rank][1]);
            comm.form(site, &ranks)
        })
    }

    /// Makes a team of the members on this PE's node, which reach each other through shared memory. Collective.
    #[track_caller]
    pub fn split_by_node(&mut self) -> Result<Team> {
        self.guarded_collective(call!("split_by_node()"), (), |comm, site| {
            comm.form_with_all(site, comm.nodes().ranks_of(comm.nodes().part_of(comm.rank())).iter())
        })
    }

    /// Makes a team of the `size` members `start`, `start + stride` and so on, in that order. The others get `None`.
    /// Collective.
    ///
    /// Panics unless those are different members of this team. The stride may be negative.
    #[track_caller]
    pub fn split_strided(&mut self, start: usize, stride: isize, size: usize) -> Result<Option<Team>> {
        let member = |step: usize| start.checked_add_signed(stride.checked_mul(step.try_into().ok()?)?);
        let ranks: Option<Vec<usize>> = (0..size)
            .map(|step| member(step).filter(|&rank| rank < self.size() && (stride != 0 || step == 0)))
            .collect();
        let Some(mut ranks) = ranks else {
            panic!(
                "{size} ranks from {start} with stride {stride} are not different ranks of a team of {}",
                self.size()
            )
        };
        if !ranks.contains(&self.rank()) {
            ranks.clear();
        }
        let call = call!("split_strided({start}, {stride}, {size})", start, stride: u64::cast_signed, size);
        self.guarded_collective(call, (), |comm, site| comm.form(site, &ranks))
    }

    /// Lays the members out in rows of `columns`, and gives the teams of this PE's row and of its column. The last
    /// row may be short. Collective.
    ///
    /// Panics if `columns` is 0.
    #[track_caller]
    pub fn split_2d(&mut self, columns: usize) -> Result<(Team, Team)> {
        assert!(columns > 0, "a grid needs at least one column");
        self.guarded_collective(call!("split_2d({columns})", columns), (), |comm, site| {
            let (rank, size) = (comm.rank(), comm.size());
            let first = rank - rank % columns;
            let row: Range<usize> = first..size.min(first.saturating_add(columns));
            Ok((
                comm.form_with_all(site, row)?,
                comm.form_with_all(site, (rank % columns..size).step_by(columns))?,
            ))
        })
    }
}
