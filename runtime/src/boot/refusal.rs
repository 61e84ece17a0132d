//! Errors in start-up, which every PE gets and one prints.

use crate::error::{Error, Result};
use crate::wire::{Pack, Unpack};

/// Why a PE did not start.
pub(crate) struct Refusal {
    pub error: Error,
    /// Whether another PE has the same error, and is the one to print it.
    pub echo: bool,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, echo: false }
    }
}

/// The first byte of a statement.
const WELL: u8 = 0;
const LAUNCH_ERROR: u8 = 1;
const NETWORK_ERROR: u8 = 2;
/// The most of an error's text that other PEs see.
const LONGEST: usize = 1500;

/// The different things that some PEs have said, each with the first that said it, in rank order. Two errors are enough
/// to tell which is the first, and whether all are the same.
#[derive(Default)]
pub(super) struct Statements(Vec<(usize, Vec<u8>)>);

impl Statements {
    pub fn of(pe: usize, statement: &Result<Vec<u8>>) -> Self {
        let bytes = match statement {
            Ok(bytes) => [&[WELL], &bytes[..]].concat(),
            Err(error) => {
                let kind = if matches!(error, Error::Network { .. }) { NETWORK_ERROR } else { LAUNCH_ERROR };
                [kind].into_iter().chain(error.to_string().bytes().take(LONGEST)).collect()
            }
        };
        Self(vec![(pe, bytes)])
    }

    pub fn merge(&mut self, others: Self) {
        for (pe, bytes) in others.0 {
            match self.0.iter_mut().find(|known| known.1 == bytes) {
                Some((first, _)) => *first = pe.min(*first),
                None => self.0.push((pe, bytes)),
            }
        }
        self.0.sort_by_key(|&(pe, _)| pe);
        let mut errors = 0;
        self.0.retain(|(_, bytes)| {
            errors += usize::from(bytes[0] != WELL);
            bytes[0] == WELL || errors <= 2
        });
    }

    pub fn pack(&self, into: &mut Vec<u8>) {
        into.pack(self.0.len() as u32);
        self.0.iter().for_each(|(pe, bytes)| _ = into.pack(*pe as u32).pack_bytes(bytes));
    }

    pub fn unpack(from: &mut &[u8]) -> Option<Self> {
        let count = from.unpack::<u32>()?;
        let mut next = || {
            let pe = from.unpack::<u32>()? as usize;
            Some((pe, from.unpack_bytes().filter(|bytes| !bytes.is_empty())?.to_vec()))
        };
        (0..count).map(|_| next()).collect::<Option<_>>().map(Self)
    }

    /// The statements of all PEs, or else the error of the first that has one. `mine` is that of the PE `rank`.
    pub fn or_refuse(self, rank: usize, mine: Result<Vec<u8>>) -> Result<Vec<(usize, Vec<u8>)>, Refusal> {
        let Some((pe, bytes)) = self.0.iter().find(|(_, bytes)| bytes[0] != WELL) else {
            return Ok(self.0.into_iter().map(|(pe, bytes)| (pe, bytes[1..].to_vec())).collect());
        };
        let named = format!("PE {pe}: {}", String::from_utf8_lossy(&bytes[1..]));
        let error = match mine {
            Err(own) if self.0.len() == 1 => own,
            _ if bytes[0] == NETWORK_ERROR => Error::network(named),
            _ => Error::launch(named),
        };
        Err(Refusal { error, echo: *pe != rank })
    }
}
