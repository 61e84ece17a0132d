//! Values as a run of protobuf's variable-length integers, with no names and no padding.

pub(crate) trait Coded: Sized {
    fn put(&self, bytes: &mut Vec<u8>);
    /// Takes a value off the front. `None` if the bytes hold none.
    fn take(bytes: &mut &[u8]) -> Option<Self>;
}

/// Codes the fields of a struct in the given order.
macro_rules! coded_struct {
    ($type:ty: $($field:ident),*) => {
        impl $crate::profile::codec::Coded for $type {
            fn put(&self, bytes: &mut Vec<u8>) {
                $($crate::profile::codec::Coded::put(&self.$field, bytes);)*
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::profile::codec::Coded::take(bytes)?),* })
            }
        }
    };
}

/// Codes the position of a variant in the given list, and then its fields.
macro_rules! coded_enum {
    ($type:ty: $($variant:ident $({ $($field:ident),* })?),*) => {
        const _: () = {
            use $crate::profile::codec::Coded;

            enum Position { $($variant),* }

            impl Coded for $type {
                fn put(&self, bytes: &mut Vec<u8>) {
                    match self {
                        $(Self::$variant $({ $($field),* })? => {
                            (Position::$variant as u64).put(bytes);
                            $($($field.put(bytes);)*)?
                        })*
                    }
                }

                fn take(bytes: &mut &[u8]) -> Option<Self> {
                    match u64::take(bytes)? {
                        $(position if position == Position::$variant as u64 => {
                            Some(Self::$variant $({ $($field: Coded::take(bytes)?),* })?)
                        })*
                        _ => None,
                    }
                }
            }
        };
    };
}

pub(crate) use {coded_enum, coded_struct};

impl Coded for u64 {
    #[inline]
    fn put(&self, bytes: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bytes.push(rest as u8);
    }

    #[inline]
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *bytes.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

macro_rules! coded_as_u64 {
    ($($type:ty: $from:expr),*) => {$(
        impl Coded for $type {
            fn put(&self, bytes: &mut Vec<u8>) {
                (*self as u64).put(bytes);
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                u64::take(bytes).and_then($from)
            }
        }
    )*};
}

coded_as_u64!(u32: |n| n.try_into().ok(), usize: |n| n.try_into().ok(), i64: |n| Some(n as i64), bool: |n| Some(n != 0));

impl Coded for String {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.len().put(bytes);
        bytes.extend_from_slice(self.as_bytes());
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let len = usize::take(bytes)?;
        String::from_utf8(bytes.split_off(..len)?.to_vec()).ok()
    }
}

impl<T: Coded> Coded for Vec<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.len().put(bytes);
        self.iter().for_each(|item| item.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        (0..usize::take(bytes)?).map(|_| T::take(bytes)).collect()
    }
}

impl<A: Coded, B: Coded> Coded for (A, B) {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.0.put(bytes);
        self.1.put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::take(bytes)?, B::take(bytes)?))
    }
}
