//! Sending batches to members that do not expect them: routes, flow control, and finding out that all are handled.
//!
//! The aggregator and the remote calls are both an [`Engine`]. Each supplies the format of its batches, fills them and
//! handles them, and all else is here.
//!
//! What the program's *body* sends is of generation 0, and what a handler sends is one generation later than its batch,
//! up to the last generation, which also takes all later ones. Each hop of each generation is a *stage*, with one *lane*
//! of batches for each peer. The batches of one lane are handled in order.
//!
//! A batch leaves when it is full, when its member has nothing else to do, or by a *flush*. A flushed batch is *urgent*:
//! whoever handles it flushes in turn, so relays and answers do not wait either.

mod channels;
mod engine;
mod holds;
mod queues;
mod route;
mod stage;
mod threads;

pub use channels::Payload;
pub use engine::Engine;
pub use queues::Queues;
pub use route::{Grid, Route};
pub use threads::{Feed, serve_threads};
