//! Bringing a PE up: meeting the others, mapping the node's heaps and, if the job spans nodes, opening the network.

use super::service::Service;
use super::{Pe, Seat};
use crate::boot::{Boot, Refusal, gather_or_refuse};
use crate::copy::Copier;
use crate::error::{Error, OrCannot, Result};
use crate::hash::{Table, hash_of};
use crate::logp::tuning::Tuning;
use crate::memory::heap::Heap;
use crate::memory::segments::Segments;
use crate::memory::share;
use crate::net::transport::Transport;
use crate::net::{Listening, Net};
use crate::os::{cpus, identity};
use crate::settings::Settings;
use crate::sync::Mutex;
use crate::wire::{Pack, Unpack};
use std::collections::HashSet;
use std::os::unix::net::UnixListener;
use std::sync::Arc;

/// Opens the transport, given whether the job is on one host. Also gives a name on which all PEs must agree.
pub(crate) type Connect<'a> = &'a dyn Fn(bool) -> Result<(Box<dyn Transport>, String)>;

/// What a PE starts from.
pub(crate) struct Origin<'a> {
    pub boot: Arc<dyn Boot>,
    pub settings: Settings,
    pub host: u64,
    /// The longest that a segment may be.
    pub max_segment: usize,
    pub connect: Connect<'a>,
}

/// What each PE tells the others first.
#[derive(Clone, Copy)]
struct Card {
    host: u64,
    build: u64,
    /// A hash of the settings that must be the same everywhere.
    settings: u64,
    /// The address space that it has for segments.
    addresses: u64,
    /// The longest that it can make one.
    longest: u64,
    /// The name of its socket, and what to show there.
    socket: u64,
    token: u64,
    secret: u64,
    /// 1 if it has read `PGAS_TUNING`.
    tuning: u64,
    /// A bit for each CPU that it may use.
    cpus: [u64; 16],
}

impl Card {
    fn allowed(&self) -> Vec<usize> {
        (0..64 * self.cpus.len()).filter(|cpu| self.cpus[cpu / 64] >> (cpu % 64) & 1 == 1).collect()
    }

    fn to_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.pack([
            self.host,
            self.build,
            self.settings,
            self.addresses,
            self.longest,
            self.socket,
            self.token,
            self.secret,
            self.tuning,
        ]);
        bytes.pack(self.cpus);
        bytes
    }

    fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let [host, build, settings, addresses, longest, socket, token, secret, tuning] = bytes.unpack()?;
        Some(Self {
            host,
            build,
            settings,
            addresses,
            longest,
            socket,
            token,
            secret,
            tuning,
            cpus: bytes.unpack()?,
        })
    }
}

pub(crate) fn start(origin: Origin<'_>) -> Result<Arc<Pe>, Refusal> {
    let Origin { boot, settings, host, max_segment, connect } = origin;
    let rank = boot.rank();
    let model = Tuning::read(&settings, rank);
    let mut mine = Card {
        host,
        build: identity::build()?,
        settings: hash_of((settings.nodes.unwrap_or(1), settings.forced)),
        addresses: Segments::address_space(),
        longest: Segments::longest(),
        socket: identity::random(),
        token: identity::random(),
        secret: identity::random(),
        tuning: matches!(model, Ok(Some(_))).into(),
        cpus: [0; 16],
    };
    cpus::allowed().into_iter().for_each(|cpu| mine.cpus[cpu / 64 % 16] |= 1 << (cpu % 64));
    let listener = share::listen(mine.socket).or_cannot("open a socket to share the heap")?;
    let cards = exchange_cards(&*boot, model.clone().map(|_| mine))?;
    let tuning = Tuning::new(cards[0].tuning == 1, model?);

    let seats = seat(&cards.iter().map(|card| card.host).collect::<Vec<_>>(), settings.nodes.unwrap_or(1));
    let fullest = seats.iter().map(|seat| seat.index as usize + 1).max().unwrap_or(1);
    let addresses = cards.iter().map(|card| card.addresses).min().unwrap_or(0);
    let longest = cards.iter().map(|card| card.longest).min().unwrap_or(0);
    let len = Segments::len_within(addresses, longest, fullest).min(max_segment);
    let segments = map_node(&cards, &seats, rank, listener, len)
        .map_err(|error| Error::launch(format!("PE {rank}: {error}")))?;
    let net = seats.iter().any(|seat| seat.node != 0).then(|| {
        let one_host = seats.iter().all(|seat| seat.host == 0);
        join_network(&*boot, connect(one_host), &segments, cards[0].secret)
    });
    let net = net.transpose()?;

    let residents = || (0..cards.len()).filter(|&pe| cards[pe].host == host);
    let allowed: Vec<Vec<usize>> = residents().map(|pe| cards[pe].allowed()).collect();
    let crowded = allowed.len() > allowed.iter().flatten().collect::<HashSet<_>>().len();
    let first = residents().take_while(|&pe| pe != seats[rank].node as usize).count();
    let copier = Copier::new(settings.copy, &allowed, first..first + segments.count(), segments.own_index());
    let service = Service::new()?;
    Ok(Arc::new_cyclic(|this| Pe {
        this: this.clone(),
        rank,
        seats,
        crowded,
        spins: !crowded && net.is_none() && boot.scheduler().is_none(),
        heap: Mutex::new(Heap::new(
            len,
            settings.heap_size,
            net.as_ref().is_some_and(|net| net.traits.pinned),
        )),
        secret: cards[0].secret,
        settings,
        tuning,
        boot,
        net,
        segments,
        copier,
        reclaim: Default::default(),
        mail: Default::default(),
        deferred: Default::default(),
        tables: Default::default(),
        statics: Default::default(),
        counters: Default::default(),
        reports: Default::default(),
        service,
        finished: false.into(),
    }))
}

