//! The result of a sparse exchange.

/// The messages that came to this PE in an [`exchange`](super::exchange) or an
/// [`exchange_varying`](super::exchange_varying): one for each source, in rank order. No call on it is collective.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::{self, Protocol};
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let rank = world.rank();
///     let received = sparse::exchange_varying(world, [(rank, vec![1, 2]), (rank, vec![3])], Protocol::Auto);
///     assert_eq!(received.sources(), [rank]);
///     assert_eq!(received.get(rank), Some(&[1, 2, 3][..]));
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Received<T> {
    pub(super) sources: Vec<usize>,
    /// Where each message starts among the values, and then their number.
    pub(super) bounds: Vec<usize>,
    pub(super) values: Vec<T>,
}

impl<T> Received<T> {
    /// The ranks of the members that sent something, if only an empty message. They ascend.
    pub fn sources(&self) -> &[usize] {
        &self.sources
    }

    /// Each source, with its message.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (usize, &[T])> + ExactSizeIterator {
        self.sources.iter().enumerate().map(|(index, &source)| (source, self.message(index)))
    }

    /// The message from `source`, or `None` if it sent none.
    pub fn get(&self, source: usize) -> Option<&[T]> {
        self.sources.binary_search(&source).ok().map(|index| self.message(index))
    }

    /// All the messages, end to end.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// As [`values`](Self::values), to keep. Nothing is copied.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }

    fn message(&self, index: usize) -> &[T] {
        &self.values[self.bounds[index]..self.bounds[index + 1]]
    }
}
