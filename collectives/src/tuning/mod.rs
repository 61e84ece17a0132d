//! The one place that chooses among algorithms. Every member has the same facts, so all choose alike.
//!
//! `rules` says which algorithms may be used, and `costs` predicts their times on a [`Machine`], which has the figures of
//! `PGAS_TUNING` or built-in ones. The least time wins, and a team remembers the choice. The predictions use only
//! arithmetic that every processor rounds alike.

mod costs;
mod level;
mod machine;
mod rules;

pub use crate::algorithm::{Algorithm, Operation};
pub use machine::Machine;

use crate::algorithm::Algorithm::Board;
use crate::mode::Mode;
use pgas_runtime::support::{self, Communicator, Sequence};
use pgas_runtime::{Team, call};
use std::sync::atomic::Ordering::Relaxed;

/// Makes `team` use `algorithm` wherever it can, or choose for itself again. Collective.
#[track_caller]
pub fn force(team: &mut Team, algorithm: Option<Algorithm>) {
    let code = algorithm.map_or(0, |algorithm| algorithm as usize);
    support::collective(team, call!("force(algorithm {code})", code), |comm| {
        comm.forced.store(code, Relaxed)
    });
}

/// Sizes share a choice in classes, four to each doubling.
const LARGEST_CLASS: usize = 1 << 40;
const CLASSES: usize = size_class(LARGEST_CLASS).0 + 1;
/// The nine sync modes, and private memory.
const MODES: usize = 10;
/// The case of a sparse exchange, after those of each operation in each mode.
pub(crate) const SPARSE: usize = Operation::ALL.len() * MODES;
/// The cases of each operation among the leaders.
const AMONG_LEADERS: usize = SPARSE + 1;
const CASES: usize = AMONG_LEADERS + Operation::ALL.len();
const UNKNOWN: u8 = u8::MAX;

/// The number of the class that holds `bytes`, and the largest size in it.
pub(crate) const fn size_class(bytes: usize) -> (usize, usize) {
    let last = if bytes < LARGEST_CLASS { bytes.saturating_sub(1) } else { LARGEST_CLASS - 1 };
    let shift = (last | 4).ilog2() as usize - 2;
    (4 * shift + (last >> shift), ((last >> shift) + 1) << shift)
}

/// `bytes` is the size of one member's block. `mode` is given if the data is in windows.
#[inline(always)]
pub(crate) fn choose(
    comm: &Communicator,
    operation: Operation,
    bytes: usize,
    mode: Option<Mode>,
) -> Algorithm {
    if goes_by_board(comm, operation, bytes, mode) { Board } else { look_up(comm, operation, bytes, mode) }
}

/// If this holds, `choose` gives `Board`.
#[inline(always)]
pub(crate) fn goes_by_board(
    comm: &Communicator,
    operation: Operation,
    bytes: usize,
    mode: Option<Mode>,
) -> bool {
    comm.forced.load(Relaxed) == 0
        && rules::goes_by_board(comm.size(), comm.nodes().count(), operation, bytes, mode)
}

#[inline(never)]
fn look_up(comm: &Communicator, operation: Operation, bytes: usize, mode: Option<Mode>) -> Algorithm {
    let (pes, nodes) = (comm.size(), comm.parts(operation.sequence()).count());
    match Algorithm::ALL.get(comm.forced.load(Relaxed).wrapping_sub(1)).copied() {
        Some(forced) if rules::is_possible(pes, nodes, operation, forced, bytes, mode) => return forced,
        Some(_) if rules::goes_by_board(pes, nodes, operation, bytes, mode) => return Board,
        _ => {}
    }
    let case = operation as usize * MODES + mode.map_or(MODES - 1, |mode| mode.code() as usize);
    let choice = |machine: Machine<'_>| machine.cheapest(operation, bytes, mode) as usize - 1;
    Algorithm::ALL[remember(comm, operation.sequence(), case, bytes, choice)]
}

/// What the leaders use among themselves in `Algorithm::Leaders`, for an all-to-all or an all-reduce.
pub(crate) fn choose_among_leaders(comm: &Communicator, operation: Operation, bytes: usize) -> Algorithm {
    let choice = |machine: Machine<'_>| machine.among_leaders(operation, size_class(bytes).1).0 as usize - 1;
    Algorithm::ALL[remember(comm, operation.sequence(), AMONG_LEADERS + operation as usize, bytes, choice)]
}

/// The small number that `choice` gives, which is called only once for a team, a case and a class of sizes.
pub(crate) fn remember(
    comm: &Communicator,
    sequence: Sequence,
    case: usize,
    bytes: usize,
    choice: impl FnOnce(Machine<'_>) -> usize,
) -> usize {
    let choices = comm.choices.get_or_init(|| (0..CASES * CLASSES).map(|_| UNKNOWN.into()).collect());
    let remembered = &choices[case * CLASSES + size_class(bytes).0];
    if remembered.load(Relaxed) == UNKNOWN {
        remembered.store(choice(Machine::of(comm, sequence)) as u8, Relaxed);
    }
    remembered.load(Relaxed).into()
}

impl Machine<'_> {
    /// What a team on this machine chooses, for blocks of `bytes` that are in windows if `mode` is given.
    pub fn choice(&self, operation: Operation, bytes: usize, mode: Option<Mode>) -> Algorithm {
        match rules::goes_by_board(self.pes, self.nodes, operation, bytes, mode) {
            true => Board,
            false => self.cheapest(operation, bytes, mode),
        }
    }

    /// The choice for the whole class of `bytes`, `Board` aside.
    fn cheapest(&self, operation: Operation, bytes: usize, mode: Option<Mode>) -> Algorithm {
        let bytes = size_class(bytes).1;
        (operation.algorithms().iter().copied())
            .filter(|&algorithm| rules::is_eligible(self, operation, algorithm, bytes, mode))
            .map(|algorithm| (algorithm, self.time(operation, algorithm, bytes, mode)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("the rules leave an algorithm")
            .0
    }
}
