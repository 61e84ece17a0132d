//! The axes of a plot: where a value lies, and which values are marked.

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use std::ops::Range;

/// Where a count of 0 lies on a logarithmic axis.
const ZERO: f64 = 0.5;

#[derive(Clone)]
pub struct Axis {
    range: Range<f64>,
    logarithmic: bool,
    marks: Vec<(f64, String)>,
    fine_lines: Vec<f64>,
}

/// The least and the greatest of `values`, or 1 if there are none.
fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0))
}

impl Axis {
    /// A logarithmic axis for counts, marked at powers of two.
    pub fn counts(values: impl Iterator<Item = f64>) -> Self {
        let (least, greatest) = bounds(values.map(|value| value.max(ZERO).log2()));
        let (first, last) = (least.floor() as i32, greatest.ceil() as i32);
        let step = (last - first) / 12 + 1;
        let label = |power: i32| match power {
            ..0 => "0".to_owned(),
            _ => format!("{}{}", 1 << (power % 10), ["", "K", "M", "G", "T", "P", "E"][power as usize / 10]),
        };
        let marked = (first..=last).filter(|&power| power % step == 0 || power < 0);
        Self {
            range: 2f64.powi(first) / 1.3..2f64.powi(last) * 1.3,
            logarithmic: true,
            marks: marked.map(|power| (2f64.powi(power), label(power))).collect(),
            fine_lines: Vec::new(),
        }
    }

    /// A logarithmic axis for measured values, marked at powers of ten. It leaves out those that are not above 0.
    pub fn measurements(values: impl Iterator<Item = f64>) -> Self {
        let (least, greatest) = bounds(values.filter(|&value| value.is_normal() && value > 0.0));
        let range = least / 1.6..greatest * 1.6;
        let decades = range.start.log10().floor() as i32..=range.end.log10().floor() as i32;
        let multiples = |digits: &[i32]| -> Vec<f64> {
            let all =
                decades.clone().flat_map(|power| digits.iter().map(move |digit| format!("{digit}e{power}")));
            all.flat_map(|text| text.parse()).filter(|value| range.contains(value)).collect()
        };
        let marked = multiples(if range.end / range.start < 300.0 { &[1, 2, 5] } else { &[1] });
        let label =
            |value: f64| if (1e-3..1e6).contains(&value) { value.to_string() } else { format!("{value:e}") };
        let marks =
            marked.iter().step_by(marked.len() / 14 + 1).map(|&value| (value, label(value))).collect();
        let fine_lines = multiples(if marked.len() < 14 { &[2, 3, 4, 5, 6, 7, 8, 9] } else { &[] });
        Self { range, logarithmic: true, marks, fine_lines }
    }

    /// An axis with `names` at 0, -1 and so on, which is from the top down.
    pub fn names(names: &[String]) -> Self {
        let marks = names.iter().enumerate().map(|(index, name)| (-(index as f64), name.clone())).collect();
        Self { range: 0.4 - names.len() as f64..0.6, logarithmic: false, marks, fine_lines: Vec::new() }
    }

    /// The characters in the longest mark.
    pub fn widest_mark(&self) -> usize {
        self.marks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0)
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, &value: &f64, (from, to): (i32, i32)) -> i32 {
        let Range { start, end } = self.range;
        let value = if value == 0.0 && self.logarithmic { ZERO } else { value };
        let scale = |value: f64| if self.logarithmic { value.ln() } else { value };
        let share = (scale(value.clamp(start, end)) - scale(start)) / (scale(end) - scale(start));
        from + (share * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        match hint.weight().allow_light_points() {
            true => self.fine_lines.clone(),
            false => self.marks.iter().map(|mark| mark.0).collect(),
        }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.marks.iter().find(|mark| mark.0 == *value).map_or(String::new(), |mark| mark.1.clone())
    }
}
