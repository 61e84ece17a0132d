//! Plotting any benchmark's table.
//!
//! The columns before the first floating-point one are parameters. Each floating-point column is a result, and gets a
//! panel. The horizontal axis is an integer parameter that varies, by preference a size. The other parameters that vary
//! name the series.

use super::table::{Cell, Table};
use crate::plot::{Across, Figure, Panel, Point};

/// Past this many series, a column that varies gets a panel for each of its values.
const CROWDED: usize = 8;

/// The position of `name` in `names`, to which it is added if it is new.
fn intern(names: &mut Vec<String>, name: String) -> usize {
    names.iter().position(|known| *known == name).unwrap_or_else(|| {
        names.push(name);
        names.len() - 1
    })
}

pub fn of(table: &Table, title: &str) -> Figure {
    let (names, rows): (Vec<&str>, _) = (table.names().collect(), table.rows());
    let is_result = |&column: &usize| rows.iter().any(|row| matches!(row[column], Cell::Real(_)));
    let results: Vec<usize> = (0..names.len()).filter(is_result).collect();
    let settings = 0..results.first().copied().unwrap_or(0);
    let (mut varying, fixed): (Vec<usize>, Vec<usize>) =
        settings.partition(|&column| rows.iter().any(|row| row[column] != rows[0][column]));

    let is_count = |&column: &usize| rows.iter().all(|row| matches!(row[column], Cell::Count(_)));
    let is_size = |column: usize| ["byte", "size"].iter().any(|word| names[column].contains(word));
    let across = varying.iter().copied().filter(is_count).min_by_key(|&column| !is_size(column));
    varying.retain(|&column| Some(column) != across);

    let label = |row: &[Cell], columns: &[usize]| {
        let word = |&column: &usize| match &row[column] {
            Cell::Text(text) => text.clone(),
            number => format!("{} {number}", names[column]),
        };
        columns.iter().map(word).collect::<Vec<_>>().join(", ")
    };
    // The distinct labels, and each row's position among them.
    let classify = |columns: &[usize]| {
        let mut labels = Vec::new();
        let positions: Vec<usize> = rows.iter().map(|row| intern(&mut labels, label(row, columns))).collect();
        (labels, positions)
    };
    let distinct = |columns: &[usize]| classify(columns).0.len();
    // A count that only follows the one across, as a total does, tells no series apart.
    varying.retain(|column| {
        across.is_none_or(|across| !is_count(column) || distinct(&[across, *column]) > distinct(&[across]))
    });
    // The first column has the rivals, which belong in one panel if they fit and the second needs fewer panels.
    if let [first, second] = varying[..]
        && across.is_some()
        && distinct(&varying) > CROWDED
        && (distinct(&[second]) + 1..=CROWDED).contains(&distinct(&[first]))
    {
        varying.swap(0, 1);
    }
    let splits = across.is_some() && varying.len() > 1 && distinct(&varying) > CROWDED;
    // With no count to run across, the last thing that varies names the series, and the rest name the lines.
    let (outer, inner) = match across {
        Some(_) => varying.split_at(splits.into()),
        None => varying.split_at(varying.len() - usize::from(varying.len() > 1)),
    };
    let (series, series_of) = classify(inner);
    let (parts, part_of) = classify(if splits { outer } else { &[] });
    let (lines, line_of) = classify(outer);

    let panel = |part: usize, result: usize| {
        let point = |index: usize| {
            let Cell::Real(value) = rows[index][result] else { return None };
            let at = match across.map(|column| &rows[index][column]) {
                Some(&Cell::Count(count)) => count,
                _ => line_of[index] as u64,
            };
            Some(Point { series: series_of[index], at, value, half_width: 0.0 })
        };
        Panel {
            title: parts[part].clone(),
            across: across.map_or(Across::Names(lines.clone()), |column| Across::Count(names[column].into())),
            quantity: names[result].into(),
            points: (0..rows.len()).filter(|&index| part_of[index] == part).filter_map(point).collect(),
        }
    };
    let pairs = (0..parts.len()).flat_map(|part| results.iter().map(move |&result| (part, result)));
    let title = match fixed.is_empty() {
        true => title.to_owned(),
        false => format!("{title}: {}", label(&rows[0], &fixed)),
    };
    Figure { title, series, panels: pairs.map(|(part, result)| panel(part, result)).collect() }
}
