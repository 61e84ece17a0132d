//! Bringing a PE up: meeting the others, mapping the node's heaps and, if the job spans nodes, opening the network.

use super::Pe;
use crate::boot::{Boot, Refusal, gather_or_refuse};
use crate::error::{Error, OrCannot, Result};
use crate::hash::hash_of;
use crate::local::Local;
use crate::memory::segments::Segments;
use crate::memory::share;
use crate::message::{Listening, Messenger, Net};
use crate::os::{cpus, identity, numa, sleep};
use crate::progress::Progress;
use crate::rma::copy::Copier;
use crate::rma::{Rma, regions};
use crate::settings::Settings;
use crate::team::Runtime;
use crate::team::tuning::Tuning;
use crate::topology::{self, Placement};
use crate::transport::{Locality, Transport};
use crate::wire::{Pack, Unpack};
use std::collections::HashSet;
use std::fs::File;
use std::os::unix::net::UnixListener;
use std::sync::Arc;

/// Opens the transport.
pub(crate) type Connect<'a> = &'a dyn Fn(&Locality) -> Result<Box<dyn Transport>>;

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
        let Self { host, build, settings, addresses, longest, socket, token, secret, tuning, cpus } = self;
        let words = [host, build, settings, addresses, longest, socket, token, secret, tuning];
        bytemuck::cast_slice(&[&words[..], &cpus].concat()).to_vec()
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

pub(crate) fn start(origin: Origin<'_>) -> Result<Pe, Refusal> {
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

    let placements =
        topology::place(&cards.iter().map(|card| card.host).collect::<Vec<_>>(), settings.nodes.unwrap_or(1));
    let fullest = placements.iter().map(|at| at.index as usize + 1).max().unwrap_or(1);
    let addresses = cards.iter().map(|card| card.addresses).min().unwrap_or(0);
    let longest = cards.iter().map(|card| card.longest).min().unwrap_or(0);
    let len = Segments::len_within(addresses, longest, fullest).min(max_segment);
    let (spans_nodes, secret) = (placements.iter().any(|at| at.node != 0), cards[0].secret);
    let (segments, eventfds) =
        map_node(&cards, &placements, rank, listener, len, spans_nodes && boot.scheduler().is_none())
            .map_err(|error| Error::launch(format!("PE {rank}: {error}")))?;

    let residents = || (0..cards.len()).filter(|&pe| cards[pe].host == host);
    let allowed: Vec<Vec<usize>> = residents().map(|pe| cards[pe].allowed()).collect();
    let oversubscribed = allowed.len() > allowed.iter().flatten().collect::<HashSet<_>>().len();
    let first = residents().take_while(|&pe| pe != placements[rank].node as usize).count();
    let copier = Copier::new(settings.copy, &allowed, first..first + segments.count(), segments.own_index());
    let (one_host, cpus) = (placements.iter().all(|at| at.host == 0), mine.allowed().len());
    let (ending, finished) = Default::default();

    let local = Local { rank, placements, oversubscribed, cpus, settings, boot, segments, ending, finished };
    let locality = || {
        let (numa, before) = (numa::Nodes::read(), residents().take_while(|&pe| pe != rank).count());
        let numa_nodes = numa.of(&allowed[before]);
        let index = allowed[..before].iter().filter(|cpus| numa.of(cpus) == numa_nodes).count();
        Locality { one_host, numa_nodes, index }
    };
    let net = spans_nodes.then(|| join_network(&local, connect(&locality()), secret)).transpose()?;
    let progress = Progress::new(Messenger::new(local, net, eventfds))?;
    Ok(Pe::new(Runtime::new(Rma::new(progress, copier), secret, tuning)))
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

/// The node's segments and, `with_eventfds`, an eventfd for each of its PEs. Its first PE makes them all.
fn map_node(
    cards: &[Card],
    placements: &[Placement],
    rank: usize,
    listener: UnixListener,
    len: usize,
    with_eventfds: bool,
) -> Result<(Segments, Vec<File>)> {
    let Placement { node, index, .. } = placements[rank];
    let (first, count) = (cards[node as usize], placements.iter().filter(|at| at.node == node).count());
    let total = if with_eventfds { 2 * count } else { count };
    let mut files = if index == 0 {
        let create = |number| if number < count { Segments::create(len) } else { sleep::eventfd() };
        let files = (0..total).map(create).collect::<Result<Vec<_>>>()?;
        share::serve(&listener, first.token, &files, count - 1).or_cannot("hand out the node's heaps")?;
        files
    } else {
        share::fetch(first.socket, first.token, total)
            .or_cannot(&format!("fetch the node's heaps from PE {node}"))?
    };
    let eventfds = files.split_off(count);
    Ok((Segments::map(&files, index as usize, len)?, eventfds))
}

/// Opens the home endpoint and swaps addresses. If any PE cannot, all get its error.
fn join_network(local: &Local, transport: Result<Box<dyn Transport>>, secret: u64) -> Result<Net, Refusal> {
    let boot = &*local.boot;
    let listening = transport.and_then(|transport| {
        let mut endpoint = transport.open()?;
        let memory = regions::expose_first(&mut *endpoint, transport.traits(), &local.segments)?;
        Ok(Listening { transport, endpoint, memory })
    });
    let mine = listening.as_ref().map_err(Error::clone).map(|listening| {
        let mut mine = Vec::new();
        mine.pack_bytes(listening.transport.route().provider.as_bytes()).extend(listening.address());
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
    Ok(listening?.join(&rests, local, secret)?)
}
