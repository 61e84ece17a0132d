//! Running a routine beside its baseline, and the table of their ratios.

use criterion::{Criterion, Throughput};
use pgas::Team;
use std::hint::black_box;
use std::time::{Duration, Instant};

pub struct Comparisons {
    /// Only on PE 0.
    criterion: Option<Criterion>,
    rows: Vec<String>,
}

/// A name, and what to time.
pub type Routine<'a> = (&'a str, &'a dyn Fn());

impl Comparisons {
    pub fn new(world: &Team) -> Self {
        let brief = || {
            Criterion::default()
                .warm_up_time(Duration::from_millis(50))
                .measurement_time(Duration::from_millis(200))
                .nresamples(2000)
                .configure_from_args()
        };
        Self { criterion: (world.rank() == 0).then(brief), rows: Vec::new() }
    }

    /// Times two routines that each handle `elements`. The first should take at most `target` times as long.
    pub fn run(&mut self, name: &str, elements: usize, target: f64, routines: [Routine<'_>; 2]) {
        let Some(criterion) = &mut self.criterion else { return };
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(elements as u64));
        // A machine's speed drifts between one benchmark and the next. So each sample times both routines, back to
        // back, and the ratio is taken within it. Criterion is given the time of the one that it asked for.
        let mut samples = Vec::new();
        for (which, (name, _)) in routines.into_iter().enumerate() {
            group.bench_function(name, |bencher| {
                bencher.iter_custom(|rounds| {
                    let times = routines.map(|(_, routine)| time(rounds, routine));
                    samples
                        .push(times.map(|time| 1e9 * time.as_secs_f64() / rounds as f64 / elements as f64));
                    times[which]
                })
            });
        }
        samples.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
        if let Some([ours, baseline]) = samples.get(samples.len() / 2) {
            let ratio = ours / baseline;
            let verdict = if ratio > target { "  over" } else { "" };
            self.rows.push(format!("{name:32}{ours:10.3}{baseline:10.3}{ratio:8.2}{target:8.2}{verdict}"));
        }
    }

    pub fn print(&self) {
        if !self.rows.is_empty() {
            println!(
                "\n{:32}{:>10}{:>10}{:>8}{:>8}",
                "median sample, per element", "ns", "baseline", "ratio", "target"
            );
            println!("{}", self.rows.join("\n"));
        }
    }
}

fn time(rounds: u64, routine: &dyn Fn()) -> Duration {
    let start = Instant::now();
    (0..rounds).for_each(|_| black_box(routine)());
    start.elapsed()
}
