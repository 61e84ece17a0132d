//! Moving a few words within one node, in one post from each member.

use pgas_runtime::support::{Link, MAX_POST, Sink, Source, until};
use std::ops::Range;

type Words = [u64; MAX_POST / 8];

/// Posts `mine`, and then for each member of `from` has `take` copy what it wants of that member's post.
#[inline(always)]
pub(crate) fn exchange(
    link: &Link,
    mine: Source<'_>,
    mut from: Range<usize>,
    mut take: impl FnMut(usize, Source<'_>),
) -> impl Future<Output = ()> {
    let (mut words, mut posted) = (Words::default(), false);
    Sink::of(&mut words).slice(0..mine.len()).copy_from(mine);
    until(move || {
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
    })
}
