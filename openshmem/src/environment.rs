//! The `SHMEM_*` variables, and their deprecated `SMA_*` names.

use pgas::Team;
use pgas_runtime::support::Bytes;

const VERSION: &str = concat!("OpenSHMEM 1.5, by pgas ", env!("CARGO_PKG_VERSION"));

const VARIABLES: [(&str, &str); 4] = [
    ("VERSION", "print the version at start-up"),
    ("INFO", "print this text at start-up"),
    ("SYMMETRIC_SIZE", "the least that the heap must be allowed to hold, such as 512M; it grows as needed"),
    ("DEBUG", "print each PE's place and each allocation on standard error"),
];

pub struct Environment {
    pub debug: bool,
}

/// The full name and the value of a variable that is set.
fn variable(suffix: &str) -> Option<(String, String)> {
    ["SHMEM", "SMA"].into_iter().find_map(|prefix| {
        let name = format!("{prefix}_{suffix}");
        std::env::var_os(&name).map(|value| (name, value.to_string_lossy().trim().to_owned()))
    })
}

/// The specification has whatever follows a multiplier ignored.
fn parse_size(text: &str) -> Option<u64> {
    let end =
        text.find(['k', 'K', 'm', 'M', 'g', 'G', 't', 'T']).map_or(text.len(), |multiplier| multiplier + 1);
    text[..end].parse().ok().map(|Bytes(size)| size)
}

impl Environment {
    /// `cap` is the value of `PGAS_HEAP_SIZE`.
    pub fn read(cap: Option<u64>) -> Result<Self, String> {
        if let Some((name, value)) = variable("SYMMETRIC_SIZE").filter(|(_, value)| !value.is_empty()) {
            let size = parse_size(&value).ok_or_else(|| {
                format!("{name}={value:?} is not valid: it takes a size such as 4096, 512M or 1.5G")
            })?;
            if let Some(cap) = cap.filter(|&cap| cap < size) {
                return Err(format!(
                    "{name}={value} asks for more than PGAS_HEAP_SIZE={} allows",
                    Bytes(cap)
                ));
            }
        }
        Ok(Self { debug: variable("DEBUG").is_some() })
    }

    /// Prints what the variables ask for at start-up.
    pub fn report(&self, world: &Team, node: &Team) {
        let wants_help = variable("INFO").is_some();
        if world.rank() == 0 && (wants_help || variable("VERSION").is_some()) {
            println!("{VERSION}");
        }
        if world.rank() == 0 && wants_help {
            for (suffix, meaning) in VARIABLES {
                let now =
                    variable(suffix).map_or("unset".to_owned(), |(name, value)| format!("{name}={value}"));
                println!("  SHMEM_{suffix:16}{meaning} ({now})");
            }
            for variable in pgas_runtime::support::VARIABLES {
                println!("  {:22}{}", variable.name, variable.meaning);
            }
        }
        if self.debug {
            let (rank, size, process) = (world.rank(), world.size(), std::process::id());
            eprintln!("pgas: PE {rank} of {size}: process {process}, on a node of {} PEs", node.size());
        }
    }
}
