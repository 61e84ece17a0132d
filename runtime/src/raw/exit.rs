//! Ending the job from one PE, without losing the output that the others have buffered.
//!
//! Each PE has a word that one of its threads watches. The PE that ends the job writes its status there. Each watcher
//! then flushes the program's output and enters the launcher's barrier. If the status is not 0, the PE that began then
//! aborts the job. If it is 0, every PE finalises with the launcher, because some launchers take any other ending for a
//! failure.
//!
//! A PE that takes too long is not waited for. With status 0, a PE that is blocked on the reader of its output asks for
//! more time, through a second word.

use crate::boot::mpi;
use crate::error::{OrCannot, Result};
use crate::local::FailureHook;
use crate::memory::Place;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::os::thread::spawn;
use crate::os::{process, stdio};
use crate::site::Site;
use crate::sync::Mutex;
use crate::team::Team;
use crate::team::reclaim::Block;
use crate::transport::Operation;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// How often the word is looked at, and how long the others may take before the job is ended without them.
const TICK: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(3);
/// The word is 0, or this when the job has finished, or else the ender's rank plus one and then 8 bits of status.
const DISMISSED: u64 = 1;

pub(super) struct Exit {
    block: Arc<Block>,
    flush: fn(),
    watcher: Mutex<Option<JoinHandle<()>>>,
}

/// The word with the news, and the one that asks for more time.
fn words(block: &Block) -> &[AtomicU64; 2] {
    let pe = &block.pe;
    pe.segments.words(pe.segments.own_index(), block.extent.range.start)
}

impl Exit {
    /// Collective.
    pub fn new(world: &mut Team, flush: fn()) -> Result<Self> {
        let exit =
            Self { block: Arc::new(world.reserve_block(16, 8, false)?), flush, watcher: Mutex::new(None) };
        exit.watch().map(|()| exit)
    }

    /// Starts the watcher.
    pub fn watch(&self) -> Result<()> {
        let (block, flush) = (self.block.clone(), self.flush);
        let watcher = spawn("pgas-exit", move || watch(&block, flush));
        *self.watcher.lock() = Some(watcher.or_cannot("start a thread")?);
        Ok(())
    }

    /// Stops the watcher, once no PE can end the job any more.
    pub fn dismiss(&self) {
        let Some(watcher) = self.watcher.lock().take() else { return };
        words(&self.block)[0].store(DISMISSED, Release);
        watcher.thread().unpark();
        let _ = watcher.join();
        words(&self.block)[0].store(0, Release);
    }

    /// Ends the job. `report` is printed, unless it is empty or another PE is ending the job already.
    pub fn end(&self, status: u8, report: &str) -> ! {
        let cause = match report {
            "" => format!("PE {} called shmem_global_exit({status})", self.block.pe.rank),
            _ => report.to_owned(),
        };
        let report = if report.is_empty() { String::new() } else { format!("pgas: {report}\n") };
        let block = self.block.clone();
        let watcher = self.watcher.lock().as_ref().map(|watcher| watcher.thread().clone());
        let unsaid = Arc::new(Mutex::new(report));
        let report = unsaid.clone();
        // The network may be stuck, so another thread uses it.
        let _ = spawn("pgas-end", move || {
            // The claim also silences a PE whose operations fail as the others leave.
            if block.pe.ending.claim.get().is_none_or(|claim| claim()) {
                let _ = std::io::stderr().write_all(std::mem::take(&mut *report.lock()).as_bytes());
                block.pe.run_failure_hook(&cause);
                announce(&block, 0, (block.pe.rank as u64 + 1) << 8 | u64::from(status));
                watcher.inspect(|watcher| watcher.unpark());
            }
        });
        thread::sleep(
            PATIENCE + self.block.pe.ending.hook.get().map_or(Duration::ZERO, |_| FailureHook::TIME),
        );
        while words(&self.block)[1].swap(0, Relaxed) != 0 {
            thread::sleep(PATIENCE);
        }
        let report = unsaid.lock().clone();
        self.block.pe.boot.abort(status, &report)
    }
}

/// Sets one of the words on every PE.
fn announce(block: &Block, word: usize, value: u64) {
    let (pe, offset) = (&block.pe, block.extent.range.start + 8 * word);
    let store = Atomic::new(Op::Store, Kind::U64, value);
    for other in 0..pe.size() {
        pe.run(Site::here(Site::REPORT), Place { pe: other, offset }, Operation::Atomic(store, None));
    }
    pe.send_what_is_held();
}

/// Flushes, and meanwhile keeps asking for more time if the reader is what holds that up.
fn flush_patiently(block: &Block, flush: fn()) {
    let (flushing, flushed) = channel::<()>();
    let flusher = spawn("pgas-flush", move || {
        flush();
        drop(flushing);
    });
    if flusher.is_err() {
        flush();
    }
    while flushed.recv_timeout(PATIENCE / 6) == Err(RecvTimeoutError::Timeout) {
        if stdio::is_backed_up() {
            announce(block, 1, 1);
        }
    }
}

fn watch(block: &Block, flush: fn()) {
    let news = loop {
        // Nothing is published with the word.
        match words(block)[0].load(Acquire) {
            0 => match mpi::conflict(block.pe.size()) {
                Some(report) => block.pe.end_job(1, report),
                None => thread::park_timeout(TICK),
            },
            DISMISSED => return,
            news => break news,
        }
    };
    let (pe, ender, status) = (&block.pe, (news >> 8) as usize - 1, news as u8);
    if status == 0 {
        flush_patiently(block, flush);
    } else {
        flush();
        process::final_report("");
    }
    let all_flushed = pe.boot.barrier().is_ok();
    if status == 0 && all_flushed {
        pe.service.dismiss();
        if pe.boot.finish().is_ok() {
            process::exit_now(0);
        }
    }
    if ender == pe.rank {
        pe.boot.abort(status, "");
    }
}
