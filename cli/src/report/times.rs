//! The time of each PE: a bar for each of a few, or a column for each of many.

use super::Bins;
use pgas_runtime::support::profile::{Percent, Profile, Seconds, Times};
use std::fmt::{self, Formatter};

const MAX_BARS: usize = 16;
const MAX_COLUMNS: usize = 256;

pub(super) fn write(f: &mut Formatter<'_>, profile: &Profile) -> fmt::Result {
    writeln!(f, r#"<section><h2>Time of each PE</h2><p class="legend">"#)?;
    for (name, time) in parts(profile.times()) {
        writeln!(f, r#"<span><i class="{name}"></i>{name} <b>{}</b></span>"#, percent(profile.share(time)))?;
    }
    let bins = Bins::new(profile.size, MAX_COLUMNS);
    let mut sums = vec![(Times::default(), 0); bins.count()];
    for pe in &profile.pes {
        let (sum, count) = &mut sums[pe.rank / bins.each];
        *sum += pe.times;
        *count += 1;
    }
    let means: Vec<Times> =
        sums.iter().map(|&(sum, count)| sum.map(|time| time / u64::max(count, 1))).collect();
    let longest = means.iter().map(|times| times.total()).max().unwrap_or(0);
    if bins.each > 1 {
        writeln!(f, r#"<span class="note">A column is the mean of {} PEs.</span>"#, bins.each)?;
    }
    writeln!(f, "</p>")?;
    if profile.size <= MAX_BARS {
        write_bars(f, &means, longest)
    } else {
        write_columns(f, bins, &means, longest)
    }?;
    writeln!(f, "</section>")
}

/// Those that are not zero, with their names.
fn parts(times: Times) -> impl Iterator<Item = (&'static str, u64)> {
    Times::NAMES.into_iter().zip(times.parts()).filter(|part| part.1 > 0)
}

/// A stacked bar, whose full length is `longest`. A part that has room shows its time if it is `labelled`.
pub(super) fn write_stack(f: &mut Formatter<'_>, times: Times, longest: u64, labelled: bool) -> fmt::Result {
    parts(times).try_for_each(|(name, time)| {
        let percent = 100.0 * time as f64 / longest.max(1) as f64;
        let label = if labelled && percent >= 8.0 { Seconds(time).to_string() } else { String::new() };
        write!(f, r#"<i class="{name}" style="flex-basis:{percent:.2}%">{label}</i>"#)
    })
}

pub(super) fn describe(times: Times) -> String {
    parts(times).map(|(name, time)| format!("{name} {}", Seconds(time))).collect::<Vec<_>>().join(", ")
}

fn write_bars(f: &mut Formatter<'_>, pes: &[Times], longest: u64) -> fmt::Result {
    writeln!(f, r#"<div class="bars">"#)?;
    for (rank, &times) in pes.iter().enumerate() {
        write!(f, r#"<span>PE {rank}</span><div class="stack" title="{}">"#, describe(times))?;
        write_stack(f, times, longest, true)?;
        writeln!(f, "</div>")?;
    }
    writeln!(f, "</div>")
}

fn write_columns(f: &mut Formatter<'_>, bins: Bins, means: &[Times], longest: u64) -> fmt::Result {
    let axis = [longest, longest / 2, 0].map(|time| format!("<span>{}</span>", Seconds(time))).concat();
    writeln!(f, r#"<div class="chart"><div class="axis">{axis}</div><div class="columns">"#)?;
    for (bin, &times) in means.iter().enumerate() {
        write!(f, r#"<div class="stack" title="{}: {}">"#, bins.name(bin), describe(times))?;
        write_stack(f, times, longest, false)?;
        bins.ticks().filter(|tick| tick.0 == bin).try_for_each(|(_, pe)| write!(f, "<span>{pe}</span>"))?;
        writeln!(f, "</div>")?;
    }
    writeln!(f, r#"</div></div><p class="caption">PE</p>"#)
}

/// As text in the page.
pub(super) fn percent(fraction: f64) -> String {
    super::Text(&Percent(fraction).to_string()).to_string()
}
