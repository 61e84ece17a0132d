//! Merging sorted runs, stably.

use std::cmp::Ordering;

/// Merges the runs of these `lens` that lie side by side in `runs`. Each pass merges neighbours into the other buffer, which
/// is as long. Says whether the result is in `other`.
pub(super) fn merge_all<'a, T: Copy>(
    mut runs: &'a mut [T],
    mut lens: Vec<usize>,
    mut other: &'a mut [T],
    compare: &impl Fn(&T, &T) -> Ordering,
) -> bool {
    lens.retain(|&len| len > 0);
    let mut is_in_other = false;
    while lens.len() > 1 {
        let mut start = 0;
        for pair in lens.chunks(2) {
            let both = start..start + pair.iter().sum::<usize>();
            let (left, right) = runs[both.clone()].split_at(pair[0]);
            start = both.end;
            merge(left, right, &mut other[both], compare);
        }
        lens = lens.chunks(2).map(|pair| pair.iter().sum()).collect();
        (runs, other, is_in_other) = (other, runs, !is_in_other);
    }
    is_in_other
}

/// It does not branch on a comparison, so each step has to wait for the one before. It therefore works from both ends at once.
fn merge<T: Copy>(
    mut left: &[T],
    mut right: &[T],
    mut into: &mut [T],
    compare: &impl Fn(&T, &T) -> Ordering,
) {
    loop {
        // So few that the two ends cannot meet in either run, even if the order is not total.
        let steps = left.len().min(right.len()) / 2;
        if steps == 0 {
            break;
        }
        let (front, rest) = into.split_at_mut(steps);
        let (middle, back) = rest.split_at_mut(rest.len() - steps);
        let (mut l, mut r, mut l_end, mut r_end) = (0, 0, left.len(), right.len());
        for (first, last) in front.iter_mut().zip(back.iter_mut().rev()) {
            let is_right = compare(&right[r], &left[l]).is_lt();
            *first = *std::hint::select_unpredictable(is_right, &right[r], &left[l]);
            (l, r) = (l + usize::from(!is_right), r + usize::from(is_right));

            let is_left = compare(&right[r_end - 1], &left[l_end - 1]).is_lt();
            *last = *std::hint::select_unpredictable(is_left, &left[l_end - 1], &right[r_end - 1]);
            (l_end, r_end) = (l_end - usize::from(is_left), r_end - usize::from(!is_left));
        }
        (left, right, into) = (&left[l..l_end], &right[r..r_end], middle);
    }
    // One run has at most one element.
    let (run, single, at) = match (left, right) {
        (run, [single]) => (run, right, run.partition_point(|element| compare(single, element).is_ge())),
        ([single], run) => (run, left, run.partition_point(|element| compare(element, single).is_lt())),
        ([], run) | (run, _) => (run, &[][..], 0),
    };
    into[..at].copy_from_slice(&run[..at]);
    into[at..][..single.len()].copy_from_slice(single);
    into[at + single.len()..].copy_from_slice(&run[at..]);
}
