//! Timing messages of one size. Times are in seconds.

use super::samples::Samples;
use super::wire::Wire;
use super::{Buffers, Estimate, Options, SendMode};
use std::convert::identity;
use std::time::Duration;

/// The largest small size, and the largest medium one.
pub(super) const SMALL: usize = 1 << 10;
const MEDIUM: usize = 64 << 10;
/// No time is taken to be shorter than this.
pub(super) const SHORTEST: f64 = 1e-9;
/// A time is long enough for the clock when it lasts this many readings.
const READINGS: f64 = 100.0;
const LONGEST_BURST: usize = 2560;
/// A run of this length holds a few ticks of the kernel and of the progress thread.
const RUN: f64 = 3e-3;

pub(super) struct Timer<'w, 'a> {
    wire: &'w mut Wire<'a>,
    options: &'w Options,
    /// What reading the clock adds to a timing.
    pub clock_cost: f64,
}

impl<'w, 'a> Timer<'w, 'a> {
    /// Also sends the whole buffer each way, so that no timing includes a connection or a page fault.
    pub fn new(wire: &'w mut Wire<'a>, options: &'w Options) -> Self {
        wire.send(SendMode::Send, 0..options.buffer_len(), Some(options.buffer_len()), |_| ());
        wire.receive(options.receive, options.buffer_len());
        let mut costs = Samples::default();
        for _ in 0..5 {
            let start = wire.now();
            let end = (0..1000).fold(start, |_, _| wire.now());
            costs.add((end - start).as_secs_f64() / 1000.0);
        }
        Self { wire, options, clock_cost: costs.estimate(options.confidence, 0.0).0.min }
    }

    fn between(&self, start: Duration, end: Duration) -> f64 {
        ((end - start).as_secs_f64() - self.clock_cost).max(SHORTEST)
    }

