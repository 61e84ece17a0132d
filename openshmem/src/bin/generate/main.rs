//! Writes the headers and the C entry points into a directory, from the tables and templates in `api/`.
#![forbid(unsafe_code)]

mod table;
mod text;

use std::path::PathBuf;
use std::{env, fs, io};

const SHMEMX: &str = include_str!("../../../api/shmemx.h");

fn main() -> io::Result<()> {
    let [_, include, source]: [PathBuf; 3] =
        (env::args_os().map(PathBuf::from).collect::<Vec<_>>().try_into())
            .map_err(|_| io::Error::other("usage: shmem-generate INCLUDE_DIRECTORY C_FILE"))?;
    let routines = table::routines();
    let shmem = include_str!("../../../api/shmem.h")
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@DECLARATIONS@", &text::declarations(&routines, ""))
        .replace("@COMPLEX@", &text::complex_overloads(&routines, ""))
        .replace("@OVERLOADS@", &text::overloads(&routines))
        .replace("@GENERICS@", &text::generics(&routines));
    let pshmem = include_str!("../../../api/pshmem.h")
        .replace("@DECLARATIONS@", &text::declarations(&routines, "p"))
        .replace("@COMPLEX@", &text::complex_overloads(&routines, "p"));

    fs::create_dir_all(include.join("mpp"))?;
    for (name, header) in [("shmem.h", shmem.as_str()), ("pshmem.h", &pshmem), ("shmemx.h", SHMEMX)] {
        fs::write(include.join(name), header)?;
        fs::write(
            include.join("mpp").join(name),
            format!("/* The deprecated place. */\n#include \"../{name}\"\n"),
        )?;
    }
    let entry_points = include_str!("../../../api/routines.c")
        .replace("@NAMES@", &text::names(&routines))
        .replace("@DEFINITIONS@", &text::definitions(&routines));
    fs::write(source, entry_points)
}
