//! Division by a number that is known in advance, as a multiplication and a shift.

/// For numerators and divisors up to 2^63.
///
/// With `s = ceil(log2 d)` and `m = ceil(2^(63 + s) / d)`, `n / d` is `n * m / 2^(63 + s)` rounded down, since the error
/// in `m` adds less than `1 / d`. Doubling `n` makes that the high word of a product, shifted by `s`.
///
/// A variable shift costs as much as the product, and small numerators need none. With `m = ceil(2^63 / d)`, the error
/// adds less than `1 / d` as long as `n * (m * d - 2^63) < 2^63`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Divisor {
    multiplier: u64,
    shift: u32,
    for_small: u64,
}

impl Divisor {
    pub fn new(divisor: usize) -> Self {
        let shift = divisor.next_power_of_two().ilog2();
        Self {
            multiplier: (1u128 << (63 + shift)).div_ceil(divisor as u128) as u64,
            shift,
            for_small: (1u64 << 63).div_ceil(divisor as u64),
        }
    }

    /// The numerators below this are small.
    pub fn small_below(divisor: usize) -> usize {
        let excess = (1usize << 63).next_multiple_of(divisor) - (1 << 63);
        (1usize << 63).div_ceil(excess.max(1))
    }

    #[inline(always)]
    pub fn divide_small(self, numerator: usize) -> usize {
        high_word(numerator, self.for_small)
    }

    #[inline(always)]
    pub fn divide(self, numerator: usize) -> usize {
        high_word(numerator, self.multiplier) >> self.shift
    }
}

#[inline(always)]
fn high_word(numerator: usize, multiplier: u64) -> usize {
    ((u128::from((numerator as u64) << 1) * u128::from(multiplier)) >> 64) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn it_equals_the_hardware(n in 0..1usize << 63, d in 0..1usize << 63, n_shift in 0..63u32, d_shift in 0..64u32) {
            let (n, d): (usize, usize) = (n >> n_shift, (d >> d_shift) + 1);
            for n in [n, n / d * d, (n / d * d).saturating_sub(1), (1 << 63) - 1] {
                prop_assert_eq!(Divisor::new(d).divide(n), n / d);
            }
            let last = Divisor::small_below(d) - 1;
            for n in [n.min(last), last, last / d * d, (last / d * d).saturating_sub(1)] {
                prop_assert_eq!(Divisor::new(d).divide_small(n), n / d);
            }
        }
    }
}
