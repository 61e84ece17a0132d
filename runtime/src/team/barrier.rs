//! Barriers: whole, and split in two.

use super::agreement::Sequence;
use super::communicator::Communicator;
use super::pending::Sequencing;
use super::{Pending, Team};
use crate::call;
use crate::observe;
use crate::site::Site;
use std::panic::Location;

impl Communicator {
    /// Completes this PE's operations and waits for every member. Memory that all have dropped is freed on the way.
    #[inline(always)]
    pub(crate) fn barrier(&self, site: Site) {
        let pe = self.pe();
        pe.announce_retired(site);
        pe.drain(site);
        self.tell_drained();
        self.synchronise_now();
        pe.collect_retired();
    }
}

/// A member's id and its rank, or `NO_ID`.
type Id = [u64; 2];
const NO_ID: Id = [0, u64::MAX];

impl Team {
    /// Waits until every member has called it. Collective.
    ///
    /// All operations that any thread of a member had issued are complete when it returns.
    #[track_caller]
    pub fn barrier(&mut self) {
        self.collective(call!("barrier()"), |comm, site| comm.barrier(site));
    }

    /// Starts a barrier, and returns without waiting for the others: UPC's `upc_notify`. Collective.
    ///
    /// It first completes the operations that any thread of this PE has issued. The members that give an `id`, here or
    /// to [`Notified::wait`], must give the same one, or the job ends.
    #[doc(alias = "start_barrier", alias = "ibarrier")]
    #[track_caller]
    pub fn notify(&mut self, id: Option<u32>) -> Notified {
        let site = Site::here("notify");
        let mine = id.map_or(NO_ID, |id| [id.into(), self.comm.pe().rank as u64]);
        self.comm.pe().drain(site);
        self.comm.pe().tell_order(|| observe::order::Order::QuietAllThreads);
        Notified(self.defer(call!("notify(..)"), Sequencing::After, move |comm| async move {
            // The first id, and one that differs from it.
            let merge = |[a, odd]: [Id; 2], [b, other_odd]: [Id; 2]| match () {
                () if a == NO_ID => [b, other_odd],
                () if odd != NO_ID => [a, odd],
                () if b != NO_ID && b[0] != a[0] => [a, b],
                () => [a, other_odd],
            };
            let [first, odd] = comm.agree_in(Sequence::ByNode, [mine, NO_ID], merge).await;
            if odd != NO_ID {
                id_mismatch(&comm, first, odd, "notify", site.at);
            }
            first
        }))
    }
}

fn id_mismatch(
    comm: &Communicator,
    [id, pe]: Id,
    [other_id, other_pe]: Id,
    call: &str,
    at: &Location<'_>,
) -> ! {
    let sides = format!("\n  PE {pe} gave notify the id {id}\n  PE {other_pe} gave {call} the id {other_id}");
    comm.pe().end_job(1, &format!("barrier id mismatch, found by PE {} at {at}:{sides}", comm.pe().rank))
}

/// A barrier that this PE has reached, and need not wait for yet.
///
/// It is complete only after the team's earlier pending collectives. The team's next blocking collective waits for it, if
/// nothing else has.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let barrier = world.notify(Some(1));
///     // Work that needs nothing from the others goes here.
///     barrier.wait(Some(1));
/// }
/// ```
#[derive(Debug)]
#[must_use = "only `wait` shows that the others have arrived"]
pub struct Notified(Pending<Id>);

impl Notified {
    /// Waits until every member has called [`Team::notify`]: UPC's `upc_wait`.
    ///
    /// If `id` is given, and any member gave `notify` another, the job ends.
    #[track_caller]
    pub fn wait(self, id: Option<u32>) {
        let comm = self.0.comm.clone();
        let agreed = self.0.wait();
        if let Some(id) = id.map(u64::from).filter(|&id| agreed != NO_ID && id != agreed[0]) {
            id_mismatch(&comm, agreed, [id, comm.pe().rank as u64], "wait", Location::caller());
        }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    #[track_caller]
    pub fn is_complete(&self) -> bool {
        self.0.is_complete()
    }
}
