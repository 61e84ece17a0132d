//! Reporting waits that last too long.
//!
//! A wait registers itself here after half a second. When one has lasted `PGAS_STALL`, its PE's service thread asks
//! every PE what it is doing, and prints the answers. A PE that does not answer is reported as unreachable.
//!
//! There is only one report: a PE that has been asked does not start its own, and of two that ask at once, only the
//! lower rank continues.

use super::polling::{Series, WriteWatch};
use crate::memory::racy::Source;
use crate::message::{Handler, Message, Messenger};
use crate::os::process;
use crate::progress::{Awaited, Monitor};
use crate::settings::Settings;
use crate::site::Site;
use crate::sync::Mutex;
use crate::team::Runtime;
use crate::units::fold_ranges;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// How long a wait lasts before it compares calls.
const SECOND: Duration = Duration::from_secs(1);
/// How long answers may take. The asker may have to connect to every PE first.
const ANSWER_TIME: Duration = Duration::from_secs(3);

/// A polling loop that has not been seen for this long has ended.
const LONGEST_GAP: Duration = Duration::from_secs(2);

thread_local! {
    /// The thread's failed tests, and their number as a wait.
    static POLLING: RefCell<Option<(Series, Option<u64>)>> = const { RefCell::new(None) };
}

struct Wait {
    since: Instant,
    account: String,
    reported: bool,
    /// How long it will have lasted when it next compares calls.
    next_comparison: Duration,
    /// When its thread was last seen waiting. In between it may run the program's code, such as an aggregator's handler.
    seen: Instant,
    /// Only for a polling loop, which does not say when it ends.
    polling: Option<WriteWatch>,
}

struct StatusRound {
    started: Instant,
    waited: Duration,
    /// Whether the job ends with this report.
    fatal: bool,
    answers: BTreeMap<usize, String>,
}

#[derive(Default)]
struct Stalls {
    waits: BTreeMap<u64, Wait>,
    registered: u64,
    survey: Option<StatusRound>,
    /// When another PE last asked.
    asked: Option<Instant>,
}

#[derive(Clone)]
struct StallMonitor {
    pe: Weak<Runtime>,
    stalls: Arc<Mutex<Stalls>>,
}

/// Has the PE's waits watched from now on.
pub(crate) fn monitor(pe: &Arc<Runtime>) {
    let monitor = StallMonitor { pe: Arc::downgrade(pe), stalls: Arc::default() };
    let (asked, answered) = (monitor.clone(), monitor.clone());
    pe.register(Handler::Survey, move |_, question| {
        asked.pe.upgrade().inspect(|pe| asked.give_status(pe, question.from.pe()));
        Ok(())
    });
    pe.register(Handler::Status, move |_: &Messenger, answer: Message<'_>| {
        if let Some(survey) = &mut answered.stalls.lock().survey {
            survey.answers.insert(answer.from.pe(), String::from_utf8_lossy(&answer.body).into());
        }
        Ok(())
    });
    pe.monitor.get_or_init(|| Box::new(monitor));
}

impl Monitor for StallMonitor {
    fn waiting(&self, awaited: Awaited<'_>, since: Instant, number: &mut Option<u64>) {
        let (waited, Some(pe)) = (since.elapsed(), self.pe.upgrade()) else { return };
        if waited < SECOND.min(pe.settings.stall_time()).min(pe.settings.timeout.unwrap_or(SECOND)) / 2 {
            return;
        }
        let mut stalls = self.stalls.lock();
        stalls.registered += u64::from(number.is_none());
        let number = *number.get_or_insert(stalls.registered);
        let wait = stalls.waits.entry(number).or_insert_with(|| {
            let account = match awaited {
                Awaited::Collective(collective) => collective.describe(),
                Awaited::Network(Site { call: Site::COLLECTIVE, .. }, _, peer) => {
                    format!("{}, toward PE {peer}", latest_call(&pe))
                }
                Awaited::Network(site, _, pe) => {
                    format!("called {} at {}, toward PE {pe}", site.call, site.at)
                }
                Awaited::Store(site, _) | Awaited::Call(site) => {
                    format!("called {} at {}", site.call, site.at)
                }
            };
            Wait { since, account, reported: false, next_comparison: SECOND, seen: since, polling: None }
        });
        wait.seen = since + waited;
        if waited >= wait.next_comparison {
            wait.next_comparison += (waited / 4).max(SECOND);
            drop(stalls);
            if let Awaited::Collective(collective) = awaited {
                collective.compare_calls();
            }
            pe.tasks.collectives().iter().for_each(|pending| pending.compare_calls());
        }
    }

    fn ended(&self, number: u64) {
        self.stalls.lock().waits.remove(&number);
    }

