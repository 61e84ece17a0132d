//! The source lines of calls.
//!
//! Rust's calls carry theirs. For a call from C there is only a return address, which binutils' `addr2line` looks up in the
//! debug information. That takes a process, so it is left to the one PE that prints.
#![allow(unsafe_code)]

use crate::site::Origin;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

/// The most addresses on one command line.
const BATCH: usize = 4096;

/// A name that means the same on every PE: `src/main.rs:12`, or `/path/program+0x1234` for [`resolve`] to finish.
pub(crate) fn name(origin: Origin) -> String {
    match origin {
        Origin::Rust(at) => format!("{}:{}", at.file(), at.line()),
        Origin::Foreign(0) => String::new(),
        // The instruction that a call returns to may belong to the next line.
        Origin::Foreign(address) => {
            in_object(address.wrapping_sub(1)).unwrap_or_else(|| format!("{address:#x}"))
        }
    }
}

fn in_object(address: usize) -> Option<String> {
    /// The start of glibc's `link_map`.
    #[repr(C)]
    struct Object {
        bias: usize,
        path: *const c_char,
    }
    const RTLD_DL_LINKMAP: c_int = 2;
    let (mut symbol, mut object) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: the address is only compared. On success `object` is the loader's record of an object that is loaded,
    // whose path is a C string.
    let (bias, path) = unsafe {
        (libc::dladdr1(address as *const _, symbol.as_mut_ptr(), &mut object, RTLD_DL_LINKMAP) != 0)
            .then_some(())?;
        let object = object.cast::<Object>().as_ref()?;
        (object.bias, CStr::from_ptr(object.path).to_string_lossy().into_owned())
    };
    let path = if path.is_empty() { std::env::current_exe().ok()?.to_string_lossy().into() } else { path };
    Some(format!("{path}+{:#x}", address.wrapping_sub(bias)))
}

/// Turns the [names](name) of calls from C into `program.c:12`. One with no debug information becomes `program+0x1234`.
pub(crate) fn resolve(names: &mut [String]) {
    let mut objects: BTreeMap<String, Vec<(usize, u64)>> = BTreeMap::new();
    for (index, name) in names.iter().enumerate() {
        let Some((object, offset)) = name.rsplit_once("+0x") else { continue };
        let offset = u64::from_str_radix(offset, 16).ok().map(|offset| (index, offset));
        objects.entry(object.to_owned()).or_default().extend(offset);
    }
    for (object, calls) in &objects {
        let short = Path::new(object).file_name().unwrap_or_default().to_string_lossy();
        for calls in calls.chunks(BATCH) {
            let output = run_addr2line(object, calls.iter().map(|call| call.1)).unwrap_or_default();
            let mut lines = program_lines(&output);
            for &(index, offset) in calls {
                names[index] = lines.next().flatten().map_or_else(|| format!("{short}+{offset:#x}"), shorten);
            }
        }
    }
}

fn run_addr2line(object: &str, offsets: impl Iterator<Item = u64>) -> Option<String> {
    let mut command = Command::new("addr2line");
    output_of(command.args(["-a", "-i", "-e", object]).args(offsets.map(|offset| format!("{offset:#x}"))))
}

pub(super) fn output_of(command: &mut Command) -> Option<String> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let mut output = Vec::new();
    child.stdout.take()?.read_to_end(&mut output).ok()?;
    // It fails in a program that ignores SIGCHLD or reaps every child.
    let _ = child.wait();
    Some(String::from_utf8_lossy(&output).into())
}

/// The output has each address, and under it the lines that were inlined there, innermost first. Gives for each address the
/// innermost line that is not in our headers or the system's.
fn program_lines(output: &str) -> impl Iterator<Item = Option<&str>> {
    let known = |line: &&str| {
        line.rsplit_once(':')
            .is_some_and(|(file, number)| file != "??" && number.parse::<u32>().is_ok_and(|line| line > 0))
    };
    let is_own = |line: &&str| {
        !["/shmem.h:", "/pshmem.h:", "/usr/include/"].iter().any(|header| line.contains(header))
    };
    output.split("\n0x").map(move |address| {
        let lines = address.lines().skip(1).filter_map(|line| line.split(" (discriminator").next());
        lines.clone().filter(known).find(is_own).or(lines.filter(known).last())
    })
}

/// Leaves out the working directory, as Rust's own locations do.
fn shorten(line: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let relative = Path::new(line).strip_prefix(&here).ok().filter(|_| here.parent().is_some());
    relative.map_or(line.into(), |relative| relative.to_string_lossy().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_line_of_the_program_is_chosen() {
        let output = "0x11\n/p/include/shmem.h:90\n/a/b.c:7 (discriminator 2)\n/a/b.c:30\n0x12\n??:?\n0x13\nb.c:?\n\
                      0x14\n/usr/include/x.h:3\n";
        let expected = [Some("/a/b.c:7"), None, None, Some("/usr/include/x.h:3")];
        assert_eq!(program_lines(output).collect::<Vec<_>>(), expected);
    }
}
