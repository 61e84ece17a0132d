//! Moving a few words within one node, in one flag from each member.

use pgas_runtime::support::{Communicator, Sink, Source, until};
use std::ops::Range;

/// Sets a flag with `mine`, which fits in `WORDS` words, and then for each member of `from` has `take` copy what it wants of that member's flag.
#[inline(always)]
pub(crate) fn exchange<const WORDS: usize>(
    comm: &Communicator,
    mine: Source<'_>,
    mut from: Range<usize>,
    mut take: impl FnMut(usize, Source<'_>),
) -> impl Future<Output = ()> {
    let (mut words, mut is_set) = ([0u64; WORDS], false);
    Sink::of(&mut words).slice(0..mine.len()).copy_from(mine);
    until(
        #[inline(always)]
        move || {
            if !is_set {
                comm.try_set_flag(words)?;
                is_set = true;
            }
            while from.start < from.end {
                let theirs = if from.start == comm.rank() { words } else { comm.try_read_flag(from.start)? };
                take(from.start, Source::of(&theirs));
                from.start += 1;
            }
            Some(())
        },
    )
}
