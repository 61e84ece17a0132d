//! Element-wise work straight between windows, in one pass.
//!
//! With AVX2, the racy bytes are moved to and from registers by assembly, which the optimiser cannot see into, and the
//! caller's function is vectorised over the registers. Otherwise they are staged through a small buffer.
#![allow(unsafe_code)]

use super::racy::{Sink, Source};
use bytemuck::Pod;

/// The bytes that are staged at a time.
const STAGE: usize = 4096;

/// Writes `op(left[n], right[n])` to element `n` of every one of `outputs`. An output may be exactly an input.
///
/// Panics unless all have the same length, a whole number of elements.
pub fn combine<T: Pod>(outputs: &[Sink<'_>], left: Source<'_>, right: Source<'_>, op: impl Fn(T, T) -> T) {
    let len = left.len();
    assert!(
        right.len() == len
            && outputs.iter().all(|output| output.len() == len)
            && len.is_multiple_of(size_of::<T>())
    );
    let done = vector::run(outputs, [left, right], |[left, right]| op(left, right));

    let step = (STAGE / size_of::<T>()).clamp(1, (len - done) / size_of::<T>() + 1);
    let mut stages = [(); 2].map(|()| vec![T::zeroed(); if done < len { step } else { 0 }]);
    for start in (done..len).step_by(step * size_of::<T>()) {
        let range = start..len.min(start + step * size_of::<T>());
        let [a, b] = stages.each_mut().map(|stage| &mut stage[..range.len() / size_of::<T>()]);
        Sink::new(a).copy_from(left.slice(range.clone()));
        Sink::new(b).copy_from(right.slice(range.clone()));
        a.iter_mut().zip(b).for_each(|(a, b)| *a = op(*a, *b));
        outputs.iter().for_each(|output| output.slice(range.clone()).copy_from(Source::new(a)));
    }
}

/// Copies `source` to every one of `outputs`, reading it once. Panics unless all have the same length.
pub fn spread(outputs: &[Sink<'_>], source: Source<'_>) {
    assert!(outputs.iter().all(|output| output.len() == source.len()));
    let rest = vector::run(outputs, [source], |[word]: [u64; 1]| word)..source.len();
    outputs.iter().for_each(|output| output.slice(rest.clone()).copy_from(source.slice(rest.clone())));
}

#[cfg(not(target_arch = "x86_64"))]
mod vector {
    use super::{Pod, Sink, Source};

    pub fn run<T: Pod, const N: usize>(_: &[Sink<'_>], _: [Source<'_>; N], _: impl Fn([T; N]) -> T) -> usize {
        0
    }
}

#[cfg(target_arch = "x86_64")]
mod vector {
    use super::{Pod, Sink, Source};
    use std::arch::asm;
    use std::arch::x86_64::__m256i;

    type Lanes = [__m256i; 4];

    /// Does as many bytes from the start as it can, and gives their number. All the lengths are equal.
    pub fn run<T: Pod, const N: usize>(
        outputs: &[Sink<'_>],
        inputs: [Source<'_>; N],
        op: impl Fn([T; N]) -> T,
    ) -> usize {
        if !size_of::<__m256i>().is_multiple_of(size_of::<T>()) || !is_x86_feature_detected!("avx2") {
            return 0;
        }
        let len = inputs[0].len() / size_of::<Lanes>() * size_of::<Lanes>();
        // SAFETY: the CPU has AVX2, and every input and output has at least `len` bytes.
        unsafe { run_avx2(outputs, inputs, len, op) };
        len
    }

    #[target_feature(enable = "avx2")]
    unsafe fn run_avx2<T: Pod, const N: usize>(
        outputs: &[Sink<'_>],
        inputs: [Source<'_>; N],
        len: usize,
        op: impl Fn([T; N]) -> T,
    ) {
        for start in (0..len).step_by(size_of::<Lanes>()) {
            let mut lanes: [Lanes; N] = [bytemuck::Zeroable::zeroed(); N];
            for (lanes, input) in lanes.iter_mut().zip(inputs) {
                for (index, lane) in lanes.iter_mut().enumerate() {
                    let from = input.as_ptr().wrapping_add(start + 32 * index);
                    // SAFETY: the 32 bytes are readable.
                    unsafe {
                        asm!("vmovdqu {}, [{}]", out(ymm_reg) *lane, in(reg) from, options(nostack, readonly, preserves_flags))
                    };
                }
            }
            let mut result = lanes[0];
            for (index, element) in bytemuck::cast_slice_mut::<__m256i, T>(&mut result).iter_mut().enumerate()
            {
                *element = op(std::array::from_fn(|input| bytemuck::cast_slice(&lanes[input])[index]));
            }
            for output in outputs {
                for (index, lane) in result.into_iter().enumerate() {
                    let to = output.as_ptr().wrapping_add(start + 32 * index);
                    // SAFETY: the 32 bytes are writable.
                    unsafe {
                        asm!("vmovdqu [{}], {}", in(reg) to, in(ymm_reg) lane, options(nostack, preserves_flags))
                    };
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Pod + PartialEq + std::fmt::Debug>(make: impl Fn(usize) -> T, op: impl Fn(T, T) -> T + Copy) {
        for len in [0, 1, 15, 16, 17, 129, 5000] {
            // One element in, so that nothing is aligned to a register.
            let (mut left, right): (Vec<T>, Vec<T>) = (0..=len).map(|n| (make(n), make(7 * n + 1))).unzip();
            let expected: Vec<T> = (1..=len).map(|n| op(left[n], right[n])).collect();
            let (mut other, mut copies) =
                (vec![T::zeroed(); len], [vec![T::zeroed(); len], vec![T::zeroed(); len]]);
            let in_place = Sink::new(&mut left[1..]);
            combine(&[in_place, Sink::new(&mut other)], in_place.source(), Source::new(&right[1..]), op);
            spread(&copies.each_mut().map(|copy| Sink::new(copy)), Source::new(&other));
            assert_eq!([&left[1..], &other, &copies[0], &copies[1]], [&expected[..]; 4]);
        }
    }

    #[test]
    fn every_size_and_length_equals_a_plain_loop() {
        check(|n| n as u8, u8::wrapping_sub);
        check(|n| n as f64, |a, b| a / 3.0 + b);
        check(|n| [n as u64; 4], |a, b| [a[0], b[1], a[2] + b[3], 9]);
        check(|n| [n as u16; 3], |a, b| [b[2], a[1], a[0] ^ b[0]]);
    }
}
