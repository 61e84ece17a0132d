//! A bad file gives every member the same error, with its name and the cause, and the array stays as it was.

use super::{Scratch, alone, expect_error, list, npy, simulate};
use pgas::grid::files::Npy;
use pgas::grid::{Edge, Ghosts, Grid, Layout};
use pgas::prelude::*;
use pgas_runtime::sim::Sim;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

fn of(descr: &str, shape: &str) -> Vec<u8> {
    npy(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}"), &[0; 96])
}

pub fn check(team: &mut Team, directory: &Path) {
    let good = of("'<u8'", "(4, 3)");
    let contents = [
        (vec![], "it is empty"),
        (b"1,2,3\n4,5,6\n".to_vec(), "not a .npy file: it begins with \"1,2,3\\n"),
        (b"PK\x03\x04".to_vec(), "a zip archive"),
        (good[..4].to_vec(), "ends within its header"),
        (good[..9].to_vec(), "ends within its header"),
        (good[..40].to_vec(), "ends within its header"),
        (good[..good.len() - 1].to_vec(), "cut short: it has 165 bytes, and its shape (4, 3) needs 166"),
        (b"\x93NUMPY\x04\x00\x00\x00".to_vec(), "version 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "header claims 4294967295 bytes"),
        ([&good[..69], b"\r", &good[69..]].concat(), "line ends have been changed to CRLF"),
        (npy("{'descr': '<u8', 'shape': (4, 3)}", &[0; 96]), "is not a dict of"),
        (npy(&"[".repeat(60_000), &[]), "is not a dict of"),
        (of("'<u8'", "(-4, 3)"), "is not a dict of"),
        (of("'<f8'", "(4, 3)"), "its elements are f64 ('<f8'), and the array's are u64 ('<u8')"),
        (of("'>u4'", "(4, 3)"), "its elements are u32 ('>u4')"),
        (of("[('x', '<u8')]", "(4, 3)"), "its elements are [('x', '<u8')]"),
        (of("'|O'", "(4, 3)"), "pickled"),
        (of("'<U2'", "(4, 3)"), "'<U2', and not numbers"),
        (of("'<u8'", "(3, 4)"), "its shape is (3, 4), and the array's is (4, 3)"),
        (of("'<u8'", "(12,)"), "its shape is (12,)"),
        (of("'<u8'", "(1000000, 1000000)"), "needs 8000000000082 (7.3 TiB)"),
        (of("'<u8'", "(4294967296, 4294967296)"), "larger than any array"),
        (of("'<u8'", "(0, 99999999999999999999999)"), "larger than any array"),
        (of("'<u999999999999999999'", "(4, 3)"), "larger than any array"),
    ];
    let mut grid = Grid::<u64, 2>::new(team, &Layout::blocks(team, [4, 3])).unwrap();
    grid.local_mut().fill(7);
    let mut refuse = |team: &mut Team, path: &Path, cause| {
        let result = Npy::new(path).load(team, &mut grid);
        expect_error(team, result, &[&format!("cannot load {}: ", path.display()), cause]);
    };
    let path = directory.join("bad.npy");
    refuse(team, &path, "No such file");
    refuse(team, directory, "it is a directory");
    refuse(team, "/dev/null".as_ref(), "not a regular file");
    for (bytes, cause) in contents {
        alone(team, &|| fs::write(&path, &bytes).unwrap());
        refuse(team, &path, cause);
    }
    assert!(grid.local().iter().all(|&cell| cell == 7));

    let targets = [
        (&*directory.join("none/a.npy"), "No such file"),
        (directory, "is a directory"),
        ("/dev/null".as_ref(), "not a regular file"),
    ];
    for (path, cause) in targets {
        for result in [Npy::new(path).check_writable(team), Npy::new(path).save(team, &grid)] {
            expect_error(team, result, &[&format!("cannot save {}: ", path.display()), cause]);
        }
    }
    let before = (list(directory), fs::read(&path).unwrap());
    team.barrier();
    [&path, &directory.join("new.npy")]
        .into_iter()
        .for_each(|path| Npy::new(path).check_writable(team).unwrap());
    assert_eq!((list(directory), fs::read(&path).unwrap()), before, "checking has changed a file");
    team.barrier();
}

#[test]
fn a_save_keeps_the_link_to_a_file_and_its_permissions() {
    let scratch = Scratch::new("link");
    let (file, link) = (scratch.0.join("file"), scratch.0.join("link"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
    symlink("file", &link).unwrap();
    simulate(2, 0, &|world| {
        let array = world.alloc::<u8>(10, Dist::Blocked).unwrap();
        Npy::new(&link).save(world, &array).unwrap();
    });
    let found = fs::metadata(&file).unwrap();
    assert_eq!((found.len(), found.permissions().mode() & 0o777), (138, 0o600));
    assert!(link.is_symlink() && list(&scratch.0).len() == 2);
}

#[test]
fn mistakes_of_the_program_end_the_job() {
    type Mistake = fn(&mut Team, &mut Grid<u64, 2>, &Path);
    let mistakes: [(Mistake, &str); 3] = [
        (|team, grid, path| _ = Npy::new(path.join(team.rank().to_string())).save(team, grid), "Npy::save"),
        (
            |team, grid, path| _ = Npy::new(path).save(&mut team.split(Some(0), 0).unwrap().unwrap(), grid),
            "another team",
        ),
        (
            |team, grid, path| {
                let file = Npy::new(path.join("a.npy"));
                file.save(team, grid).and_then(|()| file.load(team, grid)).unwrap();
                grid.ghosted();
            },
            "the ghosts are older than the write at grid/tests/grids/files/bad_files.rs",
        ),
    ];
    let scratch = Scratch::new("mistakes");
    for (mistake, expected) in mistakes {
        let job = Sim::new(2, 1, 0).run(|world, _| {
            let layout = Layout::blocks(world, [8, 8]);
            let mut grid = Grid::with_ghosts(world, &layout, Ghosts::new(1, Edge::Periodic)).unwrap();
            mistake(world, &mut grid, &scratch.0);
        });
        let cause = job.expect_err(expected).cause;
        assert!(cause.contains(expected), "expected {expected:?} in: {cause}");
    }
}
