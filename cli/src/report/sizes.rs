//! How long the transfers were.

use pgas_runtime::support::Bytes;
use pgas_runtime::support::profile::{Count, Layer, Profile};
use std::collections::BTreeMap;
use std::fmt::{self, Formatter};

pub(super) fn write(f: &mut Formatter<'_>, profile: &Profile, layer: Option<Layer>) -> fmt::Result {
    let mut classes: BTreeMap<u32, [u64; 2]> = BTreeMap::new();
    let sizes = profile.pes.iter().flat_map(|pe| &pe.sizes);
    for sizes in sizes.filter(|sizes| layer.is_none_or(|layer| sizes.layer == layer)) {
        // All up to a word are one class.
        let sums = classes.entry(sizes.class.max(3)).or_default();
        *sums = [sums[0] + sizes.transfers, sums[1] + sizes.bytes];
    }
    let (Some(&first), Some(&last)) = (classes.keys().next(), classes.keys().next_back()) else {
        return Ok(());
    };
    let most = [0, 1].map(|column| classes.values().map(|sums| sums[column]).max().unwrap_or(0).max(1));
    writeln!(f, r#"<figure><h3>Message sizes</h3><table class="sizes">"#)?;
    writeln!(f, r#"<tr><th>Up to</th><th colspan="2">Transfers</th><th colspan="2">Bytes</th></tr>"#)?;
    for class in first..=last {
        write!(f, "<tr><td>{}</td>", Bytes(1 << class).to_string().replace(".0 ", " "))?;
        let sums = classes.get(&class).copied().unwrap_or_default();
        for (column, text) in [Count(sums[0]).to_string(), Bytes(sums[1]).to_string()].iter().enumerate() {
            let percent = 100.0 * sums[column] as f64 / most[column] as f64;
            match sums[0] {
                0 => write!(f, "<td></td><td></td>"),
                _ => write!(f, r#"<td>{text}</td><td><i style="width:{percent:.1}%"></i></td>"#),
            }?;
        }
        writeln!(f, "</tr>")?;
    }
    writeln!(f, "</table></figure>")
}
