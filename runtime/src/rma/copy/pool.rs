//! The threads that help with this PE's copies. They are started when first needed, and sleep between copies.
#![allow(unsafe_code)]

use super::offer::{MAX_TAKERS, Offer, SharedCopy, WORDS};
use super::{copy_block, lead};
use crate::memory::racy::{Sink, Source};
use crossbeam_utils::CachePadded;
use nix::sched::{CpuSet, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a worker looks for another copy before it sleeps. Waking it costs about as much.
const LINGER: Duration = Duration::from_micros(50);

struct PoolState {
    offer: CachePadded<[AtomicU64; WORDS]>,
    /// The CPU of each taker.
    cpus: [AtomicUsize; MAX_TAKERS],
    closed: AtomicBool,
}

pub(super) struct Pool {
    state: Arc<PoolState>,
    /// Locked for the length of a copy.
    workers: Mutex<Vec<Thread>>,
}

impl Pool {
    pub fn new() -> Self {
        let offer = [const { AtomicU64::new(0) }; WORDS].into();
        Self {
            state: Arc::new(PoolState { offer, cpus: Default::default(), closed: false.into() }),
            workers: Mutex::default(),
        }
    }

    /// Copies on `threads` threads, the calling one among them, with the others pinned to `cpus`, of which there is at
    /// least one. `false` if another thread is using the pool.
    pub fn copy(&self, sink: Sink<'_>, source: Source<'_>, threads: usize, cpus: &[usize]) -> bool {
        let Ok(mut workers) = self.workers.try_lock() else { return false };
        while workers.len() + 1 < threads {
            let (state, taker) = (self.state.clone(), workers.len() + 1);
            let Ok(worker) = crate::os::thread::spawn("pgas-copy", move || state.serve(taker)) else {
                return false;
            };
            workers.push(worker.thread().clone());
        }
        let after_ours =
            sched_getcpu().ok().and_then(|ours| cpus.iter().position(|&cpu| cpu == ours)).unwrap_or(0);
        (1..threads)
            .for_each(|taker| self.state.cpus[taker].store(cpus[(after_ours + taker) % cpus.len()], Relaxed));
        let (to, from) = (sink.as_ptr().expose_provenance(), source.as_ptr().expose_provenance());
        let job = SharedCopy { to, from, len: sink.len(), takers: threads };
        let offer = Offer(&*self.state.offer);
        lead(offer, job, sink, source, || workers[..threads - 1].iter().for_each(Thread::unpark), || ());
        true
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // `unpark` publishes it.
        self.state.closed.store(true, Relaxed);
        self.workers.get_mut().into_iter().flatten().for_each(|worker| worker.unpark());
    }
}

impl PoolState {
    fn serve(&self, taker: usize) {
        let mut pinned = None;
        while !self.closed.load(Relaxed) {
            thread::park();
            let mut active = Instant::now();
            while active.elapsed() < LINGER {
                let (cpu, mut set) = (self.cpus[taker].load(Relaxed), CpuSet::new());
                if pinned.replace(cpu) != Some(cpu) {
                    // If the CPU has been taken from the job, the thread stays where it may be.
                    let _ = set.set(cpu).and_then(|()| sched_setaffinity(Pid::from_raw(0), &set));
                }
                let copy = |job: SharedCopy, bytes| {
                    // SAFETY: the sender keeps both buffers borrowed until this thread has left the offer. The source
                    // is only read.
                    let [to, from] = [job.to, job.from]
                        .map(|at| unsafe { Sink::from_raw(with_exposed_provenance_mut(at), job.len) });
                    copy_block(to, from.source(), bytes);
                };
                if Offer(&*self.offer).help(taker, usize::MAX, copy) {
                    active = Instant::now();
                }
                std::hint::spin_loop();
            }
        }
    }
}
