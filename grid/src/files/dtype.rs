//! Element types as NumPy describes them.

use super::literal::{Literal, tuple};
use crate::region::volume;
use std::fmt;
use std::ops::Range;

/// The type of an element: a number or a struct, or an array of those. Only `record!` names it outside this crate.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dtype {
    pub(super) item: Item,
    pub(super) shape: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Item {
    /// `kind` is NumPy's letter, and `size` is in bytes.
    Number { kind: char, size: usize, big_endian: bool },
    /// Named fields, with no gaps.
    Record(Vec<(String, Dtype)>),
}

impl Dtype {
    pub(super) fn number(kind: char, size: usize) -> Self {
        Self { item: Item::Number { kind, size, big_endian: false }, shape: Vec::new() }
    }

    /// A struct, from the offset, the name and the type of each field.
    pub fn record(mut fields: Vec<(usize, &str, Self)>) -> Self {
        fields.sort_by_key(|field| field.0);
        let fields = fields.into_iter().map(|(_, name, dtype)| (name.trim_start_matches("r#").into(), dtype));
        Self { item: Item::Record(fields.collect()), shape: Vec::new() }
    }

    /// In bytes. It saturates.
    pub(super) fn size(&self) -> usize {
        self.item.size().saturating_mul(volume(&self.shape))
    }
}

impl Item {
    /// Reads a header's `descr`. The error says what the elements are instead.
    pub fn parse(descr: &Literal) -> Result<Self, String> {
        const MALFORMED: &str = "of no type that NumPy knows";
        let field = |field: &Literal| {
            let Literal::Sequence(parts) = field else { return Err(MALFORMED.to_owned()) };
            let (name, item, shape) = match &parts[..] {
                [name, item] => (name, item, Vec::new()),
                [name, item, shape] => (name, item, shape.as_shape().ok_or(MALFORMED)?),
                _ => return Err(MALFORMED.to_owned()),
            };
            // A field may have a title before its name.
            let name = if let Literal::Sequence(names) = name { names.last() } else { Some(name) };
            let Some(Literal::Text(name)) = name else { return Err(MALFORMED.to_owned()) };
            Ok((name.clone(), Dtype { item: Self::parse(item)?, shape }))
        };
        match descr {
            Literal::Text(code) => Self::of_code(code).ok_or_else(|| match code.as_str() {
                "|O" => "pickled Python objects, and not numbers".to_owned(),
                _ => format!("'{}', and not numbers", code.escape_debug()),
            }),
            Literal::Sequence(fields) => fields.iter().map(field).collect::<Result<_, _>>().map(Self::Record),
            _ => Err(MALFORMED.to_owned()),
        }
    }

    fn of_code(code: &str) -> Option<Self> {
        let mut letters = code.strip_prefix(['<', '>', '|', '=']).unwrap_or(code).chars();
        let kind = letters.next().filter(|&kind| "biufcV".contains(kind))?;
        let size = letters.as_str().parse().ok()?;
        Some(Self::Number { kind, size, big_endian: code.starts_with('>') })
    }

    /// In bytes. It saturates.
    pub fn size(&self) -> usize {
        match self {
            Self::Number { size, .. } => *size,
            Self::Record(fields) => fields.iter().fold(0, |size, field| size.saturating_add(field.1.size())),
        }
    }

    /// Whether a file's items can be loaded as `wanted`: they differ at most in byte order, or are booleans for `u8`.
    pub fn fits(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (&Self::Number { kind, size, .. }, &Self::Number { kind: its_kind, size: its_size, .. }) => {
                size == its_size && (kind == its_kind || (kind, its_kind) == ('b', 'u'))
            }
            (Self::Record(ours), Self::Record(its)) => {
                let fits = |(ours, its): (&(String, Dtype), &(String, Dtype))| {
                    ours.0 == its.0 && ours.1.shape == its.1.shape && ours.1.item.fits(&its.1.item)
                };
                ours.len() == its.len() && ours.iter().zip(its).all(fits)
            }
            _ => false,
        }
    }

    /// Adds the bytes that must be reversed in an item that begins at `offset`.
    pub fn list_swaps(&self, mut offset: usize, swaps: &mut Vec<Range<usize>>) {
        match *self {
            Self::Number { big_endian: false, .. } => {}
            Self::Number { kind: 'c', size, .. } => {
                swaps.extend([offset..offset + size / 2, offset + size / 2..offset + size]);
            }
            Self::Number { size, .. } => swaps.push(offset..offset + size),
            Self::Record(ref fields) => {
                for (_, field) in fields {
                    for _ in 0..volume(&field.shape) {
                        field.item.list_swaps(offset, swaps);
                        offset += field.item.size();
                    }
                }
            }
        }
    }

    /// As a message names it.
    pub fn describe(&self) -> String {
        match *self {
            Self::Number { kind: 'b', .. } => format!("bool ({self})"),
            Self::Number { kind: 'c', size: size @ (8 | 16), .. } => {
                format!("Complex<f{}> ({self})", 4 * size)
            }
            Self::Number { kind: kind @ ('i' | 'u' | 'f'), size: size @ ..=8, .. } => {
                format!("{kind}{} ({self})", 8 * size)
            }
            _ => self.to_string(),
        }
    }
}

/// As a header's `descr`.
impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Number { kind, size, .. } if size == 1 || kind == 'V' => write!(f, "'|{kind}{size}'"),
            Self::Number { kind, size, big_endian } => {
                write!(f, "'{}{kind}{size}'", if big_endian { '>' } else { '<' })
            }
            Self::Record(ref fields) => {
                let field = |(name, Dtype { item, shape }): &(String, Dtype)| match shape.len() {
                    0 => format!("('{name}', {item})"),
                    _ => format!("('{name}', {item}, {})", tuple(shape)),
                };
                write!(f, "[{}]", fields.iter().map(field).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
