//! Random programs, and their races by a search in the graph of happens-before. The C library's tests use this file too.
//!
//! Each step has two nodes: its call returns, and it takes effect. The edges are the guide's table, or OpenSHMEM's rules.

use std::collections::BTreeSet;
use std::fmt;

pub const PES: usize = 3;
pub const MAX_STEPS: usize = 64;
/// A program has so many accesses, and runs each from a line of its own.
pub const LINES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Put,
    Get,
    PutSignal,
    /// Only in C, on the PE's own memory.
    Store,
    Load,
    Fence,
    Quiet,
    QuietToward,
    /// Sets a flag, and waits for one.
    Tell,
    Wait,
    /// All PEs make these. `Sync` completes nothing.
    Barrier,
    Sync,
}
use Op::*;

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub pe: usize,
    pub op: Op,
    pub target: usize,
    pub element: usize,
    /// `LINES` unless it is an access.
    pub line: usize,
    /// The position of the step that sets the flag.
    pub flag: usize,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pe, op, target, element, line, flag } = self;
        write!(f, "{pe} {op:?} {target} {element} {line} {flag}")
    }
}

/// The steps of all PEs, in an order in which they can run.
pub struct Program {
    pub steps: Vec<Step>,
    is_c: bool,
}

impl Program {
    pub fn new(seed: u64, is_c: bool) -> Self {
        let mut state = seed;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) as usize % bound
        };
        let (mut steps, mut lines, mut unheard) = (Vec::<Step>::new(), 0, Vec::new());
        while lines < LINES && steps.len() < MAX_STEPS {
            // A PE mostly goes on, and a flag is mostly waited for soon, so that many accesses are ordered.
            let pe = steps.last().filter(|_| below(8) > 0).map_or(below(PES), |step| step.pe);
            let ops =
                [Put, Put, Get, Get, PutSignal, Fence, Fence, Fence, Quiet, QuietToward, Tell, Tell, Tell];
            let op = match below(16) {
                _ if !unheard.is_empty() && below(3) > 0 => Wait,
                0 => [Barrier, Sync, Sync, Sync][below(4)],
                1 | 2 if is_c => [Store, Load][below(2)],
                _ => ops[below(ops.len())],
            };
            let (target, flag) = ([below(PES), 1][below(2)], steps.len());
            let mut step = Step { pe, op, target, element: below(4) / 3, line: LINES, flag };
            match op {
                Wait => {
                    let flag: usize = unheard.swap_remove(below(unheard.len()));
                    step = Step { pe: steps[flag].target, flag, ..step };
                }
                Store | Load => step.target = pe,
                Tell | PutSignal => unheard.push(flag),
                _ => {}
            }
            if matches!(op, Put | Get | PutSignal | Store | Load) {
                (step.line, lines) = (lines, lines + 1);
            }
            steps.push(step);
        }
        Self { steps, is_c }
    }

    /// The pairs of lines that race, and the number of those that conflict and are ordered.
    pub fn races(&self) -> (BTreeSet<[usize; 2]>, usize) {
        let (edges, mut races, mut ordered) = (self.edges(), BTreeSet::new(), 0);
        let accesses = || self.steps.iter().enumerate().filter(|(_, step)| step.line < LINES);
        for ((i, a), (j, b)) in accesses().flat_map(|a| accesses().map(move |b| (a, b))) {
            let writes = |step: &Step| !matches!(step.op, Get | Load);
            if i < j && (a.target, a.element) == (b.target, b.element) && (writes(a) || writes(b)) {
                let (a_effect, b_effect) = (Node::Effect(i, a.pe), Node::Effect(j, b.pe));
                let paths = [(a_effect, b_effect), (a_effect, Node::Delivery(j)), (b_effect, a_effect)];
                match paths.into_iter().any(|(from, to)| reaches(&edges, from, to)) {
                    true => ordered += 1,
                    false => _ = races.insert([a.line, b.line]),
                }
            }
        }
        (races, ordered)
    }

    fn edges(&self) -> Vec<(Node, Node)> {
        let mut edges = Vec::new();
        for pe in 0..PES {
            let is_mine = |(_, step): &(usize, &Step)| step.pe == pe || matches!(step.op, Barrier | Sync);
            let mine: Vec<(usize, &Step)> = self.steps.iter().enumerate().filter(is_mine).collect();
            for (position, &(j, step)) in mine.iter().enumerate() {
                let (effect, signal, returned) = (Node::Effect(j, pe), Node::Signal(j), Node::Return(j, pe));
                if let Some(before) = position.checked_sub(1).map(|before| Node::Return(mine[before].0, pe)) {
                    edges.extend([(before, effect), (before, returned)]);
                }
                match step.op {
                    Put => {}
                    PutSignal | Tell => edges.push((effect, signal)),
                    Wait => edges.push((Node::Signal(step.flag), returned)),
                    Barrier | Sync => edges.extend((0..PES).map(|other| (Node::Effect(j, other), returned))),
                    _ => edges.push((effect, returned)),
                }
                for (earlier, &(i, old)) in mine[..position].iter().enumerate() {
                    let is_fenced = mine[earlier..position].iter().any(|(_, step)| step.op == Fence);
                    let is_write = matches!(step.op, Put | PutSignal | Tell | Store);
                    let is_on_one_element = old.line < LINES
                        && step.line < LINES
                        && (old.target, old.element) == (step.target, step.element);
                    let is_covered = match step.op {
                        Quiet | Barrier => true,
                        QuietToward => old.target == step.target,
                        _ if self.is_c => is_fenced && is_write && old.target == step.target,
                        _ => is_fenced && (is_write || step.op == Sync),
                    };
                    if matches!(old.op, Put | PutSignal | Tell) && is_covered {
                        // A fence delays a store's delivery, and not its return, so it completes nothing.
                        let later = if step.op == Store { Node::Delivery(j) } else { effect };
                        edges.extend([(Node::Effect(i, pe), later), (Node::Signal(i), later)]);
                    } else if is_on_one_element && !self.is_c {
                        edges.push((Node::Effect(i, pe), effect));
                    }
                }
            }
        }
        edges
    }
}

