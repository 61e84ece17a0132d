//! Where the executable's global variables are, as its program headers tell.

use std::ffi::{c_int, c_void};
use std::ops::Range;

/// The executable's loaded bytes, by address.
#[derive(Default)]
pub(super) struct Image {
    /// `.data`, `.bss` and their like. No two ranges share a page.
    pub variables: Vec<Range<usize>>,
    /// What cannot be written once the program runs.
    pub constants: Vec<Range<usize>>,
    /// How far above those of its symbol table its addresses are.
    pub bias: usize,
}

impl Image {
    pub fn of_executable() -> Self {
        unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, image: *mut c_void) -> c_int {
            // SAFETY: the loader describes a loaded object, and `image` is the one below.
            unsafe {
                let headers = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
                *image.cast() = Image::new((*object).dlpi_addr as usize, headers);
            }
            // The executable comes first, so stop.
            1
        }
        let mut image = Self::default();
        // SAFETY: `visit` uses the pointer only during the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut image).cast()) };
        image
    }

    fn new(bias: usize, headers: &[libc::Elf64_Phdr]) -> Self {
        let addresses = |header: &libc::Elf64_Phdr| {
            let start = bias.wrapping_add(header.p_vaddr as usize);
            start..start + header.p_memsz as usize
        };
        // The loader relocates the start of a writable segment, and then makes it read-only.
        let sealed =
            headers.iter().find(|header| header.p_type == libc::PT_GNU_RELRO).map_or(0..0, addresses);
        let mut image = Self { bias, ..Self::default() };
        for header in headers.iter().filter(|header| header.p_type == libc::PT_LOAD) {
            let Range { start, end } = addresses(header);
            let first_variable = match header.p_flags & libc::PF_W {
                0 => end,
                _ if sealed.start < end && start < sealed.end => sealed.end.min(end),
                _ => start,
            };
            image.constants.extend(Some(start..first_variable).filter(|range| !range.is_empty()));
            image.variables.extend(Some(first_variable..end).filter(|range| !range.is_empty()));
        }
        image
    }
}
