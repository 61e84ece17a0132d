//! The parameterized LogP model of a link, and its file. They are here because start-up reads one, for `PGAS_TUNING`.
//! `pgas-collectives` measures models and chooses algorithms by them.

mod file;
mod model;

pub use model::{Estimate, LogGp, Model, Row};
