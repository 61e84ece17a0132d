//! Two buffers that a thread keeps between reductions, because faulting in new pages costs as much as a transfer.

use super::block;
use pgas_runtime::support::Sink;
use std::cell::Cell;

thread_local! {
    static KEPT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub(crate) struct Scratch(Vec<u8>);

impl Scratch {
    /// The bytes that callers put in a buffer, unless one element is longer.
    pub const MOST: usize = 512 << 10;

    pub fn take() -> Self {
        Self(KEPT.try_with(Cell::take).unwrap_or_default())
    }

    /// Each has `len` bytes, with any contents.
    pub fn buffers(&mut self, len: usize) -> [Sink<'_>; 2] {
        self.0.resize(self.0.len().max(2 * len), 0);
        let both = Sink::new(&mut self.0);
        [0, 1].map(|index| both.slice(block(index, len)))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = KEPT.try_with(|kept| kept.set(std::mem::take(&mut self.0)));
    }
}
