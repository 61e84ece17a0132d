//! NBX, the non-blocking consensus of Hoefler, Siebert and Lumsdaine.
//!
//! A member joins a barrier once its notices have been acknowledged, and goes on acknowledging meanwhile. When the
//! barrier is over, every notice has been taken. Nothing here has an entry for a member that is no neighbour.

use super::notice::{INLINE, Message, NOTICE, Notice, send_each};
use pgas_runtime::support::{Communicator, Source, poll_once, until};
use std::collections::BTreeSet;
use std::pin::pin;

const ACKNOWLEDGEMENT: u8 = NOTICE + 1;

pub(super) fn announce(comm: &Communicator, messages: &[Message<'_>]) -> Vec<Notice> {
    comm.block_on(send_each(comm, messages));
    let mut unacknowledged: BTreeSet<usize> = messages.iter().map(|message| message.target).collect();
    let (mut notices, mut answered, mut barrier) = (Vec::<Notice>::new(), 0, pin!(comm.synchronise()));
    comm.block_on(until(|| {
        let mut take = |source, label, mut body: Source<'_>| match label {
            NOTICE => notices.push(Notice::read(&mut body, INLINE)),
            _ => _ = unacknowledged.remove(&source),
        };
        while comm.try_take_any(1 << NOTICE | 1 << ACKNOWLEDGEMENT, &mut take).is_some() {}
        for notice in &notices[answered..] {
            comm.try_send_any(notice.source, ACKNOWLEDGEMENT, Source::new::<u8>(&[]))?;
            answered += 1;
        }
        if let Some(&target) = unacknowledged.first() {
            comm.block_on_member(target);
            return None;
        }
        poll_once(barrier.as_mut())
    }));
    notices
}
