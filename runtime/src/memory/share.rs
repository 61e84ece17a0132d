//! Messages between the processes of a host during start-up, which may carry descriptors.
//!
//! They go to abstract sockets, so nothing has a name in the file system and nothing is left when the job dies. A message
//! counts only if it starts with a token that the launcher gave to the job alone, and descriptors go only to a process of
//! the sender's own user.
#![allow(unsafe_code)]

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::sockopt::PeerCredentials;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, getsockopt, recvmsg, sendmsg};
use nix::unistd::geteuid;
use std::fs::File;
use std::io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, UnexpectedEof};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

/// Descriptors in one batch. The kernel takes at most 253.
const BATCH: usize = 128;

fn address(name: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("pgas-{name:016x}"))
}

/// Whether the other process has gone. It has failed then, and it or the launcher says why.
pub(crate) fn is_hang_up(error: &io::Error) -> bool {
    matches!(error.kind(), BrokenPipe | ConnectionReset | ConnectionRefused | UnexpectedEof)
}

/// A socket on which messages come. If one has been sent before another is begun, it is received first.
pub(crate) struct Listener {
    socket: UnixListener,
    /// Those that have connected and not said anything yet, oldest first.
    callers: Vec<UnixStream>,
}

/// Only one process of a host can have a socket of a `name`.
pub(crate) fn listen(name: u64) -> io::Result<Listener> {
    Ok(Listener { socket: UnixListener::bind_addr(&address(name)?)?, callers: Vec::new() })
}

/// Sends to the socket `name`. With `files`, it waits until they have been received.
pub(crate) fn send(name: u64, token: u64, bytes: &[u8], files: &[File]) -> io::Result<()> {
    let mut stream = UnixStream::connect_addr(&address(name)?)?;
    if !files.is_empty() && getsockopt(&stream, PeerCredentials)?.uid() != geteuid().as_raw() {
        return Err(io::Error::other("the PEs of this host run as different users"));
    }
    stream
        .write_all(&[bytemuck::bytes_of(&[token, bytes.len() as u64, files.len() as u64]), bytes].concat())?;
    for batch in files.chunks(BATCH) {
        let fds: Vec<RawFd> = batch.iter().map(AsRawFd::as_raw_fd).collect();
        let rights = [ControlMessage::ScmRights(&fds)];
        sendmsg::<()>(stream.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::MSG_NOSIGNAL, None)?;
    }
    // Descriptors in flight count against `ulimit -n`.
    if files.is_empty() { Ok(()) } else { stream.read_to_end(&mut Vec::new()).map(drop) }
}

impl Listener {
    /// Waits for the next whole message that has the `token`.
    pub fn receive(&mut self, token: u64) -> io::Result<(Vec<u8>, Vec<File>)> {
        loop {
            // A caller that says nothing holds nobody up.
            let sockets = self.callers.iter().map(AsFd::as_fd).chain([self.socket.as_fd()]);
            let mut fds: Vec<_> = sockets.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            match poll(&mut fds, PollTimeout::NONE) {
                Err(nix::Error::EINTR) => continue,
                result => result?,
            };
            let ready = fds.iter().position(|fd| fd.any() != Some(false));
            let Some(index) = ready.filter(|&index| index < self.callers.len()) else {
                self.callers.push(self.socket.accept()?.0);
                continue;
            };
            let (mut caller, mut shown) = (self.callers.remove(index), [0; 8]);
            if matches!(caller.read(&mut shown), Ok(8)) && shown == token.to_ne_bytes() {
                match read_rest(caller) {
                    Err(error) if is_hang_up(&error) => {}
                    message => return message,
                }
            }
        }
    }
}

fn read_rest(mut stream: UnixStream) -> io::Result<(Vec<u8>, Vec<File>)> {
    let mut counts = [0usize; 2];
    stream.read_exact(bytemuck::bytes_of_mut(&mut counts))?;
    let (mut bytes, mut files) = (vec![0; counts[0]], Vec::new());
    stream.read_exact(&mut bytes)?;
    while files.len() < counts[1] {
        let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; BATCH]));
        let mut data = [IoSliceMut::new(&mut byte)];
        let message = match recvmsg::<()>(
            stream.as_raw_fd(),
            &mut data,
            Some(&mut space),
            MsgFlags::MSG_CMSG_CLOEXEC,
        ) {
            Err(nix::Error::EINTR) => continue,
            message => message?,
        };
        // There is room for a whole batch, so one is cut short only when the process may open no more.
        let mut parts = message.cmsgs().map_err(|_| nix::Error::EMFILE)?;
        let Some(ControlMessageOwned::ScmRights(fds)) = parts.next() else {
            return Err(UnexpectedEof.into());
        };
        // SAFETY: the kernel has just made these descriptors for us.
        files.extend(fds.into_iter().map(|fd| unsafe { File::from_raw_fd(fd) }));
    }
    Ok((bytes, files))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::segments::Segments;
    use crate::os::identity::random;

    #[test]
    fn only_messages_with_the_token_are_received_and_they_keep_their_order() {
        let (name, token) = (random(), random());
        let mut listener = listen(name).unwrap();
        let files = [1, 2].map(|pages| Segments::create(pages << 12).unwrap());
        let _silent = UnixStream::connect_addr(&address(name).unwrap()).unwrap();
        send(name, !token, b"stray", &[]).unwrap();
        send(name, token, b"first", &[]).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| send(name, token, b"second", &files).unwrap());
            assert_eq!(listener.receive(token).unwrap().0, b"first");
            let (bytes, files) = listener.receive(token).unwrap();
            assert_eq!(bytes, b"second");
            assert!(files.iter().map(|file| file.metadata().unwrap().len()).eq([4096, 8192]));
        });
    }
}
