//! One PE's share of the records of a FASTA or FASTQ file. Sequences may be wrapped, and blank lines are skipped.

use pgas::Team;
use pgas::remote::{Lines, TextFile};
use std::io;
use std::path::Path;

pub struct Sequences {
    lines: Lines,
    is_fastq: bool,
}

/// Collective.
pub fn open(world: &mut Team, path: &Path) -> io::Result<Sequences> {
    let file = TextFile::open(world, path)?;
    let is_fastq = file.first_line().trim_ascii().starts_with(b"@");
    let lines = file.records(world, |lines| match lines {
        // A line of qualities may start with `@` too, but is not followed by the rest of a record.
        [name, bases, plus, qualities] if is_fastq => {
            name.starts_with(b"@")
                && bases.iter().all(u8::is_ascii_alphabetic)
                && plus
                    .split_first()
                    .is_some_and(|(&c, rest)| c == b'+' && (rest.is_empty() || rest == &name[1..]))
                && qualities.len() == bases.len()
        }
        _ => !is_fastq && lines[0].starts_with(b">"),
    })?;
    Ok(Sequences { lines, is_fastq })
}

impl Sequences {
    /// Gives `take` each line of bases, and whether it is the first of its record.
    pub fn read(mut self, mut take: impl FnMut(&[u8], bool)) -> io::Result<()> {
        // How many bases the record has had, and after its `+` how many qualities. `None` between records.
        let (mut bases, mut qualities): (Option<usize>, Option<usize>) = (None, None);
        while let Some(line) = self.lines.next_line()? {
            match (line.trim_ascii(), bases, qualities) {
                ([], ..) => {}
                (line, Some(len), Some(before)) if before + line.len() > len => {
                    return Err(self.lines.error("this record's qualities are not as many as its bases"));
                }
                (line, _, Some(before)) => qualities = Some(before + line.len()),
                ([b';' | b'#', ..], ..) if !self.is_fastq => {}
                ([b'>', ..], ..) if !self.is_fastq => bases = Some(0),
                ([b'@', ..], None, _) if self.is_fastq => bases = Some(0),
                ([b'+', ..], Some(_), _) if self.is_fastq => qualities = Some(0),
                ([b'@' | b'>', ..], Some(_), _) => {
                    return Err(self.lines.error("expected bases, but a record starts"));
                }
                (line, Some(before), _) => {
                    // Only a line that an editor has spaced out is worth splitting.
                    let has_gaps = line.iter().fold(false, |found, &byte| found | (byte <= b' '));
                    match has_gaps {
                        true => (0..)
                            .zip(line.split(u8::is_ascii_whitespace))
                            .for_each(|(n, part)| take(part, before + n == 0)),
                        false => take(line, before == 0),
                    }
                    bases = Some(before + line.len());
                }
                (_, None, _) => {
                    return Err(self.lines.error("expected a record: `>NAME` in FASTA, `@NAME` in FASTQ"));
                }
            }
            if qualities == bases {
                (bases, qualities) = (None, None);
            }
        }
        match bases {
            Some(_) if self.is_fastq => Err(self.lines.error("this record is cut short")),
            _ => Ok(()),
        }
    }
}
