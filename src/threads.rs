//! Starts named threads that cannot die quietly.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{Builder, JoinHandle};

/// A panic ends the process, since the other stages would wait for this one for ever.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<JoinHandle<T>> {
    Builder::new()
        .name(name.to_owned())
        .spawn(|| catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| std::process::exit(1)))
}
