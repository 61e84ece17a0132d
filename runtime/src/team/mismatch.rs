//! Finding and reporting the first call on which two members of a team differ.
//!
//! A PE sends its recent tags to a member whose tag was wrong, or for whom it has waited a second. That member compares
//! them with its own. If they diverge, it replies with the call that it made at that point, and the first PE reports
//! both.
//!
//! Members may get through a team's last calls without hearing from each other, as when each takes itself for the root.
//! So each member later swaps its last tag into a word on its node's leader, and compares it with the tag that was
//! there. The leader also does so on the node above it in a tree, so any two different tags are found.

use super::Runtime;
use super::history::History;
use super::runtime::Histories;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::racy::Source;
use crate::message::{Fault, Handler, Messenger};
use crate::site::Site;
use crate::wire::Unpack;
use std::sync::Arc;
use std::time::Duration;

/// How long a PE that has seen a mismatch waits for the other side's account.
const PATIENCE: Duration = Duration::from_secs(3);

impl Runtime {
    /// Checks the last tag of a team on which this PE makes no more calls, unless it has been checked. It waits for no
    /// other member, and must come before this PE lets go of the team's sync lines.
    pub fn check_last_tag(&self, site: Site, team: u64) {
        let Some(history) = self.history(team) else { return };
        // The lock is held to the end, so that no other thread lets go of the sync lines meanwhile.
        let mut unchecked = history.last_tags.lock();
        // The low bits hold the PE's rank plus one, so the word is 0 only for the first to come.
        let low = (self.size() as u64 + 1).next_power_of_two() - 1;
        let ours = history.running() & !low | (self.rank as u64 + 1);
        for word in unchecked.drain(..) {
            let theirs = self.fetch(site, word, Atomic::new(Op::Swap, Kind::U64, ours));
            if theirs != 0 && (theirs ^ ours) & !low != 0 {
                self.mismatch(team, (theirs & low) as usize - 1);
            }
        }
    }

    /// Checks the last tags of all teams, at the end of the job.
    pub fn check_last_tags(&self, site: Site) {
        let teams: Vec<u64> = self.histories.lock().keys().copied().collect();
        teams.into_iter().for_each(|team| self.check_last_tag(site, team));
    }

    /// Asks `peer` to compare its calls on `team` with ours.
    pub fn compare_calls(&self, team: u64, peer: usize) {
        if let Some((first, tags)) = self.history(team).map(|history| history.tags()) {
            self.send(peer, Handler::Compare, [Source::of(&[team, first]), Source::new(&tags)]);
        }
    }

    /// Ends the job, because `peer` is in another collective of `team` than this PE.
    #[cold]
    pub fn mismatch(&self, team: u64, peer: usize) -> ! {
        self.compare_calls(team, peer);
        let deadline = self.boot.now() + PATIENCE;
        while self.boot.now() < deadline {
            self.home().map(|home| self.poll(home));
            self.poll_node(true);
            match self.boot.scheduler() {
                Some(scheduler) => {
                    // Without an alarm, the simulator would call it a deadlock if no account comes.
                    scheduler.set_alarm(scheduler.now() + Duration::from_millis(1));
                    scheduler.pause(false);
                }
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        let history = self.history(team);
        let (number, theirs) = (
            history.as_ref().map_or(0, |history| history.latest()),
            "called something else, then or earlier",
        );
        self.end_job(1, &report(number, (self.rank, history), (peer, theirs)))
    }
}

/// Both messages start with a team, and the number of a call.
pub(super) fn register_handlers(messenger: &Messenger, histories: &Arc<Histories>) {
    let known = histories.clone();
    messenger.register(Handler::Compare, move |messenger, message| {
        let mut body = &*message.body;
        let [team, their_first]: [u64; 2] = body.unpack().ok_or(Fault::Damaged)?;
        let Some(history) = known.lock().get(&team).cloned() else { return Ok(()) };
        let (first, tags) = history.tags();
        let ours = |number: u64| tags.get(number.checked_sub(first)? as usize);
        let mut theirs = (their_first..).zip(std::iter::from_fn(|| body.unpack::<u64>()));
        if let Some((number, _)) = theirs.find(|(number, tag)| ours(*number).is_some_and(|ours| ours != tag))
        {
            let account = history.describe(number);
            let account = Source::new(&account.as_bytes()[..account.len().min(4096)]);
            messenger.send(message.from.pe(), Handler::Difference, [Source::of(&[team, number]), account]);
        }
        Ok(())
    });
    let known = histories.clone();
    messenger.register(Handler::Difference, move |messenger, message| {
        let mut body = &*message.body;
        let [team, number]: [u64; 2] = body.unpack().ok_or(Fault::Damaged)?;
        let ours = (messenger.rank, known.lock().get(&team).cloned());
        Err(Fault::Report(report(number, ours, (message.from.pe(), &String::from_utf8_lossy(body)))))
    });
}

fn report(number: u64, (rank, history): (usize, Option<Arc<History>>), theirs: (usize, &str)) -> String {
    let (ours, team) = history
        .map_or((String::new(), "a team".into()), |history| (history.describe(number), history.team()));
    let mut sides = [(rank, ours.as_str()), theirs];
    sides.sort_unstable();
    let call = |side: usize| sides[side].1.rsplit_once(" at ").map_or(sides[side].1, |(call, _)| call);
    let hint =
        if call(0) == call(1) { "\n  They differ in the arrays or offsets that they gave." } else { "" };
    let sides = sides.map(|(pe, account)| format!("\n  PE {pe} {account}")).concat();
    let rule =
        "Every member must make the same collective calls, in the same order and with the same arguments.";
    format!("collective mismatch, in call {number} on {team}:{sides}{hint}\n  {rule}")
}
