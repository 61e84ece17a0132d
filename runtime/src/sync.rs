//! The atomics and locks of the runtime. The loom tests compile the protocols against loom's in place of this module.

pub(crate) use std::sync::atomic::{AtomicU64, Ordering, fence};
use std::sync::{MutexGuard, PoisonError};

/// A mutex without poisoning. A panic under one of the runtime's locks ends the job, and the report must still get
/// at the state.
#[derive(Default)]
pub(crate) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
