//! The bytes from each PE to each other, as a heat map.

use super::Bins;
use super::times::percent;
use pgas_runtime::support::Bytes;
use pgas_runtime::support::profile::{Layer, Profile};
use std::collections::BTreeMap;
use std::fmt::{self, Formatter};

const MAX_CELLS: usize = 128;
/// Up to so many cells on a side, each shows its bytes. Up to so many nodes, lines divide them.
const MAX_LABELLED: usize = 8;
const MAX_NODES: usize = 32;
/// The side of the map and the room for its axes, in the picture's units.
const SIDE: f64 = 480.0;
const MARGIN: f64 = 52.0;
/// The style sheet has this many shades.
const SHADES: usize = 7;

/// Linear from zero, unless that would give a typical cell the palest shade.
struct Scale {
    least: Option<f64>,
    most: f64,
}

impl Scale {
    fn new(cells: impl Iterator<Item = u64>) -> Self {
        let mut cells: Vec<u64> = cells.collect();
        cells.sort_unstable();
        let at = |index: usize| cells.get(index).copied().unwrap_or(1) as f64;
        let most = at(cells.len().saturating_sub(1));
        Self { least: (at(cells.len() / 2) * 20.0 < most).then(|| at(0)), most }
    }

    fn shade(&self, bytes: u64) -> usize {
        let bytes = bytes as f64;
        let level =
            self.least.map_or(bytes / self.most, |least| (bytes / least).ln() / (self.most / least).ln());
        ((level * SHADES as f64) as usize).min(SHADES - 1)
    }
}

pub(super) fn write(f: &mut Formatter<'_>, profile: &Profile, layer: Option<Layer>) -> fmt::Result {
    let bins = Bins::new(profile.size, MAX_CELLS);
    let nodes: BTreeMap<usize, usize> = profile.pes.iter().map(|pe| (pe.rank, pe.node)).collect();
    let (mut cells, mut far) = (BTreeMap::new(), 0);
    let traffic = profile.pes.iter().flat_map(|pe| &pe.traffic);
    for traffic in
        traffic.filter(|traffic| traffic.bytes > 0 && layer.is_none_or(|layer| traffic.layer == layer))
    {
        *cells.entry((traffic.from / bins.each, traffic.to / bins.each)).or_insert(0) += traffic.bytes;
        far += if nodes.get(&traffic.from) == nodes.get(&traffic.to) { 0 } else { traffic.bytes };
    }
    let (all, scale): (u64, _) = (cells.values().sum(), Scale::new(cells.values().copied()));
    if all == 0 {
        return writeln!(f, "<p>There is none.</p>");
    }
    let share = percent(far as f64 / all as f64);
    writeln!(f, "<figure><h3>From PE to PE <span>{}, {share} of it between nodes</span></h3>", Bytes(all))?;
    let (side, whole) = (SIDE / bins.count() as f64, SIDE + MARGIN + 2.0);
    writeln!(
        f,
        r#"<svg viewBox="-{MARGIN} -{MARGIN} {whole} {whole}" role="img" aria-label="Traffic matrix">"#
    )?;
    writeln!(f, r#"<rect class="ground" width="{SIDE}" height="{SIDE}"/>"#)?;
    let filled = if bins.count() <= 32 { side - 1.0 } else { side };
    for (&(from, to), &bytes) in &cells {
        let (x, y, shade, size) = (to as f64 * side, from as f64 * side, scale.shade(bytes), Bytes(bytes));
        write!(
            f,
            r#"<rect class="s{shade}" x="{x:.2}" y="{y:.2}" width="{filled:.2}" height="{filled:.2}">"#
        )?;
        let exact = if bytes < 1024 { String::new() } else { format!(" ({bytes} B)") };
        writeln!(f, "<title>{} to {}: {size}{exact}</title></rect>", bins.name(from), bins.name(to))?;
        if bins.count() <= MAX_LABELLED {
            let (x, y, ink) =
                (x + side / 2.0, y + side / 2.0, if shade > 3 { "on-strong" } else { "on-faint" });
            writeln!(f, r#"<text class="{ink}" x="{x:.1}" y="{y:.1}">{size}</text>"#)?;
        }
    }
    let has_lines = write_node_lines(f, profile, side / bins.each as f64)?;
    write_axes(f, bins, side)?;
    let swatches: String = (0..SHADES).map(|shade| format!(r#"<i class="s{shade}"></i>"#)).collect();
    let (least, most) = (Bytes(scale.least.unwrap_or(0.0) as u64), Bytes(scale.most as u64));
    let kind = if scale.least.is_some() { ", logarithmic" } else { "" };
    writeln!(f, r#"</svg><p class="scale">{least} <span>{swatches}</span> {most}{kind}</p>"#)?;
    let lines = if has_lines { " Lines divide the nodes." } else { "" };
    let sums = if bins.each > 1 { format!(" A cell sums {0} by {0} PEs.", bins.each) } else { String::new() };
    writeln!(f, r#"<p class="caption">A get counts from the owner to the reader.{lines}{sums}</p></figure>"#)
}

/// `true` if it has drawn any. A PE is `width` wide.
fn write_node_lines(f: &mut Formatter<'_>, profile: &Profile, width: f64) -> Result<bool, fmt::Error> {
    let starts = profile.pes.windows(2).filter(|pair| pair[0].node != pair[1].node).map(|pair| pair[1].rank);
    let count = starts.clone().count();
    for at in starts.filter(|_| count < MAX_NODES).map(|rank| rank as f64 * width - 0.5) {
        writeln!(f, r#"<path class="node" d="M{at:.1} 0V{SIDE}M0 {at:.1}H{SIDE}"/>"#)?;
    }
    Ok((1..MAX_NODES).contains(&count))
}

fn write_axes(f: &mut Formatter<'_>, bins: Bins, side: f64) -> fmt::Result {
    for (bin, pe) in bins.ticks() {
        let at = (bin as f64 + 0.5) * side;
        writeln!(
            f,
            r#"<text x="{at:.1}" y="-10">{pe}</text><text class="end" x="-6" y="{at:.1}">{pe}</text>"#
        )?;
    }
    let middle = SIDE / 2.0;
    writeln!(f, r#"<text x="{middle}" y="-32">to PE</text>"#)?;
    writeln!(f, r#"<text transform="rotate(-90)" x="-{middle}" y="-43">from PE</text>"#)
}
