//! Bringing a PE up: meeting the others, mapping the node's heaps and, if the job spans nodes, opening the network.

use super::Pe;
use crate::boot::{Boot, Host, Refusal};
use crate::error::{Error, OrCannot, Result};
use crate::hash::hash_of;
use crate::local::Local;
use crate::memory::map;
use crate::memory::segments::Segments;
use crate::message::{Listening, Messenger, Net};
use crate::os::{identity, numa, sleep};
use crate::progress::Progress;
use crate::rma::copy::Copier;
use crate::rma::{Rma, regions};
use crate::settings::Settings;
use crate::team::Runtime;
use crate::team::tuning::Tuning;
use crate::topology::{Ranks, Topology};
use crate::transport::{Locality, Transport};
use crate::wire::{Pack, Unpack};
use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;

/// The topic of the first survey.
pub(super) const CONFIGURATIONS: &str = "config";

/// Does what [`Segments::map`] does.
pub(crate) type Map<'a> = &'a dyn Fn(&[File], usize, usize) -> Result<Segments>;
/// Opens the transport.
pub(crate) type Connect<'a> = &'a dyn Fn(&Locality) -> Result<Box<dyn Transport>>;

/// What a PE starts from.
pub(crate) struct StartUp<'a> {
    pub boot: Arc<dyn Boot>,
    pub settings: Settings,
    pub host: u64,
    /// The longest that a segment may be.
    pub max_segment: usize,
    pub map: Map<'a>,
    pub connect: Connect<'a>,
}

/// What each PE tells the others first.
#[derive(Clone, Copy)]
struct Configuration {
    build: u64,
    /// A hash of the settings that must be the same everywhere.
    settings: u64,
    /// The address space that it has for segments.
    addresses: u64,
    /// The longest that it can make one.
    longest: u64,
    /// 1 if it has read `PGAS_TUNING`.
    tuning: u64,
}

impl Configuration {
    fn to_bytes(self) -> Vec<u8> {
        bytemuck::bytes_of(&[self.build, self.settings, self.addresses, self.longest, self.tuning]).to_vec()
    }

    fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let [build, settings, addresses, longest, tuning] = bytes.unpack()?;
        Some(Self { build, settings, addresses, longest, tuning })
    }
}

pub(crate) fn start(origin: StartUp<'_>) -> Result<Pe, Refusal> {
    let StartUp { boot, settings, host, max_segment, map, connect } = origin;
    let rank = boot.rank();
    let named = |error: Error| Error::launch(format!("PE {rank}: {error}"));
    let model = Tuning::read(&settings, rank);
    let mine = Configuration {
        build: identity::build()?,
        settings: hash_of((
            settings.nodes.unwrap_or(1),
            settings.forced,
            settings.profile,
            settings.races,
            settings.trace.is_some(),
        )),
        addresses: Segments::address_space(),
        longest: Segments::longest(),
        tuning: matches!(model, Ok(Some(_))).into(),
    };
    let mut host = Host::meet(&*boot, host).map_err(named)?;
    let survey = host.survey(CONFIGURATIONS, model.clone().map(|_| mine.to_bytes()), &[])?;
    let configurations = compare_configurations(&survey.statements, rank)?;
    let tuning = Tuning::new(configurations[0].tuning == 1, model?);

    let topology = Topology::new(&survey.hosts, settings.nodes.unwrap_or(1), rank);
    let addresses = configurations.iter().map(|configuration| configuration.addresses).min().unwrap_or(0);
    let longest = configurations.iter().map(|configuration| configuration.longest).min().unwrap_or(0);
    let len = Segments::len_within(addresses, longest, topology.nodes.largest()).min(max_segment);
    let spans_nodes = topology.nodes.count() > 1;
    let with_eventfds = spans_nodes && boot.scheduler().is_none();
    let (segments, eventfds) = map_node(&mut host, &topology.node, len, with_eventfds, map).map_err(named)?;

    let on_host = |pe: usize| topology.host.index_of(pe).expect("it is on this host");
    let (allowed, before, first) = (host.allowed_cpus(), on_host(rank), on_host(topology.node.get(0)));
    let oversubscribed = allowed.len() > allowed.iter().flatten().collect::<HashSet<_>>().len();
    let copier = Copier::new(settings.copy, &allowed, first..first + segments.count(), segments.own_index());
    let (cpus, boot, (ending, finished)) = (allowed[before].len(), boot.clone(), Default::default());

    let local = Local { rank, topology, oversubscribed, cpus, settings, boot, segments, ending, finished };
    let locality = || {
        let numa = numa::Nodes::read();
        let numa_nodes = numa.of(&allowed[before]);
        let index = allowed[..before].iter().filter(|cpus| numa.of(cpus) == numa_nodes).count();
        Locality { one_host: survey.hosts.len() == 1, numa_nodes, index }
    };
    let net = spans_nodes.then(|| join_network(&mut host, &local, connect(&locality()))).transpose()?;
    let progress = Progress::new(Messenger::new(local, net, eventfds))?;
    Ok(Pe::new(Runtime::new(Rma::new(progress, copier), host.secret, tuning)))
}

