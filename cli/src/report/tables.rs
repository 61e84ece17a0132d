//! The call sites and the regions.

use super::Text;
use super::times::{describe, percent, write_stack};
use pgas_runtime::support::Bytes;
use pgas_runtime::support::profile::{Count, Profile, Seconds, Total};
use std::fmt::{self, Formatter};

/// The rest are folded away.
const SHOWN: usize = 12;

pub(super) fn write_sites(f: &mut Formatter<'_>, profile: &Profile, sites: &[Total<'_>]) -> fmt::Result {
    write_section(f, profile, ["Costly sites", "Call"], sites, ["Bytes", "Off node"], |site| {
        match site.counts.bytes {
            0 => Default::default(),
            bytes => [Bytes(bytes).to_string(), percent(site.counts.far_bytes as f64 / bytes as f64)],
        }
    })
}

pub(super) fn write_regions(f: &mut Formatter<'_>, profile: &Profile, regions: &[Total<'_>]) -> fmt::Result {
    write_section(f, profile, ["Regions", "Region"], regions, ["Mean computing", "Most"], |region| {
        let ((pe, most), mean) = (region.busiest(), region.times.computing / region.pes() as u64);
        [Seconds(mean).to_string(), format!("{} on PE {pe}", Seconds(most))]
    })
}

/// The last two columns have these `heads` and `cells`.
fn write_section(
    f: &mut Formatter<'_>,
    profile: &Profile,
    [title, first]: [&str; 2],
    rows: &[Total<'_>],
    heads: [&str; 2],
    cells: impl Fn(&Total<'_>) -> [String; 2],
) -> fmt::Result {
    let Some(longest) = rows.iter().map(|row| row.times.total()).max() else { return Ok(()) };
    let write_table = |f: &mut Formatter<'_>, rows: &[Total<'_>]| {
        let heads = [first, "At", "", "Time", "Share", "Waiting", "Calls", heads[0], heads[1]];
        writeln!(f, r#"<div class="table"><table><tr><th>{}</th></tr>"#, heads.join("</th><th>"))?;
        for row in rows {
            let (name, place, time) = (row.title(), Text(row.place), row.times.total());
            write!(f, r#"<tr><td>{}</td><td>{place}</td>"#, Text(&name))?;
            write!(f, r#"<td><div class="stack" title="{}">"#, describe(row.times))?;
            write_stack(f, row.times, longest, false)?;
            let [time, share] = match row.counts.timed {
                0 => ["not timed".into(), String::new()],
                _ => [Seconds(time).to_string(), percent(profile.share(time))],
            };
            let waiting =
                if row.times.waiting > 0 { Seconds(row.times.waiting).to_string() } else { String::new() };
            let [before_last, last] = cells(row);
            let cells = [time, share, waiting, Count(row.calls()).to_string(), before_last, last];
            writeln!(f, "</div></td><td>{}</td></tr>", cells.join("</td><td>"))?;
        }
        writeln!(f, "</table></div>")
    };
    writeln!(f, r#"<section><h2>{title} <span>summed over all PEs</span></h2>"#)?;
    let (shown, rest) = rows.split_at(rows.len().min(SHOWN));
    write_table(f, shown)?;
    if !rest.is_empty() {
        writeln!(f, "<details><summary>{} more</summary>", rest.len())?;
        write_table(f, rest)?;
        writeln!(f, "</details>")?;
    }
    writeln!(f, "</section>")
}
