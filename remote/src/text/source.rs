//! Turning a file into the bytes of its text, however it was compressed or encoded.

use flate2::read::MultiGzDecoder;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

/// How much of the text is looked at when it is opened.
const HEAD: usize = 64 << 10;

pub(super) type Stream = Box<dyn Read + Send>;

pub(super) struct Source {
    /// The text, and its beginning.
    pub text: Stream,
    pub head: Vec<u8>,
    /// The file's length, if the text is there as it is and any part of it can be read.
    pub len: Option<u64>,
}

pub(super) fn invalid(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.into())
}

/// The beginning of a stream, which is then read again.
fn peek(stream: &mut Stream) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    stream.take(HEAD as u64).read_to_end(&mut head)?;
    let rest = std::mem::replace(stream, Box::new(io::empty()));
    *stream = Box::new(Cursor::new(head.clone()).chain(rest));
    Ok(head)
}

/// The name of the format, if the file is compressed in one that cannot be read.
fn other_compression(head: &[u8]) -> Option<&'static str> {
    match head {
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some("xz"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Some("zstd"),
        [b'P', b'K', 3, 4, ..] => Some("zip"),
        [b'B', b'Z', b'h', b'1'..=b'9', block @ ..] if block.starts_with(b"1AY&SY") => Some("bzip2"),
        _ => None,
    }
}

pub(super) fn open(path: &Path) -> io::Result<Source> {
    let file = File::open(path)?;
    let mut len = Some(file.metadata()?).filter(|it| it.is_file() && it.len() > 0).map(|it| it.len());
    let mut text: Stream = Box::new(file);
    let mut head = peek(&mut text)?;
    if head.starts_with(b"\x1f\x8b") {
        (text, len) = (Box::new(Gzip(MultiGzDecoder::new(text))), None);
        head = peek(&mut text)?;
    }
    if let Some(format) = other_compression(&head) {
        return Err(invalid(format!("it is compressed with {format}. Unpack it, or use gzip")));
    }
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = head[..] {
        let unit = if head[0] == 0xff { u16::from_le_bytes } else { u16::from_be_bytes };
        (text, len) =
            (Box::new(Utf16 { units: BufReader::new(text), unit, decoded: Cursor::default() }), None);
        head = peek(&mut text)?;
    }
    if head.contains(&0) {
        return Err(invalid("it has bytes of 0, so it is not text, or is UTF-16 with no byte order mark"));
    }
    Ok(Source { text, head, len })
}

/// Unpacks, with errors that say what they mean for the file.
struct Gzip(MultiGzDecoder<Stream>);

impl Read for Gzip {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => invalid(format!("this gzip file is cut short or damaged ({error})")),
        })
    }
}

/// UTF-16 as UTF-8.
struct Utf16 {
    units: BufReader<Stream>,
    unit: fn([u8; 2]) -> u16,
    decoded: Cursor<Vec<u8>>,
}

impl Read for Utf16 {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.decoded.fill_buf()?.is_empty() {
            let mut units = Vec::new();
            // It does not stop between the halves of a surrogate pair.
            while (units.len() < HEAD || matches!(units.last(), Some(0xd800..0xdc00)))
                && !self.units.fill_buf()?.is_empty()
            {
                let mut bytes = [0; 2];
                self.units.read_exact(&mut bytes)?;
                units.push((self.unit)(bytes));
            }
            let text = String::from_utf16(&units).map_err(|_| invalid("it is not valid UTF-16"))?;
            self.decoded = Cursor::new(text.into_bytes());
        }
        self.decoded.read(into)
    }
}
