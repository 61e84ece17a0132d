//! A table of measured times, and look-ups in it.

use crate::error::{Error, Result};

/// The longest time that a model may hold: a day.
const LONGEST: f64 = 86_400.0;
const LONGEST_DESCRIPTION: usize = 1000;

/// The mean of repeated timings, in seconds. [`Model`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// The shortest timing.
    pub min: f64,
    /// Half the width of the mean's confidence interval.
    pub half_width: f64,
}

/// The times for one size of message. [`Model`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    /// When it was measured, in seconds since 1970.
    pub timestamp: u64,
    /// The size m.
    pub bytes: usize,
    /// os(m): how long the sender is busy.
    pub send_overhead: Estimate,
    /// or(m): how long the receiver is busy.
    pub receive_overhead: Estimate,
    /// g(m): the least time from one message to the next, in seconds.
    pub gap: f64,
}

/// A link in the terms of LogGP, in seconds. [`Model`] has an example.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogGp {
    /// L: the time in flight, without the overheads. It is negative if they overlap by more than that.
    pub latency: f64,
    /// o: the mean of the two overheads of a short message.
    pub overhead: f64,
    /// g: the gap of a short message.
    pub gap: f64,
    /// G: the gap for each byte of a long message.
    pub gap_per_byte: f64,
}

/// A link between two PEs: its latency L, and os(m), or(m) and g(m) for messages of m bytes. Times are in seconds.
/// Nothing here is collective.
///
/// A look-up between two rows interpolates. Past the last row it follows the line through the last two, but never
/// downwards. `Display` and `FromStr` use the format of the file.
///
/// ```
/// use pgas::logp::{Estimate, LogGp, Model, Row};
///
/// let overhead = Estimate { mean: 1e-6, ..Estimate::default() };
/// let row = |bytes, gap| Row { bytes, gap, send_overhead: overhead, receive_overhead: overhead, timestamp: 0 };
/// let model = Model::new("a made-up link", 5e-6, vec![row(0, 2e-6), row(1000, 4e-6)])?;
///
/// assert!((model.message_time(500) - 8e-6).abs() < 1e-12);
/// let LogGp { overhead, .. } = model.to_loggp();
/// assert_eq!(overhead, 1e-6);
/// assert_eq!(model.to_string().parse::<Model>()?, model);
/// # Ok::<(), pgas::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    description: String,
    latency: f64,
    rows: Vec<Row>,
}

/// Says what is wrong with the time `name`, if anything.
pub(super) fn check_time(name: &str, seconds: f64) -> Result<(), String> {
    match seconds {
        0.0..=LONGEST => Ok(()),
        ..0.0 => Err(format!("{name} is negative: {seconds:?}")),
        _ if seconds.is_nan() => Err(format!("{name} is NaN, not a time")),
        _ => Err(format!("{name} is {seconds:?} s, which is longer than a day")),
    }
}

pub(super) fn check_description(text: &str) -> Result<(), String> {
    match text.chars().find(|&c| c.is_control() && c != '\t') {
        Some(control) => Err(format!("the description holds the control character {control:?}")),
        None if text.len() > LONGEST_DESCRIPTION => {
            Err(format!("the description has {} bytes, and may have {LONGEST_DESCRIPTION}", text.len()))
        }
        None => Ok(()),
    }
}

impl Row {
    /// The names of `times` in a file.
    pub(super) const TIMES: [&str; 7] = ["os", "os_min", "os_cnfint", "or", "or_min", "or_cnfint", "g"];

    pub(super) fn times(&self) -> [f64; 7] {
        let (send, receive) = (self.send_overhead, self.receive_overhead);
        [send.mean, send.min, send.half_width, receive.mean, receive.min, receive.half_width, self.gap]
    }

    /// Says why this cannot follow the rows `before`, if it cannot.
    pub(super) fn check(&self, before: &[Row]) -> Result<(), String> {
        if before.len() == Model::MAX_ROWS {
            return Err(format!("there are more than {} sizes", Model::MAX_ROWS));
        }
        if let Some(last) = before.last().filter(|last| last.bytes >= self.bytes) {
            return Err(format!("the sizes are out of order: {} follows {}", self.bytes, last.bytes));
        }
        Self::TIMES.into_iter().zip(self.times()).try_for_each(|(name, time)| check_time(name, time))
    }
}

impl Model {
    /// The most sizes in a model.
    pub const MAX_ROWS: usize = 1024;

    /// Makes a model from at least one row, by rising size. Times lie between 0 and a day. The description is one line
    /// of up to 1000 bytes, and is trimmed.
    pub fn new(description: &str, latency: f64, rows: Vec<Row>) -> Result<Self> {
        let description = description.trim().to_owned();
        check_description(&description).and(check_time("the latency", latency)).map_err(Error::logp)?;
        for (index, row) in rows.iter().enumerate() {
            row.check(&rows[..index]).map_err(|cause| Error::logp(format!("row {index}: {cause}")))?;
        }
        match rows.is_empty() {
            true => Err(Error::logp("a model needs at least one row")),
            false => Ok(Self { description, latency, rows }),
        }
    }

    /// What was measured.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// L: what a message takes beyond its gap.
    pub fn latency(&self) -> f64 {
        self.latency
    }

    /// The measured sizes, in rising order. There is at least one.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// os(m): how long sending keeps the sender busy.
    pub fn send_overhead(&self, bytes: usize) -> f64 {
        self.look_up(bytes, |row| row.send_overhead.mean)
    }

    /// or(m): how long receiving keeps the receiver busy.
    pub fn receive_overhead(&self, bytes: usize) -> f64 {
        self.look_up(bytes, |row| row.receive_overhead.mean)
    }

    /// g(m): the least time from one message to the next.
    pub fn gap(&self, bytes: usize) -> f64 {
        self.look_up(bytes, |row| row.gap)
    }

    /// L + g(m): from the start of sending until the receiver has the message.
    pub fn message_time(&self, bytes: usize) -> f64 {
        self.latency + self.gap(bytes)
    }

    /// The time of a message and an empty reply.
    pub fn round_trip(&self, bytes: usize) -> f64 {
        self.message_time(bytes) + self.message_time(0)
    }

    /// The same link in LogGP, from the times for one byte and for the largest size.
    pub fn to_loggp(&self) -> LogGp {
        let (overheads, last) =
            (self.send_overhead(1) + self.receive_overhead(1), self.rows[self.rows.len() - 1]);
        LogGp {
            latency: self.message_time(1) - overheads,
            overhead: overheads / 2.0,
            gap: self.gap(1),
            gap_per_byte: if last.bytes == 0 { 0.0 } else { last.gap / last.bytes as f64 },
        }
    }

    fn look_up(&self, bytes: usize, time: impl Fn(&Row) -> f64) -> f64 {
        let next = self.rows.partition_point(|row| row.bytes < bytes).min(self.rows.len() - 1);
        let after = &self.rows[next];
        if next == 0 || after.bytes == bytes {
            return time(after);
        }
        let before = &self.rows[next - 1];
        let share = (bytes - before.bytes) as f64 / (after.bytes - before.bytes) as f64;
        let on_line = time(before) + share * (time(after) - time(before));
        on_line.max(if bytes > after.bytes { time(after) } else { 0.0 })
    }
}
