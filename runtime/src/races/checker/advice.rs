//! Saying what would order the two accesses of a race.

use super::report::Race;
use super::threads::Threads;
use crate::races::entry::{Completion, Kind, Means};
use crate::settings::Language;

/// `{call}` stands for the earlier access's call.
pub(super) fn advise(race: &Race, threads: &Threads) -> String {
    let Race { earlier, later, .. } = race;
    let (pe, is_rust) = (earlier.thread.pe, threads.language == Language::Rust);
    let incompatible = incompatible(earlier.kind, later.kind).or(incompatible(later.kind, earlier.kind));
    if let Some(advice) = incompatible {
        return advice.to_owned();
    }
    if race.is_early {
        return "Under IN_NOSYNC any member may begin: put a barrier before the collective, or use IN_MYSYNC.".into();
    }
    let Some(stream) = earlier.stream.filter(|_| race.known >= race.time) else {
        return match (earlier.kind, pe == later.thread.pe, is_rust) {
            (Kind::Collective { .. }, false, _) => {
                format!("PE {pe} may still be in {{call}}: put a barrier between them.")
            }
            (_, true, false) if earlier.stream.is_some() => {
                "Nothing orders the two threads: call shmem_quiet, and then synchronise them.".into()
            }
            (_, true, _) => {
                "Nothing orders the two threads: synchronise them, by a barrier, a lock or a join.".into()
            }
            _ => "Nothing orders them: put a barrier between them, or use a lock, or a flag with a wait."
                .into(),
        };
    };
    let release =
        threads[earlier.thread].releases.iter().rfind(|its| (race.time..=race.known).contains(&its.0));
    let (means, context) = match release {
        Some(&(_, means, context)) if earlier.thread != later.thread => (Some(means), context),
        _ => (None, later.context),
    };
    let when = match means {
        None if earlier.thread == later.thread => "between them",
        None => "before it synchronises",
        Some(Means::Flag) => "before the flag",
        Some(Means::Collective) => "before the collective",
        Some(Means::Lock) => "before it unlocks",
        Some(Means::Message) => "before the message",
        Some(Means::Thread) => "once its thread has issued it, and before the other access",
    };
    let remedy = match stream.completion {
        Completion::Collective => {
            return format!("PE {pe}'s {{call}} is OUT_NOSYNC: wait for the team's next barrier.");
        }
        Completion::Scope => "wait for its request",
        _ if is_rust && context != stream.context => {
            return format!(
                "PE {pe}'s {{call}} is not complete: call quiet_all_threads {when}, since another thread or context issued it."
            );
        }
        _ if is_rust => "call quiet",
        _ if stream.context == 0 => "call shmem_quiet",
        _ => "call shmem_ctx_quiet on its context",
    };
    match earlier.kind {
        Kind::Buffer { .. } => format!("PE {pe}'s {{call}} still uses its buffer: {remedy} {when}."),
        _ => format!("PE {pe}'s {{call}} is not complete: {remedy} {when}."),
    }
}

/// For accesses that were surely meant to overlap.
fn incompatible(one: Kind, other: Kind) -> Option<&'static str> {
    use Kind::*;
    Some(match (one, other) {
        (Atomic { number, size, .. }, Atomic { number: n, size: s, .. }) if (number, size) == (n, s) => {
            "Atomics on SHMEM_TEAM_SHARED and on SHMEM_TEAM_WORLD are in different domains: use the teams of one."
        }
        (Atomic { .. } | Wait { .. }, Atomic { .. }) | (Wait { .. }, Signal { .. }) => {
            "Atomics and waits on one word must have one type: use the same for both."
        }
        (Signal { .. }, Signal { .. } | Atomic { .. }) => {
            "A signal may overlap only signals of its own operator, waits and shmem_signal_fetch: use those."
        }
        (Lock, _) => "Only the lock routines may touch a lock that is in use: put a barrier between them.",
        _ => return None,
    })
}
