//! Which algorithms may be used, whatever they cost. For a reduction, `nodes` counts the runs of consecutive ranks on
//! one node.

use super::Algorithm::{self, *};
use super::{Machine, Operation};
use crate::mode::{InSync, Mode, OutSync};
use pgas_runtime::support::MAX_FLAG;

/// Up to these sizes a block is *short*: its sender can leave it in the receiver's mailbox and go on.
const SHORT_ON_NODE: usize = 256;
const SHORT_OFF_NODE: usize = 16 << 10;
/// Up to this many members, one of them can talk to all the others.
const FEW: usize = 4;
/// An algorithm that holds everybody's blocks in scratch memory may take this much, or this much for each member.
const SCRATCH: usize = 16 << 20;
const SCRATCH_EACH: usize = 1 << 10;

#[inline(always)]
fn fits_board(pes: usize, nodes: usize, operation: Operation, bytes: usize) -> bool {
    let blocks = if matches!(operation, Operation::Scatter | Operation::AllToAll) { pes } else { 1 };
    bytes.saturating_mul(blocks) <= MAX_FLAG && (nodes == 1 || operation == Operation::AllReduce)
}

/// Only a direct transfer can go ahead before its peer has entered. A reduction needs everybody's time anyway.
#[inline(always)]
fn need_not_wait(operation: Operation, mode: Option<Mode>) -> bool {
    mode.is_some_and(|mode| mode.entry == InSync::No) && operation != Operation::AllReduce
}

/// Nothing beats `Board` where it applies, so that needs no prediction.
#[inline(always)]
pub(super) fn goes_by_board(
    pes: usize,
    nodes: usize,
    operation: Operation,
    bytes: usize,
    mode: Option<Mode>,
) -> bool {
    fits_board(pes, nodes, operation, bytes) && !need_not_wait(operation, mode)
}

/// Whether `algorithm` would give the right result.
pub(super) fn is_possible(
    pes: usize,
    nodes: usize,
    operation: Operation,
    algorithm: Algorithm,
    bytes: usize,
    mode: Option<Mode>,
) -> bool {
    operation.algorithms().contains(&algorithm)
        && match algorithm {
            Board => fits_board(pes, nodes, operation, bytes),
            Direct => mode.is_some(),
            Shared => mode.is_some() && nodes == 1,
            // On windows, every all-reduce by messages goes through the leaders.
            Leaders => (2..pes).contains(&nodes) && (operation != Operation::AllReduce || mode.is_none()),
            _ => true,
        }
}

/// Whether `algorithm` may be chosen for its predicted time.
///
/// A prediction has all members enter together. But a NOSYNC or MYSYNC half is asked for because they do not, so it
/// rules out the algorithms that would wait for a latecomer more than they must.
pub(super) fn is_eligible(
    machine: &Machine<'_>,
    operation: Operation,
    algorithm: Algorithm,
    bytes: usize,
    mode: Option<Mode>,
) -> bool {
    let Machine { pes, nodes, .. } = *machine;
    let is_short = bytes <= if nodes == 1 { SHORT_ON_NODE } else { SHORT_OFF_NODE };
    let (is_small_team, is_broadcast) = (nodes == 1 || pes <= FEW, operation == Operation::Broadcast);
    if need_not_wait(operation, mode) && (is_small_team || !is_broadcast && !is_short) {
        return algorithm == Direct;
    }
    let all_wait = mode.is_none_or(|mode| mode.entry == InSync::All && mode.exit == OutSync::All);
    let has_room = bytes <= SCRATCH_EACH || bytes.saturating_mul(pes) <= SCRATCH;
    let needs_everybody =
        matches!(operation, Operation::AllGather | Operation::AllToAll | Operation::AllReduce);
    let may_leave_early = mode.is_some_and(|mode| mode.entry == InSync::My && mode.exit != OutSync::All);
    is_possible(pes, nodes, operation, algorithm, bytes, mode)
        && match algorithm {
            Board => false,
            // It makes a sender wait for its receivers.
            Direct => needs_everybody || !(is_short && may_leave_early),
            // These make a member wait for others that have none of its data. Of two members, neither can be such.
            Shared => all_wait || pes <= 2 && !is_short,
            Tree | Pipeline if is_broadcast => all_wait || is_short || !is_small_team || pes <= 2,
            Tree => has_room && (all_wait || is_short && pes > FEW),
            // It saves messages, which longer blocks fill by themselves.
            Leaders if operation == Operation::AllToAll => {
                is_short && machine.pair(bytes).saturating_mul(nodes) <= SCRATCH
            }
            Bruck => has_room,
            Leaders => has_room || operation == Operation::AllReduce,
            _ => true,
        }
}
