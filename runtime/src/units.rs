//! Sizes, times and lists of ranks as people write and read them.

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

/// Nanoseconds, which print as seconds with three digits, or as a smaller unit below a tenth of one.
#[derive(Clone, Copy, Debug)]
pub struct Seconds(pub u64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, name) = match self.0 {
            0 => return f.pad("0 s"),
            1..999_500 => (1e3, "us"),
            999_500..99_950_000 => (1e6, "ms"),
            _ => (1e9, "s"),
        };
        f.pad(&format!("{} {name}", three_digits(self.0 as f64 / unit)))
    }
}

/// A number, which prints in full up to seven digits.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub u64);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.max(1).ilog10() {
            ..7 => self.0.fmt(f),
            digits => {
                let scaled = three_digits(self.0 as f64 / 1e3f64.powi(digits as i32 / 3));
                f.pad(&format!("{scaled} {}", PREFIXES[digits as usize / 3 - 1]))
            }
        }
    }
}

/// A fraction, which prints as a whole percentage.
#[derive(Clone, Copy, Debug)]
pub struct Percent(pub f64);

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&if self.0 > 0.0 && self.0 <= 0.005 { "<1%".into() } else { format!("{:.0}%", 100.0 * self.0) })
    }
}

fn three_digits(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 99.95) + usize::from(value < 9.995))
}

/// Rising ranks, as in "PE 3", "PEs 0-3, 7" or "PEs 0, 2, 4, 6 and 28 more".
pub(crate) fn some_ranks(ranks: &[usize]) -> String {
    let shown: usize = ranks.chunk_by(|a, b| a + 1 == *b).take(4).map(<[_]>::len).sum();
    let more = if shown < ranks.len() { format!(" and {} more", ranks.len() - shown) } else { String::new() };
    format!("PE{} {}{more}", if ranks.len() > 1 { "s" } else { "" }, fold_ranges(&ranks[..shown]))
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
