//! Distributed arrays, their phases and their views.

mod accumulate;
mod alloc;
mod arena;
mod atomics;
mod divisor;
mod enter;
pub(crate) mod expansion;
mod frozen;
mod index;
pub(crate) mod layout;
mod lock;
mod nonblocking;
pub(crate) mod owners;
mod phase;
pub(crate) mod pointer;
mod reading;
mod rw_lock;
pub(crate) mod shape;
pub(crate) mod shared;
pub(crate) mod span;
pub(crate) mod statics;
mod strided;
mod transfer;
mod view;
mod waits;
mod window;
mod words;

pub use accumulate::Summable;
pub use arena::Arena;
pub use atomics::Atomics;
pub use enter::Phases;
pub use frozen::{Frozen, Iter};
pub use index::At;
pub use layout::{Dist, Layout, Owned, Parts};
pub use lock::Lock;
pub use nonblocking::{Request, Scope, nonblocking};
pub use phase::Phase;
pub use pointer::GlobalPtr;
pub use reading::Readable;
pub use rw_lock::RwLock;
pub use shared::Shared;
pub use statics::Static;
pub use strided::Strided;
pub use window::{Signal, Window};
pub use words::{AtomicInteger, AtomicNumber, AtomicValue};

use crate::memory::Place;
use crate::team::Runtime;
use crate::team::members::Members;
use crate::team::reclaim::Block;
use std::sync::Arc;

/// An array, without its element type.
pub struct Array {
    pub(crate) members: Arc<Members>,
    pub(crate) block: Block,
    pub(crate) layout: Layout,
    /// The size of an element.
    pub(crate) element: usize,
    /// The global pointer to its first element. No other array of the job has any of its pointers.
    pub(crate) id: u64,
    /// Which of its team's arrays it is, from 1.
    pub(crate) number: u64,
    /// For each phase, a keyed hash of it and the id. They are made once, since `enter` has no time to hash.
    pub(crate) seals: [u64; 4],
}

impl Array {
    #[inline(always)]
    pub(crate) fn pe(&self) -> &Runtime {
        &self.members.pe
    }

    /// Where an element is. The caller has checked that the part of member `pe` reaches `offset`.
    #[inline(always)]
    fn place(&self, pe: usize, offset: usize) -> Place {
        Place {
            pe: self.members.world.get(pe),
            offset: self.block.extent.range.start + offset * self.element,
        }
    }
}
