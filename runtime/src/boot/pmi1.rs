//! The client side of PMI-1: lines of `name=value` fields on an inherited socket.

use super::{Boot, variable};
use crate::error::{Error, OrCannot, Result};
use crate::hash::hash_of;
use crate::os::{process, signals};
use crate::sync::Mutex;
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// The longest value that is put. Slurm takes longer ones, but not in a line of more than 1024 bytes.
pub(crate) const MAX_VALUE: usize = 768;
/// What our own launcher calls the key-value store.
pub(crate) const OUR_STORE: &str = "pgas";

/// A value starts with one of these, which say whether it goes on under the next key, and keep it from being empty.
const MORE: char = 'm';
const LAST: char = 'x';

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
    /// How many bytes fit in one value.
    piece: usize,
}

/// The launcher's socket. If a wrapper has closed it, its number may be a file of the program's by now.
fn inherited(fd: RawFd) -> Result<UnixStream> {
    if !std::fs::metadata(format!("/proc/self/fd/{fd}")).is_ok_and(|file| file.file_type().is_socket()) {
        return Err(Error::launch(format!(
            "the launcher's socket (PMI_FD={fd}) was closed before this program started. Whatever starts the program \
             must leave that descriptor open: in Python, give `subprocess` the argument `close_fds=False`."
        )));
    }
    Ok(process::adopt(fd).or_cannot("use the launcher's socket, PMI_FD")?.into())
}

impl Pmi1 {
    pub fn connect(socket: Option<String>) -> Result<Self> {
        let number = |name: &str, value: Option<String>| {
            let parsed = value.as_deref().and_then(|value| value.parse::<u32>().ok());
            parsed
                .ok_or_else(|| Error::launch(format!("the launcher set PMI_FD, but {name} is not a number")))
        };
        let socket = inherited(number("PMI_FD", socket)? as RawFd)?;
        let mut client = Self {
            rank: number("PMI_RANK", variable("PMI_RANK"))? as usize,
            size: number("PMI_SIZE", variable("PMI_SIZE"))? as usize,
            replies: Mutex::new(BufReader::new(socket.try_clone().or_cannot("copy the launcher's socket")?)),
            socket,
            store: String::new(),
            piece: 0,
        };
        if client.rank >= client.size {
            return Err(Error::launch(format!(
                "PMI_RANK={} is not below PMI_SIZE={}",
                client.rank, client.size
            )));
        }
        client.greet()?;
        let longest =
            client.ask("cmd=get_maxes", "maxes")?.field("vallen_max").and_then(|max| max.parse().ok());
        // The limit counts a terminating zero.
        client.piece = (longest.unwrap_or(MAX_VALUE).clamp(4, MAX_VALUE) - 2) / 2;
        client.store =
            client.ask("cmd=get_my_kvsname", "my_kvsname")?.field("kvsname").unwrap_or_default().to_owned();
        if client.is_foreign() && variable("MPI_LOCALNRANKS").is_some() {
            // Hydra can exit with 0 when a signal that it has passed on ends every PE.
            let abort = |signal| format!("cmd=abort exitcode={}\n", 128 + signal as i32);
            signals::announce_interruptions(client.socket.as_raw_fd(), abort);
        }
        Ok(client)
    }

    fn greet(&self) -> Result<()> {
        self.ask("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init").map(drop)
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

    fn size(&self) -> usize {
        self.size
    }

    fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        let pieces = bytes.len().div_ceil(self.piece).max(1);
        (0..pieces).try_for_each(|index| {
            let hex: String = bytes
                .iter()
                .skip(index * self.piece)
                .take(self.piece)
                .map(|byte| format!("{byte:02x}"))
                .collect();
            let mark = if index + 1 < pieces { MORE } else { LAST };
            let request = format!(
                "cmd=put kvsname={} key=pgas-{key}-{}-{index} value={mark}{hex}",
                self.store, self.rank
            );
            self.ask(&request, "put_result").map(drop)
        })
    }

    fn get(&self, pe: usize, key: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for index in 0.. {
            let reply = self
                .ask(&format!("cmd=get kvsname={} key=pgas-{key}-{pe}-{index}", self.store), "get_result")?;
            let value = reply.field("value").unwrap_or_default();
            for at in (1..value.len()).step_by(2) {
                let byte = value.get(at..at + 2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
                bytes.push(
                    byte.ok_or_else(|| Error::launch(format!("the launcher garbled the value of {key}")))?,
                );
            }
            if !value.starts_with(MORE) {
                break;
            }
        }
        Ok(bytes)
    }

    fn barrier(&self) -> Result<()> {
        self.ask("cmd=barrier_in", "barrier_out").map(drop)
    }

    fn finish(&self) -> Result<()> {
        self.ask("cmd=finalize", "finalize_ack").map(drop)
    }

    fn rejoin(&self) -> Result<()> {
        self.greet()
    }

    fn abort(&self, status: u8, report: &str) -> ! {
        process::final_report(report);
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

    fn local_job(&self) -> u64 {
        hash_of((&self.store, getsockopt(&self.socket, PeerCredentials).map(|launcher| launcher.pid()).ok()))
    }

    fn is_foreign(&self) -> bool {
        self.store != OUR_STORE
    }

    fn lost_pe(&self) -> Option<String> {
        super::siblings::lost_pe(self.size)
    }

    fn name_absentees(&self) {
        if !self.is_foreign() {
            // An extension of ours. It has no reply, so it may be sent during a barrier.
            let _ = (&self.socket).write_all(b"cmd=name_absentees\n");
        }
    }
}
