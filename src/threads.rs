//! Starts threads that cannot die quietly, and ends the process while threads still run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{Builder, JoinHandle};

/// A panic ends the process, since the other stages would wait for this one for ever.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<JoinHandle<T>> {
    Builder::new().name(name.to_owned()).spawn(|| catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| exit(1)))
}

/// Skips the C libraries' exit handlers. They free what their threads still use when a Kafka
/// client could not be closed, and the process would then crash instead of giving its status.
pub fn exit(status: u8) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status.into()) }
}
