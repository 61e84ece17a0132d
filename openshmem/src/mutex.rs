//! Locking the library's own mutexes.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic ends the job, so poison means nothing.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
