//! The list of a checkpoint's files, with their checksums. `docs/files.md` specifies it.

use super::outcome::Outcome;

pub(super) const MANIFEST: &str = "manifest.txt";
pub(super) const VALUE: &str = "value.postcard";

/// The first line is this and the version. Every version begins so, and ends with the same line of its own checksum.
const TITLE: &str = "pgas checkpoint ";
const VERSION: &str = "1";

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub crc: u32,
    pub len: usize,
    pub file: String,
}

/// Why a checkpoint cannot be used.
pub(super) enum Flaw {
    /// An older one may serve instead.
    Damaged(String),
    /// It is intact, so to go on from an older one would throw work away.
    Version(String),
}

impl From<String> for Flaw {
    fn from(reason: String) -> Self {
        Self::Damaged(reason)
    }
}

/// The name of an array's file.
pub(super) fn file_of(array: &str) -> String {
    format!("{array}.npy")
}

/// Whether an array may have this name, which is then safe as that of a file.
fn is_valid_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    (1..=200).contains(&name.len()) && name.bytes().all(is_plain) && !name.starts_with('.')
}

/// Checks that these can be the names of one checkpoint's arrays.
pub(super) fn check_names(names: &[&str]) -> Outcome<()> {
    for (position, name) in names.iter().enumerate() {
        if !is_valid_name(name) {
            return Err(format!(
                "{name:?} cannot name an array: use 1 to 200 ASCII letters, digits, `_`, `-` and `.`, with no `.` first"
            ));
        }
        if names[..position].contains(name) {
            return Err(format!("two arrays are named {name:?}"));
        }
    }
    Ok(())
}

fn last_line(body: &[u8]) -> String {
    format!("{:08x} end\n", crc32fast::hash(body))
}

pub(super) fn encode(entries: &[Entry]) -> String {
    let lines = entries.iter().map(|Entry { crc, len, file }| format!("{crc:08x} {len} {file}\n"));
    let body = format!("{TITLE}{VERSION}\n{}", lines.collect::<String>());
    format!("{body}{}", last_line(body.as_bytes()))
}

pub(super) fn decode(bytes: &[u8]) -> Result<Vec<Entry>, Flaw> {
    let (body, last) = bytes.split_at(bytes.len().saturating_sub(last_line(&[]).len()));
    if last != last_line(body).as_bytes() {
        return Err(format!("{MANIFEST}: it does not match its own checksum").into());
    }
    let (body, malformed) = (String::from_utf8_lossy(body), || format!("{MANIFEST}: it is malformed"));
    let mut lines = body.lines();
    match lines.next().and_then(|line| line.strip_prefix(TITLE)).ok_or_else(malformed)? {
        VERSION => Ok(lines.map(Entry::parse).collect::<Option<_>>().ok_or_else(malformed)?),
        version => Err(Flaw::Version(format!(
            "it has version {version} of the format, and this pgas reads only version {VERSION}"
        ))),
    }
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let [crc, len, file] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let is_known = file == VALUE || file.strip_suffix(".npy").is_some_and(is_valid_name);
        is_known.then_some(Self {
            crc: u32::from_str_radix(crc, 16).ok()?,
            len: len.parse().ok()?,
            file: file.into(),
        })
    }

    pub fn check_len(&self, len: usize) -> Outcome<()> {
        if len == self.len {
            Ok(())
        } else {
            Err(format!("it has {len} bytes, and was saved with {}", self.len))
        }
    }

    pub fn check_crc(&self, crc: u32) -> Outcome<()> {
        let saved = self.crc;
        if crc == saved {
            Ok(())
        } else {
            Err(format!("its checksum is {crc:08x}, and was {saved:08x} when it was saved"))
        }
    }
}
