//! What a measurement can be asked to do.

/// The largest `max_size`, and the most `max_iterations`.
const LARGEST: usize = 128 << 20;
const MOST_ITERATIONS: usize = 1000;
/// The range may grow to this many times `max_size`.
const EXTENSION: usize = 8;

/// How a message is sent, and so what os(m) covers. [`Options`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendMode {
    /// `put_signal`, which returns once its source can be reused.
    #[default]
    Send,
    /// A put in [`nonblocking`](pgas_runtime::nonblocking), of which os(m) covers only the start. The signal follows
    /// once it has arrived.
    Isend,
    /// `put_signal` and `quiet`, which returns once the message has arrived.
    Ssend,
}

/// What or(m) covers, for a message that has had the time to arrive. [`Options`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReceiveMode {
    /// `wait_until` on the signal, and a copy from the window to private memory.
    #[default]
    Recv,
    /// Only the wait: the window is the buffer that was posted beforehand.
    Irecv,
}

/// Which memory the messages of a burst use, on both sides. [`Options`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Buffers {
    /// Each starts a few pages after the one before.
    #[default]
    Dynamic,
    /// All use the same.
    Static,
}

/// How to measure. The defaults are those of LogP/MPI.
///
/// ```
/// use pgas::logp::{Buffers, Options, ReceiveMode, SendMode};
///
/// let mut options = Options::default();
/// options.max_size = 4 << 20;
/// (options.send, options.receive) = (SendMode::Ssend, ReceiveMode::Irecv);
/// (options.flood, options.buffers) = (true, Buffers::Static);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// The timings in one batch (3).
    pub min_iterations: usize,
    /// The most timings of a size above 64 KiB (18, and at most 1000). Up to 64 KiB it is doubled, and up to 1 KiB
    /// doubled again.
    pub max_iterations: usize,
    /// The relative precision (0.03). Timing stops once half the confidence interval is within twice this.
    pub epsilon: f64,
    /// The probability that the true mean lies in the confidence interval (0.9).
    pub confidence: f64,
    /// A time that misses the line through the two sizes before it by this share gets a size in between (0.2).
    pub max_difference: f64,
    /// The first size after 0 (1).
    pub min_size: usize,
    /// The last size (256 KiB, and at most 128 MiB). While g(m) grows less than linearly, it is doubled up to three
    /// times.
    pub max_size: usize,
    /// The size of the messages that saturate the link to find g(0), in case empty ones misbehave (0).
    pub gap_size: usize,
    /// How messages are sent.
    pub send: SendMode,
    /// How they are received.
    pub receive: ReceiveMode,
    /// Which memory bursts use.
    pub buffers: Buffers,
    /// Whether to find g(m) by saturation for every size, which takes much longer (no).
    pub flood: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            min_iterations: 3,
            max_iterations: 18,
            epsilon: 0.03,
            confidence: 0.9,
            max_difference: 0.2,
            min_size: 1,
            max_size: 256 << 10,
            gap_size: 0,
            send: SendMode::default(),
            receive: ReceiveMode::default(),
            buffers: Buffers::default(),
            flood: false,
        }
    }
}

impl Options {
    /// The first option that is out of range.
    pub(super) fn fault(&self) -> Option<String> {
        let count = |name: &str, value: usize, least: usize, most: usize| {
            (!(least..=most).contains(&value))
                .then(|| format!("{name} must be from {least} to {most}, not {value}"))
        };
        let share = |name: &str, value: f64, bound: f64| {
            let is_within = value > 0.0 && value < bound;
            (!is_within).then(|| format!("{name} must be above 0 and below {bound}, not {value}"))
        };
        let faults = [
            count("the maximum number of iterations", self.max_iterations, 1, MOST_ITERATIONS),
            count("the minimum number of iterations", self.min_iterations, 1, self.max_iterations),
            count("the maximum size", self.max_size, 1, LARGEST),
            count("the minimum size", self.min_size, 0, self.max_size),
            count("the size for g(0)", self.gap_size, 0, self.max_size),
            share("the precision (epsilon)", self.epsilon, 1.0),
            share("the confidence", self.confidence, 1.0),
            share("the maximum difference", self.max_difference, 1000.0),
        ];
        faults.into_iter().flatten().next()
    }

    /// The largest size that may be measured.
    pub(super) fn buffer_len(&self) -> usize {
        self.max_size.saturating_mul(EXTENSION)
    }
}
