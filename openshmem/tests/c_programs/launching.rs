//! Programs that share their process with OpenMP or MPI, and one whose reader is slow.

use crate::prefix::{PREFIX, build, fail, installed, job, limited, source, succeed};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

const OPEN_MPI: &str = "mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 2";

/// A job of two PEs under Open MPI's launcher.
pub fn under_open_mpi(program: &Path) -> Command {
    let mut command = limited("env");
    command.args(OPEN_MPI.split(' ')).arg(program);
    command
}

#[test]
fn pgas_pes_gives_openmp_programs_separate_cores_and_runs_no_exit_handler_itself() {
    let cpus = std::thread::available_parallelism().unwrap().get().min(2);
    for flags in [&["-fopenmp"][..], &["-fopenmp", "-static-libshmem"]] {
        let program = build("oshcc", "openmp", &["openmp.c"], flags);
        let output = succeed(limited(program).env("PGAS_PES", "2").env("OMP_PROC_BIND", "true"));
        let (handlers, places): (Vec<&str>, Vec<&str>) = output.lines().partition(|&line| line == "left");
        assert!(BTreeSet::from_iter(places).len() >= cpus && handlers.len() == 2, "{output}");
    }
}

fn hybrid(mpi: &str) -> PathBuf {
    let (mut oshcc, program) = (installed("oshcc"), PREFIX.join(format!("hybrid-{mpi}")));
    succeed(oshcc.env("OSHCC_CC", format!("mpicc.{mpi}")).arg(source("hybrid.c")).arg("-o").arg(&program));
    program
}

#[test]
fn mpi_ranks_are_the_pes_numbers_or_the_job_says_what_to_use() {
    let (open_mpi, mpich) = (hybrid("openmpi"), hybrid("mpich"));
    // Open MPI would start a daemon of its own for a process that it finds alone.
    let local =
        [("OMPI_MCA_ess_singleton_isolated", "1"), ("OMPI_MCA_btl", "self,vader"), ("UCX_TLS", "self,sm")];
    for order in ["before", "after"] {
        assert_eq!(succeed(under_open_mpi(&open_mpi).arg(order).envs(local)), "PE 1 has rank 1\n");
        let mut hydra = limited("mpiexec.hydra");
        hydra.args(["-iface", "lo", "-n", "2"]).arg(&mpich);
        for mut command in [job(&open_mpi, 2, 1), job(&mpich, 2, 1), hydra] {
            fail(command.arg(order).envs(local), 1, &["start it with Open MPI's `mpirun`"]);
        }
    }
    assert_eq!(succeed(job(&mpich, 2, 1).arg("never")), "PE 1 has rank 1\n");
}

#[test]
fn global_exit_waits_for_a_slow_reader() {
    let program = build("oshcc", "backlog", &["backlog.c"], &[]);
    let job = job(&program, 2, 1).stdout(Stdio::piped()).spawn().unwrap();
    // This is longer than the job would wait for a PE that is stuck for any other reason.
    std::thread::sleep(Duration::from_secs(5));
    let output = job.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(0), 4_000_000));
}
