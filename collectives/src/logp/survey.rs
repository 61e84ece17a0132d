//! Which sizes are measured, and how their timings make a model.
//!
//! Only g(0) needs a saturated link. With RTT(m) for a message and an empty reply, L = RTT(0) / 2 - g(0), and g(m) =
//! RTT(m) - RTT(0) + g(0).
//!
//! Sizes are measured in one pass, from the smallest up. Each step doubles the size, and adds sizes in between where
//! the curve bends. The rows below that step now have their final neighbours, so they can be finished: a row is
//! measured again if it is an outlier, measured by saturation if `flood` is set, and then reported. A row never changes
//! after its report.

use super::timer::{SHORTEST, SMALL, Timer};
use super::wire::Wire;
use super::{Estimate, Model, Options, Progress, Row};
use pgas_runtime::Result;
use std::time::SystemTime;

struct Survey<'w, 'a> {
    timer: Timer<'w, 'a>,
    options: &'w Options,
    progress: &'w mut dyn FnMut(Progress),
    /// The sizes from 0 to the greatest of the options, by doubling.
    plan: Vec<usize>,
    /// How many of `rows` have been reported.
    settled: usize,
    /// What interruptions make of a round trip.
    slowdown: f64,
    /// g(0), and RTT(0) without interruptions.
    least_gap: f64,
    least_trip: Estimate,
    rows: Vec<Row>,
}

/// To a tenth of a nanosecond, which keeps the lines of a file short enough for LogP/MPI.
fn rounded(time: f64) -> f64 {
    (time * 1e10).round() / 1e10
}

/// The `time` of the last of `rows`, by the line through the two before it.
fn predicted(rows: &[Row], time: fn(&Row) -> f64) -> Option<f64> {
    let [.., first, second, last] = rows else { return None };
    let slope = (time(second) - time(first)) / (second.bytes - first.bytes) as f64;
    Some(time(second) + slope * (last.bytes - second.bytes) as f64)
}

