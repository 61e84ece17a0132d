//! The profile as one screen of text, whatever the number of PEs.

use super::totals::Total;
use super::{Profile, Times, advice, delays, regions, sites};
use crate::units::{Bytes, Count, Percent, Seconds};
use std::cmp::Reverse;
use std::fmt::{self, Formatter};

/// The most lines of each kind.
const PES: usize = 8;
const SITES: usize = 8;
const REGIONS: usize = 4;
const DELAYS: usize = 3;
const ADVICE: usize = 3;
const WIDTH: usize = 110;
const BAR: usize = 24;

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let cut = if self.failure.is_empty() { "" } else { ", until it was ended" };
        writeln!(f, "profile of {}: {}{cut}", fit(&self.program, 40), self.extent())?;
        self.write_pes(f)?;
        let (sites, regions) = (sites(self), regions(self));
        self.write_sites(f, &sites[..sites.len().min(SITES)])?;
        self.write_regions(f, &regions[..regions.len().min(REGIONS)])?;
        let delays: Vec<_> = delays(self, &sites).take(DELAYS).collect();
        let advice = advice(self, &sites, &delays);
        if !delays.is_empty() || !advice.is_empty() {
            writeln!(f)?;
        }
        delays.iter().try_for_each(|delay| writeln!(f, "  {}", printable(&delay.to_string())))?;
        advice.iter().take(ADVICE).try_for_each(|advice| write_wrapped(f, &printable(advice)))
    }
}

impl Profile {
    fn write_pes(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parts = if self.times().files > 0 { 4 } else { 3 };
        write!(f, "  {:<18}", if self.pes.len() > PES { "PE, by computing" } else { "PE" })?;
        Times::NAMES[..parts].iter().try_for_each(|name| write!(f, "{name:>16}"))?;
        writeln!(f)?;
        let mut row = |label: String, times: Times| {
            write!(f, "  {label:<18}")?;
            let (mut bar, mut sum, total) = (String::new(), 0, times.total().max(1) as f64);
            for (&time, mark) in times.parts()[..parts].iter().zip(['#', '=', '.', 'f']) {
                write!(f, "{:>11}{:>5}", Seconds(time), Percent(time as f64 / total))?;
                sum += time;
                bar.extend((bar.len()..(BAR as f64 * sum as f64 / total).round() as usize).map(|_| mark));
            }
            writeln!(f, "  {bar}")
        };
        let mut pes: Vec<_> = self.pes.iter().map(|pe| (pe.rank.to_string(), pe.times)).collect();
        if pes.len() > PES {
            pes.sort_by_key(|pe| Reverse(pe.1.computing));
            let (middle, mut sum) = (3..pes.len() - 3, Times::default());
            pes[middle.clone()].iter().for_each(|pe| sum += pe.1);
            let others = (format!("{} more, mean", middle.len()), sum.map(|time| time / middle.len() as u64));
            pes.splice(middle, [others]);
        }
        pes.into_iter().try_for_each(|(label, times)| row(label, times))
    }

    fn write_sites(&self, f: &mut Formatter<'_>, sites: &[Total<'_>]) -> fmt::Result {
        let rows = sites.iter().map(|site| {
            let (counts, time) = (site.counts, site.times.total());
            let if_any = |count: u64, text: String| if count > 0 { text } else { "-".into() };
            [
                fit(&site.title(), 24),
                fit(site.place, 28),
                if_any(counts.timed, Seconds(time).to_string()),
                if_any(counts.timed, Percent(self.share(time)).to_string()),
                if_any(site.times.waiting, Seconds(site.times.waiting).to_string()),
                Count(site.calls()).to_string(),
                if_any(counts.bytes, Bytes(counts.bytes).to_string()),
                if_any(
                    counts.bytes,
                    Percent(counts.far_bytes as f64 / counts.bytes.max(1) as f64).to_string(),
                ),
            ]
        });
        write_table(
            f,
            ["call, on all PEs", "at", "time", "share", "waiting", "calls", "bytes", "off node"],
            2,
            rows,
        )
    }

    fn write_regions(&self, f: &mut Formatter<'_>, regions: &[Total<'_>]) -> fmt::Result {
        let rows = regions.iter().map(|region| {
            let (times, (pe, computing)) = (region.times, region.busiest());
            let part = |time: u64| Percent(time as f64 / times.total().max(1) as f64).to_string();
            [
                fit(region.name, 26),
                Seconds(times.total()).to_string(),
                Percent(self.share(times.total())).to_string(),
                Count(region.calls()).to_string(),
                part(times.computing),
                part(times.waiting),
                format!("PE {pe}, {}", Seconds(computing)),
            ]
        });
        let head = ["region, on all PEs", "time", "share", "calls", "computing", "waiting", "computed most"];
        write_table(f, head, 1, rows)
    }
}

/// The first `texts` columns are aligned on the left. With no rows there is no table.
fn write_table<const N: usize>(
    f: &mut Formatter<'_>,
    head: [&str; N],
    texts: usize,
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let rows: Vec<_> = std::iter::once(head.map(String::from)).chain(rows).collect();
    if rows.len() == 1 {
        return Ok(());
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &rows {
        writeln!(f)?;
        for (column, cell) in row.iter().enumerate() {
            let width = width(column);
            if column < texts { write!(f, "  {cell:<width$}") } else { write!(f, "  {cell:>width$}") }?;
        }
    }
    writeln!(f)
}

fn write_wrapped(f: &mut Formatter<'_>, text: &str) -> fmt::Result {
    let mut line = String::from("  *");
    for word in text.split(' ') {
        if line.chars().count() + word.chars().count() >= WIDTH {
            writeln!(f, "{}", std::mem::replace(&mut line, "   ".into()))?;
        }
        line.extend([" ", word]);
    }
    writeln!(f, "{line}")
}

/// A name must not move the cursor or start a line.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// The end of a path or a name says most.
fn fit(text: &str, width: usize) -> String {
    match text.chars().count() {
        len if len <= width => printable(text),
        len => printable(&format!("..{}", text.chars().skip(len + 2 - width).collect::<String>())),
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Activity, Counts, PeProfile, SiteProfile};
    use super::*;

    #[test]
    fn a_thousand_pes_with_many_sites_and_traps_fit_on_one_screen() {
        let pe = |rank: usize| {
            let waiting = if rank == 777 { 0 } else { 90_000_000_000 };
            let site = |n: usize| SiteProfile {
                activity: [Activity::Lock, Activity::Region][n % 2],
                name: format!("a_name_that_is_longer_than_its_column\n{n}"),
                place: format!("/a/directory/src/solver.rs:{n}"),
                counts: Counts { timed: 1 << 30, transfers: 1 << 40, bytes: 1023 << 30, ..Counts::default() },
                times: Times { waiting: waiting / 5, ..Times::default() },
                awaited: vec![(777, waiting)],
            };
            let times = Times { computing: 100_000_000_000 - waiting, waiting, files: 1, communicating: 1 };
            PeProfile { rank, times, sites: (0..30).map(site).collect(), ..PeProfile::default() }
        };
        let screen =
            Profile { size: 1000, pes: (0..1000).map(pe).collect(), ..Profile::default() }.to_string();
        assert!(screen.lines().count() <= 40, "{screen}");
        assert!(
            screen.lines().all(|line| line.len() <= WIDTH || line.starts_with("  PEs waited")),
            "{screen}"
        );
        assert!(screen.contains("mostly for PE 777") && screen.contains("\n  777 "), "{screen}");
    }
}
