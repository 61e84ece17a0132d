//! The progress bar.

use pgas::logp::Progress;
use pgas_runtime::support::Bytes;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const WIDTH: usize = 30;
/// Drawing wakes the terminal, which competes with the measurement.
const PAUSE: Duration = Duration::from_millis(50);
const ERASE: &str = "\r\x1b[K";

/// A line on the terminal, which is erased on drop.
pub struct Bar {
    terminal: File,
    drawn: Option<Instant>,
}

impl Bar {
    /// `None` unless standard error goes to a terminal. A PE's goes through a pipe to its launcher, which passes on only
    /// whole lines, so the bar is drawn on the launcher's.
    pub fn open() -> Option<Self> {
        let process = match std::io::stderr().is_terminal() {
            true => std::process::id(),
            false => std::os::unix::process::parent_id(),
        };
        let device = std::fs::read_link(format!("/proc/{process}/fd/2"))
            .ok()
            .filter(|path| path.starts_with("/dev"))?;
        let terminal = File::options().write(true).open(device).ok().filter(File::is_terminal)?;
        Some(Self { terminal, drawn: None })
    }

    pub fn draw(&mut self, progress: Progress) {
        if self.drawn.is_none_or(|drawn| drawn.elapsed() >= PAUSE) {
            let full = "#".repeat((progress.done * WIDTH as f64) as usize);
            let (percent, size) = (100.0 * progress.done, Bytes(progress.row.bytes as u64));
            let _ = self
                .terminal
                .write_all(format!("{ERASE}[{full:-<WIDTH$}] {percent:3.0}%  {size}").as_bytes());
            self.drawn = Some(Instant::now());
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        let _ = self.terminal.write_all(ERASE.as_bytes());
    }
}
