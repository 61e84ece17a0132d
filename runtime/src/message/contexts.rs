//! Giving each thread a context: an endpoint, and a bit that marks its operations there.
//!
//! A thread takes the least used context the first time it uses the network. When it ends, the context goes back with
//! whatever is still outstanding, which the service thread sends and the next barrier completes. An explicit context
//! is taken in the same way.

use super::Net;
use crate::sync::Mutex;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

/// Further threads share contexts.
const MAX_CONTEXTS: usize = 128;

/// How many use each context.
#[derive(Clone)]
pub(super) struct Contexts(Arc<Mutex<[usize; MAX_CONTEXTS]>>);

impl Contexts {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new([0; MAX_CONTEXTS])))
    }

    /// Tells one PE's from another's. A lease keeps the address from being reused.
    fn name(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ContextId {
    owner: usize,
    pub endpoint: usize,
    pub bit: u64,
}

/// A use of a context: by a thread, or as an explicit one.
pub(crate) struct ContextLease {
    contexts: Contexts,
    number: usize,
    id: ContextId,
}

impl ContextLease {
    /// Makes this the calling thread's context while `body` runs.
    #[inline]
    pub fn occupy<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Restore(Option<ContextId>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(Some(self.id)));
        body()
    }
}

impl Drop for ContextLease {
    fn drop(&mut self) {
        self.contexts.0.lock()[self.number] -= 1;
    }
}

/// A thread's own contexts: one for each PE that it has worked for, which is more than one only in the simulator.
struct Leases(Vec<ContextLease>);

impl Drop for Leases {
    fn drop(&mut self) {
        CURRENT.set(None);
    }
}

thread_local! {
    static LEASES: RefCell<Leases> = const { RefCell::new(Leases(Vec::new())) };
    /// The explicit context that the thread is running on, or else one of its own.
    static CURRENT: Cell<Option<ContextId>> = const { Cell::new(None) };
}

impl Net {
    /// Takes a context that belongs to no thread.
    #[cold]
    pub fn lease(&self) -> ContextLease {
        let mut users = self.contexts.0.lock();
        let number = (0..MAX_CONTEXTS).min_by_key(|&number| users[number]).expect("there are contexts");
        let (endpoint, bit) = self.place_context(number);
        users[number] += 1;
        ContextLease {
            contexts: self.contexts.clone(),
            number,
            id: ContextId { owner: self.contexts.name(), endpoint, bit },
        }
    }

    /// The calling thread's context, if it has one.
    #[inline]
    pub fn current(&self) -> Option<ContextId> {
        CURRENT.get().filter(|id| id.owner == self.contexts.name()).or_else(|| self.find_lease())
    }

    #[cold]
    fn find_lease(&self) -> Option<ContextId> {
        let find = |leases: &Leases| {
            leases.0.iter().map(|lease| lease.id).find(|id| id.owner == self.contexts.name())
        };
        let id = LEASES.try_with(|leases| find(&leases.borrow())).ok()??;
        CURRENT.set(CURRENT.get().or(Some(id)));
        Some(id)
    }

    /// Gives the calling thread a context. `None` if it is ending, and can no longer keep one.
    #[cold]
    pub fn assign(&self) -> Option<ContextId> {
        LEASES.try_with(|leases| leases.borrow_mut().0.push(self.lease())).ok()?;
        self.current()
    }

    /// Whether the calling thread has given its context back.
    pub fn thread_is_ending() -> bool {
        LEASES.try_with(|_| ()).is_err()
    }
}
