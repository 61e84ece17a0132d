//! The header of a `.npy` file: a magic string, a version, a length, and a Python dict that describes the array.

use super::dtype::{Dtype, Item};
use super::literal::{Literal, tuple};
use super::outcome::{Outcome, cause};
use pgas_runtime::support::Bytes;
use std::fs::File;
use std::io::Read;

const MAGIC: &[u8] = b"\x93NUMPY";
/// The data starts at a multiple of this.
const ALIGNMENT: usize = 64;
/// NumPy leaves room for the first axis to grow to so many digits.
const DIGITS: usize = 21;
/// A longer header is refused. NumPy's own limit is 10,000 bytes.
const LONGEST: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(super) struct Header {
    /// The whole array.
    pub dtype: Dtype,
    /// Whether the first axis is the fastest, and not the last.
    pub fortran_order: bool,
    /// All that precedes the data.
    pub bytes: Vec<u8>,
}

impl Header {
    /// The header that NumPy writes for an array in C order.
    pub fn new(dtype: Dtype) -> Self {
        let (descr, shape) = (&dtype.item, tuple(&dtype.shape));
        let room = " ".repeat(DIGITS - dtype.shape[0].to_string().len());
        let dict = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}{room}");
        let (version, width) = match dict.len() + ALIGNMENT {
            _ if !dict.is_ascii() => (3, 4),
            ..0xffff => (1, 2),
            _ => (2, 4),
        };
        let start = MAGIC.len() + 2 + width;
        let end = (start + dict.len() + 2).next_multiple_of(ALIGNMENT);
        let mut bytes =
            [MAGIC, &[version, 0], &(end - start).to_le_bytes()[..width], dict.as_bytes()].concat();
        bytes.resize(end - 1, b' ');
        bytes.push(b'\n');
        Self { dtype, fortran_order: false, bytes }
    }

    /// Reads the bytes that precede a file's data.
    pub fn read(file: &File) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        file.take(MAGIC.len() as u64 + 6).read_to_end(&mut bytes).map_err(cause)?;
        let end = locate_dict(&bytes)?.end;
        file.take(end.saturating_sub(bytes.len()) as u64).read_to_end(&mut bytes).map_err(cause)?;
        Ok(bytes)
    }

    /// Decodes what `read` has given, and checks it against the file's length. More bytes may follow the data, as in NumPy.
    pub fn parse(bytes: Vec<u8>, file_len: usize) -> Outcome<Self> {
        let dict = bytes.get(locate_dict(&bytes)?).ok_or(CUT_SHORT)?;
        // The dict would still parse, and every cell would be read from the wrong place.
        if dict.ends_with(b"\r") {
            return Err(
                "its line ends have been changed to CRLF, as by FTP or Git. Copy it again, as binary".into(),
            );
        }
        let text = match bytes[MAGIC.len()] {
            3 => String::from_utf8_lossy(dict).into_owned(),
            _ => dict.iter().copied().map(char::from).collect(),
        };
        let malformed = || {
            let shown: String = text.trim_end().chars().take(200).collect();
            format!("its header is not a dict of 'descr', 'fortran_order' and 'shape': {shown:?}")
        };
        let Some(Literal::Dict(entries)) = Literal::parse(&text) else { return Err(malformed()) };
        let find = |key: &str| {
            entries.iter().find(|entry| entry.0 == Literal::Text(key.into())).map(|entry| &entry.1)
        };
        let (3, Some(descr), Some(&Literal::Flag(fortran_order)), Some(shape)) =
            (entries.len(), find("descr"), find("fortran_order"), find("shape").and_then(Literal::as_shape))
        else {
            return Err(malformed());
        };
        let item = Item::parse(descr).map_err(|what| format!("its elements are {what}"))?;

        // Strides must not overflow even if an empty axis leaves no data.
        let reach = shape.iter().fold(item.size().max(1), |reach, &len| reach.saturating_mul(len.max(1)));
        if reach >= 1 << 60 {
            return Err(format!("its shape {} is larger than any array can be", tuple(&shape)));
        }
        let header = Self { dtype: Dtype { item, shape }, fortran_order, bytes };
        if header.file_len() > file_len {
            let (shape, needed) = (tuple(&header.dtype.shape), header.file_len());
            let rounded = Bytes(needed as u64);
            return Err(format!(
                "it is cut short: it has {file_len} bytes, and its shape {shape} needs {needed} ({rounded})"
            ));
        }
        Ok(header)
    }

    /// The bytes of the header and the data.
    pub fn file_len(&self) -> usize {
        self.bytes.len() + self.dtype.size()
    }

    /// Checks that the file can be loaded into an array of type `wanted`. A scalar counts as an array of one element.
    pub fn check(&self, wanted: &Dtype) -> Outcome<()> {
        let Dtype { item, shape } = &self.dtype;
        if !item.fits(&wanted.item) {
            return Err(format!(
                "its elements are {}, and the array's are {}",
                item.describe(),
                wanted.item.describe()
            ));
        }
        if *shape != wanted.shape && !(shape.is_empty() && wanted.shape == [1]) {
            return Err(format!(
                "its shape is {}, and the array's is {}",
                tuple(shape),
                tuple(&wanted.shape)
            ));
        }
        Ok(())
    }
}

const CUT_SHORT: &str = "it is cut short: it ends within its header";

/// Where the dict is, by the first bytes of a file.
fn locate_dict(bytes: &[u8]) -> Outcome<std::ops::Range<usize>> {
    let (start, len) = match bytes.strip_prefix(MAGIC) {
        Some(&[1, 0, a, b, ..]) => (10, u32::from_le_bytes([a, b, 0, 0]) as usize),
        Some(&[2 | 3, 0, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        Some([] | [_] | [1..=3, 0, ..]) => return Err(CUT_SHORT.into()),
        Some([major, minor, ..]) => {
            return Err(format!(
                "it has version {major}.{minor} of the .npy format, and only 1.0 to 3.0 are known"
            ));
        }
        None if bytes.is_empty() => return Err("it is empty".into()),
        None if MAGIC.starts_with(bytes) => return Err(CUT_SHORT.into()),
        None if bytes.starts_with(b"PK\x03\x04") => {
            return Err("it is not a .npy file but a zip archive. If it is a .npz file, unzip it".into());
        }
        None => return Err(format!("it is not a .npy file: it begins with \"{}\"", bytes.escape_ascii())),
    };
    match len {
        ..=LONGEST => Ok(start..start + len),
        _ => Err(format!("its header claims {len} bytes, and the limit is {}", Bytes(LONGEST as u64))),
    }
}
