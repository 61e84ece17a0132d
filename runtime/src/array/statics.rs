//! Arrays that are declared with `#[shared]`, and allocated on the world before `main`.
#![allow(unsafe_code)]

use super::view::View;
use super::{Array, AtomicValue, Atomics, Dist, Window};
use crate::call;
use crate::error::Result;
use crate::team::{Handle, Team};
use bytemuck::Pod;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Every `#[shared]` static of the program. All PEs run one build, so they see them in one order.
#[linkme::distributed_slice]
pub static PGAS_STATICS: [Declared];

/// A `#[shared]` static of any type. It is opaque, or a program could point one static at another's array.
pub struct Declared(&'static dyn Allocate);

impl Declared {
    pub(super) const fn new<T: Pod, const DIMS: usize, const ATOMIC: bool>(
        item: &'static Static<T, DIMS, ATOMIC>,
    ) -> Self {
        Self(item)
    }
}

trait Allocate: Sync {
    /// Allocates and initialises it as number `index`. Collective.
    fn allocate(&self, world: &mut Team, index: usize) -> Result<Arc<Array>>;
}

/// The type of a `#[shared]` static with elements `T` and `DIMS` dimensions. A scalar has none.
///
/// It is in one phase for life: atomics if `ATOMIC`, and otherwise a window. Several dimensions are flattened row by row.
///
/// ```
/// use pgas::prelude::*;
///
/// #[shared(block = 8)]
/// static GRID: [[f64; 8]; 4 * PES];
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let at = GRID.index(world, [world.rank(), 3]);
///     GRID.on(world).put(at, 1.5);
///     assert_eq!(GRID.on(world).get(8 * world.rank() + 3), 1.5);
/// }
/// ```
pub struct Static<T, const DIMS: usize, const ATOMIC: bool> {
    name: &'static str,
    /// Both take the number of PEs.
    shape: fn(usize) -> [usize; DIMS],
    dist: fn(usize) -> Dist,
    /// Takes the number of PEs and an element's coordinates.
    initial: Option<fn(usize, [usize; DIMS]) -> T>,
    /// The dimension and the length of each list in the initial value.
    listed: fn(usize) -> Vec<(usize, usize)>,
    index: AtomicUsize,
}

impl<T, const DIMS: usize, const ATOMIC: bool> Static<T, DIMS, ATOMIC> {
    #[doc(hidden)]
    pub const fn __declare(
        name: &'static str,
        shape: fn(usize) -> [usize; DIMS],
        dist: fn(usize) -> Dist,
        initial: Option<fn(usize, [usize; DIMS]) -> T>,
        listed: fn(usize) -> Vec<(usize, usize)>,
    ) -> Self {
        Self { name, shape, dist, initial, listed, index: AtomicUsize::new(usize::MAX) }
    }

    /// The length of each dimension. `team` is any team of this PE, or a handle to one. Not collective.
    pub fn shape(&self, team: &impl AsRef<Handle>) -> [usize; DIMS] {
        (self.shape)(team.as_ref().0.pe.size())
    }

    /// The global index of the element with these coordinates. Panics if one is out of range. Not collective.
    #[inline]
    #[track_caller]
    pub fn index(&self, team: &impl AsRef<Handle>, coordinates: [usize; DIMS]) -> usize {
        let shape = self.shape(team);
        let inside = coordinates.iter().zip(shape).all(|(&coordinate, len)| coordinate < len);
        assert!(inside, "{coordinates:?} is out of range for {}, whose shape is {shape:?}", self.name);
        coordinates.iter().zip(shape).fold(0, |index, (coordinate, len)| index * len + coordinate)
    }

    #[inline]
    #[track_caller]
    fn view(&self, team: &Handle) -> View<'static, T>
    where
        T: Pod,
    {
        let placed = team
            .0
            .pe
            .statics
            .get()
            .and_then(|all| all.downcast_ref::<Vec<Arc<Array>>>()?.get(self.index.load(Relaxed)));
        View::new(placed.expect("a #[shared] static is allocated when a real PE starts"), ATOMIC)
    }
}

impl<T: Pod, const DIMS: usize> Static<T, DIMS, false> {
    /// The view. `team` is any team of this PE, or a handle to one, but positions use the world's ranks. Not collective.
    #[inline]
    pub fn on(&self, team: &impl AsRef<Handle>) -> Window<'static, T> {
        Window(self.view(team.as_ref()))
    }
}

impl<T: AtomicValue, const DIMS: usize> Static<T, DIMS, true> {
    /// The view. `team` is any team of this PE, or a handle to one, but positions use the world's ranks. Not collective.
    #[inline]
    pub fn on(&self, team: &impl AsRef<Handle>) -> Atomics<'static, T> {
        Atomics(self.view(team.as_ref()))
    }
}

impl<T: Pod, const DIMS: usize, const ATOMIC: bool> Allocate for Static<T, DIMS, ATOMIC> {
    fn allocate(&self, world: &mut Team, index: usize) -> Result<Arc<Array>> {
        let (pes, shape) = (world.size(), self.shape(world));
        let (len, dist) = (shape.into_iter().fold(1, usize::saturating_mul), (self.dist)(pes));
        if matches!(dist, Dist::BlockCyclic(0)) || matches!(dist, Dist::On(pe) if pe >= pes) {
            world
                .as_ref()
                .0
                .pe
                .fail(&format!("the #[shared] static {} cannot have {dist:?} on {pes} PEs", self.name));
        }
        if let Some((dimension, listed)) =
            (self.listed)(pes).into_iter().find(|&(dimension, listed)| listed > shape[dimension])
        {
            let (name, room) = (self.name, shape[dimension]);
            world
                .as_ref()
                .0
                .pe
                .fail(&format!("the initial value of {name} lists {listed} entries where {room} fit"));
        }
        let mut array = world.alloc::<T>(len, dist)?;
        if let Some(initial) = self.initial {
            let owned = array.layout().owned();
            let part = array.local_mut();
            for (mut index, offset) in owned {
                let mut coordinates = shape;
                coordinates.iter_mut().rev().for_each(|slot| (*slot, index) = (index % *slot, index / *slot));
                part[offset] = initial(pes, coordinates);
            }
        }
        array.array.tell_name(|| self.name.to_owned());
        self.index.store(index, Relaxed);
        Ok(array.array)
    }
}

/// Allocates every static. Collective.
pub(crate) fn allocate(world: &mut Team) -> Result<()> {
    // They would keep the memory and the descriptors of every simulated PE for the life of the process.
    if world.as_ref().0.pe.boot.scheduler().is_some() {
        return Ok(());
    }
    let arrays = PGAS_STATICS.iter().enumerate().map(|(index, declared)| declared.0.allocate(world, index));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    if !arrays.is_empty() {
        world.guarded_collective(call!("!started"), (), |comm, site| comm.barrier(site));
        world.as_ref().0.pe.statics.get_or_init(|| Box::leak(Box::new(arrays)));
    }
    Ok(())
}

impl<T, const DIMS: usize, const ATOMIC: bool> fmt::Debug for Static<T, DIMS, ATOMIC> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Static").field(&self.name).finish()
    }
}
