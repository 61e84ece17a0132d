//! Choosing the context, and ordering and completing its operations.
//!
//! A fence sends nothing. It only makes a later write wait, if that could overtake an earlier operation. A write to
//! this node always could, so the inlined path is closed to writes until such a write has found the fence complete.

use super::{ContextRef, Rma};
use crate::message::{ContextId, EVERY_CONTEXT, Net};
use crate::site::Site;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

impl Rma {
    #[inline(always)]
    fn context_with<'a>(&'a self, net: &'a Net, id: ContextId, site: Site) -> ContextRef<'a> {
        ContextRef { rma: self, net, endpoint: net.endpoint(id.endpoint), bits: id.bit, site, fenced: false }
    }

    /// The calling thread's context. The job must span nodes.
    #[inline(always)]
    pub fn context(&self, site: Site) -> ContextRef<'_> {
        self.current_context(site).unwrap_or_else(|| self.first_context(site))
    }

    #[cold]
    fn first_context(&self, site: Site) -> ContextRef<'_> {
        let net = self.net.as_ref().expect("the job spans nodes");
        // The C library fences all threads at once, and this one may get an endpoint that knows nothing of that.
        if self.with(net.endpoint(0), |streams| Ok(streams.has_common_fence())) == Some(true) {
            self.drain(site);
        }
        net.assign().map(|id| self.context_with(net, id, site)).unwrap_or_else(|| {
            // The thread is ending and has given its context back. What it left there must come first.
            self.drain(site);
            self.all_contexts(site).next().expect("there is a home endpoint")
        })
    }

    /// The calling thread's context, if it has one.
    #[inline(always)]
    fn current_context(&self, site: Site) -> Option<ContextRef<'_>> {
        self.net.as_ref().and_then(|net| Some(self.context_with(net, net.current()?, site)))
    }

    /// For each endpoint, the home one first, all its contexts as one.
    pub fn all_contexts(&self, site: Site) -> impl Iterator<Item = ContextRef<'_>> {
        self.net.iter().flat_map(move |net| {
            net.endpoints().map(move |endpoint| ContextRef {
                rma: self,
                net,
                endpoint,
                bits: EVERY_CONTEXT,
                site,
                fenced: false,
            })
        })
    }

    /// Completes the calling thread's operations on other nodes: those toward `only`, or all.
    pub fn quiet(&self, site: Site, only: Option<usize>) {
        match self.current_context(site) {
            _ if self.finished.load(Relaxed) => {}
            Some(context) => context.quiet(only),
            None if Net::thread_is_ending() => self.drain(site),
            None => {}
        }
    }

    /// Completes the operations of all threads on other nodes.
    #[inline]
    pub fn drain(&self, site: Site) {
        if self.net.is_some() {
            let busy =
                self.all_contexts(site).filter(|contexts| contexts.endpoint.is_incomplete.load(Acquire));
            busy.for_each(|contexts| contexts.quiet(None));
        }
    }

    /// Makes the calling thread's operations on other nodes take effect before its later writes to any PE.
    pub fn fence(&self, site: Site) {
        match self.current_context(site) {
            Some(context) if !context.fence(true) || self.close_for_fence() => {}
            _ => self.quiet(site, None),
        }
    }

    /// Comes before whatever the calling thread's fences order, and that does not go through its context.
    #[inline(always)]
    pub fn obey_fence(&self) {
        #[cold]
        fn wait(rma: &Rma) {
            match rma.current_context(Site::here("fence")) {
                Some(context) => context.complete_fences(),
                None => rma.quiet(Site::here("fence"), None),
            }
            rma.reopen_after_fences();
        }
        if self.is_fenced() {
            wait(self);
        }
    }
}
