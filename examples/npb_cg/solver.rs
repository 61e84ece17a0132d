//! A small sparse solver, written as a library would be: on `&Shared` and a plan, with no barrier.
//!
//! Vectors stay in the local phase throughout. A step talks to its neighbours once, and makes two sums.

use pgas::prelude::*;
use pgas::sparse::Plan;

/// The scalar product of two vectors of one layout. Collective.
pub fn dot(team: &mut Team, x: &Shared<f64>, y: &Shared<f64>) -> f64 {
    let mine = x.local().iter().zip(y.local()).map(|(x, y)| x * y).sum();
    team.all_reduce(mine, |a, b| a + b)
}

/// Replaces each element of `y` with `op` of it and that of `x`. Not collective.
pub fn update(y: &mut Shared<f64>, x: &Shared<f64>, op: impl Fn(f64, f64) -> f64) {
    y.local_mut().iter_mut().zip(x.local()).for_each(|(y, &x)| *y = op(*y, x));
}

/// Compressed sparse rows.
#[derive(Default)]
struct Rows {
    ends: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Rows {
    fn push(&mut self, column: usize, value: f64) {
        self.columns.push(column.try_into().expect("a PE uses fewer than 2^32 columns"));
        self.values.push(value);
    }

    /// Adds the product with `x` to `y`.
    fn add_product(&self, x: &[f64], y: &mut [f64]) {
        let mut start = 0;
        for (y, &end) in y.iter_mut().zip(&self.ends) {
            let row = self.columns[start..end].iter().zip(&self.values[start..end]);
            *y += row.map(|(&column, value)| value * x[column as usize]).sum::<f64>();
            start = end;
        }
    }
}

/// A square matrix whose rows are dealt to the PEs as the elements of its vectors are.
pub struct Matrix {
    /// The entries in the columns that this PE owns, by their offsets in its part.
    near: Rows,
    /// The others, by their positions among the `ghosts`, which the plan fills.
    far: Rows,
    ghosts: Vec<f64>,
    plan: Plan,
}

impl Matrix {
    /// Takes this PE's `rows`, one for each element of its part of `like`, as columns and values. Collective.
    pub fn new(team: &mut Team, like: &Shared<f64>, rows: &[Vec<(usize, f64)>]) -> Self {
        let (layout, me) = (like.layout(), team.rank());
        assert_eq!(rows.len(), layout.part_len(me), "there must be a row for each element of this PE");
        let columns = rows.iter().flatten().map(|&(column, _)| column);
        let mut wanted: Vec<usize> = columns.filter(|&column| layout.owner(column) != me).collect();
        wanted.sort_unstable();
        wanted.dedup();

        let (mut near, mut far) = (Rows::default(), Rows::default());
        for row in rows {
            for &(column, value) in row {
                match layout.locate(column) {
                    (owner, offset) if owner == me => near.push(offset, value),
                    _ => far.push(wanted.partition_point(|&index| index < column), value),
                }
            }
            near.ends.push(near.values.len());
            far.ends.push(far.values.len());
        }
        Self { near, far, ghosts: vec![0.0; wanted.len()], plan: Plan::new(team, layout, &wanted) }
    }

    /// Sets `y` to the product with `x`. Collective.
    pub fn multiply(&mut self, team: &mut Team, x: &Shared<f64>, y: &mut Shared<f64>) {
        let gathering = self.plan.start_gather(team, x.local(), &mut self.ghosts);
        y.local_mut().fill(0.0);
        self.near.add_product(x.local(), y.local_mut());
        gathering.wait();
        self.far.add_product(&self.ghosts, y.local_mut());
    }
}

/// Conjugate gradients, with the vectors that they work on.
pub struct Solver {
    residual: Shared<f64>,
    direction: Shared<f64>,
    product: Shared<f64>,
    /// It stops once the norm of the residual is at most this.
    tolerance: f64,
}

impl Solver {
    /// For vectors with the layout of `like`. Collective.
    pub fn new(team: &mut Team, like: &Shared<f64>, tolerance: f64) -> pgas::Result<Self> {
        let mut vector = || team.alloc(like.len(), like.layout().dist());
        Ok(Self { residual: vector()?, direction: vector()?, product: vector()?, tolerance })
    }

    /// Takes up to `steps` steps from zero toward the solution of `a x = b`, and gives the norm of `b - a x`. The matrix must be
    /// symmetric and definite. Collective.
    pub fn solve(
        &mut self,
        team: &mut Team,
        a: &mut Matrix,
        b: &Shared<f64>,
        x: &mut Shared<f64>,
        steps: usize,
    ) -> f64 {
        let Self { residual: r, direction: p, product: q, tolerance } = self;
        x.local_mut().fill(0.0);
        r.local_mut().copy_from_slice(b.local());
        p.local_mut().copy_from_slice(b.local());
        let mut rho = dot(team, r, r);
        for _ in 0..steps {
            if rho.sqrt() <= *tolerance {
                break;
            }
            a.multiply(team, p, q);
            let alpha = rho / dot(team, p, q);
            update(x, p, |x, p| x + alpha * p);
            update(r, q, |r, q| r - alpha * q);
            let before = std::mem::replace(&mut rho, dot(team, r, r));
            update(p, r, |p, r| r + rho / before * p);
        }
        a.multiply(team, x, q);
        update(q, b, |q, b| b - q);
        dot(team, q, q).sqrt()
    }
}
