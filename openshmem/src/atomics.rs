//! Atomic memory operations. Values are zero-extended bits.

use crate::objects::ContextHandle;
use crate::routine::{Operation, Routine};
use crate::transfers::route;
use pgas_runtime::raw::{Stream, Target, Update, Word};
use std::ffi::c_int;

/// Checks the arguments of an atomic.
///
/// # Safety
/// The context has not been destroyed.
#[inline(always)]
unsafe fn aim(
    routine: Routine,
    context: ContextHandle,
    word: *const u8,
    pe: c_int,
) -> (&'static Stream, Target) {
    // SAFETY: the caller's promise.
    let (library, stream, rank) = unsafe { route(routine, context, pe) };
    (stream, Target { rank, offset: library.words(routine, "the target", word, routine.size(), 1) })
}

/// Runs `body` with the routine's operation. Each arm is compiled apart, so that it comes down to one instruction.
macro_rules! with_word {
    ($routine:ident, $operand:ident, $expected:expr, |$word:ident| $body:expr) => {
        with_word!(@ $routine, $operand, $word, $body, Load => Update::Load, Store => Update::Store, Swap => Update::Swap,
            CompareSwap => Update::CompareSwap { expected: $expected }, Add => Update::Add, And => Update::And,
            Or => Update::Or, Xor => Update::Xor)
    };
    (@ $routine:ident, $operand:ident, $word:ident, $body:expr, $($operation:ident => $update:expr),*) => {
        match $routine.operation {
            $(Operation::$operation => {
                let $word = Word::new($update, $routine.size(), $operand);
                $body
            })*
            _ => unreachable!("no atomic has this operation"),
        }
    };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_update(
    routine: Routine,
    context: ContextHandle,
    dest: *mut u8,
    operand: u64,
    pe: c_int,
) {
    // SAFETY: the target is checked, and the context is the program's promise.
    unsafe {
        let (stream, at) = aim(routine, context, dest, pe);
        with_word!(routine, operand, 0, |word| stream.update(routine, at, word))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_fetch(
    routine: Routine,
    context: ContextHandle,
    dest: *const u8,
    operand: u64,
    expected: u64,
    pe: c_int,
) -> u64 {
    // SAFETY: as above.
    unsafe {
        let (stream, at) = aim(routine, context, dest, pe);
        with_word!(routine, operand, expected, |word| stream.fetch(routine, at, word))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_fetch_into(
    routine: Routine,
    context: ContextHandle,
    dest: *const u8,
    operand: u64,
    expected: u64,
    pe: c_int,
    old: *mut u8,
) {
    // SAFETY: as above, and the program keeps `old` until it quiets the context.
    unsafe {
        let (stream, at) = aim(routine, context, dest, pe);
        let word = with_word!(routine, operand, expected, |word| word);
        stream.fetch_into(routine, at, word, old, routine.completion());
    }
}
