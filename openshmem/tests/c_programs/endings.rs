//! How a job ends: by a mistake, by `shmem_global_exit`, or with no `shmem_finalize`.

use crate::prefix::{PREFIX, build, fail, job, limited, succeed};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

static MISTAKES: LazyLock<PathBuf> = LazyLock::new(|| build("oshcc", "mistakes", &["mistakes.c"], &[]));
static EXITS: LazyLock<PathBuf> = LazyLock::new(|| build("oshcc", "exits", &["exits.c"], &[]));

#[test]
fn a_mistake_ends_the_job_and_names_the_routine_and_the_pe() {
    let cases: &[(&str, &[&str])] = &[
        ("stack", &["PE 1: shmem_long_put: dest (8 bytes at 0x", "is not symmetric"]),
        ("malloc", &["PE 1: shmem_getmem: source (4 bytes", "is not symmetric"]),
        ("constant", &["PE 1: shmem_long_p: dest", "read-only"]),
        ("overrun", &["PE 1: shmem_long_put: dest", "runs past the end"]),
        ("stride", &["PE 1: shmem_long_iput: dest", "is not symmetric"]),
        ("atomic", &["PE 1: shmem_long_atomic_inc: the target", "is not symmetric"]),
        ("misaligned", &["PE 1: shmem_long_atomic_inc", "is not aligned to 8 bytes"]),
        ("wait", &["PE 1: shmem_long_wait_until: ivar", "is not symmetric"]),
        ("reduce", &["PE 1: shmem_long_sum_reduce: dest", "is not symmetric"]),
        ("pe", &["PE 1: shmem_long_p: PE 2 is out of range"]),
        ("negative", &["PE 1: shmem_long_atomic_fetch: PE -1 is out of range"]),
        ("root", &["PE 1: shmem_long_broadcast: PE_root 2 is out of range"]),
        ("set", &["PE 1: shmem_barrier: the active set", "does not include this PE"]),
        ("wide", &["PE 1: shmem_barrier: the active set", "is out of range"]),
        ("cmp", &["PE 1: shmem_long_test: cmp is 99"]),
        ("signal", &["PE 1: shmem_long_put_signal: sig_op is 99"]),
        ("context", &["PE 1: shmem_ctx_long_p: the context is SHMEM_CTX_INVALID"]),
        ("team", &["PE 1: shmem_team_sync: the team has been destroyed"]),
        ("triplet", &["PE 1: shmem_team_split_strided", "[0, 1, 2]", "PE 0", "gave [0, 1, 1]"]),
        ("free", &["PE 1: shmem_free: 0x", "is not a block"]),
        ("unlock", &["PE 1: shmem_clear_lock: this PE does not hold the lock"]),
        ("sizes", &["PE 0 called shmem_malloc(64)", "PE 1 called shmem_malloc(128)"]),
        ("order", &["PE 0 called shmem_barrier_all()", "PE 1 called shmem_long_max_reduce(nreduce = 1)"]),
        ("leave", &["PE 0 called shmem_barrier_all()", "PE 1 called shmem_finalize(), or exited"]),
        (
            "last",
            &["collective mismatch", "PE 0 called shmem_long_broadcast", "PE 1 called shmem_long_broadcast"],
        ),
        ("early", &["shmem_barrier_all was called before shmem_init"]),
        ("late", &["shmem_long_p was called after shmem_finalize"]),
    ];
    for (case, words) in cases {
        fail(job(&MISTAKES, 2, 1).arg(case), 1, words);
    }
    for (case, words) in cases.iter().filter(|(case, _)| ["stack", "pe", "sizes"].contains(case)) {
        fail(job(&MISTAKES, 2, 2).arg(case), 1, words);
    }
}

#[test]
fn a_stall_report_shows_the_programs_calls() {
    let words = ["called shmem_barrier_all()", "called shmem_long_wait_until"];
    fail(job(&MISTAKES, 2, 1).arg("stall").env("PGAS_TIMEOUT", "2"), 1, &words);
}

#[test]
fn loops_that_only_poll_are_reported() {
    let words = ["PE 0 waiting: called shmem_long_test", "PE 1 waiting: called shmem_test_lock"];
    for nodes in [1, 2] {
        fail(job(&MISTAKES, 2, nodes).arg("poll").env("PGAS_TIMEOUT", "2"), 1, &words);
    }
}

/// Checks that `shmem_global_exit(status)` on PE 1 of 3 ends the job, and that nothing that was buffered is lost.
fn exits_globally(mut command: Command, name: &str, status: i32) {
    let files = PREFIX.join(format!("exit-{name}-{status}"));
    let ending = fail(command.args(["global", &status.to_string()]).arg(&files), status, &[]);
    assert_eq!(ending.stderr.contains("PE 1 called shmem_global_exit"), status != 0, "{ending:?}");
    assert!(status != 0 || ending.stderr.is_empty(), "{ending:?}");
    assert!(ending.stdout.contains("handler of PE 1") && !ending.stdout.contains("went on"), "{ending:?}");
    for pe in 0..3 {
        assert_eq!(fs::read_to_string(files.with_extension(pe.to_string())).unwrap(), "buffered");
    }
}

#[test]
fn global_exit_ends_every_pe_and_flushes_its_files() {
    for status in [0, 7] {
        exits_globally(job(&EXITS, 3, 1), "node", status);
        exits_globally(job(&EXITS, 3, 3), "net", status);
    }
    fail(job(&EXITS, 3, 1).args(["all", "5"]), 5, &["called shmem_global_exit(5)"]);
    fail(job(&EXITS, 1, 1).args(["all", "256"]), 1, &["called shmem_global_exit(256)"]);
}

