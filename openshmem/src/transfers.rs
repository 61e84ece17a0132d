//! Puts and gets: plain, strided and with a signal.

use crate::library::{Library, library};
use crate::objects::ContextHandle;
use crate::routine::Routine;
use pgas_runtime::raw::{Blocks, Stream, Target, Update, Word};
use std::ffi::c_int;

/// `count` blocks of `block` elements, whose starts are these many elements apart.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shape {
    pub dest_stride: isize,
    pub source_stride: isize,
    pub block: usize,
    pub count: usize,
}

#[repr(C)]
struct Signal {
    address: *const u8,
    value: u64,
    operation: c_int,
    pe: c_int,
}

const SIGNAL_SET: c_int = 1;
const SIGNAL_ADD: c_int = 2;

impl Shape {
    fn is_empty(self) -> bool {
        self.block == 0 || self.count == 0
    }

    /// The lowest address and the length of the bytes that blocks from `first` on span. The shape is not empty.
    pub fn extent(self, routine: Routine, first: *const u8, stride: isize) -> (*const u8, usize) {
        let reach = routine.bytes(stride.unsigned_abs()).saturating_mul(self.count - 1);
        (
            first.wrapping_sub(if stride < 0 { reach } else { 0 }),
            reach.saturating_add(routine.bytes(self.block)),
        )
    }

    /// In bytes. Blocks that touch on both sides become one.
    fn blocks(self, routine: Routine, local_stride: isize, remote_stride: isize) -> Blocks {
        let [local_step, remote_step] =
            [local_stride, remote_stride].map(|n| n.wrapping_mul(routine.size() as isize));
        let (count, len) = (self.count, routine.bytes(self.block));
        match [local_step, remote_step] == [len as isize; 2] {
            true => Blocks { count: 1, len: count * len, local_step, remote_step },
            false => Blocks { count, len, local_step, remote_step },
        }
    }

    /// Copies within this process.
    ///
    /// # Safety
    /// Every block of both sides is valid.
    pub unsafe fn copy(self, routine: Routine, dest: *mut u8, source: *const u8) {
        let Blocks { count, len, local_step, remote_step } =
            self.blocks(routine, self.dest_stride, self.source_stride);
        let all = |len| {
            for n in 0..count as isize {
                // SAFETY: the caller's promise.
                unsafe { dest.offset(n * local_step).copy_from(source.offset(n * remote_step), len) };
            }
        };
        // A constant length makes each copy one load and one store.
        match len {
            8 => all(8),
            4 => all(4),
            _ => all(len),
        }
    }
}

/// The library, the context's stream and the checked rank: what every one-sided routine starts with.
///
/// # Safety
/// The context has not been destroyed.
#[inline(always)]
pub unsafe fn route(
    routine: Routine,
    context: ContextHandle,
    pe: c_int,
) -> (&'static Library, &'static Stream, usize) {
    let library = library(routine);
    // SAFETY: the caller's promise.
    let stream = unsafe { library.stream(routine, context) };
    (library, stream, library.member(routine, stream, pe))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_put(
    routine: Routine,
    context: ContextHandle,
    dest: *mut u8,
    source: *const u8,
    count: usize,
    pe: c_int,
) {
    // SAFETY: the target is checked, and the rest is the program's promise.
    unsafe {
        let ((library, stream, rank), len) = (route(routine, context, pe), routine.bytes(count));
        if len > 0 {
            let at = Target { rank, offset: library.offset(routine, "dest", dest, len) };
            stream.put(routine, at, source, len, routine.completion());
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_get(
    routine: Routine,
    context: ContextHandle,
    dest: *mut u8,
    source: *const u8,
    count: usize,
    pe: c_int,
) {
    // SAFETY: the source is checked, and the rest is the program's promise.
    unsafe {
        let ((library, stream, rank), len) = (route(routine, context, pe), routine.bytes(count));
        if len > 0 {
            match library.readable(routine, source, len) {
                Some(offset) => stream.get(routine, Target { rank, offset }, dest, len, routine.completion()),
                None => dest.copy_from(source, len),
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_put_strided(
    routine: Routine,
    context: ContextHandle,
    dest: *mut u8,
    source: *const u8,
    shape: &Shape,
    pe: c_int,
) {
    // SAFETY: all that lies between the target's blocks is checked, and the rest is the program's promise.
    unsafe {
        let (library, stream, rank) = route(routine, context, pe);
        if !shape.is_empty() {
            let (lowest, len) = shape.extent(routine, dest, shape.dest_stride);
            let offset = library.offset(routine, "dest", lowest, len) + (dest.addr() - lowest.addr());
            let blocks = shape.blocks(routine, shape.source_stride, shape.dest_stride);
            stream.strided::<true>(routine.into(), Target { rank, offset }, source.cast_mut(), blocks);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_get_strided(
    routine: Routine,
    context: ContextHandle,
    dest: *mut u8,
    source: *const u8,
    shape: &Shape,
    pe: c_int,
) {
    // SAFETY: all that lies between the source's blocks is checked, and the rest is the program's promise.
    unsafe {
        let (library, stream, rank) = route(routine, context, pe);
        if !shape.is_empty() {
            let (lowest, len) = shape.extent(routine, source, shape.source_stride);
            let Some(start) = library.readable(routine, lowest, len) else {
                return shape.copy(routine, dest, source);
            };
            let at = Target { rank, offset: start + (source.addr() - lowest.addr()) };
            let blocks = shape.blocks(routine, shape.dest_stride, shape.source_stride);
            stream.strided::<false>(routine.into(), at, dest, blocks);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_put_signal(
    routine: Routine,
    context: ContextHandle,
    dest: *mut u8,
    source: *const u8,
    count: usize,
    signal: &Signal,
) {
    // SAFETY: the program's promise.
    let ((library, stream, rank), len) =
        (unsafe { route(routine, context, signal.pe) }, routine.bytes(count));
    let update = match signal.operation {
        SIGNAL_SET => Update::Store,
        SIGNAL_ADD => Update::Add,
        other => {
            library.fail(routine, format_args!("sig_op is {other}, not SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD"))
        }
    };
    let word = library.words(routine, "sig_addr", signal.address, 8, 1);
    let at =
        Target { rank, offset: if len == 0 { word } else { library.offset(routine, "dest", dest, len) } };
    let data = std::ptr::slice_from_raw_parts(source, len);
    // SAFETY: both targets are checked, and the source is the program's promise.
    unsafe { stream.put_signal(routine.into(), at, data, word, Word::new(update, 8, signal.value)) };
}
