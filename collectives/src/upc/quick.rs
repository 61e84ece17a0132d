//! A fast path that bypasses `frame`, for a few words in a team's own windows.
//!
//! These collectives take one transfer of a cache line, so every instruction counts. The path is inlined, which lets
//! the compiler fold the caller's constant arguments. It sets the same flags as `Algorithm::Board` does in `frame`, so
//! members need not agree on which path they take.

use super::frame::{compared, within_mode};
use super::{Mode, OutSync};
use crate::tuning::{Operation, goes_by_board};
use bytemuck::Pod;
use pgas_runtime::support::{self, Call, Communicator, Sink, Source, Span};
use pgas_runtime::{Team, Window};

/// A window, an offset and a length.
pub(super) type Buffer<'a, T> = (Window<'a, T>, usize, usize);

/// Has `work` do the collective on this member's `dst` and `src`, if all members have both, they are apart, and blocks of
/// `len` elements go by `Board`. Otherwise it does nothing, and gives `false`.
#[inline(always)]
pub(super) fn run<T: Pod, const N: usize>(
    team: &mut Team,
    call: Call<N>,
    operation: Operation,
    buffers: [Buffer<'_, T>; 2],
    len: usize,
    mode: Mode,
    work: impl FnOnce(&Communicator, Sink<'_>, Source<'_>),
) -> bool {
    let (comm, [dst, src]) = (support::communicator(team), buffers);
    if mode.exit == OutSync::No
        || !goes_by_board(comm, operation, len.saturating_mul(size_of::<T>()), Some(mode))
    {
        return false;
    }
    let (Some(to), Some(from)) = (comm.own_of_all(dst.0, dst.1, dst.2), comm.own_of_all(src.0, src.1, src.2))
    else {
        return false;
    };
    let (dst, src) = (Span::new(dst.0, dst.1, dst.2), Span::new(src.0, src.1, src.2));
    let in_place = operation == Operation::AllReduce && dst.start() == src.start();
    if dst.overlaps(src) && !in_place {
        return false;
    }
    support::collective(
        team,
        compared(call, dst, src),
        #[inline(always)]
        |comm| {
            within_mode(
                comm,
                mode,
                #[inline(always)]
                || work(comm, to, from.source()),
            )
        },
    );
    true
}
