//! The kinds of argument, result, caller and wait.

use crate::simulate;
use pgas::prelude::*;
use pgas::remote::{self, Calls, Sender};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Point,
    Named(String, BTreeMap<i8, Vec<f32>>),
}

/// A service may borrow, and be generic.
struct Shelf<'a, T> {
    items: &'a mut Vec<T>,
    knocks: usize,
}

#[pgas::service]
impl<T: remote::Value + Clone> Shelf<'_, T> {
    const LIMIT: usize = 1000;

    fn is_full(len: usize) -> bool {
        len >= Self::LIMIT
    }

    fn put(&mut self, item: &T, more: &[T]) {
        assert!(!Self::is_full(self.items.len()));
        self.items.push(item.clone());
        self.items.extend_from_slice(more);
    }

    fn items(&self) -> Vec<T> {
        self.items.clone()
    }

    fn knock(&mut self) {
        self.knocks += 1;
    }

    fn knock_back(&self, all: &Calls<Self>) -> () {
        all.on(all.caller()).knock();
    }

    fn echo(
        &self,
        (a, b): (u8, i64),
        writer: f64,
        calls: &str,
        mut bytes: Vec<u8>,
    ) -> (u8, i64, f64, String, Vec<u8>) {
        bytes.reverse();
        (a, b, writer, calls.to_owned(), bytes)
    }

    fn rank(&self, all: &Calls<Self>) -> usize {
        all.rank()
    }

    #[cfg(any())]
    fn absent(&self, _: NoSuchType) {}
}

fn check_calls(team: &mut Team, longest: usize) {
    let (me, pes, mut items) = (team.rank(), team.size(), Vec::new());
    let shapes =
        |pe: usize| [Shape::Named(format!("é{pe}"), [(-1, vec![0.5; 100 * pe])].into()), Shape::Point];
    let mut shelf = Shelf { items: &mut items, knocks: 0 };
    let result = remote::serve(team, &mut shelf, |all| {
        let next = all.on((me + 1) % pes);
        next.put(&shapes(me)[0], &shapes(me)[1..]);
        assert_eq!(next.items().wait(), shapes(me));
        // The lengths at which a frame's header grows, and at which a call needs a second batch.
        for len in (220..260).chain(16_085..16_125).chain([0, longest]) {
            let bytes: Vec<u8> = (0..len).map(|n| (n % 251) as u8).collect();
            let (a, b, c, text, reversed) = next.echo((255, i64::MIN), -0.25, "größe", bytes.clone()).wait();
            assert!((a, b, c, &*text) == (255, i64::MIN, -0.25, "größe") && reversed.iter().rev().eq(&bytes));
        }

        // What a handler calls comes before its reply.
        next.knock_back().wait();
        assert_eq!(all.local(|shelf| shelf.knocks), 1);
        assert_eq!(all.all_reduce(me + 1, |a, b| a + b), pes * (pes + 1) / 2);
        (0..3).for_each(|_| all.on_all().knock());
        all.wait_until(|shelf| shelf.knocks == 1 + 3 * pes);

        let replies: Vec<_> = (0..5000).map(|n| all.on(n % pes).rank()).collect();
        assert!(replies.into_iter().enumerate().rev().all(|(n, reply)| reply.wait() == n % pes));
        assert!(all.on_all().rank().wait().into_iter().eq(0..pes));
        let ranks = all.block_on(async { (next.rank().await, all.on_all().rank().await) });
        assert_eq!(ranks, ((me + 1) % pes, Vec::from_iter(0..pes)));

        // Another executor, which only polls.
        let (mut reply, mut context) = (pin!(next.rank()), Context::from_waker(Waker::noop()));
        let mut polls = std::iter::repeat_with(|| reply.as_mut().poll(&mut context));
        assert_eq!(polls.find(Poll::is_ready), Some(Poll::Ready((me + 1) % pes)));
        me
    });
    assert!(result == me && items == shapes((me + pes - 1) % pes));
}

#[test]
fn values_of_every_kind_and_size_go_and_come_back_on_a_hostile_network() {
    simulate(0..7, &|world, _| check_calls(world, 300_000));
}

struct Tally(Vec<[u32; 3]>);

#[pgas::service]
impl Tally {
    fn add(&mut self, all: &Calls<Self>, thread: usize, number: u32) {
        assert_eq!(std::mem::replace(&mut self.0[all.caller()][thread], number + 1), number);
    }

    fn get(&self, all: &Calls<Self>, thread: usize) -> u32 {
        self.0[all.caller()][thread]
    }
}

fn check_threads(team: &mut Team) {
    const EACH: u32 = 20_000;
    let (pes, mut tally) = (team.size(), Tally(vec![[0; 3]; team.size()]));
    let work = |thread: usize, sender: Sender<Tally>| {
        for number in 0..EACH {
            sender.on_all().add(thread, number);
            match number % 4000 {
                0 => assert_eq!(sender.on(number as usize % pes).get(thread).wait(), number + 1),
                1 => drop(sender.on(0).get(thread)),
                2 => assert_eq!(sender.on_all().get(thread).wait(), vec![number + 1; pes]),
                3 => {
                    let (mut reply, mut context) =
                        (sender.on(0).get(thread), Context::from_waker(Waker::noop()));
                    while Pin::new(&mut reply).poll(&mut context).is_pending() {
                        std::thread::sleep(Duration::from_micros(200));
                    }
                }
                _ => {}
            }
        }
    };
    remote::serve(team, &mut tally, |all| {
        all.with_sender(|sender| {
            std::thread::scope(|threads| {
                for (thread, sender) in (0..3).zip(std::iter::repeat(sender)) {
                    threads.spawn(move || work(thread, sender));
                }
            });
        });
        // A future that another thread wakes ends the sleep of `block_on`.
        let is_done = AtomicBool::new(false);
        std::thread::scope(|threads| {
            all.block_on(std::future::poll_fn(|context| {
                let (waker, is_done) = (context.waker().clone(), &is_done);
                if is_done.load(SeqCst) {
                    return Poll::Ready(());
                }
                threads.spawn(move || {
                    std::thread::sleep(Duration::from_millis(20));
                    is_done.store(true, SeqCst);
                    waker.wake();
                });
                Poll::Pending
            }));
        });
    });
    assert_eq!(tally.0, vec![[EACH; 3]; pes]);
}

#[pgas::test(pes = 3)]
fn calls_work_from_the_body_and_from_threads(world: &mut Team) {
    check_calls(world, 3 << 20);
    check_threads(world);
}

/// It does not compile if the unused proxy of `total` counts as dead code.
#[deny(dead_code)]
#[pgas::test(pes = [3], on = [one_node])]
fn a_method_may_be_called_only_locally(world: &mut Team) {
    struct Sum(usize);

    #[pgas::service]
    impl Sum {
        fn add(&mut self, term: usize) {
            self.0 += term;
        }

        fn total(&self) -> usize {
            self.0
        }
    }

    let mut sum = Sum(0);
    pgas::remote::serve(world, &mut sum, |all| all.on_all().add(2));
    assert_eq!(sum.total(), 2 * world.size());
}
