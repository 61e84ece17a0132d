//! `pgas logp measure`.

use super::{check, micros, print, show};
use crate::bench::{Failure, output};
use clap::{ArgAction, Args};
use pgas::Team;
use pgas::logp::{self, Buffers, Model, Options, Progress, ReceiveMode, SendMode};
use pgas_runtime::support::{Bar, Bytes};
use std::path::PathBuf;
use std::time::Instant;

/// Measure L, os(m), or(m) and g(m). Start it as any pgas program, for example with PGAS_PES=2
#[derive(Args)]
pub struct Measure {
    /// Write the model to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The PE that measures
    #[arg(long, value_name = "PE", default_value_t = 0)]
    from: usize,
    /// The PE that mirrors [default: the last, or PE 0 if that measures]
    #[arg(long, value_name = "PE")]
    to: Option<usize>,
    /// What the file says was measured [default: pgas.SEND.RECEIVE, after the modes]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,

    /// The timings in one batch
    #[arg(long, value_name = "N", default_value_t = Options::default().min_iterations)]
    min_its: usize,
    /// The most timings of a size above 64 KiB. Medium sizes get twice as many, and those up to 1 KiB four times
    #[arg(long, value_name = "N", default_value_t = Options::default().max_iterations)]
    max_its: usize,
    /// The relative precision
    #[arg(long, value_name = "SHARE", default_value_t = Options::default().epsilon)]
    eps: f64,
    /// The probability of the confidence interval
    #[arg(long, value_name = "SHARE", default_value_t = Options::default().confidence)]
    conf_int: f64,
    /// Add sizes where a time is this far off the line through the two before it
    #[arg(long, value_name = "SHARE", default_value_t = Options::default().max_difference)]
    max_diff: f64,
    /// The first size after 0
    #[arg(long, value_name = "BYTES", default_value = Options::default().min_size.to_string())]
    min_size: Bytes,
    /// The last size, unless the range extends itself, to at most 8 times this
    #[arg(long, value_name = "BYTES", default_value = Options::default().max_size.to_string())]
    max_size: Bytes,
    /// The size of the messages that saturate the link to find g(0)
    #[arg(long, value_name = "BYTES", default_value = Options::default().gap_size.to_string())]
    g_size: Bytes,

    /// Send by put_signal (default)
    #[arg(long, group = "send mode")]
    send: bool,
    /// Send by a non-blocking put, and time only its start
    #[arg(long, group = "send mode")]
    isend: bool,
    /// Send by put_signal and quiet
    #[arg(long, group = "send mode")]
    ssend: bool,
    /// Receive by a wait and a copy out of the window (default)
    #[arg(long, conflicts_with = "irecv")]
    recv: bool,
    /// Receive by the wait alone
    #[arg(long)]
    irecv: bool,
    /// Move the buffer on after each message of a burst (default)
    #[arg(long, conflicts_with = "is_static")]
    dynamic: bool,
    /// Use one buffer for all messages of a burst
    #[arg(long = "static")]
    is_static: bool,
    /// Find g(m) by saturation for every size
    #[arg(long)]
    flood: bool,

    /// Afterwards, compare predicted round trips with direct measurements, at sizes that are not in the model
    #[arg(long)]
    check: bool,
    /// Print neither progress nor the model
    #[arg(long, conflicts_with = "verbose", requires = "output")]
    silent: bool,
    /// Print each size as it is measured, in place of the progress bar. Twice: also mark overheads above the gap
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
}

impl Measure {
    fn options(&self) -> Options {
        let mut options = Options::default();
        (options.min_iterations, options.max_iterations) = (self.min_its, self.max_its);
        (options.epsilon, options.confidence, options.max_difference) =
            (self.eps, self.conf_int, self.max_diff);
        [options.min_size, options.max_size, options.gap_size] =
            [self.min_size, self.max_size, self.g_size].map(|size| size.0 as usize);
        options.send = match (self.isend, self.ssend) {
            (true, _) => SendMode::Isend,
            (_, true) => SendMode::Ssend,
            _ => SendMode::Send,
        };
        options.receive = if self.irecv { ReceiveMode::Irecv } else { ReceiveMode::Recv };
        options.buffers = if self.is_static { Buffers::Static } else { Buffers::Dynamic };
        options.flood = self.flood;
        options
    }

    fn narrate(&self, Progress { row, latency, .. }: Progress) {
        let overhead = row.send_overhead.mean.max(row.receive_overhead.mean);
        let remark = match () {
            () if row.bytes == 0 => format!("  L = {} us", micros(latency)),
            () if self.verbose > 1 && overhead > row.gap * (1.0 + self.eps) => {
                "  an overhead exceeds g".into()
            }
            () => String::new(),
        };
        let [send, receive, gap] = [row.send_overhead.mean, row.receive_overhead.mean, row.gap].map(micros);
        eprintln!("{:9} bytes: os = {send} us, or = {receive} us, g = {gap} us{remark}", row.bytes);
    }

    pub fn run(&self, world: &mut Team) -> Result<(), Failure> {
        if world.size() < 2 {
            return Err("a measurement needs 2 PEs: set PGAS_PES=2, or use a launcher".into());
        }
        let last = world.size() - 1;
        let pes = [self.from, self.to.unwrap_or(if self.from == last { 0 } else { last })];
        let describe = |latency, rows| self.description.as_ref().map(|text| Model::new(text, latency, rows));
        if world.rank() == 0 {
            output::check(self.output.as_deref().as_slice(), &[])?;
            describe(0.0, vec![Default::default()]).transpose()?;
        }

        let mut bar =
            (world.rank() == self.from && !self.silent && self.verbose == 0).then(Bar::open).flatten();
        let start = Instant::now();
        let measured = logp::measure_with_progress(world, pes, &self.options(), |progress| match &mut bar {
            Some(bar) => bar.draw(progress.done, Bytes(progress.row.bytes as u64)),
            None if self.verbose > 0 => self.narrate(progress),
            None => {}
        });
        let took = start.elapsed().as_secs_f64();
        drop(bar);
        let model = match measured {
            Ok(model) => describe(model.latency(), model.rows().to_vec()).unwrap_or(Ok(model))?,
            // All have the same error, and PE 0 ends the job with it.
            Err(_) if world.rank() != 0 => return Ok(()),
            Err(error) => return Err(error.into()),
        };

        let mut lines = if self.silent { Vec::new() } else { show::lines(&model) };
        if self.check {
            lines.extend(check::lines(world, pes, &model)?);
        }
        if world.rank() != 0 {
            return Ok(());
        }
        if !self.silent {
            let sizes = model.rows().len();
            lines
                .push(format!("\nmeasured {sizes} sizes from PE {} to PE {} in {took:.3} s", pes[0], pes[1]));
        }
        // The figures are shown even if they cannot be saved.
        let saved = self.output.iter().try_for_each(|path| model.save(path));
        if !lines.is_empty() {
            print(&lines)?;
        }
        Ok(saved?)
    }
}
