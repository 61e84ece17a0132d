//! What differs between providers, in one table. libfabric's own attributes do not tell these things, or tell them wrongly.

use crate::settings::Forced;
use crate::transport::{Traits, WriteOrder};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ProviderKind {
    /// An adapter moves the data, and pins the memory that it reaches.
    Hardware,
    /// The target's CPU moves the data.
    Tcp,
    /// As `Tcp`, and it is used only if `PGAS_PROVIDER` names it.
    Sockets,
    /// As `Sockets`, and it cannot reach another host.
    SharedMemory,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AtomicSupport {
    /// It has none, whatever it claims.
    None,
    /// The target's CPU applies them, so our own messages do as well and can be batched.
    Cpu,
    /// They are not atomic with respect to the CPU's.
    Adapter,
    /// As `Adapter`, and the target's CPU may not see one that has fetched its value unless delivery is asked for.
    AdapterWithDelivery,
}

/// How we learn that a write is visible at its target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Delivery {
    /// By its completion with `FI_DELIVERY_COMPLETE`.
    Reported,
    /// By a later read from the same peer. `ofi_rxm` offers that flag on `verbs`, and then drops it.
    ReadBack,
    /// By the acknowledgement of a later message on the same TCP stream.
    Acknowledged,
}

/// Which descriptor a thread can sleep on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaitObject {
    /// That of the completion queue.
    Queue,
    /// That one stays readable once the queue has had an entry. A second queue never has any, so its descriptor is
    /// readable exactly while the domain's sockets have work.
    EmptyQueue,
    /// None tells of work reliably, so an idle PE polls.
    Poll,
}

pub(super) struct Provider {
    pub name: &'static str,
    pub kind: ProviderKind,
    pub atomics: AtomicSupport,
    pub delivery: Delivery,
    /// Whether to ask for `FI_FENCE`, which keeps a signal behind its data.
    pub fences: bool,
    pub wait: WaitObject,
    /// Whether its queues can be as short as our own operations need. Those of `ofi_rxm` cost memory for each entry.
    /// On hardware their size is also that of an event queue, which traffic from many peers would overflow.
    pub short_queues: bool,
}

/// What is assumed of hardware of which nothing more is known.
const OTHER: Provider = Provider {
    name: "",
    kind: ProviderKind::Hardware,
    atomics: AtomicSupport::Adapter,
    delivery: Delivery::Reported,
    fences: false,
    wait: WaitObject::Poll,
    short_queues: false,
};

const TCP_OVER_RXM: Provider = Provider {
    name: "tcp;ofi_rxm",
    kind: ProviderKind::Tcp,
    atomics: AtomicSupport::Cpu,
    wait: WaitObject::Queue,
    short_queues: true,
    ..OTHER
};

/// Without `ofi_rxm`, TCP takes a sixth of the memory and keeps one stream to each peer.
const BARE_TCP: Provider = Provider {
    name: "tcp",
    atomics: AtomicSupport::None,
    delivery: Delivery::Acknowledged,
    wait: WaitObject::EmptyQueue,
    ..TCP_OVER_RXM
};

/// The best first. `net` is the `tcp` of libfabric 1.18 and later, under the name that it has in 1.16 and 1.17.
const PROVIDERS: &[Provider] = &[
    Provider {
        name: "cxi",
        atomics: AtomicSupport::AdapterWithDelivery,
        fences: true,
        wait: WaitObject::Queue,
        ..OTHER
    },
    Provider { name: "efa", atomics: AtomicSupport::Cpu, ..OTHER },
    Provider { name: "opx", ..OTHER },
    Provider { name: "psm2", ..OTHER },
    Provider { name: "gni", ..OTHER },
    Provider {
        name: "verbs;ofi_rxm",
        kind: ProviderKind::Hardware,
        delivery: Delivery::ReadBack,
        ..TCP_OVER_RXM
    },
    BARE_TCP,
    Provider { name: "net", ..BARE_TCP },
    Provider { name: "net;ofi_rxm", wait: WaitObject::Poll, ..TCP_OVER_RXM },
    TCP_OVER_RXM,
    // It also runs on plain sockets, and signals its descriptor only while it is polled.
    Provider { name: "psm3", ..OTHER },
    Provider { name: "sockets", kind: ProviderKind::Sockets, ..TCP_OVER_RXM },
    Provider { name: "shm", kind: ProviderKind::SharedMemory, ..TCP_OVER_RXM },
    Provider { name: "sm2", kind: ProviderKind::SharedMemory, ..OTHER },
];

impl Provider {
    pub fn named(name: &str) -> &'static Self {
        PROVIDERS.get(Self::rank(name)).unwrap_or(&OTHER)
    }

    /// Its place in the table, from 0. One that is not there comes last.
    pub fn rank(name: &str) -> usize {
        PROVIDERS.iter().position(|provider| provider.name == name).unwrap_or(PROVIDERS.len())
    }

    /// Whether atomics are the provider's operations, and not our messages.
    pub fn does_atomics(&self, forced: Forced) -> bool {
        !matches!(self.atomics, AtomicSupport::None | AtomicSupport::Cpu)
            || forced.direct
            || forced.nic_atomics
    }

    /// Its row, as `pgas info` shows it, given how it is used.
    pub fn describe(&self, traits: Traits) -> [(&'static str, String); 8] {
        let choose = |first: bool, texts: [&str; 2]| texts[usize::from(!first)].to_owned();
        let rank = match Self::rank(self.name) {
            rank if rank < PROVIDERS.len() => {
                format!("{} of the {} known providers", rank + 1, PROVIDERS.len())
            }
            _ => "not a known provider".into(),
        };
        let atomics = match traits {
            Traits { combines_atomics: true, .. } => "batched in messages, and applied by the target's CPU",
            Traits { cpu_atomics: true, .. } => "by the provider between nodes",
            _ => "by the provider, also within a node",
        };
        let delivery = match self.delivery {
            Delivery::Reported => "reported by the provider",
            Delivery::ReadBack => "confirmed by a read from each PE that was written to",
            Delivery::Acknowledged => "confirmed by the target's reply to a later message",
        };
        let signals = match traits.order {
            WriteOrder::None => "wait for their data to arrive",
            WriteOrder::Fences => "follow their data at once, with FI_FENCE",
            WriteOrder::BeforeMessages | WriteOrder::Stream => "follow their data at once, in order",
        };
        [
            ("rank", rank),
            ("short transfers", choose(traits.combines, ["batched in messages", "by the provider"])),
            ("atomics", atomics.into()),
            ("delivery", delivery.into()),
            ("signals", signals.into()),
            (
                "an idle PE",
                choose(self.wait == WaitObject::Poll, ["polls", "sleeps on a descriptor, if it gets one"]),
            ),
            ("queues", choose(self.short_queues, ["short", "the provider's own sizes"])),
            ("the heap", choose(traits.pinned, ["pinned, 32 MiB at a time", "not pinned"])),
        ]
    }
}
