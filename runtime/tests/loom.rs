//! The shared-memory protocols under every interleaving and every ordering that the memory model allows. Their own
//! source files are compiled here against loom's atomics.

mod sync {
    pub use loom::sync::atomic::{AtomicU64, Ordering, fence};
}

#[path = "../src/transport/doorbell.rs"]
#[expect(dead_code, reason = "the models use only the part that synchronises")]
mod doorbell;
#[path = "../src/rma/copy/offer.rs"]
mod offer;
#[path = "../src/message/outstanding.rs"]
#[expect(dead_code, reason = "the models use only the part that synchronises")]
mod outstanding;
#[path = "../src/transport/ring.rs"]
mod ring;
#[path = "../src/team/sync_lines.rs"]
mod sync_lines;

use loom::sync::atomic::{AtomicU64, Ordering::Relaxed};
use loom::sync::{Arc, Mutex};
use loom::thread;
use std::ops::Range;

/// Data that a protocol must order. A relaxed load may give any value that nothing has ruled out.
fn words(count: usize) -> Arc<Vec<AtomicU64>> {
    Arc::new((0..count).map(|_| AtomicU64::new(0)).collect())
}

fn until<R>(mut ready: impl FnMut() -> Option<R>) -> R {
    loop {
        match ready() {
            Some(result) => return result,
            None => thread::yield_now(),
        }
    }
}

fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(body);
}

/// With so few lines, three posts reuse one.
type SyncLines<'a> = sync_lines::SyncLines<'a, 2>;