#[test]
fn programs_run_and_exit_under_other_launchers() {
    let open_mpi = "mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 3";
    for (name, launcher) in
        [("pes", "env PGAS_PES=3"), ("hydra", "mpiexec.hydra -iface lo -n 3"), ("ompi", open_mpi)]
    {
        let command = || {
            let mut command = limited("env");
            command.args(launcher.split(' ')).arg(&*EXITS);
            command
        };
        assert_eq!(succeed(command().args(["return", "0"])), "3 arrived\n");
        exits_globally(command(), name, 0);
        exits_globally(command(), name, 7);
    }
}

#[test]
fn start_pes_finalises_at_exit() {
    for (pes, nodes) in [(1, 1), (4, 1), (3, 3)] {
        assert_eq!(succeed(job(&EXITS, pes, nodes).args(["return", "0"])), format!("{pes} arrived\n"));
    }
}

#[test]
fn exit_handlers_from_before_shmem_init_may_use_the_library() {
    // How many additions PE 0 has seen after each handler.
    let cases = [
        ("atexit", [2, 2, 2]),
        ("object", [2, 4, 4]),
        ("destructor", [2, 4, 6]),
        ("none", [2, 4, 6]),
        ("global", [0, 0, 0]),
    ];
    for flags in [&["-fPIE", "-pie"][..], &["-fno-PIE", "-no-pie"], &["-static-libshmem"]] {
        let program = build("oshc++", "handlers", &["handlers.cpp"], flags);
        for (finaliser, [first, second, third]) in cases {
            let expected = format!("atexit {first}\nobject {second}\ndestructor {third}\n");
            for nodes in [1, 2] {
                assert_eq!(
                    succeed(job(&program, 2, nodes).arg(finaliser)),
                    expected,
                    "{finaliser}, {flags:?}"
                );
            }
        }
    }
}

#[test]
fn a_failing_pe_ends_the_job_with_its_status() {
    fail(job(&EXITS, 2, 1).args(["desert", "3"]), 3, &["PE 1 exited with status 3 before shmem_finalize"]);
    fail(job(&EXITS, 1, 1).args(["return", "4"]), 4, &[]);
}

#[test]
fn a_process_goes_on_after_the_last_finalize() {
    for nodes in [1, 2] {
        assert_eq!(succeed(job(&EXITS, 2, nodes).args(["nested", "0"])), "PE 0 of 2 has 42\n");
    }
}

#[test]
fn the_library_starts_afresh_after_the_last_finalize() {
    let again = |pes, nodes, status| {
        let mut command = job(&EXITS, pes, nodes);
        command.args(["again", status]).env("PGAS_HEAP_SIZE", "4M");
        command
    };
    for (pes, nodes) in [(1, 1), (3, 1), (3, 2)] {
        assert_eq!(succeed(&mut again(pes, nodes, "0")), format!("{} in all\n", 3 * pes));
    }
    fail(&mut again(2, 1, "1"), 1, &["PE 1 exited with status 0 before the job had ended"]);
    fail(&mut again(2, 2, "6"), 6, &["PE 1 called shmem_global_exit(6)"]);
    let mut hydra = limited("mpiexec.hydra");
    hydra.args(["-iface", "lo", "-n", "1"]).arg(&*EXITS).args(["again", "0"]);
    fail(&mut hydra, 1, &["shmem_init_thread was called after shmem_finalize", "only once"]);
}

#[test]
fn the_variables_are_read_under_both_names() {
    let with = |variables: &[(&str, &str)]| {
        let mut command = job(&EXITS, 2, 1);
        command.args(["return", "0"]).envs(variables.iter().copied());
        command
    };
    for name in ["SHMEM_VERSION", "SMA_VERSION"] {
        assert_eq!(succeed(&mut with(&[(name, "")])).matches("OpenSHMEM 1.5").count(), 1);
    }
    assert!(succeed(&mut with(&[("SHMEM_INFO", "1")])).contains("SHMEM_SYMMETRIC_SIZE"));
    fail(&mut with(&[("SHMEM_DEBUG", "1")]), 0, &["PE 0 of 2", "PE 1 of 2"]);
    for size in ["1048576", "1m", " 1M\r", ".5m", "1MB", "1024kk", ""] {
        succeed(&mut with(&[
            ("SHMEM_SYMMETRIC_SIZE", size),
            ("SMA_SYMMETRIC_SIZE", "x"),
            ("PGAS_HEAP_SIZE", "1M"),
        ]));
    }
    fail(&mut with(&[("SMA_SYMMETRIC_SIZE", "12q")]), 1, &["SMA_SYMMETRIC_SIZE=\"12q\" is not valid"]);
    fail(
        &mut with(&[("SHMEM_SYMMETRIC_SIZE", "1.1m"), ("PGAS_HEAP_SIZE", "1M")]),
        1,
        &["asks for more than"],
    );
}

#[test]
fn a_failed_allocation_gives_null_and_says_why() {
    let words = [
        "shmem_malloc returns NULL",
        "PGAS_HEAP_SIZE",
        "shmem_calloc returns",
        "shmem_realloc returns",
        "alignment is 24",
    ];
    let ending = fail(job(&EXITS, 3, 1).args(["full", "0"]).env("PGAS_HEAP_SIZE", "4M"), 0, &words);
    assert_eq!(ending.stdout, "survived\n");
}
