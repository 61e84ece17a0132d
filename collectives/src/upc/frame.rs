//! What every collective on windows does around its algorithm: it checks the arguments and applies the sync mode.
//!
//! An ALLSYNC half is a barrier. MYSYNC is up to the algorithm, which signals only the members that it touches.
//! `OUT_NOSYNC` leaves the rest of the work pending.

use super::{InSync, Mode, OutSync};
use pgas_runtime::Team;
use pgas_runtime::support::{self, Call, Communicator, Flow, Span};

/// A collective on two spans.
pub(super) trait Work: Send + Sync + 'static {
    /// Runs between the ALLSYNC halves of `mode`, and meets the MYSYNC ones.
    fn run(
        &self,
        comm: &Communicator,
        dst: Span<'_>,
        src: Span<'_>,
        mode: Mode,
    ) -> impl Future<Output = ()> + Send;

    /// Whose data reaches whom.
    fn flow(&self) -> Flow {
        Flow::All
    }

    /// What it writes and reads of the member `rank`'s own.
    fn buffers<'a>(&self, _rank: usize, dst: Span<'a>, src: Span<'a>) -> [Span<'a>; 2] {
        [dst, src]
    }
}

/// Makes members compare where their buffers are. The lengths are among the call's arguments.
#[inline(always)]
pub(super) fn compared<const N: usize>(call: Call<N>, dst: Span<'_>, src: Span<'_>) -> Call<N> {
    call.and(dst.fingerprint()).and(src.fingerprint())
}

pub(super) fn execute<const N: usize>(
    team: &mut Team,
    call: Call<N>,
    dst: Span<'_>,
    src: Span<'_>,
    mode: Mode,
    work: impl Work,
) {
    let flow = if mode.entry == InSync::All || mode.exit == OutSync::All { Flow::All } else { work.flow() };
    let call = compared(call, dst, src).flowing(flow);
    if mode.exit == OutSync::No {
        return leave_pending(team, call, dst, src, mode, work);
    }
    support::collective(team, call, |comm| {
        comm.tell_buffers(call, mode.halves(), || work.buffers(comm.rank(), dst, src));
        within_mode(comm, mode, || comm.block_on(work.run(comm, dst, src, mode)))
    });
}

/// Runs `work` between the ALLSYNC halves of `mode`.
#[inline(always)]
pub(super) fn within_mode(comm: &Communicator, mode: Mode, work: impl FnOnce()) {
    if mode.entry != InSync::No {
        comm.drain();
    }
    if mode.entry == InSync::All {
        comm.synchronise_now();
    }
    work();
    if mode.exit == OutSync::All {
        comm.synchronise_now();
    }
}

fn leave_pending<const N: usize>(
    team: &mut Team,
    call: Call<N>,
    dst: Span<'_>,
    src: Span<'_>,
    mode: Mode,
    work: impl Work,
) {
    let (dst, src) = (dst.lease(), src.lease());
    let _ = support::defer(team, call, move |comm| {
        comm.tell_buffers(call, mode.halves(), || work.buffers(comm.rank(), dst.span(), src.span()));
        if mode.entry != InSync::No {
            comm.drain();
        }
        async move {
            if mode.entry == InSync::All {
                comm.synchronise().await;
            }
            work.run(&comm, dst.span(), src.span(), mode).await;
        }
    });
}

/// Panics unless the member `only`, or every member, has all of `span`. Every member checks the same, so none goes on.
#[inline(always)]
#[track_caller]
pub(super) fn check_span<T>(team: &Team, name: &str, span: Span<'_>, only: Option<usize>) {
    if !span.fits_all(team.as_ref()) {
        check_each(team, name, span, only, size_of::<T>());
    }
}

#[track_caller]
fn check_each(team: &Team, name: &str, span: Span<'_>, only: Option<usize>, size: usize) {
    for rank in only.map_or(0..team.size(), |rank| rank..rank + 1) {
        let Some(owner) = span.owner(team.as_ref(), rank) else {
            panic!("rank {rank} of this team is not in the team that allocated `{name}`")
        };
        let (offset, len, part) = (span.start() / size, span.len() / size, span.layout().part_len(owner));
        assert!(
            span.fits(owner),
            "`{name}` is too short: {len} elements from offset {offset} are needed on rank {rank}, whose part has {part}"
        );
    }
}

#[inline(always)]
#[track_caller]
pub(super) fn check_apart(dst: Span<'_>, src: Span<'_>) {
    assert!(!dst.overlaps(src), "`dst` and `src` overlap");
}

/// Tells the members `to` that this one has got so far, and waits for the same from the members `from`. Every member
/// of the team must call it, with lists that match. One flag serves the whole group.
pub(super) async fn signal(
    comm: &Communicator,
    to: impl Iterator<Item = usize>,
    from: impl Iterator<Item = usize>,
) {
    let group = comm.group();
    if comm.node_size() > 1 {
        comm.set_flag(()).await;
    }
    for member in to {
        if !group.contains(&member) {
            comm.send(member, support::Source::new::<u8>(&[])).await;
        }
    }
    for member in from {
        match group.contains(&member) {
            true if member == comm.rank() => {}
            true => comm.read_flag(member).await,
            false => comm.receive_value(member).await,
        }
    }
}
