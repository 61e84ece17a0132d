//! A thread's table of call sites and regions, and its traffic.

use super::tally::Counted;
use crate::hash::{Table, hash_of};
use crate::local::Local;
use crate::observe::span::Span;
use crate::os::lines;
use crate::profile::{Activity, Layer, PeProfile, SiteProfile, SizeClass, Traffic};
use crate::site::{Caller, Origin, Site};
use std::cmp::Reverse;

/// Regions beyond so many names are counted as one.
const MAX_REGIONS: usize = 1000;
const MORE_REGIONS: &str = "(more regions)";
/// The longest name that is kept, in bytes.
const MAX_NAME: usize = 200;
/// How many of the PEs that a site has waited for are kept in the end.
const MAX_AWAITED: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Sites {
    pub all: Vec<SiteProfile>,
    by_key: Table<(Activity, [u64; 2]), usize>,
    regions: Table<String, usize>,
    /// By site and PE.
    pub awaited: Table<(usize, usize), u64>,
    /// Bytes by layer, peer and whether they were read.
    traffic: Table<(Layer, usize, bool), u64>,
    /// Transfers and bytes by layer and class.
    sizes: Table<(Layer, u32), [u64; 2]>,
}

/// Two words that tell a call from any other. One call may have several such, and is made one by its text in the end.
#[inline(always)]
pub(super) fn identify(caller: Caller) -> [u64; 2] {
    let at = match caller.at {
        Origin::Rust(at) => std::ptr::from_ref(at).addr(),
        Origin::Foreign(address) => address,
    };
    [caller.call.as_ptr().addr() as u64, at as u64]
}

impl Sites {
    fn find(&mut self, activity: Activity, key: [u64; 2], describe: impl FnOnce() -> [String; 2]) -> usize {
        *self.by_key.entry((activity, key)).or_insert_with(|| {
            let [name, place] = describe();
            self.all.push(SiteProfile { activity, name, place, ..SiteProfile::default() });
            self.all.len() - 1
        })
    }

    pub fn of_call(&mut self, activity: Activity, site: Site) -> usize {
        let caller = site.caller();
        self.find(activity, identify(caller), || [caller.call.into(), lines::name(caller.at)])
    }

    pub fn of_span(&mut self, span: &Span<'_>) -> usize {
        // A collective is known by its line alone, so that the rest of it finds it again.
        let mut collective = |activity, at, text: &dyn Fn() -> String| match (Site { call: "", at }).caller()
        {
            Caller { call: "", at: origin } => {
                let key = [0, std::ptr::from_ref(at).addr() as u64];
                self.find(activity, key, || [name_of(&text()), lines::name(origin)])
            }
            _ => self.of_call(activity, Site { call: "", at }),
        };
        match *span {
            Span::Collective { activity, at, describe, arguments } => {
                collective(activity, at, &|| describe(&arguments))
            }
            Span::Rest(at) | Span::Body(at) => {
                collective(Activity::Collective, at, &|| Site::COLLECTIVE.into())
            }
            Span::Call(activity, site) => self.of_call(activity, site),
            Span::Remote(call) => {
                let line = call.at.rsplit_once(':').map_or("", |(line, _column)| line);
                let key = [call.method.as_ptr().addr() as u64, hash_of(line)];
                self.find(Activity::Handler, key, || [call.method.into(), line.into()])
            }
            Span::Ending => {
                self.find(Activity::Collective, [0; 2], || ["the end of main".into(), String::new()])
            }
        }
    }

    /// The region of this name, if there has been one.
    pub fn known_region(&self, name: &str) -> Option<usize> {
        self.regions.get(shortened(name)).or_else(|| self.regions.get(MORE_REGIONS)).copied()
    }

    pub fn of_region(&mut self, name: &str, at: Origin) -> usize {
        self.known_region(name).unwrap_or_else(|| {
            let name = if self.regions.len() < MAX_REGIONS { shortened(name) } else { MORE_REGIONS };
            let (activity, place) = (Activity::Region, lines::name(at));
            self.all.push(SiteProfile { activity, name: name.into(), place, ..SiteProfile::default() });
            self.regions.insert(name.into(), self.all.len() - 1);
            self.all.len() - 1
        })
    }

    /// Adds `count` transfers like `counted`.
    pub fn count(&mut self, pe: &Local, site: usize, counted: &Counted, count: u64) {
        let bytes = count * counted.bytes as u64;
        self.add(site, count, bytes, pe.neighbour(counted.pe).is_none());
        *self.traffic.entry((counted.layer, counted.pe, counted.is_read)).or_default() += bytes;
        let sizes = self.sizes.entry((counted.layer, counted.bytes.next_power_of_two().ilog2())).or_default();
        *sizes = [sizes[0] + count, sizes[1] + bytes];
    }

    pub fn add(&mut self, site: usize, transfers: u64, bytes: u64, is_far: bool) {
        let counts = &mut self.all[site].counts;
        (counts.transfers, counts.bytes) = (counts.transfers + transfers, counts.bytes + bytes);
        if is_far {
            (counts.far_transfers, counts.far_bytes) =
                (counts.far_transfers + transfers, counts.far_bytes + bytes);
        }
    }

    pub fn add_to(mut self, profile: &mut PeProfile, with_traffic: bool) {
        self.awaited.iter().for_each(|(&(site, pe), &time)| self.all[site].awaited.push((pe, time)));
        for site in &mut self.all {
            site.awaited.sort_unstable_by_key(|&(pe, time)| (Reverse(time), pe));
            site.awaited.truncate(MAX_AWAITED);
        }
        profile.sites.append(&mut self.all);
        if with_traffic {
            let rank = profile.rank;
            profile.traffic.extend(self.traffic.iter().map(|(&(layer, pe, is_read), &bytes)| {
                let [from, to] = if is_read { [pe, rank] } else { [rank, pe] };
                Traffic { layer, from, to, bytes }
            }));
            let class = |(&(layer, class), &[transfers, bytes]): (_, &[u64; 2])| SizeClass {
                layer,
                class,
                transfers,
                bytes,
            };
            profile.sizes.extend(self.sizes.iter().map(class));
        }
    }
}

fn shortened(name: &str) -> &str {
    let end = (0..=MAX_NAME.min(name.len())).rfind(|&end| name.is_char_boundary(end));
    &name[..end.unwrap_or(0)]
}

/// A call's text without its types and arguments: `DistMap::<(u8, u8), _>::access(..)` is `DistMap::access`.
fn name_of(text: &str) -> String {
    let (mut name, mut depth) = (String::new(), 0usize);
    for character in text.trim_start_matches(['!', '>']).replace("->", "").replace("::<", "<").chars() {
        match character {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            '(' if depth == 0 => break,
            _ if depth == 0 => name.push(character),
            _ => {}
        }
    }
    name.trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_no_types_and_no_arguments() {
        let texts =
            ["barrier()", "DistMap::<(u8, Vec<fn() -> u8>), _>::access(..)", "upc::gather::<f64>(len = 3)"];
        assert_eq!(texts.map(name_of), ["barrier", "DistMap::access", "upc::gather"]);
    }
}
