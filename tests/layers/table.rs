//! A crate's table of layers, and how its imports depart from it.

use super::imports::{Imports, Use};
use std::collections::{BTreeMap, BTreeSet};

/// The row of each module, counted from the top.
pub struct Table(BTreeMap<String, usize>);

/// For each module, the modules of its own layer that it uses, and the first place where it does.
type Sideways<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a str>>;

impl Table {
    /// Reads the table under the crate's heading in the section "Layers" of `page`.
    pub fn of(name: &str, page: &str) -> Self {
        let heading = format!("### `{name}`");
        let section = page.lines().skip_while(|&line| line != "## Layers").skip(1);
        let section = section.take_while(|line| !line.starts_with("## "));
        let lines =
            section.skip_while(|&line| line != heading).skip(1).take_while(|line| !line.starts_with('#'));
        let mut rows = BTreeMap::new();
        for (row, cell) in lines.filter_map(|line| line.strip_prefix('|')?.split('|').next()).enumerate() {
            for module in cell.split('`').skip(1).step_by(2) {
                assert!(
                    rows.insert(module.to_owned(), row).is_none(),
                    "`{module}` is listed twice for `{name}`"
                );
            }
        }
        assert!(!rows.is_empty(), "the section \"Layers\" has no table under {heading}");
        Self(rows)
    }

    /// One text for each thing that is wrong.
    pub fn faults(&self, imports: &Imports) -> Vec<String> {
        let listed: BTreeSet<String> = self.0.keys().cloned().collect();
        let unlisted = imports.modules.difference(&listed).map(|module| format!("`{module}` is in no layer"));
        let stale = listed
            .difference(&imports.modules)
            .map(|name| format!("`{name}` is in a layer, but is no module"));
        let (mut faults, mut sideways) = (unlisted.chain(stale).collect::<Vec<_>>(), Sideways::new());
        for Use { place, user, used } in &imports.uses {
            let Some(used) = used else {
                let remedy = "name a module, or what the root re-exports";
                faults.push(format!("{place}: `{user}` uses the crate's root: {remedy}"));
                continue;
            };
            let Some((from, to)) = self.0.get(user).zip(self.0.get(used)) else { continue };
            if to < from {
                faults.push(format!("{place}: `{user}` uses `{used}`, which is in a layer above it"));
            } else if to == from {
                sideways.entry(user).or_default().entry(used).or_insert(place);
            }
        }
        let mut seen = BTreeSet::new();
        for module in sideways.keys() {
            find_cycles(&sideways, &mut vec![module], &mut seen, &mut faults);
        }
        faults
    }
}

/// Searches depth first from the end of `trail`. A use of a module that is on the trail closes a cycle.
fn find_cycles<'a>(
    uses: &Sideways<'a>,
    trail: &mut Vec<&'a str>,
    seen: &mut BTreeSet<&'a str>,
    faults: &mut Vec<String>,
) {
    let (&module, before) = trail.split_last().expect("a trail has a start");
    if let Some(start) = before.iter().position(|&earlier| earlier == module) {
        let step =
            |pair: &[&str]| format!("\n  {}: `{}` uses `{}`", uses[pair[0]][pair[1]], pair[0], pair[1]);
        let steps: String = trail[start..].windows(2).map(step).collect();
        faults.push(format!("modules of one layer use each other in a cycle:{steps}"));
    } else if seen.insert(module) {
        for &next in uses.get(module).into_iter().flat_map(BTreeMap::keys) {
            trail.push(next);
            find_cycles(uses, trail, seen, faults);
            trail.pop();
        }
    }
}
