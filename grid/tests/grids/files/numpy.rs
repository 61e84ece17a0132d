//! We read what NumPy writes, and it reads what we write.

use super::{HERE, Scratch, list, npy, simulate};
use pgas::Complex;
use pgas::grid::files::{Array, Element, Npy, record};
use pgas::grid::{Grid, Layout};
use pgas::prelude::*;
use std::ffi::OsStr;
use std::fs;
use std::process::Command;

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct Tag {
    r#type: u16,
    größe: [i16; 1],
    λ: f32,
}
record!(Tag { r#type, größe, λ });

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct Particle {
    position: [f64; 3],
    tags: [Tag; 2],
    id: u64,
}
record!(Particle { id, position, tags });

/// Runs the Python that Debian's NumPy is for, and gives what it prints.
pub fn python(arguments: &[&OsStr]) -> String {
    // Without `-I`, a file beside the script could stand in for a module.
    let output = Command::new("/usr/bin/python3").arg("-I").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn shared<T: Element>(team: &mut Team, shape: &[usize]) -> Box<dyn Array> {
    Box::new(team.alloc::<T>(shape.first().copied().unwrap_or(1), Dist::BlockCyclic(2)).unwrap())
}

fn cube(team: &mut Team, shape: &[usize]) -> Box<dyn Array> {
    Box::new(Grid::<u64, 3>::new(team, &Layout::blocks(team, shape.try_into().unwrap())).unwrap())
}

#[test]
fn a_copy_of_what_numpy_writes_is_what_numpy_would_write() {
    let (scratch, script) = (Scratch::new("numpy"), format!("{HERE}/arrays.py"));
    python(&[script.as_ref(), "write".as_ref(), scratch.0.as_ref()]);
    let names = list(&scratch.0);
    simulate(3, 0, &|world| {
        for name in &names {
            let new = match name.split('-').next().unwrap() {
                "i1" => shared::<i8>,
                "i2" => shared::<i16>,
                "i4" => shared::<i32>,
                "i8" => shared::<i64>,
                "u1" => shared::<u8>,
                "u2" => shared::<u16>,
                "u4" => shared::<u32>,
                "u8" => shared::<usize>,
                "f4" => shared::<f32>,
                "f8" => shared::<f64>,
                "c8" => shared::<Complex<f32>>,
                "c16" => shared::<Complex<f64>>,
                "tensors" => shared::<[[f32; 3]; 5]>,
                "particles" => shared::<Particle>,
                _ => cube,
            };
            let file = Npy::new(scratch.0.join(name)).request_size(150);
            let shape = file.shape(world).unwrap();
            let mut array = new(world, &shape);
            file.load(world, &mut *array).unwrap();
            Npy::new(scratch.0.join(format!("copy-{name}"))).request_size(140).save(world, &*array).unwrap();
        }
    });
    python(&[script.as_ref(), "compare".as_ref(), scratch.0.as_ref()]);
}

#[test]
fn headers_of_python_2_and_of_other_writers_are_read() {
    let scratch = Scratch::new("headers");
    let path = scratch.0.join("a.npy");
    for dict in [
        "{u'descr': u'<u2', u'fortran_order': False, u'shape': (2L,), }   ",
        "{\"shape\":(2,),\"fortran_order\":False,\"descr\":\"=u2\"}",
        " { 'descr' : 'u2' ,\n'fortran_order' : True , 'shape' : ( 2 , ) }",
    ] {
        fs::write(&path, npy(dict, b"\x01\x02\x03\x04 and more")).unwrap();
        simulate(1, 0, &|world| {
            let mut array = world.alloc::<u16>(2, Dist::Blocked).unwrap();
            Npy::new(&path).load(world, &mut array).unwrap();
            assert_eq!(array.local(), [0x0201, 0x0403]);
        });
    }
}
