//! A *notice* tells a member that a message is coming, and contains the message if that is short. Every protocol
//! delivers notices.

use pgas_runtime::support::{Communicator, MAX_BODY, Source, until};
use std::borrow::Cow;

/// The bytes before a notice's data: its source, its target and its length.
pub(super) const HEAD: usize = 16;
/// The longest message that fits on a channel with its notice.
pub(super) const INLINE: usize = MAX_BODY - HEAD;
/// The label of a channel message that holds one notice.
pub(super) const NOTICE: u8 = 0;

/// `left = left op right`, on the bytes of two blocks.
pub(super) type Combine<'a> = &'a dyn Fn(&mut [u8], &[u8]);

/// All that this member sends to one destination.
pub(super) struct Message<'a> {
    pub target: usize,
    pub bytes: Cow<'a, [u8]>,
}

pub(super) struct Notice {
    pub source: usize,
    pub target: usize,
    pub len: usize,
    /// The message, if it has at most the bytes that the protocol carries inline. If not, it follows by itself.
    pub data: Option<Vec<u8>>,
}

impl Notice {
    pub fn of(comm: &Communicator, message: &Message<'_>, inline: usize) -> Self {
        let len = message.bytes.len();
        let data = (len <= inline).then(|| message.bytes.to_vec());
        Self { source: comm.rank(), target: message.target, len, data }
    }

    pub fn write(&self, into: &mut Vec<u8>) {
        into.extend_from_slice(bytemuck::bytes_of(&[self.source << 32 | self.target, self.len]));
        into.extend_from_slice(self.data.as_deref().unwrap_or_default());
    }

    /// Takes a notice off the front of `bytes`.
    pub fn read(bytes: &mut Source<'_>, inline: usize) -> Self {
        let mut take = |len: usize| std::mem::replace(bytes, bytes.slice(len..bytes.len())).slice(0..len);
        let [ranks, len]: [usize; 2] = take(HEAD).read();
        let data = (len <= inline).then(|| {
            let mut data = Vec::new();
            take(len).append_to(&mut data);
            data
        });
        Self { source: ranks >> 32, target: ranks as u32 as usize, len, data }
    }
}

/// Sends the notice of each message straight to its destination, on an any-source channel.
pub(super) async fn send_each(comm: &Communicator, messages: &[Message<'_>]) {
    let mut bytes = Vec::new();
    for message in messages {
        bytes.clear();
        Notice::of(comm, message, INLINE).write(&mut bytes);
        until(|| {
            let sent = comm.try_send_any(message.target, NOTICE, Source::new(&bytes));
            if sent.is_none() {
                comm.file_messages();
            }
            sent
        })
        .await;
    }
}
