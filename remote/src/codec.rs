//! How arguments and results become bytes.
//!
//! A number is its little-endian bytes, which takes one store where postcard's variable length takes a loop. All else
//! is a *frame*: a length, and then a string's bytes or what postcard makes of the value. So a value whose `Deserialize`
//! disagrees with its `Serialize` is found out before its call runs, and cannot spoil the next one.

use pgas_runtime::support::Bytes;
use postcard::ser_flavors::Flavor;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::{Any, type_name};
use std::fmt;

/// The most bytes in the arguments of one call, or in one result: 1 GiB.
pub const MAX_MESSAGE: usize = 1 << 30;
/// In place of a frame's length: it follows in four bytes.
const LONG: u8 = u8::MAX;

/// What can be an argument, a result, a key or a task: any type that serde can write and read, and that borrows nothing.
pub trait Value: Serialize + DeserializeOwned + 'static {}

impl<T: Serialize + DeserializeOwned + 'static> Value for T {}

/// Expands `$case!` for each type that is sent as it is.
macro_rules! for_numbers {
    ($case:ident) => {
        $case!(u8, u16, u32, u64, usize, i32, i64, f32, f64)
    };
}

/// Why a value cannot be sent.
pub enum Unsendable {
    /// The message would pass [`MAX_MESSAGE`].
    TooLong,
    /// Serde has refused a value of this type.
    Refused(Box<(&'static str, postcard::Error)>),
}

/// The outcome of writing.
pub type Written = Result<(), Unsendable>;

impl fmt::Display for Unsendable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLong => write!(f, "it is longer than {}. Send it in parts", Bytes(MAX_MESSAGE as u64)),
            Self::Refused(cause) => write!(f, "a `{}` cannot be serialised ({})", cause.0, cause.1),
        }
    }
}

/// Appends one message to a buffer.
pub struct Writer<'a> {
    bytes: &'a mut Vec<u8>,
    /// The length that the buffer may reach, apart from a few numbers.
    limit: usize,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub(crate) fn new(bytes: &'a mut Vec<u8>) -> Self {
        Self { limit: bytes.len() + MAX_MESSAGE, bytes }
    }

    /// Writes what [`Reader::get`] reads.
    #[inline(always)]
    pub fn put<T: Value>(&mut self, value: &T) -> Written {
        // The optimiser settles each of these tests.
        let any: &dyn Any = value;
        macro_rules! put {
            ($($number:ty),*) => {
                $(if let Some(number) = any.downcast_ref::<$number>() {
                    // Unlike `extend_from_slice`, this does not load the length again behind its store.
                    self.bytes.extend(number.to_le_bytes());
                    return Ok(());
                })*
            };
        }
        for_numbers!(put);
        match (any.downcast_ref::<String>(), any.downcast_ref::<Vec<u8>>()) {
            (Some(text), _) => self.put_bytes(text.as_bytes()),
            (_, Some(bytes)) => self.put_bytes(bytes),
            _ => self.put_serialised(value),
        }
    }

    /// Writes a frame with these bytes.
    #[inline]
    pub fn put_bytes(&mut self, bytes: &[u8]) -> Written {
        if self.bytes.len() + bytes.len() > self.limit {
            return Err(Unsendable::TooLong);
        }
        match u8::try_from(bytes.len()) {
            Ok(len) if len < LONG => self.bytes.push(len),
            _ => self.bytes.extend([LONG].into_iter().chain((bytes.len() as u32).to_le_bytes())),
        }
        self.put_raw(bytes)
    }

    /// Writes what [`Reader::get_serialised`] reads.
    #[inline]
    pub fn put_serialised<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        self.frame(|writer| {
            postcard::serialize_with_flavor(value, writer).map_err(|error| match error {
                postcard::Error::SerializeBufferFull => Unsendable::TooLong,
                _ => Unsendable::Refused(Box::new((type_name::<T>(), error))),
            })
        })
    }

    /// Writes a frame with what `contents` writes.
    #[inline]
    pub(crate) fn frame(&mut self, contents: impl FnOnce(&mut Self) -> Written) -> Written {
        self.bytes.push(LONG);
        let start = self.bytes.len();
        contents(self)?;
        match self.bytes.len() - start {
            len if len < LONG.into() => self.bytes[start - 1] = len as u8,
            len => _ = self.bytes.splice(start..start, (len as u32).to_le_bytes()),
        }
        Ok(())
    }

    /// Adds bytes that another writer has written.
    #[inline(always)]
    pub(crate) fn put_raw(&mut self, bytes: &[u8]) -> Written {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }
}

impl Flavor for &mut Writer<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        let fits = self.bytes.len() + bytes.len() <= self.limit;
        fits.then(|| self.bytes.extend_from_slice(bytes)).ok_or(postcard::Error::SerializeBufferFull)
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Why bytes are not the value that they should be.
pub struct Undecodable(Box<str>);

impl Undecodable {
    /// The bytes are not a `T`, for this reason.
    #[cold]
    pub fn new<T: ?Sized>(reason: impl fmt::Display) -> Self {
        Self(format!("cannot decode a `{}` ({reason})", type_name::<T>()).into())
    }
}

impl fmt::Display for Undecodable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Takes values off the front of some bytes.
pub struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    /// Whether any bytes are left.
    #[inline(always)]
    pub fn has_more(&self) -> bool {
        !self.0.is_empty()
    }

    /// Reads what [`Writer::put`] has written.
    #[inline(always)]
    pub fn get<T: Value>(&mut self) -> Result<T, Undecodable> {
        let mut value: Option<T> = None;
        let any: &mut dyn Any = &mut value;
        macro_rules! get {
            ($($number:ty),*) => {
                $(if let Some(number) = any.downcast_mut() {
                    *number = Some(<$number>::from_le_bytes(self.get_array()?));
                })*
            };
        }
        for_numbers!(get);
        if let Some(text) = any.downcast_mut() {
            *text = Some(self.get_str()?.to_owned());
        } else if let Some(bytes) = any.downcast_mut() {
            *bytes = Some(self.get_bytes()?.to_vec());
        }
        match value {
            Some(value) => Ok(value),
            None => self.get_serialised(),
        }
    }

    /// Reads a frame.
    #[inline]
    pub fn get_bytes(&mut self) -> Result<&'a [u8], Undecodable> {
        let len = match self.get_array()? {
            [LONG] => u32::from_le_bytes(self.get_array()?) as usize,
            [len] => len.into(),
        };
        self.0.split_off(..len).ok_or_else(cut_short)
    }

    /// Reads a frame that holds a string.
    #[inline]
    pub fn get_str(&mut self) -> Result<&'a str, Undecodable> {
        str::from_utf8(self.get_bytes()?).map_err(Undecodable::new::<str>)
    }

    /// Reads what [`Writer::put_serialised`] has written.
    #[inline]
    pub fn get_serialised<T: DeserializeOwned>(&mut self) -> Result<T, Undecodable> {
        match postcard::take_from_bytes(self.get_bytes()?) {
            Ok((value, [])) => Ok(value),
            Ok(_) => Err(Undecodable::new::<T>("its `Deserialize` reads less than its `Serialize` writes")),
            Err(error) => Err(Undecodable::new::<T>(error)),
        }
    }

    #[inline(always)]
    fn get_array<const N: usize>(&mut self) -> Result<[u8; N], Undecodable> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*first)
    }
}

#[cold]
fn cut_short() -> Undecodable {
    Undecodable("a message is cut short".into())
}
