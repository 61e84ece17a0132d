//! NASA's classes, and the random matrix that they define.

use pgas::Layout;

/// NAS's generator multiplies by this, modulo 2^46.
const MULTIPLIER: u64 = 1_220_703_125;
const MODULUS: u64 = 1 << 46;
const SEED: u64 = 314_159_265;
/// The smallest eigenvalue is at least this, before the shift.
const CONDITION: f64 = 0.1;

pub struct Class {
    pub name: &'static str,
    pub order: usize,
    /// The random entries in each of the vectors that make the matrix.
    pub entries: usize,
    pub shift: f64,
    /// As NASA publishes it.
    pub zeta: f64,
}

pub const CLASSES: [Class; 3] = [
    Class { name: "S", order: 1400, entries: 7, shift: 10.0, zeta: 8.597_177_507_864_8 },
    Class { name: "W", order: 7000, entries: 8, shift: 12.0, zeta: 10.362_595_087_124 },
    Class { name: "A", order: 14_000, entries: 11, shift: 20.0, zeta: 17.130_235_054_029 },
];

impl Class {
    /// The rows of member `me`, as columns and values. The matrix is a weighted sum of the outer products of sparse vectors.
    /// Draws may be rejected, so the generator cannot skip ahead, and every PE makes all the vectors.
    pub fn rows(&self, layout: &Layout, me: usize) -> Vec<Vec<(usize, f64)>> {
        let mut state = SEED;
        let mut draw = || {
            state = state.wrapping_mul(MULTIPLIER) % MODULUS;
            state as f64 / MODULUS as f64
        };
        draw();

        let diagonal = |offset| vec![(layout.global_index(me, offset), CONDITION - self.shift)];
        let mut rows: Vec<_> = (0..layout.part_len(me)).map(diagonal).collect();
        for i in 0..self.order {
            let mut vector: Vec<(usize, f64)> = Vec::new();
            while vector.len() < self.entries {
                let (value, position) = (draw(), (draw() * self.order.next_power_of_two() as f64) as usize);
                if position < self.order && vector.iter().all(|entry| entry.0 != position) {
                    vector.push((position, value));
                }
            }
            vector.retain(|entry| entry.0 != i);
            vector.push((i, 0.5));

            let weight = CONDITION.powf(i as f64 / self.order as f64);
            for &(row, left) in vector.iter().filter(|entry| layout.owner(entry.0) == me) {
                rows[layout.locate(row).1]
                    .extend(vector.iter().map(|&(column, right)| (column, weight * left * right)));
            }
        }
        rows.iter_mut().for_each(add_duplicates);
        rows
    }
}

fn add_duplicates(row: &mut Vec<(usize, f64)>) {
    row.sort_by_key(|entry| entry.0);
    *row = row
        .chunk_by(|a, b| a.0 == b.0)
        .map(|same| (same[0].0, same.iter().map(|entry| entry.1).sum()))
        .collect();
}
