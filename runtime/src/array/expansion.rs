//! What the macros' output calls. The bounds are traits of our own, so that a compile error can say how to fix it.

use super::statics::Declared;
use super::{AtomicValue, Layout, Owned, Static};
use bytemuck::Pod;

/// `Pod`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be in shared memory, because it is not `Pod`",
    label = "use an integer, a float, a `GlobalPtr`, a struct with `derive(Pod)`, or an array of those"
)]
pub trait Element: Pod {}

#[diagnostic::do_not_recommend]
impl<T: Pod> Element for T {}

/// `AsRef<Layout>`.
#[diagnostic::on_unimplemented(
    message = "`forall!` cannot tell which PE owns the elements of `{Self}`",
    label = "give it a shared array, a view, or the array's `layout()`"
)]
pub trait Distributed: AsRef<Layout> {}

#[diagnostic::do_not_recommend]
impl<T: AsRef<Layout>> Distributed for T {}

/// For `forall!`.
#[inline(always)]
pub fn owned(layout: &impl Distributed) -> Owned {
    layout.as_ref().owned()
}

/// For `derive(Pod)`: the size of the field that a function points to.
pub const fn field_size<S, T: Element>(_: fn(&S) -> *const T) -> usize {
    size_of::<T>()
}

/// For `derive(Pod)`: whether a `repr(C)` struct has no padding, however long its arrays are. For each field it takes a
/// layout, and whether the field is any number of those.
pub const fn is_never_padded<const N: usize>(fields: [(std::alloc::Layout, bool); N]) -> bool {
    let (mut align, mut index) = (1, 0);
    while index < N {
        if fields[index].0.align() > align {
            align = fields[index].0.align();
        }
        index += 1;
    }
    // An array whose elements are multiples of the struct's alignment moves no later field out of line.
    let (mut offset, mut index) = (0usize, 0);
    while index < N {
        let (layout, repeats) = fields[index];
        if !offset.is_multiple_of(layout.align()) || repeats && !layout.size().is_multiple_of(align) {
            return false;
        }
        (offset, index) = (offset + layout.size(), index + 1);
    }
    offset.is_multiple_of(align)
}

/// For `derive(Pod)`: a field of a generic struct.
#[inline(always)]
pub fn zero<T: Element>() -> T {
    T::zeroed()
}

/// For `#[shared]`: the static's entry in the program's list.
pub const fn declared<T: Element, const DIMS: usize, const ATOMIC: bool>(
    item: &'static Static<T, DIMS, ATOMIC>,
) -> Declared {
    Declared::new(item)
}

/// As [`declared`], for `#[shared(atomic)]`.
pub const fn declared_atomic<T: AtomicValue, const DIMS: usize, const ATOMIC: bool>(
    item: &'static Static<T, DIMS, ATOMIC>,
) -> Declared {
    Declared::new(item)
}