/// The different configurations, that of PE 0 first, if the PEs can work together.
fn compare_configurations(
    statements: &[(usize, Vec<u8>)],
    rank: usize,
) -> Result<Vec<Configuration>, Refusal> {
    let configurations: Vec<Option<Configuration>> =
        statements.iter().map(|(_, configuration)| Configuration::from_bytes(configuration)).collect();
    let odd_one = |field: fn(Configuration) -> u64| {
        configurations
            .iter()
            .position(|configuration| configuration.map(field) != configurations[0].map(field))
            .map(|at| statements[at].0)
    };
    let reason = if let Some(pe) = odd_one(|configuration| configuration.build) {
        format!(
            "build mismatch: PE 0 and PE {pe} run different executables. Every PE must run the same build."
        )
    } else if let Some(pe) = odd_one(|configuration| configuration.settings) {
        format!(
            "settings mismatch: PGAS_NODES, PGAS_NET_FORCE, PGAS_CHECK, PGAS_PROFILE or PGAS_TRACE differs between PE 0 and PE {pe}. \
             With Open MPI, pass a variable to every host with `-x NAME`."
        )
    } else {
        return Ok(configurations.into_iter().flatten().collect());
    };
    Err(Refusal { error: Error::launch(reason), echo: rank != 0 })
}

/// The segments of the `node` and, `with_eventfds`, an eventfd for each of its PEs. Its first PE makes them all.
fn map_node(
    host: &mut Host<'_>,
    node: &Ranks,
    len: usize,
    with_eventfds: bool,
    map: Map<'_>,
) -> Result<(Segments, Vec<File>)> {
    let (index, count) = (node.index_of(host.boot.rank()).expect("it is on its node"), node.len());
    let mut files = if index == 0 {
        let create = |number| if number < count { Segments::create(len) } else { sleep::eventfd() };
        let files =
            (0..if with_eventfds { 2 * count } else { count }).map(create).collect::<Result<Vec<_>>>()?;
        for pe in node.iter().skip(1) {
            host.send(pe, &[], &files).or_cannot(&format!("hand the node's heaps to PE {pe}"))?;
        }
        files
    } else {
        host.receive().or_cannot(&format!("fetch the node's heaps from PE {}", node.get(0)))?.1
    };
    let eventfds = files.split_off(count);
    let segments = map(&files, index, len)?;
    segments.commit(0..map::DIRECTORY).or_cannot("allocate the start of the heap")?;
    Ok((segments, eventfds))
}

/// Opens the home endpoint and swaps addresses. If any PE cannot, all get its error.
fn join_network(
    host: &mut Host<'_>,
    local: &Local,
    transport: Result<Box<dyn Transport>>,
) -> Result<Net, Refusal> {
    let listening = transport.and_then(|transport| {
        let mut endpoint = transport.open()?;
        let memory = regions::expose_first(&mut *endpoint, transport.traits(), &local.segments)?;
        Ok(Listening { transport, endpoint, memory })
    });
    let address = listening.as_ref().map_or(Vec::new(), Listening::address);
    let statement = listening.as_ref().map_err(Error::clone).map(|listening| {
        let mut statement = Vec::new();
        statement.pack_bytes(listening.transport.route().provider.as_bytes()).pack(address.len());
        statement
    });
    let survey = host.survey("addresses", statement, &address)?;
    let provider = |mut statement: &[u8]| {
        String::from_utf8_lossy(statement.unpack_bytes().unwrap_or_default()).into_owned()
    };
    let first = provider(&survey.statements[0].1);
    let reason = match survey.statements.iter().find(|(_, statement)| provider(statement) != first) {
        Some((pe, statement)) => {
            format!(
                "PE 0 chose the provider {first}, and PE {pe} chose {}. Set PGAS_PROVIDER.",
                provider(statement)
            )
        }
        None if survey.statements.len() > 1 => {
            "the PEs have network addresses of different kinds. Set PGAS_PROVIDER and PGAS_IFACE.".into()
        }
        None => {
            return Ok(listening?.join(survey.entries.expect("an address is not empty"), local, host.secret));
        }
    };
    Err(Refusal { error: Error::network(reason), echo: local.rank != 0 })
}
