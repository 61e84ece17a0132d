//! The server side of PMI-1.

use crate::boot::{Line, MAX_VALUE, OUR_STORE};
use crate::units::fold_ranges;
use std::collections::HashMap;

/// What a PE wants of the launcher, beyond a reply.
pub(super) enum Demand {
    /// To end the job with this status.
    Abort(u8),
    /// To be an MPI rank, which this launcher does not offer.
    Mpi,
    /// To add this line to its standard error.
    Say(String),
}

pub(super) struct Server {
    store: HashMap<String, String>,
    in_barrier: Vec<bool>,
    finished: Vec<bool>,
    /// How often each process has started as a PE, and the most that any has.
    starts: Vec<usize>,
    most_starts: usize,
}

impl Server {
    pub fn new(pes: usize) -> Self {
        Self {
            store: HashMap::new(),
            in_barrier: vec![false; pes],
            finished: vec![false; pes],
            starts: vec![0; pes],
            most_starts: 0,
        }
    }

    /// Whether the job still needs this process: it has not finished, or others have started and it has not.
    pub fn awaits(&self, pe: usize) -> bool {
        self.most_starts > 0 && (!self.finished[pe] || self.starts[pe] < self.most_starts)
    }

    pub fn has_finished(&self, pe: usize) -> bool {
        self.finished[pe]
    }

    /// Answers one request. A line that is no request is ignored.
    pub fn serve(&mut self, pe: usize, request: &Line, reply: &mut dyn FnMut(usize, &str)) -> Option<Demand> {
        match request.field("cmd")? {
            "init" => {
                self.starts[pe] += usize::from(self.finished[pe] || self.starts[pe] == 0);
                (self.most_starts, self.finished[pe]) = (self.most_starts.max(self.starts[pe]), false);
                reply(pe, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0");
            }
            "get_maxes" => {
                reply(pe, &format!("cmd=maxes kvsname_max=256 keylen_max=64 vallen_max={MAX_VALUE}"))
            }
            "get_my_kvsname" => reply(pe, &format!("cmd=my_kvsname kvsname={OUR_STORE}")),
            "put" => {
                self.store.insert(request.field("key")?.to_owned(), request.field("value")?.to_owned());
                reply(pe, "cmd=put_result rc=0");
            }
            "get" => match self.store.get(request.field("key")?) {
                Some(value) => reply(pe, &format!("cmd=get_result rc=0 value={value}")),
                None => reply(pe, "cmd=get_result rc=-1 msg=no_such_key"),
            },
            "barrier_in" => {
                self.in_barrier[pe] = true;
                if self.in_barrier.iter().all(|&arrived| arrived) {
                    self.in_barrier.fill(false);
                    (0..self.in_barrier.len()).for_each(|pe| reply(pe, "cmd=barrier_out"));
                }
            }
            "finalize" => {
                self.finished[pe] = true;
                reply(pe, "cmd=finalize_ack");
            }
            "abort" => {
                return Some(Demand::Abort(
                    request.field("exitcode").and_then(|code| code.parse().ok()).unwrap_or(1),
                ));
            }
            // MPICH asks for this as it starts.
            "get_appnum" => return Some(Demand::Mpi),
            "name_absentees" => {
                let absent: Vec<usize> =
                    (0..self.in_barrier.len()).filter(|&pe| !self.in_barrier[pe]).collect();
                let line = format!("  PE {} not arrived\n", fold_ranges(&absent));
                return (absent.len() < self.in_barrier.len()).then_some(Demand::Say(line));
            }
            other => reply(pe, &format!("cmd={other}_result rc=-1 msg=pgas_run_starts_only_pgas_programs")),
        }
        None
    }
}
