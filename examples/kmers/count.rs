//! The counting. A k-mer is a number with two bits for each base, and it is counted together with its reverse complement.

use super::sequences;
use pgas::prelude::*;
use pgas::remote::DistMap;
use std::io;
use std::path::Path;

/// Reading costs far less than counting. So the file is read this often, and the map holds one share of the k-mers at a time.
const PASSES: u64 = 6;

/// The two bits of each base, in either case, and 4 for any other byte.
const CODES: [u8; 256] = {
    let (mut codes, mut n) = ([4; 256], 0);
    while n < 8 {
        codes[b"ACGTacgt"[n] as usize] = n as u8 % 4;
        n += 1;
    }
    codes
};

/// The number of k-mers, of distinct ones, and of those seen once. Collective.
pub fn count(world: &mut Team, path: &Path, k: u32) -> io::Result<[u64; 3]> {
    let can_read_again = world.broadcast(u8::from(path.is_file()), 0) == 1;
    let passes = if can_read_again { PASSES } else { 1 };
    let (mut counts, mut sums) = (DistMap::<u64, u64>::new(world), [0; 4]);
    for pass in 0..passes {
        let sequences = sequences::open(world, path)?;
        let add = |count: &mut u64, more| *count += more;
        counts.combine(world, add, |counts| {
            // The latest bases, their reverse complement, and how many in a row have been A, C, G or T.
            let (mut window, mut kept) = ((0, 0, 0), [0; 256]);
            sequences.read(|bases, starts_record| {
                let (mut forward, mut reverse, mut run) = if starts_record { (0, 0, 0) } else { window };
                for bases in bases.chunks(kept.len()) {
                    let mut len = 0;
                    for code in bases.iter().map(|&base| u64::from(CODES[usize::from(base)])) {
                        forward = (forward << 2 | code & 3) & ((1 << (2 * k)) - 1);
                        reverse = reverse >> 2 | (!code & 3) << (2 * k - 2);
                        run = if code < 4 { run + 1 } else { 0u64 };
                        // A branch on the k-mer's share could not be predicted.
                        kept[len] = u64::min(forward, reverse);
                        let share = ((kept[len].wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) * passes) >> 32;
                        len += usize::from((run >= k.into()) & (share == pass));
                    }
                    kept[..len].iter().for_each(|&kmer| counts.combine(kmer, 1));
                    sums[3] += len as u64;
                }
                window = (forward, reverse, run);
            })
        })?;
        for (_, &count) in counts.local() {
            sums = [sums[0] + count, sums[1] + 1, sums[2] + u64::from(count == 1), sums[3]];
        }
        counts.clear();
    }
    world.all_reduce_slice(&mut sums, |a, b| a + b);
    let [total, distinct, unique, read] = sums;
    assert_eq!(total, read, "the counts should add up to the k-mers that were read");
    Ok([total, distinct, unique])
}
