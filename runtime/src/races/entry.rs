//! The entries of a PE's log, and their format.

use crate::wire::{Pack, Unpack};

/// Stands for no context and no PE, where an entry may name one.
pub(super) const NONE: u32 = u32::MAX;

pub(super) trait Field: Sized {
    fn write(&self, bytes: &mut Vec<u8>);
    fn read(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! plain_fields {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn write(&self, bytes: &mut Vec<u8>) {
                bytes.pack(*self);
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                bytes.unpack()
            }
        }
    )*};
}

plain_fields!(u8, u32, u64, usize, [usize; 3]);

impl Field for bool {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.push((*self).into());
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        u8::read(bytes).map(|byte| byte != 0)
    }
}

/// A longer text loses its start, so that an entry always fits in a message.
const MAX_TEXT: usize = 2048;

impl Field for String {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.pack_bytes(&self.as_bytes()[self.len().saturating_sub(MAX_TEXT)..]);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        bytes.unpack_bytes().map(|text| Self::from_utf8_lossy(text).into())
    }
}

/// Defines enums and structs that are written field by field.
macro_rules! fields {
    ($($(#[$meta:meta])* enum $name:ident {
        $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $type:ty),* $(,)? })?,)*
    })*) => {$(
        $(#[$meta])*
        pub(super) enum $name {
            $($(#[$doc])* $variant $({ $($field: $type),* })?,)*
        }

        const _: () = {
            enum Tag { $($variant),* }

            impl Field for $name {
                fn write(&self, bytes: &mut Vec<u8>) {
                    match self {
                        $(Self::$variant $({ $($field),* })? => {
                            bytes.push(Tag::$variant as u8);
                            $($($field.write(bytes);)*)?
                        })*
                    }
                }

                fn read(bytes: &mut &[u8]) -> Option<Self> {
                    match u8::read(bytes)? {
                        $(tag if tag == Tag::$variant as u8 => {
                            Some(Self::$variant $({ $($field: Field::read(bytes)?),* })?)
                        })*
                        _ => None,
                    }
                }
            }
        };
    )*};
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$meta])*
        pub(super) struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl Field for $name {
            fn write(&self, bytes: &mut Vec<u8>) {
                $(self.$field.write(bytes);)*
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Field::read(bytes)?),* })
            }
        }
    )*};
}

fields! {
    /// Bytes of a PE: offsets in its segment, or addresses in its private memory.
    #[derive(Clone, Copy)]
    struct Bytes {
        pe: u32,
        is_private: bool,
        start: usize,
        end: usize,
    }

    #[derive(Clone, Copy)]
    struct Access {
        site: u32,
        kind: Kind,
        bytes: Bytes,
        context: u32,
        /// The PE that the operation goes to, which for a local buffer is not that of the bytes.
        target: u32,
        completion: Completion,
        /// What completes it ahead of the rest of its context: a signal or a request. 0 for nothing.
        token: u64,
    }

    /// A read that acquires. `first..=last` are the values that the program cannot tell from `value`, if that is known.
    #[derive(Clone, Copy)]
    struct Read {
        word: Bytes,
        is_known: bool,
        value: u64,
        first: u64,
        last: u64,
        /// The context of an atomic, whose fences it obeys.
        context: u32,
    }

    /// A PE's bytes from `start` on, as reports name them.
    #[derive(Clone)]
    struct Block {
        start: usize,
        end: usize,
        name: Name,
    }
}

fields! {
    /// What an access does.
    #[derive(Clone, Copy, PartialEq, Eq)]
    enum Kind {
        /// The program's own, and those that are atomics of C11 or of OpenMP.
        Load,
        Store,
        CpuAtomic { writes: bool },
        Get,
        Put,
        Accumulate,
        /// `number` tells types of one size apart. `is_apart` if it is in the domain of `SHMEM_TEAM_SHARED`.
        Atomic { writes: bool, number: u8, size: u8, is_apart: bool },
        Signal { adds: bool },
        Wait { size: u8 },
        Lock,
        /// The local buffer of a one-sided operation.
        Buffer { writes: bool },
        Collective { writes: bool },
    }

    /// What completes an access.
    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    enum Completion {
        /// Its call's return.
        Return,
        /// A quiet. A fence orders it, or does not.
        Quiet { is_fenced: bool },
        /// A quiet, or the end of its `nonblocking`.
        Scope,
        /// Its PE's next blocking collective.
        Collective,
    }

    /// The operations that a quiet covers.
    #[derive(Clone, Copy)]
    enum Covered {
        Context { context: u32, target: u32 },
        AllContexts,
        Scopes,
        Collectives,
    }

    /// How a thread tells others what it has done, for a report's advice.
    #[derive(Clone, Copy, PartialEq, Eq)]
    enum Means {
        Flag,
        Collective,
        Lock,
        Message,
        Thread,
    }

    /// What an atomic does to its word's value.
    #[derive(Clone, Copy)]
    enum Change {
        Set { value: u64 },
        Add { value: u64 },
        Other,
    }

    #[derive(Clone)]
    enum Name {
        /// As in [`Allocated`](crate::observe::order::Allocated).
        Array { name: String, element: usize, indices: [usize; 3] },
        /// A block of the C library's heap, by the site that allocated it.
        Heap { site: u32 },
        /// The variables of an executable, from this address in its symbol table on.
        Variables { path: String, address: usize },
    }

    enum Entry {
        /// Defines the PE's next site. `at` is a [name](crate::os::lines::name).
        Site { call: String, at: String },
        Block { block: Block },
        /// The memory is reused, so the accesses so far have nothing to do with later ones.
        Forget { bytes: Bytes },
        /// The thread that the following entries are of.
        Thread { number: u32 },
        /// It comes after all that the PE's threads have done so far.
        FollowsAll,
        /// It does nothing more until it has acquired from another.
        Idle,
        Access { access: Access },
        /// The member enters a collective whose next `buffers` accesses may begin once `any` member has, or else all.
        Attend { call: u64, members: u32, any: bool, buffers: u8, context: u32 },
        Quiet { covered: Covered },
        /// The operations with this token are complete.
        Finish { token: u64 },
        Fence { context: u32 },
        /// With the effect of the fences on `context`.
        Release { key: u64, means: Means, context: u32 },
        Acquire { key: u64 },
        /// An atomic that releases, and completes the thread's puts with the word's token for whoever sees it.
        Update { word: Bytes, context: u32, change: Change },
        Read { read: Read },
    }
}

impl Bytes {
    pub fn symmetric(pe: usize, range: std::ops::Range<usize>) -> Self {
        Self { pe: pe as u32, is_private: false, start: range.start, end: range.end }
    }

    /// The token of the puts whose signal is this word.
    pub fn token(self) -> u64 {
        crate::hash::hash_of((self.pe, self.start)) | 1 << 63
    }
}
