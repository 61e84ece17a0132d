//! What a PE has before it communicates: its rank, the job's layout, its settings, its launcher and the node's memory.
//!
//! Each layer above has one such struct, which holds that of the layer below and dereferences to it. So a layer can
//! reach everything below it, and nothing above. Nothing is global, so the simulator can keep many PEs in one process.

mod ending;
mod handlers;

pub(crate) use ending::{FailureHook, FailureState, GRACE};
pub(crate) use handlers::in_handler;

use crate::boot::Boot;
use crate::memory::segments::Segments;
use crate::settings::Settings;
use crate::topology::Topology;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(crate) struct Local {
    pub rank: usize,
    pub topology: Topology,
    /// Whether this host has more PEs than they have CPUs.
    pub oversubscribed: bool,
    /// How many CPUs this PE may use.
    pub cpus: usize,
    pub settings: Settings,
    pub boot: Arc<dyn Boot>,
    pub segments: Segments,
    pub ending: FailureState,
    /// Set when the job has ended well, and no other PE may be addressed.
    pub finished: AtomicBool,
}

impl Local {
    pub fn size(&self) -> usize {
        self.topology.nodes.len()
    }

    /// The index of `pe`'s segment among those mapped here, if it is on this node.
    #[inline]
    pub fn neighbour(&self, pe: usize) -> Option<usize> {
        self.topology.node.index_of(pe)
    }
}

/// Makes a layer's struct dereference to the field that holds the layer below.
macro_rules! layer_above {
    ($layer:ty, $field:tt: $below:ty) => {
        impl std::ops::Deref for $layer {
            type Target = $below;

            #[inline(always)]
            fn deref(&self) -> &$below {
                &self.$field
            }
        }
    };
}

pub(crate) use layer_above;
