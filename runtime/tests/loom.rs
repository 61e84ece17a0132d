//! The shared-memory protocols under every interleaving and every ordering that the memory model allows. Their own
//! source files are compiled here against loom's atomics.

mod sync {
    pub use loom::sync::atomic::{AtomicU64, Ordering};
}

#[path = "../src/team/board.rs"]
mod board;
#[path = "../src/net/ledger.rs"]
mod ledger;
#[path = "../src/copy/offer.rs"]
mod offer;
#[path = "../src/mail/ring.rs"]
mod ring;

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
type Board<'a> = board::Board<'a, 2>;

fn post(boards: [Board<'_>; 2], me: usize, number: u64, known: &mut u64) {
    if let Some(needed) = Board::precondition(number, *known) {
        until(|| boards.iter().all(|board| board.has_posted(needed)).then_some(()));
        *known = needed;
    }
    boards[me].post(number, 10 * number, &[100 * number + me as u64]);
}

fn read(board: Board<'_>, member: usize, number: u64) {
    let mut payload = [0];
    let tag = until(|| board.read(number, &mut payload));
    assert_eq!((tag, payload), (10 * number, [100 * number + member as u64]));
}

/// Runs `member(me, boards, data)` on two threads.
fn on_two_boards(member: fn(usize, [Board<'_>; 2], &[AtomicU64])) {
    model(3, move || {
        let (memory, data) = (words(4 * board::LINE), words(2));
        let run = move |me| member(me, [0, 2].map(|line| board::Board(&memory[line * board::LINE..])), &data);
        let other = run.clone();
        let other = thread::spawn(move || other(1));
        run(0);
        other.join().unwrap();
    });
}

#[test]
fn a_barrier_publishes_earlier_writes_and_carries_its_payload() {
    on_two_boards(|me, boards, data| {
        for number in 1..=3 {
            data[me].store(number, Relaxed);
            post(boards, me, number, &mut (number - 1));
            read(boards[1 - me], 1 - me, number);
            assert!(data[1 - me].load(Relaxed) >= number);
        }
    });
}

#[test]
fn a_sender_of_signals_never_overwrites_one_that_is_unread() {
    on_two_boards(|me, boards, _| {
        let mut known = 0;
        for number in 1..=3 {
            post(boards, me, number, &mut known);
            (me == 1).then(|| read(boards[0], 0, number));
        }
    });
}

#[test]
fn notes_from_two_writers_arrive_whole_in_a_ring_that_wraps() {
    model(2, || {
        let (memory, cells) = (words(4), words(2));
        let with_ring = move |body: &dyn Fn(ring::Ring<'_>, &[AtomicU64])| {
            body(ring::Ring { tail: &memory[0], head: &memory[1], stamps: &memory[2..] }, &cells);
        };
        let push = |ring: &ring::Ring<'_>, cells: &[AtomicU64], len: usize| {
            ring.push(len, |offset| cells[offset / ring::CELL].store(len as u64, Relaxed)).then_some(())
        };
        with_ring(&|ring, cells| push(&ring, cells, 1).unwrap());
        let writers = [2, 4].map(|len| {
            let with_ring = with_ring.clone();
            thread::spawn(move || with_ring(&|ring, cells| until(|| push(&ring, cells, len))))
        });
        with_ring(&|ring, cells| {
            let take = |offset: usize, len| {
                assert_eq!(cells[offset / ring::CELL].load(Relaxed), len as u64);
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
    use ledger::{Flight, Ledger, Role};
    let flight = |pe: usize, role| Flight { pe, range: 0..8, writes: true, role };
    model(3, move || {
        let (ledger, arrived) = (Arc::new(Mutex::new(Ledger::default())), words(2));
        ledger.lock().unwrap().add(flight(0, Role::Detached));
        ledger.lock().unwrap().add(flight(1, Role::Receipt));
        let end = ledger.lock().unwrap().next();
        let (theirs, target) = (ledger.clone(), arrived.clone());
        let other = thread::spawn(move || {
            assert!(theirs.lock().unwrap().blocks(&flight(0, Role::Borrowing)));
            theirs.lock().unwrap().add(flight(2, Role::Borrowing));
            for ticket in [1, 0] {
                target[ticket].store(1, Relaxed);
                theirs.lock().unwrap().remove(ticket as u64).unwrap();
            }
        });
        until(|| ledger.lock().unwrap().among(0..end).next().is_none().then_some(()));
        assert_eq!([arrived[0].load(Relaxed), arrived[1].load(Relaxed)], [1, 1]);
        other.join().unwrap();
    });
}

/// The sender makes two copies in a row, while a helper looks in twice at any moment.
#[test]
fn a_shared_copy_moves_each_block_once_and_no_helper_outlasts_it() {
    use offer::{Job, Offer, UNIT};
    const UNITS: usize = 4;
    fn copy(job: Job, bytes: Range<usize>, source: &AtomicU64, sink: &[AtomicU64]) {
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
            let (offer, job) = (Offer(&memory), Job { to: 0, from, len: UNITS * UNIT - 1, takers });
            source[0].store(from as u64, Relaxed);
            offer.open(job);
            offer.work(job, 0, usize::MAX, |bytes| copy(job, bytes, &source[0], &sink));
            until(|| offer.is_over().then_some(()));
            assert!(sink.iter().all(|unit| unit.load(Relaxed) == total));
        }
        helper.join().unwrap();
    });
}
