//! Where a job's time and traffic went: the data, its analysis, and the trace file that holds it.
//!
//! Each PE keeps a [`Record`](record::Record) while it runs. One PE [merges](merge) them into a [`Profile`], which it prints or
//! writes with the timeline. Nothing here knows of a running job. Times are in nanoseconds.

mod advice;
mod arrows;
mod blame;
pub(crate) mod clocks;
pub(crate) mod codec;
pub(crate) mod file;
pub(crate) mod merge;
mod perfetto;
pub(crate) mod record;
mod screen;
mod totals;

pub use advice::advice;
pub use blame::{Delay, delays};
pub use totals::{Total, regions, sites};

use codec::{coded_enum, coded_struct};
use std::ops::{AddAssign, Sub};

/// A whole job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// The executable's name.
    pub program: String,
    /// The number of PEs.
    pub size: usize,
    /// The first line of the report that ended it, or nothing if it ended well.
    pub failure: String,
    /// Whether the runtime was built for debugging.
    pub is_debug_build: bool,
    /// In rank order. After a failure, those that did not answer are missing.
    pub pes: Vec<PeProfile>,
}

/// One PE.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PeProfile {
    /// Its rank in the world.
    pub rank: usize,
    /// The first PE of its node.
    pub node: usize,
    /// Whether its host has more PEs than CPUs.
    pub oversubscribed: bool,
    /// They add up to the time for which it was profiled.
    pub times: Times,
    /// A site may be there once for each thread.
    pub sites: Vec<SiteProfile>,
    /// Only in a trace.
    pub traffic: Vec<Traffic>,
    /// How long its transfers were.
    pub sizes: Vec<SizeClass>,
    /// The events that its timeline had no room for.
    pub dropped: u64,
}

/// Time, by what was done in it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Times {
    /// In the program's own code.
    pub computing: u64,
    /// In the library, moving data or waiting for the network.
    pub communicating: u64,
    /// In the library, with nothing to do until another PE acts.
    pub waiting: u64,
    /// Saving and loading.
    pub files: u64,
}

/// What a site does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Activity {
    /// Puts, gets and atomics, and completing them.
    #[default]
    Transfer,
    /// A put with a signal, or a signal alone.
    Signal,
    /// A wait or a test.
    Wait,
    /// Taking or releasing a lock.
    Lock,
    /// Any collective but those on files.
    Collective,
    /// Saving or loading.
    File,
    /// The program's code, run for what another PE has sent.
    Handler,
    /// A part of the program that it has named.
    Region,
}

/// A line of the program, or a region.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SiteProfile {
    /// What it does.
    pub activity: Activity,
    /// The call, or the region's name.
    pub name: String,
    /// As in `main.rs:12`, or empty.
    pub place: String,
    /// What it has done.
    pub counts: Counts,
    /// A region's include those of the calls in it.
    pub times: Times,
    /// The PEs that it waited for longest, and how long. They may have been waiting in turn.
    pub awaited: Vec<(usize, u64)>,
}

/// What a site has done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// The calls that were timed.
    pub timed: u64,
    /// Operations and messages.
    pub transfers: u64,
    /// Their bytes, or those of a file.
    pub bytes: u64,
    /// The transfers to or from another node.
    pub far_transfers: u64,
    /// Their bytes.
    pub far_bytes: u64,
}

/// Who moves data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layer {
    /// The program's puts, gets and atomics.
    OneSided,
    /// Collectives, exchanges and remote calls.
    Collective,
}

/// Bytes that went from one PE's memory to another's. The PE that made them go has counted them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traffic {
    /// Who moved them.
    pub layer: Layer,
    /// Where they were.
    pub from: usize,
    /// Where they went.
    pub to: usize,
    /// How many.
    pub bytes: u64,
}

/// The transfers of at most `2^class` bytes that are longer than half of that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SizeClass {
    /// Who made them.
    pub layer: Layer,
    /// The exponent.
    pub class: u32,
    /// How many.
    pub transfers: u64,
    /// Their bytes.
    pub bytes: u64,
}

// The order of fields and variants here is the trace file's format.
coded_struct!(Profile: program, size, failure, is_debug_build, pes);
coded_struct!(PeProfile: rank, node, oversubscribed, times, sites, traffic, sizes, dropped);
coded_struct!(Times: computing, communicating, waiting, files);
coded_enum!(Activity: Transfer, Signal, Wait, Lock, Collective, File, Handler, Region);
coded_struct!(SiteProfile: activity, name, place, counts, times, awaited);
coded_struct!(Counts: timed, transfers, bytes, far_transfers, far_bytes);
coded_enum!(Layer: OneSided, Collective);
coded_struct!(Traffic: layer, from, to, bytes);
coded_struct!(SizeClass: layer, class, transfers, bytes);

impl Times {
    /// What [`parts`](Self::parts) are called.
    pub const NAMES: [&str; 4] = ["computing", "communicating", "waiting", "files"];

    /// The fields, in order.
    pub fn parts(self) -> [u64; 4] {
        [self.computing, self.communicating, self.waiting, self.files]
    }

    /// Their sum.
    pub fn total(self) -> u64 {
        self.parts().into_iter().fold(0, u64::saturating_add)
    }

    /// Applies `change` to each.
    pub fn map(self, change: impl Fn(u64) -> u64) -> Self {
        self.zip(self, |time, _| change(time))
    }

    fn zip(self, other: Self, join: impl Fn(u64, u64) -> u64) -> Self {
        let [computing, communicating, waiting, files] =
            std::array::from_fn(|n| join(self.parts()[n], other.parts()[n]));
        Self { computing, communicating, waiting, files }
    }
}

impl AddAssign for Times {
    fn add_assign(&mut self, other: Self) {
        *self = self.zip(other, u64::saturating_add);
    }
}

impl Sub for Times {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }
}
