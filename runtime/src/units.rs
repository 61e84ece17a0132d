//! Sizes and lists of ranks as people write and read them.

use std::fmt;
use std::str::FromStr;

/// A number of bytes. Every suffix is a power of 1024, so `2G`, `2GB` and `2 GiB` are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes(pub u64);

const PREFIXES: [char; 6] = ['K', 'M', 'G', 'T', 'P', 'E'];

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.max(1).ilog2() / 10 {
            0 => write!(f, "{} B", self.0),
            power => {
                let scaled = self.0 as f64 / (1u64 << (10 * power)) as f64;
                write!(f, "{scaled:.1} {}iB", PREFIXES[power as usize - 1])
            }
        }
    }
}

impl FromStr for Bytes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a size such as 4096, 512M or 2GiB";
        let text = text.trim().to_ascii_uppercase();
        let number = text.trim_end_matches(char::is_alphabetic);
        let power = match text[number.len()..].strip_prefix(PREFIXES) {
            Some("" | "B" | "IB") => {
                PREFIXES.iter().position(|&p| text[number.len()..].starts_with(p)).unwrap() + 1
            }
            None if matches!(&text[number.len()..], "" | "B") => 0,
            _ => return Err(EXPECTED),
        };
        let bytes = number.trim().parse::<f64>().map_err(|_| EXPECTED)? * (1u64 << (10 * power)) as f64;
        if (0.0..u64::MAX as f64).contains(&bytes) { Ok(Self(bytes.ceil() as u64)) } else { Err(EXPECTED) }
    }
}

/// Rising numbers, as in "0-3, 7".
pub fn fold_ranges(numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_parse_as_people_type_them() {
        for text in
            ["512M", "512m", "512MB", "512MiB", " 512 mib\r", "0.5G", "536870912", "536870912B", "524288k"]
        {
            assert_eq!(text.parse(), Ok(Bytes(512 << 20)), "{text}");
        }
        for text in ["", "M", "-1G", "1,5G", "12X", "1GG", "inf", "nan", "99E", "1iB"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
    }

    #[test]
    fn runs_of_ranks_are_folded() {
        assert_eq!(fold_ranges(&[0, 1, 2, 3, 7, 9, 10]), "0-3, 7, 9-10");
    }

    #[test]
    fn sizes_print_in_the_largest_unit() {
        let printed = [0, 1023, 1536, 6 << 30, u64::MAX].map(|bytes| Bytes(bytes).to_string());
        assert_eq!(printed, ["0 B", "1023 B", "1.5 KiB", "6.0 GiB", "16.0 EiB"]);
    }
}
