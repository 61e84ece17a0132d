use super::*;

fn candidate<'a>(provider: &'a str, interface: &'a str, ip: &str) -> Candidate<'a> {
    Candidate { provider, interface, fabric: ("", 0), numa_node: None, ip: ip.parse().ok() }
}

fn hosts(one_host: bool) -> Locality {
    Locality { one_host, ..Locality::default() }
}

/// The choice among offers as a cluster node makes them.
fn choice(skip: usize, settings: &Settings, one_host: bool) -> Option<String> {
    let offers = [
        ("verbs;ofi_rxd", "mlx5_0-dgram", ""),
        ("cxi", "cxi0", ""),
        ("psm3", "eth0", ""),
        ("verbs;ofi_rxm", "mlx5_0", "198.51.100.1"),
        ("psm3", "eth0", ""),
        ("unheard_of", "eth0", ""),
        ("sockets", "eth0", "192.0.2.1"),
        ("tcp;ofi_rxm", "eth1", "fe80::1"),
        ("tcp;ofi_rxm", "eth0", "192.0.2.1"),
        ("tcp;ofi_rxm", "lo", "127.0.0.1"),
        ("shm", "shm", ""),
    ]
    .map(|(provider, interface, ip)| candidate(provider, interface, ip));
    let chosen = offers[skip + best(&offers[skip..], settings, &hosts(one_host))?.0];
    Some(format!("{} {}", chosen.provider, chosen.interface))
}

#[test]
fn known_hardware_comes_first_and_then_tcp() {
    let chosen = [0, 2, 4].map(|skip| choice(skip, &Settings::default(), false).unwrap());
    assert_eq!(chosen, ["cxi cxi0", "verbs;ofi_rxm mlx5_0", "tcp;ofi_rxm eth0"]);
}

#[test]
fn the_newer_tcp_is_preferred_unless_the_older_is_named() {
    let offers = ["tcp;ofi_rxm", "net;ofi_rxm"].map(|provider| candidate(provider, "lo", "127.0.0.1"));
    let mut settings = Settings::default();
    assert_eq!(best(&offers, &settings, &hosts(true)).unwrap().0, 1);
    settings.provider = Some("tcp".into());
    assert_eq!(best(&offers, &settings, &hosts(true)).unwrap().0, 0);
}

#[test]
fn tcp_goes_without_rxm_unless_the_provider_must_do_atomics() {
    let offers = ["tcp;ofi_rxm", "net;ofi_rxm", "net"].map(|provider| candidate(provider, "lo", "127.0.0.1"));
    let mut settings = Settings::default();
    assert_eq!(best(&offers, &settings, &hosts(true)).unwrap().0, 2);
    settings.forced.direct = true;
    assert_eq!(best(&offers, &settings, &hosts(true)).unwrap().0, 1);
}

#[test]
fn one_host_stays_on_loopback() {
    assert_eq!(choice(0, &Settings::default(), true).unwrap(), "tcp;ofi_rxm lo");
    let mut settings = Settings::default();
    settings.provider = Some("sockets".into());
    assert_eq!(choice(0, &settings, true), None);
}

#[test]
fn shared_memory_is_not_used_between_hosts() {
    let mut settings = Settings::default();
    settings.provider = Some("shm".into());
    assert_eq!([true, false].map(|one_host| choice(0, &settings, one_host)), [Some("shm shm".into()), None]);
}

#[test]
fn a_misspelt_name_does_not_fall_back() {
    let mut settings = Settings::default();
    settings.iface = Some("eht0".into());
    assert_eq!(choice(0, &settings, false), None);
    (settings.iface, settings.provider) = (None, Some("TCP".into()));
    assert_eq!(choice(0, &settings, false).unwrap(), "tcp;ofi_rxm eth0");
}

fn adapter<'a>(offers: &[Candidate<'a>], numa_nodes: &[usize], index: usize) -> &'a str {
    let locality = Locality { one_host: false, numa_nodes: numa_nodes.to_vec(), index };
    offers[best(offers, &Settings::default(), &locality).unwrap().0].interface
}

#[test]
fn a_pe_takes_the_adapter_of_its_numa_node() {
    let offers = [("cxi0", 3), ("cxi1", 1), ("cxi2", 0), ("cxi3", 2)]
        .map(|(name, node)| Candidate { numa_node: Some(node), ..candidate("cxi", name, "") });
    assert_eq!([0, 1, 2, 3].map(|node| adapter(&offers, &[node], 5)), ["cxi2", "cxi1", "cxi3", "cxi0"]);
    // PEs that are not bound, or that have no adapter near, share them all.
    for nodes in [&[0, 1, 2, 3][..], &[7]] {
        assert_eq!(
            [0, 1, 2, 3].map(|index| adapter(&offers, nodes, index)),
            ["cxi0", "cxi1", "cxi2", "cxi3"]
        );
    }
}

#[test]
fn adapters_of_another_network_or_speed_are_left_alone() {
    let offers = [
        ("mlx5_0", "IB-1", 200, 0),
        ("mlx5_0", "IB-1", 200, 0),
        ("mlx5_1", "IB-1", 200, 0),
        ("mlx5_2", "IB-2", 200, 1),
        ("mlx5_3", "IB-1", 25, 1),
    ]
    .map(|(name, network, speed, node)| Candidate {
        fabric: (network, speed),
        numa_node: Some(node),
        ..candidate("verbs;ofi_rxm", name, "198.51.100.1")
    });
    assert_eq!(
        [0, 1, 2, 3].map(|index| adapter(&offers, &[1], index)),
        ["mlx5_0", "mlx5_1", "mlx5_0", "mlx5_1"]
    );
}

#[test]
fn tcp_beside_an_rdma_adapter_is_warned_of() {
    let offers = [candidate("tcp", "eth0", "192.0.2.1"), candidate("psm3", "irdma0", "")];
    assert_eq!(fallback(&[], &offers), None);
    let warning = |count: usize| fallback(&["irdma0".into()], &offers[..count]).unwrap();
    assert!(warning(1).contains("RDMA (irdma0): libfabric offers no provider"), "{}", warning(1));
    assert!(warning(2).contains("its provider, psm3, is used only if"), "{}", warning(2));
}
