//! One line of an edge list.

pub const LONGEST: usize = 1 << 20;

/// What a spreadsheet leaves in place of an id. These would pass for comments.
const FAILED_FORMULAS: [&str; 7] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"];

/// The edge on a line, or `None` for a comment or a blank line.
pub fn parse(bytes: &[u8]) -> Result<Option<[u64; 2]>, String> {
    let text = String::from_utf8_lossy(bytes);
    let line = text.trim_start_matches('\u{feff}').trim();
    if line.contains('\r') || bytes.len() >= LONGEST {
        return fault("expected a line that ends in LF or CRLF and is shorter than 1 MiB", line);
    }
    let fields = first_two(line);
    let is_cell = |field| FAILED_FORMULAS.contains(&field) || id(field).is_some();
    let is_comment = || {
        line.trim_start_matches('"').starts_with(['#', '%'])
            && !fields.is_some_and(|two| two.into_iter().all(is_cell))
    };
    match fields.map(|two| two.map(id)) {
        Some([Some(_), Some(_)]) if groups_thousands(line) => {
            fault("expected ids without commas in them, and one kind of separator between the columns", line)
        }
        Some([Some(from), Some(to)]) => Ok(Some([from, to])),
        _ if is_comment() || line.chars().all(is_separator) => Ok(None),
        _ => fault("expected two vertex ids, in plain digits and below 2^64, or # before a comment", line),
    }
}

/// An error that quotes the start of `line`.
pub fn fault<T>(expected: &str, line: &str) -> Result<T, String> {
    Err(format!("{expected}, but found {:?}", line.chars().take(60).collect::<String>()))
}

/// A no-break space is none, since it groups the digits of one number.
fn is_separator(c: char) -> bool {
    c.is_ascii_whitespace() || c == ',' || c == ';'
}

fn first_two(line: &str) -> Option<[&str; 2]> {
    let (first, rest) = line.split_at(line.find(is_separator)?);
    let rest = rest.trim_start();
    Some([first, rest.strip_prefix([',', ';']).unwrap_or(rest).trim_start().split(is_separator).next()?])
}

/// A data frame with a column of floats writes 7 as `7.0`. More zeros might be thousands, as in `7.000`.
fn id(field: &str) -> Option<u64> {
    let bare = field.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(field).trim();
    bare.strip_suffix(".0").unwrap_or(bare).parse().ok()
}

/// Whether the line also reads as two ids with commas in them. `1,200 7` may join 1 to 200, or 1200 to 7.
fn groups_thousands(line: &str) -> bool {
    if !line.contains(',') {
        return false;
    }
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = |column: &str| {
        column.split_once(',').is_some_and(|(first, rest)| {
            is_digits(first)
                && first.len() <= 3
                && rest.split(',').all(|group| is_digits(group) && group.len() == 3)
        })
    };
    let mut columns = line.split(|c| is_separator(c) && c != ',').filter(|column| !column.is_empty());
    let two = [(); 2].map(|()| columns.next().unwrap_or_default());
    two.into_iter().any(is_grouped) && two.into_iter().all(|column| is_grouped(column) || is_digits(column))
}
