//! A library with a `#[shared]` static, of which its user's `main` need know nothing.
#![forbid(unsafe_code)]

#[pgas::shared(atomic, on = PES - 1)]
static NEXT: u64 = 100;

/// A number from 100 up that no other call on any PE gives.
pub fn ticket(team: &pgas::Team) -> u64 {
    NEXT.on(team).fetch_add(0, 1)
}