    fn time(&mut self, work: impl FnOnce(&mut Wire<'a>)) -> f64 {
        let start = self.wire.now();
        work(self.wire);
        self.between(start, self.wire.now())
    }

    /// The mean time of `trips` messages, each with an empty reply.
    fn round_trip(&mut self, bytes: usize, trips: usize) -> f64 {
        let mode = self.options.send;
        let all = self.time(|wire| {
            for _ in 0..trips {
                wire.send(mode, 0..bytes, Some(0), |_| ());
                wire.await_reply();
            }
        });
        all / trips as f64
    }

    /// The time of one trip, and how many make a timing if one is too short for the clock, as it is within a node.
    fn warm_up(&mut self, bytes: usize) -> (f64, usize) {
        let warm = self.round_trip(bytes, 1).min(self.round_trip(bytes, 1));
        (warm, (READINGS * self.clock_cost / warm).min(READINGS) as usize)
    }

    /// The factor by which a run of round trips is slower than its typical one. Estimates leave interruptions out, since
    /// a few timings cannot tell how common they are, but a program pays for them.
    pub fn slowdown(&mut self) -> f64 {
        let (warm, trips) = self.warm_up(0);
        let count = ((RUN / (warm * trips.max(1) as f64)) as usize).clamp(3, 128);
        let mut factors = Samples::default();
        for _ in 0..7 {
            let mut run = Samples::default();
            (0..count).for_each(|_| run.add(self.round_trip(0, trips.max(1))));
            factors.add(run.estimate(self.options.confidence, f64::INFINITY).0.mean / run.median());
        }
        factors.median().max(1.0)
    }

    /// Takes batches of `sample` until each of its times is known well enough, or the limit is reached. `reported` gives,
    /// for each time, the figure of the model that it goes into, and whose precision counts.
    fn repeat<const N: usize>(
        &mut self,
        bytes: usize,
        reported: impl Fn([f64; N]) -> [f64; N],
        mut sample: impl FnMut(&mut Self) -> [f64; N],
    ) -> [Estimate; N] {
        let Options { min_iterations, max_iterations, epsilon, confidence, .. } = *self.options;
        let mut left = max_iterations << (u32::from(bytes <= SMALL) + u32::from(bytes <= MEDIUM));
        let mut all: [Samples; N] = std::array::from_fn(|_| Samples::default());
        loop {
            for _ in 0..min_iterations.min(left) {
                all.iter_mut().zip(sample(self)).for_each(|(samples, time)| samples.add(time));
                left -= 1;
            }
            let figures = reported(all.each_ref().map(Samples::median));
            let estimates: [_; N] =
                std::array::from_fn(|i| all[i].estimate(confidence, figures[i] / 2.0 + self.clock_cost));
            let is_known = |(&(estimate, count), figure): (&(Estimate, usize), f64)| {
                count >= min_iterations.max(2) && estimate.half_width <= 2.0 * epsilon * figure
            };
            if left == 0 || estimates.iter().zip(figures).all(is_known) {
                return estimates.map(|(estimate, _)| estimate);
            }
        }
    }

    /// os(m), and the round trip with an empty reply. `gap` gives the g(m) that a round trip stands for. That is the
    /// difference of two round trips, so each may have only half of its uncertainty.
    pub fn send_overhead_and_round_trip(&mut self, bytes: usize, gap: impl Fn(f64) -> f64) -> [Estimate; 2] {
        let (_, trips) = self.warm_up(bytes);
        let reported = |[send, trip]: [f64; 2]| [send, gap(trip) / 2.0];
        self.repeat(bytes, reported, |timer| {
            let start = timer.wire.now();
            let sent = timer.wire.send(timer.options.send, 0..bytes, Some(0), Wire::now);
            timer.wire.await_reply();
            let one_trip = timer.between(start, timer.wire.now());
            [timer.between(start, sent), if trips > 0 { timer.round_trip(bytes, trips) } else { one_trip }]
        })
    }

    /// or(m): asks for a message, computes until it must have come, and times its reception.
    pub fn receive_overhead(&mut self, bytes: usize, round_trip: f64) -> Estimate {
        let mode = self.options.receive;
        let ask = |wire: &mut Wire<'a>| wire.send(SendMode::Send, 0..0, Some(bytes), |_| ());
        // A reply into memory that this PE has just read can take longer than a round trip.
        let mut reply = 0.0;
        for _ in 0..2 {
            reply = self.time(|wire| {
                ask(wire);
                wire.await_reply();
            });
            self.wire.receive(mode, bytes);
        }
        let pause = (1.2 * reply.clamp(round_trip, 8.0 * round_trip)).max(READINGS * self.clock_cost);
        let [estimate] = self.repeat(bytes, identity, |timer| {
            ask(timer.wire);
            timer.wire.compute_for(Duration::from_secs_f64(pause));
            [timer.time(|wire| wire.receive(mode, bytes))]
        });
        estimate
    }

    /// The time of `count` messages, and one empty reply.
    fn burst(&mut self, bytes: usize, count: usize) -> f64 {
        let (options, mut offset) = (self.options, 0);
        self.time(|wire| {
            for index in 0..count {
                wire.send(options.send, offset..offset + bytes, (index + 1 == count).then_some(0), |_| ());
                if options.buffers == Buffers::Dynamic {
                    offset += 4096 + 1536 * (index % 4);
                    offset = if offset + bytes > options.buffer_len() { 0 } else { offset };
                }
            }
            wire.await_reply();
        })
    }

    /// g(m) by saturation: bursts of doubling length, until the time for each message settles.
    ///
    /// A put may return long before the link has taken it. So the gap comes from the time until the reply, less the
    /// round trip, and not from the time of sending.
    pub fn saturate(&mut self, bytes: usize) -> f64 {
        let mut trips = Samples::default();
        (0..if bytes <= SMALL { 100 } else { 10 }).for_each(|_| trips.add(self.round_trip(bytes, 1)));
        let (round_trip, epsilon) = (trips.median(), self.options.epsilon);
        let (mut longest, mut previous) = (Samples::default(), None::<(f64, f64)>);
        for count in
            std::iter::successors(Some(10), |count| Some(2 * count)).take_while(|&n| n <= LONGEST_BURST)
        {
            let total = self.burst(bytes, count);
            let gap = ((total - round_trip) / (count - 1) as f64).max(SHORTEST);
            let tolerance = match () {
                () if count >= LONGEST_BURST / 4 => 0.08,
                () if bytes > MEDIUM => 0.015,
                () => 0.01,
            };
            if let Some((last_gap, last_total)) = previous.replace((gap, total))
                && (gap - last_gap).abs() < tolerance * last_gap
                && round_trip < total * epsilon / 2.0
                && 2.0 * last_total - round_trip / 2.0 < total * (1.0 + epsilon)
            {
                return gap;
            }
            if count >= LONGEST_BURST / 4 {
                longest.add(gap);
            }
        }
        // It has not settled, so any one burst may have been interrupted.
        longest.median()
    }
}
