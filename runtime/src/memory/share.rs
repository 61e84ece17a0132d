//! Handing a node's segments to its PEs.
//!
//! The node's first PE creates them all, and passes the descriptors over an abstract socket, so nothing has a name
//! in the file system and nothing is left when the job dies. It serves only a process of its own user that knows a
//! token which the launcher gave to the job alone.
#![allow(unsafe_code)]

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::sockopt::PeerCredentials;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, getsockopt, recvmsg, sendmsg};
use nix::unistd::geteuid;
use std::fs::File;
use std::io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

/// Descriptors in one message. The kernel takes at most 253.
const BATCH: usize = 128;

fn address(name: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("pgas-{name:016x}"))
}

fn same_user(stream: &UnixStream) -> bool {
    getsockopt(stream, PeerCredentials).is_ok_and(|peer| peer.uid() == geteuid().as_raw())
}

fn is_hang_up(error: &io::Error) -> bool {
    matches!(error.kind(), BrokenPipe | ConnectionReset | ConnectionRefused)
}

pub(crate) fn listen(name: u64) -> io::Result<UnixListener> {
    UnixListener::bind_addr(&address(name)?)
}

/// Hands `files` to each of the node's other PEs, of which so many are `waiting`.
pub(crate) fn serve(
    listener: &UnixListener,
    token: u64,
    files: &[File],
    mut waiting: usize,
) -> io::Result<()> {
    let mut callers: Vec<UnixStream> = Vec::new();
    while waiting > 0 {
        // A caller that says nothing holds nobody up.
        let sockets = callers.iter().map(AsFd::as_fd).chain([listener.as_fd()]);
        let mut fds: Vec<_> = sockets.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        match poll(&mut fds, PollTimeout::NONE) {
            Err(nix::Error::EINTR) => continue,
            result => result?,
        };
        match fds.iter().position(|fd| fd.any() != Some(false)).filter(|&index| index < callers.len()) {
            None => callers.extend(Some(listener.accept()?.0).filter(same_user)),
            Some(index) => {
                let mut caller = callers.swap_remove(index);
                let mut shown = [0; 8];
                if matches!(caller.read(&mut shown), Ok(8)) && shown == token.to_ne_bytes() {
                    // A caller that hangs up has failed, and says why itself.
                    send(&mut caller, files)
                        .or_else(|error| if is_hang_up(&error) { Ok(()) } else { Err(error) })?;
                    waiting -= 1;
                }
            }
        }
    }
    Ok(())
}

fn send(caller: &mut UnixStream, files: &[File]) -> io::Result<()> {
    for batch in files.chunks(BATCH) {
        let fds: Vec<RawFd> = batch.iter().map(AsRawFd::as_raw_fd).collect();
        let rights = [ControlMessage::ScmRights(&fds)];
        sendmsg::<()>(caller.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::MSG_NOSIGNAL, None)?;
    }
    // Descriptors in flight count against `ulimit -n`, so wait until the caller has them and hangs up.
    caller.read_to_end(&mut Vec::new()).map(drop)
}

/// Fetches the node's `count` segments from its first PE.
pub(crate) fn fetch(name: u64, token: u64, count: usize) -> io::Result<Vec<File>> {
    receive(name, token, count).inspect_err(|error| {
        // The first PE has failed or died. The report of that is the one that helps, so it gets time to end the job.
        if is_hang_up(error) {
            std::thread::sleep(Duration::from_secs(3));
        }
    })
}

fn receive(name: u64, token: u64, count: usize) -> io::Result<Vec<File>> {
    let mut stream = UnixStream::connect_addr(&address(name)?)?;
    if !same_user(&stream) {
        return Err(io::Error::other("the PEs of this node run as different users"));
    }
    stream.write_all(&token.to_ne_bytes())?;
    let mut files = Vec::new();
    while files.len() < count {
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
            return Err(io::Error::new(ConnectionReset, "the node's first PE hung up"));
        };
        // SAFETY: the kernel has just made these descriptors for us.
        files.extend(fds.into_iter().map(|fd| unsafe { File::from_raw_fd(fd) }));
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::segments::Segments;
    use crate::os::identity::random;

    #[test]
    fn only_a_caller_with_the_token_is_served() {
        let (name, token) = (random(), random());
        let listener = listen(name).unwrap();
        let files = [1, 2].map(|pages| Segments::create(pages << 12).unwrap());
        std::thread::scope(|scope| {
            scope.spawn(|| serve(&listener, token, &files, files.len() - 1).unwrap());
            let _silent = UnixStream::connect_addr(&address(name).unwrap()).unwrap();
            assert!(receive(name, !token, 2).is_err());
            let lengths =
                fetch(name, token, 2).unwrap().into_iter().map(|file| file.metadata().unwrap().len());
            assert!(lengths.eq([4096, 8192]));
        });
    }
}
