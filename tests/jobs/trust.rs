//! Whoever is not part of a job gets nothing from it, and what they send does it no harm.

use crate::harness::Launcher::*;
use crate::harness::{Need, Program, Sandbox, Suite, example, pe, procfs};
use nix::unistd::{Uid, seteuid};
use pgas::prelude::*;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::process::ExitCode;

pub const PROGRAMS: &[Program] = &[("two_users", two_users)];

pub fn tests(suite: &mut Suite) {
    suite.add("trust::a_stranger_gets_no_segment", a_stranger_gets_no_segment);
    suite.add("trust::another_user_gets_no_segment", |sandbox| {
        sandbox.require(Need::Root);
        sandbox.job(PgasRun, 2).program("two_users").run().failed().reported(1, &["PE 1", "different users"]);
    });
    suite.add("trust::stray_bytes_at_the_pes_ports_do_no_harm", stray_bytes_at_the_pes_ports_do_no_harm);
    suite.add("trust::stray_bytes_at_the_launcher_do_no_harm", |sandbox| {
        let script =
            r#"(echo log line; head -c 100000 /dev/zero; printf '\377\n no end') >&$PMI_FD; exec "$0""#;
        sandbox.job(PgasRun, 3).args(&["bash", "-c", script, &example("hello")]).run().verified();
    });
}

/// What comes to a wrong address: nothing, a little, another protocol, and a lot.
fn strays() -> [Vec<u8>; 6] {
    let noise = (0..20_000u32).map(|index| (index.wrapping_mul(0x9e37_79b9) >> 24) as u8).collect();
    [
        vec![],
        vec![1],
        vec![0; 8],
        vec![0xff; 300],
        b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n".to_vec(),
        noise,
    ]
}

fn a_stranger_gets_no_segment(sandbox: &Sandbox) {
    // PE 2 is the first of its node, and will hand the heaps to PE 3, which is late.
    let job = sandbox.job(PgasRun, 6).nodes(3).program("late").start();
    let name = job.until("PE 2 listens", || procfs::abstract_sockets(job.pe(2)).pop());
    let callers = strays().map(|bytes| {
        let mut caller = UnixStream::connect_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        caller.write_all(&bytes).unwrap();
        caller
    });
    job.raise("resume");
    job.finish().verified();
    // Descriptors travel with a byte.
    callers.into_iter().for_each(|mut caller| assert_eq!(caller.read(&mut [0]).unwrap_or(0), 0));
}

fn stray_bytes_at_the_pes_ports_do_no_harm(sandbox: &Sandbox) {
    let job = sandbox.job(PgasRun, 3).nodes(3).program("pause").start();
    job.await_flag("paused");
    let ports: Vec<_> = (0..3).flat_map(|rank| procfs::listening(job.pe(rank))).collect();
    assert!(ports.len() >= 3 && ports.iter().all(|port| port.ip().is_loopback()), "{ports:?}");
    let mut lingering = Vec::new();
    for (port, bytes) in ports.iter().flat_map(|port| strays().map(|bytes| (port, bytes))) {
        // One caller hangs up, and one stays. The PE may hang up on either first.
        let mut callers = [(); 2].map(|()| TcpStream::connect(port).unwrap());
        callers.iter_mut().for_each(|caller| _ = caller.write_all(&bytes));
        lingering.extend(callers.into_iter().next());
    }
    job.raise("resume");
    job.finish().verified();
}

/// PE 1 has the job's token, but runs as `nobody`.
fn two_users() -> ExitCode {
    #[pgas::main]
    fn join(_: &mut Team) {}
    if pe::early_rank() == Some(1) {
        seteuid(Uid::from_raw(65534)).unwrap();
    }
    join()
}