fn set_flag(members: [SyncLines<'_>; 2], me: usize, number: u64, known: &mut u64) {
    if let Some(needed) = SyncLines::precondition(number, *known) {
        until(|| members.iter().all(|lines| lines.has_set(needed)).then_some(()));
        *known = needed;
    }
    members[me].set_flag(number, 10 * number, &[100 * number + me as u64]);
}

fn read(lines: SyncLines<'_>, member: usize, number: u64) {
    let mut payload = [0];
    let tag = until(|| lines.read(number, &mut payload));
    assert_eq!((tag, payload), (10 * number, [100 * number + member as u64]));
}

/// Runs `member(me, boards, data)` on two threads.
fn on_two_members(member: fn(usize, [SyncLines<'_>; 2], &[AtomicU64])) {
    model(3, move || {
        let (memory, data) = (words(4 * sync_lines::LINE), words(2));
        let run = move |me| {
            member(me, [0, 2].map(|line| sync_lines::SyncLines(&memory[line * sync_lines::LINE..])), &data)
        };
        let other = run.clone();
        let other = thread::spawn(move || other(1));
        run(0);
        other.join().unwrap();
    });
}

#[test]
fn a_barrier_publishes_earlier_writes_and_carries_its_payload() {
    on_two_members(|me, members, data| {
        for number in 1..=3 {
            data[me].store(number, Relaxed);
            set_flag(members, me, number, &mut (number - 1));
            read(members[1 - me], 1 - me, number);
            assert!(data[1 - me].load(Relaxed) >= number);
        }
    });
}

#[test]
fn a_sender_of_signals_never_overwrites_one_that_is_unread() {
    on_two_members(|me, members, _| {
        let mut known = 0;
        for number in 1..=3 {
            set_flag(members, me, number, &mut known);
            (me == 1).then(|| read(members[0], 0, number));
        }
    });
}

#[test]
fn messages_from_two_writers_arrive_whole_in_a_ring_that_wraps() {
    model(2, || {
        let (memory, cells) = (words(5), words(2));
        let with_ring = move |body: &dyn Fn(ring::Ring<'_, 1>, &[AtomicU64])| {
            body(
                ring::Ring {
                    tail: &memory[0],
                    head: &memory[1],
                    old_head: &memory[2],
                    stamps: memory[3..].as_chunks().0,
                },
                &cells,
            );
        };
        let push = |ring: &ring::Ring<'_, 1>, cells: &[AtomicU64], len: usize| {
            ring.push(len, |cell| cells[cell].store(len as u64, Relaxed)).then_some(())
        };
        with_ring(&|ring, cells| push(&ring, cells, 1).unwrap());
        let writers = [2, 4].map(|len| {
            let with_ring = with_ring.clone();
            thread::spawn(move || with_ring(&|ring, cells| until(|| push(&ring, cells, len))))
        });
        with_ring(&|ring, cells| {
            let take = |cell: usize, len| {
                assert_eq!(cells[cell].load(Relaxed), len as u64);
                len
            };
            assert_eq!((0..3).map(|_| until(|| ring.pop(take))).sum::<usize>(), 7);
        });
        writers.into_iter().for_each(|writer| writer.join().unwrap());
    });
}

/// One thread drains a context while another starts an operation on it that never completes.
#[test]
fn a_drain_waits_for_all_earlier_operations_and_no_later_one() {
    use outstanding::{Access, EndsWhen, Outstanding, Tickets};
    let access = |pe: usize| Access { pe, range: 0..8, writes: true, context: 1 };
    let operation = move |pe: usize, ends_when| Outstanding { access: access(pe), borrows: false, ends_when };
    model(3, move || {
        let (tickets, arrived) = (Arc::new(Mutex::new(Tickets::default())), words(2));
        tickets.lock().unwrap().add(operation(0, EndsWhen::Complete));
        tickets.lock().unwrap().add(operation(1, EndsWhen::Acknowledged(1)));
        let end = tickets.lock().unwrap().next();
        let (theirs, target) = (tickets.clone(), arrived.clone());
        let other = thread::spawn(move || {
            assert!(theirs.lock().unwrap().conflict(&access(0), false));
            theirs.lock().unwrap().add(operation(2, EndsWhen::Complete));
            for ticket in [1, 0] {
                target[ticket].store(1, Relaxed);
                theirs.lock().unwrap().remove(ticket as u64).unwrap();
            }
        });
        until(|| tickets.lock().unwrap().among(0..end).next().is_none().then_some(()));
        assert_eq!([arrived[0].load(Relaxed), arrived[1].load(Relaxed)], [1, 1]);
        other.join().unwrap();
    });
}

/// The sender makes two copies in a row, while a helper looks in twice at any moment.
#[test]
fn a_shared_copy_moves_each_block_once_and_no_helper_outlasts_it() {
    use offer::{Offer, SharedCopy, UNIT};
    const UNITS: usize = 4;
    fn copy(job: SharedCopy, bytes: Range<usize>, source: &AtomicU64, sink: &[AtomicU64]) {
        assert_eq!(source.load(Relaxed), job.from as u64);
        for unit in &sink[bytes.start / UNIT..bytes.end.div_ceil(UNIT)] {
            unit.store(unit.load(Relaxed) + job.from as u64, Relaxed);
        }
    }
    model(3, || {
        let (memory, source, sink) = (words(offer::WORDS), words(1), words(UNITS));
        let shared = (memory.clone(), source.clone(), sink.clone());
        let helper = thread::spawn(move || {
            let (memory, source, sink) = shared;
            for budget in [0, usize::MAX] {
                Offer(&memory).help(1, budget, |job, bytes| copy(job, bytes, &source[0], &sink));
            }
        });
        for (from, total, takers) in [(1, 1, 2), (10, 11, offer::MAX_TAKERS / 4)] {
            let (offer, job) = (Offer(&memory), SharedCopy { to: 0, from, len: UNITS * UNIT - 1, takers });
            source[0].store(from as u64, Relaxed);
            offer.open(job);
            offer.work(job, 0, usize::MAX, |bytes| copy(job, bytes, &source[0], &sink));
            until(|| offer.is_over().then_some(()));
            assert!(sink.iter().all(|unit| unit.load(Relaxed) == total));
        }
        helper.join().unwrap();
    });
}

fn doorbell(words: &[AtomicU64]) -> doorbell::Doorbell<'_> {
    doorbell::Doorbell { state: &words[0], watchers: &words[1], offset: &words[2], value: &words[3] }
}

/// The kernel's side of a futex, with no timeout: a sleeper that is never woken is a deadlock, which loom reports.
#[derive(Default)]
struct Futex(Mutex<()>, loom::sync::Condvar);

impl Futex {
    fn wait(&self, word: &AtomicU64, value: u64) {
        let guard = self.0.lock().unwrap();
        if word.load(Relaxed) == value {
            drop(self.1.wait(guard));
        }
    }

    fn wake_if(&self, sleepers: u64) {
        if sleepers & doorbell::ON_FUTEX != 0 {
            drop(self.0.lock());
            self.1.notify_all();
        }
    }
}

/// Sleeps until `flag` is set. `watch` comes before each announcement.
fn sleep_until(flag: &AtomicU64, own: doorbell::Doorbell<'_>, futex: &Futex, watch: impl Fn()) {
    loop {
        watch();
        let announced = own.announce(doorbell::ON_FUTEX);
        if flag.load(Relaxed) == 1 {
            return;
        }
        own.silent_since(announced).into_iter().for_each(|state| futex.wait(own.state, state));
    }
}

#[test]
fn two_sleepers_on_one_doorbell_both_wake() {
    model(3, || {
        let (memory, futex) = (words(5), Arc::new(Futex::default()));
        let sleepers = [(); 2].map(|()| {
            let (memory, futex) = (memory.clone(), futex.clone());
            thread::spawn(move || sleep_until(&memory[4], doorbell(&memory), &futex, || ()))
        });
        memory[4].store(1, Relaxed);
        futex.wake_if(doorbell(&memory).ring());
        sleepers.into_iter().for_each(|sleeper| sleeper.join().unwrap());
    });
}

#[test]
fn a_member_that_sets_its_flag_wakes_the_one_that_watches_it() {
    model(3, || {
        let (memory, futex) = (words(9), Arc::new(Futex::default()));
        let shared = (memory.clone(), futex.clone());
        let sleeper = thread::spawn(move || {
            let (memory, futex) = shared;
            sleep_until(&memory[8], doorbell(&memory[4..]), &futex, || doorbell(&memory).watch(1));
        });
        memory[8].store(1, Relaxed);
        sync::fence(sync::Ordering::SeqCst);
        if doorbell(&memory).take_watchers() == 1 << 1 {
            futex.wake_if(doorbell(&memory[4..]).ring());
        }
        sleeper.join().unwrap();
    });
}
