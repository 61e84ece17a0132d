//! Fingerprints of this host and this build, and random numbers.

use crate::error::{OrCannot, Result};
use crate::hash::hash_of;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;

/// The same for two processes exactly when they can meet on an abstract socket and call themselves one host.
pub(crate) fn host() -> u64 {
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id").ok();
    hash_of((boot, nix::unistd::gethostname().ok(), std::fs::read_link("/proc/self/ns/net").ok()))
}

/// The same for two processes of one executable. Its first page holds the section sizes and the linker's build id.
pub(crate) fn build() -> Result<u64> {
    let read = || -> std::io::Result<u64> {
        let file = File::open("/proc/self/exe")?;
        let mut head = Vec::with_capacity(4096);
        (&file).take(4096).read_to_end(&mut head)?;
        Ok(hash_of((head, file.metadata()?.len())))
    };
    read().or_cannot("read /proc/self/exe")
}

/// A number that no other process can guess: the standard library keys its hasher from the kernel's generator.
pub(crate) fn random() -> u64 {
    RandomState::new().hash_one(0)
}
