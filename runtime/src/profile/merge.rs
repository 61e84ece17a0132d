//! From the records of the PEs to one profile and one timeline.

use super::clocks::{self, Reading};
use super::record::Record;
use super::{Profile, arrows};
use crate::os::lines;
use std::collections::BTreeSet;

/// Aligns the `records`, which are in rank order, and gives their profile. `clocks` were read last, on `own_node`.
pub(crate) fn merge(records: &mut [Record], size: usize, own_node: usize, clocks: &[Reading]) -> Profile {
    clocks::align(records, own_node, clocks);
    arrows::name_writers(records);
    arrows::connect_signals(records);
    arrows::remove_loose_ends(records);
    resolve_places(records);
    let program = std::env::current_exe().unwrap_or_default();
    Profile {
        program: program.file_name().unwrap_or_default().to_string_lossy().into(),
        size,
        failure: String::new(),
        is_debug_build: cfg!(debug_assertions),
        pes: records.iter().map(|record| record.profile.clone()).collect(),
    }
}

fn resolve_places(records: &mut [Record]) {
    let places = records.iter().flat_map(|record| &record.profile.sites).map(|site| &site.place);
    let places: Vec<String> = places.collect::<BTreeSet<_>>().into_iter().cloned().collect();
    let mut resolved = places.clone();
    lines::resolve(&mut resolved);
    for site in records.iter_mut().flat_map(|record| &mut record.profile.sites) {
        site.place.clone_from(&resolved[places.partition_point(|place| *place < site.place)]);
    }
}
