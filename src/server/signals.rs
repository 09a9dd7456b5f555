//! Turns SIGTERM and Ctrl-C into a request to stop.

use std::time::Duration;

use anyhow::Result;
use aspectd_system::{Shutdown, threads};
use tokio::signal::unix::{SignalKind, signal};

/// After the drain, for leaving the group. A library call that blocks longer is not waited for.
const TIME_TO_CLOSE: Duration = Duration::from_secs(15);

pub fn watch(shutdown: Shutdown, drain_time: Duration) -> Result<()> {
    let _entered = threads::runtime().enter();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::spawn(async move {
        loop {
            // Offsets are committed only behind delivered events, so leaving at once is safe.
            let is_interrupt = tokio::select! {
                _ = terminate.recv() => false,
                _ = interrupt.recv() => true,
                () = tokio::time::sleep(drain_time + TIME_TO_CLOSE), if shutdown.is_requested() => {
                    tracing::error!("did not stop in time; the reviews in hand will be read again");
                    threads::exit(1)
                }
            };
            if is_interrupt && shutdown.is_requested() {
                threads::exit(1);
            }
            tracing::info!("stopping: finishing the reviews in hand");
            shutdown.request();
        }
    });
    Ok(())
}
