//! The phase that an array remembers, and the request to change it.
#![allow(unsafe_code)]

use super::Array;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Local,
    Frozen,
    Window,
    Atomics,
}

/// In the order of [`Kind`].
pub(super) const NAMES: [&str; 4] = ["local", "frozen", "window", "atomics"];

/// The phase that every member is known to be in.
pub(super) struct Remembered {
    /// `None` during an `enter`, and so after one that has unwound: other members may have got through it.
    kind: Option<Kind>,
    /// The last `enter`, or the allocation if `is_new`.
    since: &'static Location<'static>,
    is_new: bool,
}

impl Remembered {
    pub fn new(allocated: &'static Location<'static>) -> Self {
        Self { kind: Some(Kind::Local), since: allocated, is_new: true }
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.kind == Some(kind)
    }

    /// Panics unless the phase is one of those that the method `call` needs.
    #[inline(always)]
    #[track_caller]
    pub fn require(&self, call: &str, needed: &[Kind]) {
        if !self.kind.is_some_and(|kind| needed.contains(&kind)) {
            self.refuse(call, needed);
        }
    }

    #[cold]
    #[track_caller]
    fn refuse(&self, call: &str, needed: &[Kind]) -> ! {
        let needed: Vec<&str> = needed.iter().map(|&kind| NAMES[kind as usize]).collect();
        let found = match self.kind.map(|kind| NAMES[kind as usize]) {
            Some(name) if self.is_new => format!("has been in the {name} phase since its allocation"),
            Some(name) => format!("has been in the {name} phase since the `enter`"),
            None => "has been in no phase since a panic in the `enter`".to_owned(),
        };
        panic!(
            "`{call}()` needs the {} phase, but the array {found} at {}: every member must first call \
             `enter(array.as_{}())`",
            needed.join(" or the "),
            self.since,
            needed[0]
        )
    }
}

/// A [`Phase`] without its view.
pub struct Change<'a> {
    /// Both are borrowed from a `&mut Shared`, so this PE has no other view.
    pub(super) array: &'a Arc<Array>,
    remembered: &'a mut Remembered,
    pub(super) kind: Kind,
}

impl Change<'_> {
    /// Gives up the old phase, in the `enter` that is `at`.
    pub(super) fn begin(&mut self, at: &'static Location<'static>) {
        *self.remembered = Remembered { kind: None, since: at, is_new: false };
    }
}

/// A request to put an array in the phase whose view is `V`. See [`Team::enter`](crate::Team::enter).
#[must_use = "pass it to `Team::enter`"]
pub struct Phase<'a, V> {
    pub(super) change: Change<'a>,
    /// May be called once all members have entered.
    view: unsafe fn(&'a Arc<Array>) -> V,
}

impl<'a, V> Phase<'a, V> {
    pub(super) fn new(
        array: &'a Arc<Array>,
        remembered: &'a mut Remembered,
        kind: Kind,
        view: unsafe fn(&'a Arc<Array>) -> V,
    ) -> Self {
        Self { change: Change { array, remembered, kind }, view }
    }

    /// The same request, which gives no view. So one `Vec` can hold any phases of arrays of any types. Not collective.
    ///
    /// ```
    /// use pgas::prelude::*;
    ///
    /// #[pgas::main]
    /// fn main(world: &mut Team) -> pgas::Result<()> {
    ///     let (mut weights, mut hits) = (world.alloc_each::<f32>(8)?, world.alloc_each::<u64>(8)?);
    ///     world.enter(vec![weights.as_frozen().without_view(), hits.as_atomics().without_view()]);
    ///     hits.atomics().add(0, weights.frozen().get(0) as u64);
    ///     Ok(())
    /// }
    /// ```
    pub fn without_view(self) -> Phase<'a, ()> {
        Phase { change: self.change, view: |_| () }
    }

    /// Records the new phase, and gives its view.
    ///
    /// # Safety
    /// Every member has asked for the same, with its operations on the array complete.
    #[inline(always)]
    pub(super) unsafe fn grant(self) -> V {
        self.change.remembered.kind = Some(self.change.kind);
        // SAFETY: the caller's promise.
        unsafe { (self.view)(self.change.array) }
    }
}

impl<V> fmt::Debug for Phase<'_, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Phase").field(&format!("as_{}", NAMES[self.change.kind as usize])).finish()
    }
}
