//! Random layouts, with requests so short that chunks begin and end anywhere: in the header, in a row and in a number.

use super::{alone, npy};
use crate::model::{Case, Rng, cell_label, odd};
use pgas::grid::files::Npy;
use pgas::grid::ndarray::{Dim, Dimension};
use pgas::grid::{Grid, Layout, Split};
use pgas::prelude::*;
use std::fs;
use std::path::Path;

pub fn check(team: &mut Team, rng: &mut Rng, path: &Path) {
    grids::<1>(team, rng, path);
    grids::<2>(team, rng, path);
    grids::<3>(team, rng, path);
    grids::<4>(team, rng, path);
    shared_arrays(team, rng, path);
}

fn random_requests(rng: &mut Rng, path: &Path) -> Npy {
    let most = [60, 400, 3000][rng.below(3)];
    Npy::new(path).request_size(37 + rng.below(most))
}

/// All indices of a shape, in C order or in Fortran's.
fn indices(shape: &[usize], fortran: bool) -> Vec<Vec<usize>> {
    let longer = |all: Vec<Vec<usize>>, &len| {
        all.iter().flat_map(|index| (0..len).map(move |i| [&index[..], &[i]].concat())).collect()
    };
    let mut all = shape.iter().fold(vec![vec![]], longer);
    if fortran {
        all.sort_by(|a, b| a.iter().rev().cmp(b.iter().rev()));
    }
    all
}

/// The file must hold `item` of each index. Then it is replaced by one in Fortran's order, whose `descr` is big-endian.
fn check_and_reverse(
    team: &mut Team,
    path: &Path,
    descr: &str,
    shape: &[usize],
    item: &dyn Fn(&[usize]) -> Vec<u8>,
) {
    alone(team, &|| {
        let (file, expected) = (
            fs::read(path).unwrap(),
            indices(shape, false).iter().flat_map(|at| item(at)).collect::<Vec<_>>(),
        );
        assert!(file[10 + file[8] as usize..] == expected, "the data of shape {shape:?} differs");
        let data: Vec<u8> = indices(shape, true).iter().flat_map(|at| item(at).into_iter().rev()).collect();
        let shape: String = shape.iter().map(|len| format!("{len},")).collect();
        fs::write(path, npy(&format!("{{'descr':'{descr}','fortran_order':True,'shape':({shape})}}"), &data))
            .unwrap();
    });
}

fn grids<const N: usize>(team: &mut Team, rng: &mut Rng, path: &Path)
where
    Dim<[usize; N]>: Dimension,
{
    let shape = rng.shape::<N>();
    let mut new = |team: &mut Team| {
        let case = Case::random(rng, team.size(), shape);
        let grid = Grid::<u64, N>::with_ghosts(team, &case.layout(team), case.ghosts()).unwrap();
        (grid, case, random_requests(rng, path))
    };
    let (mut grid, _, file) = new(team);
    grid.fill_with(|index| cell_label(index, 0));
    file.save(team, &grid).unwrap();

    for _ in ["C", "Fortran"] {
        let (mut grid, case, file) = new(team);
        assert_eq!(file.shape(team).unwrap(), shape);
        file.load(team, &mut grid).unwrap();
        let expected = case.part(team.rank()).into_iter().map(|index| cell_label(index, 0));
        assert!(grid.local().iter().copied().eq(expected), "{case:?}");
        file.save(team, &grid).unwrap();
        let item = |index: &[usize]| cell_label::<N>(index.try_into().unwrap(), 0).to_le_bytes().to_vec();
        check_and_reverse(team, path, ">u8", &shape, &item);
    }
}

fn shared_arrays(team: &mut Team, rng: &mut Rng, path: &Path) {
    let lens: Vec<usize> = (0..team.size()).map(|_| rng.below(3) * rng.below(40)).collect();
    let parts = team.alloc_parts::<[u8; 3]>(lens[team.rank()]).unwrap().layout();
    let (block, owner) = (Dist::BlockCyclic(1 + rng.below(30)), Dist::On(rng.below(team.size())));
    for (turn, dist) in
        [parts.dist(), Dist::Blocked, Dist::Cyclic, block, owner, parts.dist()].into_iter().enumerate()
    {
        let mut array = team.alloc::<[u8; 3]>(parts.len(), dist).unwrap();
        let expected: Vec<_> = array.layout().owned().map(|(index, _)| odd(index as u64 * 1000)).collect();
        let file = random_requests(rng, path);
        if turn > 0 {
            file.load(team, &mut array).unwrap();
            assert_eq!(array.local(), expected, "{dist:?} in Fortran's order");
        }
        array.local_mut().copy_from_slice(&expected);
        team.enter(array.as_frozen());
        file.save(team, &array).unwrap();
        team.enter(array.as_local()).fill([0; 3]);
        file.load(team, &mut array).unwrap();
        assert_eq!(array.local(), expected, "{dist:?}");
        check_and_reverse(team, path, ">u1", &[parts.len(), 3], &|at| vec![odd(at[0] as u64 * 1000)[at[1]]]);
    }
}

/// A cyclic axis too long for one intersection, and messages long enough for a rendezvous.
pub fn long_axes(team: &mut Team, path: &Path) {
    let (shape, file) = ([2, 70_001], Npy::new(path).request_size(1 << 19));
    let mut grids =
        [[Split::Whole, Split::Cyclic(1)], [Split::Blocks, Split::Whole], [Split::Whole, Split::Cyclic(2)]]
            .map(|splits| Grid::<u64, 2>::new(team, &Layout::new(team, shape, splits)).unwrap());
    grids[0].fill_with(|[i, j]| (i * shape[1] + j) as u64);
    for next in 1..3 {
        file.save(team, &grids[next - 1]).unwrap();
        let expected = (0..2 * shape[1] as u64).flat_map(u64::to_le_bytes);
        alone(team, &|| assert!(fs::read(path).unwrap()[128..].iter().copied().eq(expected.clone())));
        file.load(team, &mut grids[next]).unwrap();
    }
    assert!(
        grids[2].indices().zip(grids[2].local()).all(|([i, j], &cell)| cell == (i * shape[1] + j) as u64)
    );
}
