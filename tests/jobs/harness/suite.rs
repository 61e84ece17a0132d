//! The list of tests, and what a machine must have to run them.

use super::{DEADLINE, Sandbox, binaries};
use libtest_mimic::{Arguments, Completion, Trial};
use nix::unistd::geteuid;
use pgas_runtime::support::{Settings, survey};
use std::process::ExitCode;
use std::sync::{LazyLock, RwLock};

/// Most tests spend their time asleep, so more of them run at once than a small machine has cores.
const AT_ONCE: usize = 8;

/// Held alone by a test that fills the machine, so that it does not eat into another's time limit.
static MACHINE: RwLock<()> = RwLock::new(());

static IS_ROOT: LazyLock<bool> = LazyLock::new(|| geteuid().is_root());

#[derive(Default)]
pub struct Suite {
    light: Vec<Trial>,
    heavy: Vec<Trial>,
}

impl Suite {
    pub fn add(&mut self, name: impl Into<String>, test: impl FnOnce(&Sandbox) + Send + 'static) {
        self.light.push(trial(name.into(), false, Box::new(test)));
    }

    /// Adds a test that runs while no other does.
    pub fn add_heavy(&mut self, name: impl Into<String>, test: impl FnOnce(&Sandbox) + Send + 'static) {
        self.heavy.push(trial(name.into(), true, Box::new(test)));
    }

    pub fn run(mut self) -> ExitCode {
        let mut arguments = Arguments::from_args();
        arguments.test_threads.get_or_insert(AT_ONCE);
        if !arguments.list {
            LazyLock::force(&binaries::BUILT);
        }
        if !*IS_ROOT {
            Sandbox::borrow_root();
        }
        self.light.append(&mut self.heavy);
        libtest_mimic::run(&arguments, self.light).exit_code()
    }
}

fn trial(name: String, heavy: bool, test: Box<dyn FnOnce(&Sandbox) + Send>) -> Trial {
    Trial::ignorable_test(name.clone(), move || {
        let _turn = (heavy.then(|| MACHINE.write()), (!heavy).then(|| MACHINE.read()));
        // Namespaces belong to a thread, so each test gets a new one.
        let thread = std::thread::Builder::new()
            .name(name)
            .spawn(move || test(&Sandbox::enter(if heavy { 5 * DEADLINE } else { DEADLINE })))?;
        match thread.join().map_err(|panic| panic.downcast::<Need>()) {
            Ok(()) => Ok(Completion::Completed),
            Err(Ok(need)) => Ok(Completion::ignored_with(format!("needs {need:?}"))),
            Err(Err(_)) => Err("it panicked, as shown above".into()),
        }
    })
}

/// Something that a machine may lack.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    Libfabric,
    Provider(&'static str),
    Command(&'static str),
    PythonPackage(&'static str),
    /// With the right to make namespaces, which root in a container may not have.
    Root,
    GiBOfMemory(u64),
}

impl Need {
    /// Leaves the test out if the need is not met. Under `scripts/test` missing software is a failure instead, and
    /// under `.ci/run` anything is.
    pub(super) fn insist(self, sandbox: &Sandbox) {
        static PROVIDERS: LazyLock<Option<Vec<String>>> =
            LazyLock::new(|| Some(survey(&Settings::from_env().ok()?).ok()?.providers));
        let (met, switch) = match self {
            Self::Libfabric => (PROVIDERS.is_some(), "PGAS_TEST_STRICT"),
            Self::Provider(name) => {
                (PROVIDERS.iter().flatten().any(|listed| listed.starts_with(name)), "PGAS_TEST_STRICT")
            }
            Self::Command(name) => {
                (sandbox.try_shell(&format!("command -v {name}")).is_ok(), "PGAS_TEST_STRICT")
            }
            Self::PythonPackage(name) => {
                (std::path::Path::new(super::PYTHON_PACKAGES).join(name).exists(), "PGAS_TEST_STRICT")
            }
            Self::Root => (*IS_ROOT && sandbox.is_isolated(), "RUN_EVERY_JOB_TEST"),
            Self::GiBOfMemory(gib) => {
                (super::procfs::memory("MemAvailable:") >= gib << 30, "RUN_EVERY_JOB_TEST")
            }
        };
        if !met {
            assert!(!std::env::var(switch).is_ok_and(|value| value == "1"), "this test needs {self:?}");
            std::panic::resume_unwind(Box::new(self));
        }
    }
}
