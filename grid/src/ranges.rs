//! Boxes of indices, as one range for each axis.

use std::ops::Range;

/// The indices of a box, with the last axis the fastest.
pub(crate) fn box_indices<const N: usize>(cells: [Range<usize>; N]) -> impl Iterator<Item = [usize; N]> {
    let first = (!cells.iter().any(Range::is_empty)).then(|| cells.clone().map(|range| range.start));
    std::iter::successors(first, move |&(mut index)| {
        for axis in (0..N).rev() {
            index[axis] += 1;
            if index[axis] < cells[axis].end {
                return Some(index);
            }
            index[axis] = cells[axis].start;
        }
        None
    })
}

#[track_caller]
pub(crate) fn check_box(cells: &[Range<usize>], shape: &[usize], what: &str) {
    let inside = cells.iter().zip(shape).all(|(range, &len)| range.start <= range.end && range.end <= len);
    assert!(inside, "the box {cells:?} is out of range for a {what} of shape {shape:?}");
}

/// The indices of `shape` that are not in the box `inner`, as disjoint boxes of which none is empty.
pub(crate) fn complement<const N: usize>(
    inner: [Range<usize>; N],
    shape: [usize; N],
) -> Vec<[Range<usize>; N]> {
    let (mut rest, mut boxes) = (shape.map(|len| 0..len), Vec::new());
    for (axis, inner) in inner.into_iter().enumerate() {
        for side in [0..inner.start, inner.end..shape[axis]] {
            rest[axis] = side;
            boxes.extend(Some(rest.clone()).filter(|cells| !cells.iter().any(Range::is_empty)));
        }
        rest[axis] = inner;
    }
    boxes
}
