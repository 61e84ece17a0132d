//! `shmem_malloc` and the related routines, and pointers to other PEs' memory.

use crate::groups::name;
use crate::library::{Library, if_open, library};
use crate::mutex::lock;
use crate::objects::TeamHandle;
use crate::routine::{Routine, name_of};
use pgas::Team;
use pgas_runtime::call;
use pgas_runtime::raw::Allocation;
use std::ffi::c_int;
use std::ptr::null_mut;

impl Library {
    /// Part of a collective. Null if any PE lacks the memory.
    fn allocate(&self, routine: Routine, world: &mut Team, size: usize, alignment: usize) -> *mut u8 {
        let outcome = match alignment {
            ..=Allocation::MAX_ALIGN if alignment.is_power_of_two() => {
                self.job.space().allocate(world, size, alignment).map_err(|error| error.to_string())
            }
            _ => {
                world.barrier();
                Err(format!(
                    "the alignment is {alignment}, and must be a power of two up to {}",
                    Allocation::MAX_ALIGN
                ))
            }
        };
        match outcome {
            Ok(block) => {
                self.races.iter().for_each(|races| races.name_block(block.offset()..block.offset() + size));
                let address = self.blocks.add(block);
                if self.debug {
                    eprintln!("pgas: PE {}: {routine} gives {size} bytes at {address:p}", self.rank);
                }
                address
            }
            Err(cause) => {
                // Few programs say more than "out of memory", and many do not look.
                if self.rank == 0 {
                    eprintln!("pgas: warning: {routine} returns NULL: {cause}");
                }
                null_mut()
            }
        }
    }

    /// The offset and the length of the block at `address`.
    fn block(&self, routine: Routine, address: *mut u8) -> (usize, usize) {
        self.blocks.find(address).unwrap_or_else(|| {
            self.fail(
                routine,
                format_args!("{address:p} is not a block of the symmetric heap, or has been freed"),
            )
        })
    }

    /// Part of a collective.
    fn free(&self, world: &mut Team, address: *mut u8) {
        let block = self.blocks.remove(address);
        // The barrier completes what is on its way to the block, and tells the others that it is retired.
        drop(block);
        world.barrier();
    }
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_allocate(routine: Routine, size: usize, alignment: usize) -> *mut u8 {
    let (library, called) = (library(routine), routine.name);
    if size == 0 {
        return null_mut();
    }
    let mut world = lock(&library.teams.world.team);
    let _span = match alignment {
        1 => name(&mut world, call!(">{called}({size})", called: name_of, size)),
        _ => name(&mut world, call!(">{called}({alignment}, {size})", called: name_of, alignment, size)),
    };
    library.allocate(routine, &mut world, size, alignment)
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_reallocate(routine: Routine, old: *mut u8, size: usize) -> *mut u8 {
    if old.is_null() {
        return pgas_shmem_allocate(routine, size, 1);
    }
    let (library, called) = (library(routine), routine.name);
    let ((offset, len), mut world) = (library.block(routine, old), lock(&library.teams.world.team));
    let _span = name(
        &mut world,
        call!(">{called}(the block at offset {offset:#x}, {size})", called: name_of, offset, size),
    );
    if size == 0 {
        library.free(&mut world, old);
        return null_mut();
    }
    if size <= len && len - size <= len / 2 {
        world.barrier();
        return old;
    }
    match library.allocate(routine, &mut world, size, 1) {
        new if !new.is_null() => {
            // SAFETY: both blocks have that length. Allocating was a barrier, so all puts to the old one have arrived,
            // and freeing is another, so none to the new one has begun.
            unsafe { new.copy_from_nonoverlapping(old, size.min(len)) };
            library.free(&mut world, old);
            new
        }
        _ if size <= len => old,
        _ => null_mut(),
    }
}

/// Does nothing once the library is closed, so that destructors may call it.
#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_free(routine: Routine, address: *mut u8) {
    let Some(library) = if_open().filter(|_| !address.is_null()) else { return };
    let ((offset, _), called) = (library.block(routine, address), routine.name);
    let mut world = lock(&library.teams.world.team);
    let _span =
        name(&mut world, call!(">{called}(the block at offset {offset:#x})", called: name_of, offset));
    library.free(&mut world, address);
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_is_accessible(routine: Routine, address: *const u8, pe: c_int) -> bool {
    let library = library(routine);
    let space = library.job.space();
    (pe as usize) < library.default.stream.size()
        && (space.offset(address, 1).is_some() || space.is_constant(address, 1))
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_pointer(routine: Routine, team: TeamHandle, address: *mut u8, pe: c_int) -> *mut u8 {
    let library = library(routine);
    let (space, world) = (library.job.space(), &library.teams.world.handle);
    let pe = library.with_team(routine, team, |team| team.translate(pe, world)).flatten();
    let pointer = pe.and_then(|pe| match space.offset(address, 1) {
        // A global variable is mapped twice, and the program expects the address that it knows.
        Some(_) if pe == library.rank => Some(address),
        Some(offset) => space.pointer(offset, pe),
        None => space.pointer(0, pe).filter(|_| space.is_constant(address, 1)).map(|_| address),
    });
    pointer.unwrap_or_default()
}
