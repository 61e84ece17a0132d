//! Services, and the scope in which they are called.

mod calls;
mod sender;

pub use calls::Calls;
pub use sender::Sender;

use crate::codec::{Reader, Undecodable};
use crate::target::Target;
use pgas_collectives::batching::Route;
use pgas_runtime::Team;
use pgas_runtime::support::{self, Call};
use std::any::type_name;

/// The receiving side of a service.
pub trait Handlers: Sized {
    /// The name of each method, by its number.
    const METHODS: &'static [&'static str];

    /// Runs `method` once for each list of arguments in `calls`, and gives their number.
    fn dispatch(
        &mut self,
        all: &Calls<'_, Self>,
        method: u16,
        calls: Reader<'_>,
    ) -> Result<usize, Undecodable>;

    /// Whether calls have left work that must be done before the scope ends.
    fn has_work(&self) -> bool {
        false
    }

    /// Does that work, as the body would.
    fn work(_all: &Calls<'_, Self>) {}
}

/// A type whose methods other PEs can call. `#[pgas::service]` implements it, and nothing else should.
#[diagnostic::on_unimplemented(
    note = "put `#[pgas::service]` on the `impl` block whose methods are to be called"
)]
pub trait Service: Handlers {
    /// Has a method for each of the service's, which makes the call.
    #[doc(hidden)]
    type Proxy<T: Target>;

    #[doc(hidden)]
    fn proxy<T: Target>(target: T) -> Self::Proxy<T>;
}

/// Lets every member call the methods of `state` for the length of `body`, and gives what `body` does. Collective.
///
/// It returns when every call has run everywhere, those that handlers make included. Calls from one member to another
/// run in the order in which they were made, one at a time, on the thread that called `serve`. They run inside that
/// thread's own calls and waits on [`Calls`], and after `body`. So the state needs no lock, and a body that computes for
/// long should [`poll`](Calls::poll).
///
/// All members serve the same type. If they do not, if a handler panics, or if a value cannot be decoded, the job ends
/// with a report that names both PEs and the line of the call.
///
/// ```
/// use pgas::prelude::*;
/// use std::collections::HashMap;
///
/// #[derive(Default)]
/// struct Inventory(HashMap<String, u64>);
///
/// #[pgas::service]
/// impl Inventory {
///     fn add(&mut self, item: String, n: u64) {
///         *self.0.entry(item).or_default() += n;
///     }
///
///     fn count(&self, item: &str) -> u64 {
///         self.0.get(item).copied().unwrap_or(0)
///     }
/// }
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let mut inventory = Inventory::default();
///     let bolts = pgas::remote::serve(world, &mut inventory, |all| {
///         all.on(0).add("bolt".into(), 2); // one way, and batched
///         all.quiesce(); // until everybody's have run
///         all.on(0).count("bolt").wait()
///     });
///     assert_eq!(bolts, 2 * world.size() as u64);
/// }
/// ```
#[doc(alias = "rpc")]
#[track_caller]
pub fn serve<S: Service, R>(team: &mut Team, state: &mut S, body: impl FnOnce(&Calls<'_, S>) -> R) -> R {
    serve_by(team, Route::Auto, state, body)
}

/// As [`serve`], by a given route.
#[track_caller]
pub fn serve_by<S: Service, R>(
    team: &mut Team,
    route: Route,
    state: &mut S,
    body: impl FnOnce(&Calls<'_, S>) -> R,
) -> R {
    // A service may borrow, and then has no `TypeId`.
    let names = S::METHODS.iter().copied().chain([type_name::<S>()]);
    let call = Call::new(0, [route as u64], |_| format!("remote::serve::<{}>(..)", type_name::<S>()));
    serve_as(team, names.map(Call::hash_text).fold(call, Call::and), route, state, |all| body(all))
}

/// As [`serve`], under the name `call`.
pub(crate) fn serve_as<S: Handlers, R, const N: usize>(
    team: &mut Team,
    call: Call<N>,
    route: Route,
    state: &mut S,
    body: impl for<'a> FnOnce(&'a Calls<'a, S>) -> R,
) -> R {
    support::collective(team, call, |comm| {
        // A member that waits for a reply from one that serves another type would otherwise find out only by a timer.
        comm.synchronise_now();
        let all = Calls::new(comm, route, state);
        let span = comm.body_span();
        let result = body(&all);
        drop(span);
        all.finish();
        result
    })
}
