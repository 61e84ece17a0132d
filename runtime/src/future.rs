//! Futures without an executor or wakers. Whoever runs one polls it until it is ready.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

/// A future that repeats `ready` until it gives something.
#[inline(always)]
pub fn until<R>(ready: impl FnMut() -> Option<R>) -> impl Future<Output = R> {
    /// Unlike `poll_fn`, it is always inlined, which keeps a small collective's state in registers.
    struct Until<F>(F);
    impl<F> Unpin for Until<F> {}
    impl<R, F: FnMut() -> Option<R>> Future for Until<F> {
        type Output = R;

        #[inline(always)]
        fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<R> {
            self.0().map_or(Poll::Pending, Poll::Ready)
        }
    }
    Until(ready)
}

/// Polls `future` once.
#[inline(always)]
pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Option<F::Output> {
    match future.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// Runs two futures together.
pub async fn join(first: impl Future<Output = ()>, second: impl Future<Output = ()>) {
    let (mut first, mut second, mut done) = (pin!(first), pin!(second), [false; 2]);
    let both = || {
        done[0] = done[0] || poll_once(first.as_mut()).is_some();
        done[1] = done[1] || poll_once(second.as_mut()).is_some();
        (done == [true; 2]).then_some(())
    };
    until(both).await
}
