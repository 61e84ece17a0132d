//! The sync modes of the collectives on windows. `upc` exports and obeys them, and `tuning` counts their cost.

use pgas_runtime::support::Awaits;
use std::fmt;
use std::ops::BitOr;

/// When a collective may start to read and write a member's data. See [`Mode`] for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum InSync {
    /// As soon as any member has entered. All data must be ready before that.
    No,
    /// Once that member has entered.
    My,
    /// Once every member has entered.
    #[default]
    All,
}

/// When a member may return from a collective. See [`Mode`] for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OutSync {
    /// Without waiting for the other members to enter. Neither use the results nor change the sources before the team's
    /// next barrier.
    ///
    /// The call can still take time. It first finishes the team's pending collectives, if there are any, and unless the IN
    /// half is NOSYNC it completes this PE's earlier puts and atomics. It then does all that it can do without waiting
    /// for a member, which may be the whole transfer.
    No,
    /// Once all reads and writes of its own data are over.
    My,
    /// Once all reads and writes of everybody's data are over.
    #[default]
    All,
}

/// UPC's name for [`InSync::No`].
pub const IN_NOSYNC: InSync = InSync::No;
/// UPC's name for [`InSync::My`].
pub const IN_MYSYNC: InSync = InSync::My;
/// UPC's name for [`InSync::All`].
pub const IN_ALLSYNC: InSync = InSync::All;
/// UPC's name for [`OutSync::No`].
pub const OUT_NOSYNC: OutSync = OutSync::No;
/// UPC's name for [`OutSync::My`].
pub const OUT_MYSYNC: OutSync = OutSync::My;
/// UPC's name for [`OutSync::All`].
pub const OUT_ALLSYNC: OutSync = OutSync::All;

/// An IN half and an OUT half, joined with `|`. A half that is left out is ALLSYNC.
///
/// Unless the IN half is NOSYNC, a member completes its earlier puts and atomics as it enters.
///
/// ```
/// use pgas::upc::{IN_ALLSYNC, IN_MYSYNC, Mode, OUT_ALLSYNC};
///
/// assert_eq!(Mode::from(IN_MYSYNC), IN_MYSYNC | OUT_ALLSYNC);
/// assert_eq!(Mode::default(), OUT_ALLSYNC | IN_ALLSYNC);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    pub(crate) entry: InSync,
    pub(crate) exit: OutSync,
}

impl Mode {
    /// All nine.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..9).map(Self::from_code)
    }

    #[inline(always)]
    pub(crate) fn code(self) -> u64 {
        3 * self.entry as u64 + self.exit as u64
    }

    /// The IN half and the OUT half.
    #[inline(always)]
    pub(crate) fn halves(self) -> [Awaits; 2] {
        [self.entry as usize, self.exit as usize]
            .map(|half| [Awaits::Nobody, Awaits::Owner, Awaits::Everybody][half])
    }

    pub(crate) fn from_code(code: u64) -> Self {
        [IN_NOSYNC, IN_MYSYNC, IN_ALLSYNC][code as usize / 3 % 3]
            | [OUT_NOSYNC, OUT_MYSYNC, OUT_ALLSYNC][code as usize % 3]
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [&str; 3] = ["NO", "MY", "ALL"];
        write!(f, "IN_{}SYNC | OUT_{}SYNC", NAMES[self.entry as usize], NAMES[self.exit as usize])
    }
}

impl From<InSync> for Mode {
    #[inline]
    fn from(entry: InSync) -> Self {
        entry | OUT_ALLSYNC
    }
}

impl From<OutSync> for Mode {
    #[inline]
    fn from(exit: OutSync) -> Self {
        IN_ALLSYNC | exit
    }
}

impl BitOr<OutSync> for InSync {
    type Output = Mode;

    #[inline]
    fn bitor(self, exit: OutSync) -> Mode {
        Mode { entry: self, exit }
    }
}

impl BitOr<InSync> for OutSync {
    type Output = Mode;

    #[inline]
    fn bitor(self, entry: InSync) -> Mode {
        entry | self
    }
}
