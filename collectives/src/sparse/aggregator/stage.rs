//! The buffers of one step of an item's journey, and the credit that bounds them.
//!
//! A member may have [`WINDOW`] loads at a peer that the peer has not handled. Credit comes back on the labels of the
//! loads that go the other way, or else in an empty letter.

use bytemuck::Pod;
use pgas_runtime::support::{Lanes, Link, Sink, Source};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub(super) const WINDOW: u16 = 4;
/// So much credit is worth a letter of its own.
const OVERDUE: u16 = 3;

/// Items that travel together.
pub(super) struct Load<T> {
    pub items: Vec<T>,
    /// With two hops, one for each item: on the first hop its target, and on the second its source.
    pub ranks: Vec<u32>,
}

impl<T: Pod> Load<T> {
    /// One that has no memory, and so no room.
    pub const NONE: Self = Self { items: Vec::new(), ranks: Vec::new() };

    /// The bytes that an item takes in a letter.
    pub fn item_bytes(has_ranks: bool) -> usize {
        size_of::<T>() + if has_ranks { size_of::<u32>() } else { 0 }
    }

    /// Replaces the contents with a letter's.
    pub fn read(&mut self, letter: Source<'_>, has_ranks: bool) {
        let len = letter.len() / Self::item_bytes(has_ranks);
        self.items.resize(len, T::zeroed());
        self.ranks.resize(if has_ranks { len } else { 0 }, 0);
        Sink::new(&mut self.items).copy_from(letter.slice(0..len * size_of::<T>()));
        Sink::new(&mut self.ranks).copy_from(letter.slice(len * size_of::<T>()..letter.len()));
    }

    fn letter<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Source<'a> {
        if self.ranks.is_empty() {
            return Source::new(&self.items);
        }
        scratch.clear();
        Source::new(&self.items).append_to(scratch);
        Source::new(&self.ranks).append_to(scratch);
        Source::new(scratch)
    }
}

/// What all the stages of a member share.
pub(super) struct Depot<T> {
    /// Loads that are free, with stale contents.
    pub spare: Vec<Load<T>>,
    pub scratch: Vec<u8>,
    /// How many letters it has sent.
    pub sent: u64,
}

struct Account<T> {
    /// Loads that are closed, and have not been sent.
    waiting: VecDeque<Load<T>>,
    /// Credit that we have spent, and that we have to return.
    spent: u16,
    owed: u16,
}

pub(super) struct Stage<T> {
    number: u16,
    /// The loads that are being filled, by lane. A lane that has none has no room.
    pub items: Lanes<T>,
    pub ranks: Lanes<u32>,
    /// Whether any of them has items.
    pub is_holding: bool,
    /// Loads that have come and not been handled, with their senders.
    pub arrived: VecDeque<(usize, Load<T>)>,
    accounts: BTreeMap<usize, Account<T>>,
    /// The peers that have loads waiting or credit overdue.
    due: BTreeSet<usize>,
    /// How many loads are waiting.
    backlog: usize,
}

/// The stage that a letter belongs to, and the credit that it brings.
pub(super) fn read_label(label: u16) -> (usize, u16) {
    ((label >> 8).into(), label & 0xff)
}

impl<T: Pod> Stage<T> {
    pub fn new(number: usize) -> Self {
        Self {
            number: number as u16,
            items: Lanes::default(),
            ranks: Lanes::default(),
            is_holding: false,
            arrived: VecDeque::new(),
            accounts: BTreeMap::new(),
            due: BTreeSet::new(),
            backlog: 0,
        }
    }

    fn account(&mut self, peer: usize) -> &mut Account<T> {
        self.accounts.entry(peer).or_insert(Account { waiting: VecDeque::new(), spent: 0, owed: 0 })
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog > 0
    }

    /// Whether nothing will happen here unless a letter comes.
    pub fn is_idle(&self) -> bool {
        !self.is_holding && self.due.is_empty() && self.arrived.is_empty()
    }

    /// Queues the load of `lane` for `peer`, if it has items, and goes on with `next`, which is empty.
    pub fn close(&mut self, lane: usize, peer: usize, next: Load<T>) {
        let load =
            Load { items: self.items.replace(lane, next.items), ranks: self.ranks.replace(lane, next.ranks) };
        if !load.items.is_empty() {
            self.account(peer).waiting.push_back(load);
            self.due.insert(peer);
            self.backlog += 1;
        }
    }

    pub fn credit(&mut self, peer: usize, credit: u16) {
        self.account(peer).spent -= credit;
    }

    /// Notes that a load from `peer` has been handled.
    pub fn handled(&mut self, link: &Link, peer: usize) {
        if peer == link.rank() {
            return self.credit(peer, 1);
        }
        self.account(peer).owed += 1;
        if self.account(peer).owed >= OVERDUE {
            self.due.insert(peer);
        }
    }

    /// Sends all that is due and can go. `true` if anything went.
    pub fn send(&mut self, link: &Link, depot: &mut Depot<T>) -> bool {
        let (backlog, sent) = (self.backlog, depot.sent);
        self.due.retain(|&peer| {
            let account = self.accounts.get_mut(&peer).expect("a peer that is due has an account");
            let label = |credit: u16| self.number << 8 | credit;
            while let Some(load) = account.waiting.front().filter(|_| account.spent < WINDOW) {
                if peer == link.rank() {
                    self.arrived.extend(account.waiting.pop_front().map(|load| (peer, load)));
                } else if link
                    .try_send_letter(peer, label(account.owed), load.letter(&mut depot.scratch))
                    .is_some()
                {
                    depot.spare.extend(account.waiting.pop_front());
                    (account.owed, depot.sent) = (0, depot.sent + 1);
                } else {
                    return true;
                }
                (account.spent, self.backlog) = (account.spent + 1, self.backlog - 1);
            }
            let empty = Source::new::<u8>(&[]);
            if account.owed >= OVERDUE && link.try_send_letter(peer, label(account.owed), empty).is_some() {
                (account.owed, depot.sent) = (0, depot.sent + 1);
            }
            account.owed >= OVERDUE || !account.waiting.is_empty()
        });
        self.due.first().into_iter().for_each(|&peer| link.await_letter_of(peer));
        (backlog, sent) != (self.backlog, depot.sent)
    }
}
