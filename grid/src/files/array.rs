//! Grids and shared arrays as files see them: bytes, and a description with no type.

use super::dtype::Dtype;
use super::element::Element;
use crate::axis::{Axis, Rule};
use crate::ghosts::{Edge, Margin};
use crate::grid::Grid;
use crate::partition::Partition;
use crate::storage::Storage;
use bytemuck::{cast_slice, cast_slice_mut};
use pgas_runtime::support::{blocking, is_of_team};
use pgas_runtime::{Dist, Layout, Shared, Team};
pub(super) use sealed::Description;
use sealed::Sealed;

/// What can be saved and loaded: a [`Grid`] or a [`Shared`] of any layout, whose elements are [`Element`]s. A `Shared` has
/// one axis. Ghosts are not saved.
pub trait Array: Sealed {}

impl<A: Sealed> Array for A {}

mod sealed {
    use super::{Dtype, Storage, Team};

    pub trait Sealed {
        /// Panics unless `team` made the array.
        #[track_caller]
        fn describe(&self, team: &Team) -> Description;
        /// This member's buffer.
        #[track_caller]
        fn bytes(&self) -> &[u8];
        #[track_caller]
        fn bytes_mut(&mut self) -> &mut [u8];
    }

    /// The same on every member. The axes of the element are axes of the array here, so a cell is one item.
    #[derive(Hash)]
    pub struct Description {
        pub(in crate::files) dtype: Dtype,
        pub(in crate::files) storage: Storage,
        /// It tells arrays apart.
        pub(super) id: u64,
    }
}

impl<T: Element, const N: usize> Sealed for Grid<T, N> {
    fn describe(&self, team: &Team) -> Description {
        self.geometry.check_team(team);
        Description::new(self.geometry.storage.clone(), T::dtype(), self.id())
    }

    fn bytes(&self) -> &[u8] {
        cast_slice(self.cells.local())
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        cast_slice_mut(self.buffer_mut())
    }
}

impl<T: Element> Sealed for Shared<T> {
    fn describe(&self, team: &Team) -> Description {
        assert!(is_of_team(self, team.as_ref()), "this is another team than the one that made the array");
        Description::new(storage(self.layout()), T::dtype(), bytemuck::cast(self.ptr(0)))
    }

    fn bytes(&self) -> &[u8] {
        cast_slice(self.local())
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        cast_slice_mut(self.local_mut())
    }
}

const NO_MARGIN: Margin = Margin { width: 0, edge: Edge::User };

/// That of a grid with one axis, whose parts are those of `layout`.
fn storage(layout: Layout) -> Storage {
    let (block, pes) = blocking(&layout);
    let rule = match layout.dist() {
        Dist::Cyclic | Dist::BlockCyclic(_) => Rule::Cyclic(block),
        _ => Rule::Cuts((1..pes).map(|pe| layout.part_range(pe).start).collect()),
    };
    Storage::new(Partition([Axis { len: layout.len(), pes, rule }].into()), &[NO_MARGIN], false)
}

impl Description {
    fn new(mut storage: Storage, mut dtype: Dtype, id: u64) -> Self {
        let whole = dtype.shape.iter().map(|&len| Axis { len, pes: 1, rule: Rule::Balanced });
        storage.partition = Partition(storage.partition.0.iter().cloned().chain(whole).collect());
        storage.margins.resize(storage.partition.0.len(), NO_MARGIN);
        dtype.shape = storage.partition.0.iter().map(|axis| axis.len).collect();
        Self { dtype, storage, id }
    }

    /// The storage, with a cyclic first axis as two: the courses of one block for each PE, and the place in a course. Then
    /// a part is a box, and not one segment for each block. In C order the cells are in the same places, except that the
    /// last course may have more, which lie beyond the end of the file and of the buffers.
    pub(super) fn folded(&self) -> Storage {
        let mut storage = self.storage.clone();
        if let [Axis { len, pes, rule: Rule::Cyclic(block) }, ref rest @ ..] = storage.partition.0[..] {
            let course = block.min(len).max(1) * pes;
            let courses = Axis { len: len.div_ceil(course), pes: 1, rule: Rule::Balanced };
            let places = Axis { len: course, pes, rule: Rule::Balanced };
            storage.partition = Partition([&[courses, places], rest].concat().into());
            storage.margins.insert(0, NO_MARGIN);
        }
        storage
    }
}
