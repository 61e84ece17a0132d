//! The server side of PMI-1.

use crate::boot::{Line, MAX_VALUE, OUR_STORE};
use crate::units::fold_ranges;
use std::collections::HashMap;

/// What a PE wants of the launcher, beyond a reply.
pub(super) enum Demand {
    /// To end the job with this status.
    Abort(u8),
    /// To add this line to its standard error.
    Say(String),
}

pub(super) struct Server {
    store: HashMap<String, String>,
    in_barrier: Vec<bool>,
    finished: Vec<bool>,
    in_use: bool,
}

impl Server {
    pub fn new(pes: usize) -> Self {
        Self {
            store: HashMap::new(),
            in_barrier: vec![false; pes],
            finished: vec![false; pes],
            in_use: false,
        }
    }

    /// Whether any process has started as a PE.
    pub fn is_in_use(&self) -> bool {
        self.in_use
    }

    pub fn has_finished(&self, pe: usize) -> bool {
        self.finished[pe]
    }

    /// Answers one request. A line that is no request is ignored.
    pub fn serve(&mut self, pe: usize, request: &Line, reply: &mut dyn FnMut(usize, &str)) -> Option<Demand> {
        match request.field("cmd")? {
            "init" => {
                (self.in_use, self.finished[pe]) = (true, false);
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
