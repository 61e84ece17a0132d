//! NBX, the non-blocking consensus of Hoefler, Siebert and Lumsdaine.
//!
//! A member joins a barrier once its notices have been acknowledged, and goes on acknowledging meanwhile. When the
//! barrier is over, every notice has been taken. Nothing here has an entry for a member that is no neighbour.

use super::notice::{LETTER, Message, NOTICE, Notice, send_each};
use pgas_runtime::support::{Link, Source, poll_once, until};
use std::collections::BTreeSet;
use std::pin::pin;

const ACKNOWLEDGEMENT: u16 = NOTICE + 1;

pub(super) fn announce(link: &Link, messages: &[Message<'_>]) -> Vec<Notice> {
    link.block_on(send_each(link, messages));
    let mut unacknowledged: BTreeSet<usize> = messages.iter().map(|message| message.target).collect();
    let (mut notices, mut answered, mut barrier) = (Vec::<Notice>::new(), 0, pin!(link.synchronise()));
    link.block_on(until(|| {
        let mut take = |source, label, mut body: Source<'_>| match label {
            NOTICE => notices.push(Notice::read(&mut body, LETTER)),
            _ => _ = unacknowledged.remove(&source),
        };
        while link.try_take_letter(&mut take).is_some() {}
        for notice in &notices[answered..] {
            link.try_send_letter(notice.source, ACKNOWLEDGEMENT, Source::new::<u8>(&[]))?;
            answered += 1;
        }
        if let Some(&target) = unacknowledged.first() {
            link.await_letter_of(target);
            return None;
        }
        poll_once(barrier.as_mut())
    }));
    notices
}
