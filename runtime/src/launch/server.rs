//! The server side of PMI-1.

use crate::boot::Line;
use std::collections::HashMap;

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

    /// Answers one request. Gives the job's status if it was an abort. A line that is no request is ignored.
    pub fn serve(&mut self, pe: usize, request: &Line, reply: &mut dyn FnMut(usize, &str)) -> Option<u8> {
        match request.field("cmd")? {
            "init" => {
                (self.in_use, self.finished[pe]) = (true, false);
                reply(pe, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0");
            }
            "get_my_kvsname" => reply(pe, "cmd=my_kvsname kvsname=pgas"),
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
                return Some(request.field("exitcode").and_then(|code| code.parse().ok()).unwrap_or(1));
            }
            other => reply(pe, &format!("cmd={other}_result rc=-1 msg=pgas_run_starts_only_pgas_programs")),
        }
        None
    }
}
