//! What the start of a file says of its format, and whether the rest bears that out.

use super::line;

pub enum Format {
    /// An edge list below a row of column names, or a file with nothing but comments.
    Named,
    /// An edge list with no header. `numbers` has all of its first line, if that holds only whole numbers.
    Bare { first: [u64; 2], numbers: Vec<u64> },
    /// Matrix Market's coordinate format.
    Matrix { rows: u64, columns: u64, entries: u64 },
}

/// What has been seen in the lines after those that gave the format.
#[derive(Clone, Copy, Default, pgas::Pod)]
#[repr(C)]
pub struct Tally {
    lines: u64,
    edges: u64,
    largest_id: u64,
    /// The total of the numbers on lines that hold only whole numbers, and a bit for each count that such a line has had.
    numbers: u64,
    widths: u64,
}

impl Tally {
    pub fn add(&mut self, bytes: &[u8], edge: Option<[u64; 2]>) {
        self.lines += 1;
        let Some([from, to]) = edge else { return };
        (self.edges, self.largest_id) = (self.edges + 1, self.largest_id.max(from).max(to));
        if bytes.iter().all(|byte| byte.is_ascii_digit() || byte.is_ascii_whitespace()) {
            let width = bytes.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).count();
            (self.numbers, self.widths) = (self.numbers + width as u64, self.widths | 1 << width.min(63));
        }
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            lines: self.lines + other.lines,
            edges: self.edges + other.edges,
            largest_id: self.largest_id.max(other.largest_id),
            numbers: self.numbers + other.numbers,
            widths: self.widths | other.widths,
        }
    }
}

impl Format {
    /// Takes lines from `next` up to the first that is no comment. An error is about the last line that it took.
    pub fn read(mut next: impl FnMut() -> Result<Option<Vec<u8>>, String>) -> Result<Self, String> {
        let mut is_matrix = false;
        while let Some(bytes) = next()? {
            let text = String::from_utf8_lossy(&bytes);
            let text = text.trim_start_matches('\u{feff}').trim();
            let numbers: Vec<u64> =
                text.split_ascii_whitespace().map(str::parse).collect::<Result<_, _>>().unwrap_or_default();
            match (line::parse(&bytes), &numbers[..]) {
                (Ok(None), _) => is_matrix |= is_banner(text)?,
                (_, &[rows, columns, entries]) if is_matrix => {
                    return Ok(Self::Matrix { rows, columns, entries });
                }
                _ if is_matrix => {
                    return line::fault("expected the numbers of rows, columns and entries", text);
                }
                (Ok(Some(first)), _) => return Ok(Self::Bare { first, numbers }),
                (Err(_), _) if is_header(text)? => return Ok(Self::Named),
                (Err(fault), _) => return Err(fault),
            }
        }
        Ok(Self::Named)
    }

    /// The edge on one of the later lines, or `None` for a comment or a blank line.
    pub fn edge(&self, bytes: &[u8]) -> Result<Option<[u64; 2]>, String> {
        match (self, line::parse(bytes)?) {
            (&Self::Matrix { rows, columns, .. }, Some([row, column]))
                if !(1..=rows).contains(&row) || !(1..=columns).contains(&column) =>
            {
                Err(format!(
                    "the entry ({row}, {column}) is outside rows 1 to {rows} and columns 1 to {columns}"
                ))
            }
            (_, edge) => Ok(edge),
        }
    }

    /// Refuses a file whose lines all read as edges, but which as a whole is cut short or in another format.
    pub fn confirm(&self, rest: Tally) -> Result<(), String> {
        let doubt = match self {
            &Self::Matrix { entries, .. } if entries != rest.edges => {
                return Err(format!("its size line promises {entries} entries, but it has {}", rest.edges));
            }
            Self::Bare { numbers, .. } if are_sizes(numbers, rest) => {
                "its first line reads as the numbers of vertices and edges. If it is, put # before it, unless this is a \
                 METIS file, which bfs does not read"
            }
            Self::Bare { numbers, .. } if is_metis(numbers, rest) => {
                "it reads as a METIS file, which bfs does not read"
            }
            Self::Bare { .. } if rest.widths.count_ones() > 2 => {
                "its lines differ in length as adjacency lists do, which bfs does not read"
            }
            _ => return Ok(()),
        };
        Err(format!("{doubt}. If every line is one edge, put a header such as `from to` above them"))
    }
}

/// Whether a comment is Matrix Market's banner. It is an error if that announces anything but a sparse matrix.
fn is_banner(comment: &str) -> Result<bool, String> {
    match comment.trim_start_matches('%').to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        ["matrixmarket", "matrix", "coordinate", ..] => Ok(true),
        ["matrixmarket", ..] => line::fault("expected Matrix Market's format `matrix coordinate`", comment),
        _ => Ok(false),
    }
}

/// Whether a line names columns. It is an error if it puts an end of the edge after the first two.
fn is_header(text: &str) -> Result<bool, String> {
    const ENDS: [&str; 8] = ["source", "target", "src", "dst", "from", "to", "id_2", "node2"];
    let separator = ['\t', ';', ','].into_iter().find(|&separator| text.contains(separator)).unwrap_or(' ');
    let names: Vec<&str> = (text.split(separator).filter(|name| separator != ' ' || !name.is_empty()))
        .map(|name| name.trim().trim_matches('"'))
        .collect();
    if names.iter().skip(2).any(|name| ENDS.contains(&name.to_lowercase().as_str())) {
        return line::fault("expected the two ends of an edge in the first two columns", text);
    }
    let is_name = |name: &&str| name.trim_start_matches(['_', ':']).starts_with(char::is_alphabetic);
    Ok(names.len() >= 2
        && names[..2].iter().all(is_name)
        && !text.contains('\r')
        && text.len() < line::LONGEST / 2)
}

/// Whether the first line counts the vertices and the edges that follow, or the rows, columns and entries.
fn are_sizes(first: &[u64], rest: Tally) -> bool {
    let ([vertices @ .., edges], 2 | 3) = (first, first.len()) else { return false };
    *edges == rest.edges && rest.edges > 0 && vertices.iter().any(|&count| rest.largest_id <= count)
}

/// Whether the first line is METIS's header for the rest: a line for each vertex, and each edge listed at both ends.
/// The digits of its third number say whether there are vertex sizes, vertex weights and edge weights.
fn is_metis(first: &[u64], rest: Tally) -> bool {
    let [vertices, edges, digits, weights] =
        [0, 1, 2, 3].map(|n| u128::from(first.get(n).copied().unwrap_or(0)));
    (2..=4).contains(&first.len())
        && [0, 1, 10, 11, 100, 101, 110, 111].contains(&digits)
        && (rest.edges.max(1).into()..=rest.lines.into()).contains(&vertices)
        && (digits > 0 || u128::from(rest.largest_id) <= vertices)
        && u128::from(rest.numbers)
            == 2 * edges * (1 + digits % 10) + vertices * (digits / 100 + digits / 10 % 10 * weights.max(1))
}