    fn tested(&self, failure: Option<(Site, Instant)>) {
        let _ = POLLING.try_with(|polling| {
            let mut polling = polling.borrow_mut();
            if let Some((site, start)) = failure {
                let (series, number) = polling.get_or_insert_with(|| (Series::new(start), None));
                let is_lapsed = |number: u64| !self.stalls.lock().waits.contains_key(&number);
                match series.count(start, &self.pe) {
                    None => return,
                    Some(true) if !number.is_some_and(is_lapsed) => {
                        self.waiting(Awaited::Call(site), series.since, number);
                        let mut stalls = self.stalls.lock();
                        let wait = number.and_then(|number| stalls.waits.get_mut(&number));
                        return wait.into_iter().for_each(|wait| {
                            _ = wait.polling.get_or_insert_with(|| series.watch_writes(&self.pe, site.call))
                        });
                    }
                    Some(_) => {}
                }
            }
            polling.take().and_then(|(_, number)| number).inspect(|&number| self.ended(number));
        });
    }

    fn tick(&self) {
        self.stalls
            .lock()
            .waits
            .retain(|_, wait| wait.polling.is_none() || wait.seen.elapsed() < LONGEST_GAP);
        self.pe.upgrade().inspect(|pe| self.survey(pe));
    }
}

fn latest_call(pe: &Runtime) -> String {
    let history = pe.history(pe.latest_team.load(Relaxed)).filter(|history| history.latest() > 0);
    history.map_or("has called no collective".into(), |all| {
        format!("{}, on {}", all.describe(all.latest()), all.team())
    })
}

impl Wait {
    fn is_waiting(&self) -> bool {
        self.polling.is_some() || self.seen.elapsed() < SECOND / 2
    }
}

impl Stalls {
    fn status(&self, pe: &Runtime) -> String {
        let waits: Vec<&str> = self.waits.values().map(|wait| wait.account.as_str()).collect();
        if !waits.is_empty() {
            return format!("waiting: {}", waits.join("; "));
        }
        let call = latest_call(pe);
        format!("not arrived, still running: {}{call}", if call.starts_with("has ") { "" } else { "last " })
    }
}

fn send_text(pe: &Runtime, to: usize, handler: Handler, text: &str) {
    pe.send(to, handler, [Source::new(&text.as_bytes()[..text.len().min(4096)]), Source::new::<u8>(&[])]);
}

impl StallMonitor {
    fn give_status(&self, pe: &Runtime, asker: usize) {
        let mut stalls = self.stalls.lock();
        stalls.asked = Some(Instant::now());
        stalls.waits.values_mut().for_each(|wait| wait.reported = true);
        stalls.survey.take_if(|survey| asker < pe.rank && !survey.fatal);
        let status = stalls.status(pe);
        drop(stalls);
        send_text(pe, asker, Handler::Status, &status);
    }

    /// Starts a survey that is due, and reports one that is over.
    fn survey(&self, pe: &Runtime) {
        let mut stalls = self.stalls.lock();
        let is_over = |survey: &mut StatusRound| {
            survey.answers.len() == pe.size() || survey.started.elapsed() > ANSWER_TIME
        };
        if let Some(survey) = stalls.survey.take_if(is_over) {
            let still_waiting = !stalls.waits.is_empty();
            drop(stalls);
            return match survey.report(pe) {
                report if survey.fatal && still_waiting => pe.end_job(1, &report),
                report if !survey.fatal => process::say(&format!("pgas: {report}\n")),
                _ => {}
            };
        }
        // Low ranks go first, so that not all PEs ask all others.
        let head_start = Duration::from_millis(150) * (pe.rank + 1).ilog2();
        let longest = |only_new: bool| {
            let waits =
                stalls.waits.values().filter(|wait| !(only_new && wait.reported) && wait.is_waiting());
            // A polling loop may have ended since it was last seen.
            waits.map(|wait| (wait.seen - wait.since).saturating_sub(head_start)).max().unwrap_or_default()
        };
        let fatal = pe.settings.timeout.is_some_and(|timeout| longest(false) >= timeout);
        let just_asked = stalls.asked.is_some_and(|asked| asked.elapsed() < ANSWER_TIME);
        if stalls.survey.is_some() || just_asked || !fatal && longest(true) < pe.settings.stall_time() {
            return;
        }
        let (waited, answers) = (longest(false) + head_start, [(pe.rank, stalls.status(pe))].into());
        stalls.survey = Some(StatusRound { started: Instant::now(), waited, fatal, answers });
        stalls.waits.values_mut().for_each(|wait| wait.reported = true);
        drop(stalls);
        (0..pe.size())
            .filter(|&other| other != pe.rank)
            .for_each(|other| send_text(pe, other, Handler::Survey, ""));
    }
}

impl StatusRound {
    fn report(&self, asker: &Runtime) -> String {
        let mut groups: Vec<(&str, Vec<usize>)> = Vec::new();
        for pe in 0..asker.size() {
            let status = self
                .answers
                .get(&pe)
                .map_or("unreachable: stopped, or cut off by the network", String::as_str);
            match groups.iter_mut().find(|group| group.0 == status) {
                Some(group) => group.1.push(pe),
                None => groups.push((status, vec![pe])),
            }
        }
        let mut report =
            format!("stall: PE {} has waited for {:.1} s.", asker.rank, self.waited.as_secs_f64());
        for (status, pes) in groups {
            let _ = write!(report, "\n  PE {} {status}", fold_ranges(&pes));
        }
        format!("{report}\n  {}", outlook(&asker.settings, self.fatal))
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
