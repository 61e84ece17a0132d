//! Notes that the receiver takes from whoever has sent them, called letters.
//!
//! A letter belongs to one collective call, and has a label that the collective chooses. Letters from one PE to another
//! stay in order. They use no channel, so nothing is kept for a peer, and bounding them is the collective's business.

use super::{Head, Subject};
use crate::hash::Table;
use crate::memory::racy::Source;
use crate::pe::Pe;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;

/// The low bits of a letter's tag hold its label.
const LABEL: u64 = u16::MAX as u64;

/// The letters that have come and not been taken, by team and call. No queue is empty.
#[derive(Default)]
pub(super) struct Letters(Table<(u64, u64), VecDeque<Letter>>);

type Letter = (Head, Vec<u8>);

fn key(team: u64, tag: u64) -> (u64, u64) {
    (team, tag | LABEL)
}

impl Letters {
    pub fn file(&mut self, head: Head, body: Vec<u8>) {
        self.0.entry(key(head.team, head.tag)).or_default().push_back((head, body));
    }

    fn take(&mut self, key: (u64, u64)) -> Option<Letter> {
        let Entry::Occupied(mut queue) = self.0.entry(key) else { return None };
        if queue.get().len() > 1 { queue.get_mut().pop_front() } else { queue.remove().pop_front() }
    }
}

impl Pe {
    /// Sends a letter of the call with this tag. `false` if there is no room now.
    pub fn try_send_letter(&self, team: u64, tag: u64, to: usize, label: u16, body: Source<'_>) -> bool {
        let head = Head { subject: Subject::Letter, from: self.rank, team, tag: tag & !LABEL | label as u64 };
        self.transmit(to, head, body) || {
            // The target may be waiting for room here in turn.
            self.sort_mail(true);
            false
        }
    }

    /// Gives `take` the sender, label and body of the next letter of the call with this tag, if one has come. `take`
    /// may not use the mail.
    pub fn try_take_letter<R>(
        &self,
        team: u64,
        tag: u64,
        take: impl FnOnce(usize, u16, Source<'_>) -> R,
    ) -> Option<R> {
        let mut boxes = self.mail.boxes.lock();
        if let Some((head, body)) = boxes.letters.take(key(team, tag)) {
            drop(boxes);
            return Some(take(head.from, head.tag as u16, Source::new(&body)));
        }
        let (mut take, mut taken) = (Some(take), None);
        while taken.is_none() {
            self.pop_inbox(|head, body| {
                if head.subject == Subject::Letter && key(head.team, head.tag) == key(team, tag) {
                    taken = take.take().map(|take| take(head.from, head.tag as u16, body));
                } else {
                    self.mail.file(&mut boxes, head, body);
                }
            })?;
        }
        taken
    }
}
