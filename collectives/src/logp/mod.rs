//! Measuring the link between two PEs with the parameterized LogP model of Kielmann, Bal and Verstoep.
//!
//! A message of m bytes is a [put with signal](pgas_runtime::Window::put_signal). It arrives after L + g(m), and the
//! next can follow it after g(m). It keeps its sender busy for os(m), and its receiver for or(m).
//!
//! With `PGAS_TUNING` set to a [saved](Model::save) model, collectives choose their algorithms by it.
//!
//! ```
//! use pgas::logp::{self, Options};
//! use pgas::prelude::*;
//!
//! #[pgas::main]
//! fn main(world: &mut Team) -> pgas::Result<()> {
//!     if world.size() > 1 {
//!         let model = logp::measure(world, [0, 1], &Options::default())?;
//!         println!("a message of 1000 bytes takes {:.3} us", 1e6 * model.message_time(1000));
//!     }
//!     Ok(())
//! }
//! ```

mod options;
mod samples;
mod survey;
mod timer;
mod wire;

pub use options::{Buffers, Options, ReceiveMode, SendMode};
pub use pgas_runtime::support::{Estimate, LogGp, Model, Row};

use crate::Collectives;
use pgas_runtime::support::{self, logp_error};
use pgas_runtime::{Result, Team, call};
use wire::Wire;

/// How far a measurement has got. [`measure_with_progress`] has an example.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The size that has just been finished, as the model will have it.
    pub row: Row,
    /// L, in seconds.
    pub latency: f64,
    /// A guess at the share of the work that is done, which rises from 0 towards 1.
    pub done: f64,
}

/// Measures the link from the member `pes[0]` to the member `pes[1]`, while the others wait. Collective, and every
/// member returns with the same model.
///
/// Only the options of `pes[0]` count. It fails if one is out of range, or if the members have no room for a window of
/// eight times [`max_size`](Options::max_size).
#[track_caller]
pub fn measure(team: &mut Team, pes: [usize; 2], options: &Options) -> Result<Model> {
    measure_with_progress(team, pes, options, |_| ())
}

/// As [`measure`], and on `pes[0]` calls `progress` once for each size, from the smallest up. Collective.
///
/// ```
/// use pgas::logp::{self, Options, Progress};
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let report = |progress: Progress| eprintln!("{:.0}%", 100.0 * progress.done);
///     if world.size() > 1 {
///         logp::measure_with_progress(world, [0, 1], &Options::default(), report)?;
///     }
///     Ok(())
/// }
/// ```
#[track_caller]
pub fn measure_with_progress(
    team: &mut Team,
    pes: [usize; 2],
    options: &Options,
    mut progress: impl FnMut(Progress),
) -> Result<Model> {
    run(team, pes, options, &mut progress)
}

#[track_caller]
fn run(
    team: &mut Team,
    pes: [usize; 2],
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<Model> {
    let ([from, to], me, size) = (pes, team.rank(), team.size());
    support::collective(team, call!("logp::measure([{from}, {to}])", from, to), |comm| {
        comm.synchronise_now()
    });
    if from == to || from.max(to) >= size {
        return Err(logp_error(format!(
            "cannot measure from PE {from} to PE {to}: it takes two different PEs of the team, which has {size}"
        )));
    }
    let fault = broadcast_text(team, options.fault().unwrap_or_default(), from);
    if !fault.is_empty() {
        return Err(logp_error(fault));
    }
    let len = team.broadcast(options.buffer_len(), from);
    let (mut inbox, mut signals) = (team.alloc_each::<u8>(len)?, team.alloc_each::<u64>(1)?);
    let (inbox, signals) = team.enter((inbox.as_window(), signals.as_atomics()));
    let mut text = String::new();
    if me == from {
        let mut wire = Wire::new(team.handle(), to, inbox, signals, len);
        text = survey::run(&mut wire, options, progress)?.to_string();
        wire.dismiss();
    } else if me == to {
        Wire::new(team.handle(), from, inbox, signals, len).mirror();
    }
    broadcast_text(team, text, from).parse()
}

fn broadcast_text(team: &mut Team, text: String, root: usize) -> String {
    let mut bytes = text.into_bytes();
    bytes.resize(team.broadcast(bytes.len(), root), 0);
    team.broadcast_slice(&mut bytes, root);
    String::from_utf8_lossy(&bytes).into()
}
