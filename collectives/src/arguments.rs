//! Checks of a collective's arguments against the size of its team.

use pgas_runtime::Team;

/// Panics unless `root` is a member. Says whether it is this one.
#[inline]
#[track_caller]
pub(crate) fn check_root(team: &Team, root: usize) -> bool {
    assert!(root < team.size(), "root {root} is out of range for a team of {} PEs", team.size());
    root == team.rank()
}

/// Panics unless the slice `name`, of length `len`, has `each` elements for every member. Gives the length.
#[inline]
#[track_caller]
pub(crate) fn check_len(team: &Team, name: &str, len: usize, each: usize) -> usize {
    let size = team.size();
    assert!(
        Some(len) == each.checked_mul(size),
        "`{name}` has {len} elements, but needs {each} for each of {size} PEs"
    );
    len
}
