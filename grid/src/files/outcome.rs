//! Giving all members the same result of something that only some of them did.

use pgas_collectives::Collectives;
use pgas_runtime::support::{Activity, TeamSpan, collective, enclose};
use pgas_runtime::{Call, Team};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::hash::{DefaultHasher, Hash, Hasher};

/// An error is its cause in words. The public call adds the file.
pub(super) type Outcome<T> = Result<T, String>;

pub(super) fn cause(error: impl ToString) -> String {
    error.to_string()
}

/// Has the members compare `call`, and `arguments` with it. A profile takes all for that call until the result is dropped.
pub(super) fn announce(team: &mut Team, call: Call<0>, arguments: impl Hash) -> TeamSpan {
    let (span, mut hasher) = (enclose(team, call, Activity::File), DefaultHasher::new());
    arguments.hash(&mut hasher);
    collective(team, call.and(hasher.finish()), |_| ());
    span
}

/// Runs `work` on rank 0, and gives everybody its outcome.
#[track_caller]
pub(super) fn on_first<T: Serialize + DeserializeOwned + 'static>(
    team: &mut Team,
    work: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    let outcome = if team.rank() == 0 { work() } else { Err(String::new()) };
    team.broadcast_serde(outcome, 0)
}

/// Gives everybody the error of the lowest rank that has one.
#[track_caller]
pub(super) fn agree(team: &mut Team, mine: Outcome<()>) -> Outcome<()> {
    let rank = mine.is_err().then_some(team.rank());
    match team.all_reduce(rank.unwrap_or(usize::MAX), usize::min) {
        usize::MAX => Ok(()),
        first => team.broadcast_serde(mine, first),
    }
}
