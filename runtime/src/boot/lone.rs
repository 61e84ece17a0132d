//! A job of one PE, with no launcher.

use super::Boot;
use crate::error::Result;
use crate::os::process;

pub(super) struct Lone;

impl Boot for Lone {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn put(&self, _: &str, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn get(&self, _: usize, _: &str) -> Result<Vec<u8>> {
        unreachable!("there is no other PE to hear from")
    }

    fn barrier(&self) -> Result<()> {
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self, status: u8, report: &str) -> ! {
        process::final_report(report);
        process::exit_now(status)
    }
}
