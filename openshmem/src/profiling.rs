//! `shmem_pcontrol`, and the regions of `shmemx.h`.

use crate::library::if_open;
use pgas::{Region, Team};
use pgas_runtime::raw::called_from;
use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A program may switch profiling off before `shmem_init`.
static IS_ON: AtomicBool = AtomicBool::new(true);

thread_local! {
    static REGIONS: RefCell<Vec<Region>> = const { RefCell::new(Vec::new()) };
}

pub fn start(world: &Team) {
    world.set_profiling(IS_ON.load(Relaxed));
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_set_profiling(on: bool) {
    IS_ON.store(on, Relaxed);
    if_open().inspect(|library| library.teams.world.handle.set_profiling(on));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_begin_region(name: *const c_char, return_address: usize) {
    let Some(library) = if_open() else { return };
    // SAFETY: the program's promise.
    let name = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } };
    called_from("shmemx_region_begin", return_address);
    let region = library.teams.world.handle.region(&name.to_string_lossy());
    let _ = REGIONS.try_with(|regions| regions.borrow_mut().push(region));
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_end_region() {
    let _ = REGIONS.try_with(|regions| regions.borrow_mut().pop());
}
