//! The progress bar.

use std::fmt::Display;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const WIDTH: usize = 30;
/// Drawing wakes the terminal, which competes with the work.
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
        let device = match std::fs::read_link("/proc/self/fd/2").ok()? {
            path if path.is_absolute() => path,
            _pipe => {
                std::fs::read_link(format!("/proc/{}/fd/2", std::os::unix::process::parent_id())).ok()?
            }
        };
        let device = Some(device).filter(|path| path.starts_with("/dev"))?;
        let terminal = File::options().write(true).open(device).ok().filter(File::is_terminal)?;
        Some(Self { terminal, drawn: None })
    }

    /// Shows the fraction that is `done`, with `label` after it.
    pub fn draw(&mut self, done: f64, label: impl Display) {
        if self.drawn.is_none_or(|drawn| drawn.elapsed() >= PAUSE) {
            let (full, percent) = ("#".repeat((done * WIDTH as f64) as usize), 100.0 * done);
            let _ = self
                .terminal
                .write_all(format!("{ERASE}[{full:-<WIDTH$}] {percent:3.0}%  {label}").as_bytes());
            self.drawn = Some(Instant::now());
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        let _ = self.terminal.write_all(ERASE.as_bytes());
    }
}
