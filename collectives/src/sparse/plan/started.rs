//! The handles of a plan's gathers and combines that have been started and not yet finished.

use super::Plan;
use crate::sparse::neighbours::Round;
use bytemuck::Pod;
use std::fmt;

/// A gather that [`Plan::start_gather`] has started. No call on it is collective.
///
/// Any number may be in flight, also across other collectives, and may be waited for in any order. Dropping one leaves the
/// values incomplete, and does not hold up the neighbours.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::Plan;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut x = world.alloc::<u32>(100, Dist::Blocked)?;
///     let (plan, mut ends) = (Plan::new(world, x.layout(), &[0, 99]), [0; 2]);
///     x.local_mut().fill(1);
///
///     let gathering = plan.start_gather(world, x.local(), &mut ends);
///     x.local_mut().fill(2); // work that does not need the values
///     gathering.wait();
///     assert_eq!(ends, [1, 1]);
///     Ok(())
/// }
/// ```
#[must_use = "the values are incomplete until `wait`"]
pub struct Gathering<'a, T> {
    pub(super) plan: &'a Plan,
    pub(super) round: Round<'a, T>,
    pub(super) values: &'a mut [T],
}

impl<T: Pod> Gathering<'_, T> {
    /// Waits for the owners, and fills in the values.
    pub fn wait(self) {
        self.round.finish(|position, distinct| self.plan.routes[position].spread(distinct, self.values));
    }

    /// Whether [`wait`](Self::wait) would return at once.
    #[track_caller]
    pub fn is_complete(&self) -> bool {
        self.round.is_complete()
    }
}

/// A combination that [`Plan::start_combine`] has started. No call on it is collective.
///
/// It may overlap with others as a [`Gathering`] may. Dropping it discards all values for this member's part.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::Plan;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut x = world.alloc::<usize>(1, Dist::On(0))?;
///     let plan = Plan::new(world, x.layout(), &[0]);
///
///     let combining = plan.start_combine(world, &[1], |a, b| a + b);
///     x.local_mut().fill(100); // work on this member's part
///     combining.wait(x.local_mut());
///     assert!(x.local().iter().all(|&sum| sum == 100 + world.size()));
///     Ok(())
/// }
/// ```
#[must_use = "no value reaches this member's part until `wait`"]
pub struct Combining<'a, T, F> {
    pub(super) plan: &'a Plan,
    pub(super) round: Round<'a, T>,
    /// This member's merged values for its own elements.
    pub(super) own: Vec<T>,
    pub(super) op: F,
}

impl<T: Pod, F: Fn(T, T) -> T> Combining<'_, T, F> {
    /// Waits for the members with values for `part`, and applies them. Panics if `part` is not of the plan's layout.
    #[track_caller]
    pub fn wait(self, part: &mut [T]) {
        self.plan.shape.check(part);
        self.apply(part);
    }

    pub(super) fn apply(self, part: &mut [T]) {
        let Self { plan, round, own, op } = self;
        let apply_own = |part: &mut [T]| plan.own.wanted.update(part, &own, &op);
        if plan.own.turn == 0 {
            apply_own(part);
        }
        round.finish(|position, values| {
            plan.wanted[position].update(part, values, &op);
            if plan.own.turn == position + 1 {
                apply_own(part);
            }
        });
    }

    /// Whether [`wait`](Self::wait) would return at once.
    #[track_caller]
    pub fn is_complete(&self) -> bool {
        self.round.is_complete()
    }
}

impl<T> fmt::Debug for Gathering<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gathering").field("plan", self.plan).finish_non_exhaustive()
    }
}

impl<T, F> fmt::Debug for Combining<'_, T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Combining").field("plan", self.plan).finish_non_exhaustive()
    }
}