pub(super) fn run(
    wire: &mut Wire<'_>,
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<Model> {
    let mut timer = Timer::new(wire, options);
    let (least_gap, least_trip) = (timer.saturate(options.gap_size), Estimate::default());
    let slowdown = timer.slowdown();
    let Options { min_size, max_size, .. } = *options;
    let doubling = std::iter::successors(Some(min_size.max(1)), |size| Some(2 * size));
    let plan =
        [0].into_iter().chain(doubling.take_while(|&size| size < max_size)).chain([max_size]).collect();
    let mut survey = Survey {
        timer,
        options,
        progress,
        plan,
        settled: 0,
        slowdown,
        least_gap,
        least_trip,
        rows: Vec::new(),
    };
    let mut doubled = Vec::new();
    while let Some(bytes) = survey.next_size(&doubled) {
        let index = survey.rows.len();
        survey.insert(index, bytes);
        doubled.push(survey.rows[index]);
        survey.refine(index);
        survey.settle(index.saturating_sub(1));
    }
    survey.settle(survey.rows.len());
    Model::new(&format!("pgas.{:?}.{:?}", options.send, options.receive), survey.latency(), survey.rows)
}

impl Survey<'_, '_> {
    fn latency(&self) -> f64 {
        rounded((self.slowdown * self.least_trip.mean / 2.0 - self.least_gap).max(0.0))
    }

    /// Measures a size, which becomes the row at `index`.
    fn insert(&mut self, index: usize, bytes: usize) {
        let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let (least_gap, Estimate { mean: least, min: shortest, .. }) = (self.least_gap, self.least_trip);
        let slowdown = self.slowdown;
        let gap = |trip: f64| match bytes {
            0 => least_gap,
            _ => (least_gap + slowdown * (trip - if trip >= least { least } else { shortest })).max(SHORTEST),
        };
        let [send, trip] = self.timer.send_overhead_and_round_trip(bytes, gap);
        let receive = self.timer.receive_overhead(bytes, trip.mean);
        if bytes == 0 {
            self.least_trip = trip;
        }
        let [send_overhead, receive_overhead] = [send, receive].map(|Estimate { mean, min, half_width }| {
            Estimate { mean: rounded(mean), min: rounded(min), half_width: rounded(half_width) }
        });
        let gap = rounded(gap(trip.mean));
        self.rows.insert(index, Row { timestamp, bytes, send_overhead, receive_overhead, gap });
    }

    /// The size that follows the rows `doubled`. Beyond the plan, doubling goes on while the link has not shown its full
    /// speed.
    fn next_size(&self, doubled: &[Row]) -> Option<usize> {
        self.plan.get(doubled.len()).copied().or_else(|| {
            let (&Row { bytes, gap, .. }, line) = doubled.last().zip(predicted(doubled, |row| row.gap))?;
            (bytes < self.options.buffer_len() && gap < line * (1.0 - self.options.epsilon))
                .then(|| 2 * bytes)
        })
    }

    /// From the row at `index` on, halves each step at whose end the curve has bent, until the bend is pinned down.
    fn refine(&mut self, mut index: usize) {
        // Doubling gives at most one more size for each bit.
        let room = Model::MAX_ROWS - usize::BITS as usize;
        while (2..self.rows.len()).contains(&index) && self.rows.len() < room {
            let (below, bytes) = (self.rows[index - 1].bytes, self.rows[index].bytes);
            let is_wide = (bytes - below) as f64 > (self.options.epsilon * bytes as f64).max(32.0);
            if is_wide && self.has_bent(&self.rows[..=index]) {
                self.insert(index, below.midpoint(bytes) / 4 * 4);
            } else {
                index += 1;
            }
        }
    }

    /// Whether the last of `rows` is off the line, by more than its own uncertainty and the clock's.
    fn has_bent(&self, rows: &[Row]) -> bool {
        let last = &rows[rows.len() - 1];
        let is_off = |time: fn(&Row) -> f64, interval: Option<Estimate>| {
            let Some(line) = predicted(rows, time).filter(|&line| line > 10e-9) else { return false };
            // Overheads that are mostly a copy vary with the state of the caches.
            let is_copy = interval.is_some() && last.bytes > SMALL && line < 10e-9 * last.bytes as f64;
            let tolerance = self.options.max_difference * if is_copy { 2.0 } else { 1.0 };
            let uncertainty = self.timer.clock_cost + interval.map_or(0.0, |estimate| estimate.half_width);
            (time(last) - line).abs() > (tolerance * line).max(uncertainty)
        };
        is_off(|row| row.send_overhead.mean, Some(last.send_overhead))
            || is_off(|row| row.receive_overhead.mean, Some(last.receive_overhead))
            || is_off(|row| row.gap, None)
    }

    /// Whether the row at `index` is slower than both of its neighbours: a disturbance can outlast all of its timings.
    fn is_spike(&self, index: usize) -> bool {
        let Some([before, row, after]) = self.rows.get(index.saturating_sub(1)..=index + 1) else {
            return false;
        };
        let usual = before.gap.max(after.gap);
        row.gap - usual > (self.options.max_difference * usual).max(self.timer.clock_cost)
    }

    /// Gives the rows before `end` their last values, and reports those that have not been.
    fn settle(&mut self, end: usize) {
        for index in std::mem::replace(&mut self.settled, end)..end {
            let bytes = self.rows[index].bytes;
            if self.is_spike(index) {
                self.rows.remove(index);
                self.insert(index, bytes);
            }
            if self.options.flood {
                self.rows[index].gap =
                    rounded(self.timer.saturate(if index == 0 { self.options.gap_size } else { bytes }));
            }
            let done = self.plan.partition_point(|&size| size <= bytes) as f64 / self.plan.len() as f64;
            let progress = Progress { row: self.rows[index], latency: self.latency(), done };
            (self.progress)(progress);
        }
    }
}
