//! The names of an executable's variables, from binutils' `nm`.

use super::lines::output_of;
use std::collections::BTreeMap;
use std::process::Command;

/// By its address, the size and the name of each.
pub(crate) struct Symbols(BTreeMap<usize, (usize, String)>);

impl Symbols {
    /// There are none if the file is stripped, or `nm` is missing.
    pub fn of(path: &str) -> Self {
        let listing = output_of(Command::new("nm").args(["-S", "-C", "--defined-only", path]));
        let symbol = |line: &str| {
            let mut words = line.splitn(4, ' ');
            let mut number = || usize::from_str_radix(words.next()?, 16).ok();
            let (address, size, name) = (number()?, number()?, words.nth(1)?);
            // The compiler numbers the static variables of functions.
            let numbered = name.rsplit_once('.').filter(|(_, number)| number.parse::<u32>().is_ok());
            Some((address, (size, numbered.map_or(name, |(name, _)| name).to_owned())))
        };
        Self(listing.unwrap_or_default().lines().filter_map(symbol).collect())
    }

    /// The name of the variable that holds `address`, the offset in it, and its size.
    pub fn find(&self, address: usize) -> Option<(&str, usize, usize)> {
        let (start, (size, name)) = self.0.range(..=address).next_back()?;
        (address - start < *size).then_some((name, address - start, *size))
    }
}
