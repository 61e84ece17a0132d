//! `pgas bench copy`.

use super::Failure;
use super::table::{Cell, Table};
use super::timing::{Effort, between_barriers, median_nanoseconds};
use clap::Args;
use pgas::prelude::*;
use pgas_runtime::support::{Bytes, CopyPolicy, set_copy_policy};
use std::hint::black_box;
use std::time::Duration;

const POLICIES: [(&str, CopyPolicy); 4] = [
    ("none", CopyPolicy::None),
    ("constant", CopyPolicy::Constant(None)),
    ("static", CopyPolicy::Static),
    ("speculative", CopyPolicy::Speculative),
];

/// Compare the copy policies and plain memcpy, by size: PE 0 puts to the last PE of its node, while the others wait
#[derive(Args)]
pub struct CopyBench {
    /// The bytes in one copy
    #[arg(long, value_delimiter = ',', default_value = "16K,128K,512K,1M,4M,16M,64M")]
    sizes: Vec<Bytes>,
}

/// The nanoseconds that PE 0 takes for one `copy`.
fn time(world: &mut Team, mut copy: impl FnMut()) -> f64 {
    median_nanoseconds(world, Effort { batch: Duration::from_millis(5), batches: 5 }, |world, n| {
        between_barriers(world, |world| (0..if world.rank() == 0 { n } else { 0 }).for_each(|_| copy()))
    })
}

impl CopyBench {
    pub fn measure(&self, world: &mut Team) -> Result<Table, Failure> {
        let node = world.split_by_node()?;
        let target = world.broadcast(node.translate(node.size() - 1, world).expect("it is in the world"), 0);
        let mut table = Table::new(world, &[("method", 12), ("source", 8), ("bytes", 10), ("GB/s", 8)]);
        for len in self.sizes.iter().map(|size| size.0.max(1) as usize) {
            let (mut src, mut dst) =
                (world.alloc::<u8>(len, Dist::On(0))?, world.alloc::<u8>(len, Dist::On(target))?);
            world
                .enter(src.as_local())
                .iter_mut()
                .zip((1..=251).cycle())
                .for_each(|(byte, value)| *byte = value);
            let (src, dst) = world.enter((src.as_frozen(), dst.as_window()));
            let (private, mut found) = (src.local().to_vec(), src.local().to_vec());
            let mut report = |method: &str, source: &str, time: f64| {
                let (method, source) = (Cell::Text(method.into()), Cell::Text(source.into()));
                table.print(vec![method, source, Cell::Count(len as u64), Cell::Real(len as f64 / time)]);
            };
            report("memcpy", "private", time(world, || black_box(&mut found).copy_from_slice(&private)));
            for (name, policy) in POLICIES {
                set_copy_policy(world, policy);
                for (source, bytes) in [("private", &private[..]), ("shared", src.local())] {
                    dst.fill(0, bytes.len(), 0);
                    report(name, source, time(world, || dst.put_slice(0, bytes)));
                    dst.get_slice(0, &mut found);
                    assert!(found == private, "wrong result with the policy {name}");
                }
            }
        }
        Ok(table)
    }
}