/// Of the step at a position, on a PE.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Node {
    Return(usize, usize),
    Effect(usize, usize),
    Signal(usize),
    Delivery(usize),
}

fn reaches(edges: &[(Node, Node)], from: Node, to: Node) -> bool {
    let (mut seen, mut open) = (BTreeSet::new(), vec![from]);
    while let Some(node) = open.pop() {
        open.extend(edges.iter().filter(|edge| edge.0 == node && seen.insert(edge.1)).map(|edge| edge.1));
    }
    seen.contains(&to)
}

/// Compares `seeds` programs with what `run` reports for each, where the first access is at `first_line`.
pub fn compare(seeds: u64, is_c: bool, first_line: usize, run: impl Fn(&Program, u64) -> String) {
    let (mut racy, mut ordered) = (0, 0);
    for seed in 0..seeds {
        let program = Program::new(seed, is_c);
        let (report, (races, others)) = (run(&program, seed), program.races());
        let line = |place: &String| place.rsplit(':').next().unwrap().parse::<usize>().unwrap() - first_line;
        let pair = |places: &super::reports::Places| {
            [places.iter().map(line).min().unwrap(), places.iter().map(line).max().unwrap()]
        };
        let found: BTreeSet<_> = super::reports::reports(&report).keys().map(pair).collect();
        let listing: Vec<String> = program.steps.iter().map(Step::to_string).collect();
        assert_eq!(found, races, "seed {seed}: {listing:#?}\n{report}");
        (racy, ordered) = (racy + races.len(), ordered + others);
    }
    assert!(racy.min(ordered) as u64 >= seeds, "too few of one kind: {racy} races, {ordered} ordered pairs");
}
