//! Finding out from the launcher who this PE is, and exchanging the first bytes with the others.

mod host;
mod lone;
pub(crate) mod mpi;
mod pmi1;
mod pmix;
mod refusal;
mod siblings;
mod survey;

pub(crate) use host::Host;
pub(crate) use pmi1::{Line, MAX_VALUE, OUR_STORE};
pub(crate) use refusal::Refusal;

use crate::error::{Error, Result};
use crate::os::{checkers, environment};
use crate::settings::Settings;
use std::fmt;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

/// A connection to the launcher.
pub(crate) trait Boot: Send + Sync {
    fn rank(&self) -> usize;
    fn size(&self) -> usize;
    /// Stores bytes under one of this PE's keys, each of which is used once.
    fn put(&self, key: &str, bytes: &[u8]) -> Result<()>;
    /// Collective. A barrier, after which what has been put can be got.
    fn publish(&self) -> Result<()> {
        self.barrier()
    }
    /// What `pe` has put.
    fn get(&self, pe: usize, key: &str) -> Result<Vec<u8>>;
    /// Collective.
    fn barrier(&self) -> Result<()>;
    /// Tells the launcher that this PE has ended well.
    fn finish(&self) -> Result<()>;
    /// Takes back `finish`. A foreign launcher does not allow that.
    fn rejoin(&self) -> Result<()> {
        Ok(())
    }
    /// Prints `report` and ends the whole job.
    fn abort(&self, status: u8, report: &str) -> !;
    /// A descriptor that hangs up when the launcher dies.
    fn lifeline(&self) -> Option<BorrowedFd<'_>> {
        None
    }
    /// A number that the job's PEs on this host share, and no other job's.
    fn local_job(&self) -> u64 {
        std::process::id().into()
    }
    /// Whether the launcher is another project's, which cannot be relied on to say which PE has crashed.
    fn is_foreign(&self) -> bool {
        false
    }
    /// During start-up: a PE that is gone, if the launcher has overlooked it and this PE is the one to say so.
    fn lost_pe(&self) -> Option<String> {
        None
    }
    /// Has the launcher add to a report which PEs its barrier is waiting for, if it can.
    fn name_absentees(&self) {}
    /// In the simulator, which runs one PE at a time.
    fn scheduler(&self) -> Option<&dyn Scheduler> {
        None
    }
}

impl dyn Boot {
    /// The time since some fixed moment: real, or in the simulator simulated.
    pub fn now(&self) -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        self.scheduler().map_or_else(|| START.elapsed(), |scheduler| scheduler.now())
    }
}

pub(crate) trait Scheduler {
    /// Lets other PEs run until something may have changed for this one. `progressed` says whether it has done
    /// anything since it last paused.
    fn pause(&self, progressed: bool);
    /// Ends the pause of the PE with this index on the node.
    fn wake(&self, index: usize);
    /// This PE's simulated time.
    fn now(&self) -> Duration;
    /// Makes sure that a pause ends by `time`.
    fn set_alarm(&self, time: Duration);
}

/// Set in a PE's environment, so that its child processes do not take the launcher's variables for their own.
const PARENT: &str = "PGAS_INTERNAL_PARENT";

/// Variables by which a launcher claims several tasks, and what to do if it offers no PMI.
const CLAIMS: [(&str, &str); 4] = [
    ("SLURM_STEP_NUM_TASKS", "Start it with `srun --mpi=pmix` or `srun --mpi=pmi2`."),
    ("OMPI_COMM_WORLD_SIZE", "Use Open MPI 4 or later, whose `mpirun` offers PMIx."),
    ("PMI_SIZE", "Use MPICH's `mpiexec`, Open MPI's `mpirun`, or `srun --mpi=pmi2`."),
    ("PALS_LOCAL_SIZE", "Start it with `--pmi=pmix`."),
];

/// How this process was started.
#[derive(Debug, PartialEq, Eq)]
pub enum Launcher {
    /// By hand, or by a PE.
    None,
    /// By `pgas run`, Hydra or `srun --mpi=pmi2`.
    Pmi1,
    /// By Open MPI or `srun --mpi=pmix`.
    Pmix,
}

impl Launcher {
    /// Reads the environment.
    pub fn detect() -> Result<Self> {
        Self::from_variables(&variable)
    }

