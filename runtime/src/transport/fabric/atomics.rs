//! libfabric's names for our atomics, and which of them a provider has.

use super::domain::Domain;
use super::info::Info;
use crate::error::{Error, Result};
use crate::memory::atomic::{Atomic, Kind, Op};
use pgas_libfabric_sys::*;
use std::ffi::c_int;

pub(super) fn datatype(kind: Kind) -> c_int {
    match kind {
        Kind::U32 => FI_UINT32,
        Kind::I32 => FI_INT32,
        Kind::F32 => FI_FLOAT,
        Kind::U64 => FI_UINT64,
        Kind::I64 => FI_INT64,
        Kind::F64 => FI_DOUBLE,
    }
}

/// libfabric's name for `op`, and the kind of call that we make with it.
pub(super) fn operator(op: Op) -> (c_int, u64) {
    let name = match op {
        Op::CompareSwap => return (FI_CSWAP, FI_COMPARE_ATOMIC),
        Op::Load => FI_ATOMIC_READ,
        Op::Store | Op::Swap => FI_ATOMIC_WRITE,
        Op::Add => FI_SUM,
        Op::Min => FI_MIN,
        Op::Max => FI_MAX,
        Op::And => FI_BAND,
        Op::Or => FI_BOR,
        Op::Xor => FI_BXOR,
    };
    (name, FI_FETCH_ATOMIC)
}

/// Whether the provider has each operation on each type.
pub(super) struct Supported([[bool; Kind::ALL.len()]; Op::ALL.len()]);

impl Supported {
    /// Fails if atomics are the provider's job, and it lacks those from which the others can be made.
    pub fn query(offer: &Info, domain: &Domain) -> Result<Self> {
        let is_needed = offer.row.does_atomics(offer.forced);
        let is_essential = |op| matches!(op, Op::Load | Op::CompareSwap);
        let has = |op, kind| {
            let (name, call) = operator(op);
            is_needed
                && (is_essential(op) || !offer.forced.few_atomics)
                && domain.supports(datatype(kind), name, call)
        };
        let lacks = |op| is_essential(op) && !(has(op, Kind::U32) && has(op, Kind::U64));
        if is_needed && Op::ALL.into_iter().any(lacks) {
            let reason =
                format!("{} lacks 32- and 64-bit compare-and-swap. Set PGAS_PROVIDER.", offer.provider);
            return Err(Error::network(reason));
        }
        Ok(Self(Op::ALL.map(|op| Kind::ALL.map(|kind| has(op, kind)))))
    }

    pub fn has(&self, atomic: Atomic) -> bool {
        self.0[atomic.op as usize][atomic.kind as usize]
    }
}
