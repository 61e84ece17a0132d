//! Which sizes are measured, and how their timings make a model.
//!
//! Only g(0) needs a saturated link. With RTT(m) for a message and an empty reply, L = RTT(0) / 2 - g(0), and
//! g(m) = RTT(m) - RTT(0) + g(0).

use super::timer::{SHORTEST, SMALL, Timer};
use super::wire::Wire;
use super::{Estimate, Model, Options, Progress, Row};
use pgas_runtime::Result;
use std::time::SystemTime;

struct Survey<'w, 'a> {
    timer: Timer<'w, 'a>,
    options: &'w Options,
    progress: &'w mut dyn FnMut(Progress),
    done: f64,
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
    let mut survey =
        Survey { timer, options, progress, done: 0.0, slowdown, least_gap, least_trip, rows: Vec::new() };
    survey.double();
    survey.extend();
    survey.refine();
    survey.confirm_spikes();
    if options.flood {
        survey.flood();
    }
    Model::new(&format!("pgas.{:?}.{:?}", options.send, options.receive), survey.latency(), survey.rows)
}

impl Survey<'_, '_> {
    fn latency(&self) -> f64 {
        rounded((self.slowdown * self.least_trip.mean / 2.0 - self.least_gap).max(0.0))
    }

    /// Reports the row at `index`. The stages are doubling, refining and flooding, and `stages` of them are over.
    fn report(&mut self, index: usize, stages: f64) {
        self.done = self.done.max(stages / if self.options.flood { 3.0 } else { 2.0 });
        let progress = Progress { row: self.rows[index], latency: self.latency(), done: self.done };
        (self.progress)(progress);
    }

    /// Measures a size, which becomes the row at `index`.
    fn insert(&mut self, index: usize, bytes: usize, stages: f64) {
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
        self.report(index, stages);
    }

    fn double(&mut self) {
        let Options { min_size, max_size, .. } = *self.options;
        let doubling = std::iter::successors(Some(min_size.max(1)), |size| Some(2 * size));
        let sizes: Vec<usize> =
            [0].into_iter().chain(doubling.take_while(|&size| size < max_size)).chain([max_size]).collect();
        for (index, &bytes) in sizes.iter().enumerate() {
            self.insert(index, bytes, (index + 1) as f64 / sizes.len() as f64);
        }
    }

    /// Goes on doubling while the link has not shown its full speed.
    fn extend(&mut self) {
        while let Some(&Row { bytes, gap, .. }) = self.rows.last()
            && bytes < self.options.buffer_len()
            && predicted(&self.rows, |row| row.gap)
                .is_some_and(|line| gap < line * (1.0 - self.options.epsilon))
        {
            self.insert(self.rows.len(), 2 * bytes, 1.0);
        }
    }

    /// Halves each step at whose end the curve has bent, until the bend is pinned down.
    fn refine(&mut self) {
        let mut index = 2;
        while index < self.rows.len() && self.rows.len() < Model::MAX_ROWS {
            let (below, bytes) = (self.rows[index - 1].bytes, self.rows[index].bytes);
            let is_wide = (bytes - below) as f64 > (self.options.epsilon * bytes as f64).max(32.0);
            if is_wide && self.has_bent(&self.rows[..=index]) {
                self.insert(
                    index,
                    below.midpoint(bytes) / 4 * 4,
                    1.0 + index as f64 / self.rows.len() as f64,
                );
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

    /// Measures again each size that is slower than both of its neighbours: a disturbance can outlast all of its timings.
    fn confirm_spikes(&mut self) {
        for index in 1..self.rows.len() - 1 {
            let [before, row, after] = [index - 1, index, index + 1].map(|index| self.rows[index]);
            let usual = before.gap.max(after.gap);
            if row.gap - usual > (self.options.max_difference * usual).max(self.timer.clock_cost) {
                self.rows.remove(index);
                self.insert(index, row.bytes, 1.0);
            }
        }
    }

    fn flood(&mut self) {
        for index in 0..self.rows.len() {
            let bytes = if index == 0 { self.options.gap_size } else { self.rows[index].bytes };
            self.rows[index].gap = rounded(self.timer.saturate(bytes));
            self.report(index, 2.0 + (index + 1) as f64 / self.rows.len() as f64);
        }
    }
}
