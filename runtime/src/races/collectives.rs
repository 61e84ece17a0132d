//! Logging collectives.
//!
//! A member releases as it arrives and acquires as it leaves, each only if its data goes that way. A collective that runs the
//! program's code, such as a scope of remote calls, also releases with each message, and acquires from each sender.

use super::Detector;
use super::entry::{Access, Bytes, Completion, Covered, Entry, Kind, Means, NONE};
use crate::hash::hash_of;
use crate::observe::order::{Awaits, Circumstances, Flow, Order, Part};
use crate::settings::Language;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

/// A team's calls take this many keys in turn. Its members are never so far apart, and an old release does no harm.
const KEYS: u64 = 256;

thread_local! {
    /// The key of the thread's last message, and the log's count of changes then.
    static SENT: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

impl Part {
    /// The key of what all members release, or one.
    fn key(self, member: Option<usize>) -> u64 {
        hash_of((self.team, self.call % KEYS, member))
    }

    fn message_key(self, pe: usize) -> u64 {
        hash_of(("message", self.key(Some(pe))))
    }
}

impl Detector {
    pub(super) fn collective(&self, order: &Order, context: u32) {
        // Only in Rust does a fence order operations before a collective.
        let context = if self.language == Language::Rust { context } else { NONE };
        match *order {
            Order::Arriving(part) => {
                if self.listener.lock().pending.contains_key(&part.team) {
                    self.add(Entry::Quiet { covered: Covered::Collectives });
                }
                self.contribute(part, context);
            }
            Order::Starting(part) => {
                let mut listener = self.listener.lock();
                let pending = listener.pending.entry(part.team).or_default();
                pending.retain(|old| old.call % KEYS != part.call % KEYS);
                pending.push(part);
                drop(listener);
                self.contribute(part, context);
            }
            Order::Contributing(part) => self.contribute(part, context),
            Order::Completed { team, call } => {
                let pending = self.listener.lock().pending.get(&team).cloned().unwrap_or_default();
                pending.into_iter().filter(|part| part.call == call).for_each(|part| self.leave(part));
            }
            Order::Leaving(part) => {
                let pending = self.listener.lock().pending.remove(&part.team).unwrap_or_default();
                pending.into_iter().chain([part]).for_each(|part| self.leave(part));
            }
            Order::Sending(part) => {
                let (key, changes) = (part.message_key(self.rank), self.log.changes.load(Relaxed));
                if SENT.replace((key, changes)) != (key, changes) {
                    self.add(Entry::Release { key, means: Means::Message, context });
                    self.publish();
                }
            }
            Order::Received(part, pe) => self.add(Entry::Acquire { key: part.message_key(pe) }),
            Order::Using { site, part, ref buffers, mode: [entry, exit] } => {
                if entry != Awaits::Nobody {
                    self.add(Entry::Quiet { covered: Covered::AllContexts });
                }
                self.contribute(part, context);
                let may_race = Circumstances::current().may_race;
                let used =
                    buffers.iter().zip([true, false]).filter(|(range, _)| !range.is_empty() && !may_race);
                if entry != Awaits::Owner {
                    let (call, members) = (hash_of((part.team, part.call)), part.size as u32);
                    let (any, buffers) = (entry == Awaits::Nobody, used.clone().count() as u8);
                    self.add(Entry::Attend { call, members, any, buffers, context });
                }
                let completion =
                    if exit == Awaits::Nobody { Completion::Collective } else { Completion::Return };
                for (range, writes) in used {
                    let (bytes, kind) =
                        (Bytes::symmetric(self.rank, range.clone()), Kind::Collective { writes });
                    self.add_at(Some(site.caller()), |site| Entry::Access {
                        access: Access { site, kind, bytes, context, target: bytes.pe, completion, token: 0 },
                    });
                }
                if exit == Awaits::Everybody {
                    self.contribute(part, context);
                } else {
                    self.publish();
                }
            }
            _ => unreachable!("the listener handles the rest"),
        }
    }

    fn contribute(&self, part: Part, context: u32) {
        let key = match part.flow {
            Flow::From(root) if root as usize != part.rank => None,
            Flow::Upward => Some(part.key(Some(part.rank))),
            _ => Some(part.key(None)),
        };
        key.into_iter().for_each(|key| self.add(Entry::Release { key, means: Means::Collective, context }));
        self.publish();
    }

    fn leave(&self, part: Part) {
        let acquire = |member| self.add(Entry::Acquire { key: part.key(member) });
        match part.flow {
            Flow::To(root) if root as usize != part.rank => {}
            Flow::Upward => (0..part.rank).map(Some).for_each(acquire),
            _ => acquire(None),
        }
    }
}
