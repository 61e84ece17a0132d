//! Writing files whole, and showing how far that has come.

pub use crate::bar::Bar;
pub use crate::whole_file::{
    Draft, check_writable, presize, remove_whole, start_writeback, sync_entry, write_whole,
};

use crate::Error;
use std::path::Path;

/// An [`Error::File`].
pub fn file_error(action: &'static str, path: &Path, reason: String) -> Error {
    Error::File { action, path: path.to_owned(), reason }
}
