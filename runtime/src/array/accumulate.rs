//! Adding a buffer to a run of an array.

use super::{At, AtomicNumber, Strided, Window};
use crate::memory::atomic::Kind;
use crate::memory::racy::Source;
use crate::site::Site;
use crate::transport::Operation;
use bytemuck::Pod;
use num_complex::Complex;
use std::ops::Mul;

pub trait Sealed: Pod {
    /// The numbers that it is made of, and that are added one by one.
    const NUMBERS: Kind;
}

/// An element that [`Window::accumulate`] can add, which has an example: an [`AtomicNumber`], or a `Complex` or an array
/// of such elements.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be accumulated",
    note = "`accumulate` takes 32- and 64-bit integers and floats, and `Complex<_>` and `[_; N]` of those"
)]
pub trait Summable: Sealed + Pod {}

#[diagnostic::do_not_recommend]
impl<T: AtomicNumber> Summable for T {}
impl<T: AtomicNumber> Sealed for T {
    const NUMBERS: Kind = T::KIND;
}

impl<T: Summable> Summable for Complex<T> {}
impl<T: Summable> Sealed for Complex<T> {
    const NUMBERS: Kind = T::NUMBERS;
}

impl<T: Summable, const N: usize> Summable for [T; N] {}
impl<T: Summable, const N: usize> Sealed for [T; N] {
    const NUMBERS: Kind = T::NUMBERS;
}

fn sum<T: Summable>(values: &[T]) -> Operation<'_> {
    Operation::Accumulate(T::NUMBERS, Source::new(values))
}

impl<T: Summable> Window<'_, T> {
    /// Adds `values` to the elements from `at` on: Global Arrays' `GA_Acc`. Not collective, and complete as a put is.
    ///
    /// Any PEs and threads may accumulate into the same elements at once, and no term is lost. Integers wrap, and floats
    /// are added in no fixed order. An accumulation races with another thread's put or get, as a put does.
    ///
    /// ```
    /// use pgas::Complex;
    /// use pgas::prelude::*;
    ///
    /// #[pgas::main]
    /// fn main(world: &mut Team) -> pgas::Result<()> {
    ///     let mut field = world.alloc::<Complex<f64>>(100, Dist::Blocked)?;
    ///     world.enter(field.as_window()).accumulate(10, &[Complex::new(1.0, -1.0); 80]);
    ///     let pes = world.size() as f64;
    ///     assert_eq!(world.enter(field.as_frozen()).get(50), Complex::new(pes, -pes));
    ///     Ok(())
    /// }
    /// ```
    #[doc(alias = "GA_Acc", alias = "add_slice")]
    #[track_caller]
    pub fn accumulate(&self, at: impl At<T>, values: &[T]) {
        self.0.array.transfer(Site::here("accumulate"), at.position(), values.len(), sum(values));
    }

    /// As [`accumulate`](Self::accumulate), and adds `factor` times each value.
    #[track_caller]
    pub fn accumulate_scaled(&self, at: impl At<T>, factor: T, values: &[T])
    where
        T: Mul<Output = T>,
    {
        let (array, site) = (self.0.array, Site::here("accumulate_scaled"));
        let (start, mut scaled) = (array.check(at.position(), values.len()), Vec::new());
        for (piece, done) in values.chunks(array.step()).zip((0..).step_by(array.step())) {
            scaled.clear();
            scaled.extend(piece.iter().map(|&value| factor * value));
            array.transfer_checked(site, start.add(done), piece.len(), sum(&scaled));
        }
    }

    /// As [`accumulate`](Self::accumulate), for the blocks of `shape`, of which the first is added at `at`.
    #[track_caller]
    pub fn accumulate_strided(&self, at: impl At<T>, values: &[T], shape: Strided) {
        self.0.array.transfer_strided(Site::here("accumulate_strided"), at.position(), shape, sum(values));
    }
}
