//! The blocks of the symmetric heap that the program holds.

use crate::mutex::lock;
use pgas_runtime::raw::Allocation;
use std::collections::HashMap;
use std::sync::Mutex;

/// The blocks, by address.
#[derive(Default)]
pub struct Blocks(Mutex<HashMap<usize, Allocation>>);

impl Blocks {
    /// Keeps `block`, and gives its address.
    pub fn add(&self, block: Allocation) -> *mut u8 {
        let address: *mut u8 = block.bytes().cast();
        lock(&self.0).insert(address.addr(), block);
        address
    }

    /// The offset and the length of the block that starts at `address`.
    pub fn find(&self, address: *mut u8) -> Option<(usize, usize)> {
        lock(&self.0).get(&address.addr()).map(|block| (block.offset(), block.bytes().len()))
    }

    pub fn remove(&self, address: *mut u8) -> Option<Allocation> {
        lock(&self.0).remove(&address.addr())
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}
