//! From the hook's events to the entries of the log.
//!
//! Rust's locks and joins cannot be seen, so all threads of a PE count as one, in the order in which they log. Their contexts
//! stay apart, and with them what each quiet and fence covers.

use super::Detector;
use super::entry::{Access, Block, Bytes, Completion, Covered, Entry, Kind, Means, NONE, Name};
use super::log::THREAD;
use crate::hash::{Table, hash_of};
use crate::observe::order::{Allocated, Circumstances, Order, Part, new_context_number};
use crate::observe::{Action, Event, Observed};
use crate::settings::Language;
use crate::site::Site;
use std::collections::BTreeMap;

/// The requests of a scope take these many tokens in turn.
const REQUESTS: u32 = 64;

thread_local! {
    static OWN_CONTEXT: u32 = new_context_number();
}

/// What a PE remembers in order to write its log.
#[derive(Default)]
pub(super) struct ListenerState {
    /// By its start, whether each array is frozen.
    pub arrays: BTreeMap<usize, bool>,
    /// By team, the pending collectives that the program has not waited for.
    pub pending: Table<u64, Vec<Part>>,
    /// The words of the fetching atomics that are not complete: by thread, context, PE and offset.
    pub fetches: Table<(u32, u32, u32, usize), Bytes>,
}

fn request_token(request: u32) -> u64 {
    u64::from(request % REQUESTS) + 1
}

impl Detector {
    pub(super) fn hear(&self, event: &Event) {
        let now = Circumstances::current();
        let is_programs = |site: Site| !matches!(site.call, Site::COLLECTIVE | Site::REPORT);
        match event {
            _ if now.are_internal || !self.is_on() => {}
            Event::Operation(operation) if is_programs(operation.site) => match self.language {
                Language::Rust => self.operation(operation, now),
                Language::C => self.foreign_operation(operation, now),
            },
            Event::Order(Order::Read(reading)) if !is_programs(reading.site) => {}
            Event::Order(order) => {
                self.take_plain_accesses();
                self.order(order, self.context(now));
            }
            _ => {}
        }
    }

    pub(super) fn context(&self, now: Circumstances) -> u32 {
        now.context.unwrap_or_else(|| self.own_context())
    }

    /// In C, all threads share the default context.
    fn own_context(&self) -> u32 {
        if self.language == Language::Rust { OWN_CONTEXT.with(|&own| own) } else { 0 }
    }

    fn operation(&self, operation: &Observed, now: Circumstances) {
        let (bytes, context) = (Bytes::symmetric(operation.pe, operation.range.clone()), self.context(now));
        let kind = match (operation.action, operation.atomic) {
            _ if operation.range.is_empty() => return,
            // An array's atomics all have one type, and its phase keeps every other access away.
            (_, Some(atomic)) => {
                now.request.inspect(|_| self.await_fetch(self.own_context(), bytes));
                return self.update(bytes, context, atomic);
            }
            _ if now.may_race => return,
            (Action::Get, _) if self.array_at(bytes.start).is_some_and(|(_, is_frozen)| is_frozen) => return,
            (Action::Get, _) => Kind::Get,
            (Action::Accumulate, _) => Kind::Accumulate,
            _ => Kind::Put,
        };
        let (completion, token) = match (now.request, now.signal) {
            (Some(request), _) => (Completion::Scope, request_token(request)),
            _ if kind == Kind::Get => (Completion::Return, 0),
            (_, signal) => {
                let token = signal.map(|word| Bytes::symmetric(word.pe, word.offset..word.offset).token());
                (Completion::Quiet { is_fenced: true }, token.unwrap_or(0))
            }
        };
        self.add_at(Some(now.site.unwrap_or(operation.site).caller()), |site| Entry::Access {
            access: Access { site, kind, bytes, context, target: bytes.pe, completion, token },
        });
    }

    /// The start of the array that holds `offset`, and whether it is frozen.
    pub(super) fn array_at(&self, offset: usize) -> Option<(usize, bool)> {
        self.listener
            .lock()
            .arrays
            .range(..=offset)
            .next_back()
            .map(|(&start, &is_frozen)| (start, is_frozen))
    }

    pub(super) fn await_fetch(&self, context: u32, word: Bytes) {
        self.listener.lock().fetches.insert((THREAD.get(), context, word.pe, word.start), word);
    }

    /// Has the thread acquire what the fetching atomics on `context` have read, and forget its own if they `are_over`.
    fn complete_fetches(&self, context: u32, are_over: bool) {
        let (mut words, thread) = (Vec::new(), THREAD.get());
        self.listener.lock().fetches.retain(|&(its_thread, its_context, ..), &mut word| {
            words.extend((its_context == context).then_some(word));
            !are_over || (its_thread, its_context) != (thread, context)
        });
        words.into_iter().for_each(|word| self.read_anything(word));
    }

    pub(super) fn order(&self, order: &Order, context: u32) {
        let quiet = |covered| self.add(Entry::Quiet { covered });
        let lock = |number: u64, is_shared: bool| hash_of(("lock", number, is_shared));
        match *order {
            Order::Quiet(only) => {
                quiet(Covered::Context { context, target: only.map_or(NONE, |pe| pe as u32) });
                self.complete_fetches(context, only.is_none());
            }
            // In C only the library's own barriers do this, and they promise no more than `shmem_barrier_all`.
            Order::QuietAllThreads if self.language == Language::C => self.order(&Order::Quiet(None), 0),
            Order::QuietAllThreads => quiet(Covered::AllContexts),
            Order::Fence => self.add(Entry::Fence { context }),
            Order::Finished(request) => {
                let finish = |request| Entry::Finish { token: request_token(request) };
                self.add(request.map_or(Entry::Quiet { covered: Covered::Scopes }, finish));
                self.complete_fetches(self.own_context(), request.is_none());
            }
            Order::Read(reading) => self.read(reading, context),
            Order::Locked(number, is_shared) => {
                self.add(Entry::Acquire { key: lock(number, false) });
                if !is_shared {
                    self.add(Entry::Acquire { key: lock(number, true) });
                }
            }
            Order::Unlocking(number, is_shared) => {
                quiet(Covered::Context { context, target: NONE });
                self.add(Entry::Release { key: lock(number, is_shared), means: Means::Lock, context });
                self.publish();
            }
            Order::Allocated(Allocated { ref bytes, ref name, element, indices }) => {
                let (start, end, mut listener) = (bytes.start, bytes.end, self.listener.lock());
                let stale: Vec<usize> = listener.arrays.range(start..end).map(|array| *array.0).collect();
                stale.iter().for_each(|start| _ = listener.arrays.remove(start));
                listener.arrays.insert(start, false);
                drop(listener);
                let name = Name::Array { name: name.clone(), element, indices };
                self.add(Entry::Block { block: Block { start, end, name } });
            }
            Order::Entered { start, is_frozen } => _ = self.listener.lock().arrays.insert(start, is_frozen),
            _ => self.collective(order, context),
        }
    }
}
