//! Sending batches to members that do not expect them: routing, flow control and termination detection.
//!
//! The aggregator and the remote calls both run on an [`Engine`]. Each defines the format of its batches, fills them
//! and handles them. Everything else is here.
//!
//! The *body* is the program's code that runs inside the collective. What it sends has *generation* 0. What a handler
//! sends has the generation after that of the batch that it handles, up to a last generation that stands for all later
//! ones. A *stage* is one hop of the route for one generation. It has a queue of batches for each peer, called a
//! *lane*, and the batches of one lane are handled in order.
//!
//! A batch is sent when it is full, when its member is idle, or when the program flushes. A flushed batch is *urgent*:
//! whoever handles it flushes too, so that forwarded items and replies are not delayed either.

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
