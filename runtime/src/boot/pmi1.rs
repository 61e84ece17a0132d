//! The client side of PMI-1: lines of `name=value` fields on an inherited socket.

use super::{Boot, variable};
use crate::error::{Error, OrCannot, Result};
use crate::os::process;
use crate::sync::Mutex;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// The longest value that every PMI-1 server stores.
pub(crate) const MAX_VALUE: usize = 1024;

/// One request or reply.
pub(crate) struct Line(pub String);

impl Line {
    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.split_whitespace().find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
    }
}

pub(super) struct Pmi1 {
    rank: usize,
    size: usize,
    socket: UnixStream,
    replies: Mutex<BufReader<UnixStream>>,
    /// The name of the job's key-value store.
    store: String,
    /// Keys are written once, so each gather has its own.
    gathers: AtomicUsize,
}

impl Pmi1 {
    pub fn connect(socket: Option<String>) -> Result<Self> {
        let number = |name: &str, value: Option<String>| {
            let parsed = value.as_deref().and_then(|value| value.parse::<u32>().ok());
            parsed
                .ok_or_else(|| Error::launch(format!("the launcher set PMI_FD, but {name} is not a number")))
        };
        let socket = process::adopt(number("PMI_FD", socket)? as i32)
            .or_cannot("use the launcher's socket, PMI_FD")?;
        let socket = UnixStream::from(socket);
        let mut client = Self {
            rank: number("PMI_RANK", variable("PMI_RANK"))? as usize,
            size: number("PMI_SIZE", variable("PMI_SIZE"))? as usize,
            replies: Mutex::new(BufReader::new(socket.try_clone().or_cannot("copy the launcher's socket")?)),
            socket,
            store: String::new(),
            gathers: AtomicUsize::new(0),
        };
        if client.rank >= client.size {
            return Err(Error::launch(format!(
                "PMI_RANK={} is not below PMI_SIZE={}",
                client.rank, client.size
            )));
        }
        client.ask("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init")?;
        client.store =
            client.ask("cmd=get_my_kvsname", "my_kvsname")?.field("kvsname").unwrap_or_default().to_owned();
        Ok(client)
    }

    /// Sends one request, and reads the reply, whose command must be `expected`.
    fn ask(&self, request: &str, expected: &str) -> Result<Line> {
        let mut replies = self.replies.lock();
        let mut reply = Line(String::new());
        (&self.socket)
            .write_all(format!("{request}\n").as_bytes())
            .and_then(|()| replies.read_line(&mut reply.0))
            .or_cannot("talk to the launcher on PMI_FD")?;
        if reply.field("cmd") == Some(expected) && reply.field("rc").is_none_or(|code| code == "0") {
            return Ok(reply);
        }
        let command = request.split(' ').next().unwrap_or_default();
        Err(Error::launch(match reply.0.trim() {
            "" => format!("the launcher hung up on `{command}`"),
            reply => format!("the launcher answered `{command}` with `{reply}`"),
        }))
    }
}

impl Boot for Pmi1 {
    fn rank(&self) -> usize {
        self.rank
    }

    fn all_gather(&self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        let (store, gather) = (&self.store, self.gathers.fetch_add(1, Ordering::Relaxed));
        // The leading x keeps an empty value from looking like a missing one.
        let value: String = mine.iter().map(|byte| format!("{byte:02x}")).collect();
        self.ask(
            &format!("cmd=put kvsname={store} key=pgas-{gather}-{} value=x{value}", self.rank),
            "put_result",
        )?;
        self.barrier()?;
        let get = |pe| {
            let reply = self.ask(&format!("cmd=get kvsname={store} key=pgas-{gather}-{pe}"), "get_result")?;
            let decoded = reply.field("value").and_then(|value| {
                (1..value.len())
                    .step_by(2)
                    .map(|at| u8::from_str_radix(value.get(at..at + 2)?, 16).ok())
                    .collect()
            });
            decoded.ok_or_else(|| Error::launch(format!("the launcher garbled what PE {pe} published")))
        };
        (0..self.size).map(get).collect()
    }

    fn barrier(&self) -> Result<()> {
        self.ask("cmd=barrier_in", "barrier_out").map(drop)
    }

    fn finish(&self) -> Result<()> {
        self.ask("cmd=finalize", "finalize_ack").map(drop)
    }

    fn abort(&self, status: u8, report: &str) -> ! {
        process::last_words(report);
        // Hydra takes its exit status from this command only if it reads it before it sees a PE die.
        if (&self.socket).write_all(format!("cmd=abort exitcode={status}\n").as_bytes()).is_ok() {
            let _ = self.socket.set_read_timeout(Some(Duration::from_secs(1)));
            let _ = (&self.socket).read(&mut [0]);
        }
        process::exit_now(status)
    }

    fn lifeline(&self) -> Option<BorrowedFd<'_>> {
        Some(self.socket.as_fd())
    }
}
