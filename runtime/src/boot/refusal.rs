//! Errors in start-up, which every PE gets and one prints.

use super::Boot;
use crate::error::{Error, Result};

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

/// The first byte of what a PE publishes.
const WELL: u8 = 0;
const LAUNCH_ERROR: u8 = 1;
const NETWORK_ERROR: u8 = 2;
/// The most of an error's text that other PEs see.
const LONGEST: usize = 1500;

/// Collective. Every PE's bytes, in rank order, or else the error of the first PE that has one.
pub(crate) fn gather_or_refuse(boot: &dyn Boot, mine: Result<Vec<u8>>) -> Result<Vec<Vec<u8>>, Refusal> {
    let published = match &mine {
        Ok(bytes) => [&[WELL], &bytes[..]].concat(),
        Err(error) => {
            let kind = if matches!(error, Error::Network { .. }) { NETWORK_ERROR } else { LAUNCH_ERROR };
            [kind].into_iter().chain(error.to_string().bytes().take(LONGEST)).collect()
        }
    };
    let all = boot.all_gather(&published)?;
    let Some(pe) = all.iter().position(|bytes| bytes.first() != Some(&WELL)) else {
        return Ok(all.iter().map(|bytes| bytes[1..].to_vec()).collect());
    };
    let (&kind, cause) = all[pe].split_first().unwrap_or((&LAUNCH_ERROR, b"the launcher lost its data"));
    let named = format!("PE {pe}: {}", String::from_utf8_lossy(cause));
    let error = match mine {
        Err(own) if all.iter().all(|theirs| *theirs == published) => own,
        _ if kind == NETWORK_ERROR => Error::network(named),
        _ => Error::launch(named),
    };
    Err(Refusal { error, echo: pe != boot.rank() })
}
