//! Finding and reporting the first call on which two members of a team differ.
//!
//! A PE sends its recent tags to a member whose tag was wrong, or for whom it has waited a second. That member compares
//! them with its own, and if they part, says what it called there. The first PE then has both sides.
//!
//! Members may get through a team's last calls without hearing from each other, as when each takes itself for the root.
//! So each later swaps its last tag into one word, and compares it with that of the member who came before.

use crate::mail::{Head, Subject};
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::pe::{Pe, Site};
use crate::team::WORLD;
use std::time::{Duration, Instant};

/// How long a PE that has seen a mismatch waits for the other side's account.
const PATIENCE: Duration = Duration::from_secs(3);

impl Pe {
    /// Checks the last tag of a team on which this PE makes no more calls, unless it has been checked. It waits for no
    /// other member, and must come before this PE lets go of the team's board.
    pub fn check_last_tag(&self, site: Site, team: u64) {
        let Some(history) = self.reports.history(team) else { return };
        // The lock is held to the end, so that no other thread lets go of the board meanwhile.
        let mut unchecked = history.last_tags.lock();
        let Some(word) = unchecked.take() else { return };
        // The low bits hold the PE's rank plus one, so the word is 0 only for the first to come.
        let low = (self.size() as u64 + 1).next_power_of_two() - 1;
        let ours = history.running() & !low | (self.rank as u64 + 1);
        let theirs = self.fetch(site, word, Atomic::new(Op::Swap, Kind::U64, ours));
        if theirs != 0 && (theirs ^ ours) & !low != 0 {
            self.mismatch(team, (theirs & low) as usize - 1);
        }
    }

    /// Checks the last tags of all teams, at the end of the job.
    pub fn check_last_tags(&self, site: Site) {
        let teams: Vec<u64> = self.reports.histories.lock().keys().copied().collect();
        teams.into_iter().for_each(|team| self.check_last_tag(site, team));
    }

    /// Asks `peer` to compare its calls on `team` with ours.
    pub fn compare_notes(&self, team: u64, peer: usize) {
        if let Some((first, tags)) = self.reports.history(team).map(|history| history.tags()) {
            self.notify(peer, Subject::Compare, team, first, bytemuck::cast_slice(&tags));
        }
    }

    pub(super) fn compare(&self, head: Head, body: &[u8]) {
        let Some(history) = self.reports.history(head.team) else { return };
        let (first, ours) = history.tags();
        let differs = |&(number, theirs): &(u64, u64)| {
            number
                .checked_sub(first)
                .and_then(|index| ours.get(index as usize))
                .is_some_and(|&tag| tag != theirs)
        };
        let theirs = (head.tag..).zip(body.chunks_exact(8).map(bytemuck::pod_read_unaligned));
        if let Some((number, _)) = theirs.into_iter().find(differs) {
            let account = history.describe(number);
            let account = &account.as_bytes()[..account.len().min(4096)];
            self.notify(head.from, Subject::Difference, head.team, number, account);
        }
    }

    pub(super) fn report_difference(&self, head: Head, body: &[u8]) {
        self.report_mismatch(head.team, head.tag, head.from, &String::from_utf8_lossy(body));
    }

    /// Ends the job, because `peer` is in another collective of `team` than this PE.
    #[cold]
    pub fn mismatch(&self, team: u64, peer: usize) -> ! {
        self.compare_notes(team, peer);
        let asked = Instant::now();
        while asked.elapsed() < PATIENCE {
            self.home(Site::here("a report")).map(|home| home.poll());
            self.sort_mail(true);
            match self.boot.scheduler() {
                Some(scheduler) => {
                    // Without an alarm, the simulator would call it a deadlock if no account comes.
                    scheduler.set_alarm(scheduler.now() + Duration::from_millis(1));
                    scheduler.pause(false);
                }
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        let latest = self.reports.history(team).map_or(0, |history| history.latest());
        self.report_mismatch(team, latest, peer, "called something else, then or earlier")
    }

    fn report_mismatch(&self, team: u64, number: u64, peer: usize, theirs: &str) -> ! {
        let ours = self.reports.history(team).map_or(String::new(), |history| history.describe(number));
        let mut sides = [(self.rank, ours.as_str()), (peer, theirs)];
        sides.sort_unstable();
        let call = |side: usize| sides[side].1.rsplit_once(" at ").map_or(sides[side].1, |(call, _)| call);
        let hint =
            if call(0) == call(1) { "\n  They differ in the arrays or offsets that they gave." } else { "" };
        let sides = sides.map(|(pe, account)| format!("\n  PE {pe} {account}")).concat();
        let team = if team == WORLD { "the world team" } else { "a team" };
        let rule = "Every member must make the same collective calls, in the same order and with the same arguments.";
        self.end_job(1, &format!("collective mismatch, in call {number} on {team}:{sides}{hint}\n  {rule}"))
    }
}
