//! Sending the messages that were too long for their notices. They go directly to their destinations, through the
//! team's channels.

use super::Protocol;
use super::counts::distance;
use super::notice::{Combine, Message, Notice};
use pgas_runtime::support::{Communicator, Sink, Source, join, poll_once, until};

/// An exchange in which this member knows its sources.
pub(super) struct Delivery<'a> {
    comm: &'a Communicator,
    /// One for each source, in rank order. With a `Combine`, one may stand for a run of sources.
    pub notices: Vec<Notice>,
    unsent: Vec<Message<'a>>,
    own: Option<Message<'a>>,
}

impl<'a> Delivery<'a> {
    /// Runs the protocol. `messages` may repeat a target: they are then combined, or else joined end to end. `bytes`
    /// is the size that all have, if they do.
    pub fn announce(
        comm: &'a Communicator,
        protocol: Protocol,
        mut messages: Vec<Message<'a>>,
        bytes: Option<usize>,
        combine: Option<Combine<'_>>,
    ) -> Self {
        messages.sort_by_key(|message| distance(comm, message.target));
        messages.dedup_by(|later, first| {
            match combine {
                _ if later.target != first.target => return false,
                Some(combine) => combine(first.bytes.to_mut(), &later.bytes),
                None => first.bytes.to_mut().extend_from_slice(&later.bytes),
            }
            true
        });
        let me = comm.rank();
        let own = messages.first().is_some_and(|first| first.target == me).then(|| messages.remove(0));

        let (mut notices, inline) = protocol.announce(comm, &messages, bytes, combine);
        messages.retain(|message| message.bytes.len() > inline);
        notices.extend(own.iter().map(|own| Notice {
            source: me,
            target: me,
            len: own.bytes.len(),
            data: None,
        }));
        notices.sort_unstable_by_key(|notice| notice.source);
        Self { comm, notices, unsent: messages, own }
    }

    /// Fills `all` with the messages, end to end in rank order.
    pub fn concatenate(&self, all: Sink<'_>) {
        let mut end = 0;
        let mut take = |len: usize| {
            end += len;
            all.slice(end - len..end)
        };
        let mut places: Vec<_> = self.notices.iter().map(|notice| (notice, take(notice.len))).collect();
        places.rotate_left(self.first_above());
        self.while_sending(async {
            for (notice, place) in places {
                self.fetch(notice, place).await;
            }
        });
    }

    /// Fills `result` with the combination of the messages in rank order, if there are any. It takes three blocks of
    /// memory, however many there are.
    pub fn reduce(&self, result: &mut [u8], combine: Combine<'_>) {
        let (low, high) = self.notices.split_at(self.first_above());
        let len = result.len();
        let fold = async |notices: &[Notice], into: &mut [u8]| {
            let Some((first, others)) = notices.split_first() else { return };
            self.fetch(first, Sink::new(into)).await;
            let mut block = vec![0; if others.is_empty() { 0 } else { len }];
            for notice in others {
                self.fetch(notice, Sink::new(&mut block)).await;
                combine(into, &block);
            }
        };
        self.while_sending(async {
            if low.is_empty() || high.is_empty() {
                return fold(&self.notices, result).await;
            }
            let mut later = vec![0; len];
            fold(high, &mut later).await;
            fold(low, result).await;
            combine(result, &later);
        });
    }

    /// The position of the first source above this member. Members start there, so that not all wait for one sender.
    fn first_above(&self) -> usize {
        self.notices.partition_point(|notice| notice.source <= self.comm.rank())
    }

    async fn fetch(&self, notice: &Notice, into: Sink<'_>) {
        let own = self.own.as_ref().filter(|own| own.target == notice.source).map(|own| &*own.bytes);
        match notice.data.as_deref().or(own) {
            Some(data) => into.copy_from(Source::new(data)),
            None => self.comm.receive(notice.source, into).await,
        }
    }

    /// The sends all run at once. So no receiver waits for a sender that is held up by another.
    fn while_sending(&self, receiving: impl Future<Output = ()>) {
        let mut sends: Vec<_> = self
            .unsent
            .iter()
            .map(|message| Box::pin(self.comm.send(message.target, Source::new(&message.bytes))))
            .collect();
        let sending = until(|| {
            sends.retain_mut(|send| poll_once(send.as_mut()).is_none());
            sends.is_empty().then_some(())
        });
        self.comm.block_on(join(sending, receiving));
    }
}
