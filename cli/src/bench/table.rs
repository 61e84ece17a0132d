//! The results of a benchmark.

use pgas::Team;
use std::fmt;

/// One value of a row.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Text(String),
    Count(u64),
    Real(f64),
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = f.width().unwrap_or(0);
        match self {
            Self::Text(text) => write!(f, "{text:<width$}"),
            Self::Count(count) => write!(f, "{count:>width$}"),
            Self::Real(real) => write!(f, "{real:>width$.1}"),
        }
    }
}

/// Rows of results under named columns. Only PE 0 prints.
///
/// For its plot, the columns that say what was measured come first, and the results are `Real`.
pub struct Table {
    /// Each column's name, and its width on a terminal.
    columns: Vec<(String, usize)>,
    rows: Vec<Vec<Cell>>,
    prints: bool,
}

impl Table {
    pub fn new(world: &Team, columns: &[(&str, usize)]) -> Self {
        Self { prints: world.rank() == 0, ..Self::without_job(columns) }
    }

    /// For a command that is not a PE.
    pub fn without_job(columns: &[(&str, usize)]) -> Self {
        let columns = columns.iter().map(|&(name, width)| (name.to_owned(), width)).collect();
        Self { columns, rows: Vec::new(), prints: true }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    pub fn rows(&self) -> &[Vec<Cell>] {
        &self.rows
    }

    /// Adds a row without printing it, for a benchmark whose output has a form of its own.
    pub fn record(&mut self, row: Vec<Cell>) {
        assert_eq!(row.len(), self.columns.len());
        self.rows.push(row);
    }

    /// Adds a row and prints it, under the columns' names if it is the first.
    pub fn print(&mut self, row: Vec<Cell>) {
        let line = |cell: &dyn Fn(&str, &Cell, usize) -> String| {
            let cells = self.columns.iter().zip(&row).map(|((name, width), value)| cell(name, value, *width));
            println!("{}", cells.collect::<Vec<_>>().join(" ").trim_end());
        };
        if self.prints && self.rows.is_empty() {
            line(&|name, value, width| {
                if let Cell::Text(_) = value { format!("{name:<width$}") } else { format!("{name:>width$}") }
            });
        }
        if self.prints {
            line(&|_, value, width| format!("{value:width$}"));
        }
        self.record(row);
    }
}
