//! A PE's log, and sending it to PE 0.
//!
//! Entries are sent in batches. Each batch takes a *ticket* from a counter on PE 0, which replays the batches in that
//! order. A PE *publishes* its log, that is sends it at once, before it releases anything to another PE. The matching
//! acquire is logged afterwards, and so gets a later ticket.
//!
//! No lock is held while a ticket is taken, so a PE's threads may take tickets in another order than that of their
//! batches. A ticket therefore covers all of its PE's batches up to its own.

use super::entry::{Entry, Field, NONE};
use super::{Detector, STOPPED, TICKETS, ask};
use crate::hash::Table;
use crate::memory::atomic::Op;
use crate::memory::racy::Source;
use crate::message::Handler;
use crate::os::lines;
use crate::progress::Awaited;
use crate::site::{Caller, Site};
use crate::sync::Mutex;
use std::cell::Cell;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// A batch is sent when it is this long. It starts with its ticket and its number.
const FULL: usize = 8 << 10;
const HEAD: usize = 16;

thread_local! {
    /// The calling thread's number. All threads whose synchronisation cannot be seen are one.
    pub(super) static THREAD: Cell<u32> = const { Cell::new(0) };
}

#[derive(Default)]
pub(super) struct Log {
    pub is_open: AtomicBool,
    /// Counts the entries that may change what a release says.
    pub changes: AtomicU64,
    batch: Mutex<Batch>,
}

#[derive(Default)]
struct Batch {
    entries: Vec<u8>,
    number: u64,
    /// The thread of the latest entry.
    thread: u32,
    sites: Table<Caller, u32>,
}

impl Detector {
    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.log.is_open.load(Relaxed)
    }

    /// Adds an entry of the calling thread's.
    pub(super) fn add(&self, entry: Entry) {
        self.add_at(None, |_| entry);
    }

    /// As `add`, for one that names the site of its `caller`.
    pub(super) fn add_at(&self, caller: Option<Caller>, entry: impl FnOnce(u32) -> Entry) {
        let thread = THREAD.get();
        if !self.is_on() || thread == NONE {
            return;
        }
        let mut batch = self.log.batch.lock();
        let Batch { entries, sites, thread: latest, .. } = &mut *batch;
        if std::mem::replace(latest, thread) != thread {
            Entry::Thread { number: thread }.write(entries);
        }
        let count = sites.len() as u32;
        let entry = entry(caller.map_or(NONE, |caller| {
            *sites.entry(caller).or_insert_with(|| {
                Entry::Site { call: caller.call.into(), at: lines::name(caller.at) }.write(entries);
                count
            })
        }));
        entry.write(entries);
        if !matches!(entry, Entry::Release { .. } | Entry::Update { .. }) {
            // Only the holder of the lock writes it.
            self.log.changes.store(self.log.changes.load(Relaxed) + 1, Relaxed);
        }
        if entries.len() >= FULL {
            self.send(batch);
        }
    }

    /// Sends the log, and gives the ticket.
    pub(super) fn publish(&self) -> Option<u64> {
        self.send(self.log.batch.lock())
    }

    fn send(&self, mut batch: MutexGuard<'_, Batch>) -> Option<u64> {
        let pe = self.pe.upgrade().filter(|pe| self.is_on() && !pe.finished.load(Relaxed))?;
        let mut message = Vec::with_capacity(HEAD + batch.entries.len());
        message.extend_from_slice(bytemuck::bytes_of(&[0, batch.number]));
        message.append(&mut batch.entries);
        batch.number += 1;
        drop(batch);

        let ticket = ask(&pe, TICKETS, Op::Add);
        if ticket & STOPPED != 0 {
            self.log.is_open.store(false, Relaxed);
            return None;
        }
        message[..8].copy_from_slice(&ticket.to_ne_bytes());
        match &self.merger {
            Some(merger) => {
                pe.poll_node(true);
                merger.receive(&pe, 0, &message).expect("PE 0 can read its own log");
            }
            None => pe.wait(Awaited::Call(Site::here(Site::REPORT)), || {
                pe.try_send(0, Handler::Races, [Source::new(&message), Source::of(&())]).then_some(())
            }),
        }
        Some(ticket)
    }
}
