//! One launched process, and its socket to the launcher.

use super::Launch;
use super::inlet::Inlet;
use crate::boot::{Line, MAX_VALUE};
use crate::os::process;
use nix::sys::socket::{MsgFlags, send};
use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitStatus, Stdio};

pub(super) struct Child {
    process: std::process::Child,
    status: Option<ExitStatus>,
    socket: Inlet,
    /// The start of a request whose end has not come.
    partial: Vec<u8>,
}

impl Child {
    /// `outputs` are its standard output and error, or one pipe for both.
    pub fn spawn(launch: &Launch, pe: usize, cpus: &[usize], outputs: &[PipeWriter]) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = Command::new(&launch.program);
        command
            .args(&launch.args)
            .envs(launch.env.iter().cloned())
            .env("PMI_FD", theirs.as_raw_fd().to_string())
            .env("PMI_RANK", pe.to_string())
            .env("PMI_SIZE", launch.pes.to_string())
            .stdin(if pe == 0 { Stdio::inherit() } else { Stdio::null() })
            .stdout(outputs[0].try_clone()?)
            .stderr(outputs[outputs.len() - 1].try_clone()?);
        process::prepare_child(&mut command, theirs.as_raw_fd(), cpus);
        Ok(Self { socket: Inlet::new(socket)?, process: command.spawn()?, status: None, partial: Vec::new() })
    }

    /// Its socket, while that is open.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.socket.file().map(AsFd::as_fd)
    }

    /// The requests that have come, without any stray bytes that were written before them.
    pub fn requests(&mut self) -> Vec<Line> {
        self.partial.extend(self.socket.read());
        let whole = self.partial.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let request = |line: &str| Some(Line(line[line.rfind("cmd=")?..].to_owned()));
        let requests = String::from_utf8_lossy(&self.partial[..whole]).lines().filter_map(request).collect();
        self.partial.drain(..whole.max(self.partial.len().saturating_sub(4 * MAX_VALUE)));
        requests
    }

    /// A PE that cannot take its reply is dead, which `reap` will find.
    pub fn reply(&self, line: &str) {
        if let Some(socket) = self.descriptor() {
            let _ = send(socket.as_raw_fd(), format!("{line}\n").as_bytes(), MsgFlags::MSG_NOSIGNAL);
        }
    }

    /// Its status, the first time that it is found to have exited.
    pub fn reap(&mut self) -> Option<ExitStatus> {
        if self.status.is_some() {
            return None;
        }
        self.status = self.process.try_wait().ok().flatten();
        self.status
    }

    pub fn status(&self) -> Option<ExitStatus> {
        self.status
    }

    /// Its process id, until it is reaped and the id may be another's.
    pub fn id(&self) -> Option<u32> {
        self.status.is_none().then(|| self.process.id())
    }

    pub fn is_exiting(&self) -> bool {
        self.status.is_none() && self.descriptor().is_none()
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
    }

    pub fn wait(&mut self) {
        let _ = self.process.wait();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        self.wait();
    }
}
