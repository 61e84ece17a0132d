//! Checking what a panic says, and whom it blames.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Once;

/// A panic's message, file and line.
type Caught = (String, String, u32);

thread_local! {
    /// `Some` while this thread expects a panic.
    static EXPECTED: RefCell<Option<Vec<Caught>>> = const { RefCell::new(None) };
}

fn catch(call: &mut dyn FnMut()) -> Option<Caught> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let (payload, at) = (panic.payload(), panic.location().unwrap());
            let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
            let caught =
                (text.or(payload.downcast_ref().cloned()).unwrap_or_default(), at.file().into(), at.line());
            if EXPECTED.with_borrow_mut(|list| list.as_mut().map(|list| list.push(caught))).is_none() {
                usual(panic);
            }
        }));
    });
    EXPECTED.set(Some(Vec::new()));
    let _ = panic::catch_unwind(AssertUnwindSafe(call));
    EXPECTED.take()?.pop()
}

/// Checks that `call` panics with `message`, and blames the caller's statement, which may take a few lines.
#[track_caller]
pub fn refused<R>(message: &str, mut call: impl FnMut() -> R) {
    let here = Location::caller();
    let (said, file, line) = catch(&mut || _ = call()).expect("it should have panicked");
    assert_eq!(said, message);
    assert!(file == here.file() && (here.line()..here.line() + 4).contains(&line), "it blames {file}:{line}");
}
