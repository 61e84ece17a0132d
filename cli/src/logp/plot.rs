//! `pgas logp plot`.

use super::micros;
use crate::bench::{Failure, output};
use crate::plot::{Across, Figure, Panel, Point};
use clap::Args;
use pgas::logp::{Estimate, Model, Row};
use std::path::PathBuf;

/// Plot os(m), or(m) and g(m) on logarithmic axes, with their confidence intervals
#[derive(Args)]
pub struct Plot {
    /// Files from `pgas logp measure`, or from LogP/MPI
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The SVG file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

const CURVES: [&str; 3] = ["send overhead os(m)", "receive overhead or(m)", "gap g(m)"];

/// One of `CURVES`.
fn points(model: &Model, curve: usize, series: usize) -> impl Iterator<Item = Point> {
    model.rows().iter().map(move |&Row { bytes, send_overhead, receive_overhead, gap, .. }| {
        let time = [send_overhead, receive_overhead, Estimate { mean: gap, ..Estimate::default() }][curve];
        Point { series, at: bytes as u64, value: 1e6 * time.mean, half_width: 1e6 * time.half_width }
    })
}

fn panel(title: &str, points: impl Iterator<Item = Point>) -> Panel {
    let across = Across::Count("message size in bytes".into());
    Panel { title: title.into(), across, quantity: "time in µs".into(), points: points.collect() }
}

impl Plot {
    /// One file has its curves in one panel. Several are compared in a panel for each curve.
    pub fn run(&self) -> Result<(), Failure> {
        let models = self.files.iter().map(Model::load).collect::<Result<Vec<_>, _>>()?;
        output::check(&[&self.output], &self.files)?;
        let label = |(file, model): (&PathBuf, &Model)| {
            format!("{}: {}, L = {} µs", file.display(), model.description(), micros(model.latency()))
        };
        let mut labels: Vec<String> = self.files.iter().zip(&models).map(label).collect();
        let figure = match &models[..] {
            [model] => Figure {
                title: labels.remove(0),
                series: CURVES.map(Into::into).into(),
                panels: vec![panel("", (0..CURVES.len()).flat_map(|curve| points(model, curve, curve)))],
            },
            _ => {
                let all = |curve| {
                    models.iter().enumerate().flat_map(move |(file, model)| points(model, curve, file))
                };
                let panels =
                    CURVES.iter().enumerate().map(|(curve, title)| panel(title, all(curve))).collect();
                Figure { title: "Parameterized LogP".into(), series: labels, panels }
            }
        };
        output::write(&self.output, figure.to_svg()?.as_bytes())
    }
}
