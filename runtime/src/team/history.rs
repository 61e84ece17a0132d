//! The collectives that a PE has called on a team.
//!
//! Each call is folded into a running tag, which travels with everything that members send each other. The latest
//! calls are kept, so that a mismatch can be explained. Keeping one takes a few plain stores, and another thread may
//! read them at any time: at worst it sees a mix of two calls.

use crate::hash::{fold, hash_of, keyed_hash};
use crate::memory::Place;
use crate::observe::order::Flow;
use crate::observe::span::Span;
use crate::profile::Activity;
use crate::sync::Mutex;
use crate::topology::Ranks;
use crate::units::fold_ranges;
use crossbeam_utils::atomic::AtomicCell;
use std::any::TypeId;
use std::hash::Hash;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};

/// The most arguments that a call shows.
pub const ARGUMENTS: usize = 8;
/// How many calls are kept. Channels and sync lines keep members closer together than this.
const DEPTH: usize = 128;

/// A collective call, as members compare it. [`call!`](crate::call) makes one.
#[derive(Clone, Copy)]
pub struct Call<const N: usize> {
    hash: u64,
    arguments: [u64; N],
    describe: fn(&[u64; ARGUMENTS]) -> String,
    pub(crate) at: &'static Location<'static>,
    pub(crate) flow: Flow,
}

/// Describes the collective that the caller's caller has called: `call!(<T> "name::<{T}>({root})", root)`.
///
/// The text, the type and the arguments are compared between members. `argument: Show` shows it as `Show(argument)`.
#[macro_export]
macro_rules! call {
    ($(<$type:ident>)? $text:literal $(, $argument:ident $(: $show:path)?)* $(,)?) => {
        $crate::Call::new(const { $crate::Call::hash_text($text) }, [$($argument as u64),*], |arguments| {
            let [$($argument,)* ..] = *arguments;
            $($(let $argument = $show($argument);)?)*
            $(#[allow(non_snake_case)] let $type = ::std::any::type_name::<$type>();)?
            ::std::fmt::format(format_args!($text))
        })$(.of::<$type>())?
    };
}

impl Call<0> {
    #[doc(hidden)]
    pub const fn hash_text(text: &str) -> u64 {
        let (mut hash, mut rest) = (0, text.as_bytes());
        while let [byte, tail @ ..] = rest {
            (hash, rest) = (fold(hash, *byte as u64), tail);
        }
        hash
    }
}

impl<const N: usize> Call<N> {
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn new(name: u64, arguments: [u64; N], describe: fn(&[u64; ARGUMENTS]) -> String) -> Self {
        const { assert!(N <= ARGUMENTS) };
        Self {
            hash: arguments.into_iter().fold(name, fold),
            arguments,
            describe,
            at: Location::caller(),
            flow: Flow::All,
        }
    }

    /// Also compares an element type.
    #[inline(always)]
    pub fn of<T: 'static>(self) -> Self {
        self.and(hash_of(TypeId::of::<T>()))
    }

    /// Matches every other call that is given this `name`, whatever their texts and arguments.
    #[inline(always)]
    pub fn compared_as(self, name: u64) -> Self {
        Self { hash: name, ..self }
    }

    /// Tells observers whose data reaches whom, unless anybody's may reach anybody.
    #[inline(always)]
    pub fn flowing(self, flow: Flow) -> Self {
        Self { flow, ..self }
    }

    /// Also compares `word`, without showing it.
    #[inline(always)]
    pub fn and(self, word: u64) -> Self {
        Self { hash: fold(self.hash, word), ..self }
    }

    /// What observers are told of it.
    #[inline(always)]
    pub(crate) fn span(self, activity: Activity) -> Span<'static> {
        let arguments = std::array::from_fn(|n| self.arguments.get(n).copied().unwrap_or(0));
        Span::Collective { activity, at: self.at, describe: self.describe, arguments }
    }

    /// The seal of a guarded call, which covers its text, its arguments and `unshown`.
    pub(crate) fn seal(&self, secret: u64, unshown: impl Hash) -> u64 {
        keyed_hash(secret, (self.hash, self.arguments, unshown))
    }
}

struct Entry {
    tag: AtomicU64,
    arguments: [AtomicU64; ARGUMENTS],
    describe: AtomicCell<fn(&[u64; ARGUMENTS]) -> String>,
    at: AtomicCell<&'static Location<'static>>,
}

/// A team's members by their ranks in the world, and the place of the call that made it, if that is in Rust.
pub(super) type Origin = (Ranks, Option<&'static Location<'static>>);

/// Calls are numbered from 1. Number 0 stands for the team's creation.
pub(crate) struct History {
    /// `None` for a team that exists from the start.
    origin: Option<Origin>,
    latest: AtomicU64,
    /// The running tag, which no seal enters.
    running: AtomicU64,
    entries: Box<[Entry; DEPTH]>,
    /// The words in which this member compares its last tag with others, until it has.
    pub last_tags: Mutex<Vec<Place>>,
}

