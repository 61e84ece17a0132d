//! What the macros expand to.

pub use crate::array::expansion::{declared, declared_atomic, field_size, is_never_padded, owned, zero};
pub use crate::array::statics::{Declared, PGAS_STATICS};
pub use crate::job::run_main;
pub use crate::testing::TestJob;
pub use linkme;