fn exchange_cards(boot: &dyn Boot, mine: Result<Card>) -> Result<Vec<Card>, Refusal> {
    let cards: Vec<Option<Card>> =
        gather_or_refuse(boot, mine.map(Card::to_bytes))?.iter().map(|card| Card::from_bytes(card)).collect();
    let odd_one =
        |field: fn(Card) -> u64| cards.iter().position(|card| card.map(field) != cards[0].map(field));
    let reason = if let Some(pe) = odd_one(|card| card.build) {
        format!(
            "build mismatch: PE 0 and PE {pe} run different executables. Every PE must run the same build."
        )
    } else if let Some(pe) = odd_one(|card| card.settings) {
        format!(
            "settings mismatch: PGAS_NODES or PGAS_NET_FORCE differs between PE 0 and PE {pe}. With Open MPI, pass a \
             variable to every host with `-x NAME`."
        )
    } else {
        return Ok(cards.into_iter().flatten().collect());
    };
    Err(Refusal { error: Error::launch(reason), echo: boot.rank() != 0 })
}

/// Places PEs with these host fingerprints, dealing each host's in blocks to `nodes_per_host` nodes.
fn seat(hosts: &[u64], nodes_per_host: usize) -> Vec<Seat> {
    let mut residents: Table<u64, Vec<u32>> = Table::default();
    hosts.iter().zip(0..).for_each(|(&host, pe)| residents.entry(host).or_default().push(pe));
    let mut seats = vec![Seat { host: 0, node: 0, index: 0 }; hosts.len()];
    for pes in residents.values() {
        let nodes = nodes_per_host.min(pes.len());
        let start = |node: usize| (node * pes.len()).div_ceil(nodes);
        for node in (0..nodes).map(|node| &pes[start(node)..start(node + 1)]) {
            node.iter()
                .zip(0..)
                .for_each(|(&pe, index)| seats[pe as usize] = Seat { host: pes[0], node: node[0], index });
        }
    }
    seats
}

fn map_node(
    cards: &[Card],
    seats: &[Seat],
    rank: usize,
    listener: UnixListener,
    len: usize,
) -> Result<Segments> {
    let Seat { node, index, .. } = seats[rank];
    let (first, count) = (cards[node as usize], seats.iter().filter(|seat| seat.node == node).count());
    let files = if index == 0 {
        let files = (0..count).map(|_| Segments::create(len)).collect::<Result<Vec<_>>>()?;
        share::serve(&listener, first.token, &files).or_cannot("hand out the node's heaps")?;
        files
    } else {
        share::fetch(first.socket, first.token, count)
            .or_cannot(&format!("fetch the node's heaps from PE {node}"))?
    };
    Segments::map(&files, index as usize, len)
}

/// Opens the home endpoint and swaps addresses. If any PE cannot, all get its error.
fn join_network(
    boot: &dyn Boot,
    transport: Result<(Box<dyn Transport>, String)>,
    segments: &Segments,
    secret: u64,
) -> Result<Net, Refusal> {
    let listening = transport.and_then(|(transport, name)| Ok((Listening::new(transport, segments)?, name)));
    let mine = listening.as_ref().map_err(Error::clone).map(|(listening, name)| {
        let mut mine = Vec::new();
        mine.pack_bytes(name.as_bytes()).extend(listening.address());
        mine
    });
    let all = gather_or_refuse(boot, mine)?;
    let (names, rests): (Vec<_>, Vec<_>) = (all.iter().map(Vec::as_slice))
        .map(|mut bytes| (String::from_utf8_lossy(bytes.unpack_bytes().unwrap_or_default()), bytes.to_vec()))
        .unzip();
    if let Some(pe) = names.iter().position(|name| *name != names[0]) {
        let reason = format!(
            "PE 0 chose the provider {}, and PE {pe} chose {}. Set PGAS_PROVIDER.",
            names[0], names[pe]
        );
        return Err(Refusal { error: Error::network(reason), echo: boot.rank() != 0 });
    }
    Ok(listening?.0.join(&rests, boot.rank(), secret)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(hosts: &[u64], nodes_per_host: usize) -> Vec<(u32, u32)> {
        seat(hosts, nodes_per_host).iter().map(|seat| (seat.node, seat.index)).collect()
    }

    #[test]
    fn a_host_is_dealt_to_nodes_in_blocks() {
        assert_eq!(nodes(&[7; 5], 2), [(0, 0), (0, 1), (0, 2), (3, 0), (3, 1)]);
        assert_eq!(nodes(&[7; 2], 9), [(0, 0), (1, 0)]);
    }

    #[test]
    fn ranks_dealt_round_robin_find_their_hosts() {
        assert_eq!(nodes(&[7, 9, 7, 9], 1), [(0, 0), (1, 0), (0, 1), (1, 1)]);
    }
}
