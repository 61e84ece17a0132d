//! Moving a few words within one node, in one post from each member.

use pgas_runtime::support::{Link, Sink, Source, until};
use std::ops::Range;

/// Posts `mine`, which fits in `WORDS` words, and then for each member of `from` has `take` copy what it wants of that member's post.
#[inline(always)]
pub(crate) fn exchange<const WORDS: usize>(
    link: &Link,
    mine: Source<'_>,
    mut from: Range<usize>,
    mut take: impl FnMut(usize, Source<'_>),
) -> impl Future<Output = ()> {
    let (mut words, mut posted) = ([0u64; WORDS], false);
    Sink::of(&mut words).slice(0..mine.len()).copy_from(mine);
    until(
        #[inline(always)]
        move || {
            if !posted {
                link.try_post(words)?;
                posted = true;
            }
            while from.start < from.end {
                let theirs = if from.start == link.rank() { words } else { link.try_read(from.start)? };
                take(from.start, Source::of(&theirs));
                from.start += 1;
            }
            Some(())
        },
    )
}
