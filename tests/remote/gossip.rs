//! Every call runs exactly once, in order and in its own phase, whatever the calls that handlers make.

use crate::{mix, simulate};
use pgas::Team;
use pgas::remote::__private::serve_by;
use pgas::remote::Calls;
use pgas::sparse::Route;
use pgas_runtime::sim::Sim;

/// A rumour goes to the member `id % size`, which passes up to two on for each of `left` more steps.
fn children(id: u64, left: u8) -> impl Iterator<Item = u64> {
    (1..=if left == 0 { 0 } else { mix(id) % 3 }).map(move |child| mix(id ^ child))
}

/// Most are short, some fill much of a batch, and a few fill several.
fn ballast(id: u64) -> Vec<u8> {
    vec![
        id as u8;
        [40_000, 16_100 + id as usize % 40, 3000].get((id >> 32) as usize % 40).copied().unwrap_or(3)
    ]
}

struct Gossip {
    phase: u64,
    heard: Vec<u64>,
    /// How many calls it has made to each member, and has had from each.
    sent: Vec<u32>,
    received: Vec<u32>,
}

#[pgas::service]
impl Gossip {
    fn tell(&mut self, all: &Calls<Self>, phase: u64, number: u32, id: u64, left: u8, bytes: &[u8]) {
        assert_eq!((phase, number), (self.phase, self.received[all.caller()]));
        assert!(bytes == ballast(id));
        self.received[all.caller()] += 1;
        self.heard.push(id);
        for child in children(id, left) {
            let (target, number) = self.next(child);
            all.on(target).tell(phase, number, child, left - 1, &ballast(child));
        }
    }

    fn count(&self, all: &Calls<Self>) -> u32 {
        self.received[all.caller()]
    }
}

impl Gossip {
    fn next(&mut self, id: u64) -> (usize, u32) {
        let target = id as usize % self.sent.len();
        self.sent[target] += 1;
        (target, self.sent[target] - 1)
    }
}

fn check(team: &mut Team, route: Route, seed: u64, most: u64) {
    const STEPS: u8 = 6;
    let (me, pes) = (team.rank(), team.size());
    let firsts = |phase: u64, pe: usize| {
        let word = mix(seed << 32 | phase << 16 | pe as u64);
        (0..word % (most + 1)).map(move |n| mix(word ^ n))
    };
    let expected = |phase: u64| {
        let mut rumours: Vec<_> = (0..pes).flat_map(|pe| firsts(phase, pe)).map(|id| (id, STEPS)).collect();
        let mut mine = Vec::new();
        while let Some((id, left)) = rumours.pop() {
            rumours.extend(children(id, left).map(|child| (child, left - 1)));
            mine.extend(Some(id).filter(|&id| id as usize % pes == me));
        }
        mine.sort_unstable();
        mine
    };
    let end_phase = |gossip: &mut Gossip| {
        gossip.heard.sort_unstable();
        assert!(std::mem::take(&mut gossip.heard) == expected(gossip.phase), "{route:?}, seed {seed}");
        gossip.phase += 1;
    };
    let spread = |all: &Calls<Gossip>, phase: u64| {
        for id in firsts(phase, me) {
            let (target, number) = all.local(|gossip| gossip.next(id));
            all.on(target).tell(phase, number, id, STEPS, &ballast(id));
            match id >> 61 {
                0 => assert!(all.on(target).count().wait() > number),
                1 => drop(all.on(target).count()),
                2 => all.flush(),
                3 => all.poll(),
                _ => {}
            }
        }
    };
    let mut gossip = Gossip { phase: 0, heard: Vec::new(), sent: vec![0; pes], received: vec![0; pes] };
    serve_by(team, route, &mut gossip, |all| {
        spread(all, 0);
        all.quiesce();
        all.local(end_phase);
        spread(all, 1);
    });
    end_phase(&mut gossip);
    serve_by(team, route, &mut gossip, |all| spread(all, 2));
    end_phase(&mut gossip);
}

#[pgas::test(pes = [1, 5])]
fn on_real_processes(world: &mut Team) -> pgas::Result<()> {
    let mut half = world.split(Some(world.rank() as u32 % 2), -(world.rank() as i64))?.unwrap();
    for (seed, route) in (0..).zip([Route::Direct, Route::TwoHops]) {
        check(world, route, seed, 1000);
        check(&mut half, route, seed, 100);
    }
    Ok(())
}

#[test]
fn with_many_seeds() {
    simulate(0..84, &|world, seed| {
        check(world, [Route::Direct, Route::TwoHops][seed as usize / 7 % 2], seed, 20)
    });
}

#[test]
fn on_up_to_256_pes() {
    for (seed, (pes, per_node)) in (0..).zip([(23, 1), (67, 4), (256, 16)]) {
        Sim::new(pes, per_node, seed).run(|world, _| check(world, Route::Auto, seed, 2)).unwrap();
    }
}
