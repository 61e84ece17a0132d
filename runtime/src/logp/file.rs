//! The file format of LogP/MPI: three lines of header, and nine numbers for each size.

use super::model::{Estimate, Model, Row, check_description, check_time};
use crate::error::{Error, Result};
use crate::whole_file::write_whole;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

const DESCRIPTION: &str = "LogP network performance data:";
const LATENCY: &str = "Latency";
const MAX_BYTES: usize = 1 << 20;
const TOO_LONG: &str = "a LogP file may have at most 1 MiB, and this has more";

impl Model {
    /// Reads a file of up to 1 MiB, as written by [`save`](Self::save) or by LogP/MPI. An error names the line.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::logp(format!("cannot read {}: {cause}", path.display())))?;
        let model = match str::from_utf8(&bytes) {
            _ if bytes.len() > MAX_BYTES => Err(Error::logp(TOO_LONG)),
            Ok(text) => text.parse(),
            Err(cause) => {
                let line = bytes[..cause.valid_up_to()].split(|&byte| byte == b'\n').count();
                Err(Error::logp(format!("line {line}: this is not UTF-8 text. Save the file as UTF-8.")))
            }
        };
        model.map_err(|cause| Error::logp(format!("{}: {cause}", path.display())))
    }

    /// Writes a file, whole or not at all. Loading it gives exactly this model.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_whole(path.as_ref(), self.to_string().as_bytes())
            .map_err(|cause| Error::logp(format!("cannot write {}: {cause}", path.as_ref().display())))
    }
}

/// To a tenth of a nanosecond, as measurements are, unless that would lose something.
fn seconds(time: f64) -> String {
    Some(format!("{time:.10}")).filter(|text| text.parse() == Ok(time)).unwrap_or_else(|| format!("{time:e}"))
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# {DESCRIPTION} {}\n# {LATENCY} = {}", self.description(), seconds(self.latency()))?;
        writeln!(
            f,
            "# time       bytes {}",
            Row::TIMES.map(|name| format!("{name:12}")).join(" ").trim_end()
        )?;
        self.rows().iter().try_for_each(|row| {
            writeln!(f, "{:10} {:7} {}", row.timestamp, row.bytes, row.times().map(seconds).join(" "))
        })
    }
}

/// What has been read so far.
#[derive(Default)]
struct Reader<'a> {
    description: Option<&'a str>,
    latency: Option<f64>,
    rows: Vec<Row>,
}

/// What follows `words` in `text`, whatever their case and the white space between them.
fn after<'a>(text: &'a str, words: &str) -> Option<&'a str> {
    words.split(' ').try_fold(text.trim(), |text, word| {
        let (start, rest) = text.split_at_checked(word.len())?;
        start.eq_ignore_ascii_case(word).then_some(rest.trim_start())
    })
}

fn without_comment(text: &str) -> &str {
    text.split_once('#').map_or(text, |(before, _)| before).trim()
}

/// The start of `text`, in a form that is safe on a terminal.
fn quoted(text: &str) -> String {
    let start: String = text.chars().take(40).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}

fn number<T: FromStr>(name: &str, text: &str, kind: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("{name} is {}, which is not {kind}", quoted(text)))
}

fn time(name: &str, text: &str) -> Result<f64, String> {
    let seconds: f64 = number(name, text, "a number of seconds such as 0.0000015")?;
    check_time(name, seconds).map(|()| seconds.abs())
}

impl<'a> Reader<'a> {
    /// `unended` if the file stops right after the line's last character.
    fn line(&mut self, line: &'a str, unended: bool) -> Result<(), String> {
        let Some(comment) = line.trim().strip_prefix('#') else {
            return self.row(&without_comment(line).split_whitespace().collect::<Vec<_>>(), unended);
        };
        let repeated = if let Some(description) = after(comment, DESCRIPTION) {
            check_description(description)?;
            self.description.replace(description).is_some()
        } else if let Some(value) = after(comment, LATENCY).and_then(|rest| rest.strip_prefix('=')) {
            self.latency.replace(time("the latency", without_comment(value))?).is_some()
        } else {
            false
        };
        if repeated { Err("this header line is there twice".into()) } else { Ok(()) }
    }

    /// The header line that has not come yet.
    fn missing(&self) -> Option<String> {
        let description = self.description.is_none().then(|| format!("\"# {DESCRIPTION} ...\""));
        description.or(self.latency.is_none().then(|| format!("\"# {LATENCY} = ...\"")))
    }

    fn row(&mut self, fields: &[&str], unended: bool) -> Result<(), String> {
        if fields.is_empty() {
            return Ok(());
        }
        if let Some(header) = self.missing() {
            return Err(format!("a LogP file needs the line {header} before its rows"));
        }
        let [timestamp, bytes, texts @ ..] = *<&[&str; 9]>::try_from(fields).map_err(|_| {
            let verdict = if unended && fields.len() < 9 { "the file is cut short: " } else { "" };
            let (count, start) = (fields.len(), quoted(&fields.join(" ")));
            format!("{verdict}a row has 9 numbers with spaces between them, and this has {count}: {start}")
        })?;
        // The start of a number is a number too, and only its fellows show that digits are missing.
        let decimals = texts.map(|text| text.split_once('.').map_or(0, |(_, decimals)| decimals.len()));
        let is_uniform = decimals[..6].iter().all(|&count| count == decimals[0]);
        if unended && is_uniform && decimals[6] < decimals[0] && !texts[6].contains(['e', 'E']) {
            return Err("the file is cut short: g has fewer decimals than the rest of its row, and no line \
                        break follows. If it is right, add one."
                .into());
        }
        let time = |index: usize| time(Row::TIMES[index], texts[index]);
        let estimate = |first| -> Result<_, String> {
            Ok(Estimate { mean: time(first)?, min: time(first + 1)?, half_width: time(first + 2)? })
        };
        let row = Row {
            timestamp: number("the time stamp", timestamp, "a whole number of seconds")?,
            bytes: number("the size", bytes, "a whole number of bytes")?,
            send_overhead: estimate(0)?,
            receive_overhead: estimate(3)?,
            gap: time(6)?,
        };
        row.check(&self.rows).map(|()| self.rows.push(row))
    }
}

impl FromStr for Model {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::logp(TOO_LONG));
        }
        let lines: Vec<&str> = (text.trim_start_matches('\u{feff}').lines())
            .flat_map(|line| line.trim_end_matches('\r').split('\r'))
            .collect();
        let at = |line: usize, cause: String| Error::logp(format!("line {line}: {cause}"));
        let mut reader = Reader::default();
        for (line, number) in lines.iter().zip(1..) {
            let unended =
                number == lines.len() && !text.ends_with(char::is_whitespace) && !line.contains('#');
            reader.line(line, unended).map_err(|cause| at(number, cause))?;
        }
        match (reader.description, reader.latency) {
            (Some(description), Some(latency)) if !reader.rows.is_empty() => {
                Self::new(description, latency, reader.rows)
            }
            _ => {
                let wanted =
                    reader.missing().map_or("its first row".into(), |header| format!("the line {header}"));
                Err(at(lines.len().max(1), format!("the file is cut short: it ends before {wanted}")))
            }
        }
    }
}
