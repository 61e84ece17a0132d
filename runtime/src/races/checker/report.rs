//! Naming the two accesses of a race, and the memory that they share.

use super::clock::Time;
use super::history::Accessor;
use super::ranges::Ranges;
use crate::hash::Table;
use crate::os::{lines, symbols::Symbols};
use crate::races::entry::{Block, Bytes, Kind, Name};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub(super) struct Race {
    pub earlier: Accessor,
    pub later: Accessor,
    pub bytes: Bytes,
    /// The time of the earlier access, and how far the later one's thread knew that one's.
    pub time: Time,
    pub known: Time,
    /// Whether the later one is a collective that may begin as soon as any member has entered.
    pub is_early: bool,
}

struct ReportedSite {
    call: String,
    at: String,
    is_resolved: bool,
}

#[derive(Default)]
pub(in crate::races) struct Reports {
    /// The job's sites, the index of each, and for each PE the indices of those that it has defined.
    sites: Vec<ReportedSite>,
    indices: HashMap<(String, String), usize>,
    defined: Vec<Vec<usize>>,
    blocks: Vec<Ranges<Arc<Block>>>,
    symbols: Option<Symbols>,
    /// The pairs that have been reported.
    of_sites: Table<[usize; 2], ()>,
    of_lines: HashSet<[String; 2]>,
    /// Those that have yet to be printed.
    pub new: Vec<String>,
}

fn sorted<T: Ord>(mut pair: [T; 2]) -> [T; 2] {
    pair.sort();
    pair
}

impl Reports {
    pub(super) fn new(pes: usize) -> Self {
        let blocks = (0..pes).map(|_| Ranges::default()).collect();
        Self { defined: vec![Vec::new(); pes], blocks, ..Self::default() }
    }

    pub(super) fn define_site(&mut self, pe: usize, call: String, at: String) {
        let index = *self.indices.entry((call.clone(), at.clone())).or_insert(self.sites.len());
        if index == self.sites.len() {
            self.sites.push(ReportedSite { call, at, is_resolved: false });
        }
        self.defined[pe].push(index);
    }

    pub(super) fn site(&self, pe: usize, number: u32) -> Option<usize> {
        self.defined[pe].get(number as usize).copied()
    }

    pub(super) fn define_block(&mut self, pe: usize, block: Block) {
        if block.start < block.end {
            self.blocks[pe].insert(block.start..block.end, Arc::new(block), |_, _| false);
        }
    }

    pub(super) fn has(&self, a: usize, b: usize) -> bool {
        self.of_sites.contains_key(&[a.min(b), a.max(b)])
    }

    fn line(&mut self, site: usize) -> String {
        let ReportedSite { at, is_resolved, .. } = &mut self.sites[site];
        if !std::mem::replace(is_resolved, true) {
            lines::resolve(std::slice::from_mut(at));
        }
        at.clone()
    }

    /// Reports a race, unless its lines have had one. `{call}` in its `advice` stands for the earlier access's call.
    pub(super) fn add(&mut self, race: &Race, advice: impl FnOnce() -> String) {
        let sites = [race.earlier.site, race.later.site];
        if self.of_sites.insert(sorted(sites), ()).is_some() {
            return;
        }
        let lines = sites.map(|site| self.line(site));
        if !self.of_lines.insert(sorted(lines.clone())) {
            return;
        }
        let mut report = format!("race on {}, on PE {}:", self.memory(race.bytes), race.bytes.pe);
        let (earlier, later) = (race.earlier.thread, race.later.thread);
        for (by, line) in [&race.earlier, &race.later].into_iter().zip(lines) {
            let thread = match by.thread.number {
                _ if earlier.pe != later.pe || earlier == later => "",
                number if number == earlier.number => ", one thread",
                _ => ", another thread",
            };
            let role = match by.kind {
                Kind::Buffer { writes: true } | Kind::Collective { writes: true } => ", which writes it",
                Kind::Buffer { .. } | Kind::Collective { .. } => ", which reads it",
                _ => "",
            };
            report +=
                &format!("\n  PE {}{thread}: {} at {line}{role}", by.thread.pe, self.sites[by.site].call);
        }
        self.new.push(format!("{report}\n  {}", advice().replace("{call}", &self.sites[sites[0]].call)));
    }

    fn memory(&mut self, Bytes { pe, is_private, start, end }: Bytes) -> String {
        let found = self.blocks[pe as usize].overlapping(start..start + 1).next().filter(|_| !is_private);
        let Some(block) = found.map(|found| found.1.clone()) else {
            let kind = if is_private { "a private buffer at address" } else { "symmetric memory at offset" };
            return format!("{} bytes of {kind} {start:#x}", end - start);
        };
        let (first, last) = (start - block.start, end.min(block.end) - block.start - 1);
        match &block.name {
            &Name::Array { ref name, element, indices: [origin, block, stride] } => {
                let index = |byte: usize| {
                    let offset = byte / element.max(1);
                    origin + offset / block.max(1) * stride + offset % block.max(1)
                };
                match (index(first), index(last)) {
                    (first, last) if first == last => format!("element {first} of {name}"),
                    (first, last) => format!("elements {first} to {last} of {name}"),
                }
            }
            &Name::Heap { site } => {
                let origin =
                    self.site(pe as usize, site).map(|site| (self.line(site), &self.sites[site].call));
                let origin = origin.map_or(String::new(), |(line, call)| format!(" from {call} at {line}"));
                format!("bytes {first} to {last} of the block{origin}")
            }
            Name::Variables { path, address } => {
                match self.symbols.get_or_insert_with(|| Symbols::of(path)).find(address + first) {
                    Some((name, offset, size)) if offset == 0 && last - first + 1 >= size => {
                        format!("`{name}`")
                    }
                    Some((name, offset, size)) => {
                        format!("bytes {offset} to {} of `{name}`", (offset + last - first).min(size - 1))
                    }
                    None => format!("the variable at address {:#x} of {path}", address + first),
                }
            }
        }
    }
}
