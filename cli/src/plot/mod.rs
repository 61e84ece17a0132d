//! Plots on logarithmic axes, as SVG.

mod axis;

use axis::Axis;
use plotters::coord::Shift;
use plotters::prelude::*;
use std::error::Error;

/// Panels side by side, over one legend.
pub struct Figure {
    pub title: String,
    /// The names of the series. If there is only one and it is empty, there is no legend.
    pub series: Vec<String>,
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub title: String,
    /// What the measurements depend on.
    pub across: Across,
    /// What they are.
    pub quantity: String,
    pub points: Vec<Point>,
}

#[derive(Clone)]
pub enum Across {
    /// A count with this name. The points of a series are joined.
    Count(String),
    /// These names, from the top down. A point's `at` is an index.
    Names(Vec<String>),
}

#[derive(Clone, Copy)]
pub struct Point {
    /// An index into the figure's series.
    pub series: usize,
    pub at: u64,
    pub value: f64,
    /// Half the width of its confidence interval, or 0.
    pub half_width: f64,
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const FONT: &str = "sans-serif";
/// In pixels: the title, a line of the legend, and a generous guess at a character of the small font.
const TITLE: u32 = 44;
const LINE: u32 = 22;
const CHARACTER: u32 = 8;

fn colour(series: usize) -> RGBAColor {
    const FIRST: [u32; 10] =
        [0x1b6ac9, 0xe06c00, 0x1a9850, 0xd01c3c, 0x8147b8, 0x8a5a2b, 0xe060b0, 0x555555, 0xa3a300, 0x00a5b5];
    match FIRST.get(series).map(|rgb| rgb.to_be_bytes()) {
        Some([_, red, green, blue]) => RGBColor(red, green, blue).to_rgba(),
        None => HSLColor(series as f64 * 0.382 % 1.0, 0.7, [0.25, 0.65][series % 2]).to_rgba(),
    }
}

/// `text` without what XML cannot hold. The backend escapes the rest.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

fn width_of(text: &str) -> u32 {
    CHARACTER * text.chars().count() as u32
}

impl Figure {
    pub fn to_svg(&self) -> Result<String, Box<dyn Error>> {
        let columns = if self.panels.len() == 4 { 2 } else { self.panels.len().clamp(1, 3) };
        let rows = self.panels.len().div_ceil(columns).max(1);
        let (panel_width, least_height) = if columns == 1 { (860, 520) } else { (500, 380) };
        let (extra_width, panel_height) = match self.panels.first().map(|panel| &panel.across) {
            Some(Across::Names(names)) => {
                (names.iter().map(|name| width_of(name)).max().unwrap_or(0), 110 + LINE * names.len() as u32)
            }
            _ => (0, least_height),
        };
        let entry_width = 60 + self.series.iter().map(|name| width_of(name)).max().unwrap_or(0);
        let width = (columns as u32 * (panel_width + extra_width))
            .max(entry_width + 40)
            .max(40 + width_of(&self.title) * 5 / 4);
        let per_line = ((width - 40) / entry_width) as usize;
        let named = if self.series == [""] { &[][..] } else { &self.series };
        let panels_height = rows as u32 * panel_height;
        let height = TITLE + panels_height + LINE * named.len().div_ceil(per_line) as u32 + 12;

        let mut svg = String::new();
        let page = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
        page.fill(&WHITE)?;
        page.draw(&Text::new(printable(&self.title), (20, 14), (FONT, 21)))?;
        let (panels, legend) = page.margin(TITLE, 0, 0, 0).split_vertically(panels_height);
        for (panel, area) in self.panels.iter().zip(panels.split_evenly((rows, columns))) {
            panel.draw(&area, self.series.len())?;
        }
        for (series, name) in named.iter().enumerate() {
            let x = 30 + (series % per_line) as i32 * entry_width as i32;
            let y = 12 + (series / per_line) as i32 * LINE as i32;
            legend.draw(&PathElement::new([(x, y), (x + 24, y)], colour(series).stroke_width(3)))?;
            legend.draw(&Text::new(printable(name), (x + 32, y - 6), (FONT, 16)))?;
        }
        page.present()?;
        drop((page, panels, legend));
        Ok(svg)
    }
}

impl Panel {
    fn draw(&self, area: &Area<'_>, series: usize) -> Result<(), Box<dyn Error>> {
        let mut points: Vec<&Point> =
            self.points.iter().filter(|point| point.value.is_normal() && point.value > 0.0).collect();
        points.sort_by_key(|point| point.at);
        let values = Axis::measurements(points.iter().flat_map(|p| [p.value, p.value + p.half_width]));
        let (x, y, x_name, y_name) = match &self.across {
            Across::Count(name) => {
                let counts = Axis::counts(self.points.iter().map(|point| point.at as f64));
                (counts, values, name.as_str(), self.quantity.as_str())
            }
            Across::Names(names) => (values, Axis::names(names), self.quantity.as_str(), ""),
        };
        let joined = matches!(self.across, Across::Count(_));
        let place = |point: &Point, value| {
            if joined { (point.at as f64, value) } else { (value, -(point.at as f64)) }
        };
        let mut chart = ChartBuilder::on(area)
            .caption(printable(&self.title), (FONT, 18))
            .margin(10)
            .margin_right(24)
            .x_label_area_size(44)
            .y_label_area_size(34 + CHARACTER * y.widest_mark() as u32)
            .build_cartesian_2d(x, y)?;
        (chart.configure_mesh().x_desc(x_name).y_desc(y_name).label_style((FONT, 15)))
            .bold_line_style(BLACK.mix(0.16))
            .light_line_style(BLACK.mix(0.05))
            .draw()?;
        for series in 0..series {
            let (colour, points) = (colour(series), points.iter().filter(|point| point.series == series));
            chart.draw_series(points.clone().filter(|point| point.half_width > 0.0).map(|p| {
                let ends = [(p.value - p.half_width).max(f64::MIN_POSITIVE), p.value + p.half_width];
                PathElement::new(ends.map(|end| place(p, end)), colour.mix(0.55))
            }))?;
            let places: Vec<_> = points.map(|point| place(point, point.value)).collect();
            let radius = if !joined { 5 } else { 2 + u32::from(places.len() < 30) };
            chart.draw_series(places.iter().map(|&place| Circle::new(place, radius, colour.filled())))?;
            chart.draw_series(joined.then(|| PathElement::new(places, colour.stroke_width(2))))?;
        }
        Ok(())
    }
}
