//! Kafka in and out. docs/delivery.md states the guarantees, and docs/architecture.md the design.

mod breaker;
mod connection;
mod lag;
mod ledger;
pub mod preflight;
mod processed;
mod processor;
mod pump;
mod record;
pub mod replay;
mod scan;
mod shares;
mod sink;
mod source;
mod writer;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::bounded;

pub use connection::Connection;
pub use processed::header;
pub use record::Record;
pub use scan::scan;

use crate::config::UsageError;
use crate::daemon::Daemon;
use crate::engine::Router;
use crate::threads;
use preflight::Destination;
use pump::Pump;

/// New clients that settle nothing for this long will not be mended by newer ones. It outlasts
/// the 45 seconds for which a broker holds a dead static member's place.
const PATIENCE: Duration = Duration::from_secs(90);
const LONGEST_CLOSE: Duration = Duration::from_secs(4);

/// An error that trying again cannot mend.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Permanent(String);

fn is_permanent(error: &anyhow::Error) -> bool {
    error.is::<Permanent>() || error.is::<UsageError>()
}

/// Runs until the daemon stops. Clients that fail for good, as a fenced producer does, are
/// replaced, and the new ones go on from the committed offsets.
pub fn run(daemon: &Arc<Daemon>, connection: &Connection, router: &Router) -> Result<()> {
    let mut deadline = Some(Instant::now() + Duration::from_millis(daemon.settings.kafka.connect_timeout_ms.into()));
    let mut failing_since = None;
    while let Some(destination) = connect(daemon, connection, deadline.take(), &mut failing_since)? {
        let started = Instant::now();
        let mut pump = Pump::new(daemon.clone(), connection, destination, router.clone())?;
        let result = pump.run();
        if pump.has_settled_any() || started.elapsed() > PATIENCE {
            failing_since = None;
        }
        pump.close()?;
        let Err(error) = result else { break };
        if is_permanent(&error)
            || daemon.is_stopping()
            || failing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
        {
            return Err(error);
        }
        tracing::warn!("reconnecting, to go on from the committed offsets: {error:#}");
        daemon.metrics.reconnections.inc();
        thread::sleep(Duration::from_secs(1));
    }
    tracing::info!("stopped");
    Ok(())
}

/// Waits for the brokers, the topics and the schema registry. `None` means a stop came first.
/// An outage clears `failing_since`: it explains the failures before it, and a broker that is back
/// holds the old clients' places for a while.
fn connect(
    daemon: &Daemon,
    connection: &Connection,
    deadline: Option<Instant>,
    failing_since: &mut Option<Instant>,
) -> Result<Option<Destination>> {
    while !daemon.is_stopping() {
        daemon.health.beat();
        match preflight::run(connection, &daemon.settings) {
            Ok(destination) => return Ok(Some(destination)),
            Err(error) if is_permanent(&error) || deadline.is_some_and(|deadline| Instant::now() > deadline) => {
                return Err(error);
            }
            Err(error) => tracing::warn!("waiting: {error:#}"),
        }
        *failing_since = None;
        thread::sleep(Duration::from_secs(1));
    }
    Ok(None)
}

/// Drops Kafka clients, which commits stored offsets and leaves the group. That has no deadline
/// of its own, and never ends while the broker is down.
pub fn close(clients: impl Send + 'static) -> Result<()> {
    let (closed, is_closed) = bounded::<()>(0);
    threads::spawn("close", move || drop((clients, closed)))?;
    if is_closed.recv_timeout(LONGEST_CLOSE).is_err_and(|error| error.is_timeout()) {
        tracing::warn!("the broker did not answer while closing; the last reviews may be read again");
    }
    Ok(())
}
