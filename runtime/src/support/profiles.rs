//! For `pgas report`: the profile in a trace, and its analysis.

/// They have short names, so they stay together.
pub mod profile {
    pub use crate::profile::file::read_trace;
    pub use crate::profile::{
        Activity, Counts, Delay, Layer, PeProfile, Profile, SiteProfile, SizeClass, Times, Total, Traffic,
        advice, delays, regions, sites,
    };
    pub use crate::units::{Count, Percent, Seconds};
}