impl History {
    pub(super) fn new(team: u64, origin: Option<Origin>) -> Self {
        let blank = |_| Entry {
            tag: team.into(),
            arguments: Default::default(),
            describe: AtomicCell::new(|_| String::new()),
            at: AtomicCell::new(Location::caller()),
        };
        let entries = Box::new(std::array::from_fn(blank));
        Self { origin, latest: 0.into(), running: team.into(), entries, last_tags: Mutex::default() }
    }

    #[inline(always)]
    fn entry(&self, number: u64) -> &Entry {
        &self.entries[number as usize % DEPTH]
    }

    #[inline(always)]
    pub fn running(&self) -> u64 {
        self.running.load(Ordering::Relaxed)
    }

    /// Adds a call with its seal, or 0 if it has none. Gives its number and the new running tag.
    #[inline(always)]
    pub fn record<const N: usize>(&self, call: Call<N>, seal: u64) -> (u64, u64) {
        let running = fold(self.running(), call.hash);
        self.running.store(running, Ordering::Relaxed);
        (self.keep(call, running.wrapping_add(seal)), running)
    }

    /// Adds the dropping of the team. The running tag stays, since a member need not drop a team at all.
    pub fn record_drop(&self, event: Call<0>) {
        self.keep(event, fold(self.running(), event.hash));
    }

    #[inline(always)]
    fn keep<const N: usize>(&self, call: Call<N>, tag: u64) -> u64 {
        let latest = self.latest.load(Ordering::Relaxed);
        let entry = self.entry(latest + 1);
        entry.tag.store(tag, Ordering::Relaxed);
        entry
            .arguments
            .iter()
            .zip(call.arguments)
            .for_each(|(slot, value)| slot.store(value, Ordering::Relaxed));
        entry.describe.store(call.describe);
        entry.at.store(call.at);
        // Pairs with the Acquire in `latest`.
        self.latest.store(latest + 1, Ordering::Release);
        latest + 1
    }

    pub fn latest(&self) -> u64 {
        self.latest.load(Ordering::Acquire)
    }

    /// Where the latest call was made.
    #[inline]
    pub fn latest_place(&self) -> &'static Location<'static> {
        self.entry(self.latest.load(Ordering::Relaxed)).at.load()
    }

    /// The number of the first call that is safely kept, and the tags from there on.
    pub fn tags(&self) -> (u64, Vec<u64>) {
        let latest = self.latest();
        let first = latest.saturating_sub(DEPTH as u64 - 2);
        let tags: Vec<u64> =
            (first..=latest).map(|number| self.entry(number).tag.load(Ordering::Acquire)).collect();
        // Calls that were recorded meanwhile have overwritten the oldest.
        let stale = ((self.latest() - latest) as usize).min(tags.len());
        (first + stale as u64, tags[stale..].to_vec())
    }

    /// The team, as in "a team of PEs 0-3, made on line 3 of main.rs".
    pub fn team(&self) -> String {
        let Some((members, at)) = &self.origin else { return "the world team".to_owned() };
        let mut pes: Vec<usize> = members.iter().collect();
        pes.sort_unstable();
        let (shown, plural) = (fold_ranges(&pes), if pes.len() > 1 { "s" } else { "" });
        let shown = match shown.match_indices(", ").nth(7) {
            Some((end, _)) => format!("{} and others, {} in all", &shown[..end], pes.len()),
            None => shown,
        };
        let made = at.map_or(String::new(), |at| format!(", made on line {} of {}", at.line(), at.file()));
        format!("a team of PE{plural} {shown}{made}")
    }

    /// Whether call `number` is one of the few that carry out a call from another language. That has a text that starts
    /// with `>`, which this gives.
    pub fn foreign(&self, number: u64) -> Option<String> {
        let mut recent = (number.saturating_sub(4)..=number).rev().map(|number| self.text(number));
        recent.find(|text| text.starts_with('>'))
    }

    fn text(&self, number: u64) -> String {
        let entry = self.entry(number);
        entry.describe.load()(&entry.arguments.each_ref().map(|value| value.load(Ordering::Relaxed)))
    }

    /// What the PE did, as in "called barrier() at main.rs:3:9".
    pub fn describe(&self, number: u64) -> String {
        if let Some(foreign) = self.foreign(number) {
            return format!("called {}", &foreign[1..]);
        }
        let (entry, text) = (self.entry(number), self.text(number));
        match text.strip_prefix('!') {
            _ if number == 0 => "has called no collective".to_owned(),
            // Not a call, and so with no place in the program.
            Some(event) if number == 1 || self.text(number - 1).starts_with('!') => event.to_owned(),
            Some(event) => format!("{event}, after it had {}", self.describe(number - 1)),
            None => format!("called {text} at {}", entry.at.load()),
        }
    }
}