    fn from_variables(variable: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let parent = variable(PARENT);
        if variable("PMI_FD").is_some() {
            return Ok(Self::Pmi1);
        }
        if variable("PMIX_RANK").is_some() && parent != Some(pmix_name(variable)) {
            return Ok(Self::Pmix);
        }
        if variable("PMI_PORT").is_some() && parent.is_none() {
            return Err(Error::launch(
                "the launcher offers PMI-1 only on a port (PMI_PORT), so its tasks cannot find each other. Run \
                 `mpiexec` without `-pmi-port`.",
            ));
        }
        // A batch script sees SLURM_NTASKS too, but has no step. The shell of `salloc` has a reserved step number.
        let in_step =
            variable("SLURM_STEP_ID").is_some_and(|step| step.parse::<i32>().is_ok_and(|step| step >= 0));
        let outside_step = variable("SLURM_JOB_ID").is_some() && !in_step;
        let slurm = (!outside_step && variable("SLURM_PROCID").is_some() && variable(CLAIMS[0].0).is_none())
            .then_some(("SLURM_NTASKS", CLAIMS[0].1));
        for (name, fix) in CLAIMS.into_iter().skip(outside_step.into()).chain(slurm) {
            let tasks = variable(name).and_then(|tasks| tasks.parse::<usize>().ok()).unwrap_or(1);
            if tasks > 1 && parent.is_none() {
                return Err(Error::launch(format!(
                    "the launcher started {tasks} tasks ({name}={tasks}) but offers neither PMI-1 nor PMIx, so they \
                     cannot find each other. {fix}"
                )));
            }
        }
        Ok(Self::None)
    }

    /// Connects, and hides the launcher from this process's children.
    pub(crate) fn connect(&self, settings: &Settings) -> Result<Arc<dyn Boot>> {
        mpi::look_for(self);
        let socket = variable("PMI_FD");
        environment::amend(&[("PMI_FD", None), ("PGAS_PES", None), (PARENT, Some(&pmix_name(&variable)))]);
        Ok(match self {
            Self::None => Arc::new(lone::Lone),
            Self::Pmi1 => Arc::new(pmi1::Pmi1::connect(socket)?),
            Self::Pmix => Arc::new(checkers::overlooking_leaks(|| pmix::Pmix::connect(settings))?),
        })
    }
}

impl fmt::Display for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "none",
            Self::Pmi1 => "PMI-1 (pgas run, MPICH's mpiexec or srun --mpi=pmi2)",
            Self::Pmix => "PMIx (Open MPI's oshrun or mpirun, or srun --mpi=pmix)",
        })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn pmix_name(variable: &dyn Fn(&str) -> Option<String>) -> String {
    ["PMIX_NAMESPACE", "PMIX_RANK"].map(|name| variable(name).unwrap_or_default()).join(":")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(environment: &str) -> Result<Launcher> {
        Launcher::from_variables(&|name| {
            environment
                .split(' ')
                .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        })
    }

    #[test]
    fn several_tasks_without_pmi_are_refused_with_the_fix() {
        for environment in
            ["SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=1 SLURM_NTASKS=4"]
        {
            assert!(
                detect(environment).unwrap_err().to_string().contains("srun --mpi=pmix"),
                "{environment}"
            );
        }
        assert!(detect("OMPI_COMM_WORLD_SIZE=2").is_err());
        assert!(detect("PMI_SIZE=2 PMI_RANK=0").is_err());
    }

    #[test]
    fn a_batch_script_and_a_one_task_step_run_alone() {
        for environment in [
            "SLURM_JOB_ID=9 SLURM_NTASKS=4 SLURM_PROCID=0",
            "SLURM_JOB_ID=9 SLURM_STEP_ID=4294967290 SLURM_NTASKS=4 SLURM_PROCID=0",
            "SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1 SLURM_NTASKS=4 SLURM_PROCID=0",
        ] {
            assert_eq!(detect(environment), Ok(Launcher::None), "{environment}");
        }
    }

    #[test]
    fn a_child_of_a_pe_is_alone_unless_it_has_a_launcher_of_its_own() {
        let inherited = "PGAS_INTERNAL_PARENT=job:1 PMIX_RANK=1 OMPI_COMM_WORLD_SIZE=2";
        assert_eq!(detect(&format!("{inherited} PMIX_NAMESPACE=job")), Ok(Launcher::None));
        assert_eq!(detect(&format!("{inherited} PMIX_NAMESPACE=other")), Ok(Launcher::Pmix));
        assert_eq!(detect(&format!("{inherited} PMIX_NAMESPACE=job PMI_FD=5")), Ok(Launcher::Pmi1));
    }
}
