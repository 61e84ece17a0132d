//! The collectives on values that serde encodes.
//!
//! A value that cannot be encoded or decoded is replaced by the reason, which travels on in its place. So the collective
//! runs to its end, and then each member that lacks its result panics with that reason, at the caller's line.

mod bytes;

use crate::arguments::check_root;
use crate::messages::Peers;
use pgas_runtime::support;
use pgas_runtime::support::Flow;
use pgas_runtime::{Team, call};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::type_name;

/// The last byte of an encoding says whether the rest is a value, or the reason why there is none.
const VALUE: u8 = 0;
const REASON: u8 = 1;

#[track_caller]
pub(super) fn broadcast<T: Serialize + DeserializeOwned + 'static>(
    team: &mut Team,
    value: T,
    root: usize,
) -> T {
    let mine = if check_root(team, root) { encode(Ok(value), root) } else { Vec::new() };
    let call = call!(<T> "broadcast_serde::<{T}>(root = {root})", root);
    let roots = support::collective(team, call.flowing(Flow::From(root as u32)), |comm| {
        bytes::broadcast(comm, root, mine)
    });
    or_panic(decode(&roots, root))
}

#[track_caller]
pub(super) fn gather<T: Serialize + DeserializeOwned + 'static>(
    team: &mut Team,
    value: T,
    root: usize,
) -> Option<Vec<T>> {
    check_root(team, root);
    let mine = encode(Ok(value), team.rank());
    let call = call!(<T> "gather_serde::<{T}>(root = {root})", root);
    let all = support::collective(team, call.flowing(Flow::To(root as u32)), |comm| {
        bytes::gather(comm, root, mine)
    })?;
    Some(or_panic(decode_each(all)))
}

#[track_caller]
pub(super) fn all_gather<T: Serialize + DeserializeOwned + 'static>(team: &mut Team, value: T) -> Vec<T> {
    let mine = encode(Ok(value), team.rank());
    let all = support::collective(team, call!(<T> "all_gather_serde::<{T}>()"), |comm| {
        bytes::all_gather(comm, &mine)
    });
    or_panic(decode_each(all))
}

/// Reduces up the tree under rank 0, in which a member's children follow it in rank order, and broadcasts the result.
#[track_caller]
pub(super) fn all_reduce<T: Serialize + DeserializeOwned + 'static>(
    team: &mut Team,
    value: T,
    op: impl Fn(T, T) -> T,
) -> T {
    let result = support::collective(team, call!(<T> "all_reduce_serde::<{T}>(..)"), |comm| {
        let edges = Peers::all(comm).tree(0);
        // Its own value is decoded too, so that what `op` sees does not depend on the shape of the tree.
        let mut partial = decode(&encode(Ok(value), comm.rank()), comm.rank());
        for child in edges.iter().rev().filter(|edge| !edge.is_parent) {
            let theirs = bytes::receive(comm, child.peer);
            partial = partial.and_then(|ours| Ok(op(ours, decode(&theirs, child.peer)?)));
        }
        let partial = encode(partial, comm.rank());
        if let Some(parent) = edges.iter().find(|edge| edge.is_parent) {
            bytes::send(comm, parent.peer, &partial);
        }
        bytes::broadcast(comm, 0, partial)
    });
    or_panic(decode(&result, 0))
}

fn encode<T: Serialize>(value: Result<T, String>, rank: usize) -> Vec<u8> {
    let encoded = value.and_then(|value| {
        postcard::to_allocvec(&value).map_err(|error| reason(type_name::<T>(), rank, "encoded", Some(error)))
    });
    let (mut bytes, last) =
        encoded.map_or_else(|reason| (reason.into_bytes(), REASON), |bytes| (bytes, VALUE));
    bytes.push(last);
    bytes
}

fn decode<T: DeserializeOwned>(bytes: &[u8], rank: usize) -> Result<T, String> {
    match bytes {
        [value @ .., VALUE] => match postcard::take_from_bytes(value) {
            Ok((value, [])) => Ok(value),
            failed => Err(reason(type_name::<T>(), rank, "decoded", failed.err())),
        },
        _ => Err(String::from_utf8_lossy(&bytes[..bytes.len().saturating_sub(1)]).into_owned()),
    }
}

fn decode_each<T: DeserializeOwned>(all: Vec<Vec<u8>>) -> Result<Vec<T>, String> {
    all.into_iter().enumerate().map(|(rank, bytes)| decode(&bytes, rank)).collect()
}

/// With no `error`, bytes were left over.
#[cold]
fn reason(name: &str, rank: usize, step: &str, error: Option<postcard::Error>) -> String {
    use postcard::Error::*;
    let cause = match error {
        Some(SerdeSerCustom) => "its `Serialize` gave an error",
        Some(SerdeDeCustom) => "its `Deserialize` gave an error",
        Some(SerializeSeqLengthUnknown) => {
            "a sequence or map does not give its length first, as with `#[serde(flatten)]`"
        }
        Some(WontImplement) => {
            "it needs a format that describes itself, as with `#[serde(untagged)]`, `#[serde(tag)]` or a JSON value. Send it as text"
        }
        _ => {
            "its `Deserialize` does not read what its `Serialize` wrote, as with `#[serde(skip_serializing_if)]`"
        }
    };
    format!("the `{name}` from rank {rank} cannot be {step}: {cause}")
}

#[track_caller]
fn or_panic<T>(result: Result<T, String>) -> T {
    match result {
        Ok(value) => value,
        Err(reason) => panic!("{reason}"),
    }
}
