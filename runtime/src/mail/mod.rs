//! Short messages between PEs, called notes. They go through a ring within a node, and in parcels beyond it.
//!
//! Each team has a channel from each member to each other, made on first use. A channel keeps its notes in order, and
//! holds a bounded amount: the sender spends credit, which the receiver returns as it takes notes out.

mod letters;
mod ring;

use crate::hash::Table;
use crate::memory::map;
use crate::memory::racy::{Sink, Source};
use crate::pe::{Pe, Site};
use crate::sync::Mutex;
use crate::wire::Unpack;
use ring::{CELL, Ring};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The longest note.
pub const MAX_NOTE: usize = 63 * 256;
/// The credit of a channel, and the least that a note costs. So a sender is never more than 64 notes ahead.
const CREDIT: usize = 256 << 10;
const LEAST_COST: usize = CREDIT / 64;

const CELLS: usize = 4096;
const STAMPS: usize = map::INBOX + 256;
const NOTES: usize = STAMPS + 8 * CELLS;
const _: () = assert!(NOTES + CELLS * CELL + HEAD + MAX_NOTE <= map::OFFERS);

/// What a note is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    /// Part of a collective.
    Data,
    Credit,
    /// Part of a collective, outside the channels.
    Letter,
    /// The rest are questions and answers that reports are made from.
    Compare,
    Difference,
    Survey,
    Status,
}

#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub subject: Subject,
    /// The sender's rank in the world.
    pub from: usize,
    pub team: u64,
    /// For `Data`, the team's running tag. For the others, a number that goes with the subject.
    pub tag: u64,
}

const HEAD: usize = 24;

impl Head {
    fn to_words(self) -> [u64; 3] {
        [(self.from as u64) << 8 | self.subject as u64, self.team, self.tag]
    }

    fn from_words([first, team, tag]: [u64; 3]) -> Option<Self> {
        use Subject::*;
        let subject =
            *[Data, Credit, Letter, Compare, Difference, Survey, Status].get(first as usize & 0xff)?;
        Some(Self { subject, from: (first >> 8) as usize, team, tag })
    }
}

#[derive(Default)]
struct Channel {
    /// Notes that have come and not been taken, with their tags.
    notes: VecDeque<(u64, Vec<u8>)>,
    /// Credit that we have spent, and that we have to return.
    spent: usize,
    to_return: usize,
}

#[derive(Default)]
struct Boxes {
    /// By team and peer.
    channels: Table<(u64, usize), Channel>,
    letters: letters::Letters,
    /// Notes other than `Data` that found no room, with their targets.
    outgoing: Vec<(usize, Head, Vec<u8>)>,
    /// Notes for the reports.
    inquiries: Vec<(Head, Vec<u8>)>,
}

#[derive(Default)]
pub(crate) struct Mail {
    /// Also held by whoever reads the inbox. Never held while a context is locked.
    boxes: Mutex<Boxes>,
    /// Whether anything is outgoing, or among the inquiries.
    chores: AtomicBool,
}

/// The next note of a channel was not the one expected.
pub(crate) struct Unexpected;

impl Mail {
    /// Files a note that came over the network. `None` if it is not one.
    pub fn deliver(&self, mut note: &[u8]) -> Option<()> {
        self.file(&mut self.boxes.lock(), Head::from_words(note.unpack()?)?, Source::new(note));
        Some(())
    }

    fn file(&self, boxes: &mut Boxes, head: Head, body: Source<'_>) {
        let (key, mut bytes) = ((head.team, head.from), Vec::new());
        body.append_to(&mut bytes);
        match head.subject {
            Subject::Data => boxes.channels.entry(key).or_default().notes.push_back((head.tag, bytes)),
            Subject::Letter => boxes.letters.file(head, bytes),
            Subject::Credit => {
                _ = boxes.channels.get_mut(&key).map(|channel| channel.spent -= head.tag as usize)
            }
            _ => {
                boxes.inquiries.push((head, bytes));
                self.chores.store(true, Relaxed);
            }
        }
    }

    pub fn has_chores(&self) -> bool {
        self.chores.load(Relaxed)
    }

    /// Drops the channels of a team that every member has dropped.
    pub fn forget(&self, team: u64) {
        self.boxes.lock().channels.retain(|key, _| key.0 != team);
    }
}

