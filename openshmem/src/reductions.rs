//! Reductions and scans.
//!
//! The runtime's collectives are generic over the element and the operator, and there are some 150 pairs of those. So
//! each size of element has one instance that looks at the routine for what to do. Long sums, which are most of the
//! work that programs ask for, have vectorised instances of their own.

use crate::buffers::{Buffer, are_apart, common_offsets};
use crate::groups::Group;
use crate::routine::{Number, Operation, Routine, name_of};
use pgas::upc::{self, Func, IN_MYSYNC, OUT_MYSYNC, Operator};
use pgas::{Collectives, Pod, Team, Window};
use pgas_runtime::call;
use pgas_runtime::raw::Windows;
use pgas_runtime::support::Flow;
use std::ffi::c_int;

unsafe extern "C" {
    /// For `long double` and the complex types.
    fn pgas_shmem_combine(routine: Routine, left: *mut u8, right: *const u8);
}

macro_rules! real {
    ($float:ty, $operation:expr, $left:expr, $right:expr) => {{
        let (a, b) = (<$float>::from_bits($left as _), <$float>::from_bits($right as _));
        u64::from(
            match $operation {
                Operation::Add => a + b,
                Operation::Multiply => a * b,
                Operation::Min => a.min(b),
                _ => a.max(b),
            }
            .to_bits(),
        )
    }};
}

/// The routine's operation on two of its elements.
#[inline(always)]
fn combine<const N: usize>(routine: Routine, mut left: [u8; N], right: [u8; N]) -> [u8; N] {
    if N > 8 || routine.number == Number::Complex {
        // SAFETY: both have the size of the routine's elements.
        unsafe { pgas_shmem_combine(routine, left.as_mut_ptr(), right.as_ptr()) };
        return left;
    }
    let [a, b] =
        [left, right].map(|bytes| u64::from_le_bytes(std::array::from_fn(|n| *bytes.get(n).unwrap_or(&0))));
    let result = match routine.operation {
        operation if routine.number == Number::Real && N == 4 => real!(f32, operation, a, b),
        operation if routine.number == Number::Real && N == 8 => real!(f64, operation, a, b),
        Operation::Add => a.wrapping_add(b),
        Operation::Multiply => a.wrapping_mul(b),
        Operation::And => a & b,
        Operation::Or => a | b,
        Operation::Xor => a ^ b,
        operation if (routine.rank_of(a) < routine.rank_of(b)) == (operation == Operation::Min) => a,
        _ => b,
    };
    std::array::from_fn(|n| result.to_le_bytes()[n % 8])
}

/// Runs `body` with `bytes` as a slice of `elements`, and with `op` as the routine's operation on two of those.
macro_rules! with_elements {
    ($routine:ident, $bytes:expr, |$elements:ident, $op:ident| $body:expr) => {
        with_elements!(@ $routine, $bytes, $elements, $op, $body, 1 2 4 8 16)
    };
    (@ $routine:ident, $bytes:expr, $elements:ident, $op:ident, $body:expr, $($size:literal)*) => {
        match $routine.size() {
            $($size => {
                let ($elements, $op) = ($bytes.as_chunks_mut::<$size>().0, |a, b| combine::<$size>($routine, a, b));
                $body
            })*
            _ => unreachable!("no type has this size"),
        }
    };
}

/// Reduces `len` bytes straight between the members' memory, if there is a way for the routine's elements.
fn reduce_in_windows(
    routine: Routine,
    team: &mut Team,
    windows: &Windows,
    offsets: [usize; 2],
    len: usize,
) -> bool {
    fn on<T: Pod + Send + Sync>(
        team: &mut Team,
        window: Window<'_, T>,
        offsets: [usize; 2],
        len: usize,
        op: impl Operator<T>,
    ) -> bool {
        let size = size_of::<T>();
        let is_aligned = offsets.iter().all(|offset| offset.is_multiple_of(size));
        if is_aligned {
            let [dest, source] = offsets.map(|offset| (window, offset / size));
            upc::all_reduce(team, dest, source, len / size, op, IN_MYSYNC | OUT_MYSYNC);
        }
        is_aligned
    }
    let Windows { words, longs, .. } = *windows;
    let is_sum = routine.operation == Operation::Add;
    // A sum of complex numbers is a sum of twice as many real ones.
    match (routine.number, routine.size()) {
        (Number::Signed | Number::Unsigned, 4) if is_sum => on(team, words, offsets, len, upc::Add),
        (Number::Signed | Number::Unsigned, 8) if is_sum => on(team, longs, offsets, len, upc::Add),
        (Number::Real, 4) | (Number::Complex, 8) if is_sum => {
            on(team, words, offsets, len, Func(|a, b| (f32::from_bits(a) + f32::from_bits(b)).to_bits()))
        }
        (Number::Real, 8) | (Number::Complex, 16) if is_sum => {
            on(team, longs, offsets, len, Func(|a, b| (f64::from_bits(a) + f64::from_bits(b)).to_bits()))
        }
        (_, 4) => {
            let op =
                move |a: u32, b: u32| u32::from_le_bytes(combine(routine, a.to_le_bytes(), b.to_le_bytes()));
            on(team, words, offsets, len, Func(op))
        }
        (_, 8) => {
            let op =
                move |a: u64, b: u64| u64::from_le_bytes(combine(routine, a.to_le_bytes(), b.to_le_bytes()));
            on(team, longs, offsets, len, Func(op))
        }
        _ => false,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_reduce(
    routine: Routine,
    group: &Group,
    dest: *mut u8,
    source: *const u8,
    count: usize,
) -> c_int {
    let (called, len) = (routine.name, routine.bytes(count));
    group.run(
        routine,
        call!(">{called}(nreduce = {count})", called: name_of, count: u64::cast_signed),
        |library, team| {
            let (dest, source) =
                (Buffer::dest(library, routine, dest, len), Buffer::source(library, routine, source, len));
            let offsets = common_offsets(library, team, len, dest, Some(source))
                .filter(|&offsets| offsets[0] == offsets[1] || are_apart(offsets, len, len));
            if !offsets.is_some_and(|offsets| {
                reduce_in_windows(routine, team, library.job.space().windows(), offsets, len)
            }) {
                // SAFETY: the program leaves the buffers to the collective.
                let bytes = unsafe { dest.filled_from(source) };
                with_elements!(routine, bytes, |elements, op| match elements {
                    [only] => *only = team.all_reduce(*only, op),
                    _ => team.all_reduce_slice(elements, op),
                });
            }
        },
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_scan(
    routine: Routine,
    group: &Group,
    dest: *mut u8,
    source: *const u8,
    count: usize,
    inclusive: bool,
) -> c_int {
    let (called, len) = (routine.name, routine.bytes(count));
    group.run(
        routine,
        call!(">{called}(nelems = {count})", called: name_of, count).flowing(Flow::Upward),
        |library, team| {
            let (dest, source) =
                (Buffer::dest(library, routine, dest, len), Buffer::source(library, routine, source, len));
            // SAFETY: the program leaves the buffers to the collective.
            let bytes = unsafe { dest.filled_from(source) };
            with_elements!(routine, bytes, |elements, op| match inclusive {
                true => team.inclusive_scan_slice(elements, op),
                false => team.exclusive_scan_slice(elements, op),
            });
            if !inclusive && team.rank() == 0 {
                bytes.fill(0);
            }
        },
    )
}
