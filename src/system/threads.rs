//! Starts threads that cannot die quietly and children that cannot be orphaned,
//! and ends the process while threads still run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::LazyLock;
use std::thread::{Builder, JoinHandle};

use tokio::runtime::Runtime;

/// A panic ends the process, since the other stages would wait for this one for ever.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<JoinHandle<T>> {
    Builder::new().name(name.to_owned()).spawn(|| catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| exit(1)))
}

/// The process's one runtime, for the libraries that are asynchronous. It starts at its first use.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let built =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("io").enable_all().build();
        built.expect("the system has room for a thread and a few descriptors")
    });
    &RUNTIME
}

/// The cores that the process may use, within its affinity mask and its cgroup's quota.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, std::num::NonZeroUsize::get)
}

/// On Linux, the child is killed when the thread that starts it ends, however that happens.
pub fn tied(command: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is one system call, which is safe between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    };
    command
}

/// Skips the C libraries' exit handlers. They free what their threads still use when a Kafka
/// client could not be closed, and the process would then crash instead of giving its status.
pub fn exit(status: u8) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status.into()) }
}
