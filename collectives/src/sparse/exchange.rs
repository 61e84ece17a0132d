//! The three sparse exchanges, which correspond to the calls of libDSDE.

use super::delivery::Delivery;
use super::notice::Message;
use super::{Protocol, Received};
use bytemuck::{Pod, pod_read_unaligned};
use pgas_runtime::support::{self, Communicator, Sink};
use pgas_runtime::{Team, call};

/// Sends each of `messages`, a rank and a slice of `len` elements, and gives the messages that came. Collective.
///
/// All members give the same `len` and `protocol`. Knowing the size lets [`Protocol::Auto`] choose better than it can
/// in [`exchange_varying`]. The call is complete for this PE when it returns. Panics if a rank is not in the team, or
/// if a message has another length.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::{self, Protocol};
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let (targets, blocks) = ([0, world.size() - 1], [1.0, 2.0, 3.0, 4.0]);
///     let received = sparse::exchange(world, targets.into_iter().zip(blocks.chunks(2)), 2, Protocol::Auto);
///     assert_eq!(received.sources().is_empty(), !targets.contains(&world.rank()));
/// }
/// ```
#[track_caller]
pub fn exchange<T: Pod>(
    team: &mut Team,
    messages: impl IntoIterator<Item = (usize, impl AsRef<[T]>)>,
    len: usize,
    protocol: Protocol,
) -> Received<T> {
    let (messages, code): (Vec<_>, _) = (messages.into_iter().collect(), protocol.code());
    let messages = checked(team, &messages, Some(len));
    let call = call!(<T> "sparse::exchange::<{T}>(len = {len}, {code})", len, code: Protocol::show);
    let bytes = Some(len.saturating_mul(size_of::<T>()));
    support::collective(team, call, |comm| collect(Delivery::announce(comm, protocol, messages, bytes, None)))
}

/// Sends each of `messages`, a rank and a slice of any length, and gives the messages that came. Collective.
///
/// All members give the same `protocol`. The call is complete for this PE when it returns. Panics if a rank is not in
/// the team. See the [module](super) for an example.
#[doc(alias = "exchangev")]
#[track_caller]
pub fn exchange_varying<T: Pod>(
    team: &mut Team,
    messages: impl IntoIterator<Item = (usize, impl AsRef<[T]>)>,
    protocol: Protocol,
) -> Received<T> {
    let (messages, code): (Vec<_>, _) = (messages.into_iter().collect(), protocol.code());
    let messages = checked(team, &messages, None);
    let call = call!(<T> "sparse::exchange_varying::<{T}>({code})", code: Protocol::show);
    support::collective(team, call, |comm| collect(Delivery::announce(comm, protocol, messages, None, None)))
}

/// Sends each of `blocks`, a rank and a slice of `len` elements. Gives the combination, element by element, of the
/// blocks that were sent to this member, or `None` if there were none. Collective.
///
/// All members give the same `len`, `op` and `protocol`. `op` must be associative. It is applied in rank order, and to
/// one member's blocks in the order given, so it need not be commutative. The grouping depends on the protocol, which
/// may change the rounding of floats, but not on timing. The call is complete for this PE when it returns. Panics as
/// [`exchange`] does.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::{self, Protocol};
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let sums = sparse::reduce_scatter(world, [(0, [1, 10])], 2, |a, b| a + b, Protocol::Auto);
///     assert_eq!(sums, (world.rank() == 0).then(|| vec![world.size(), 10 * world.size()]));
/// }
/// ```
#[doc(alias = "reduce_scatter_block")]
#[track_caller]
pub fn reduce_scatter<T: Pod>(
    team: &mut Team,
    blocks: impl IntoIterator<Item = (usize, impl AsRef<[T]>)>,
    len: usize,
    op: impl Fn(T, T) -> T,
    protocol: Protocol,
) -> Option<Vec<T>> {
    let (blocks, code): (Vec<_>, _) = (blocks.into_iter().collect(), protocol.code());
    let blocks = checked(team, &blocks, Some(len));
    let combine = |left: &mut [u8], right: &[u8]| {
        for (left, right) in left.chunks_exact_mut(size_of::<T>()).zip(right.chunks_exact(size_of::<T>())) {
            let result = op(pod_read_unaligned(left), pod_read_unaligned(right));
            left.copy_from_slice(bytemuck::bytes_of(&result));
        }
    };
    let call = call!(<T> "sparse::reduce_scatter::<{T}>(len = {len}, {code})", len, code: Protocol::show);
    support::collective(team, call, |comm| {
        let bytes = Some(len.saturating_mul(size_of::<T>()));
        let delivery = Delivery::announce(comm, protocol, blocks, bytes, Some(&combine));
        let mut result = (!delivery.notices.is_empty()).then(|| vec![T::zeroed(); len]);
        delivery.reduce(bytemuck::cast_slice_mut(result.as_deref_mut().unwrap_or_default()), &combine);
        result
    })
}

/// The messages as bytes. Panics unless each is for a member, and has the length `len` if that is given.
#[track_caller]
fn checked<'a, T: Pod>(
    team: &Team,
    messages: &'a [(usize, impl AsRef<[T]>)],
    len: Option<usize>,
) -> Vec<Message<'a>> {
    const { assert!(size_of::<T>() > 0, "a message cannot hold a zero-sized type") };
    let (size, mut checked) = (team.size(), Vec::with_capacity(messages.len()));
    for (target, values) in messages {
        let values = values.as_ref();
        let (found, len) = (values.len(), len.unwrap_or(values.len()));
        assert!(*target < size, "destination {target} is out of range for a team of {size} PEs");
        assert!(found == len, "the message for PE {target} has {found} elements, but `len` is {len}");
        checked.push(Message { target: *target, bytes: bytemuck::cast_slice(values).into() });
    }
    checked
}

/// As [`exchange_varying`], as a part of another collective. The ranks are those of members.
pub(super) fn deliver<'a, T: Pod>(
    comm: &Communicator,
    messages: impl Iterator<Item = (usize, &'a [T])>,
) -> Received<T> {
    let messages =
        messages.map(|(target, values)| Message { target, bytes: bytemuck::cast_slice(values).into() });
    collect(Delivery::announce(comm, Protocol::Auto, messages.collect(), None, None))
}

fn collect<T: Pod>(delivery: Delivery<'_>) -> Received<T> {
    let (mut bounds, mut total) = (vec![0], 0);
    for notice in &delivery.notices {
        total += notice.len / size_of::<T>();
        bounds.push(total);
    }
    let mut values = vec![T::zeroed(); total];
    delivery.concatenate(Sink::new(&mut values));
    Received { sources: delivery.notices.iter().map(|notice| notice.source).collect(), bounds, values }
}
