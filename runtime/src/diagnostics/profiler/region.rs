//! The program's own calls to the profiler, such as named regions.

use crate::observe::Event;
use crate::site::Site;
use crate::team::{Handle, Team};
use std::fmt;
use std::marker::PhantomData;

/// A named part of one thread's run, which lasts until this is dropped. Profiles and traces show the time in it.
///
/// Regions may nest, and those of one name are added up. With neither `PGAS_PROFILE` nor `PGAS_TRACE`, making one is a
/// load and a branch.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     for _ in 0..10 {
///         let _step = world.region("time step");
///         world.barrier();
///     }
/// }
/// ```
#[must_use = "the region ends when this is dropped, so bind it, as in `let _solving = ..`"]
pub struct Region(Option<(Handle, Box<str>)>, PhantomData<*const ()>);

impl Handle {
    /// Begins a region on the calling thread. Not collective.
    #[inline]
    #[track_caller]
    pub fn region(&self, name: &str) -> Region {
        if !self.0.pe.observers.any() {
            return Region(None, PhantomData);
        }
        let at = Site::here("region").caller().at;
        self.0.pe.tell(|| Event::BeginRegion { name, at });
        Region(Some((self.clone(), name.into())), PhantomData)
    }

    /// Switches this PE's profile and trace off, or on again. They start on, if they have been asked for. Not collective.
    pub fn set_profiling(&self, on: bool) {
        self.0.pe.tell(|| Event::Switch { on });
    }
}

impl Team {
    /// See [`Handle::region`].
    #[inline]
    #[track_caller]
    pub fn region(&self, name: &str) -> Region {
        self.as_ref().region(name)
    }

    /// See [`Handle::set_profiling`].
    pub fn set_profiling(&self, on: bool) {
        self.as_ref().set_profiling(on);
    }
}

impl Drop for Region {
    #[inline]
    fn drop(&mut self) {
        if let Some((team, name)) = &self.0 {
            team.0.pe.tell(|| Event::EndRegion { name });
        }
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region").finish_non_exhaustive()
    }
}
