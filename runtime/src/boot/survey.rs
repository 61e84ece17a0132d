//! The all-gather of start-up, in which only the hosts' leaders talk to the launcher.
//!
//! Each PE gives its leader a *statement*, such as its settings, which is nearly always the same everywhere, and an
//! *entry*, such as its address, which is not. The leader publishes one record with its host's ranks, their distinct
//! statements, and their entries.
//!
//! After a barrier a leader reads the other records. It does not know which PEs are leaders, so it always reads the
//! record of the lowest rank that it has not yet seen in one. It then sends its host the statements, the ranks of each
//! host, and one shared table of all entries. A job on one host publishes nothing.

use super::host::{Host, garbled};
use super::refusal::{Refusal, Statements};
use crate::error::{OrCannot, Result};
use crate::memory::table::SharedTable;
use crate::topology::Ranks;
use crate::wire::{Pack, Unpack};
use std::fs::File;

const TALK: &str = "talk to the other PEs of this host";

/// What all PEs have said.
pub(crate) struct Survey {
    /// Each different statement with the first PE that made it, in rank order.
    pub statements: Vec<(usize, Vec<u8>)>,
    /// The PEs of each host.
    pub hosts: Vec<Ranks>,
    /// The entries in rank order, unless they are empty. Each has been cut or padded to the length of the leader's.
    pub entries: Option<SharedTable>,
}

impl Host<'_> {
    /// Collective. If any PE gives an error, all get the first. Each `topic` may be used once.
    pub fn survey(
        &mut self,
        topic: &str,
        statement: Result<Vec<u8>>,
        entry: &[u8],
    ) -> Result<Survey, Refusal> {
        let (rank, leader, mut record) = (self.boot.rank(), self.pes.get(0), Vec::new());
        write_record(&mut record, &Ranks::run(rank..rank + 1), &Statements::of(rank, &statement), entry);
        let (answer, files) = if rank == leader {
            self.lead(topic, record, entry.len())?
        } else {
            self.send(leader, &record, &[]).or_cannot(TALK)?;
            if self.pes.len() < self.boot.size() {
                self.boot.publish()?;
            }
            self.receive().or_cannot(TALK)?
        };
        let mut answer = &answer[..];
        let statements = Statements::unpack(&mut answer).ok_or_else(garbled)?.or_refuse(rank, statement)?;
        let entries = files.first().map(SharedTable::map).transpose().or_cannot("map the PEs' addresses")?;
        Ok(Survey { statements, hosts: std::iter::from_fn(|| Ranks::unpack(&mut answer)).collect(), entries })
    }

    /// Gives the answer, after it has sent that to the host's other PEs.
    fn lead(&mut self, topic: &str, own: Vec<u8>, width: usize) -> Result<(Vec<u8>, Vec<File>)> {
        let (size, leader) = (self.boot.size(), self.boot.rank());
        let mut all = Tally {
            statements: Statements::default(),
            covered: vec![false; size],
            entries: vec![0; size * width],
            width,
        };
        all.add(&own).ok_or_else(garbled)?;
        for _ in 1..self.pes.len() {
            all.add(&self.receive().or_cannot(TALK)?.0).ok_or_else(garbled)?;
        }
        let mut hosts = Vec::new();
        self.pes.pack(&mut hosts);
        if self.pes.len() < size {
            let entries: Vec<u8> =
                self.pes.iter().flat_map(|pe| &all.entries[pe * width..][..width]).copied().collect();
            let mut record = Vec::new();
            write_record(&mut record, &self.pes, &all.statements, &entries);
            self.boot.put(topic, &record)?;
            self.boot.publish()?;
            for pe in 0..size {
                if !all.covered[pe] {
                    let host = all.add(&self.boot.get(pe, topic)?).filter(|_| all.covered[pe]);
                    host.ok_or_else(garbled)?.pack(&mut hosts);
                }
            }
        }
        let mut answer = Vec::new();
        all.statements.pack(&mut answer);
        answer.extend(hosts);
        let table = (width > 0).then(|| SharedTable::create(&all.entries));
        let files = Vec::from_iter(table.transpose().or_cannot("store the PEs' addresses")?);
        // From the last down, so that the first PE of a node can send to its others as soon as it has its own answer.
        for pe in self.pes.iter().rev().filter(|&pe| pe != leader) {
            self.send(pe, &answer, &files).or_cannot(&format!("answer PE {pe}"))?;
        }
        Ok((answer, files))
    }
}

fn write_record(record: &mut Vec<u8>, pes: &Ranks, statements: &Statements, entries: &[u8]) {
    pes.pack(record);
    statements.pack(record);
    record.pack_bytes(entries);
}

/// The records that a leader has read.
struct Tally {
    statements: Statements,
    covered: Vec<bool>,
    entries: Vec<u8>,
    width: usize,
}

impl Tally {
    /// Gives the record's PEs, unless it is damaged.
    fn add(&mut self, mut record: &[u8]) -> Option<Ranks> {
        let pes = Ranks::unpack(&mut record)?;
        self.statements.merge(Statements::unpack(&mut record)?);
        let entries = record.unpack_bytes()?;
        let theirs = entries.len().checked_div(pes.len())?;
        let len = theirs.min(self.width);
        for (index, pe) in pes.iter().enumerate() {
            *self.covered.get_mut(pe).filter(|covered| !**covered)? = true;
            self.entries[pe * self.width..][..len].copy_from_slice(&entries[index * theirs..][..len]);
        }
        Some(pes)
    }
}
