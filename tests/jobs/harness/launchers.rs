//! The command line of each launcher.

use super::sandbox::script;
use super::{Need, Sandbox, pgas_command};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// The program is started as it is.
    Alone,
    /// With `PGAS_PES`.
    Itself,
    PgasRun,
    Oshrun,
    Mpirun,
    Hydra,
    SrunPmi2,
    SrunPmix,
}

use Launcher::*;

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(Into::into).collect()
}

impl Launcher {
    /// Those that start several PEs. `mpirun` is `oshrun` by another name.
    pub const ALL: [Self; 6] = [Itself, PgasRun, Oshrun, Hydra, SrunPmi2, SrunPmix];
    /// One that is ours, one for PMIx and one for PMI-1.
    pub const KINDS: [Self; 3] = [PgasRun, Oshrun, Hydra];

    pub fn is_ours(self) -> bool {
        matches!(self, Alone | Itself | PgasRun)
    }

    pub fn is_srun(self) -> bool {
        matches!(self, SrunPmi2 | SrunPmix)
    }

    /// What comes before the program, as arguments of `env`. With more than one host, those are the sandbox's.
    pub(super) fn command(self, sandbox: &Sandbox, pes: usize, nodes: usize, hosts: usize) -> Vec<String> {
        let installed = |name| {
            sandbox.require(Need::Command(name));
            name
        };
        let slots = pes.div_ceil(hosts);
        let addresses: Vec<String> = (1..=hosts).map(|host| format!("10.77.0.{host}:{slots}")).collect();
        let addresses = addresses.join(",");
        let mut command =
            if nodes > 1 && self != PgasRun { vec![format!("PGAS_NODES={nodes}")] } else { vec![] };
        match self {
            Alone => {}
            Itself => command.push(format!("PGAS_PES={pes}")),
            PgasRun => {
                command.push(pgas_command());
                command.extend(words(&format!("run -n {pes} --nodes {nodes}")));
            }
            Oshrun | Mpirun => {
                let name = installed(if self == Oshrun { "oshrun" } else { "mpirun.openmpi" });
                command.extend(words(&format!("{name} --allow-run-as-root --oversubscribe -n {pes}")));
                if hosts == 1 {
                    command.extend(words("--mca oob_tcp_if_include lo"));
                } else {
                    command.extend(words(&format!(
                        "-H {addresses} --bind-to none --mca oob_tcp_if_include 10.77.0.0/24 \
                         --mca plm_rsh_no_tree_spawn 1 --mca routed direct --mca plm_rsh_agent"
                    )));
                    command.push(script("remote-shell.sh"));
                }
            }
            Hydra => {
                command.extend(words(&format!("{} -n {pes}", installed("mpiexec.hydra"))));
                if hosts == 1 {
                    command.extend(words("-iface lo"));
                } else {
                    command.extend(words(&format!(
                        "-hosts {addresses} -iface bridge0 -launcher rsh -launcher-exec"
                    )));
                    command.push(script("remote-shell.sh"));
                }
            }
            SrunPmi2 | SrunPmix => {
                command.push(format!("SLURM_CONF={}", sandbox.start_slurm().display()));
                let protocol = if self == SrunPmi2 { "pmi2 -K1" } else { "pmix" };
                command.extend(words(&format!("srun --quiet -n {pes} --mpi={protocol}")));
            }
        }
        command
    }
}