impl Pe {
    fn inbox(&self, index: usize) -> Ring<'_> {
        let ends = self.segments.words::<32>(index, map::INBOX);
        Ring { tail: &ends[0], head: &ends[16], stamps: self.segments.words::<CELLS>(index, STAMPS) }
    }

    fn own_inbox(&self) -> Ring<'_> {
        self.inbox(self.seats[self.rank].index as usize)
    }

    /// Rises with each note that leaves the inbox.
    pub fn mail_taken(&self) -> u64 {
        self.own_inbox().head.load(Relaxed)
    }

    /// Gives `take` the next note in the inbox. The boxes must be locked.
    fn pop_inbox<R>(&self, take: impl FnOnce(Head, Source<'_>) -> R) -> Option<R> {
        self.own_inbox().pop(|offset, len| {
            let note = self.segments.own(NOTES + offset..NOTES + offset + len).source();
            take(
                Head::from_words(note.slice(0..HEAD).read()).expect("a note has a subject"),
                note.slice(HEAD..len),
            )
        })
    }

    fn transmit(&self, to: usize, head: Head, body: Source<'_>) -> bool {
        assert!(body.len() <= MAX_NOTE);
        let (head, len) = (head.to_words(), HEAD + body.len());
        let Some(index) = self.neighbour(to) else {
            return self.home(Site::here("a collective")).unwrap().note(to, bytemuck::bytes_of(&head), body);
        };
        self.inbox(index).push(len, |offset| {
            let note = self.segments.bytes(index, NOTES + offset, len);
            note.slice(0..HEAD).copy_from(Source::of(&head));
            note.slice(HEAD..len).copy_from(body);
        })
    }

    /// Sends a note outside the channels, now or as soon as there is room.
    pub fn notify(&self, to: usize, subject: Subject, team: u64, tag: u64, body: &[u8]) {
        let head = Head { subject, from: self.rank, team, tag };
        if !self.transmit(to, head, Source::new(body)) {
            self.mail.boxes.lock().outgoing.push((to, head, body.to_vec()));
            self.mail.chores.store(true, Relaxed);
            self.service.wake();
        }
    }

    /// Sends on a team's channel. `false` if there is no credit or no room.
    pub fn try_send(&self, team: u64, tag: u64, to: usize, body: Source<'_>) -> bool {
        let cost = body.len().max(LEAST_COST);
        let spend = |boxes: &mut Boxes| {
            let channel = boxes.channels.entry((team, to)).or_default();
            let affordable = channel.spent + cost <= CREDIT;
            channel.spent += if affordable { cost } else { 0 };
            affordable
        };
        if !spend(&mut self.mail.boxes.lock()) {
            self.sort_mail(true);
            return false;
        }
        let sent = self.transmit(to, Head { subject: Subject::Data, from: self.rank, team, tag }, body);
        if !sent {
            self.mail.boxes.lock().channels.entry((team, to)).or_default().spent -= cost;
        }
        sent
    }

    /// Takes the next note of a team's channel, which must have this tag and fill `into`. `false` if none has come.
    pub fn try_receive(&self, team: u64, tag: u64, from: usize, into: Sink<'_>) -> Result<bool, Unexpected> {
        let accept = |its_tag: u64, body: Source<'_>| {
            (its_tag == tag && body.len() == into.len()).then(|| into.copy_from(body)).ok_or(Unexpected)
        };
        let mut boxes = self.mail.boxes.lock();
        let queued = boxes.channels.get_mut(&(team, from)).and_then(|channel| channel.notes.pop_front());
        let mut taken = queued.map(|(tag, body)| accept(tag, Source::new(&body)));
        while taken.is_none() {
            // The note that is wanted goes straight from the ring to its place.
            let popped = self.pop_inbox(|head, body| match (head.subject, head.team, head.from) {
                (Subject::Data, its_team, sender) if (its_team, sender) == (team, from) => {
                    taken = Some(accept(head.tag, body))
                }
                _ => self.mail.file(&mut boxes, head, body),
            });
            if popped.is_none() {
                return Ok(false);
            }
        }
        taken.transpose()?;
        let channel = boxes.channels.entry((team, from)).or_default();
        channel.to_return += into.len().max(LEAST_COST);
        if channel.to_return >= CREDIT / 2 {
            let credit = std::mem::take(&mut channel.to_return);
            drop(boxes);
            self.notify(from, Subject::Credit, team, credit as u64, &[]);
        }
        Ok(true)
    }

    /// Empties the inbox if `thoroughly`, sends what is outgoing and answers inquiries. `true` if the inbox had notes.
    pub fn sort_mail(&self, thoroughly: bool) -> bool {
        let arrived = thoroughly && self.own_inbox().next().is_some();
        if arrived {
            let mut boxes = self.mail.boxes.lock();
            while self.pop_inbox(|head, body| self.mail.file(&mut boxes, head, body)).is_some() {}
        }
        if self.mail.has_chores() {
            let mut boxes = self.mail.boxes.lock();
            self.mail.chores.store(false, Relaxed);
            let (outgoing, inquiries) =
                (std::mem::take(&mut boxes.outgoing), std::mem::take(&mut boxes.inquiries));
            drop(boxes);
            outgoing
                .into_iter()
                .for_each(|(to, head, body)| self.notify(to, head.subject, head.team, head.tag, &body));
            inquiries.into_iter().for_each(|(head, body)| self.answer(head, &body));
        }
        arrived
    }
}
