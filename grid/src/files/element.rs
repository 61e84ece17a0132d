//! The Rust types that a file can hold.

use super::dtype::Dtype;
use bytemuck::Pod;
use num_complex::Complex;

/// An element that NumPy has a type for: an integer of up to 64 bits, a float, a `Complex` float, an array of elements, or
/// a struct of them that has been declared with [`record!`](crate::record).
///
/// The axes of an array come last in the file, so 100 elements of `[f32; 3]` have the shape `(100, 3)`.
#[diagnostic::on_unimplemented(
    note = "for a struct, write `pgas::grid::files::record!({Self} {{ its, fields }});`"
)]
pub trait Element: Pod {
    #[doc(hidden)]
    fn dtype() -> Dtype;
}

macro_rules! numbers {
    ($($kind:literal: $($number:ty),*;)*) => {$($(
        impl Element for $number {
            fn dtype() -> Dtype {
                Dtype::number($kind, size_of::<Self>())
            }
        }
    )*)*};
}

numbers! {
    'i': i8, i16, i32, i64, isize;
    'u': u8, u16, u32, u64, usize;
    'f': f32, f64;
    'c': Complex<f32>, Complex<f64>;
}

impl<T: Element, const K: usize> Element for [T; K] {
    fn dtype() -> Dtype {
        let mut dtype = T::dtype();
        dtype.shape.insert(0, K);
        dtype
    }
}

/// Makes a `Pod` struct an [`Element`], which NumPy sees as a structured type with the same field names. It does not compile
/// unless every field is listed.
///
/// ```
/// use pgas::grid::files::{Npy, record};
/// use pgas::prelude::*;
///
/// #[derive(Clone, Copy, Pod)]
/// #[repr(C)]
/// struct Particle {
///     position: [f64; 3],
///     id: u64,
/// }
/// record!(Particle { position, id });
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
/// #   let path = std::env::temp_dir().join(format!("particles-{}.npy", world.broadcast(std::process::id(), 0)));
///     let particles = world.alloc_parts::<Particle>(10 + world.rank())?;
///     Npy::new(&path).save(world, &particles)?;
/// #   let _ = std::fs::remove_file(path);
///     Ok(())
/// }
/// ```
#[macro_export]
macro_rules! record {
    ($record:ty { $($field:tt),+ $(,)? }) => {
        impl $crate::files::Element for $record {
            fn dtype() -> $crate::files::Dtype {
                fn of<R, F: $crate::files::Element>(_: fn(R) -> F) -> $crate::files::Dtype {
                    F::dtype()
                }
                let _every_field_is_listed = |record: Self| Self { $($field: record.$field),+ };
                $crate::files::Dtype::record(::std::vec![$((
                    ::std::mem::offset_of!(Self, $field),
                    ::std::stringify!($field),
                    of(|record: Self| record.$field),
                )),+])
            }
        }
    };
}
