//! Reporting waits that last too long.
//!
//! A wait registers itself here after half a second. When one has lasted `PGAS_STALL`, its PE's service thread asks every
//! PE what it is doing, and prints the answers. A PE that is asked leaves the report to the asker, and of two that ask
//! at once the lower goes on, so there is one report. No answer is needed: silence is reported too.

use crate::mail::{Head, Subject};
use crate::os::process;
use crate::pe::{Awaited, Pe};
use crate::settings::Settings;
use crate::units::fold_ranges;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How long a wait lasts before it compares notes.
const SECOND: Duration = Duration::from_secs(1);
/// How long answers may take. The asker may have to connect to every PE first.
const ANSWER_TIME: Duration = Duration::from_secs(3);

struct Wait {
    since: Instant,
    account: String,
    reported: bool,
}

struct Survey {
    started: Instant,
    waited: Duration,
    /// Whether the job ends with this report.
    fatal: bool,
    answers: BTreeMap<usize, String>,
}

#[derive(Default)]
pub(super) struct Stalls {
    waits: BTreeMap<u64, Wait>,
    registered: u64,
    survey: Option<Survey>,
    /// When another PE last asked.
    asked: Option<Instant>,
}

/// Keeps a wait registered.
pub(crate) struct Ticket<'a> {
    pe: &'a Pe,
    number: u64,
    /// How long the wait will have lasted when it next compares notes.
    next_comparison: Duration,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.pe.reports.stalls.lock().waits.remove(&self.number);
    }
}

impl Pe {
    /// Called again and again by a thread that has waited `since` then.
    pub fn watch_wait<'a>(&'a self, awaited: Awaited<'_>, since: Instant, ticket: &mut Option<Ticket<'a>>) {
        let waited = since.elapsed();
        if waited < SECOND.min(self.settings.stall_time()).min(self.settings.timeout.unwrap_or(SECOND)) / 2 {
            return;
        }
        let ticket = ticket.get_or_insert_with(|| {
            let account = match awaited {
                Awaited::Collective(link) => link.describe(),
                Awaited::Network(port, pe) => {
                    format!("called {} at {}, toward PE {pe}", port.site.call, port.site.at)
                }
                Awaited::Call(site) => format!("called {} at {}", site.call, site.at),
            };
            let mut stalls = self.reports.stalls.lock();
            stalls.registered += 1;
            let number = stalls.registered;
            stalls.waits.insert(number, Wait { since, account, reported: false });
            Ticket { pe: self, number, next_comparison: SECOND }
        });
        if waited >= ticket.next_comparison {
            ticket.next_comparison += (waited / 4).max(SECOND);
            if let Awaited::Collective(link) = awaited {
                link.compare_notes();
            }
            self.deferred.links().iter().for_each(|link| link.compare_notes());
        }
    }

    fn status(&self, stalls: &Stalls) -> String {
        let waits: Vec<&str> = stalls.waits.values().map(|wait| wait.account.as_str()).collect();
        if !waits.is_empty() {
            return format!("waiting: {}", waits.join("; "));
        }
        let history = self
            .reports
            .history(self.reports.latest_team.load(Relaxed))
            .filter(|history| history.latest() > 0);
        let last =
            history.map_or("has called no collective".into(), |h| format!("last {}", h.describe(h.latest())));
        format!("not arrived, still running: {last}")
    }

    pub(super) fn give_status(&self, head: Head) {
        let mut stalls = self.reports.stalls.lock();
        stalls.asked = Some(Instant::now());
        stalls.waits.values_mut().for_each(|wait| wait.reported = true);
        stalls.survey.take_if(|survey| head.from < self.rank && !survey.fatal);
        let status = self.status(&stalls);
        drop(stalls);
        self.notify(head.from, Subject::Status, 0, 0, &status.as_bytes()[..status.len().min(4096)]);
    }

    pub(super) fn take_status(&self, head: Head, body: &[u8]) {
        if let Some(survey) = &mut self.reports.stalls.lock().survey {
            survey.answers.insert(head.from, String::from_utf8_lossy(body).into());
        }
    }

    /// Called by the service thread. Starts a survey that is due, and reports one that is over.
    pub fn watch_stalls(&self) {
        let mut stalls = self.reports.stalls.lock();
        let is_over = |survey: &mut Survey| {
            survey.answers.len() == self.size() || survey.started.elapsed() > ANSWER_TIME
        };
        if let Some(survey) = stalls.survey.take_if(is_over) {
            let still_waiting = !stalls.waits.is_empty();
            drop(stalls);
            return match self.stall_report(&survey) {
                report if survey.fatal && still_waiting => self.end_job(1, &report),
                report if !survey.fatal => process::say(&format!("pgas: {report}\n")),
                _ => {}
            };
        }
        // Low ranks go first, so that not all PEs ask all others.
        let head_start = Duration::from_millis(150) * (self.rank + 1).ilog2();
        let longest = |only_new: bool| {
            let waits = stalls.waits.values().filter(|wait| !(only_new && wait.reported));
            waits.map(|wait| wait.since.elapsed().saturating_sub(head_start)).max().unwrap_or_default()
        };
        let fatal = self.settings.timeout.is_some_and(|timeout| longest(false) >= timeout);
        let just_asked = stalls.asked.is_some_and(|asked| asked.elapsed() < ANSWER_TIME);
        if stalls.survey.is_some() || just_asked || !fatal && longest(true) < self.settings.stall_time() {
            return;
        }
        let (waited, answers) = (longest(false) + head_start, [(self.rank, self.status(&stalls))].into());
        stalls.survey = Some(Survey { started: Instant::now(), waited, fatal, answers });
        stalls.waits.values_mut().for_each(|wait| wait.reported = true);
        drop(stalls);
        (0..self.size())
            .filter(|&pe| pe != self.rank)
            .for_each(|pe| self.notify(pe, Subject::Survey, 0, 0, &[]));
    }

    fn stall_report(&self, survey: &Survey) -> String {
        let mut groups: Vec<(&str, Vec<usize>)> = Vec::new();
        for pe in 0..self.size() {
            let status = survey
                .answers
                .get(&pe)
                .map_or("unreachable: stopped, or cut off by the network", String::as_str);
            match groups.iter_mut().find(|group| group.0 == status) {
                Some(group) => group.1.push(pe),
                None => groups.push((status, vec![pe])),
            }
        }
        let mut report =
            format!("stall: PE {} has waited for {:.1} s.", self.rank, survey.waited.as_secs_f64());
        for (status, pes) in groups {
            let _ = write!(report, "\n  PE {} {status}", fold_ranges(&pes));
        }
        format!("{report}\n  {}", outlook(&self.settings, survey.fatal))
    }
}

/// The last line of a report.
pub(super) fn outlook(settings: &Settings, fatal: bool) -> &'static str {
    match settings.timeout {
        _ if fatal => "PGAS_TIMEOUT has passed, so the job ends.",
        Some(_) => "The job goes on until PGAS_TIMEOUT has passed.",
        None => "The job goes on. PGAS_TIMEOUT would end it, and PGAS_STALL sets when this is reported.",
    }
}
